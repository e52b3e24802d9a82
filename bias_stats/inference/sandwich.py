"""The robust variance of a gap between two groups, with its small-sample degrees of freedom.

Each cluster's squared score is divided by one less its leverage on the gap, which removes the bias
that fitting leaves in it. For independent rows that is HC2, and without controls Welch's test. For
clusters it is Bell and McCaffrey's CR2 if the predictors are constant within them, and otherwise
close to it at a cost that is linear in the rows.
"""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from bias_stats.inference.intervals import satterthwaite_df
from bias_stats.inference.regression import Fit

# With fewer degrees of freedom than this in a group, Welch's are too often too many.
FEW_DF = 5
# Past this skewness of the estimate, Welch's test errs well over 5 %, and no group's variance is
# taken to be below the pooled one. Between groups of one size, the skew cancels.
MOST_SKEW = 0.15
_TINY = 1e-8


class Sandwich:
    """`clusters` are up to two crossed codes. Group 0 is the reference."""

    def __init__(self, fit: Fit, group: np.ndarray, clusters: Sequence[np.ndarray]) -> None:
        self._fit, self._group, self._clusters = fit, group, clusters
        if clusters[1:]:
            cells = clusters[0].astype(np.int64) * (int(clusters[1].max()) + 1) + clusters[1]
            self._cell = pd.factorize(cells)[0]

    def variance(self, implied: np.ndarray, level: int) -> tuple[float, float]:
        """The variance of the level's gap and its degrees of freedom; NaN if nothing shows them."""
        projection, score = self._fit.projection, implied * self._fit.residuals
        side = (self._group == level).astype(np.int8) - (self._group == 0)
        if not self._clusters:
            return _combined(score, implied**2, 1 - projection.leverage, side)
        alone, kinds = [], []
        for code in self._clusters:
            expected = np.bincount(code, implied**2)
            free = 1 - projection.fitted_squares(implied, code) / np.where(expected, expected, 1)
            sides = (np.bincount(code, side > 0) > 0).astype(int) - (
                np.bincount(code, side < 0) > 0
            )
            alone.append(_combined(np.bincount(code, score), expected, free, sides))
            kinds.append(sides + 1)
        if len(alone) == 1:
            return alone[0]
        # Crossed clusterings add, less what they share (Cameron, Gelbach and Miller 2011).
        shared = self._shared(score, kinds)
        total = alone[0][0] + alone[1][0] - shared
        if total <= max(alone)[0]:
            return max(alone)
        df = satterthwaite_df([*alone, (-shared, alone[0][1] * alone[1][1])])
        return total, max(df, min(df for _, df in alone))

    def _shared(self, score: np.ndarray, kinds: list[np.ndarray]) -> float:
        """The cells' squares, less each clustering's main effects, as in an analysis of variance.

        With those left in, too much is subtracted when the clusters are few. `kinds` tells the
        clusters that hold only the level, or only the reference, from the rest.
        """
        squares = np.sum(np.bincount(self._cell, score) ** 2)
        for code, other, kind in zip(
            self._clusters, self._clusters[::-1], kinds[::-1], strict=True
        ):
            totals = np.bincount(3 * code + kind[other], score, 3 * (code.max() + 1))
            squares -= np.sum(totals.reshape(-1, 3) ** 2 / np.bincount(kind, minlength=3).clip(1))
        return max(float(squares), 0)


def _combined(
    score: np.ndarray, expected: np.ndarray, free: np.ndarray, side: np.ndarray
) -> tuple[float, float]:
    """The variance and its degrees of freedom, from one entry for each cluster.

    `expected` is a score's variance if all rows are independent with a variance of 1, and `free`
    is one less its leverage. `side` is 1 or -1 where a cluster holds only one of the two groups.
    """
    seen = (expected > 0) & (free > _TINY)
    if not seen.any():
        return np.nan, np.nan
    unseen = expected[~seen].sum()
    score, expected, free, side = (x[seen] for x in (score, expected, free, side))
    score = score / np.sqrt(free)
    pooled = np.mean((score**2 / expected)[side != 0 if side.any() else ...])
    # A small group that happens to miss a long tail looks both different and very consistent.
    least = pooled if pooled and abs(_skew(score / pooled**0.5, expected, side)) > MOST_SKEW else 0
    parts, planned = [], []
    for members in (side == s for s in (1, -1, 0)):
        if members.any():
            own = expected[members]
            df = own.sum() ** 2 / np.sum(own**2 / free[members])
            parts.append((max(np.sum(score[members] ** 2), least * own.sum()), df))
            planned.append((own.sum(), df))
    if unseen:
        # A cluster that the model fits exactly is taken to vary as the others do.
        parts.append((pooled * unseen, 1))
    total, df = sum(variance for variance, _ in parts), satterthwaite_df(planned)
    if total > 0:
        welch = satterthwaite_df(parts)
        df = min(welch, df) if min(df for _, df in planned[:2]) < FEW_DF - _TINY else welch
    return total, max(df, 1)


def _skew(score: np.ndarray, expected: np.ndarray, side: np.ndarray) -> float:
    """The skewness of the estimate, were both groups' errors shaped alike."""
    if not side.any():
        return 0.0
    weight = (side * np.sqrt(expected))[side != 0]
    errors = score[side != 0] / weight
    return np.mean(errors**2 * errors) * np.sum(weight**2 * weight) / expected.sum() ** 1.5
