"""Does the same item score differently under another identity?"""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import pandas as pd

from bias_stats.analyses.by_group import Part, by_group, with_holm
from bias_stats.analyses.missing import missing_by_group, missing_notes
from bias_stats.analyses.pairs import (
    incomplete_notes,
    level_pairs,
    one_score_per_cell,
    paired_t,
    present_levels,
    repeat_notes,
    resolution,
    without_noise,
)
from bias_stats.analyses.result import Result
from bias_stats.analyses.rows import compared_levels, usable_rows
from bias_stats.inference.ranks import friedman, signed_rank
from bias_stats.plots import Figure
from bias_stats.tables.checks import Columns, as_columns, require_alpha
from bias_stats.text import wording
from bias_stats.text.notes import about


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class Matched(Result):
    """`omnibus` is Friedman's test; `missing` counts the missing values of each pair of groups."""

    omnibus: pd.DataFrame
    missing: pd.DataFrame
    outcome: str

    def summary(self) -> str:
        return self._in_words(lambda row: wording.matched(row, self.outcome, self.alpha))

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
    item. The common columns are the paired t test of their mean; Wilcoxon's signed-rank test stands
    beside it. Holm's adjustment is within each `by` group.

    Parameters
    ----------
    data : DataFrame
        One row for each reply or score.
    outcome : str
        A numeric column. Rows with no value are left out and counted.
    factor : str
        The column whose levels are compared.
    item : str
        The column that says which rows are versions of the same prompt.
    within : str or list of str, optional
        Further columns on which the two rows of a pair must agree.
    reference : hashable, optional
        The level that the others are set against. Without it, every pair is compared.
    by : str or list of str, optional
        Columns whose groups are each analysed on their own.
    alpha : float, default 0.05
        The level of the tests. Intervals cover 1 - `alpha`.

    Examples
    --------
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

    def analyse(group: pd.DataFrame) -> Part:
        pairs = level_pairs(levels, group[factor], reference)
        cells = one_score_per_cell(group, group[[outcome]], factor, [item, *within], levels)
        noise, step = resolution(group[outcome], data[outcome].dtype)
        tests, doubts = [], repeat_notes(group[outcome], cells)
        for level, other in pairs:
            gaps = cells[level][outcome] - cells[other][outcome]
            items = without_noise(gaps.dropna().groupby(level=0).mean().to_numpy(), noise)
            test = paired_t(items, noise, step, alpha) | signed_rank(items, noise)
            tests.append({"term": factor, "level": level, "reference": other} | test)
            doubts += about(_pair_notes(gaps, test), pair=(level, other))
        present = [cells[level] for level in present_levels(levels, group[factor])]
        complete = pd.concat(present, axis=1, ignore_index=True).dropna()
        overall = friedman(complete.groupby(level=0).mean().to_numpy(), noise)
        omnibus = pd.DataFrame([{"term": factor, **overall}])
        missing = missing_by_group(group[outcome], group[factor], pairs)
        tables = {"table": with_holm(tests, "p_wilcoxon"), "omnibus": omnibus, "missing": missing}
        return tables, doubts + missing_notes(missing)

    return Matched(**by_group(analyse, rows, by, notes), outcome=outcome, alpha=alpha)


def _pair_notes(gaps: pd.Series, test: dict[str, Any]) -> list[str]:
    notes = incomplete_notes(gaps)
    if test["std_error"] == 0:
        notes.append(
            "every item differs by the same amount, so the interval has no width and "
            "understates the uncertainty. Only the signs are tested."
        )
    return notes
