"""The uncertainty of a statistic of rows that share items, by leaving out one item at a time."""

from collections.abc import Callable, Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np

from bias_stats.inference.intervals import satterthwaite_df

# Takes the sums of the columns, in the last axis, so that all leave-outs are one call.
Statistic = Callable[[np.ndarray], np.ndarray]


class Clustered(NamedTuple):
    estimate: float
    # Both are NaN with fewer than two items.
    variance: float
    df: float


def fewest_items(clusters: Sequence[np.ndarray], rows: int) -> int:
    return min((int(code.max()) + 1 for code in clusters), default=min(rows, 1))


def kish(totals: np.ndarray) -> float:
    """Kish's effective number of clusters with these totals."""
    return totals.sum() ** 2 / np.sum(totals**2.0)


def ratio(sums: np.ndarray) -> np.ndarray:
    return sums[..., 1] / sums[..., 0]


def clustered_mean(values: np.ndarray, clusters: Sequence[np.ndarray]) -> Clustered:
    return jackknife(np.column_stack([np.ones(len(values)), values]), clusters, ratio)


def jackknife(
    columns: np.ndarray, clusters: Sequence[np.ndarray], statistic: Statistic
) -> Clustered:
    """The cluster jackknife. For a mean of equal clusters it is the t test of the cluster means.

    Crossed clusterings add, less what they share (Cameron, Gelbach and Miller 2011), and never
    give less than one of them alone. Unequal clusters count as Kish's effective number.
    """
    total = columns.sum(axis=0)
    parts = []
    with np.errstate(divide="ignore", invalid="ignore"):
        estimate = float(statistic(total))
        if not clusters or np.isnan(estimate):
            return Clustered(estimate, np.nan, np.nan)
        for order in range(1, len(clusters) + 1):
            for chosen in combinations(clusters, order):
                code = _cells(chosen)
                sizes = np.bincount(code)
                sums = np.column_stack([np.bincount(code, column) for column in columns.T])
                squares = np.nansum((statistic(total - sums) - estimate) ** 2)
                sign = 1 if order % 2 else -1
                parts.append((sign * squares * (1 - 1 / len(sizes)), max(kish(sizes) - 1, 1)))
    alone = parts[: len(clusters)]
    variance = sum(part for part, _ in parts)
    if variance <= max(alone)[0]:
        return Clustered(estimate, *max(alone))
    return Clustered(estimate, variance, max(satterthwaite_df(parts), min(df for _, df in alone)))


def _cells(clusters: Sequence[np.ndarray]) -> np.ndarray:
    code = clusters[0]
    for other in clusters[1:]:
        code = np.unique(code * (other.max() + 1) + other, return_inverse=True)[1]
    return code
