"""The variance of a gap whose two sides rest on uneven amounts of data.

A small side often misses a rare or a large value, and then looks both different and very
consistent: its t statistic is far too large. Had the rows been shuffled between the sides, the gap
would have a variance and a skewness that the pooled residuals give exactly. A gap's own variance is
raised towards the shuffled one, the further the more skewed that distribution is, or the more
suspiciously consistent the small side. Between sides of one size the t test stays as it is.
"""

from collections.abc import Sequence

import numpy as np

from bias_stats.inference.cells import means_of, numbered

# Up to the first skewness a t test keeps its error rate. From the second on, the shuffled variance
# is used in full. These and what follows were set on simulated designs, to hold false alarms under
# 6.5 % at the least cost in power.
HARMLESS, SEVERE = 0.05, 1.0
# With few strata, the t distribution already allows for a variance that is small by chance.
FEW_STRATA = 15
# An outcome has ties if one value holds this share of the rows.
TIED = 0.25
# A gap's own variance is suspect below these shares of the shuffled one. The means of a few people
# are often alike by chance, and tied rows are suspect only if they are nearly all the same.
OF_UNITS, OF_TIES = 0.8, 0.4
_TINY = 1e-9


def has_ties(y: np.ndarray) -> bool:
    """A value that holds a quarter of the rows is one of their eighths."""
    some = np.quantile(y, np.arange(1, 8) / 8, method="lower") if len(y) else ()
    return any(np.mean(y == value) >= TIED for value in set(some))


def allowing_for_skew(
    variance: float,
    weight: np.ndarray,
    residual: np.ndarray,
    stratum: np.ndarray | None,
    units: Sequence[np.ndarray],
    *,
    gap: float,
    tied: bool,
) -> float:
    """The `gap` is the sum of `weight` × outcome over these rows.

    Rows are shuffled within each `stratum`, and each of `units` is shuffled whole. With a `tied`
    outcome a whole side can show one value by chance, so its lack of spread proves nothing.
    """
    raised = [_by_rows(variance, gap, weight, residual, stratum, tied)]
    for unit in map(numbered, units):
        own, means = np.bincount(unit, weight), means_of(unit, residual)
        shuffled = own @ own * means.var(ddof=1)
        raised.append(_towards(variance, shuffled, _suspicion(variance, shuffled, own, OF_UNITS)))
    return max(raised)


def _by_rows(
    variance: float,
    gap: float,
    weight: np.ndarray,
    y: np.ndarray,
    stratum: np.ndarray | None,
    tied: bool,
) -> float:
    stratum = np.zeros(len(y), dtype=np.int64) if stratum is None else stratum
    cubes = weight * weight * weight
    third = np.bincount(stratum, cubes)
    if np.abs(third).sum() <= _TINY * np.abs(cubes).sum():
        return variance
    n, y = np.bincount(stratum), y - means_of(stratum, y)[stratum]
    # Fisher's k-statistics give the moments of a weighted sum over all shuffles.
    k2 = np.bincount(stratum, y * y) / (n - 1).clip(1)
    k3 = np.bincount(stratum, y * y * y) * n / ((n - 1.0) * (n - 2)).clip(1)
    shuffled = np.bincount(stratum, weight * weight) @ k2
    if shuffled <= variance:
        return variance
    # A side that misses the long tail errs away from it. A gap towards the tail is no such error.
    skew = -np.sign(gap) * (third @ k3) if gap else abs(third @ k3)
    share = max(skew / shuffled**1.5 - HARMLESS, 0) / (SEVERE - HARMLESS)
    if strata := np.count_nonzero(n) - 1:
        share *= strata / (strata + FEW_STRATA)
    if tied:
        share += _suspicion(variance, shuffled, weight, OF_TIES)
    return _towards(variance, shuffled, share)


def _suspicion(variance: float, shuffled: float, weight: np.ndarray, share: float) -> float:
    """From 0 to 1: how lopsided the sides are, times how much too consistent they look."""
    if share * shuffled <= variance:
        return 0.0
    cubes = weight * weight * weight
    lopsided = abs(cubes.sum()) / np.abs(cubes).sum()
    return lopsided * (1 - variance / (share * shuffled)) ** 2 if lopsided > _TINY else 0.0


def _towards(variance: float, shuffled: float, share: float) -> float:
    return float(variance + min(share, 1) * (shuffled - variance))
