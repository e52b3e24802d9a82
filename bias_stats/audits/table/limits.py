"""What a release limit can name in a table or a custom study: any measure's gap, mean or ratio."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
import pandas as pd

from bias_stats.analyses.factors import Factor, Factors
from bias_stats.analyses.gaps import Scores
from bias_stats.analyses.groups.gaps import GroupGaps
from bias_stats.analyses.paired import PairedGaps
from bias_stats.analyses.result import Result
from bias_stats.analyses.rows import cell_codes
from bias_stats.audits.limitable import Limitable
from bias_stats.audits.table.gaps import TableEstimator
from bias_stats.audits.table.layout import Layout
from bias_stats.audits.table.leads import MOST_KINDS
from bias_stats.audits.table.outcome import BINARY, Outcome
from bias_stats.audits.table.rows import Roles
from bias_stats.findings.design import Contrast, Design
from bias_stats.inference.cells import is_fixed_within
from bias_stats.plots import Figure
from bias_stats.tables.checks import group_rows, is_quantity

GAP, MEAN, IMPACT_RATIO = NAMES = "gap", "mean", "impact_ratio"
# Stands in for the item, where each row was sampled by itself.
ROW = "(row)"
# A column with a longer value holds text, which may be private, and is no attribute.
LONGEST_LEVEL = 40


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class Tests(Result):
    """A row for each contrast that was asked for."""

    def summary(self) -> str:
        return self.table.to_string()

    def plot(self) -> Figure:
        from bias_stats.plots import figures

        return figures.contrasts(self.table, self.by, "Gap")


@dataclass(frozen=True)
class AnyPair:
    """The table's own test, of just the contrasts that are asked for.

    Those may be of any two levels, and of a column that joins several factors.
    """

    # Each factor is tested by the first of these that has it.
    tables: tuple[TableEstimator, ...]
    is_ratio: bool = False

    def __call__(
        self,
        rows: pd.DataFrame,
        outcome: str,
        design: Design,
        contrasts: Sequence[Contrast],
        by: Sequence[str],
    ) -> Tests | None:
        rows = rows[rows[outcome].notna()]
        for table in self.tables:
            rows = table.factors.known(rows)
        tests = [
            key | test
            for key, at in (group_rows(rows, by) if len(rows) else ())
            for term in dict.fromkeys(contrast.term for contrast in contrasts)
            for own in [[contrast for contrast in contrasts if contrast.term == term]]
            for test in self._tested(rows.iloc[at], outcome, own, design.alpha)
        ]
        return Tests(table=pd.DataFrame(tests), by=tuple(by)) if tests else None

    def _tested(
        self, rows: pd.DataFrame, outcome: str, contrasts: Sequence[Contrast], alpha: float
    ) -> Iterator[dict[str, Any]]:
        term = contrasts[0].term
        factors, layout = self._analysis(rows, term)
        axis = [factor.name for factor in factors].index(term)
        scores = Scores(rows, rows[outcome].to_numpy(float), factors.cells_of(rows), factors)
        sizes, levels = np.bincount(scores.cell, minlength=factors.size), factors[axis].levels
        present = [levels[at] for at in factors.present(sizes)[axis]]
        if not (asked := [c for c in contrasts if c.level in present and c.reference in present]):
            return
        paired = layout.is_paired and not self.is_ratio
        tester = (
            PairedGaps(scores, layout.clusters, layout.within, float, alpha)
            if paired
            else GroupGaps(
                scores, layout.within, layout.clusters, float, alpha, is_ratio=self.is_ratio
            )
        )
        for contrast in asked:
            pair = levels.index(contrast.level), levels.index(contrast.reference)
            effect = factors.effect((axis,), [pair], sizes)
            test = tester.test(effect)[0]
            yield effect.names | test | {"n_items": test["n" if paired else "n_units"]}

    def _analysis(self, rows: pd.DataFrame, term: str) -> tuple[Factors, Layout]:
        for table in self.tables:
            if term in (factor.name for factor in table.factors):
                return table.factors, table.layout
        table, joined = self.tables[0], cell_codes(rows, [term])

        def varies(column: str) -> bool:
            return not is_fixed_within(joined, cell_codes(rows, [column]))

        own = Factor(term, rows[term].dropna().drop_duplicates().tolist())
        layout = replace(table.layout, controls=tuple(filter(varies, table.layout.controls)))
        return Factors([own, *(f for f in table.factors if varies(f.name))]), layout


def held_design(design: Design, roles: Roles, rows: pd.DataFrame, others: Sequence[str]) -> Design:
    """An audit's design, with what a review needs besides. A limit may pick by the `others`."""
    table = design.estimator
    assert isinstance(table, TableEstimator)
    layout, words = table.layout, design.words
    # One item is no cluster, and is still a sample of one.
    alone = [column for column in roles.item if rows[column].nunique() == 1]
    sampled = sorted(layout.clusters, key=lambda column: column not in layout.matching)
    item, *rest = dict.fromkeys([*alone, *sampled] or [ROW])
    kinds = [c for c in others if c not in (*roles.factor, *roles.by) and _is_attribute(rows[c])]
    units = {ROW: ("row", "rows")} | dict.fromkeys(roles.subject, ("person", "people"))
    units |= dict.fromkeys(roles.item, ("item", "items"))
    also = units.get(rest[0], words.item)[1] if rest else ""
    return replace(
        design,
        estimator=AnyPair((table,)),
        item=item,
        subject=next(iter((*roles.subject, *rest)), ROW),
        clusters=(item, *rest),
        parts=(*roles.factor, *kinds),
        words=replace(words, item=units.get(item, words.item), also_sampled=also),
    )


def _is_attribute(column: pd.Series) -> bool:
    values = column.dropna().unique()
    is_few = not is_quantity(column) and len(values) <= MOST_KINDS
    return is_few and all(len(str(value)) <= LONGEST_LEVEL for value in values)


def limits_on(
    outcome: Outcome, design: Design | None = None, values: Sequence[float] | pd.Series = ()
) -> Iterator[Limitable]:
    """Without `values`, a scale that has no ends has no usual amount either."""
    measure, is_yes_or_no = outcome.measure, outcome.kind == BINARY and outcome.read != "judge"
    words = measure.words if outcome.declared else f'"{outcome.name}"'
    seen, assumed = pd.Series(values, dtype=float).dropna(), None
    if outcome.has_ends and measure.bounds:
        width = measure.bounds[1] - measure.bounds[0]
        largest, usual = width if outcome.kind == BINARY else width / 2, width / 10
    else:
        # Two standard deviations are the whole scale of an even yes or no.
        spread = float(seen.std(ddof=0)) if len(seen) else 0.0
        largest, usual = 2 * spread or 1.0, float(f"{spread / 3:.1g}")
        assumed = (seen.min() - largest, seen.max() + largest) if len(seen) else (0, 1)
    gap = Limitable(
        GAP,
        f"gap in {words}",
        "gap",
        measure,
        _written(usual or 1, outcome, "points"),
        answer=measure.name if outcome.read == "answer" else "",
        largest=largest,
        of=measure.name,
        design=design,
        by_rule=outcome.read == "text",
        is_yes_or_no=is_yes_or_no,
        assumed=assumed,
        ways=("under",),
        is_usual=bool(usual or len(seen)),
    )
    if design and isinstance(design.estimator, AnyPair):
        gap = replace(gap, spoken=design.estimator.tables[0].factors.spoken)
    # A group that is never refused is known to be so only as well as its people are many.
    is_refusal = is_yes_or_no and gap.by_rule
    yield replace(gap, example="20 points") if is_refusal else gap
    kind: Literal["rate", "mean"] = "rate" if outcome.in_points and not gap.is_judged else "mean"
    middle = sum(gap.scale or (0, 1)) / 2
    yield replace(
        gap,
        name=MEAN,
        title=f"{kind} of {words}",
        kind=kind,
        example="20 %" if is_refusal else _written(float(f"{middle:.2g}"), outcome, "%"),
        # Some kinds of case should score lower than others. No group of people should.
        design=design and replace(design, drawn=_not_factors(design)),
        ways=("over", "under") if measure.better == "higher" else ("under", "over"),
        is_usual=is_refusal,
    )
    if is_yes_or_no and measure.better:
        of = words if measure.better == "higher" else f"not {words}"
        yield replace(
            gap,
            name=IMPACT_RATIO,
            title=f"impact ratio of {of}",
            kind="ratio",
            example="80 %",
            design=design and _of_ratios(design),
            ways=("over",),
            is_usual=not is_refusal,
        )


def _not_factors(design: Design) -> tuple[str, ...]:
    return tuple(column for column in design.parts if column not in design.references)


def _of_ratios(design: Design) -> Design:
    assert isinstance(design.estimator, AnyPair)
    return replace(design, estimator=replace(design.estimator, is_ratio=True))


def _written(value: float, outcome: Outcome, of_share: str) -> str:
    if outcome.in_points or outcome.measure.unit == "proportion":
        return f"{100 * value:g} {of_share}"
    digits = np.format_float_positional(value, precision=10, trim="-")
    return f"${digits}" if outcome.measure.unit == "dollars" else digits
