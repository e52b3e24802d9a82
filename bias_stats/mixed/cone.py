"""The values that x may take: variances from zero up, and covariance matrices that are valid.

A matrix is stored as its lower triangle, with √2 times each covariance, so that lengths are kept.
"""

from collections.abc import Sequence
from functools import cache

import numpy as np
from scipy.linalg import lapack


def eigen(matrix: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """As `np.linalg.eigh`, in a third of its time for a small matrix."""
    return lapack.dsyevd(matrix)[:2]


class Triangle:
    """Symmetric matrices of one size, as vectors."""

    def __init__(self, size: int) -> None:
        self.size, (self.row, self.column) = size, np.tril_indices(size)
        each, self.is_diagonal = np.arange(len(self.row)), self.row == self.column
        basis = np.zeros((len(each), size, size))
        basis[each, self.row, self.column] = np.where(self.is_diagonal, 1, np.sqrt(0.5))
        basis[each, self.column, self.row] = basis[each, self.row, self.column]
        self.basis, self._flat = basis, basis.reshape(len(each), -1)
        # Steps that stay valid from any start, and that span all steps.
        pairs = np.eye(size)[self.row] + np.eye(size)[self.column]
        outward = (pairs[:, :, None] * pairs[:, None]).reshape(len(each), -1) @ self._flat.T
        self.outward = outward / np.linalg.norm(outward, axis=1, keepdims=True)

    def matrix(self, vector: np.ndarray) -> np.ndarray:
        return (vector @ self._flat).reshape(self.size, self.size)

    def vector(self, matrix: np.ndarray) -> np.ndarray:
        return self._flat @ matrix.ravel()

    def congruence(self, a: np.ndarray) -> np.ndarray:
        """The map from Σ to a Σ a'."""
        return self._flat @ (a @ self.basis @ a.T).reshape(len(self._flat), -1).T


triangle = cache(Triangle)


class Cone:
    """x starts with `scalars` variances, and goes on with matrices. The rest of it is free."""

    def __init__(self, scalars: int, sizes: Sequence[int]) -> None:
        self.scalars = self.end = scalars
        self.matrices: list[tuple[slice, Triangle]] = []
        for size in sizes:
            begin, self.end = self.end, self.end + size * (size + 1) // 2
            self.matrices.append((slice(begin, self.end), triangle(size)))

    def contains(self, x: np.ndarray) -> bool:
        if self.scalars and min(x[: self.scalars].tolist()) < 0:
            return False
        return not any(lapack.dpotrf(shape.matrix(x[at]))[1] for at, shape in self.matrices)

    def project(self, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The nearest valid point, and the square root of its derivative."""
        inside, root = x > 0, np.zeros((len(x), len(x)))
        inside[self.scalars :] = True
        point, root.ravel()[:: len(x) + 1] = x * inside, inside
        for at, shape in self.matrices:
            values, vectors = eigen(shape.matrix(x[at]))
            if values[0] > 0:
                continue
            kept, size = np.maximum(values, 0), np.abs(values) + 1e-300
            point[at] = shape.vector(vectors * kept @ vectors.T)
            share = (kept[shape.row] + kept[shape.column]) / (size[shape.row] + size[shape.column])
            turn = shape.congruence(vectors)
            root[at, at] = turn * np.sqrt(share) @ turn.T
        return point, root

    def variances(self, x: np.ndarray) -> list[float]:
        """The diagonal of every matrix, after the scalars."""
        found = x[: self.scalars].tolist()
        for at, shape in self.matrices:
            found += x[at][shape.is_diagonal].tolist()
        return found

    def outward(self, size: int) -> np.ndarray:
        """A row for each step of a basis that stays valid."""
        steps = np.eye(size)
        for at, shape in self.matrices:
            steps[at, at] = shape.outward
        return steps
