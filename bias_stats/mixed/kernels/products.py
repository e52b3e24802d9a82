"""Products with a model matrix, in which every row has one entry at each of a few positions.

Arrays have a row for each position, so that every inner loop is long.
"""

from typing import NamedTuple

import numpy as np

from bias_stats.mixed.kernels.compiled import kernel, subroutine

# Unsigned, or numba checks each index for wrapping round from the end, which doubles a loop's
# time. A `range` is unsigned only if its ends have 64 bits.
Index, Position = np.uint32, np.uint64


class Patterns(NamedTuple):
    """X, as its distinct rows. Columns rise along a row, except that any zero is in column 0."""

    pattern: np.ndarray  # each row's place among them
    column: np.ndarray
    value: np.ndarray
    width: int


@kernel
def combine(out: np.ndarray, one: np.ndarray, multiple: float, other: np.ndarray) -> None:
    for a in range(len(out)):
        out[a] = one[a] + multiple * other[a]


@kernel
def dot(one: np.ndarray, other: np.ndarray) -> float:
    total = 0.0
    for a in range(len(one)):
        total += one[a] * other[a]
    return total


@kernel
def clear(vector: np.ndarray) -> None:
    for a in range(len(vector)):
        vector[a] = 0.0


@subroutine
def gather(out: np.ndarray, column: np.ndarray, value: np.ndarray, vector: np.ndarray) -> None:
    for i in range(len(out)):
        out[i] += value[i] * vector[column[i]]


@subroutine
def scatter(out: np.ndarray, column: np.ndarray, value: np.ndarray, by_row: np.ndarray) -> None:
    for i in range(len(by_row)):
        out[column[i]] += value[i] * by_row[i]


@kernel
def add_product(x: Patterns, beta: np.ndarray, by_pattern: np.ndarray, out: np.ndarray) -> None:
    """out += X beta. Here and below, `by_pattern` is room to work in."""
    pattern, column, value, _ = x
    clear(by_pattern)
    for k in range(len(column)):
        gather(by_pattern, column[k], value[k], beta)
    for i in range(len(out)):
        out[i] += by_pattern[pattern[i]]


@subroutine
def _collect(pattern: np.ndarray, by_row: np.ndarray, by_pattern: np.ndarray) -> None:
    clear(by_pattern)
    for i in range(len(by_row)):
        by_pattern[pattern[i]] += by_row[i]


@kernel
def add_transposed_product(
    x: Patterns, by_row: np.ndarray, by_pattern: np.ndarray, out: np.ndarray
) -> None:
    """out += X' by_row."""
    pattern, column, value, _ = x
    _collect(pattern, by_row, by_pattern)
    for k in range(len(column)):
        scatter(out, column[k], value[k], by_pattern)


@kernel
def add_squares(x: Patterns, weight: np.ndarray, by_pattern: np.ndarray, out: np.ndarray) -> None:
    """The upper triangle of out += X'WX."""
    pattern, column, value, _ = x
    _collect(pattern, weight, by_pattern)
    for k in range(len(column)):
        for m in range(k, len(column)):
            left, right, one, other = column[k], column[m], value[k], value[m]
            for i in range(len(by_pattern)):
                out[left[i], right[i]] += by_pattern[i] * one[i] * other[i]


@kernel
def number_slots(
    level: np.ndarray,
    column: np.ndarray,
    scan: np.ndarray,
    slot_of: np.ndarray,
    place: np.ndarray,
    slot_start: np.ndarray,
    slot_column: np.ndarray,
) -> None:
    """A slot is a level with a column that its rows touch. Fill in the last three arguments.

    Rows are sorted by level, a level's slots follow the columns in `scan`, and `slot_of` has a -1
    for each column.
    """
    begin = slots = 0
    for j in range(len(slot_start) - 1):
        end, first = begin, slots
        while end < len(level) and level[end] == j:
            end += 1
        for k in range(len(column)):
            for i in range(begin, end):
                slot_of[column[k, i]] = first
        for at in range(len(scan)):
            a = scan[at]
            # Written at once and kept by the count, since a branch here is unpredictable.
            touched = slot_of[a] >= first
            slot_column[slots], slot_of[a] = a, slots if touched else -1
            slots += touched
        for k in range(len(column)):
            for i in range(begin, end):
                place[k, i] = slot_of[column[k, i]]
        slot_start[j + 1], begin = slots, end
