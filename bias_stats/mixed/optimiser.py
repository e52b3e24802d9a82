"""BFGS within bounds, compiled once for Gaussian models and once for the others."""

from typing import Any, NamedTuple

import numpy as np
from numba.extending import overload

from bias_stats.mixed import cholesky, gaussian, laplace
from bias_stats.mixed.compiled import OPTIONS, kernel, subroutine
from bias_stats.mixed.objective import Point

Model = gaussian.Gaussian | laplace.Laplace

MOST_ITERATIONS = 200
# Tolerances are Newton decrements: squared distances from the optimum, in standard errors.
ROUGH_MODE = 10.0
EXACT_MODE = 1e-11
ROUNDING = 1e-7


class Bounds(NamedTuple):
    """For the leading parameters, which are logarithms of scales. The rest are free."""

    lower: np.ndarray
    upper: np.ndarray


def _evaluate(model: Model, x: np.ndarray, tolerance: float) -> Point:
    if isinstance(model, gaussian.Gaussian):
        return gaussian.evaluate(model, x, tolerance)
    return laplace.evaluate(model, x, tolerance)


@overload(_evaluate, jit_options=OPTIONS, strict=False)
def _choose_when_compiling(model: Any, x: Any, tolerance: Any) -> Any:
    return gaussian.evaluate if model.instance_class is gaussian.Gaussian else laplace.evaluate


@kernel
def evaluate(model: Model, x: np.ndarray, tolerance: float) -> Point:
    return _evaluate(model, x, tolerance)


@subroutine
def _newton_step(
    hessian: np.ndarray, gradient: np.ndarray, x: np.ndarray, bounds: Bounds
) -> tuple[np.ndarray, float]:
    """The step and its decrement. A parameter that is heading for a bound goes there alone."""
    root, step, held = hessian.copy(), np.empty(len(x)), np.zeros(len(x))
    for a in range(len(x)):
        step[a] = -gradient[a]
    for a in range(len(bounds.lower)):
        alone = x[a] - gradient[a] / hessian[a, a]
        if not bounds.lower[a] < alone < bounds.upper[a]:
            for b in range(len(x)):
                root[a, b] = root[b, a] = 0
            root[a, a] = hessian[a, a]
            held[a] = min(max(alone, bounds.lower[a]), bounds.upper[a]) == x[a]
    if not cholesky.factorise(root, len(x)):
        return step, np.nan
    cholesky.solve(root, step)
    decrement = 0.0
    for a in range(len(x)):
        step[a] *= 1 - held[a]
        decrement -= gradient[a] * step[a]
    return step, decrement


@subroutine
def _moved(x: np.ndarray, step: np.ndarray, length: float, bounds: Bounds) -> np.ndarray:
    """For a log-variance f is close to x + c exp(-x), whose minimum is log(1 + step) away."""
    result = np.empty(len(x))
    for a in range(len(x)):
        result[a] = x[a] + length * step[a]
    for a in range(len(bounds.lower)):
        free = x[a] + np.log1p(max(length * step[a], -0.95))
        result[a] = min(max(free, bounds.lower[a]), bounds.upper[a])
    return result


@subroutine
def _guess(hessian: np.ndarray, point: Point, scales: int) -> np.ndarray:
    result = hessian.copy()
    for a in range(scales):
        result[a, a] = point.curvature[a]
    return result


@subroutine
def _update(
    hessian: np.ndarray, old_x: np.ndarray, old: Point, new_x: np.ndarray, new: Point
) -> None:
    """The BFGS update, with Powell's damping to keep the matrix positive definite."""
    size = len(old_x)
    seen, expected = np.empty(size), np.zeros(size)
    seen_along = expected_along = 0.0
    for a in range(size):
        seen[a] = new.gradient[a] - old.gradient[a]
        for b in range(size):
            expected[a] += hessian[a, b] * (new_x[b] - old_x[b])
        seen_along += seen[a] * (new_x[a] - old_x[a])
        expected_along += expected[a] * (new_x[a] - old_x[a])
    if not expected_along > 0:
        return
    if seen_along < 0.2 * expected_along:
        trust = 0.8 * expected_along / (expected_along - seen_along)
        for a in range(size):
            seen[a] = trust * seen[a] + (1 - trust) * expected[a]
        seen_along = 0.2 * expected_along
    for a in range(size):
        for b in range(size):
            hessian[a, b] += seen[a] * seen[b] / seen_along
            hessian[a, b] -= expected[a] * expected[b] / expected_along


@kernel
def minimise(
    model: Model, x: np.ndarray, bounds: Bounds, fixed_hessian: np.ndarray, enough: float
) -> tuple[np.ndarray, Point, int]:
    """The optimum, the objective there and the number of steps. The model is left at it.

    `fixed_hessian` is a guess at the Hessian's block for the free parameters, with zeros around.
    The search ends when the decrement is below `enough`. The caller judges convergence, from the
    exact Hessian.
    """
    scales, tolerance = len(bounds.lower), ROUGH_MODE
    point = evaluate(model, x, tolerance)
    hessian = _guess(fixed_hessian, point, scales)
    iteration = restarts = 0
    while iteration < MOST_ITERATIONS and restarts < 3 and np.isfinite(point.value):
        step, decrement = _newton_step(hessian, point.gradient, x, bounds)
        if decrement < enough:
            if tolerance <= EXACT_MODE:
                break
            tolerance = EXACT_MODE
            point = evaluate(model, x, tolerance)
            continue

        iteration += 1
        # The mode needs to be only a little more accurate than x is.
        tolerance = EXACT_MODE if decrement < 3e-3 else min(ROUGH_MODE, decrement / 100)
        length, accepted, trial_x, trial = 1.0, False, x, point
        while not accepted and length * decrement > enough / 100 and length > 1e-9:
            trial_x = _moved(x, step, length, bounds)
            trial = evaluate(model, trial_x, tolerance)
            accepted = trial.value < point.value + ROUNDING
            length /= 3
        if not accepted:
            restarts, tolerance = restarts + 1, EXACT_MODE
            point = evaluate(model, x, tolerance)
            hessian = _guess(fixed_hessian, point, scales)
            continue

        # A long step says little about the curvature at its end.
        long_step = False
        for a in range(scales):
            long_step |= abs(trial_x[a] - x[a]) > 0.5
        if long_step and iteration <= 4:
            hessian = _guess(fixed_hessian, trial, scales)
        else:
            _update(hessian, x, point, trial_x, trial)
        x, point = trial_x, trial
    return x, point, iteration
