"""The search's update of its Hessian."""

import numpy as np

from bias_stats.mixed.kernels.compiled import kernel, subroutine
from bias_stats.mixed.kernels.products import clear, dot


@subroutine
def _add(
    out: np.ndarray, multiple: float, matrix: np.ndarray, transposed: np.bool_, v: np.ndarray
) -> None:
    for a in range(len(out)):
        for b in range(len(out)):
            out[a] += multiple * (matrix[b, a] if transposed else matrix[a, b]) * v[b]


@kernel
def update(
    hessian: np.ndarray,
    step: np.ndarray,
    length: float,
    change: np.ndarray,
    root: np.ndarray,
    back: np.ndarray,
    new_root: np.ndarray,
    new_back: np.ndarray,
    room: np.ndarray,
) -> None:
    """BFGS after `length` times the step, given the `change` in x's gradient and the two frames.

    Scoring is exact in a balanced design, however long the step. So the update compares the steps
    that scoring would take at the two ends, and not the gradients. Powell's damping keeps the
    matrix positive definite.
    """
    plain, turned = np.bool_(False), np.bool_(True)  # as literals, each would compile apart
    pull, in_x, seen, taken, expected = room[0], room[1], room[2], room[3], room[4]
    for k in range(len(room)):
        clear(room[k])
    _add(pull, 1.0, hessian, plain, step)
    _add(change, -1.0, root, turned, pull)
    _add(seen, 1.0, new_back, turned, change)
    _add(in_x, 1.0, back, plain, pull)
    _add(seen, 1.0, new_root, plain, in_x)
    clear(in_x)
    _add(in_x, length, back, plain, step)
    _add(taken, 1.0, new_root, plain, in_x)
    _add(expected, 1.0, hessian, plain, taken)

    seen_along, expected_along = dot(seen, taken), dot(expected, taken)
    if not expected_along > 0:
        return
    if seen_along < 0.2 * expected_along:
        trust = 0.8 * expected_along / (expected_along - seen_along)
        for a in range(len(step)):
            seen[a] = trust * seen[a] + (1 - trust) * expected[a]
        seen_along = 0.2 * expected_along
    for a in range(len(step)):
        for b in range(len(step)):
            hessian[a, b] += seen[a] * seen[b] / seen_along
            hessian[a, b] -= expected[a] * expected[b] / expected_along
