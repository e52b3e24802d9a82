"""One fit's H = A'WA + I, where A = [ZΛ X], with the room that its kernels work in."""

import numpy as np

from bias_stats.mixed.kernels import schur
from bias_stats.mixed.kernels.products import (
    Index,
    add_product,
    add_squares,
    add_transposed_product,
)
from bias_stats.mixed.layout import Layout, Matrix


class System:
    def __init__(self, matrix: Matrix, layout: Layout) -> None:
        self.matrix, self.slots, self.fixed = matrix, layout.slots, layout.fixed
        self.entries = layout.entries._replace(value=layout.entries.value.copy())
        q, levels, width = matrix.members, matrix.levels, layout.width
        self.width, self.split, self.size = width, q * levels, q * levels + width
        self._cells, self.factor = new_cells(matrix, layout)
        self.inverse = new_cells(matrix, layout)[1]
        self._block = self.factor.block.reshape(q, q, levels)
        self.block_root, self.root = np.empty((q, q, levels)), np.empty((width, width))
        self._own_level = np.arange(q * levels, dtype=Index) % Index(max(levels, 1))
        self._by_pattern, self._effective = (
            np.empty(self.fixed.column.shape[1]),
            np.empty(self.size),
        )
        self.log_det = np.nan

    def scale(self, roots: np.ndarray) -> None:
        schur.scale(self.matrix.pieces, roots, self.matrix.z, self.entries.value)

    def factorise(self, weight: np.ndarray) -> bool:
        """False if H is not positive definite."""
        _, cross, rest = self.factor
        self._cells.fill(0)
        schur.accumulate(self.entries, weight, self.factor)
        if self.fixed.width:
            add_squares(self.fixed, weight, self._by_pattern, rest)
        self.log_det = schur.factorise_blocks(self._block, self.block_root)
        schur.eliminate(self.slots, self.block_root, cross, rest)
        self.log_det += schur.factorise_rest(rest, self.entries.penalised, self.root)
        return abs(self.log_det) < np.inf

    def transposed_times(self, by_row: np.ndarray) -> np.ndarray:
        result = np.zeros(self.size)
        rest = result[self.split :]
        schur.add_random_transposed(self.entries, by_row, result, rest)
        if self.fixed.width:
            add_transposed_product(self.fixed, by_row, self._by_pattern, rest)
        return result

    def times(self, coefficients: np.ndarray) -> np.ndarray:
        result, rest = np.zeros(len(self.matrix.level)), coefficients[self.split :]
        schur.add_random(self.entries, coefficients, rest, result)
        if self.fixed.width:
            add_product(self.fixed, rest, self._by_pattern, result)
        return result

    def solve(self, vector: np.ndarray) -> np.ndarray:
        """H^-1 times the vector, in its place."""
        first = vector[: self.split].reshape(self.block_root.shape[1:])
        schur.solve(
            self.slots,
            self.block_root,
            self.factor.cross,
            self.root,
            self._own_level,
            first,
            vector[self.split :],
        )
        return vector

    def invert(self, integrated: int) -> None:
        schur.invert(
            self.slots,
            self.factor,
            self.block_root,
            self.root,
            integrated,
            self._own_level,
            self.inverse,
            self._effective,
        )

    def leverages(self) -> np.ndarray:
        result = np.empty(len(self.matrix.level))
        schur.leverages(self.entries, self.fixed, self.inverse, self._by_pattern, result)
        return result

    def moments(self, mode: np.ndarray, other: np.ndarray, cells: int) -> np.ndarray:
        result = np.empty((2, cells))
        schur.moments(self.matrix.pieces, self.inverse, self._effective, mode, other, result)
        return result

    def fixed_root(self) -> np.ndarray:
        """Cholesky's factor of the information about the fixed effects."""
        return self.root[self.entries.penalised :, self.entries.penalised :]

    def effects(self, mode: np.ndarray, roots: np.ndarray) -> list[np.ndarray]:
        """For each piece, Λu at each row's level."""
        found, at = [], 0
        for first, size in self.matrix.pieces[:, :2]:
            part = mode if first < self.matrix.in_blocks else mode[self.split :]
            u = part.take(self.matrix.column[first : first + size])
            found.append(roots[at : at + size * size].reshape(size, size) @ u)
            at += size * size
        return found


def new_cells(matrix: Matrix, layout: Layout) -> tuple[np.ndarray, schur.Cells]:
    """Zeros, as one array and in its parts."""
    q, slots, width = matrix.members, len(layout.slots.level), layout.width
    first = q * q * matrix.levels
    second = first + q * slots
    cells = np.zeros(second + width * width)
    return cells, schur.Cells(
        cells[:first].reshape(q, q * matrix.levels),
        cells[first:second].reshape(q, slots),
        cells[second:].reshape(width, width),
    )
