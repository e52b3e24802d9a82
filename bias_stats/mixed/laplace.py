"""Laplace's approximation to a likelihood, and its exact gradient.

    f = -Σ l_i + u'u / 2 + log det H / 2,   at the mode of the first two terms.

Under REML the fixed effects are part of the mode, with a flat prior. Under ML they are an offset.
"""

import inspect
import math

import numpy as np

from bias_stats.mixed.cone import Cone
from bias_stats.mixed.covariances import Covariances
from bias_stats.mixed.kernels import families, modes, system
from bias_stats.mixed.layout import Layout, Matrix
from bias_stats.mixed.likelihoods import Beta, Likelihood
from bias_stats.mixed.names import Unfittable
from bias_stats.mixed.objective import EXACT_MODE, NOWHERE, ByRow, Model, Point

# A random effect's standard deviation beyond this is heading for infinity. The key says whether the
# search came to rest.
RUNAWAY_SD = {False: 20, True: 100}
# With a beta's 1 / phi below this, the model reproduces the outcome.
NO_RESIDUAL = 1e-10
# If Newton's step moves no eta by 1, the scores that it predicts have the signs of the residuals
# and sum to zero for each fixed effect. That proves that no rows are separated.
SETTLED = 0.5
# From this many fixed effects on, their Hessian is worked out, if it can be to this accuracy.
MANY_FIXED, ACCURATE = 5, 0.01
MOST_CELLS = 5_000_000


class Laplace(Model):
    is_exact = False

    def __init__(
        self,
        matrix: Matrix,
        likelihood: Likelihood,
        offset: np.ndarray,
        beta: np.ndarray,
        in_bulk: bool,
    ) -> None:
        """As under REML, until `leave_out_fixed` is called. `beta` is a start."""
        self.matrix, self.likelihood, self.offset = matrix, likelihood, offset
        self.covariances = Covariances(matrix, likelihood.information)
        self.has_rho = int(likelihood.rho is not None)
        scalars = self.covariances.scalars
        self.cone = Cone(self.has_rho + scalars, self.covariances.sizes[scalars:])
        self._evaluate = modes.evaluate if in_bulk else inspect.unwrap(modes.evaluate)
        self.rows, self._by_row = likelihood.new_terms(), np.empty((modes.ROOM, len(offset)))
        self._by_pattern = np.empty(matrix.fixed.column.shape[1])
        self._moments = np.empty((2, self.covariances.cells))
        self._use(matrix.joint, np.append(np.zeros(matrix.random), beta))
        self._joint, self.is_joint, self._rho, self._reach = self.system, True, 0.0, 0.0
        # Whether `rows` are those of an eta near the last mode, to start the next evaluation from.
        self._is_warm = False
        # Under REML the last step carries the covariance along, and only its bend is lost.
        self.short_step = 1e-2

    def _use(self, layout: Layout, cold: np.ndarray) -> None:
        self.system, self._cold, self.mode = self.matrix.system(layout), cold, cold.copy()
        self.roots = np.full(self.covariances.cells + 1, np.nan)

    def first(self) -> np.ndarray:
        x = self.covariances.first()
        return x if self.likelihood.rho is None else np.append(self.likelihood.rho, x)

    def separated_rows(self, x: np.ndarray) -> tuple[np.ndarray, bool]:
        """Find a first mode. Returns the rows that run away, and whether the search ended well.

        Under separation the likelihood levels off while Newton's steps stay about 1 long.
        """
        self._run(x, 1e-8, SETTLED, np.empty(0))
        return (np.abs(self._by_row[modes.ETA_STEP]) > 0.1) & (
            self.rows.weight < 1e-6
        ), self._is_warm

    def leave_out_fixed(self) -> np.ndarray:
        """Make the fixed effects parameters, as under ML. Returns their values at the mode."""
        beta, self.is_joint = self.mode[self.matrix.random :], False
        self.short_step = Model.short_step
        self._use(self.matrix.without_fixed, self._cold[: self.matrix.random])
        return beta

    def check(self, x: np.ndarray, point: Point, at_rest: bool = True) -> None:
        if isinstance(self.likelihood, Beta):
            if x[0] < NO_RESIDUAL:
                raise Unfittable("not_estimable")
        elif max(self.cone.variances(x)[self.has_rho :], default=0) > RUNAWAY_SD[at_rest] ** 2:
            raise Unfittable("separated")

    def evaluate(self, x: np.ndarray, tolerance: float) -> Point:
        slopes, end = np.zeros((3, len(x))), self.cone.end
        value, by_rho = self._run(x, tolerance, 0.0, slopes[0, end:])
        if not self._is_warm:
            return NOWHERE
        effective = self.covariances.slopes(self._moments, 1.0, np.inf, self.has_rho, slopes)
        if self.has_rho:
            apart, apart_by_rho = self.likelihood.apart(self._rho)
            precision, n = self.likelihood.rho_precision(self._rho, self.rows)
            value, self._reach = value - apart, 0.2 / precision
            size = math.sqrt(max(n - effective, 0.05 * n) / 2)
            slopes[0, 0], slopes[1, 0], slopes[2, 0] = by_rho - apart_by_rho, precision, size
        if self.is_joint:
            at, beta = self.matrix.penalised, self.mode[self.matrix.random :].copy()
            covariance = self.system.inverse.rest[at:, at:].copy()
            value -= len(beta) * math.log(2 * math.pi) / 2
        else:
            beta, covariance = x[end:], np.zeros((len(x) - end,) * 2)
        dispersion = 1 / self._rho if self.has_rho else 1.0
        return Point(
            value, slopes[0], slopes[1, :end], slopes[2, :end], beta, covariance, dispersion
        )

    def _run(
        self, x: np.ndarray, tolerance: float, settled: float, by_beta: np.ndarray
    ) -> tuple[float, float]:
        rho = (abs(x[0]) if self.has_rho else 0.0) + self.likelihood.least_rho
        rho_change, self._rho = rho - self._rho, rho
        if not self._is_warm:
            self.mode[:] = self._cold
        value, by_rho = self._evaluate(
            self.system,
            self.likelihood.outcome,
            self.rows,
            self.matrix.fixed,
            self.offset,
            self._by_row,
            self._by_pattern,
            self.mode,
            self.roots,
            self._moments,
            by_beta,
            self.covariances.roots(x[self.has_rho :]),
            x[self.cone.end :],
            rho,
            rho_change if abs(rho_change) < self._reach else 0.0,
            self._is_warm,
            tolerance,
            settled,
        )
        self._is_warm = value < np.inf
        return value, by_rho

    def by_row(self, x: np.ndarray) -> ByRow:
        self.evaluate(x, EXACT_MODE)
        effects = self.matrix.effects(self.mode, self.roots)
        return ByRow(self._by_row[modes.ETA], self.rows.score, self.rows.expected_weight, effects)

    def fixed_root(self) -> np.ndarray:
        system.scale(self._joint, self.roots)
        if not abs(system.factorise(self._joint, self.rows.expected_weight)) < np.inf:
            raise Unfittable("not_converged")
        return self._joint.root[self.matrix.penalised :, self.matrix.penalised :]

    def fixed_hessian(self) -> np.ndarray | None:
        """With E = d eta / d beta = (I - K W) X and K = A H^-1 A', it is

            X'WE + E' diag(h w'' / 2 - w' A a) E - (w' E)' (K * K) (w' E) / 2.

        Only K's part from the blocks is taken in the last term. The rest is less than 1.5 times the
        first term, times the largest (w' / w)² w h that R adds to a row.
        """
        matrix, own, rows, by_row = self.matrix, self.system, self.rows, self._by_row
        p, n, weight, change = matrix.fixed.width, len(self.offset), rows.weight, rows.weight_by_eta
        if self.is_joint or matrix.members != 1 or p < MANY_FIXED or p * n > MOST_CELLS:
            return None
        of_block = (own.entries.value[0] * own.block_root[0, 0].take(matrix.level)) ** 2
        leverage = by_row[modes.LEVERAGE]
        if matrix.penalised and (1.5 * (leverage - of_block) * change**2 > ACCURATE * weight).any():
            return None
        near, h = self.likelihood.new_terms(), 1e-6
        families.terms(self.likelihood.outcome, by_row[modes.ETA] + h, self._rho, near)
        bend = leverage * (near.weight_by_eta - change) / (2 * h) - change * by_row[modes.MOVED]
        weighted, e = matrix.columns * weight, np.empty((p, n))
        for a in range(p):
            system.solve(own, weighted[a], self.mode[:0], e[a])
        np.subtract(matrix.columns, e, out=e)
        weighted += e * bend
        first = np.flatnonzero(np.diff(matrix.level, prepend=-1))
        by_block = np.add.reduceat(e * (of_block * change), first, axis=1)
        hessian = weighted @ e.T - by_block @ by_block.T / 2
        return (hessian + hessian.T) / 2
