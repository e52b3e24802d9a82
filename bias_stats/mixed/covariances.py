"""From each piece's Σ to its root Λ, and from sums over its levels back to the gradient."""

import numpy as np

from bias_stats.mixed.cone import Cone, eigen
from bias_stats.mixed.kernels.schur import scalar_slopes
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
        self._scalar_floor = self._floor[: self.scalars]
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
        self._variances = np.abs(x[: self.scalars]) + self._scalar_floor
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
        return np.concatenate(roots) if self._backs else roots[0]

    def changes(self) -> list[np.ndarray]:
        """For each piece, what each of its parameters adds to the covariance of u."""
        pairs = zip(self._backs, self.cone.matrices, strict=True)
        matrices = (back.T @ shape.basis @ back for back, (_, shape) in pairs)
        return [*(1 / self._variances).reshape(-1, 1, 1, 1), *matrices]

    def slopes(
        self, moments: np.ndarray, sigma2: float, residual_df: float, first: int, out: np.ndarray
    ) -> float:
        """Write the gradient and a `Point`'s precision and size to `out`, from its column `first`
        on. Returns the effective number of coefficients.

        With the two `moments` E and U, Σ's gradient is Λ^-T (E - U / σ²) Λ^-1 / 2. What a piece
        explains comes out of a profiled σ², which has `residual_df`.
        """
        at, levels, out_part = self.scalars, self.levels, out[:, first:]
        total = scalar_slopes(moments, self._variances, levels, sigma2, residual_df, first, out)
        for k, back in enumerate(self._backs):
            (own, shape), count = self.cone.matrices[k], levels[self.scalars + k]
            known, squares = moments[:, at : at + back.size].reshape(2, *back.shape)
            out_part[0, own] = shape.vector(back @ (known - squares / sigma2) @ back.T) / 2
            out_part[1, own] = shape.vector(back @ known @ back.T) / count
            total, at = total + (trace := known.trace()), at + back.size
            out_part[2, own] = (count * max(1 - trace / residual_df / shape.size, 0.05) / 2) ** 0.5
        return total
