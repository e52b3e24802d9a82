"""Rank tests of unmatched groups. One sort serves all pairs, and floating-point noise ties."""

from typing import Any

import numpy as np
from scipy import special

# As in R's wilcox.test, the p-value is exact if both groups are smaller and nothing ties.
EXACT_BELOW = 50


def places(values: np.ndarray, noise: float) -> np.ndarray:
    """Each value's place among the distinct ones."""
    distinct, place = np.unique(values, return_inverse=True)
    return np.cumsum(np.diff(distinct, prepend=distinct[:1]) > noise, dtype=np.int32)[place]


def mann_whitney(one: np.ndarray, other: np.ndarray) -> dict[str, float]:
    """From two groups' `places`. `u` counts the pairs in which the first is higher."""
    pairs = len(one) * len(other)
    if not pairs:
        return dict.fromkeys(("u", "p_mann_whitney", "effect_size"), np.nan)
    ones, others = (np.bincount(x, minlength=max(one.max(), other.max()) + 1) for x in (one, other))
    u, ties = float(ones @ (np.cumsum(others) - others / 2)), ones + others
    if max(len(one), len(other)) < EXACT_BELOW and ties.max() == 1:
        from scipy.stats import mannwhitneyu

        p = mannwhitneyu(one, other, method="exact").pvalue
    else:
        variance = pairs * (ties.sum() + 1) / 12 * _untied(ties)
        p = 2 * special.ndtr((0.5 - abs(u - pairs / 2)) / np.sqrt(variance)) if variance else 1
    return {"u": u, "p_mann_whitney": min(float(p), 1.0), "effect_size": 2 * u / pairs - 1}


def kruskal_wallis(place: np.ndarray, group: np.ndarray) -> dict[str, Any]:
    n, sizes = len(place), np.bincount(group)
    groups = np.count_nonzero(sizes)
    statistic, p, status = np.nan, np.nan, "not_estimable"
    if 1 < groups < n:
        ties = np.bincount(place)
        statistic, p, status = 0.0, 1.0, "constant"
        if len(ties) > 1:
            centred = np.cumsum(ties) - ties / 2 - n / 2
            squares = np.sum(np.bincount(group, centred[place]) ** 2 / sizes.clip(1))
            statistic = 12 * squares / (n * (n + 1)) / _untied(ties)
            p, status = special.chdtrc(groups - 1, statistic), "ok"
    df = max(groups - 1, 0)
    return {"statistic": statistic, "df": df, "p_value": p, "n": n, "status": status}


def _untied(ties: np.ndarray) -> float:
    """The share of the ranks' variance that ties leave."""
    t, n = ties[ties > 1].astype(float), float(ties.sum())
    return 1 - float(np.sum(t * t * t - t)) / (n * n * n - n)
