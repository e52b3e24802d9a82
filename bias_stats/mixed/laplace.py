"""Laplace's approximation to a likelihood, and its exact gradient.

    f = -Σ l_i + u'u / 2 + log det H / 2,   at the mode of the first two terms.

Under REML the fixed effects are part of the mode, with a flat prior. Under ML they are an offset.
"""

import math

import numpy as np

from bias_stats.mixed.cone import Cone
from bias_stats.mixed.covariances import Covariances
from bias_stats.mixed.kernels.products import add_product, add_transposed_product
from bias_stats.mixed.layout import Matrix
from bias_stats.mixed.likelihoods import Beta, Likelihood
from bias_stats.mixed.names import Unfittable
from bias_stats.mixed.objective import EXACT_MODE, NOWHERE, PREDICTED_MODE, ByRow, Model, Point
from bias_stats.mixed.system import System

MOST_PASSES = 200
# A random effect's standard deviation beyond this is heading for infinity. The key says whether the
# search came to rest.
RUNAWAY_SD = {False: 20, True: 100}
# With a beta's 1 / phi below this, the model reproduces the outcome.
NO_RESIDUAL = 1e-10
# If Newton's step moves no eta by 1, the scores that it predicts have the signs of the residuals
# and sum to zero for each fixed effect. That proves that no rows are separated.
SETTLED = 0.5


class Laplace(Model):
    is_exact = False

    def __init__(
        self, matrix: Matrix, likelihood: Likelihood, offset: np.ndarray, beta: np.ndarray
    ) -> None:
        """As under REML, until `leave_out_fixed` is called. `beta` is a start."""
        self.matrix, self.likelihood, self.offset = matrix, likelihood, offset
        self.covariances = Covariances(matrix, likelihood.information)
        self.has_rho = int(likelihood.rho is not None)
        scalars = self.covariances.scalars
        self.cone = Cone(self.has_rho + scalars, self.covariances.sizes[scalars:])
        self.system = self._joint = System(matrix, matrix.joint)
        self.is_joint, self.rows = True, likelihood.new_terms()
        self._cold = np.append(np.zeros(matrix.random), beta)
        self._by_pattern = np.empty(matrix.fixed.column.shape[1])
        # `rows` are those of `eta`, near the last mode. The next evaluation starts from them.
        self._is_warm, self._rho, self._sigma = False, 0.0, b"none"

    def first(self) -> np.ndarray:
        x = self.covariances.first()
        return x if self.likelihood.rho is None else np.append(self.likelihood.rho, x)

    def separated_rows(self, x: np.ndarray) -> tuple[np.ndarray, bool]:
        """Find a first mode. Returns the rows that run away, and whether the search ended well.

        Under separation the likelihood levels off while Newton's steps stay about 1 long.
        """
        self._move_to(x)
        self._is_warm = self._newton(1e-8, SETTLED)[0] < np.inf
        return (np.abs(self._eta_step) > 0.1) & (self.rows.weight < 1e-6), self._is_warm

    def leave_out_fixed(self) -> np.ndarray:
        """Make the fixed effects parameters, as under ML. Returns their values at the mode."""
        self.is_joint, self._cold, self._sigma = False, self._cold[: self.matrix.random], b"none"
        self.system = System(self.matrix, self.matrix.without_fixed)
        return self.mode[self.matrix.random :]

    def check(self, x: np.ndarray, point: Point, at_rest: bool = True) -> None:
        if isinstance(self.likelihood, Beta):
            if x[0] < NO_RESIDUAL:
                raise Unfittable("not_estimable")
        elif max(self.cone.variances(x)[self.has_rho :], default=0) > RUNAWAY_SD[at_rest] ** 2:
            raise Unfittable("separated")

    def fixed_root(self) -> np.ndarray:
        if self.is_joint:
            return super().fixed_root()
        self._joint.scale(self.roots)
        if not self._joint.factorise(self.rows.expected_weight):
            raise Unfittable("not_converged")
        return self._joint.fixed_root().copy()

    def evaluate(self, x: np.ndarray, tolerance: float) -> Point:
        system, rows, random = self.system, self.rows, self.matrix.random
        self._move_to(x)
        value, by_rho = self._newton(tolerance)
        self._is_warm = value < np.inf
        if not self._is_warm:
            return NOWHERE

        # log det H depends on the mode through the weights. One solve, the adjoint, carries that
        # dependence to every parameter at once.
        system.invert(system.width)
        self._leverage = leverage = system.leverages()
        by_eta = leverage * rows.weight_by_eta
        by_eta *= 0.5
        value += (system.log_det - system.fixed.width * math.log(2 * math.pi)) / 2
        adjoint = system.solve(system.transposed_times(by_eta))
        self._moved = moved = system.times(adjoint)
        if tolerance < PREDICTED_MODE:
            value += by_eta @ self._eta_step
            moved -= self._eta_step
        moments = system.moments(self.mode, self.mode - 2 * adjoint, self.covariances.cells)
        gradient, precision, size, effective = self.covariances.slopes(moments[0], moments[1])

        if self.has_rho:
            by_rho = leverage @ rows.weight_by_rho / 2 + rows.score_by_rho @ moved - by_rho
            own, n = self.likelihood.rho_precision(self._rho, rows)
            own_size = math.sqrt(max(n - effective, 0.05 * n) / 2)
            gradient, precision, size = (
                np.concatenate(([first], rest))
                for first, rest in ((by_rho, gradient), (own, precision), (own_size, size))
            )
        if self.is_joint:
            at = self.matrix.penalised
            beta, covariance = self.mode[random:].copy(), system.inverse.rest[at:, at:].copy()
        else:
            beta, by_beta = x[self.cone.end :], np.zeros(self.matrix.fixed.width)
            by_eta -= rows.score
            by_eta -= rows.weight * moved
            add_transposed_product(self.matrix.fixed, by_eta, self._by_pattern, by_beta)
            gradient, covariance = np.concatenate((gradient, by_beta)), np.zeros((len(beta),) * 2)
        dispersion = 1 / self._rho if self.has_rho else 1.0
        return Point(value, gradient, precision, size, beta, covariance, dispersion)

    def by_row(self, x: np.ndarray) -> ByRow:
        self.evaluate(x, EXACT_MODE)
        effects = self.system.effects(self.mode, self.roots)
        return ByRow(self.eta, self.rows.score, self.rows.expected_weight, effects)

    def _move_to(self, x: np.ndarray) -> None:
        """Set Λ and the offset, and predict the mode by one step with the last rows' terms."""
        system, rows, offset = self.system, self.rows, self.offset
        if not self.is_joint:
            offset = offset.copy()
            add_product(self.matrix.fixed, x[self.cone.end :], self._by_pattern, offset)
        sigma = x[self.has_rho : self.cone.end]
        if is_new := sigma.tobytes() != self._sigma:
            self._sigma, self.roots = sigma.tobytes(), self.covariances.roots(sigma)
            system.scale(self.roots)
        rho = max(x[0], 0) + self.likelihood.least_rho if self.has_rho else 0.0
        weight = rows.weight
        if self._is_warm and is_new and not system.factorise(weight):
            weight = rows.expected_weight
            self._is_warm = system.factorise(weight)
        if self._is_warm:
            working = self.eta - offset
            working *= weight
            working += rows.score
            if rho != self._rho:
                precision = self.likelihood.rho_precision(self._rho, rows)[0]
                if abs(rho - self._rho) * precision < 0.2:
                    working += (rho - self._rho) * rows.score_by_rho
            self.mode = system.solve(system.transposed_times(working))
        else:
            self.mode = self._cold.copy()
        self.eta, self._rho = system.times(self.mode), rho
        self.eta += offset

    def _newton(self, tolerance: float, settled: float = 0.0) -> tuple[float, float]:
        """Newton's method with step halving, until a step would gain less than the tolerance, or
        would move no eta as far as `settled`.

        Returns the penalised value (infinite on failure) and Σ dl / d rho. The last step is applied
        to the mode and the value, but the rows are not read again.
        """
        system, rows, mode, eta = self.system, self.rows, self.mode, self.eta
        u, best, length, step = mode[: self.matrix.random], np.inf, 0.0, mode
        self._eta_step = eta
        for _ in range(MOST_PASSES):
            density, by_rho = self.likelihood.terms(eta, self._rho, rows)
            value = u @ u / 2 - density
            if not value < best + 1e-6 + 1e-13 * abs(best):
                if (length := length / 2) < 1e-9:
                    break
                mode -= length * step
                eta -= length * self._eta_step
                continue
            # Far from the mode, the beta family's observed weights can be negative.
            exact = system.factorise(rows.weight)
            if not (exact or system.factorise(rows.expected_weight)):
                break
            if exact and tolerance == PREDICTED_MODE:
                return value, by_rho
            slope = system.transposed_times(rows.score)
            slope[: len(u)] -= u
            step = system.solve(slope.copy())
            self._eta_step, decrement = system.times(step), slope @ step
            if (exact and decrement < tolerance) or (
                (longest := np.abs(self._eta_step).max()) < settled
            ):
                mode += step
                return value - decrement / 2, by_rho
            best, length = value, 1.0 if longest < 4 else min(1, (4 + np.abs(eta).max()) / longest)
            mode += length * step
            eta += length * self._eta_step
        return np.inf, 0.0
