"""Least squares and Poisson regression of an outcome on groups and controls, on sparse arrays.

statsmodels gives the same estimates from a dense model matrix, which millions of rows or a control
with thousands of levels do not allow. Here the control with the most levels is absorbed: its
means are taken out of the other columns, and only their cross-products are inverted.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from scipy import sparse

from bias_schemas.errors import InputError, quoted
from bias_stats.tables.checks import is_quantity

MOST_COLUMNS = 1000
# Of the absorbed control's levels times the other columns, which are held as a dense array.
MOST_MEANS = 30_000_000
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

    def contrast(self, level: int) -> np.ndarray:
        """The weights on the coefficients that give this group less group 0."""
        weights = np.zeros(self.matrix.shape[1])
        weights[[level, 0]] = 1, -1
        return weights

    def of_controls(self, coefficients: np.ndarray) -> np.ndarray:
        """Each row's linear predictor without its group's part."""
        return self.matrix @ np.where(np.arange(len(coefficients)) < self.groups, 0, coefficients)


def model_of(group: np.ndarray, groups: int, controls: pd.DataFrame) -> Model:
    quantities = [name for name, column in controls.items() if is_quantity(column)]
    codes = {
        name: pd.factorize(column, sort=True)[0].astype(np.int32)
        for name, column in controls.drop(columns=quantities).items()
    }
    names = sorted(codes, key=lambda name: codes[name].max())
    strata = [codes[name] for name in names]
    # Without a categorical control, the intercept is what is absorbed.
    terms = [*[0] * len(quantities), *(strata or [0])]
    starts = np.cumsum([groups, *(np.max(term) + 1 for term in terms)])
    dense, absorbed = int(starts[-2]), int(starts[-1] - starts[-2])
    if dense > MOST_COLUMNS or dense * absorbed > MOST_MEANS:
        sizes = {name: codes[name].max() + 1 for name in names}
        raise InputError(
            f"There are too many levels to fit: {groups:,} in the factor"
            + "".join(f", {size:,} in {quoted([name])}" for name, size in sizes.items())
            + f". Beside the largest control there may be {MOST_COLUMNS:,}, and fewer if that has "
            f"over {MOST_MEANS // MOST_COLUMNS:,}. Merge rare levels, or name a column of ids as a "
            "cluster and not as a control."
        )
    shape = len(group), len(terms) + 1
    index = np.int32 if shape[0] * shape[1] < 2**31 else np.int64
    columns, values = np.empty(shape, index), np.ones(shape)
    for at, (start, term) in enumerate(zip([0, *starts], [group, *terms], strict=False)):
        columns[:, at] = start + term
    for at, name in enumerate(quantities, start=1):
        x = controls[name].to_numpy(dtype=float)
        values[:, at] = (x - x.mean()) / (x.std() or 1)
    rows = np.arange(0, columns.size + 1, shape[1], dtype=index)
    matrix = sparse.csr_array((values.ravel(), columns.ravel(), rows), (shape[0], starts[-1]))
    return Model(matrix, groups, dense, strata)


class Projection:
    """The weighted least-squares projection onto a model's columns.

    Levers and residuals are multiplied by the root of the weight, so that all rows vary alike.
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

    def lever(self, contrast: np.ndarray) -> np.ndarray:
        """The weight of each row's error in the contrast's."""
        lever = self.root * (self.matrix @ self.solve(contrast))
        return np.where(np.abs(lever) > 1e-10 * np.abs(lever).max(), lever, 0)

    def fitted_squares(self, lever: np.ndarray, cluster: np.ndarray) -> np.ndarray:
        """For each cluster, the squared length of the projection of its part of `lever`."""
        rows = np.flatnonzero(lever).astype(self.matrix.indices.dtype)
        shape = cluster.max() + 1, len(lever)
        place = cluster[rows].astype(rows.dtype), rows
        parts = sparse.csr_array(((lever * self.root)[rows], place), shape)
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
    coefficients = projection.solve(model.matrix.T @ centred)
    residuals = centred - model.matrix @ coefficients
    residuals[np.abs(residuals) <= max(1e-10 * np.ptp(y), 2.0**-44 * np.abs(y).max())] = 0
    return Fit(
        projection, coefficients, residuals, 0 * coefficients, model.of_controls(coefficients)
    )


def poisson(model: Model, group: np.ndarray, y: np.ndarray) -> Fit:
    """A log-linear model of the mean, by Newton's method. It need not be a count."""
    y = y / (y.mean() or 1)
    # A group or a control's level with no events has a mean of zero, and says nothing of the rest.
    possible = np.ones(len(y), dtype=bool)
    for code in model.strata:
        possible &= (np.bincount(code, y) > 0)[code]
    totals, sizes = (np.bincount(group, x, model.groups) for x in (y, possible))
    live = possible & (totals > 0)[group]
    coefficients = np.zeros(model.matrix.shape[1])
    coefficients[: model.groups] = np.log(np.where(totals > 0, totals / sizes.clip(1), 1))
    for _ in range(_MOST_STEPS):
        mean = live * np.exp(model.matrix @ coefficients)
        projection, score = Projection(model, mean), model.matrix.T @ (y - mean)
        step = projection.solve(score)
        # Far from the answer, a full step on the log scale overshoots.
        coefficients += step / max(np.max((model.matrix @ step)[live], initial=0) / 3, 1)
        if score @ step < 1e-9:
            break
    residuals = (y - mean) / np.where(mean > 0, projection.root, np.inf)
    residuals[np.abs(residuals) <= 1e-10] = 0
    expected = possible * np.exp(model.of_controls(coefficients))
    return Fit(projection, coefficients, residuals, step, expected)
