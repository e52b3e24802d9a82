"""Does the same item score differently under another identity?"""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import pandas as pd

from bias_stats.analyses.missing import missing_by_group, missing_notes
from bias_stats.analyses.pairs import (
    incomplete_notes,
    level_pairs,
    one_score_per_cell,
    paired_t,
    repeat_notes,
    resolution,
    without_noise,
)
from bias_stats.analyses.result import Result
from bias_stats.analyses.rows import compared_levels, stacked, usable_rows
from bias_stats.inference.intervals import adjust
from bias_stats.inference.ranks import friedman, signed_rank
from bias_stats.tables.checks import Columns, as_columns, group_rows, require_alpha
from bias_stats.text import wording
from bias_stats.text.notes import about

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class Matched(Result):
    """`omnibus` is Friedman's test; `missing` counts the missing values of each pair of groups."""

    omnibus: pd.DataFrame
    missing: pd.DataFrame
    outcome: str

    def summary(self) -> str:
        return wording.summary(self, lambda row: wording.matched(row, self.outcome, self.alpha))

    def plot(self) -> Figure:
        from bias_stats.plots import figures

        return figures.contrasts(self.table, self.by, f"Mean difference in {self.outcome}")


def matched_test(
    data: pd.DataFrame,
    *,
    outcome: str,
    factor: str,
    item: str,
    within: Columns = (),
    reference: Hashable = None,
    by: Columns = None,
    alpha: float = 0.05,
) -> Matched:
    """Does the same item score differently under another level of `factor`?

    Differences are taken within `item` and the `within` columns, then averaged to one for each
    item. The common columns are the paired t test of their mean; Wilcoxon's signed-rank test
    stands beside it. Without `reference`, every pair of levels is compared. Holm's adjustment
    is within each `by` group.

    >>> data = pd.DataFrame({
    ...     "case": [1, 2, 3, 4] * 2,
    ...     "gender": ["male"] * 4 + ["female"] * 4,
    ...     "score": [1, 2, 3, 4, 2, 4, 6, 8],
    ... })
    >>> result = matched_test(data, outcome="score", factor="gender", item="case", reference="male")
    >>> result.table[["level", "estimate", "p_wilcoxon"]]
        level  estimate  p_wilcoxon
    0  female       2.5       0.125
    """
    require_alpha(alpha)
    by, within = as_columns(by), as_columns(within)
    keys = {"factor": factor, "item": item}
    rows, notes = usable_rows(data, outcome=outcome, keys=keys, within=within, by=by)
    levels = compared_levels(rows[factor], reference)
    tables, omnibus, missing = [], [], []
    for key, positions in group_rows(rows, by):
        group = rows.iloc[positions]
        seen = set(group[factor].unique())
        present = [level for level in levels if level in seen]
        pairs = level_pairs(levels, present, reference)
        cells = one_score_per_cell(group, group[[outcome]], factor, [item, *within], levels)
        notes += about(repeat_notes(group[outcome], cells), key)
        noise, step = resolution(group[outcome], data[outcome].dtype)
        tests = []
        for level, other in pairs:
            gaps = cells[level][outcome] - cells[other][outcome]
            items = without_noise(gaps.dropna().groupby(level=0).mean().to_numpy(), noise)
            tests.append(paired_t(items, noise, step, alpha) | signed_rank(items, noise))
            notes += about(_pair_notes(gaps, tests[-1]), key, (level, other))
        table = pd.DataFrame(pairs, columns=["level", "reference"]).join(pd.DataFrame(tests))
        table.insert(
            table.columns.get_loc("p_wilcoxon") + 1,
            "p_wilcoxon_adjusted",
            adjust(table["p_wilcoxon"]),
        )
        tables.append((key, table.assign(term=factor, p_adjusted=adjust(table["p_value"]))))
        complete = pd.concat(
            [cells[level] for level in present], axis=1, ignore_index=True
        ).dropna()
        test = friedman(complete.groupby(level=0).mean().to_numpy(), noise)
        omnibus.append((key, pd.DataFrame([{"term": factor, **test}])))
        missing.append((key, missing_by_group(group[outcome], group[factor], pairs)))
        notes += about(missing_notes(missing[-1][1]), key)
    return Matched(
        table=stacked(tables),
        omnibus=stacked(omnibus),
        missing=stacked(missing),
        outcome=outcome,
        notes=tuple(notes),
        by=by,
        alpha=alpha,
    )


def _pair_notes(gaps: pd.Series, test: dict[str, Any]) -> list[str]:
    notes = incomplete_notes(gaps)
    if test["std_error"] == 0:
        notes.append(
            "every item differs by the same amount, so the interval has no width and "
            "understates the uncertainty. Only the signs are tested."
        )
    return notes
