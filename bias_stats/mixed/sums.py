"""The sums of `kernels/summed.py`, which all outcomes on the same rows share."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from bias_stats.mixed.kernels import schur
from bias_stats.mixed.kernels.products import add_squares, add_transposed_product
from bias_stats.mixed.layout import Matrix

# An evaluation reads all the sums. It may read this many for each entry of A that it is spared.
SUMS_PER_ENTRY = 10


class Sums(NamedTuple):
    size: np.ndarray  # the distinct n
    levels: np.ndarray  # how many levels have each
    products: np.ndarray
    ends: np.ndarray
    rows: np.ndarray  # in each level
    cross: np.ndarray  # B, by slot
    cell: np.ndarray  # each slot's place in `with_y`


def summed(matrix: Matrix) -> Sums | None:
    """None where they do not apply, or do not pay."""
    if matrix.members != 1 or matrix.pieces[0, 0] != 0 or not (matrix.z == 1).all():
        return None
    layout, rows = matrix.joint, np.bincount(matrix.level)
    count, width, slots = np.bincount(rows), layout.width, layout.slots
    size = count.nonzero()[0]
    if len(size) * width**2 > SUMS_PER_ENTRY * layout.entries.value.size + 10_000:
        return None
    system, ones = matrix.system(layout), np.ones(len(matrix.level))
    _, cross, rest = system.factor
    schur.accumulate(layout.entries, ones, system.factor)
    add_squares(layout.varying, ones, system.by_pattern, rest)
    count, products = count[size], np.zeros((len(size) + 1, width, width))
    if len(slots.shared):
        cross += slots.shared * rows.take(slots.level)
    for g, (begin, end) in enumerate(pairwise([0, *count.cumsum()])):
        first, last = slots.start[begin], slots.start[end]
        own = slots._replace(
            start=slots.start[begin : end + 1] - first, column=slots.column[first:]
        )
        schur.take_off(own, cross[:, first:last], products[g])
    products *= -1
    products[-1] = rest - (1 / size @ products[:-1].reshape(len(size), -1)).reshape(width, width)
    if len(slots.shared):
        # What a level's rows share has no part in `within`.
        columns = np.bincount(slots.column, slots.shared != 0, width) > 0
        products[-1][columns] = products[-1][:, columns] = 0
    products += products.transpose(0, 2, 1)
    products.reshape(len(products), -1)[:, :: width + 1] /= 2
    cell = np.arange(len(size)).repeat(count).take(slots.level) * (width + 1) + slots.column
    ends = matrix.pieces[:, 4].cumsum() - matrix.levels
    return Sums(size.astype(float), count, products, ends, rows, cross[0], cell)


def outcome_sums(matrix: Matrix, sums: Sums, y: np.ndarray) -> np.ndarray:
    """The outcome's column of each G_n, and of `within`."""
    layout, sizes = matrix.joint, len(sums.size)
    total = np.bincount(matrix.level, y)
    deviation = y - (total / sums.rows).repeat(sums.rows)
    with_y = np.bincount(
        sums.cell, sums.cross * total.take(layout.slots.level), (sizes + 1) * (layout.width + 1)
    ).reshape(sizes + 1, -1)
    with_y[:-1, -1] = np.add.reduceat(total * total, sums.levels.cumsum() - sums.levels)
    within, by_pattern = with_y[-1], np.empty(layout.fixed.column.shape[1])
    schur.add_random_transposed(layout.entries, deviation, total, within)
    if len(layout.varying.column):
        add_transposed_product(layout.varying, deviation, by_pattern, within)
    within[-1] = deviation @ deviation
    return with_y
