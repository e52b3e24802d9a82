"""The model matrix A = [Z1 R], stored for eliminating Z1, the random term with the most levels.

Row i, of level j, has r_i = c_j + e_i in R. The part c_j is the same in all rows of the level (the
intercept, a person's gender, a factor that the level is nested in), and is stored once. The rest,
e_i, usually takes few distinct values, its *kinds*, and each of those is stored once too.
"""

from typing import NamedTuple

import numpy as np

from bias_stats.mixed.compiled import kernel, subroutine
from bias_stats.mixed.sparse import (
    ONE,
    Index,
    Position,
    Sparse,
    add_product,
    add_transposed_product,
    distinct_rows,
    room,
    trimmed,
)


class Layout(NamedTuple):
    levels: int
    width: int
    row_level: np.ndarray
    row_kind: np.ndarray
    constant: Sparse  # c_j
    kinds: Sparse  # the distinct e_i
    # A slot is a level, with a column in which one of its e_i has an entry.
    slot_start: np.ndarray
    slot_column: np.ndarray
    entry_row: np.ndarray
    entry_slot: np.ndarray
    entry_value: np.ndarray


@kernel
def join(codes: np.ndarray, term_start: np.ndarray, fixed: Sparse) -> Sparse:
    """R: the random terms after the first, then `fixed`."""
    terms, n = codes.shape
    random_width = term_start[terms] - term_start[1]
    result = room(n, n * (terms - 1) + len(fixed.value), random_width + fixed.width)
    start, column, value, _ = result
    at = Position(0)
    for i in range(n):
        for k in range(1, terms):
            column[at], value[at] = term_start[k] - term_start[1] + codes[k, i], 1.0
            at += ONE
        for e in range(fixed.start[i], fixed.start[i + 1]):
            column[at], value[at] = random_width + fixed.column[e], fixed.value[e]
            at += ONE
        start[i + 1] = at
    return result


def arrange(row_level: np.ndarray, rest: Sparse) -> Layout:
    """The layout of R, whose rows come sorted by level."""
    constant, varying = _split(row_level, rest)
    levels = len(constant.start) - 1
    row_kind, kinds = distinct_rows(varying)
    slots = _slots(row_level, levels, varying)
    return Layout(levels, rest.width, row_level, row_kind, constant, kinds, *slots, varying.value)


@kernel
def _split(row_level: np.ndarray, rest: Sparse) -> tuple[Sparse, Sparse]:
    """The c_j and the e_i. A column is constant if each row of the level repeats the first."""
    start, column, value, width = rest
    n, levels = len(row_level), int(np.int64(row_level[-1])) + 1
    constant, varying = room(levels, len(value), width), room(n, len(value), width)
    first_value, repeats = np.zeros(width), np.zeros(width, np.int64)
    c = v = Position(0)
    end = 0
    for j in range(levels):
        begin = end
        while end < n and row_level[end] == j:
            end += 1
        for e in range(start[begin], start[begin + 1]):
            first_value[column[e]] = value[e]
        for e in range(start[begin], start[end]):
            repeats[column[e]] += value[e] == first_value[column[e]]
        for i in range(begin, end):
            for e in range(start[i], start[i + 1]):
                # Written at once and kept by the count, since a branch here is unpredictable.
                varying.column[v], varying.value[v] = column[e], value[e]
                v += Position(repeats[column[e]] != end - begin)
            varying.start[i + 1] = v
        for e in range(start[begin], start[begin + 1]):
            constant.column[c], constant.value[c] = column[e], value[e]
            c += Position(repeats[column[e]] == end - begin)
            first_value[column[e]], repeats[column[e]] = 0.0, 0
        constant.start[j + 1] = c
    return trimmed(constant, levels), trimmed(varying, n)


@kernel
def _slots(
    row_level: np.ndarray, levels: int, varying: Sparse
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """`slot_start`, `slot_column`, `entry_row` and `entry_slot`."""
    start, column, value, width = varying
    slot_start, slot_column = np.zeros(levels + 1, Position), np.empty(len(value), Index)
    entry_row, entry_slot = np.empty(len(value), Index), np.empty(len(value), Index)
    seen_in, slot_of = np.full(width, -1, np.int32), np.empty(width, Index)
    slots = 0
    for i in range(len(row_level)):
        j = row_level[i]
        for e in range(start[i], start[i + 1]):
            if seen_in[column[e]] != j:
                seen_in[column[e]], slot_of[column[e]], slot_column[slots] = j, slots, column[e]
                slots += 1
            entry_row[e], entry_slot[e] = i, slot_of[column[e]]
        slot_start[j + 1] = slots
    return slot_start, slot_column[:slots], entry_row, entry_slot


@subroutine
def spread(layout: Layout, by_level: np.ndarray, by_kind: np.ndarray) -> np.ndarray:
    """For each row, its level's value plus its kind's."""
    row_level, row_kind, result = layout.row_level, layout.row_kind, np.empty(len(layout.row_level))
    for i in range(len(result)):
        result[i] = by_level[row_level[i]] + by_kind[row_kind[i]]
    return result


@subroutine
def collect(layout: Layout, by_row: np.ndarray, by_level: np.ndarray) -> np.ndarray:
    """Add each row's value to its level's, and return the sums by kind."""
    row_level, row_kind = layout.row_level, layout.row_kind
    by_kind = np.zeros(len(layout.kinds.start) - 1)
    for i in range(len(by_row)):
        by_level[row_level[i]] += by_row[i]
        by_kind[row_kind[i]] += by_row[i]
    return by_kind


@kernel
def times(layout: Layout, coefficients: np.ndarray) -> np.ndarray:
    """A b."""
    by_level, rest = coefficients[: layout.levels].copy(), coefficients[layout.levels :]
    by_kind = np.zeros(len(layout.kinds.start) - 1)
    add_product(layout.constant, rest, 1.0, by_level)
    add_product(layout.kinds, rest, 1.0, by_kind)
    return spread(layout, by_level, by_kind)


@subroutine
def transposed_times(layout: Layout, by_row: np.ndarray) -> np.ndarray:
    """A' r."""
    result = np.zeros(layout.levels + layout.width)
    by_level, rest = result[: layout.levels], result[layout.levels :]
    add_transposed_product(layout.kinds, collect(layout, by_row, by_level), 1.0, rest)
    add_transposed_product(layout.constant, by_level, 1.0, rest)
    return result
