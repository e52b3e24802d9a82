"""Rows that are copies of others, as when a file is pasted into itself."""

from collections.abc import Iterable

import numpy as np

from bias_stats.inference.cells import one_of_each

# With fewer distinct rows, round counts are more likely tallies than copies.
LEAST_DISTINCT = 20
# A pattern is beyond chance if chance gives it this seldom.
CHANCE, ALL_MULTIPLES = 1e-4, 2e-3
MOST_PASTED = 3


def is_nested(value: np.ndarray, level: np.ndarray) -> bool:
    """Whether the rows that share a value share their level too, as chance would not have it."""
    repeats = len(value) - (int(value.max()) + 1)
    if repeats * np.log(np.bincount(level).max() / len(level)) > np.log(CHANCE):
        return False
    strays = np.bincount(value, one_of_each(value, level)[value] != level) > 0
    return bool(strays @ (np.bincount(value) - 1) <= 0.1 * repeats)


def originals(
    kinds: Iterable[np.ndarray], score: np.ndarray, level: np.ndarray
) -> tuple[np.ndarray, np.ndarray] | None:
    """Which rows to keep, and the kind by which; None if there are no copies.

    Each of `kinds` numbers the rows that are alike in some set of columns.

    The whole table was copied if every kind of row comes a multiple of some number of times, as
    chance would not have it. A part was copied if a few scores tie, and only ever within a level.
    """
    for kind in kinds:
        sizes = np.bincount(kind)
        if len(sizes) == len(kind):
            continue
        times, is_varied = int(np.gcd.reduce(sizes)), len(sizes) >= LEAST_DISTINCT
        is_whole = times > 1 and is_varied and np.mean(sizes == times) >= 0.5
        # Among scores that tie anyway, each count is a multiple by a chance of one in `times`.
        is_whole |= times <= MOST_PASTED and float(times) ** -len(sizes) <= ALL_MULTIPLES
        if is_whole or (is_varied and sizes.max() <= MOST_PASTED and is_nested(score, level)):
            order = np.argsort(kind, kind="stable")
            place = np.arange(len(kind)) - np.repeat(np.cumsum(sizes) - sizes, sizes)
            return np.sort(order[place % times == 0 if is_whole else place == 0]), kind
    return None
