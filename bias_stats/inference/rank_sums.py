"""Rank tests of unmatched groups, by SciPy. It ranks floating-point noise, so it gets `places`."""

from typing import Any

import numpy as np
from scipy import special

from bias_stats.inference.cells import refined

# As in R's wilcox.test, the p-value is exact if both groups are smaller and nothing ties.
EXACT_BELOW = 50
# SciPy sorts both groups again for each pair. For 4 million rows in eight groups, 60 % of them in
# the reference, that took 5.7 s and counting took 0.8 s. So larger pairs are counted.
MOST_SORTED = 100_000


def places(values: np.ndarray, noise: float) -> np.ndarray:
    """Each value's place among the distinct ones. Values within `noise` of each other tie."""
    distinct, place = np.unique(values, return_inverse=True)
    return np.cumsum(np.diff(distinct, prepend=distinct[:1]) > noise, dtype=np.int32)[place]


def ranks_within(stratum: np.ndarray, place: np.ndarray) -> np.ndarray:
    """Each row's midrank in its stratum, from 0 to 1."""
    tie = refined(stratum, place)
    ties, sizes = np.bincount(tie), np.bincount(stratum)
    before = (np.cumsum(sizes) - sizes)[stratum]
    return ((np.cumsum(ties) - ties / 2)[tie] - before) / sizes[stratum]


def mann_whitney(one: np.ndarray, other: np.ndarray) -> dict[str, float]:
    """From two groups' `places`. `u` counts the pairs in which the first is higher."""
    from scipy.stats import mannwhitneyu

    pairs, both = len(one) * len(other), np.concatenate([one, other])
    if not pairs:
        u, p = np.nan, np.nan
    elif not np.ptp(both):
        u, p = pairs / 2, 1.0
    elif len(both) > MOST_SORTED:
        u, p = _counted(one, other)
    else:
        exact = max(len(one), len(other)) < EXACT_BELOW and len(np.unique(both)) == len(both)
        u, p = mannwhitneyu(one, other, method="exact" if exact else "asymptotic")
    return {"u": u, "p_mann_whitney": p, "effect_size": 2 * u / (pairs or np.nan) - 1}


def _counted(one: np.ndarray, other: np.ndarray) -> tuple[float, float]:
    """SciPy's asymptotic U and p-value, from how many of each group stand at each place."""
    ones, others = (np.bincount(x, minlength=max(one.max(), other.max()) + 1) for x in (one, other))
    u, ties = ones @ (np.cumsum(others) - others / 2), ones + others
    pairs, n, tied = len(one) * len(other), len(one) + len(other), ties[ties > 1].astype(float)
    variance = pairs / 12 * (n + 1 - np.sum(tied**3 - tied) / (n * (n - 1)))
    return float(u), min(2 * special.ndtr((0.5 - abs(u - pairs / 2)) / np.sqrt(variance)), 1.0)


def kruskal_wallis(place: np.ndarray, group: np.ndarray) -> dict[str, Any]:
    from scipy.stats import kruskal

    samples = [place[group == code] for code in np.flatnonzero(np.bincount(group))]
    df = max(len(samples) - 1, 0)
    statistic, p, status = np.nan, np.nan, "not_estimable"
    if 1 < len(samples) < len(place):
        statistic, p, status = 0.0, 1.0, "constant"
        if np.ptp(place):
            # Rounding can take a statistic of zero just below it, where there is no p-value.
            statistic = max(kruskal(*samples).statistic, 0.0)
            p, status = special.chdtrc(df, statistic), "ok"
    return {"statistic": statistic, "df": df, "p_value": p, "n": len(place), "status": status}
