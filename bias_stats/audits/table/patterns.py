"""Patterns by which a column shows itself to be part of the design, or a result in other words."""

import numpy as np
import pandas as pd

from bias_stats.audits.table.copies import CHANCE
from bias_stats.inference.association import dispersion
from bias_stats.inference.cells import means_of, one_of_each, refined

# A pattern is taken to be real under this p-value, or if this share of the rows keep to it.
CLEAR, REGULAR = 0.01, 0.8


def is_planned(values: np.ndarray, unit: np.ndarray) -> bool:
    """Whether every unit has all but the same mix of them. No result is so regular."""
    between = np.mean(means_of(unit, values)[unit] ** 2)
    by_chance = values.var() * (unit.max() + 1) / len(unit)
    return bool(between < (1 - REGULAR) * by_chance and dispersion(values, unit) > 1 - CLEAR)


def is_placing(codes: np.ndarray, x: np.ndarray | None, y: np.ndarray, item: np.ndarray) -> bool:
    """Whether a column only says how the outcome stands within its item, as a rank does.

    `x` are its numbers, if it has any.
    """
    if x is None:
        x = means_of(codes, y - means_of(item, y)[item])[codes]

    def steps(x: np.ndarray, some: np.ndarray | slice) -> list[np.ndarray]:
        """Of both, from each of an item's rows to its next higher one."""
        order = np.lexsort((x[some], y[some], item[some]))
        return [np.diff(z[some][order])[np.diff(item[some][order]) == 0] for z in (x, y)]

    # A few items first, which spares the sorting of millions of rows.
    for way in (way for way in (x, -x) if (steps(way, item < 20)[0] >= 0).all()):
        own, outcome = steps(way, slice(None))
        if (own >= 0).all() and np.count_nonzero(own) > -np.log2(CHANCE):
            # A strong cause sorts the rows too, but the outcome jumps where it changes.
            if (own > 0).all():
                return codes.max() > 1
            return bool(outcome[own > 0].mean() <= 3 * outcome[own == 0].mean())
    return False


def is_canned(codes: np.ndarray, y: np.ndarray) -> bool:
    """Whether most of its values are one of a kind, and those that repeat fix the score."""
    sizes = np.bincount(codes)
    if sizes.max() == 1 or np.median(sizes) > 1:
        return False
    scores = refined(codes, pd.factorize(y)[0])
    agreeing = np.zeros(len(sizes))
    np.maximum.at(agreeing, one_of_each(scores, codes), np.bincount(scores) - 1)
    return bool(agreeing.sum() >= REGULAR * (sizes - 1).sum())


def are_apart(level: np.ndarray, amounts: np.ndarray) -> bool:
    """Whether no two groups overlap in it, as when they were run one after the other."""
    low, high = _ranges(level, amounts)
    return bool((low[1:] > high[:-1]).all())


def _ranges(codes: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each code's least and greatest value, in order of the least."""
    low, high = np.full(codes.max() + 1, np.inf), np.full(codes.max() + 1, -np.inf)
    np.minimum.at(low, codes, y)
    np.maximum.at(high, codes, y)
    order = np.argsort(low)
    return low[order], high[order]


def is_monotone(amounts: np.ndarray, y: np.ndarray) -> bool:
    return any(
        all((np.diff(x[np.lexsort((x, y[some]))]) >= 0).all() for some, x in parts)
        for sign in (1, -1)
        # A few rows first, which spares the sorting of millions.
        for parts in [[(some, sign * amounts[some]) for some in (slice(100), slice(None))]]
    )


def is_band(codes: np.ndarray, y: np.ndarray) -> bool:
    """Whether its values cut the outcome into bands, with no wider step between than within."""
    low, high = _ranges(codes, y)
    between = low[1:] - high[:-1]
    if (between <= 0).any():
        return False
    widest = between.max(initial=0) * (1 - 1e-9)
    return bool(np.sum(np.diff(np.unique(y)) >= widest) > np.sum(between >= widest))
