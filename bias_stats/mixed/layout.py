"""The model matrix A = [Z1 R], stored for eliminating Z1, the random term with the most levels.

Row i, of level j, has r_i = c_j + e_i in R. The part c_j is the same in all rows of the level (the
intercept, a person's gender, a factor that the level is nested in) and is stored once. A *slot*
is a column of R that a level touches, and an *entry* is a non-zero of some e_i.
"""

from typing import NamedTuple

import numpy as np

from bias_stats.mixed.compiled import kernel, subroutine

# Unsigned, so that numba does not check each index for wrapping round from the end.
Index = np.uint32


class Sparse(NamedTuple):
    """A matrix in compressed rows."""

    start: np.ndarray
    column: np.ndarray
    value: np.ndarray
    width: int


class Layout(NamedTuple):
    levels: int
    width: int
    row_level: np.ndarray
    # Level j's constant slots run from slot_start[j] to slot_split[j], and then its varying ones.
    slot_start: np.ndarray
    slot_split: np.ndarray
    slot_column: np.ndarray
    slot_level: np.ndarray
    slot_constant: np.ndarray
    entry_start: np.ndarray
    entry_row: np.ndarray
    entry_slot: np.ndarray
    entry_column: np.ndarray
    entry_value: np.ndarray


@kernel
def join(codes: np.ndarray, term_start: np.ndarray, fixed: Sparse, last: np.ndarray) -> Sparse:
    """R: the random terms after the first, then `fixed`, then the column `last` unless empty."""
    terms, n = codes.shape
    random_width = term_start[terms] - term_start[1]
    size = n * (terms - 1) + len(fixed.value) + len(last)
    start, column, value = np.zeros(n + 1, Index), np.empty(size, Index), np.empty(size)
    at = 0
    for i in range(n):
        for k in range(1, terms):
            column[at], value[at] = term_start[k] - term_start[1] + codes[k, i], 1.0
            at += 1
        for e in range(fixed.start[i], fixed.start[i + 1]):
            column[at], value[at] = random_width + fixed.column[e], fixed.value[e]
            at += 1
        if len(last):
            column[at], value[at] = random_width + fixed.width, last[i]
            at += 1
        start[i + 1] = at
    return Sparse(start, column, value, random_width + fixed.width + (len(last) > 0))


@kernel
def arrange(row_level: np.ndarray, rest: Sparse) -> Layout:
    """Split R into slots and entries. The rows come sorted by level."""
    n, levels, most = len(row_level), np.int64(row_level[-1]) + 1, len(rest.value)
    slot_start, slot_split = np.zeros(levels + 1, Index), np.empty(levels, Index)
    slot_column, slot_level = np.empty(most, Index), np.empty(most, Index)
    slot_constant = np.empty(most)
    entry_start, entry_row = np.zeros(n + 1, Index), np.empty(most, Index)
    entry_slot, entry_column = np.empty(most, Index), np.empty(most, Index)
    entry_value = np.empty(most)

    first_value, repeats = np.zeros(rest.width), np.zeros(rest.width, np.int64)
    slot_of = np.full(rest.width, -1)
    slots = entries = end = 0
    for j in range(levels):
        begin = end
        while end < n and row_level[end] == j:
            end += 1
        # A column is constant if every row of the level repeats the first row's value in it.
        for e in range(rest.start[begin], rest.start[begin + 1]):
            first_value[rest.column[e]], repeats[rest.column[e]] = rest.value[e], 0
        for e in range(rest.start[begin], rest.start[end]):
            repeats[rest.column[e]] += rest.value[e] == first_value[rest.column[e]]
        for e in range(rest.start[begin], rest.start[begin + 1]):
            a = rest.column[e]
            if repeats[a] == end - begin:
                slot_column[slots], slot_level[slots], slot_constant[slots] = a, j, rest.value[e]
                slot_of[a] = slots
                slots += 1
        slot_split[j] = slots

        for i in range(begin, end):
            for e in range(rest.start[i], rest.start[i + 1]):
                a = rest.column[e]
                if slot_of[a] < slot_start[j]:
                    slot_column[slots], slot_level[slots], slot_constant[slots] = a, j, 0.0
                    slot_of[a] = slots
                    slots += 1
                if slot_of[a] >= slot_split[j]:
                    entry_row[entries], entry_slot[entries] = i, slot_of[a]
                    entry_column[entries], entry_value[entries] = a, rest.value[e]
                    entries += 1
            entry_start[i + 1] = entries
        slot_start[j + 1] = slots

    return Layout(
        levels,
        rest.width,
        row_level,
        slot_start,
        slot_split,
        slot_column[:slots],
        slot_level[:slots],
        slot_constant[:slots],
        entry_start,
        entry_row[:entries],
        entry_slot[:entries],
        entry_column[:entries],
        entry_value[:entries],
    )


@kernel
def times(layout: Layout, coefficients: np.ndarray) -> np.ndarray:
    """A b."""
    by_level, rest = coefficients[: layout.levels].copy(), coefficients[layout.levels :]
    for s in range(len(layout.slot_column)):
        by_level[layout.slot_level[s]] += layout.slot_constant[s] * rest[layout.slot_column[s]]
    result = np.empty(len(layout.row_level))
    for i in range(len(result)):
        result[i] = by_level[layout.row_level[i]]
    for e in range(len(layout.entry_row)):
        result[layout.entry_row[e]] += layout.entry_value[e] * rest[layout.entry_column[e]]
    return result


@kernel
def transposed_times(layout: Layout, by_row: np.ndarray) -> np.ndarray:
    """A' r."""
    result = np.zeros(layout.levels + layout.width)
    rest = result[layout.levels :]
    for i in range(len(by_row)):
        result[layout.row_level[i]] += by_row[i]
    for s in range(len(layout.slot_column)):
        rest[layout.slot_column[s]] += layout.slot_constant[s] * result[layout.slot_level[s]]
    for e in range(len(layout.entry_row)):
        rest[layout.entry_column[e]] += layout.entry_value[e] * by_row[layout.entry_row[e]]
    return result


@subroutine
def level_sums(layout: Layout, weight: np.ndarray, total: np.ndarray, cross: np.ndarray) -> None:
    """Fill in each level's s_j = sum of w_i, and its slots' B_j = sum of w_i r_i."""
    total[:] = 0
    for i in range(len(weight)):
        total[layout.row_level[i]] += weight[i]
    for s in range(len(cross)):
        cross[s] = layout.slot_constant[s] * total[layout.slot_level[s]]
    for e in range(len(layout.entry_row)):
        cross[layout.entry_slot[e]] += layout.entry_value[e] * weight[layout.entry_row[e]]
