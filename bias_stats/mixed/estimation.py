"""From a start to the optimum, with the uncertainty of the parameters there."""

from typing import NamedTuple

import numpy as np

from bias_stats.mixed.cone import Cone, eigen
from bias_stats.mixed.names import Unfittable
from bias_stats.mixed.objective import EXACT_MODE, Derivatives, Model, Point
from bias_stats.mixed.optimiser import Search, minimise

# Newton decrements, which are squared distances from the optimum in standard errors.
QUICK_SEARCH, EXACT_SEARCH, FULL_SEARCH, NEAR_ENOUGH = 1e-5, 1e-7, 1e-10, 4e-3
MOST_SEARCHES = 4
# Relative to its expected curvature, a direction that bends less than this is a flat ridge.
FLAT = 1e-4


class Optimum(NamedTuple):
    x: np.ndarray
    point: Point
    iterations: int
    slopes: Derivatives  # in the coordinates of the search's frame
    x_covariance: np.ndarray  # in the same coordinates as `slopes`
    held: np.ndarray  # whether the boundary holds each parameter


def find_optimum(model: Model, x: np.ndarray) -> Optimum:
    """Search until one Newton step with the exact Hessian can do the rest, and take that step."""
    cone, hessian, iterations = model.cone, None, 0
    for attempt in range(MOST_SEARCHES):
        enough = FULL_SEARCH if attempt else EXACT_SEARCH if model.is_exact else QUICK_SEARCH
        short = model.short_step / 2 if enough == QUICK_SEARCH and len(x) == cone.end else 0.0
        search = minimise(model, x, enough, short, hessian)
        x, point, frame, steps = search
        iterations += steps
        if not point.value < np.inf:
            break
        slopes = _differentiate(model, search)
        if not len(x):
            return Optimum(x, point, 0, slopes, slopes.gradient, np.zeros(0, bool))
        if not np.isfinite(hessian := (slopes.gradient + slopes.gradient.T) / 2).all():
            break
        here, gradient = frame.root @ x, point.gradient @ frame.back
        end, x_covariance, decrement, held = _last_step(cone, hessian, gradient, here)
        step = end - here
        is_short = (np.abs(step[: cone.end]) < model.short_step * point.size).all()
        if decrement < NEAR_ENOUGH and (is_short or attempt):
            if is_short:
                x, point = frame.back @ end, _extrapolate(point, gradient, slopes, step)
            else:
                x[: cone.scalars] *= ~held[: cone.scalars]
            return Optimum(x, point, iterations, slopes, x_covariance, held)
        values, vectors = eigen(hessian)
        hessian = vectors * np.maximum(np.abs(values), 10 * FLAT) @ vectors.T
    model.check(x, point, at_rest=False)
    raise Unfittable("not_converged")


def _differentiate(model: Model, search: Search) -> Derivatives:
    """Unless the model knows better, by forward differences of what `evaluate` returns."""
    (x, point, frame, _), cone = search, model.cone
    if exact := model.derivatives(point):
        hessian, beta, covariance, dispersion = ((each.T @ frame.back).T for each in exact)
        return Derivatives(hessian @ frame.back, beta, covariance, dispersion)
    # The best step is the root of the gradient's error. That is the mode's error in a Laplace fit,
    # and otherwise rounding, which grows with the ratio of the variances.
    lengths = np.full(len(x), 1e-3)
    if model.is_exact:
        ratio = max([0, *cone.variances(x)]) * model.rows_per_level
        lengths = point.size * min(1e-6 + 3e-8 * ratio**0.5, 1e-2)
    else:
        lengths[: cone.end] = np.minimum(1e-3, 2e-4 * point.size)
    steps, known = cone.outward(len(x)) * lengths[:, None], model.fixed_hessian()
    moves = steps[: None if known is None else cone.end] @ frame.back.T
    p = len(point.beta)
    changes = np.zeros((len(x), len(x) + p + p * p + 1))

    def flat(at: Point) -> np.ndarray:
        return np.concatenate((at.gradient, at.beta, at.covariance.ravel(), (at.dispersion,)))

    here = flat(point)
    for k, move in enumerate(moves):
        near = model.evaluate(x + move, EXACT_MODE)
        changes[k] = flat(near) - here if near.value < np.inf else np.nan
    slopes = np.linalg.inv(steps) @ changes if cone.matrices else changes / lengths[:, None]
    hessian, beta = slopes[:, : len(x)] @ frame.back, slopes[:, len(x) : len(x) + p]
    if known is not None:
        fixed = slice(cone.end, None)
        hessian[fixed] = hessian[:, fixed].T
        back = frame.back[fixed, fixed]
        hessian[fixed, fixed], beta[fixed] = back.T @ known @ back, back.T
    return Derivatives(hessian, beta, slopes[:, len(x) + p : -1].reshape(-1, p, p), slopes[:, -1])


def _last_step(
    cone: Cone, hessian: np.ndarray, gradient: np.ndarray, x: np.ndarray
) -> tuple[np.ndarray, np.ndarray, float, np.ndarray]:
    """The end of Newton's step, the parameters' covariance, the decrement and `held`.

    The decrement is infinite at a saddle. On the boundary the covariance is that along it, which
    allows for its bend. A flat direction is left out, as in lmerTest: two variances of which only
    the sum is known make one.
    """
    identity, v = np.eye(len(x)), x - gradient
    projected, root = cone.project(v)
    excess = hessian - identity
    values, vectors = eigen(root @ excess @ root + identity)
    directions, firm = root @ vectors, values > FLAT
    covariance = directions * (firm / np.maximum(values, FLAT)) @ directions.T
    miss = excess @ (projected - x)
    end, root = cone.project(v - miss + excess @ (covariance @ miss))
    along_flat = (projected - x) @ vectors * ~firm
    decrement = abs(gradient @ (x - end)) + along_flat @ along_flat / FLAT
    held = root.diagonal() < 1
    return end, covariance, np.inf if values[0] < -100 * FLAT else decrement, held


def _extrapolate(
    point: Point, gradient: np.ndarray, slopes: Derivatives, step: np.ndarray
) -> Point:
    return point._replace(
        value=point.value + (gradient + step @ slopes.gradient / 2) @ step,
        beta=point.beta + step @ slopes.beta,
        covariance=point.covariance + slopes.covariance.T @ step,
        dispersion=point.dispersion + step @ slopes.dispersion,
    )
