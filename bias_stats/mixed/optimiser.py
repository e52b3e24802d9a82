"""Fisher's scoring within the cone, which BFGS corrects as it goes.

Each step is worked out in coordinates where the guess at the Hessian is the identity. They are in
standard errors, and the cone is the same in them.
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from bias_stats.mixed.cone import Cone, eigen
from bias_stats.mixed.kernels.secant import update
from bias_stats.mixed.objective import EXACT_MODE, ROUGH_MODE, Model, Point

MOST_ITERATIONS = 200
ROUNDING, SMALL = 1e-7, 1e-3
# What one step may do to a variance, as a share of it and a level's sampling variance together.
MOST_FALL, MOST_RISE = 0.95, 100.0
# A step beyond these says little about the curvature at its end.
LONG_FALL, LONG_RISE = 0.6, 1.5


class Frame(NamedTuple):
    """A change in x is `back` times a change in standard errors, and `root` undoes that."""

    root: np.ndarray
    back: np.ndarray


class Search(NamedTuple):
    x: np.ndarray
    point: Point
    frame: Frame
    iterations: int


def frame_at(model: Model, point: Point, fixed_from: Frame | None = None) -> Frame:
    """The model is at the point. The fixed effects' part may be that of an earlier frame."""
    cone, size = model.cone, len(point.gradient)
    if fixed_from is None:
        root, back = np.zeros((2, size, size))
        if size > cone.end:
            root[cone.end :, cone.end :] = fixed = model.fixed_root()
            back[cone.end :, cone.end :] = lapack.dtrtri(fixed)[0]
    else:
        root, back = fixed_from.root.copy(), fixed_from.back.copy()
    sharp, scalars = point.precision * point.size, slice(0, cone.scalars * (size + 1), size + 1)
    root.ravel()[scalars], back.ravel()[scalars] = sharp[: cone.scalars], 1 / sharp[: cone.scalars]
    for at, shape in cone.matrices:
        values, vectors = eigen(shape.matrix(sharp[at]))
        values = np.sqrt(np.maximum(np.abs(values), 1e-12 * np.abs(values).max()))
        root[at, at] = shape.congruence(vectors * values @ vectors.T)
        back[at, at] = shape.congruence(vectors / values @ vectors.T)
    return Frame(root, back)


def minimise(
    model: Model, x: np.ndarray, enough: float, short: float, hessian: np.ndarray | None
) -> Search:
    """Search until the decrement is below `enough`, or is small and the step changes no variance
    by the share `short`. Leave the model there.

    The caller judges convergence, from the exact Hessian.
    """
    cone, identity = model.cone, np.eye(len(x))
    tolerance = EXACT_MODE if model.is_exact or hessian is not None else ROUGH_MODE
    point, frame = model.evaluate(x, tolerance), Frame(identity, identity)
    model.check(x, point)
    if not (len(x) and point.value < np.inf):
        return Search(x, point, frame, 0)
    frame, hessian = frame_at(model, point), identity.copy() if hessian is None else hessian
    room = np.empty((5, len(x)))
    iteration = restarts = 0
    while iteration < MOST_ITERATIONS and restarts < 3 and point.value < np.inf:
        gradient = point.gradient @ frame.back
        step = _step(cone, hessian, gradient, frame.root @ x)
        decrement, changes = -(gradient @ step), cone.variances(step[: cone.end] / point.size)
        fall, rise = -min([0.0, *changes]), max([0.0, *changes])
        if decrement < enough or (decrement < SMALL and max(fall, rise) < short):
            if tolerance <= EXACT_MODE:
                break
            tolerance = EXACT_MODE
            point = model.evaluate(x, tolerance)
            continue

        iteration += 1
        if not model.is_exact:
            # The mode needs to be only a little more accurate than x is.
            tolerance = (
                EXACT_MODE
                if decrement < (0.2 if short else 3e-3)
                else min(ROUGH_MODE, decrement / 100)
            )
        move = frame.back @ step
        length = 1 / max(1, fall / MOST_FALL, rise / MOST_RISE)
        while length * decrement > enough / 100 and length > 1e-9:
            trial_x = x + length * move
            trial = model.evaluate(trial_x, tolerance)
            if trial.value < point.value + ROUNDING + 1e-13 * abs(point.value):
                break
            length /= 3
        else:
            restarts, tolerance, hessian = restarts + 1, EXACT_MODE, identity.copy()
            if (point := model.evaluate(x, tolerance)).value < np.inf:
                frame = frame_at(model, point)
            continue

        model.check(trial_x, trial)
        if length * fall > LONG_FALL or length * rise > LONG_RISE:
            new, hessian = frame_at(model, trial), identity.copy()
        else:
            new = frame_at(model, trial, frame)
            update(hessian, step, length, trial.gradient - point.gradient, *frame, *new, room)
        x, point, frame = trial_x, trial, new
    return Search(x, point, frame, iteration)


def _step(cone: Cone, hessian: np.ndarray, gradient: np.ndarray, x: np.ndarray) -> np.ndarray:
    """The step that minimises the quadratic model within the cone.

    Its end is the projection p of some v, at which the model's gradient is p - v. Newton's method
    finds that v. For variances alone this is the method of active sets.
    """
    _, step, failed = lapack.dposv(hessian, -gradient)
    if not failed and cone.contains(x + step):
        return step
    v, identity = x - gradient, np.eye(len(x))
    for _ in range(20):
        projected, root = cone.project(v)
        step = projected - x
        miss = gradient + hessian @ step + v - projected
        if miss @ miss <= 1e-4 * (step @ step) + 1e-24:
            return step
        _, _, change, failed = lapack.dgesv((hessian - identity) @ root @ root + identity, miss)
        if failed:
            break
        v = v - change
    return cone.project(x - gradient / np.abs(hessian).sum(axis=0).max())[0] - x
