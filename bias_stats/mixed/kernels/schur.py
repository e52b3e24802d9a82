"""Solving with H = A'WA + I, whose leading part is block diagonal, through the dense rest.

    H = [ D + I   B ]      G = (D + I)^-1 B      S = R'WR - B'G + I
        [ B'      . ]

There is a block for each of J levels, and each has q members. Member a of block j is coefficient
a J + j, so that work on the blocks runs along the levels. B and G are stored by slot. The identity
has zeros for the fixed effects.

Where the blocks are one term's intercepts, the part c_j of R's rows that a whole level shares (the
intercept, a person's gender) is kept out of the loops over rows.
"""

from typing import Any, NamedTuple

import numpy as np

from bias_stats.mixed.kernels import lapack
from bias_stats.mixed.kernels.compiled import kernel, subroutine
from bias_stats.mixed.kernels.lapack import LOWER, PLAIN, TRANSPOSED
from bias_stats.mixed.kernels.products import (
    Patterns,
    clear,
    gather,
    scatter,
)
from bias_stats.mixed.kernels.special import log

# Unsigned, as the positions that it is added to are.
ONE: Any = np.uint64(1)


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
    shared: np.ndarray  # c_j, which has the level's first slots; or empty
    shared_end: np.ndarray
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


@kernel
def substitute(root: np.ndarray, vectors: np.ndarray) -> None:
    """Multiply vectors of the shape (q, any, J) by (D + I)^-1."""
    q, count, levels = vectors.shape
    for step in range(2 * q):
        a = step if step < q else 2 * q - 1 - step
        for k in range(count):
            for b in range(0 if step < q else a + 1, a if step < q else q):
                entry, row, other = root[min(a, b), max(a, b)], vectors[a, k], vectors[b, k]
                for j in range(levels):
                    row[j] -= entry[j] * other[j]
            row, over_pivot = vectors[a, k], root[a, a]
            for j in range(levels):
                row[j] *= over_pivot[j]


@kernel
def substitute_slots(slots: Slots, root: np.ndarray, cross: np.ndarray, backward: bool) -> None:
    """Solve with the transposed Cholesky factor of each slot's block, or with the factor."""
    q, start, level = len(root), slots.start, slots.level
    if q == 1 and not slots.dense:
        row, over_pivot = cross[0], root[0, 0]
        for s in range(len(row)):
            row[s] *= over_pivot[level[s]]
        return
    for j in range(len(start) - 1):
        for step in range(q):
            a = q - 1 - step if backward else step
            row, over_pivot = cross[a], root[a, a, j]
            for b in range(a + 1 if backward else 0, q if backward else a):
                entry, other = root[min(a, b), max(a, b), j], cross[b]
                for s in range(start[j], start[j + 1]):
                    row[s] -= entry * other[s]
            for s in range(start[j], start[j + 1]):
                row[s] *= over_pivot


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
def take_off(slots: Slots, cross: np.ndarray, rest: np.ndarray) -> None:
    """Take C'C off the upper triangle of `rest`, for C stored by slot."""
    start, column = slots.start, slots.column
    q, levels, width = len(cross), len(start) - 1, len(rest)
    if slots.dense:
        lapack.dsyrk((LOWER, PLAIN, width, q * levels, -1.0, cross, width, 1.0, rest, width))
        return
    # Two members at a time share the work of finding each cell.
    for a in range(0, q, 2):
        c, next_c = cross[a], cross[min(a + 1, q - 1)]
        for j in range(levels):
            end = start[j + 1]
            for s in range(start[j], end):
                out, multiple, next_multiple, t = rest[column[s]], c[s], next_c[s], s
                while t < end and a + 1 < q:
                    out[column[t]] -= multiple * c[t] + next_multiple * next_c[t]
                    t += ONE
                while t < end:
                    out[column[t]] -= multiple * c[t]
                    t += ONE


@kernel
def eliminate_shared(slots: Slots, spread: float, root: np.ndarray, factor: Cells) -> None:
    """Complete B and turn it into G, and complete S, given the blocks' Λ as `spread`.

    With B_j = g_j + c_j D_j / Λ, what S still lacks is (c_j B_j' + g_j c_j') / Λ - B_j B_j' / d_j.
    """
    start, _, column, shared, shared_end, _ = slots
    block, cross, rest = factor.block[0], factor.cross[0], factor.rest
    for j in range(len(block)):
        end, over_d, total = start[j + 1], root[0, 0, j] ** 2, block[j] / spread
        s = start[j]
        while s < shared_end[j]:
            cross[s] = total * shared[s]
            s += ONE
        for s in range(start[j], end):
            multiple = over_d * (shared[s] / spread if s < shared_end[j] else -cross[s])
            out, t = rest[column[s]], s
            while t < end:
                out[column[t]] += multiple * cross[t]
                t += ONE
            cross[s] *= over_d
    for a in range(len(rest)):
        for b in range(a):
            rest[b, a] += rest[a, b]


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
    first: np.ndarray,
    rest: np.ndarray,
) -> None:
    """Multiply the vector (`first`, `rest`) by H^-1. `first` has the shape (q, 1, J)."""
    level, column, width = slots.level, slots.column, len(rest)
    if slots.dense:
        lapack.dgemv((PLAIN, width, first.size, -1.0, cross, width, first, 1, 1.0, rest, 1))
    for a in range(0 if slots.dense else len(cross)):
        g, member = cross[a], first[a, 0]
        for s in range(len(g)):
            rest[column[s]] -= g[s] * member[level[s]]
    substitute(block_root, first)
    if width:
        lapack.dpotrs((LOWER, width, 1, root, width, rest, width, 0))
    if slots.dense:
        lapack.dgemv((TRANSPOSED, width, first.size, -1.0, cross, width, rest, 1, 1.0, first, 1))
    for a in range(0 if slots.dense else len(cross)):
        g, member = cross[a], first[a, 0]
        for s in range(len(g)):
            member[level[s]] -= g[s] * rest[column[s]]


@kernel
def invert_apart(
    block: np.ndarray,
    block_root: np.ndarray,
    information: np.ndarray,
    root: np.ndarray,
    integrated: int,
    block_inverse: np.ndarray,
    inverse: np.ndarray,
    effective: np.ndarray,
) -> None:
    """(D + I)^-1 and P = S^-1, in which only R's first `integrated` columns count.

    `effective` gets the diagonal of the identity less each, in a form that stays accurate as a
    variance goes to zero.
    """
    q, _, levels = block.shape
    lapack.invert_leading(root, integrated, inverse)
    for a in range(len(root)):
        total = 1 - inverse[a, a]
        if total < 1e-3:
            total = 0.0
            for b in range(len(root)):
                total += inverse[a, b] * information[min(a, b), max(a, b)]
        effective[q * levels + a] = total
    for a in range(q):
        for b in range(q):
            for j in range(levels):
                block_inverse[a, b, j] = a == b
    substitute(block_root, block_inverse)
    for a in range(q):
        own = effective[a * levels : (a + 1) * levels]
        clear(own)
        for b in range(q):
            one, other = block_inverse[a, b], block[min(a, b), max(a, b)]
            for j in range(levels):
                own[j] += one[j] * other[j]


@kernel
def invert_across(slots: Slots, cross: np.ndarray, out: Cells, effective: np.ndarray) -> None:
    """Complete H^-1 at H's non-zero places. Its parts are (D + I)^-1 + G P G', -G P and P."""
    start, column, (block, across, inverse) = slots.start, slots.column, out
    q, levels, width = len(cross), len(start) - 1, len(inverse)
    if slots.dense:
        n = q * levels
        lapack.dgemm((PLAIN, PLAIN, width, n, width, -1.0, inverse, width, cross, width, 0.0,
                      across, width))  # fmt: skip
    for a in range(0, 0 if slots.dense else q, 2):
        b = min(a + 1, q - 1)
        g, next_g, y, next_y = cross[a], cross[b], across[a], across[b]
        for j in range(levels):
            begin, end = start[j], start[j + 1]
            for s in range(begin, end):
                total, next_total, p, t = 0.0, 0.0, inverse[column[s]], begin
                while t < end and a < b:
                    total += p[column[t]] * g[t]
                    next_total += p[column[t]] * next_g[t]
                    t += ONE
                while t < end:
                    total += p[column[t]] * g[t]
                    t += ONE
                next_y[s] = -next_total
                y[s] = -total
    for a in range(q):
        for b in range(a, q):
            y, g = across[a], cross[b]
            for j in range(levels):
                total = 0.0
                for s in range(start[j], start[j + 1]):
                    total += y[s] * g[s]
                block[a, b * levels + j] -= total
                effective[a * levels + j] += total * (a == b)


@kernel
def invert_shared(
    slots: Slots, spread: float, factor: Cells, out: Cells, effective: np.ndarray
) -> None:
    """The same, for rows without their c_j, which takes c_j / Λ off each G_j."""
    start, _, column, shared, shared_end, _ = slots
    g, y, inverse = factor.cross[0], out.cross[0], out.rest
    for j in range(len(start) - 1):
        begin, middle, end, over_d = start[j], shared_end[j], start[j + 1], out.block[0, j]
        c_p_c = c_p_g = g_p_g = 0.0
        whole, less = factor.block[0, j] * over_d / spread, -over_d / spread
        for s in range(begin, end):
            p, p_c, p_g, t = inverse[column[s]], 0.0, 0.0, begin
            while t < middle:
                p_c += p[column[t]] * shared[t]
                t += ONE
            if s < middle:
                c_p_c += shared[s] * p_c
                continue
            while t < end:
                p_g += p[column[t]] * g[t]
                t += ONE
            y[s] = -(less * p_c + p_g)
            c_p_g += g[s] * p_c
            g_p_g += g[s] * p_g
        out.block[0, j] += less * (less * c_p_c + 2 * c_p_g) + g_p_g
        effective[j] -= whole * (whole * c_p_c + 2 * c_p_g) + g_p_g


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


@kernel
def scalar_slopes(
    moments: np.ndarray,
    variance: np.ndarray,
    levels: np.ndarray,
    sigma2: float,
    residual_df: float,
    first: int,
    out: np.ndarray,
) -> float:
    """For the pieces of one effect, what `Covariances.slopes` works out for the others."""
    total = 0.0
    for k in range(len(variance)):
        known = moments[0, k]
        out[0, first + k] = (known - moments[1, k] / sigma2) / (2 * variance[k])
        out[1, first + k] = abs(known) / (variance[k] * levels[k]) + 1e-300
        out[2, first + k] = np.sqrt(levels[k] * max(1 - known / residual_df, 0.05) / 2)
        total += known
    return total
