"""The robust variance of a gap between groups, with its small-sample degrees of freedom.

Each cluster's squared score is divided by one less its leverage on the gap, which removes the bias
that fitting leaves in it. For independent rows that is HC2, and without controls Welch's test. For
clusters it is Bell and McCaffrey's CR2 if the predictors are constant within them, and otherwise
close to it at a cost that is linear in the rows.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from bias_stats.inference.cells import one_of_each, refined
from bias_stats.inference.intervals import satterthwaite_df
from bias_stats.inference.regression import Fit

# With fewer degrees of freedom than this in a group, Welch's are too often too many.
FEW_DF = 8.5
# What crossed clusterings share is subtracted down to this share of the largest one's variance.
LEAST_SHARE = 0.8
_TINY = 1e-8


class _Clustering(NamedTuple):
    variance: float
    df: float
    code: np.ndarray
    # For each cluster: 0 or 2 if it holds only one side of the gap, and otherwise 1.
    kind: np.ndarray


def sandwich(
    fit: Fit, implied: np.ndarray, side: np.ndarray, clusters: Sequence[np.ndarray]
) -> tuple[float, float]:
    """A gap's variance and its degrees of freedom; NaN if nothing shows them.

    `side` is 1 or -1 for the rows that are compared, and `clusters` are codes that cross.
    """
    score = implied * fit.residuals
    if not clusters:
        return _combined(score, implied**2, 1 - fit.projection.leverage, side)
    alone = []
    for code in clusters:
        expected = np.bincount(code, implied**2)
        free = 1 - fit.projection.fitted_squares(implied, code) / np.where(expected, expected, 1)
        sides = (np.bincount(code, side > 0) > 0).astype(int) - (np.bincount(code, side < 0) > 0)
        variance, df = _combined(np.bincount(code, score), expected, free, sides)
        alone.append(_Clustering(variance, df, code, sides + 1))
    if any(np.isnan(each.variance) for each in alone):
        return np.nan, np.nan
    return alone[0][:2] if len(alone) == 1 else _crossed(fit, implied, alone)


def _crossed(fit: Fit, implied: np.ndarray, alone: Sequence[_Clustering]) -> tuple[float, float]:
    """The cells' noise, which every clustering contains, and what each has beyond it.

    That is Cameron, Gelbach and Miller's (2011) sum. The noise is well known, so a clustering
    costs degrees of freedom as far as it stands out from it. Two or three clusters cost some
    anyway, as they can be alike by chance.
    """
    alone = sorted(alone, key=lambda each: -each.variance)
    noises = [_shared(fit, implied, alone[0], each) for each in alone[1:]]
    noises.insert(0, noises[0])
    total, doubt = noises[0], noises[0] ** 2 / (alone[0].df * alone[1].df)
    for each, noise in zip(alone, noises, strict=True):
        total += each.variance - noise
        doubt += (max(each.variance**2 - noise**2, 0) + noise**2 / each.df) / each.df
    total, fewest = max(total, LEAST_SHARE * alone[0].variance), min(each.df for each in alone)
    return total, max(total**2 / doubt, fewest) if total else fewest


def _shared(fit: Fit, implied: np.ndarray, one: _Clustering, other: _Clustering) -> float:
    """The cells' squares less each clustering's main effects, as in an analysis of variance.

    It is scaled up by the share of pure noise that the fit and those effects take with them.
    """
    score, expected = implied * fit.residuals, implied**2

    def squares(code: np.ndarray, among: np.ndarray | int = 1) -> np.ndarray:
        """The sum of the totals' squares as it is, and as pure noise would make it."""
        noise = np.bincount(code, expected) - fit.projection.fitted_squares(implied, code)
        return np.sum([np.bincount(code, score) ** 2 / among, noise / among], axis=1)

    left = squares(refined(one.code, other.code))
    for own, crossed in ((one, other), (other, one)):
        kind = crossed.kind[crossed.code]
        code = refined(own.code, kind)
        left -= squares(code, np.bincount(crossed.kind)[one_of_each(code, kind)])
    return max(left[0], 0) * expected.sum() / left[1] if left[1] > _TINY * expected.sum() else 0.0


def _combined(
    score: np.ndarray, expected: np.ndarray, free: np.ndarray, side: np.ndarray
) -> tuple[float, float]:
    """The variance and its degrees of freedom, from one entry for each cluster.

    `expected` is a score's variance if the weights are right and the variance is 1, and `free`
    is one less its leverage. `side` is 1 or -1 where a cluster holds only one of the two groups.
    """
    seen = (expected > 0) & (free > _TINY)
    if not seen.any():
        return np.nan, np.nan
    unseen = expected[~seen].sum()
    score, expected, free, side = (x[seen] for x in (score, expected, free, side))
    squares = score**2 / free
    parts, planned = [], []
    for members in (side == s for s in (1, -1, 0)):
        if members.any():
            own = expected[members]
            df = own.sum() ** 2 / np.sum(own**2 / free[members])
            parts.append((squares[members].sum(), df))
            planned.append((own.sum(), df))
    if unseen:
        # A cluster that the model fits exactly is taken to vary as the others do.
        parts.append((np.mean(squares / expected) * unseen, max(df for _, df in parts)))
    total, df = sum(variance for variance, _ in parts), satterthwaite_df(planned)
    if total > 0:
        welch = satterthwaite_df(parts)
        df = min(welch, df) if min(df for _, df in planned[:2]) < FEW_DF else welch
    return total, max(df, 1)
