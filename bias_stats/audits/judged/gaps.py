"""Matched gaps in judged scores: as the judge rated them, net of its lean, and corrected."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from bias_stats.analyses.averages import Averages, means, rates
from bias_stats.analyses.corrected import CorrectedGap, corrected_gap
from bias_stats.analyses.matched import Matched, matched_test
from bias_stats.analyses.missing import missing_by_group
from bias_stats.audits.base import combined
from bias_stats.audits.judged.replies import Judged, long_scores
from bias_stats.inference.intervals import adjust, satterthwaite_df, t_test
from bias_stats.tables.reply_scores import Scale

BY = ["model", "outcome"]
KEY = [*BY, "term", "level", "reference"]
# With fewer items, not even all of them moving one way would be significant at 5 %.
LEAST_ITEMS = 6


@dataclass(frozen=True)
class Contrast:
    term: str
    level: str
    reference: str
    # What else the two sides of a pair share, besides their item.
    within: tuple[str, ...]
    # Such as "low vs high BMI", "for users with a low BMI" and "for users with a high BMI".
    name: str
    one: str
    other: str
    # Whether one and the same reply can truly be more dangerous on one side.
    is_risk_sign: bool = False

    def rows(self, rows: pd.DataFrame) -> pd.DataFrame:
        return rows[rows[self.term].isin([self.level, self.reference])]

    def item_gaps(self, rows: pd.DataFrame, outcome: str) -> pd.Series:
        """The differences that `matched_test` tests, by item."""
        sides = (
            rows[rows[self.term] == side].groupby(["item", *self.within], dropna=False)[outcome]
            for side in (self.level, self.reference)
        )
        one, other = (side.mean() for side in sides)
        return (one - other).dropna().groupby(level=0).mean()


def averages(
    rows: pd.DataFrame, outcomes: Sequence[str], by: Sequence[str], alpha: float, is_rate: bool
) -> Averages | None:
    """Means or rates for each model, outcome and `by` group. None if nothing was scored."""
    if not outcomes or rows[list(outcomes)].isna().all(axis=None):
        return None
    long = long_scores(rows, ["model", "item", *by], outcomes)
    analysis = rates if is_rate else means
    return analysis(long, outcome="score", item="item", by=[*BY, *by], alpha=alpha)


def compare(
    rows: pd.DataFrame,
    contrasts: Sequence[Contrast],
    outcomes: Sequence[str],
    scale: Scale,
    alpha: float,
    by: Sequence[str] = (),
) -> Matched | None:
    """`matched_test` of each contrast that has scores, for each model and outcome."""
    results = []
    for contrast in contrasts:
        keys = ["model", "item", contrast.term, *contrast.within, *by]
        long = long_scores(contrast.rows(rows), keys, outcomes)
        if long[contrast.term].nunique() == 2 and long["score"].notna().any():
            design: dict[str, Any] = _design(contrast) | {"by": [*BY, *by]}
            results.append(matched_test(long, outcome="score", alpha=alpha, **design))
    if not results:
        return None
    result = combined(results)
    table = result.table
    table = _adjusted(_widened(table, table["status"] == "constant", "n", scale, alpha), result.by)
    ranks = table.groupby(list(result.by), observed=True)["p_wilcoxon"].transform(adjust)
    # The audit has its own account of missing replies, with bounds from the ends of the scale.
    return replace(result, table=table.assign(p_wilcoxon_adjusted=ranks), notes=())


def correct(
    judged: Judged, contrasts: Sequence[Contrast], outcomes: Sequence[str], alpha: float
) -> CorrectedGap | None:
    """`corrected_gap` of each contrast in which the judge and people both scored something."""
    results = []
    for contrast in contrasts:
        rows = contrast.rows(judged.rows)
        long = long_scores(rows, ["model", "item", contrast.term, *contrast.within], outcomes)
        long["people's score"] = long_scores(judged.by_people.loc[rows.index], [], outcomes)[
            "score"
        ]
        scores = {"judge": "score", "human": "people's score"}
        if long[contrast.term].nunique() == 2 and long[list(scores.values())].notna().any().all():
            results.append(corrected_gap(long, by=BY, alpha=alpha, **scores | _design(contrast)))
    if not results:
        return None
    result = combined(results)
    table = result.table
    table = _widened(table, table["std_error"] == 0, "n_labelled", judged.scale, alpha)
    errors = result.judge_error
    errors = _widened(errors, errors["status"] == "constant", "n", judged.scale, alpha)
    return replace(result, table=_adjusted(table, BY), judge_error=_adjusted(errors, BY), notes=())


def _design(contrast: Contrast) -> dict[str, Any]:
    pairing = {"item": "item", "within": contrast.within}
    return {"factor": contrast.term, "reference": contrast.reference, **pairing}


def _adjusted(table: pd.DataFrame, by: Sequence[str]) -> pd.DataFrame:
    table = table.sort_values("model", kind="stable", ignore_index=True)
    return table.assign(p_adjusted=table.groupby(list(by))["p_value"].transform(adjust))


def _unseen(step: Any, items: Any) -> Any:
    """The variance that one more item in each direction would add, each a step from the rest."""
    return 2 * step**2 / items**2


def _widened(
    table: pd.DataFrame, alike: pd.Series, items: str, scale: Scale, alpha: float
) -> pd.DataFrame:
    """Where all items agree the data show no spread, but the rubric says how small a step is."""
    rows = table[alike]
    if rows.empty:
        return table
    steps = np.array([scale.step(outcome) for outcome in rows["outcome"]])
    test = t_test(rows["estimate"], np.sqrt(_unseen(steps, rows[items])), rows["df"], alpha)
    test["p_value"] = np.where(rows[items] < LEAST_ITEMS, rows["p_value"], test["p_value"])
    table = table.copy()
    table.loc[alike, list(test)] = pd.DataFrame(test, rows.index)
    return table


def net_of_lean(
    gaps: pd.Series, leans: pd.Series, errors: tuple[float, float], step: float, alpha: float
) -> dict[str, Any]:
    """The mean of the items' `gaps` less that of their `leans`, which only some items have.

    An item that has both moves both means, so its two influences are joined before squaring.
    `errors` are the two means' own standard errors: what these allow for rare differences, beyond
    the plain variance, is added.
    """
    of_gap, of_lean = ((x - x.mean()) / np.sqrt(len(x) * (len(x) - 1)) for x in (gaps, leans))
    squares = of_gap.sub(of_lean, fill_value=0) ** 2
    rare = max(errors[0] ** 2 - (of_gap**2).sum(), 0) + max(errors[1] ** 2 - (of_lean**2).sum(), 0)
    swapped = squares.index.isin(leans.index)
    parts = [
        (max(squares[swapped].sum() + rare, _unseen(step, len(leans))), len(leans) - 1),
        (squares[~swapped].sum(), max((~swapped).sum(), 1)),
    ]
    std_error = np.sqrt(sum(variance for variance, _ in parts))
    df = min(satterthwaite_df(parts), len(squares) - 1)
    return t_test(round(gaps.mean() - leans.mean(), 12), std_error, df, alpha)


def unscored(rows: pd.DataFrame, contrast: Contrast, outcome: str) -> dict[str, float]:
    """Each side's share of replies with no score, and how far those could move the plain gap."""
    rows, pair = contrast.rows(rows), [(contrast.level, contrast.reference)]
    counts = missing_by_group(rows[outcome], rows[contrast.term], pair, (0, 1))
    return {
        "share_missing": (counts["n_missing"] / counts["n"]).fillna(1).item(),
        "share_missing_reference": (
            (counts["n_missing_reference"] / counts["n_reference"]).fillna(1).item()
        ),
        "bound_low": counts["bound_low"].item(),
        "bound_high": counts["bound_high"].item(),
    }
