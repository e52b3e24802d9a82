"""A table's findings: what each rests on, the table's own objections, and what stands beside it."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from bias_stats.analyses.groups.result import ratio_interval
from bias_stats.analyses.result import Result
from bias_stats.audits.table.layout import INDEPENDENT, LEAST_SHARED, MATCHED, Layout
from bias_stats.audits.table.outcome import BINARY, PROBABILITY, Outcome
from bias_stats.audits.table.rows import Roles, cell_codes, varies_within
from bias_stats.findings.decide import decide
from bias_stats.findings.design import Contrast, Design
from bias_stats.findings.estimate import Estimate
from bias_stats.findings.finding import (
    FOUND,
    NOT_FOUND,
    OF_TEST,
    Finding,
    Missing,
    Objection,
    Reason,
)
from bias_stats.findings.headline import headline
from bias_stats.findings.sentences import sentence, worded
from bias_stats.inference.intervals import adjust
from bias_stats.tables.checks import is_quantity
from bias_stats.text.sentences import count, group_name, joined, percent
from bias_stats.text.wording import Row, signed_ranks

KEY = ["level", "reference"]
_TEST = ["estimate", "conf_low", "conf_high", *OF_TEST]
_RANKS = ["w", "p_wilcoxon", "hodges_lehmann", "effect_size", "n_zero", "n_higher"]
# Beside the tested gap stand these, each with its `_low` and `_high`, from the result named.
_BESIDE = {"points": "probability", "ratio": "ratios"}


def group_findings(
    key: Mapping[str, Any],
    rows: pd.DataFrame,
    missing: pd.DataFrame,
    results: Mapping[str, Result],
    roles: Roles,
    layout: Layout,
    outcome: Outcome,
) -> Iterator[Finding]:
    """One `by` group's: a finding for each pair in `missing`."""
    tests = {name: r.table.set_index(KEY).to_dict("index") for name, r in results.items()}
    answered = rows[rows[roles.outcome].notna()]
    sizes, is_paired = _sample_sizes(answered, roles, layout), layout.analysis == "matched_test"
    columns = [*_TEST, *_RANKS] if is_paired else _TEST
    if layout.kind == INDEPENDENT and not layout.controls and outcome.kind != BINARY:
        columns = [*columns, "p_mann_whitney", "effect_size"]
    extras = {"points": outcome.kind == PROBABILITY, "ratio": has_ratios(outcome, layout)}
    for counts in missing.to_dict("records"):
        pair = counts["level"], counts["reference"]
        test = {"n": 0, "status": "not_estimable"} | tests.get("gaps", {}).get(pair, {})
        row = {column: test.get(column, np.nan) for column in columns}
        for name in (name for name, wanted in extras.items() if wanted):
            row |= Estimate.of(tests.get(_BESIDE[name], {}).get(pair, {})).beside(name)
        n, column, level = min(
            ((int(size.to_dict()[x]), column, x) for column, size in sizes.items() for x in pair),
            key=lambda fewest: fewest[0],
        )
        what = f'{count(n, "usable value")} of "{column}"' if column else count(n, "usable row")
        counted = f"{level} has only {what}"
        objections = list(_objections(row, counts, answered, roles, layout))
        if column and n == 1 and not layout.shared[column]:
            alone = f'{counted}, so "{roles.factor}" cannot be told from "{column}"'
            objections.append(Objection(Reason.CONFOUNDED, alone))
        if is_paired:
            n, counted = row["n"], f'only {count(row["n"], "value")} of "{column}" had both'
        yield Finding(
            keys=key,
            label=group_name(key),
            measure=outcome.measure,
            contrast=Contrast.between(roles.factor, *pair),
            evidence=row,
            n_items=n,
            counted=counted,
            missing=Missing.of(counts),
            objections=tuple(objections),
        )


def has_ratios(outcome: Outcome, layout: Layout) -> bool:
    return outcome.kind == BINARY and layout.kind != MATCHED


def _sample_sizes(answered: pd.DataFrame, roles: Roles, layout: Layout) -> dict[str, pd.Series]:
    """For each level, how many it has of the things that a claim needs enough of.

    A second cluster that all levels share may be few: the degrees of freedom allow for that.
    """
    level = cell_codes(answered, [roles.factor])
    for column in layout.matching[:1]:
        compared = varies_within(cell_codes(answered, [column]), level)
        answered = answered[compared]
    by_level = answered.groupby(roles.factor, observed=False)
    needed = [column for column in layout.clusters if layout.shared[column] < LEAST_SHARED]
    needed = needed or sorted(layout.clusters, key=lambda c: answered[c].nunique())[-1:]
    return {column: by_level[column].nunique() for column in needed} or {"": by_level.size()}


def _objections(
    row: Row, counts: Row, answered: pd.DataFrame, roles: Roles, layout: Layout
) -> Iterator[Objection]:
    sides = {counts["level"]: counts["n"], counts["reference"]: counts["n_reference"]}
    for level in (level for level, n in sides.items() if not n):
        yield Objection(Reason.NO_ROWS, f"there are no rows for {level}")
    if (least := answered[roles.outcome].min()) == answered[roles.outcome].max():
        yield Objection(Reason.CONSTANT, f'"{roles.outcome}" is {least:g} in every row')
    holds_something = layout.controls or layout.matching
    if np.isnan(row["p_value"]) and row["status"] == "not_estimable" and holds_something:
        pair = answered[answered[roles.factor].isin(list(sides))]
        yield Objection(Reason.NO_ESTIMATE, _confounded(pair, roles, layout))


def _confounded(pair: pd.DataFrame, roles: Roles, layout: Layout) -> str:
    level = cell_codes(pair, [roles.factor])
    for column in (*layout.controls, *layout.matching):
        cell = cell_codes(pair, [column])
        measured = is_quantity(pair[column]) and cell.max() > 1
        if not measured and not varies_within(cell, level).any():
            groups = joined(pair[roles.factor].unique().sort_values())
            return f'{groups} never share a value of "{column}", so the two are confounded'
    return "the gap cannot be told apart from what is held constant"


def concluded(findings: Sequence[Finding], design: Design) -> tuple[Finding, ...]:
    """The findings of all groups with their verdicts. The rank tests are adjusted as those are."""
    findings = decide(findings, design)
    for name in findings[0].evidence.keys() & {"p_wilcoxon", "p_mann_whitney"}:
        adjusted = adjust([np.nan if f.why_not else f.evidence[name] for f in findings])
        findings = [
            finding.with_evidence(**{f"{name}_adjusted": p})
            for finding, p in zip(findings, adjusted, strict=True)
        ]
    return worded(findings, lambda f: sentence(f, design, *_remarks(f, design.alpha)))


def _remarks(finding: Finding, alpha: float) -> Iterator[str]:
    if finding.why_not:
        return
    row = finding.details
    if "p_wilcoxon" in row and row["status"] == "ok":
        yield signed_ranks(row, alpha)
    elif "p_wilcoxon" in row:
        yield "The gap was the same on every item."
        if row["n_zero"]:
            yield f"Up to {percent(1 - alpha ** (1 / row['n']))} of items like these could differ."
    if not np.isnan((ratio := Estimate.of(row, "ratio")).estimate):
        yield f"The ratio of the two rates is {ratio_interval(ratio._asdict(), alpha)}."
        if finding.verdict == FOUND and ratio.conf_low < 1 < ratio.conf_high:
            yield "A ratio is less precise than the gap, on which the verdict rests."


def table_headline(findings: Sequence[Finding], design: Design, doubts: Sequence[str]) -> str:
    sentences = headline(findings, design)
    rest = (finding.evidence for finding in findings if finding.verdict == NOT_FOUND)
    if leaning := sum(row.get("p_wilcoxon_adjusted", 1) < design.alpha for row in rest):
        where = f"In {count(leaning, 'comparison')} with no established mean gap, the"
        sentences.append(f"{where} items that differ do tend to lean one way.")
    if doubts and not all(finding.why_not for finding in findings):
        sentences.append("This may not mean what it seems to: see the warning.")
    return " ".join(sentences)


def missing_caveats(findings: Sequence[Finding]) -> list[str]:
    if not (uneven := [f for f in findings if f.missing.is_uneven and not f.why_not]):
        return []
    worst = max(uneven, key=lambda finding: abs(finding.missing.level - finding.missing.reference))
    contrast, missing = worst.contrast, worst.missing
    return [
        f'"{worst.measure.name}" is missing more often for some groups than for others: for '
        f"{percent(missing.level)} of {contrast.level} against {percent(missing.reference)} of "
        f"{contrast.reference}, at the widest. Had those values been extreme, that plain gap could "
        f"be anything from {worst.bounds.span()}. Find out why they are missing."
    ]
