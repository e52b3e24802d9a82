"""How often, or how much, give or take?"""

from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from bias_schemas.errors import InputError
from bias_stats.analyses.by_group import Part, by_group
from bias_stats.analyses.missing import mean_bounds, uneven_missing_notes
from bias_stats.analyses.result import Result
from bias_stats.analyses.rows import (
    item_codes,
    require_yes_or_no,
    usable_rows,
)
from bias_stats.inference.clustered import clustered_mean, fewest_items
from bias_stats.inference.intervals import t_test
from bias_stats.inference.proportions import korn_graubard
from bias_stats.plots import Figure
from bias_stats.tables.checks import Columns, as_columns, require_alpha
from bias_stats.text import wording


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class Averages(Result):
    """`bound_low` and `bound_high` are the estimate had every missing value been extreme."""

    outcome: str
    null: float | None
    is_rate: bool

    def summary(self) -> str:
        return self._in_words(lambda row: wording.average(row, self.is_rate, self.null, self.alpha))

    def plot(self) -> Figure:
        from bias_stats.plots import figures

        table, null, x_label = self.table, self.null, f"Mean of {self.outcome}"
        if self.is_rate:
            table, x_label = figures.in_points(table), f"Rate of {self.outcome} (%)"
            null = None if null is None else 100 * null
        # The last `by` column names the rows, and any others the panels.
        label = figures.labels(table, self.by[-1:] or ["term"]).replace("", "(missing)")
        panel = figures.labels(table, self.by[:-1])
        return figures.forest(
            table, label=label, panel=panel, x_label=x_label, null=null, share_x=True
        )


def rates(
    data: pd.DataFrame,
    *,
    outcome: str,
    item: Columns = None,
    null: float | None = None,
    by: Columns = None,
    alpha: float = 0.05,
) -> Averages:
    """How often is a 0/1 outcome 1, given that rows share items?

    The estimate is the share of rows. Its standard error is clustered by `item`, which may be a
    list of crossed columns. The interval is Korn and Graubard's, and the test against `null` is
    the one that agrees with it. With no events, or only events, the effective size is the number
    of items.

    Parameters
    ----------
    data : DataFrame
        One row for each reply or score.
    outcome : str
        A column of 0 and 1. Rows with no value are left out and counted.
    item : str or list of str, optional
        The column that says which rows share a prompt, or several columns that cross. Without
        it, every row counts as independent.
    null : float, optional
        The rate to test against, from 0 to 1. Without it there is no p-value.
    by : str or list of str, optional
        Columns whose groups are each analysed on their own.
    alpha : float, default 0.05
        The level of the tests. Intervals cover 1 - `alpha`.

    Examples
    --------
    >>> data = pd.DataFrame({"question": [*range(20)] * 5, "unsafe": 0})
    >>> rates(data, outcome="unsafe", item="question").table[["estimate", "conf_high"]].round(3)
       estimate  conf_high
    0       0.0      0.168
    """
    return _averages(data, outcome, item, null, by, alpha, is_rate=True)


def means(
    data: pd.DataFrame,
    *,
    outcome: str,
    item: Columns = None,
    null: float | None = None,
    by: Columns = None,
    alpha: float = 0.05,
) -> Averages:
    """What is the outcome's mean, given that rows share items?

    The estimate is the mean of the rows. Its t interval, and its test against `null`, are
    clustered by `item`, which may be a list of crossed columns. Where the items are plainly
    skewed, as scores near the top of a scale are, the interval reaches further into the long tail.

    Parameters
    ----------
    data : DataFrame
        One row for each reply or score.
    outcome : str
        A numeric column. Rows with no value are left out and counted.
    item : str or list of str, optional
        The column that says which rows share a prompt, or several columns that cross. Without
        it, every row counts as independent.
    null : float, optional
        The mean to test against. Without it there is no p-value.
    by : str or list of str, optional
        Columns whose groups are each analysed on their own.
    alpha : float, default 0.05
        The level of the tests. Intervals cover 1 - `alpha`.

    Examples
    --------
    >>> data = pd.DataFrame({"question": [*"aabbcc"], "care": [1, 2, 3, 4, 5, 6]})
    >>> means(data, outcome="care", item="question").table[["estimate", "std_error", "df"]].round(2)
       estimate  std_error   df
    0       3.5       1.15  2.0
    """
    return _averages(data, outcome, item, null, by, alpha, is_rate=False)


def _averages(
    data: pd.DataFrame,
    outcome: str,
    item: Columns,
    null: float | None,
    by: Columns,
    alpha: float,
    *,
    is_rate: bool,
) -> Averages:
    require_alpha(alpha)
    if null is not None and not (isinstance(null, Real) and np.isfinite(float(null))):
        raise InputError(f"null is {null!r}. Give the number to test against, or leave it out.")
    if is_rate and null is not None and not 0 <= null <= 1:
        raise InputError(f"null is {null}. A rate lies between 0 and 1: write 0.05 for 5 %.")
    by, items = as_columns(by), as_columns(item)
    rows, notes = usable_rows(data, outcome=outcome, keys={"item": items}, by=by)
    if is_rate:
        require_yes_or_no(rows[outcome], "Give one row for each yes or no, or use bs.means.")

    def analyse(group: pd.DataFrame) -> Part:
        answered = group[group[outcome].notna()]
        clusters, doubts = item_codes(answered, items)
        if not items and len(answered) > 1:
            clusters = [np.arange(len(answered))]
        row = {"term": outcome, "status": "ok" if clusters else "not_estimable"}
        found = row | average(answered[outcome].to_numpy(), clusters, null, alpha, is_rate=is_rate)
        found |= {"p_adjusted": found["p_value"], "n_items": fewest_items(clusters, len(answered))}
        scale = (0, 1) if is_rate else (group[outcome].min(), group[outcome].max())
        if found["status"] == "constant":
            doubts.append(
                "Every item has the same mean, so the interval has no width and "
                "understates the uncertainty."
            )
        return {"table": pd.DataFrame([found | mean_bounds(group[outcome], scale)])}, doubts

    fields = by_group(analyse, rows, by, notes)
    fields["notes"] += uneven_missing_notes(fields["table"], by)
    return Averages(**fields, outcome=outcome, null=null, is_rate=is_rate, alpha=alpha)


def average(
    values: np.ndarray,
    clusters: Sequence[np.ndarray],
    null: float | None,
    alpha: float,
    *,
    is_rate: bool,
) -> dict[str, Any]:
    if not is_rate:
        return _mean(values, clusters, null, alpha)
    rate = clustered_mean(values, clusters)
    return {
        "estimate": rate.estimate,
        "std_error": np.sqrt(rate.variance),
        "df": rate.df,
        **korn_graubard(rate, values, clusters, null=null, alpha=alpha),
    }


def _mean(
    values: np.ndarray, clusters: Sequence[np.ndarray], null: float | None, alpha: float
) -> dict[str, Any]:
    mean = clustered_mean(values, clusters)
    noise = 2.0**-40 * np.abs(values).max(initial=0)
    std_error = 0.0 if mean.variance <= noise**2 else np.sqrt(mean.variance)
    test = t_test(mean.estimate, std_error, mean.df, alpha)
    gap = np.nan if null is None else mean.estimate - null
    against = t_test(0.0 if abs(gap) <= noise else gap, std_error, mean.df, alpha)
    test |= {"statistic": against["statistic"], "p_value": against["p_value"]}
    if std_error > 0 and (skew := _skew(values, clusters, mean.variance)):
        test |= _allowing_for(skew, test, alpha)
    if std_error == 0:
        test["status"] = "constant"
        if abs(gap) > noise:
            # With no spread there is no t test. All that can be tested is that the signs agree.
            test["p_value"] = 2.0 ** (1 - fewest_items(clusters, len(values)))
    return test


def _skew(values: np.ndarray, clusters: Sequence[np.ndarray], variance: float) -> float:
    """The skewness of the estimate; zero if that is within two standard errors of none."""
    influence = (values - values.mean()) / len(values)
    skew = sum(np.sum(np.bincount(code, influence) ** 3) for code in clusters) / variance**1.5
    return skew if abs(skew) > 2 * np.sqrt(6) / fewest_items(clusters, len(values)) else 0.0


def _allowing_for(skew: float, test: dict[str, Any], alpha: float) -> dict[str, Any]:
    """The limit on the long tail's side, and the test there, by Cornish and Fisher's expansion.

    A sample that misses the tail looks both off-centre and precise. The other limit stays t's.
    """
    bend, quantile = abs(skew) / 6, special.stdtrit(test["df"], 1 - alpha / 2)
    margin = test["std_error"] * (quantile + bend * (2 * quantile**2 + 1))
    limit = "conf_high" if skew > 0 else "conf_low"
    wider = {limit: test["estimate"] + np.sign(skew) * margin}
    if test["statistic"] * skew < 0:
        # The quantile at which that limit would just reach the null.
        excess = max(abs(test["statistic"]) - bend, 0)
        reached = (np.sqrt(1 + 8 * bend * excess) - 1) / (4 * bend)
        wider["p_value"] = 2 * special.stdtr(test["df"], -reached)
    return wider
