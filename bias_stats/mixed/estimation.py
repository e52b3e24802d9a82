"""From a start to the optimum, with the uncertainty of the parameters there."""

from typing import NamedTuple

import numpy as np

from bias_stats.mixed.nested import evaluate, minimise
from bias_stats.mixed.objective import Point
from bias_stats.mixed.optimiser import EXACT_MODE
from bias_stats.mixed.starts import AnyGaussian, Start

# Newton decrements, which are squared distances from the optimum in standard errors.
QUICK_SEARCH, FULL_SEARCH, NEAR_ENOUGH = 1e-5, 1e-10, 1e-3
# Derivatives taken this near the optimum, in log-variance, hold at the optimum.
SHORT_STEP = 3e-3
# Relative to its expected curvature, a direction that bends less than this is a flat ridge.
FLAT = 1e-4


class Derivatives(NamedTuple):
    """With respect to each parameter in turn, along the first axis."""

    gradient: np.ndarray
    beta: np.ndarray
    covariance: np.ndarray
    dispersion: np.ndarray


class Optimum(NamedTuple):
    converged: bool
    x: np.ndarray
    point: Point
    iterations: int
    slopes: Derivatives
    x_covariance: np.ndarray


def find_optimum(start: Start) -> Optimum:
    """Search until one Newton step with the exact Hessian can do the rest, and take that step."""
    # Gaussian evaluations cost so little that stopping early gains nothing.
    is_cheap = isinstance(start.model, AnyGaussian)
    searches = [FULL_SEARCH] if is_cheap else [QUICK_SEARCH, FULL_SEARCH]
    x, steps, scales = start.x, 0, len(start.bounds.lower)
    for enough in searches:
        x, point, iterations = minimise(start.model, x, start.bounds, start.fixed_hessian, enough)
        steps += iterations
        slopes, x_covariance, decrement = _examine(start, x, point)
        converged = bool(np.isfinite(point.value) and decrement < NEAR_ENOUGH)
        step = -x_covariance @ point.gradient
        if converged and np.abs(step[:scales]).max() < SHORT_STEP:
            step[:scales] = np.maximum(step[:scales], start.bounds.lower - x[:scales])
            x, point = x + step, _extrapolate(point, slopes, step)
            break
    return Optimum(converged, x, point, steps, slopes, x_covariance)


def _examine(start: Start, x: np.ndarray, point: Point) -> tuple[Derivatives, np.ndarray, float]:
    """The derivatives at x, the covariance of the free parameters, and the decrement."""
    scales = len(start.bounds.lower)
    free = np.ones(len(x), bool)
    free[:scales] = x[:scales] > start.bounds.lower
    curvature = start.fixed_hessian.diagonal().copy()
    curvature[:scales] = point.curvature[:scales]
    # The best step is the root of the gradient's error. That is the mode's error in a Laplace fit,
    # and otherwise rounding, which grows with the ratio of the variances.
    steps = 1e-3 / np.sqrt(curvature)
    if isinstance(start.model, AnyGaussian):
        steps[:] = min(1e-6 + 3e-8 * np.exp(x.max() / 2), 1e-2)
    else:
        steps[:scales] = np.minimum(steps[:scales], 2e-4)
    slopes = _differentiate(start, x, point, steps, free)
    return slopes, *_invert(slopes.gradient, point.gradient, free / np.sqrt(curvature))


def _differentiate(
    start: Start, x: np.ndarray, point: Point, steps: np.ndarray, free: np.ndarray
) -> Derivatives:
    """Forward differences of what `evaluate` returns, which are zero for a parameter at a bound."""
    nearby, scales = [], len(start.bounds.lower)
    for k, moved in enumerate(x + np.diag(steps)):
        # Over so short a step in a fixed effect, the mode's derivative predicts it well enough.
        tolerance = EXACT_MODE if k < scales else np.inf
        nearby.append(evaluate(start.model, moved, tolerance) if free[k] else point)
    steps = np.where([np.isfinite(near.value) for near in nearby], steps, np.nan)

    def slope(name: str) -> np.ndarray:
        change = np.array([getattr(near, name) for near in nearby]) - getattr(point, name)
        return (change.T / steps).T

    return Derivatives(*map(slope, Derivatives._fields))


def _extrapolate(point: Point, slopes: Derivatives, step: np.ndarray) -> Point:
    return point._replace(
        value=point.value + point.gradient @ step / 2,
        beta=point.beta + step @ slopes.beta,
        covariance=point.covariance + slopes.covariance.T @ step,
        dispersion=point.dispersion + step @ slopes.dispersion,
    )


def _invert(
    hessian: np.ndarray, gradient: np.ndarray, scale: np.ndarray
) -> tuple[np.ndarray, float]:
    """The inverse Hessian, and Newton's decrement, which is infinite at a saddle.

    Parameters with a scale of zero are left out. So is a flat direction, such as two variances of
    which only the sum is known, as in lmerTest.
    """
    scaled = (hessian + hessian.T) * (scale / 2) * scale[:, None]
    if not np.isfinite(scaled).all():
        return scaled, np.inf
    values, vectors = np.linalg.eigh(scaled)
    if values[0] < -100 * FLAT:
        return scaled, np.inf
    directions, firm = vectors * scale[:, None], values > FLAT
    bent = np.maximum(values, FLAT)
    slopes = gradient @ directions
    return directions * (firm / bent) @ directions.T, slopes / bent @ slopes
