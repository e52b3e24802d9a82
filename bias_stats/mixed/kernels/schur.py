"""Solving with H = A'WA + I, whose leading part is block diagonal, through the dense rest.

    H = [ D + I   B ]      G = (D + I)^-1 B      S = R'WR - B'G + I
        [ B'      . ]

There is a block for each of J levels, and each has q members. Member a of block j is coefficient
a J + j, so that work on the blocks runs along the levels. B and G are stored by slot. The identity
has zeros for the fixed effects.
"""

from typing import NamedTuple

import numpy as np

from bias_stats.mixed.kernels import lapack
from bias_stats.mixed.kernels.compiled import kernel, subroutine
from bias_stats.mixed.kernels.lapack import LOWER, PLAIN
from bias_stats.mixed.kernels.products import (
    Patterns,
    clear,
    gather,
    scatter,
)
from bias_stats.mixed.kernels.special import log


class Entries(NamedTuple):
    """A's rows. Their positions are those in the blocks, R's random ones, and then R's fixed."""

    column: np.ndarray  # among the blocks' coefficients, or among R's
    place: np.ndarray  # the member of the block, or the slot
    value: np.ndarray
    in_blocks: int  # positions
    random: int  # positions
    penalised: int  # R's columns that are random


class Slots(NamedTuple):
    start: np.ndarray  # of each level's
    level: np.ndarray
    column: np.ndarray
    dense: bool  # whether every level has a slot for every column, so that BLAS applies


class Cells(NamedTuple):
    """A symmetric matrix at H's non-zero places."""

    block: np.ndarray  # (q, q J)
    cross: np.ndarray  # (q, slots)
    rest: np.ndarray


@kernel
def scale(pieces: np.ndarray, roots: np.ndarray, raw: np.ndarray, value: np.ndarray) -> None:
    """Z Λ, where `roots` holds each piece's Λ."""
    at = 0
    for piece in range(len(pieces)):
        first, size = pieces[piece, 0], pieces[piece, 1]
        for b in range(size):
            out = value[first + b]
            clear(out)
            for a in range(size):
                z, multiple = raw[first + a], roots[at + a * size + b]
                for i in range(len(out)):
                    out[i] += multiple * z[i]
        at += size * size


@kernel
def accumulate(entries: Entries, weight: np.ndarray, out: Cells) -> None:
    """Add A'WA's upper triangle, but for X'WX."""
    column, place, value, in_blocks, random, _ = entries
    for k in range(random):
        for m in range(k, len(column)):
            cells = out.block if m < in_blocks else out.cross if k < in_blocks else out.rest
            left = place[k] if k < in_blocks else column[k]
            right = place[m] if k < in_blocks <= m else column[m]
            one, other = value[k], value[m]
            for i in range(len(weight)):
                cells[left[i], right[i]] += weight[i] * one[i] * other[i]


@subroutine
def _substitute(root: np.ndarray, level: np.ndarray, vectors: np.ndarray, backward: int) -> None:
    """Solve with the transposed Cholesky factor of each vector's block, or with the factor."""
    q = len(root)
    for step in range(q):
        a = q - 1 - step if backward else step
        row = vectors[a]
        for done in range(step):
            b = q - 1 - done if backward else done
            entry, other = root[min(a, b), max(a, b)], vectors[b]
            for s in range(len(row)):
                row[s] -= entry[level[s]] * other[s]
        over_pivot = root[a, a]
        for s in range(len(row)):
            row[s] *= over_pivot[level[s]]


@kernel
def factorise_blocks(block: np.ndarray, root: np.ndarray) -> float:
    """Cholesky's factors of D + I, with their diagonals inverted. Returns log det, or NaN."""
    q, _, levels = root.shape
    log_det, failures = 0.0, 0
    for a in range(q):
        for b in range(a, q):
            out, source = root[a, b], block[a, b]
            for j in range(levels):
                out[j] = source[j] + (a == b)
            for c in range(a):
                one, other = root[c, a], root[c, b]
                for j in range(levels):
                    out[j] -= one[j] * other[j]
            if a == b:
                for j in range(levels):
                    failures += not 0 < out[j] < np.inf
                    log_det += log(out[j])
                    out[j] = 1 / np.sqrt(out[j])
            else:
                over_pivot = root[a, a]
                for j in range(levels):
                    out[j] *= over_pivot[j]
    return np.nan if failures else log_det


@kernel
def eliminate(slots: Slots, root: np.ndarray, cross: np.ndarray, rest: np.ndarray) -> None:
    """Turn B into G, and take B'G off the upper triangle of `rest`."""
    start, level, column, dense = slots
    q, levels, width = len(root), len(start) - 1, len(rest)
    for backward in range(2):
        _substitute(root, level, cross, backward)
        if backward:
            break
        if dense:
            lapack.dsyrk((LOWER, PLAIN, width, q * levels, -1.0, cross, width, 1.0, rest, width))
            continue
        for a in range(q):
            c = cross[a]
            for j in range(levels):
                end = start[j + 1]
                for s in range(start[j], end):
                    out, multiple = rest[column[s]], c[s]
                    for t in range(s, end):
                        out[column[t]] -= multiple * c[t]


@kernel
def factorise_rest(information: np.ndarray, penalised: int, root: np.ndarray) -> float:
    """Cholesky's factor of S. Returns log det, or NaN."""
    width, log_det = len(root), 0.0
    for a in range(width):
        for b in range(width):
            root[a, b] = information[a, b] if a <= b else 0.0
        root[a, a] += a < penalised
    if width and lapack.dpotrf((LOWER, width, root, width, 0)):
        return np.nan
    for a in range(width):
        log_det += 2 * np.log(root[a, a])
    return log_det


@kernel
def add_random_transposed(
    entries: Entries, by_row: np.ndarray, first: np.ndarray, rest: np.ndarray
) -> None:
    """Add Z' by_row to the blocks' coefficients and to R's."""
    column, _, value, in_blocks, random, _ = entries
    for k in range(random):
        scatter(first if k < in_blocks else rest, column[k], value[k], by_row)


@kernel
def add_random(entries: Entries, first: np.ndarray, rest: np.ndarray, out: np.ndarray) -> None:
    """out += Z u."""
    column, _, value, in_blocks, random, _ = entries
    for k in range(random):
        gather(out, column[k], value[k], first if k < in_blocks else rest)


@kernel
def solve(
    slots: Slots,
    block_root: np.ndarray,
    cross: np.ndarray,
    root: np.ndarray,
    own_level: np.ndarray,
    first: np.ndarray,
    rest: np.ndarray,
) -> None:
    """Multiply the vector (`first`, `rest`) by H^-1."""
    _, level, column, _ = slots
    for a in range(len(cross)):
        g, member = cross[a], first[a]
        for s in range(len(g)):
            rest[column[s]] -= g[s] * member[level[s]]
    for backward in range(2):
        _substitute(block_root, own_level, first, backward)
    if len(rest):
        lapack.dpotrs((LOWER, len(rest), 1, root, len(rest), rest, len(rest), 0))
    for a in range(len(cross)):
        g, member = cross[a], first[a]
        for s in range(len(g)):
            member[level[s]] -= g[s] * rest[column[s]]


@kernel
def invert(
    slots: Slots,
    factor: Cells,
    block_root: np.ndarray,
    root: np.ndarray,
    integrated: int,
    own_level: np.ndarray,
    out: Cells,
    effective: np.ndarray,
) -> None:
    """H^-1 at H's non-zero places, where only R's first `integrated` columns count.

    With P = S^-1, its parts are (D + I)^-1 + G P G', -G P and P. `effective` gets the diagonal of
    I - H^-1, in a form that stays accurate as a variance goes to zero.
    """
    start, level, column, dense = slots
    (block, cross, information), (block_inverse, cross_inverse, inverse) = factor, out
    q, levels, width = len(cross), len(start) - 1, len(root)
    lapack.invert_leading(root, integrated, inverse)
    for a in range(width):
        total = 0.0
        for b in range(width):
            total += inverse[a, b] * information[min(a, b), max(a, b)]
        effective[q * levels + a] = total

    if dense:
        lapack.dgemm(
            (PLAIN, PLAIN, width, q * levels, width, -1.0, inverse, width, cross, width, 0.0,
             cross_inverse, width)
        )  # fmt: skip
    for a in range(0 if dense else q):
        g, y = cross[a], cross_inverse[a]
        for j in range(levels):
            begin, end = start[j], start[j + 1]
            for s in range(begin, end):
                total, p = 0.0, inverse[column[s]]
                t = begin
                while t < end:
                    total += p[column[t]] * g[t]
                    t += np.uint64(1)
                y[s] = -total

    for a in range(q):
        clear(block_inverse[a])
        for j in range(levels):
            block_inverse[a, a * levels + j] = 1.0
    for backward in range(2):
        _substitute(block_root, own_level, block_inverse, backward)
    for a in range(q):
        own = effective[a * levels : (a + 1) * levels]
        clear(own)
        for b in range(q):
            one, other = block_inverse[a, b * levels :], block[min(a, b), max(a, b) * levels :]
            for j in range(levels):
                own[j] += one[j] * other[j]
        for b in range(a, q):
            target, y, g = block_inverse[a, b * levels :], cross_inverse[a], cross[b]
            for s in range(len(g)):
                target[level[s]] -= y[s] * g[s]
            if a == b:
                for s in range(len(g)):
                    own[level[s]] += y[s] * g[s]


@kernel
def leverages(
    entries: Entries, fixed: Patterns, inverse: Cells, by_pattern: np.ndarray, out: np.ndarray
) -> None:
    """Each row's h_i = a_i' H^-1 a_i."""
    column, place, value, in_blocks, random, _ = entries
    clear(by_pattern)
    for k in range(len(fixed.column)):
        for m in range(k, len(fixed.column)):
            left, right = fixed.column[k], fixed.column[m]
            _add_pair(by_pattern, inverse.rest, left, right, fixed.value[k], fixed.value[m], k == m)
    for i in range(len(out)):
        out[i] = by_pattern[fixed.pattern[i]] if len(fixed.column) else 0.0
    for k in range(random):
        for m in range(k, len(column)):
            cells = (
                inverse.block if m < in_blocks else inverse.cross if k < in_blocks else inverse.rest
            )
            left = place[k] if k < in_blocks else column[k]
            right = place[m] if k < in_blocks <= m else column[m]
            _add_pair(out, cells, left, right, value[k], value[m], k == m)


@subroutine
def _add_pair(
    out: np.ndarray,
    cells: np.ndarray,
    left: np.ndarray,
    right: np.ndarray,
    one: np.ndarray,
    other: np.ndarray,
    same: bool,
) -> None:
    multiple = 1.0 if same else 2.0
    for i in range(len(out)):
        out[i] += multiple * one[i] * other[i] * cells[left[i], right[i]]


@kernel
def moments(
    pieces: np.ndarray,
    inverse: Cells,
    effective: np.ndarray,
    mode: np.ndarray,
    other: np.ndarray,
    out: np.ndarray,
) -> None:
    """For each piece, over its levels, the sums of I - H^-1 and of mode × other'."""
    in_blocks, at = inverse.block.shape[1], 0
    for piece in range(len(pieces)):
        size, start, copies, levels = (
            pieces[piece, 1],
            pieces[piece, 2],
            pieces[piece, 3],
            pieces[piece, 4],
        )
        for a in range(size):
            for b in range(size):
                known = squares = 0.0
                for copy in range(copies):
                    one = start + (copy * size + min(a, b)) * levels
                    two = start + (copy * size + max(a, b)) * levels
                    for j in range(levels):
                        squares += mode[one + j] * other[two + j] + other[one + j] * mode[two + j]
                        if a == b:
                            known += effective[one + j]
                        elif start < in_blocks:
                            known -= inverse.block[one // levels, two + j]
                        else:
                            known -= inverse.rest[one + j - in_blocks, two + j - in_blocks]
                out[0, at], out[1, at] = known, squares / 2
                at += 1
