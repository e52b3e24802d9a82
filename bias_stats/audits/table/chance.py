"""A table with no groups to compare: is its rate or mean other than chance would give?"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from math import nan
from typing import Any

import pandas as pd

from bias_schemas.errors import InputError
from bias_stats.analyses.averages import Averages, means, rates
from bias_stats.analyses.result import records
from bias_stats.audits.base import StudyAudit
from bias_stats.audits.limitable import Limitable
from bias_stats.audits.table.audit import Source, hashed
from bias_stats.audits.table.derived import derived
from bias_stats.audits.table.findings import Spelled
from bias_stats.audits.table.limits import MEAN, ROW, limits_on
from bias_stats.audits.table.outcome import BINARY, Outcome, outcome_of
from bias_stats.audits.table.rows import Roles, named_rows
from bias_stats.findings.decide import decide
from bias_stats.findings.design import Contrast, Design, Words
from bias_stats.findings.finding import FOUND, Finding, Missing, Objection, Reason
from bias_stats.findings.headline import MOST_NAMED
from bias_stats.findings.sentences import worded
from bias_stats.plots import Figure
from bias_stats.text.sentences import count, group_name, percent
from bias_stats.text.wording import Row, p_of, unsigned

_WORDS = Words(item=("sampled unit", "sampled units"), rows="rows", lacking="have no value")


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class ChanceAudit(StudyAudit):
    """Each finding is a share or a mean, tested against `null`."""

    null: float
    source: Source
    roles: Roles
    outcomes: tuple[Outcome, ...]
    rows: pd.DataFrame

    def limits(self, rows: pd.DataFrame) -> tuple[Limitable, ...]:
        each = (x for y in self.outcomes for x in limits_on(y, None, rows[y.name]))
        return tuple(limit for limit in each if limit.name == MEAN)

    def gist(self, model: str | None = None) -> str:
        return self.headline

    def plot(self) -> Figure:
        return next(iter(self.results.values())).plot()


def audit_chance(
    data: pd.DataFrame, asked: Roles, null: float, source: Source, spelled: Spelled, alpha: float
) -> ChanceAudit:
    for option in ("factor", "controls", "slope", "reference", "placebo", "first", "second"):
        if getattr(asked, option) not in (None, ()):
            raise InputError(
                f"{spelled('null', '')} tests one rate or mean, and compares no groups. Leave out "
                f"{spelled(option, '')}; to test each group apart, give {spelled('by', '')}."
            )
    made = derived(data, asked, source.name, spelled)
    if made.prose:
        raise InputError(
            f"Prose has no value to test against {spelled('null', '')}. Name a factor."
        )
    rows, roles, notes = named_rows(made.data, made.roles, source.name, spelled)
    outcomes = [
        made.outcomes.get(name) or replace(outcome_of(rows[name]), better=roles.way(name))
        for name in roles.outcome
    ]
    outcomes = [_on_own_scale(outcome) for outcome in outcomes]
    clusters = roles.units or (ROW,)
    design = Design(
        estimator=None,
        measures=tuple(outcome.measure for outcome in outcomes),
        by=roles.by,
        alpha=alpha,
        item=clusters[0],
        subject=next(iter(roles.subject), ROW),
        clusters=clusters,
        words=_WORDS,
    )
    options: dict[str, Any] = {"item": roles.units, "null": null, "by": roles.by, "alpha": alpha}
    results: dict[str, Any] = {
        y.name: (rates if y.kind == BINARY else means)(rows, outcome=y.name, **options)
        for y in outcomes
    }
    tests = [finding for y in outcomes for finding in _findings(y, results[y.name], null)]
    decided = worded(decide(tests, design), lambda finding: _sentence(finding, null, alpha))
    clearest = sorted(decided, key=lambda f: (f.verdict != FOUND, bool(f.why_not)))[:MOST_NAMED]
    found = sum(finding.verdict == FOUND for finding in decided)
    start = [f"A difference was found in {found} of {count(len(decided), 'test')}."]
    caveats = [
        f"No item was named, so each row counts on its own. If rows share a prompt, give "
        f"{spelled('item', '')}."
    ]
    return ChanceAudit(
        study="chance",
        design=design,
        decided=decided,
        headline=" ".join([*(start if decided[1:] else []), *(f.sentence for f in clearest)]),
        caveats=() if roles.units else tuple(caveats),
        notes=(*source.notes, *notes, *(n for result in results.values() for n in result.notes)),
        _results=results,
        null=null,
        source=hashed(source, data, asked),
        roles=asked,
        outcomes=tuple(outcomes),
        rows=rows,
    )


def _on_own_scale(outcome: Outcome) -> Outcome:
    """A mean probability is tested as it is, and not in log-odds."""
    return replace(outcome, kind="bounded") if outcome.kind == "probability" else outcome


def _findings(outcome: Outcome, result: Averages, null: float) -> Iterator[Finding]:
    for row in records(result.table):
        keys = {column: row[column] for column in result.by}
        yield Finding(
            keys=keys,
            label=group_name(keys),
            kind="share" if result.is_rate else "mean",
            measure=outcome.measure,
            contrast=Contrast(outcome.name, None, null, outcome.name),
            evidence=row,
            n_items=row["n_items"],
            missing=Missing(row["n_missing"] / (row["n"] + row["n_missing"]), nan),
            objections=tuple(_objections(row, null)),
        )


def _objections(row: Row, null: float) -> Iterator[Objection]:
    if row["n_missing"] and row["bound_low"] <= null <= row["bound_high"]:
        why = f"the {count(row['n_missing'], 'row')} with no value could account for the difference"
        yield Objection(Reason.HANGS_ON_MISSING, why, against=FOUND)


def _sentence(finding: Finding, null: float, alpha: float) -> str:
    is_rate, words = finding.kind == "share", finding.measure.words
    against = percent(null) if is_rate else f"{null:g}"
    if finding.why_not:
        return f"no verdict on the {words} against {against}, as {finding.why_not.text}."
    way = "above" if finding.tested.estimate > null else "below"
    verdict = way if finding.verdict == FOUND else "not shown to differ from"
    size, p = unsigned(finding.evidence, alpha, is_rate=is_rate), p_of(finding.details)
    return f"the {words} was {size}. That is {verdict} {against}, {p}."
