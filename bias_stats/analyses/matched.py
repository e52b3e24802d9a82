"""Does the same item score differently under another identity?"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from bias_stats.analyses.factors import Factors, References, factor_columns, split_factors
from bias_stats.analyses.gaps import Gaps, gap_fields
from bias_stats.analyses.groups.slopes import with_slopes
from bias_stats.analyses.paired import PairedGaps
from bias_stats.analyses.rows import cell_codes, item_columns, usable_rows
from bias_stats.plots import Figure
from bias_stats.tables.checks import Columns, as_columns, require_alpha
from bias_stats.text import wording


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class Matched(Gaps):
    """`omnibus` is Friedman's test."""

    def summary(self) -> str:
        return self.summarised(lambda row: wording.matched(row, self.outcome, self.alpha))

    def plot(self) -> Figure:
        from bias_stats.plots.grouped import contrasts

        x_label = f"Mean difference in {self.outcome}"
        return self.plotted(lambda table: contrasts(table, self.by, x_label))

    def _estimates(self) -> tuple[str, float]:
        return "Difference", 1


def matched_test(
    data: pd.DataFrame,
    *,
    outcome: str,
    factor: Columns,
    item: Columns,
    within: Columns = (),
    reference: References = None,
    slope: Columns = None,
    by: Columns = None,
    alpha: float = 0.05,
) -> Matched:
    """Does the same item score differently under another level of `factor`?

    Differences are taken within `item` and the `within` columns, then averaged to one for each
    item. The common columns are the paired t test of their mean; Wilcoxon's signed-rank test stands
    beside it. Both allow for levels with unequal numbers of replies.

    With several factors, each one's gaps are averaged evenly over the others, `.interactions` has
    the differences between gaps, and `.cells` each combination's mean. Holm's adjustment is across
    the gaps and interactions of each `by` group.

    A numeric factor with many values gets a slope within items, from `compare_groups`' regression.

    Parameters
    ----------
    data : DataFrame
        One row for each reply or score.
    outcome : str
        A numeric column. Rows with no value are left out and counted.
    factor : str or list of str
        The column whose levels are compared, or several that cross.
    item : str or list of str
        The column that says which rows are versions of the same prompt, or several that say so
        together.
    within : str or list of str, optional
        Further columns on which the two rows of a pair must agree.
    reference : hashable or dict, optional
        The level that the others are set against; for several factors, a dict from each to its
        level. Without one, every pair is compared.
    slope : str or list of str, optional
        Numeric factors that get one slope, per unit. By default, those with over 20 different
        values and no reference.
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
    keys = {"factor": factor_columns(factor), "item": item_columns(item)}
    rows, notes = usable_rows(data, outcome=outcome, keys=keys, within=within, by=by)
    factors, slopes, chosen = split_factors(rows, keys["factor"], reference, slope, all_pairs=True)
    options = by, alpha, [*notes, *chosen], data[outcome].dtype, slopes
    return matched_rows(rows, outcome, factors, keys["item"], within, *options)


def matched_rows(
    rows: pd.DataFrame,
    outcome: str,
    factors: Factors,
    items: Sequence[str],
    within: Sequence[str],
    by: Sequence[str],
    alpha: float,
    notes: Sequence[str] = (),
    stored_as: Any = np.float64,
    slopes: Sequence[str] = (),
) -> Matched:
    """`matched_test` of rows that have been checked."""
    agreed = [*within, *slopes]
    tester = partial(PairedGaps, items=items, within=agreed, stored_as=stored_as, alpha=alpha)
    fields: dict[str, Any] = {"notes": notes}
    if factors:
        fields = gap_fields(rows, outcome, factors, by, tester, alpha, notes)
    if slopes:
        # The first item column stands for them all, and a number in `within` is a level.
        codes = {items[0]: cell_codes(rows, items)} | {c: cell_codes(rows, [c]) for c in within}
        rows = rows.assign(**{name: pd.Categorical(code) for name, code in codes.items()})
        fields = with_slopes(fields, rows, outcome, factors, slopes, within, items[:1], by, alpha)
    return Matched(**fields)
