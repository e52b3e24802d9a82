"""Where each coefficient goes in H, and how the model matrix A = [Z X] is stored for it.

One grouping gives H its blocks. A block holds every random effect that lives within one of its
levels: an item's intercept and slopes, or an item's intercept and those of item:group. All other
coefficients form the dense rest, R.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from bias_schemas.errors import InputError
from bias_stats.mixed.columns import dense
from bias_stats.mixed.kernels.products import Index, Patterns, Position, number_slots
from bias_stats.mixed.kernels.schur import Cells, Entries, Slots
from bias_stats.mixed.kernels.system import System
from bias_stats.mixed.pieces import Piece, parents

# The random effects outside the blocks form a dense matrix. At this size one fit takes minutes and
# gigabytes.
MOST_DENSE_LEVELS = 6000
# Past this many multiplications, blocks with nested terms in them take as long.
MOST_BLOCK_WORK = 2e10
# Rough nanoseconds for each entry of B, and for a multiplication in a loop of ours and in BLAS.
ENTRY, LOOP, BLAS = 3.0, 0.5, 0.05
# With no more rows than this, finding what a level's rows share takes longer than it saves.
FEW_ROWS = 250


class Layout(NamedTuple):
    entries: Entries
    slots: Slots
    fixed: Patterns  # with R's numbers for its columns
    varying: Patterns
    width: int  # of R


@dataclass(frozen=True, kw_only=True)
class Matrix:
    """A, with its rows sorted by block."""

    level: np.ndarray  # each row's block
    levels: int
    members: int  # of a block; one with fewer is filled up with effects that no row has
    # For each piece: its first position, its effects, its first coefficient, and the number and
    # length of its runs of coefficients. Pieces of one effect come first.
    pieces: np.ndarray
    piece_levels: np.ndarray
    column: np.ndarray  # of Z's entries, as in `Entries`
    z: np.ndarray
    in_blocks: int
    penalised: int
    fixed: Patterns

    @property
    def random(self) -> int:
        """The number of random coefficients."""
        return self.members * self.levels + self.penalised

    def take(self, rows: np.ndarray, fixed: Patterns) -> "Matrix":
        """With these rows, which are in order, and another X."""
        column, z = self.column.take(rows, 1), self.z.take(rows, 1)
        return replace(self, level=self.level[rows], column=column, z=z, fixed=fixed)

    @cached_property
    def columns(self) -> np.ndarray:
        """X', in full."""
        return dense(self.fixed).T.copy()

    @cached_property
    def joint(self) -> Layout:
        return self._layout(self.fixed)

    @cached_property
    def without_fixed(self) -> Layout:
        none = np.empty((0, 0))
        return self._layout(Patterns(self.fixed.pattern, none.astype(Index), none, 0))

    def _layout(self, fixed: Patterns) -> Layout:
        if self.penalised > MOST_DENSE_LEVELS:
            raise InputError(
                f"Besides the largest, the random terms have {self.penalised:,} levels, counting "
                f"each slope, and the native engine takes {MOST_DENSE_LEVELS:,}. "
                'Use engine="pymer4", or fewer terms.'
            )
        width, inner, levels = self.penalised + fixed.width, self.in_blocks, self.levels
        column, value, varying = self.column, self.z, fixed
        shared = np.zeros(len(fixed.column), bool)
        if fixed.width:
            fixed = varying = fixed._replace(column=fixed.column + Index(self.penalised))
            own_column, own_value = (each.take(fixed.pattern, 1) for each in fixed[1:3])
            if self.members == 1 and len(self.level) > FEW_ROWS and (self.z[0] == 1).all():
                same = (own_column[:, 1:] == own_column[:, :-1]) | (ends := np.diff(self.level) > 0)
                shared = (same & ((own_value[:, 1:] == own_value[:, :-1]) | ends)).all(axis=1)
            order = shared.argsort(kind="stable")
            column = np.concatenate([column, own_column[order]])
            value = np.concatenate([value, own_value[order]])

        is_shared = np.zeros(width, bool)
        is_shared[fixed.column[shared][fixed.value[shared] != 0]] = True
        place, start = np.empty(column.shape, Index), np.zeros(levels + 1, Position)
        place[:inner] = column[:inner] // Index(levels) if self.members > 1 else 0
        slot_column = np.empty(min(column[inner:].size, levels * width) + 1, Index)
        scan, none = (~is_shared).argsort(kind="stable"), np.full(width, -1)
        number_slots(self.level, column[inner:], scan, none, place[inner:], start, slot_column)
        size = (start[1:] - start[:-1]).astype(np.intp)
        each = levels * width * (ENTRY + BLAS * width)
        is_dense = (
            inner > 0
            and not shared.any()
            and each < size @ (2 * ENTRY + LOOP * size / min(self.members, 2))
        )
        if is_dense:
            size = np.full(levels, width)
            slot_column = np.tile(np.arange(width, dtype=Index), levels)
            start = np.arange(levels + 1, dtype=Position) * Position(width)
            place[inner:] = self.level * Index(width) + column[inner:]
        level = np.arange(levels, dtype=Index).repeat(size)
        slot_column, by_slot, shared_end = slot_column[: len(level)].copy(), np.empty(0), start[:-1]
        if kept := -np.count_nonzero(shared) or None:
            first = np.append(0, ends.nonzero()[0] + 1)
            slot, c = (each[kept:].take(first, 1).ravel() for each in (place, value))
            by_slot = np.bincount(slot, c, len(level)).astype(float, copy=False)
            counts = np.bincount(level[is_shared.take(slot_column)], minlength=levels)
            shared_end = shared_end + counts.astype(Position)
            varying = fixed._replace(column=fixed.column[~shared], value=fixed.value[~shared])
        return Layout(
            Entries(column[:kept], place[:kept], value[:kept], inner, len(self.z), self.penalised),
            Slots(start, level, slot_column, by_slot, shared_end, bool(is_dense)),
            fixed,
            varying,
            width,
        )

    def system(self, layout: Layout) -> System:
        """Room for one fit to work in."""
        q, levels, width, slots = self.members, self.levels, layout.width, len(layout.slots.level)
        first, split = q * q * levels, q * levels
        second = first + q * slots
        cells = np.zeros((2, second + width * width))
        factor, inverse = (
            Cells(
                each[:first].reshape(q, split),
                each[first:second].reshape(q, slots),
                each[second:].reshape(width, width),
            )
            for each in cells
        )
        vectors = np.empty((3, split + width))
        return System(
            pieces=self.pieces,
            z=self.z,
            entries=layout.entries._replace(value=layout.entries.value.copy()),
            slots=layout.slots,
            fixed=layout.fixed,
            varying=layout.varying,
            split=split,
            cells=cells[0],
            factor=factor,
            inverse=inverse,
            block=factor.block.reshape(q, q, levels),
            block_root=np.empty((q, q, levels)),
            block_inverse=inverse.block.reshape(q, q, levels),
            root=np.empty((width, width)),
            effective=vectors[0],
            by_pattern=np.empty(layout.fixed.column.shape[1]),
            slope=vectors[1],
            step=vectors[2],
            block_step=vectors[2, :split].reshape(q, 1, levels),
        )

    def effects(self, mode: np.ndarray, roots: np.ndarray) -> list[np.ndarray]:
        """For each piece, Λu at each row's level."""
        found, at = [], 0
        for first, size in self.pieces[:, :2]:
            part = mode if first < self.in_blocks else mode[self.members * self.levels :]
            u = part.take(self.column[first : first + size])
            found.append(roots[at : at + size * size].reshape(size, size) @ u)
            at += size * size
        return found


def arrange(pieces: Sequence[Piece], fixed: Patterns) -> tuple[Matrix, np.ndarray, list[Piece]]:
    """A, the order of its rows, and the pieces in its order."""
    n = len(fixed.pattern)
    pieces = sorted(pieces, key=lambda piece: (len(piece.z) > 1, -piece.levels))
    code, levels, nested = _blocks(pieces, fixed) if pieces else (np.zeros(n, np.intp), 0, {})
    # With the blocks in order of size, the lengths of the loops over them can be foreseen.
    rank = np.bincount(code).argsort(kind="stable").argsort()
    level = rank.take(code)
    # numpy sorts 16-bit integers by radix, in linear time.
    order = level.astype(np.min_scalar_type(levels)).argsort(kind="stable")
    level = level.take(order)

    table, positions = np.zeros((len(pieces), 5), np.int64), sum(len(p.z) for p in pieces)
    column, z = np.empty((positions, n), Index), np.empty((positions, n))
    at = members = penalised = in_blocks = 0
    for k in [*nested, *(k for k in range(len(pieces)) if k not in nested)]:
        piece, size = pieces[k], len(pieces[k].z)
        if k in nested:
            copies, first = int(nested[k].max()) + 1, members * levels + level
            if copies > 1:
                first += nested[k].take(piece.code.take(order)) * (size * levels)
            table[k] = at, size, members * levels, copies, levels
            members, in_blocks = members + copies * size, at + size
        else:
            first = penalised + piece.code.take(order)
            table[k] = at, size, members * levels + penalised, 1, piece.levels
            penalised += size * piece.levels
        for a in range(size):
            column[at + a], z[at + a] = first + a * table[k, 4], piece.z[a].take(order)
        at += size
    matrix = Matrix(
        level=level.astype(Index),
        levels=levels,
        members=members,
        pieces=table,
        piece_levels=np.array([piece.levels for piece in pieces], float),
        column=column,
        z=z,
        in_blocks=in_blocks,
        penalised=penalised,
        fixed=fixed._replace(pattern=fixed.pattern.take(order)),
    )
    return matrix, order, pieces


def _blocks(
    pieces: Sequence[Piece], fixed: Patterns
) -> tuple[np.ndarray, int, dict[int, np.ndarray]]:
    """The grouping that costs least, and for each piece within it, its levels' places there."""
    if len(pieces) == 1:
        return pieces[0].code, pieces[0].levels, {0: np.zeros(1, np.intp)}
    options = []
    for outer in {piece.term: piece for piece in pieces}.values():
        nested, members = {}, 0
        for k, piece in enumerate(pieces):
            if piece.term == outer.term:
                nested[k] = np.zeros(1, np.intp)
            elif (parent := parents(piece, outer)) is not None:
                order, count = parent.argsort(kind="stable"), np.bincount(parent)
                nested[k] = np.empty(piece.levels, np.intp)
                nested[k][order] = np.arange(piece.levels) - (count.cumsum() - count).repeat(count)
            if k in nested:
                members += (int(nested[k].max()) + 1) * len(piece.z)
        if outer.levels * members**3 > MOST_BLOCK_WORK and any(map(np.any, nested.values())):
            continue
        rest = [piece for k, piece in enumerate(pieces) if k not in nested]
        random, rows = sum(len(p.z) * p.levels for p in rest), len(outer.code) / outer.levels
        width = random + fixed.width
        slots = sum(len(p.z) * min(p.levels, rows) for p in rest) + len(fixed.column)
        each = min(
            slots * (2 * ENTRY + LOOP * (slots / min(members, 2) + members)),
            width * (ENTRY + BLAS * width + LOOP * members / 4),
        )
        cost = outer.levels * members * (each + LOOP * members**2) + width**2 * (
            ENTRY + BLAS * width
        )
        options.append(((random > MOST_DENSE_LEVELS, cost), outer.code, outer.levels, nested))
    return min(options, key=lambda option: option[0])[1:]
