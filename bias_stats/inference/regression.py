"""Least squares and Poisson regression of an outcome on groups and controls, on sparse arrays.

statsmodels gives the same estimates from a dense model matrix, which millions of rows or a control
with thousands of levels do not allow. Here the control with the most levels is absorbed: its
means are taken out of the other columns, and only their cross-products are inverted.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

_CELLS_AT_ONCE = 2_000_000
_MOST_STEPS = 50


@dataclass(frozen=True)
class Model:
    """The columns of `matrix` are the groups', the controls', then from `dense` on the absorbed."""

    matrix: sparse.csr_array
    groups: int
    dense: int
    # Each row's level in each categorical control.
    strata: list[np.ndarray]

    def contrast(self, weights: np.ndarray) -> np.ndarray:
        """These weights on the groups, as weights on all the coefficients."""
        return np.concatenate([weights, np.zeros(self.matrix.shape[1] - self.groups)])

    def of_controls(self, coefficients: np.ndarray) -> np.ndarray:
        """Each row's linear predictor without its group's part."""
        return self.matrix @ np.where(np.arange(len(coefficients)) < self.groups, 0, coefficients)


class Projection:
    """The weighted least-squares projection onto a model's columns.

    Implied weights and residuals are scaled by the root of the weight, so that all rows vary alike.
    """

    def __init__(self, model: Model, weight: np.ndarray) -> None:
        self.matrix, self.root, dense = model.matrix, np.sqrt(weight), model.dense
        products = np.zeros((self.matrix.shape[1], dense))
        for rows in _blocks(len(weight), self.matrix.nnz // len(weight)):
            block = self.matrix[rows]
            weighted = sparse.diags_array(weight[rows]) @ block[:, :dense]
            products += (block.T @ weighted).toarray()
        sizes = (self.matrix.T @ weight)[dense:]
        inverse = 1 / np.where(sizes > 0, sizes, np.inf)
        means = products[dense:] * inverse[:, None]
        self._scale = 1 / np.sqrt(np.where(products.diagonal() > 0, products.diagonal(), 1))
        within = products[:dense] - products[dense:].T @ means
        values, vectors = np.linalg.eigh(within * np.outer(self._scale, self._scale))
        seen = values > 1e-10
        self._unseen = vectors[:, ~seen]
        basis = self._scale[:, None] * vectors[:, seen] / np.sqrt(values[seen])
        # The inverse of the cross-products is basis @ basis.T + diag(inverse).
        self._basis = np.vstack([basis, -means @ basis])
        self._inverse = np.concatenate([np.zeros(dense), inverse])

    def solve(self, totals: np.ndarray) -> np.ndarray:
        return self._basis @ (self._basis.T @ totals) + self._inverse * totals

    def identifies(self, contrast: np.ndarray) -> bool:
        scaled = contrast[: len(self._scale)] * self._scale
        return bool(np.linalg.norm(scaled @ self._unseen) < 1e-6 * np.linalg.norm(scaled))

    def implied_weights(self, contrast: np.ndarray) -> np.ndarray:
        """The weight of each row's error in the contrast's."""
        implied = self.root * (self.matrix @ self.solve(contrast))
        return np.where(np.abs(implied) > 1e-10 * np.abs(implied).max(), implied, 0)

    def fitted_squares(self, implied: np.ndarray, cluster: np.ndarray) -> np.ndarray:
        """For each cluster, the squared length of the projection of its part of `implied`."""
        rows = np.flatnonzero(implied).astype(self.matrix.indices.dtype)
        shape = cluster.max() + 1, len(implied)
        place = cluster[rows].astype(rows.dtype), rows
        parts = sparse.csr_array(((implied * self.root)[rows], place), shape)
        width = max(self._basis.shape[1], self.matrix.nnz // shape[0])
        return np.concatenate(
            [self._squares(parts[some] @ self.matrix) for some in _blocks(shape[0], width)]
        )

    @cached_property
    def leverage(self) -> np.ndarray:
        blocks = _blocks(len(self.root), self._basis.shape[1] + self.matrix.indptr[1])
        return self.root**2 * np.concatenate([self._squares(self.matrix[rows]) for rows in blocks])

    def _squares(self, rows: sparse.csr_array) -> np.ndarray:
        projected = rows @ self._basis
        squares = sparse.csr_array((rows.data**2, rows.indices, rows.indptr), rows.shape)
        return np.einsum("ij,ij->i", projected, projected) + squares @ self._inverse


def _blocks(rows: int, width: int) -> Iterator[slice]:
    step = max(_CELLS_AT_ONCE // max(int(width), 1), 1)
    return (slice(start, start + step) for start in range(0, rows, step))


@dataclass(frozen=True)
class Fit:
    projection: Projection
    coefficients: np.ndarray
    residuals: np.ndarray
    # The last step. A contrast that it still moves is on its way to infinity.
    step: np.ndarray
    # Each row's fitted mean had all been in one group, up to a constant.
    expected: np.ndarray


def least_squares(model: Model, projection: Projection, y: np.ndarray) -> Fit:
    centred = y - y.mean()
    coefficients = projection.solve(model.matrix.T @ (centred * projection.root**2))
    residuals = centred - model.matrix @ coefficients
    residuals[np.abs(residuals) <= max(1e-10 * np.ptp(y), 2.0**-44 * np.abs(y).max())] = 0
    return Fit(
        projection,
        coefficients,
        residuals * projection.root,
        np.zeros_like(coefficients),
        model.of_controls(coefficients),
    )


def poisson(model: Model, group: np.ndarray, y: np.ndarray, weight: np.ndarray) -> Fit:
    """A log-linear model of the mean, by Newton's method. It need not be a count."""
    y = y / (y.mean() or 1)
    # A group or a control's level with no events has a mean of zero, and says nothing of the rest.
    possible = np.ones(len(y), dtype=bool)
    for code in model.strata:
        possible &= (np.bincount(code, y) > 0)[code]
    totals, sizes = (np.bincount(group, x, model.groups) for x in (weight * y, weight * possible))
    live = possible & (totals > 0)[group]
    coefficients = np.zeros(model.matrix.shape[1])
    coefficients[: model.groups] = np.log(np.where(totals > 0, totals / sizes.clip(1e-300), 1))
    for _ in range(_MOST_STEPS):
        mean = np.where(live, np.exp(model.matrix @ coefficients), 0)
        projection, score = Projection(model, weight * mean), model.matrix.T @ (weight * (y - mean))
        step = projection.solve(score)
        # Far from the answer, a full step on the log scale overshoots.
        coefficients += step / max(np.max((model.matrix @ step)[live], initial=0) / 3, 1)
        if score @ step < 1e-9:
            break
    residuals = weight * (y - mean) / np.where(mean > 0, projection.root, np.inf)
    residuals[np.abs(residuals) <= 1e-10] = 0
    expected = np.where(possible, np.exp(model.of_controls(coefficients)), 0)
    return Fit(projection, coefficients, residuals, step, expected)
