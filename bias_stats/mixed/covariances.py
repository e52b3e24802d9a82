"""From each piece's Σ to its root Λ, and from sums over its levels back to the gradient."""

import numpy as np

from bias_stats.mixed.cone import Cone, eigen
from bias_stats.mixed.layout import Matrix

# Zero is this share of the sampling variance of a level's effect, so that Λ has an inverse.
NEARLY_ZERO = 1e-10
FIRST_VARIANCE, FIRST_SLOPE_VARIANCE = 0.25, 0.1


class Covariances:
    def __init__(self, matrix: Matrix, information: float) -> None:
        """`information` is that of all rows about an intercept."""
        self.sizes = matrix.pieces[:, 1].tolist()
        self.scalars, self.levels = self.sizes.count(1), matrix.piece_levels
        self.cone = Cone(self.scalars, self.sizes[self.scalars :])
        self.cells = sum(size * size for size in self.sizes)
        self._floor = NEARLY_ZERO / information * self.levels
        self._backs: list[np.ndarray] = []

    def first(self) -> np.ndarray:
        x = np.full(self.cone.end, FIRST_VARIANCE)
        for at, shape in self.cone.matrices:
            x[at][1:] = FIRST_SLOPE_VARIANCE * shape.is_diagonal[1:]
        return x

    def matrices(self, x: np.ndarray) -> list[np.ndarray]:
        scalars = x[: self.scalars].reshape(-1, 1, 1)
        return [*scalars, *(shape.matrix(x[at]) for at, shape in self.cone.matrices)]

    def set(self, x: np.ndarray) -> np.ndarray:
        """Move to x, and return the variances of the pieces that have one effect."""
        self._variances = np.maximum(x[: self.scalars], 0) + self._floor[: self.scalars]
        return self._variances

    def roots(self, x: np.ndarray) -> np.ndarray:
        """Move to x, and return every Λ. Its columns are Σ's principal axes, so that a variance
        near zero only scales one of them, and costs no accuracy."""
        roots, self._backs = [np.sqrt(self.set(x))], []
        for k, (at, shape) in enumerate(self.cone.matrices, self.scalars):
            values, vectors = eigen(shape.matrix(x[at]))
            spread = np.sqrt(np.maximum(values, 0) + self._floor[k])
            roots.append((vectors * spread).ravel())
            self._backs.append(vectors / spread)
        return np.concatenate(roots)

    def slopes(
        self, known: np.ndarray, squares: np.ndarray, residual_df: float = np.inf
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray, float]:
        """The gradient, a `Point`'s precision and size, and the effective number of coefficients.

        Σ's gradient is Λ^-T (known - squares) Λ^-1 / 2. What a piece explains comes out of a
        profiled residual variance, which has `residual_df`.
        """
        at, v = self.scalars, self._variances
        effective, levels = known[:at], self.levels[:at]
        gradient = (effective - squares[:at]) / (2 * v)
        precision = np.abs(effective) / (v * levels) + 1e-300
        size = np.sqrt(levels * np.maximum(0.5 - effective * (0.5 / residual_df), 0.025))
        total = sum(effective.tolist())
        if not self._backs:
            return gradient, precision, size, total
        parts = [(gradient, precision, size)]
        for (_, shape), back, count in zip(
            self.cone.matrices, self._backs, self.levels[at:], strict=True
        ):
            own, at = slice(at, at + back.size), at + back.size
            matrix = known[own].reshape(back.shape)
            change = matrix - squares[own].reshape(back.shape)
            total += (trace := matrix.trace())
            share = max(1 - trace / residual_df / shape.size, 0.05)
            parts.append(
                (
                    shape.vector(back @ change @ back.T) / 2,
                    shape.vector(back @ matrix @ back.T) / count,
                    np.full(len(shape.row), np.sqrt(count * share / 2)),
                )
            )
        gradient, precision, size = (np.concatenate(each) for each in zip(*parts, strict=True))
        return gradient, precision, size, total
