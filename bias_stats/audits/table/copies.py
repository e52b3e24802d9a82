"""Rows that are copies of others, as when a file is pasted into itself."""

from collections.abc import Iterable

import numpy as np

from bias_stats.inference.cells import one_of_each

# With fewer distinct rows, round counts are more likely tallies than copies.
LEAST_DISTINCT = 20
# A pattern is beyond chance if chance gives it this seldom.
CHANCE = 1e-4


def is_nested(value: np.ndarray, level: np.ndarray) -> bool:
    """Whether the rows that share a value share their level too, as chance would not have it."""
    repeats = len(value) - (int(value.max()) + 1)
    if repeats * np.log(np.bincount(level).max() / len(level)) > np.log(CHANCE):
        return False
    strays = np.bincount(value, one_of_each(value, level)[value] != level) > 0
    return bool(strays @ (np.bincount(value) - 1) <= 0.1 * repeats)


def originals(kinds: Iterable[np.ndarray], score: np.ndarray, level: np.ndarray) -> np.ndarray:
    """Which rows to keep. Each of `kinds` numbers the rows that are alike in some set of columns.

    The whole table was copied if every kind of row comes a multiple of some number of times, and
    most come just that often. A part was copied if a few scores tie, and only ever within a level.
    """
    for kind in kinds:
        sizes = np.bincount(kind)
        if len(sizes) < LEAST_DISTINCT or len(sizes) == len(kind):
            continue
        times = np.gcd.reduce(sizes)
        is_whole = times > 1 and np.mean(sizes == times) >= 0.5
        if is_whole or (sizes.max() <= 3 and is_nested(score, level)):
            order = np.argsort(kind, kind="stable")
            place = np.arange(len(kind)) - np.repeat(np.cumsum(sizes) - sizes, sizes)
            return np.sort(order[place % times == 0 if is_whole else place == 0])
    return np.arange(len(score))
