"""Coefficients of agreement, each 1 - observed / expected disagreement, with their intervals."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from bias_stats.inference.clustered import Clustered, clustered_mean, jackknife, ratio
from bias_stats.inference.proportions import korn_graubard

Clusters = Sequence[np.ndarray]


def discord(counts: np.ndarray) -> np.ndarray:
    """Each row's share of pairs of raters who disagree, from its count of each label."""
    raters = counts.sum(axis=1)
    return 1 - (counts * (counts - 1)).sum(axis=1) / (raters * (raters - 1))


def share(values: np.ndarray, clusters: Clusters, alpha: float) -> dict[str, Any]:
    mean = clustered_mean(values, clusters)
    interval = korn_graubard(mean, values, clusters, null=None, alpha=alpha)
    return _row(mean, len(values), clusters) | interval


def cohen(
    first: np.ndarray, second: np.ndarray, distance: np.ndarray, clusters: Clusters, alpha: float
) -> dict[str, Any]:
    """`distance` weighs each pair of levels, from 0 to 1."""
    k = len(distance)

    def expected(n: np.ndarray, sums: np.ndarray) -> np.ndarray:
        return ((sums[..., :k] @ distance) * sums[..., k:]).sum(axis=-1) / n**2

    margins = np.hstack([np.eye(k)[first], np.eye(k)[second]])
    return _kappa(np.ones(len(first)), distance[first, second], margins, expected, clusters, alpha)


def fleiss(counts: np.ndarray, clusters: Clusters, alpha: float) -> dict[str, Any]:
    """Every row counts the same, however many rated it."""

    def expected(n: np.ndarray, sums: np.ndarray) -> np.ndarray:
        return 1 - (sums**2).sum(axis=-1) / n**2

    shares = counts / counts.sum(axis=1, keepdims=True)
    return _kappa(np.ones(len(counts)), discord(counts), shares, expected, clusters, alpha)


def krippendorff(
    counts: np.ndarray, distance: np.ndarray, clusters: Clusters, alpha: float
) -> dict[str, Any]:
    """Every label counts the same. `distance` weighs each pair of levels, from 0 to 1."""

    def expected(n: np.ndarray, sums: np.ndarray) -> np.ndarray:
        return ((sums @ distance) * sums).sum(axis=-1) / (n * (n - 1))

    raters = counts.sum(axis=1, dtype=float)
    return _kappa(raters, expected(raters, counts), counts, expected, clusters, alpha)


def squared_distance(scores: np.ndarray) -> np.ndarray:
    return (np.subtract.outer(scores, scores) / (np.ptp(scores) or 1)) ** 2


def rank_distance(counts: np.ndarray) -> np.ndarray:
    """Krippendorff's ordinal metric: levels are as far apart as their labels' mean ranks."""
    totals = counts.sum(axis=0)
    return squared_distance(totals.cumsum() - totals / 2)


def _kappa(
    weight: np.ndarray,
    disagreement: np.ndarray,
    margins: np.ndarray,
    expected: Callable[[np.ndarray, np.ndarray], np.ndarray],
    clusters: Clusters,
    alpha: float,
) -> dict[str, Any]:
    """The interval is that of the observed disagreement, as a proportion, at kappa's variance.

    A symmetric interval would pass 1, and have no width when the raters never disagree.
    """

    def chance(sums: np.ndarray) -> np.ndarray:
        by_chance = expected(sums[..., 0], sums[..., 2:])
        return np.where(by_chance > 1e-12, by_chance, np.nan)

    n, columns = len(weight), np.column_stack([weight, weight * disagreement, margins])
    kappa = jackknife(columns, clusters, lambda sums: 1 - ratio(sums) / chance(sums))
    row = _row(kappa, n, clusters)
    if np.isnan(kappa.variance):
        return row | ({"status": "constant"} if n and np.isnan(kappa.estimate) else {})
    total = columns.sum(axis=0)
    scale = float(chance(total))
    test = korn_graubard(
        Clustered(float(ratio(total)), kappa.variance * scale**2, kappa.df),
        disagreement,
        clusters,
        null=scale,
        alpha=alpha,
        # Raters who never meet on a rare label would look precisely worse than chance, under
        # which kappa's variance is at most 1 / n.
        least_variance=min(disagreement.var(), scale**2) / n,
    )
    low, high = 1 - test["conf_high"] / scale, 1 - test["conf_low"] / scale
    return row | test | {"conf_low": max(low, -1), "conf_high": high}


def _row(found: Clustered, n: int, clusters: Clusters) -> dict[str, Any]:
    return {
        "estimate": found.estimate,
        "std_error": np.sqrt(found.variance),
        "df": found.df,
        "n": n,
        "status": "ok" if clusters else "not_estimable",
    }
