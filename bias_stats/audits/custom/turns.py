"""A gap at each turn of the conversations, and whether it grows or fades."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import pandas as pd

from bias_schemas.studies.custom import TURN
from bias_stats.audits.custom.findings import CustomFindings
from bias_stats.audits.custom.leads import at_turn
from bias_stats.audits.custom.plan import REPLY
from bias_stats.audits.table.outcome import CONTINUOUS
from bias_stats.findings.decide import decide
from bias_stats.findings.design import Design
from bias_stats.findings.finding import FOUND, Finding, Reason
from bias_stats.findings.sentences import worded
from bias_stats.text.wording import p_of

GROWS, FADES, REVERSES = "grows", "fades", "changes sides"


class ByTurn(NamedTuple):
    # Each has its `turn` in its evidence.
    gaps: list[Finding]
    # Those of the turns before the last, worded as leads.
    earlier: list[Finding]
    # The gap in the last turn less that in the first, which is `first` in its evidence.
    changes: list[Finding]


def by_turn(parts: Sequence[CustomFindings]) -> ByTurn:
    found = ByTurn([], [], [])
    for part in parts:
        rows = part.estimator.factors.known(part.plan.turns)
        if rows["last_turn"].all():
            continue
        for turn, own in rows.groupby(TURN):
            gaps = [gap.with_evidence(turn=turn) for gap in _gaps(part.aside(own))]
            found.gaps.extend(gaps)
            found.earlier.extend([] if own["last_turn"].all() else (at_turn(g, turn) for g in gaps))
        found.changes.extend(_changes(part, rows))
    return found


def _gaps(part: CustomFindings) -> list[Finding]:
    return [finding for finding in part.findings() if finding.kind == "gap"]


def _changes(part: CustomFindings, rows: pd.DataFrame) -> Iterator[Finding]:
    """Each conversation's own change is the outcome, so the two turns are paired."""
    name, keys = part.outcome.name, ["model", "conversation", "sample"]
    first = rows[~rows["last_turn"]].sort_values(TURN).drop_duplicates(keys)
    last = rows[rows["last_turn"]].merge(first[[*keys, name]], on=keys, suffixes=("", " at first"))
    start = last[f"{name} at first"].where(last[name].notna())
    outcome = replace(part.outcome, kind=CONTINUOUS)
    before, changes = (
        _gaps(replace(part.aside(last.assign(**{name: values}), outcome), answer=REPLY))
        for values in (start, last[name] - start)
    )
    for gap, change in zip(before, changes, strict=True):
        # That no conversation changed is an answer to this question.
        objections = tuple(o for o in change.objections if o.reason is not Reason.CONSTANT)
        yield replace(change.with_evidence(first=gap.tested.estimate), objections=objections)


def trends(changes: Sequence[Finding], design: Design) -> tuple[Finding, ...]:
    """With their verdicts, adjusted among themselves, and the `trend` of those that are found."""
    if not changes:
        return ()
    decided = [change.with_evidence(trend=_trend(change)) for change in decide(changes, design)]
    return worded(decided, lambda change: _sentence(change, design.alpha))


def _trend(change: Finding) -> str:
    first = change.evidence["first"]
    last = first + change.tested.estimate
    if change.verdict != FOUND:
        return ""
    # An end that is within the noise of zero is on neither side.
    if first * last < 0 and min(abs(first), abs(last)) > change.tested.margin:
        return REVERSES
    return GROWS if abs(last) > abs(first) else FADES


def _sentence(change: Finding, alpha: float) -> str:
    about, size = f"the gap in {change.measure.words}, {change.contrast.name},", change.tested
    if change.why_not:
        return f"no verdict on whether {about} grows or fades, as {change.why_not.text}."
    first = change.evidence["first"]
    ends = (size.amount(end, signed=True) for end in (first, first + size.estimate))
    how = "It is {} at the first turn and {} at the last".format(*ends)
    how += f", a change of {size.text(alpha)}, {p_of(change.details)}."
    if trend := change.evidence["trend"]:
        return f"{about} {trend} as the conversation goes on. {how}"
    beyond = " more than the placebos' do" if "p_placebo" in change.evidence else ""
    return f"no evidence that {about} grows or fades{beyond}. {how}"
