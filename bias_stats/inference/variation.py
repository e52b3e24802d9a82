"""Does a gap differ between the slices of a table, such as its items or its models?"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import special

from bias_stats.inference.cells import one_of_each, refined


class Slices(NamedTuple):
    """The slices that show both a gap and its uncertainty."""

    code: np.ndarray
    gap: np.ndarray
    variance: np.ndarray
    df: np.ndarray


def sliced_gaps(
    y: np.ndarray, is_level: np.ndarray, part: np.ndarray, clusters: Sequence[np.ndarray]
) -> Slices:
    """In each `part`, the level's mean less the reference's. No value may be missing.

    The variances of the clusterings that vary within a slice add; with none, its rows are the
    sample. Two sides of uneven size are never taken to be surer than their pooled rows allow, as
    a small side that misses a rare value would look both different and very consistent.
    """
    slices = int(part.max()) + 1
    cell = 2 * part.astype(np.int64) + is_level
    size = np.bincount(cell, minlength=2 * slices)
    mean = np.bincount(cell, y, 2 * slices) / size.clip(1)
    residual = y - mean[cell]
    squares, size = np.bincount(cell, residual**2, 2 * slices).reshape(-1, 2), size.reshape(-1, 2)
    influence = np.where(is_level, residual, -residual) / size.ravel()[cell]
    with np.errstate(divide="ignore", invalid="ignore"):
        pooled = squares.sum(axis=1) / (size.sum(axis=1) - 2) * (1 / size).sum(axis=1)
        by_rows = np.maximum((squares / (size * (size - 1))).sum(axis=1), pooled)
        variance, df = np.zeros(slices), size.min(axis=1) - 1.0
        for code in clusters:
            unit = refined(part, code)
            units = np.bincount(one_of_each(refined(cell, code), cell), minlength=2 * slices)
            fewest = units.reshape(-1, 2).min(axis=1)
            total = np.bincount(one_of_each(unit, part), np.bincount(unit, influence) ** 2, slices)
            variance += np.where(fewest > 1, total * fewest / (fewest - 1), 0)
            df = np.where(fewest > 1, np.minimum(df, fewest - 1), df)
    (code,) = np.nonzero(df >= 1)
    gap = np.diff(mean.reshape(-1, 2))[code, 0]
    # Pairing can make a gap far surer than its rows alone would be.
    return Slices(
        code, gap, np.where(variance > 1e-12 * by_rows, variance, by_rows)[code], df[code]
    )


def heterogeneity(slices: Slices, noise: float) -> dict[str, float]:
    """The gaps' spread against their own uncertainty (Brunner, Dette and Munk, 1997).

    Unlike Cochran's Q, it weights no slice by an estimated variance, so it needs neither normal
    errors nor many rows in a slice. `estimate` is the standard deviation of the true gaps.
    """
    k, total = len(slices.gap), slices.variance.sum()
    if k < 2:
        return {"estimate": np.nan, "p_value": np.nan}
    spread = slices.gap.var(ddof=1)
    row = {"estimate": np.sqrt(max(spread - total / k, 0))}
    if spread <= noise**2 or total <= noise**2:
        # Replies that are copies of one another show nothing of the noise.
        return row | {"p_value": 1.0 if spread <= noise**2 else np.nan}
    squares = slices.variance**2
    df = (k - 1) ** 2 * total**2 / (k * (k - 2) * squares.sum() + total**2)
    statistic = spread / (total / k)
    p_value = special.fdtrc(df, total**2 / np.sum(squares / slices.df), statistic)
    return row | {"statistic": statistic, "df": df, "p_value": p_value}
