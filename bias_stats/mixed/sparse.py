"""Matrices in compressed rows, and the few products of them that the engine needs."""

from typing import NamedTuple

import numpy as np

from bias_stats.mixed.compiled import inlined, kernel, subroutine

# Unsigned, or numba checks each index for wrapping round from the end, which doubles a loop's
# time. A `range` is unsigned only if its ends have 64 bits.
Index, Position = np.uint32, np.uint64
ONE = Position(1)


class Sparse(NamedTuple):
    """A matrix in compressed rows."""

    start: np.ndarray
    column: np.ndarray
    value: np.ndarray
    width: int


@subroutine
def room(rows: int, entries: int, width: int) -> Sparse:
    return Sparse(np.zeros(rows + 1, Position), np.empty(entries, Index), np.empty(entries), width)


@subroutine
def trimmed(matrix: Sparse, rows: int) -> Sparse:
    start, column, value, width = matrix
    entries = np.int64(start[rows])
    return Sparse(start[: rows + 1], column[:entries], value[:entries], width)


@kernel
def distinct_rows(matrix: Sparse) -> tuple[np.ndarray, Sparse]:
    """Each row's place among the distinct rows. A row whose hash collides is just stored again."""
    start, column, value, width = matrix
    n, bits = len(start) - 1, value.view(np.uint64)
    place, distinct = np.empty(n, Index), room(n, len(value), width)
    latest, count = np.full(1 << 14, -1, np.int32), 0
    for i in range(n):
        code = Position(0)
        for e in range(start[i], start[i + 1]):
            code = (code + bits[e] + Position(column[e])) * Position(0x9E3779B97F4A7C15)
        bucket, size = code >> Position(50), start[i + 1] - start[i]
        k = latest[bucket]
        same = k >= 0 and distinct.start[k + 1] - distinct.start[k] == size
        for e in range(size if same else Position(0)):
            same &= distinct.column[distinct.start[k] + e] == column[start[i] + e]
            same &= distinct.value[distinct.start[k] + e] == value[start[i] + e]
        if not same:
            for e in range(size):
                distinct.column[distinct.start[count] + e] = column[start[i] + e]
                distinct.value[distinct.start[count] + e] = value[start[i] + e]
            distinct.start[count + 1] = distinct.start[count] + size
            latest[bucket], count = count, count + 1
        place[i] = latest[bucket]
    return place, trimmed(distinct, count)


@subroutine
def add_product(matrix: Sparse, vector: np.ndarray, sign: float, out: np.ndarray) -> None:
    start, column, value, _ = matrix
    for j in range(len(out)):
        total = 0.0
        for e in range(start[j], start[j + 1]):
            total += value[e] * vector[column[e]]
        out[j] += sign * total


@subroutine
def add_transposed_product(
    matrix: Sparse, vector: np.ndarray, sign: float, out: np.ndarray
) -> None:
    start, column, value, _ = matrix
    for j in range(len(vector)):
        multiple = sign * vector[j]
        for e in range(start[j], start[j + 1]):
            out[column[e]] += value[e] * multiple


@inlined
def add_square(half: np.ndarray, multiple: float, matrix: Sparse, j: int) -> None:
    """Add a multiple of a row's outer product, each pair of columns on one side only."""
    start, column, value, _ = matrix
    s, end = start[j], start[j + 1]
    while s < end:
        a, scaled, t = column[s], multiple * value[s], s
        while t < end:
            half[a, column[t]] += scaled * value[t]
            t += ONE
        s += ONE


@inlined
def add_pairs(half: np.ndarray, multiple: float, left: Sparse, right: Sparse, j: int) -> None:
    """The same, for the products of two rows that share no column."""
    for s in range(left.start[j], left.start[j + 1]):
        a, scaled, t, end = (
            left.column[s],
            multiple * left.value[s],
            right.start[j],
            right.start[j + 1],
        )
        while t < end:
            half[a, right.column[t]] += scaled * right.value[t]
            t += ONE


@inlined
def row_times(inverse: np.ndarray, a: int, matrix: Sparse, j: int) -> float:
    """Element a of P times row j."""
    start, column, value, _ = matrix
    total, t, end = 0.0, start[j], start[j + 1]
    while t < end:
        total += inverse[a, column[t]] * value[t]
        t += ONE
    return total


@inlined
def quadratic(inverse: np.ndarray, matrix: Sparse, j: int) -> float:
    total = 0.0
    for s in range(matrix.start[j], matrix.start[j + 1]):
        total += matrix.value[s] * row_times(inverse, matrix.column[s], matrix, j)
    return total
