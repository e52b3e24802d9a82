"""Does the same item score differently under another identity?"""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from bias_stats.analyses.inference import adjust, t_test
from bias_stats.analyses.inputs import Columns, as_columns, group_label, group_rows, require_alpha
from bias_stats.analyses.missing import missing_by_group, missing_notes
from bias_stats.analyses.ranks import friedman, signed_rank
from bias_stats.analyses.result import Result
from bias_stats.analyses.rows import compared_levels, stacked, usable_rows
from bias_stats.report import wording
from bias_stats.report.sentences import count

if TYPE_CHECKING:
    from matplotlib.figure import Figure

FEW_DIFFERENCES = 10


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class Matched(Result):
    """`omnibus` is Friedman's test; `missing` counts the missing values of each pair of groups."""

    omnibus: pd.DataFrame
    missing: pd.DataFrame
    outcome: str

    def summary(self) -> str:
        return wording.summary(self, lambda row: wording.matched(row, self.outcome, self.alpha))

    def plot(self) -> Figure:
        from bias_stats.report import figures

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
    rounding = np.finfo("float32").eps * 4 if data[outcome].dtype == "float32" else 2.0**-44
    tables, omnibus, missing = [], [], []
    for key, positions in group_rows(rows, by):
        group, label = rows.iloc[positions], group_label(key)
        seen = set(group[factor].unique())
        present = [level for level in levels if level in seen]
        if reference is None:
            pairs = [(b, a) for a, b in combinations(present if present[1:] else levels, 2)]
        else:
            pairs = [(b, reference) for b in [x for x in present if x != reference] or levels[1:]]
        scores = _one_score_per_cell(group, outcome, factor, [item, *within], levels)
        if repeated := int(group[outcome].count() - scores.count().sum()):
            notes.append(
                f"{label}Averaged {count(repeated, 'repeated row')} into others with the same "
                "item and level. If a further column tells them apart, name it in within=."
            )
        noise = rounding * group[outcome].abs().max()
        steps = np.diff(np.unique(group[outcome].dropna()))
        step = steps[steps > noise].min() if (steps > noise).any() else 0.0
        tests = []
        for level, other in pairs:
            gaps = scores[levels.index(level)] - scores[levels.index(other)]
            tests.append(
                _paired(gaps.dropna().groupby(level=0).mean().to_numpy(), noise, step, alpha)
            )
            notes += _pair_notes(f"{label}{level} vs {other}: ", gaps, tests[-1])
        table = pd.DataFrame(pairs, columns=["level", "reference"]).join(pd.DataFrame(tests))
        table.insert(
            table.columns.get_loc("p_wilcoxon") + 1,
            "p_wilcoxon_adjusted",
            adjust(table["p_wilcoxon"]),
        )
        tables.append((key, table.assign(term=factor, p_adjusted=adjust(table["p_value"]))))
        complete = scores[[levels.index(level) for level in present]].dropna()
        test = friedman(complete.groupby(level=0).mean().to_numpy(), noise)
        omnibus.append((key, pd.DataFrame([{"term": factor, **test}])))
        missing.append((key, missing_by_group(group[outcome], group[factor], pairs)))
        notes += missing_notes(missing[-1][1], label)
    return Matched(
        table=stacked(tables),
        omnibus=stacked(omnibus),
        missing=stacked(missing),
        outcome=outcome,
        notes=tuple(notes),
        by=by,
        alpha=alpha,
    )


def _one_score_per_cell(
    rows: pd.DataFrame, outcome: str, factor: str, keys: Sequence[str], levels: list[Any]
) -> pd.DataFrame:
    """A row for each item and `within` cell, and a column for each level's position."""
    # As codes, a missing value in `within` is a level like any other.
    codes = [pd.factorize(rows[key], sort=True)[0] for key in keys]
    level = pd.Index(levels).get_indexer(rows[factor])
    means = rows[outcome].groupby([*codes, level]).mean()
    return means.unstack().reindex(columns=range(len(levels)))


def _paired(differences: np.ndarray, noise: float, step: float, alpha: float) -> dict[str, Any]:
    """`step` is the smallest by which two values of the outcome differ."""
    differences = np.where(np.abs(differences) > noise, differences, 0.0)
    n, moved = len(differences), differences[differences != 0]
    status = "not_estimable" if n < 2 else "constant" if np.ptp(differences) <= noise else "ok"
    if n < 2:
        test = t_test(differences[0] if n else np.nan, np.nan, np.nan, alpha)
    elif status == "constant" and len(moved):
        # With no spread there is no t test. All that can be tested is that the signs agree.
        test = t_test(differences.mean(), 0, n - 1, alpha) | {"p_value": 2.0 ** (1 - n)}
    else:
        variance = differences.var(ddof=1)
        if len(moved) < min(FEW_DIFFERENCES, n / 2):
            # A few rare differences understate their own spread. As Bonett and Price (2012) do
            # for paired proportions, allow for one more in each direction.
            variance += 2 * (np.mean(moved**2) if len(moved) else step**2) / n
        test = t_test(differences.mean(), np.sqrt(variance / n), n - 1, alpha)
    return {**test, "n": n, "status": status, **signed_rank(differences, noise)}


def _pair_notes(label: str, gaps: pd.Series, test: dict[str, Any]) -> list[str]:
    notes = []
    if incomplete := int(gaps.isna().sum()):
        notes.append(f"{label}left out {count(incomplete, 'incomplete pair')} of {len(gaps):,}.")
    if test["std_error"] == 0:
        notes.append(
            f"{label}every item differs by the same amount, so the interval has no width and "
            "understates the uncertainty. Only the signs are tested."
        )
    return notes
