"""Eliminating two terms, where each level of the largest lies within one level of the next.

With (1|item) + (1|item:group), the items' block of H is still diagonal once item:group is gone. So
only the people and the fixed effects are left as a dense matrix, and time is linear in the items.
The objective is that of `gaussian` and `laplace`. Such fits are few and large, so NumPy is enough.
"""

from typing import NamedTuple

import numpy as np
from scipy import linalg, optimize, sparse

from bias_stats.mixed import compiled, families, optimiser
from bias_stats.mixed.columns import keep_columns
from bias_stats.mixed.design import MOST_DENSE_LEVELS, Problem
from bias_stats.mixed.families import RowTerms
from bias_stats.mixed.laplace import MOST_PASSES
from bias_stats.mixed.layout import join
from bias_stats.mixed.objective import Point, nowhere, variance_at, variance_slope
from bias_stats.mixed.sparse import Sparse, distinct_rows

# With fewer levels in the second term, the compiled kernels are the faster.
FEWEST_LEVELS = 400
# Of a dense array with a row for each level of the first term, and a column for each of R's.
MOST_CELLS = 50_000_000
EXACT_MODE = 1e-13


def suits(problem: Problem) -> bool:
    levels = np.diff(problem.term_start)
    if len(levels) < 2 or levels[1] < FEWEST_LEVELS:
        return False
    width = levels[2:].sum() + problem.fixed.width
    fits = width <= MOST_DENSE_LEVELS and levels[0] * width <= MOST_CELLS
    return fits and np.array_equal(_parents(problem)[problem.codes[0]], problem.codes[1])


def _parents(problem: Problem) -> np.ndarray:
    parent = np.empty(problem.term_start[1], np.intp)
    parent[problem.codes[0]] = problem.codes[1]
    return parent


class Factor(NamedTuple):
    """Each pair is for the first term, and for the second once the first is eliminated."""

    total: tuple[np.ndarray, np.ndarray]  # s
    pivot: tuple[np.ndarray, np.ndarray]  # d = s + λ
    slope: tuple[np.ndarray, np.ndarray]  # B / d
    passed: np.ndarray  # λ_1 / d_j: how much of a level's weight reaches its parent
    information: np.ndarray  # S without Λ_R
    root: np.ndarray


class Matrix:
    """A = [Z1 Z2 R], where R has the further random terms and then `fixed`."""

    def __init__(self, problem: Problem, fixed: Sparse) -> None:
        self.level, self.parent = problem.codes[0].astype(np.intp), _parents(problem)
        self.ends = problem.term_start[1:3]
        rest = join(problem.codes[1:], problem.term_start[1:], fixed)
        self.rest, self.width = _csr(rest), rest.width
        levels = len(self.parent)
        self.gather = sparse.csr_array((np.ones(levels), (self.parent, np.arange(levels))))
        # A row's entries at its level's place in B, and the products of each distinct row's.
        cell = np.repeat(self.level * self.width, np.diff(self.rest.indptr)) + self.rest.indices
        shape = len(self.level), levels * self.width
        self.by_level = sparse.csr_array((self.rest.data, cell, self.rest.indptr), shape)
        self.kind, kinds = distinct_rows(rest)
        self.pairs = _row_products(_csr(kinds))

    def times(self, b: np.ndarray) -> np.ndarray:
        first, second, rest = np.split(b, self.ends)
        return (first + second[self.parent])[self.level] + self.rest @ rest

    def transposed_times(self, by_row: np.ndarray) -> np.ndarray:
        first = np.bincount(self.level, by_row)
        return np.concatenate([first, self.gather @ first, self.rest.T @ by_row])

    def factorise(self, weight: np.ndarray, precision: np.ndarray) -> Factor | None:
        """None if H is not positive definite."""
        first, second, rest = np.split(precision, self.ends)
        total = np.bincount(self.level, weight)
        cross = (self.by_level.T @ weight).reshape(len(total), self.width)
        pivot = total + first
        passed = first / pivot
        upper_total = self.gather @ (passed * total)
        upper_cross, upper_pivot = self.gather @ (passed[:, None] * cross), upper_total + second
        slope = cross / pivot[:, None], upper_cross / upper_pivot[:, None]
        squares = (self.pairs.T @ np.bincount(self.kind, weight)).reshape(self.width, self.width)
        information = squares - cross.T @ slope[0] - upper_cross.T @ slope[1]
        if not (pivot.min() > 0 and upper_pivot.min() > 0):
            return None
        try:
            root = linalg.cholesky(information + np.diag(rest))
        except (linalg.LinAlgError, ValueError):
            return None
        return Factor((total, upper_total), (pivot, upper_pivot), slope, passed, information, root)

    def solve(self, factor: Factor, vector: np.ndarray) -> np.ndarray:
        first, second, rest = np.split(vector, self.ends)
        share, (lower, upper) = factor.total[0] / factor.pivot[0], factor.slope
        second = second - self.gather @ (share * first)
        rest = rest - first @ lower - second @ upper
        rest = linalg.cho_solve((factor.root, False), rest, check_finite=False)
        second = second / factor.pivot[1] - upper @ rest
        first = first / factor.pivot[0] - share * second[self.parent] - lower @ rest
        return np.concatenate([first, second, rest])

    def leverages(self, factor: Factor, inverse: np.ndarray) -> np.ndarray:
        """h_i = 1 / d_j + passed_j² / d_k + (r_i - m_j)' P (r_i - m_j), for j within k."""
        m = factor.slope[0] + factor.passed[:, None] * factor.slope[1][self.parent]
        m_p = m @ inverse
        own = 1 / factor.pivot[0] + factor.passed**2 / factor.pivot[1][self.parent]
        own += np.einsum("ja,ja->j", m, m_p)
        squares = (self.pairs @ inverse.ravel())[self.kind]
        return own[self.level] + squares - 2 * (self.by_level @ m_p.ravel())

    def effective(self, factor: Factor, inverse: np.ndarray, precision: np.ndarray) -> np.ndarray:
        """1 - λ (H^-1)_aa for each coefficient, in a form that stays accurate as λ grows."""
        share, (lower, upper) = factor.total[0] / factor.pivot[0], factor.slope
        lower = lower - share[:, None] * upper[self.parent]
        below, above = (np.einsum("ja,ja->j", m, m @ inverse) for m in (lower, upper))
        first = share - precision[0] * (share**2 / factor.pivot[1][self.parent] + below)
        second = factor.total[1] / factor.pivot[1] - precision[self.ends[0]] * above
        return np.concatenate([first, second, (inverse * factor.information).sum(axis=1)])


def _csr(matrix: Sparse) -> sparse.csr_array:
    parts = matrix.value, matrix.column.astype(np.intp), matrix.start.astype(np.intp)
    return sparse.csr_array(parts, (len(matrix.start) - 1, matrix.width))


def _row_products(matrix: sparse.csr_array) -> sparse.csr_array:
    """Each row's outer product with itself, flattened."""
    (n, width), size = matrix.shape, np.diff(matrix.indptr)
    row = np.repeat(np.arange(n), size)
    copies = matrix[row]
    column = np.repeat(matrix.indices.astype(np.intp) * width, size[row]) + copies.indices
    value = np.repeat(matrix.data, size[row]) * copies.data
    return sparse.csr_array((value, column, np.append(0, np.cumsum(size**2))), (n, width**2))


class Nested:
    """What the two kinds of model share. `mode`, `eta` and `factor` are of the last evaluation."""

    factor: Factor

    def __init__(self, problem: Problem, fixed: Sparse, unit: np.ndarray) -> None:
        self.matrix, self.term_start, self.unit = Matrix(problem, fixed), problem.term_start, unit
        self.random, self.levels = problem.term_start[-1], np.diff(problem.term_start)
        self.mode, self.eta = np.zeros(self.random + fixed.width), np.zeros(len(problem.order))

    def evaluate(self, x: np.ndarray) -> Point:
        raise NotImplementedError

    def _precisions(self, x: np.ndarray) -> np.ndarray:
        each = [1 / variance_at(x[k], unit) for k, unit in enumerate(self.unit)]
        return np.append(np.repeat(each, self.levels), np.zeros(len(self.mode) - self.random))

    def _inverse(self, integrated: int) -> np.ndarray:
        """P, for the first `integrated` coefficients, with zeros around it."""
        size, inverse = integrated - self.term_start[2], np.zeros_like(self.factor.root)
        inverse[:size, :size] = linalg.cho_solve(
            (self.factor.root[:size, :size], False), np.eye(size)
        )
        return inverse

    def _log_determinant(self, precision: np.ndarray, integrated: int) -> float:
        """log det H + Σ q_k log v_k."""
        pivots = np.concatenate([*self.factor.pivot, self.factor.root.diagonal() ** 2])
        return np.log(pivots[:integrated] / np.where(precision, precision, 1)[:integrated]).sum()

    def _slopes(
        self, point: Point, x: np.ndarray, inverse: np.ndarray, squares: np.ndarray
    ) -> np.ndarray:
        """Fill in the variances' gradient and curvature, and return the effective levels."""
        effective = self.matrix.effective(self.factor, inverse, self._precisions(x))
        effective, squares = (
            np.add.reduceat(each[: self.random], self.term_start[:-1])
            for each in (effective, squares)
        )
        for k, term in enumerate(zip(x, self.unit, self.levels, effective, squares, strict=False)):
            point.gradient[k], point.curvature[k] = variance_slope(*term)
        return effective


class NestedGaussian(Nested):
    def __init__(self, problem: Problem, unit: np.ndarray, y: np.ndarray, reml: bool) -> None:
        super().__init__(problem, problem.fixed, unit)
        self.y, self.integrated = y, len(self.mode) if reml else self.random
        self.residual_df = len(y) - (self.integrated - self.random)

    def evaluate(self, x: np.ndarray) -> Point:
        p, precision = len(self.mode) - self.random, self._precisions(x)
        point = nowhere(len(x), p)
        if not (factor := self.matrix.factorise(np.ones(len(self.y)), precision)):
            return point
        self.factor = factor
        self.mode = self.matrix.solve(factor, self.matrix.transposed_times(self.y))
        self.eta = self.matrix.times(self.mode)
        sigma2 = (np.sum((self.y - self.eta) ** 2) + precision @ self.mode**2) / self.residual_df
        effective = self._slopes(point, x, self._inverse(self.integrated), self.mode**2 / sigma2)
        point.curvature[:] *= np.maximum(1 - effective / self.residual_df, 0.05)
        value = self._log_determinant(precision, self.integrated)
        return point._replace(
            value=(value + self.residual_df * (1 + np.log(2 * np.pi * sigma2))) / 2,
            beta=self.mode[-p:],
            covariance=sigma2 * self._inverse(len(self.mode))[-p:, -p:],
            dispersion=sigma2,
        )


@compiled.kernel
def _row_terms(
    is_beta: bool, yes: np.ndarray, no: np.ndarray, eta: np.ndarray, rho: float, out: RowTerms
) -> tuple[float, float]:
    if is_beta:
        return families.beta_terms(yes, no, eta, rho, out)
    return families.binomial_terms(yes, no, eta, out), 0.0


class NestedLaplace(Nested):
    """Unless it is `joint`, the fixed effects are an offset, and the last of the parameters."""

    def __init__(
        self,
        problem: Problem,
        unit: np.ndarray,
        outcome: tuple[bool, np.ndarray, np.ndarray],
        rows: RowTerms,
        joint: bool,
    ) -> None:
        none = keep_columns(problem.fixed, np.zeros(problem.fixed.width, bool))
        inner, outer = (problem.fixed, none) if joint else (none, problem.fixed)
        super().__init__(problem, inner, unit)
        self.outer, self.outcome, self.is_beta, self.rows = _csr(outer), outcome, outcome[0], rows
        self.last_step = np.zeros(1)

    def _find_mode(
        self, offset: np.ndarray, rho: float, precision: np.ndarray
    ) -> tuple[float, float]:
        """Newton's method with step halving. Returns the penalised value and Σ dl / d rho."""
        matrix, rows, best, length, step = self.matrix, self.rows, np.inf, 0.0, self.mode
        for _ in range(MOST_PASSES):
            self.eta = offset + matrix.times(self.mode)
            density, by_rho = _row_terms(*self.outcome, self.eta, rho, rows)
            value = precision @ self.mode**2 / 2 - density
            if not value < best + 1e-6 + 1e-12 * abs(best):
                if (length := length / 2) < 1e-9:
                    break
                self.mode = self.mode - length * step
                continue
            exact = matrix.factorise(rows.weight, precision)
            if not (factor := exact or matrix.factorise(rows.expected_weight, precision)):
                break
            slope = matrix.transposed_times(rows.score) - precision * self.mode
            self.factor, step = factor, matrix.solve(factor, slope)
            self.last_step[0] = np.abs(matrix.times(step)).max()
            best, length = value, min(1, (4 + np.abs(self.eta).max()) / self.last_step[0])
            self.mode = self.mode + length * step
            if exact and slope @ step < EXACT_MODE:
                return value, by_rho
        self.mode = np.zeros(len(self.mode))
        return np.inf, 0.0

    def evaluate(self, x: np.ndarray) -> Point:
        matrix, rows, terms = self.matrix, self.rows, len(self.unit)
        inner, outer = len(self.mode) - self.random, x[terms + self.is_beta :]
        rho, precision = x[terms] if self.is_beta else 0.0, self._precisions(x)
        point = nowhere(len(x), inner + len(outer))
        value, by_rho = self._find_mode(self.outer @ outer, rho, precision)
        if not np.isfinite(value):
            return point
        inverse = self._inverse(len(self.mode))
        leverage = matrix.leverages(self.factor, inverse)
        by_eta = leverage * rows.weight_by_eta / 2
        adjoint = matrix.solve(self.factor, matrix.transposed_times(by_eta))
        moved = matrix.times(adjoint)
        effective = self._slopes(point, x, inverse, self.mode * (self.mode - 2 * adjoint))
        if self.is_beta:
            by_rho -= leverage @ rows.weight_by_rho / 2 + rows.score_by_rho @ moved
            point.gradient[terms] = -by_rho
            point.curvature[terms] = max(len(moved) - effective.sum(), 1) / 2
        by_eta -= rows.score + rows.weight * moved
        point.gradient[terms + self.is_beta :] = self.outer.T @ by_eta
        if inner:
            point.covariance[:] = inverse[-inner:, -inner:]
        log_det = self._log_determinant(precision, len(self.mode)) - inner * np.log(2 * np.pi)
        beta = np.append(self.mode[self.random :], outer)
        return point._replace(value=value + log_det / 2, beta=beta, dispersion=np.exp(-rho))


Model = optimiser.Model | NestedGaussian | NestedLaplace


def evaluate(model: Model, x: np.ndarray, tolerance: float) -> Point:
    """Of any model."""
    if isinstance(model, Nested):
        return model.evaluate(x)
    return optimiser.evaluate(model, x, tolerance)


def minimise(
    model: Model, x: np.ndarray, bounds: optimiser.Bounds, fixed_hessian: np.ndarray, enough: float
) -> tuple[np.ndarray, Point, int]:
    """As `optimiser.minimise`, for any model."""
    if not isinstance(model, Nested):
        return optimiser.minimise(model, x, bounds, fixed_hessian, enough)
    scales, first = len(bounds.lower), model.evaluate(x)
    if not np.isfinite(first.value):
        return x, first, 0
    # The search is in standard errors. A term that starts out negligible may not end so.
    curvature = first.curvature[:scales].copy()
    curvature[: len(model.levels)] = np.maximum(curvature[: len(model.levels)], model.levels / 20)
    root = linalg.cholesky(fixed_hessian + np.diag(np.pad(curvature, (0, len(x) - scales))))
    back, size = linalg.inv(root), np.sqrt(curvature)

    def objective(z: np.ndarray) -> tuple[float, np.ndarray]:
        point = model.evaluate(back @ z)
        # L-BFGS-B backs away from a high value, and stops at an infinite one.
        value = point.value if np.isfinite(point.value) else first.value + abs(first.value)
        return value, point.gradient @ back

    ends = [*zip(bounds.lower * size, bounds.upper * size, strict=True)]
    found = optimize.minimize(
        objective,
        root @ x,
        jac=True,
        method="L-BFGS-B",
        bounds=ends + [(None, None)] * (len(x) - scales),
        options={"gtol": np.sqrt(enough), "ftol": 1e-14, "maxcor": 30, "maxiter": 200},
    )
    x = back @ found.x
    return x, model.evaluate(x), found.nit
