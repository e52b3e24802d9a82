"""The Gaussian likelihood, with the fixed effects and the residual variance profiled out.

    f = (log det H + ν + ν log 2πσ²) / 2,      σ² = (Σ w_i r_i² + u'u) / ν

Covariances are relative to σ².
"""

import math

import numpy as np
from scipy.linalg import lapack

from bias_stats.mixed import curvature
from bias_stats.mixed.covariances import Covariances
from bias_stats.mixed.kernels import schur, summed, system
from bias_stats.mixed.kernels.products import add_product
from bias_stats.mixed.layout import Matrix
from bias_stats.mixed.names import Unfittable
from bias_stats.mixed.objective import NOWHERE, ByRow, Derivatives, Model, Point
from bias_stats.mixed.sums import Sums, outcome_sums

# Below this share of the outcome's variance, what the model leaves over is rounding error.
NO_RESIDUAL = 1e-10


class Gaussian(Model):
    is_exact = True

    def __init__(self, matrix: Matrix, y: np.ndarray, reml: bool) -> None:
        self.matrix, self.y, self.reml = matrix, y, reml
        self.covariances = Covariances(matrix, len(y))
        self.cone = self.covariances.cone
        self.rows_per_level = len(y) / min(matrix.piece_levels.tolist(), default=1)
        self.residual_df = len(y) - matrix.fixed.width * reml
        self.integrated = matrix.penalised + matrix.fixed.width * reml
        self._least = NO_RESIDUAL * max(y @ y / len(y) - (y.sum() / len(y)) ** 2, 0)

    def check(self, x: np.ndarray, point: Point, at_rest: bool = True) -> None:
        if not point.dispersion > self._least:
            raise Unfittable("not_estimable")

    def _point(
        self,
        log_det: float,
        sigma2: float,
        moments: np.ndarray,
        beta: np.ndarray,
        covariance: np.ndarray,
    ) -> Point:
        if not sigma2 > 0:
            return NOWHERE
        df, slopes = self.residual_df, np.empty((3, self.cone.end))
        self.covariances.slopes(moments, sigma2, float(df), 0, slopes)
        value = (log_det + df * (1 + math.log(2 * math.pi * sigma2))) / 2
        return Point(value, slopes[0], slopes[1], slopes[2], beta, covariance, sigma2)


class RowGaussian(Gaussian):
    """Any design. The weights have a mean of 1."""

    def __init__(self, matrix: Matrix, y: np.ndarray, weights: np.ndarray, reml: bool) -> None:
        super().__init__(matrix, y, reml)
        self.weights, self.system = weights, matrix.system(matrix.joint)
        self._weighted, self.fitted = weights * y, np.empty(len(y))

    def evaluate(self, x: np.ndarray, tolerance: float) -> Point:
        own, random, at = self.system, self.matrix.random, self.matrix.penalised
        self.roots = self.covariances.roots(x)
        system.scale(own, self.roots)
        if not abs(log_det := system.factorise(own, self.weights)) < np.inf:
            return NOWHERE
        system.solve(own, self._weighted, own.step[:0], self.fitted)
        self.mode, r = own.step.copy(), self.y - self.fitted
        sigma2 = (self.weights * r @ r + self.mode[:random] @ self.mode[:random]) / self.residual_df
        system.invert(own, self.integrated)
        log_det -= 2 * np.log(own.root.diagonal()[self.integrated :]).sum()
        back, moments = lapack.dtrtri(own.root[at:, at:])[0], np.empty((2, self.covariances.cells))
        schur.moments(own.pieces, own.inverse, own.effective, self.mode, self.mode, moments)
        return self._point(log_det, sigma2, moments, self.mode[random:], sigma2 * back @ back.T)

    def derivatives(self, point: Point) -> Derivatives | None:
        if not curvature.pays(self.system, self.cone.end):
            return None
        changes = self.covariances.changes()
        return curvature.derivatives(
            self.system, self.mode, changes, point.dispersion, self.residual_df, self.reml
        )

    def by_row(self, x: np.ndarray) -> ByRow:
        weight = self.weights / self.evaluate(x, 0).dispersion
        effects = self.matrix.effects(self.mode, self.roots)
        return ByRow(self.fitted, weight * (self.y - self.fitted), weight, effects)


class SummedGaussian(Gaussian):
    """Random intercepts without weights, for which no evaluation has to read the rows."""

    def __init__(self, matrix: Matrix, y: np.ndarray, sums: Sums, reml: bool) -> None:
        super().__init__(matrix, y, reml)
        width, self.sums = matrix.joint.width, sums
        self._given = (sums.size, sums.levels, sums.products, outcome_sums(matrix, sums, y))
        self._work, self._moments = np.empty((3, width, width)), np.empty((2, len(sums.ends)))

    def evaluate(self, x: np.ndarray, tolerance: float) -> Point:
        p, random = self.matrix.fixed.width, self.matrix.penalised
        self.mode, covariance = np.empty(random + p), np.empty((p, p))
        log_det, sigma2 = summed.evaluate(
            *self._given,
            self.sums.ends,
            self.integrated,
            self.residual_df,
            self.covariances.set(x),
            self._work,
            self.mode,
            covariance,
            self._moments,
        )
        return self._point(log_det, sigma2, self._moments, self.mode[random:], covariance)

    def by_row(self, x: np.ndarray) -> ByRow:
        matrix, layout, sigma2 = self.matrix, self.matrix.joint, self.evaluate(x, 0).dispersion
        eta = np.zeros(len(self.y))
        schur.add_random(layout.entries, np.zeros(matrix.levels), self.mode, eta)
        add_product(layout.fixed, self.mode, np.empty(layout.fixed.column.shape[1]), eta)
        first = x[0] * np.bincount(matrix.level, self.y - eta) / (1 + x[0] * self.sums.rows)
        effects = [first.repeat(self.sums.rows)[None], *self.mode.take(matrix.column[1:, None])]
        eta += effects[0][0]
        return ByRow(eta, (self.y - eta) / sigma2, np.full(len(eta), 1 / sigma2), effects)
