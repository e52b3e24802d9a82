"""A Gaussian model's second derivatives, worked out where H is small enough to invert in full.

A parameter changes the covariance of u from I by Δ. With M = I - H^-1 for the random effects, and
F for the rows of H^-1 that belong to the fixed effects,

    ∂²f = -tr(M Δ M Δ*) / 2 + (Δu)' M (Δ*u) / σ² - (u'Δu)(u'Δ*u) / (2 ν σ⁴)
    ∂β = F Δ u,      ∂σ² = -u'Δu / ν,      ∂(H^-1)_ββ = F Δ F'

Under ML the M in the trace is that of a model whose fixed effects are known.
"""

from itertools import combinations_with_replacement

import numpy as np
from scipy.linalg import lapack

from bias_stats.mixed.kernels.system import System
from bias_stats.mixed.objective import Derivatives

MOST_COEFFICIENTS = 3000


def pays(system: System, parameters: int) -> bool:
    """Whether this is quicker than an evaluation for each parameter."""
    size, width = len(system.step), len(system.root)
    rows, slots = system.entries.value, len(system.slots.level) * len(system.block)
    evaluation = 0.8 * rows.size * len(rows) + 0.06 * width**3 + 0.05 * slots * width + 50_000
    cost = 0.03 * system.split * size * width + 5 * size**2 + 100_000 * len(system.pieces)
    return size <= MOST_COEFFICIENTS and cost < parameters * evaluation


def derivatives(
    system: System,
    mode: np.ndarray,
    changes: list[np.ndarray],
    sigma2: float,
    residual_df: int,
    reml: bool,
) -> Derivatives:
    """With respect to x. `changes` has, for each piece, the Δ of each of its parameters."""
    split, at, width = system.split, system.entries.penalised, len(system.root)
    levels, inverse, random = system.block.shape[2], system.inverse.rest, split + at
    g = np.zeros((split, width))
    g.reshape(-1, levels, width)[:, system.slots.level, system.slots.column] = system.factor.cross
    m, g_p = np.zeros((random, random)), g @ inverse
    m[:split, :split], m[:split, split:], m[split:, split:] = (
        -g_p @ g.T,
        g_p[:, :at],
        -inverse[:at, :at],
    )
    m[split:, :split] = g_p[:, :at].T
    for a, b in combinations_with_replacement(range(len(system.block)), 2):
        one, other = (k * levels + np.arange(levels) for k in (a, b))
        m[one, other] = m[other, one] = -system.block_inverse[a, b]
    m.ravel()[:: random + 1] = system.effective[:random]
    rest = lapack.dpotrs(system.root, np.eye(width)[:, at:])[0]
    fixed, known = np.concatenate([-g @ rest, rest[:at]]), rest[at:]

    # Each piece's coefficients, with the shape (copies, effects, levels).
    shapes = [(copies, size, count) for _, size, _, copies, count in system.pieces.tolist()]
    spans = [slice(row[2], row[2] + row[1] * row[3] * row[4]) for row in system.pieces.tolist()]
    ends = np.cumsum([0, *map(len, changes)])
    moved, traces, by_x = np.zeros((ends[-1], random)), np.empty((ends[-1],) * 2), []
    for k, (change, shape, span) in enumerate(zip(changes, shapes, spans, strict=True)):
        own = slice(ends[k], ends[k + 1])
        moved[own, span] = (change[:, None] @ mode[span].reshape(shape)).reshape(len(change), -1)
        f = fixed[span].reshape(*shape, -1).transpose(1, 3, 0, 2).reshape(shape[1] * len(known), -1)
        by_x.append(_contracted(change, f @ f.T))
        for j in range(k + 1):
            part = m[span, spans[j]].reshape(*shape, *shapes[j]).transpose(1, 4, 0, 2, 3, 5)
            part = part.reshape(shape[1] * shapes[j][1], -1)
            each = _contracted(change, part @ part.T).reshape(len(change), -1)
            other = slice(ends[j], ends[j + 1])
            traces[own, other] = each @ changes[j].reshape(len(changes[j]), -1).T
            traces[other, own] = traces[own, other].T

    beta, squares = moved @ fixed, moved @ mode[:random]
    quadratic = moved @ m @ moved.T - (0 if reml else beta @ np.linalg.solve(known, beta.T))
    hessian = (
        quadratic / sigma2 - (traces + np.outer(squares, squares) / residual_df / sigma2**2) / 2
    )
    dispersion = -squares / residual_df
    covariance = sigma2 * np.concatenate(by_x) + dispersion[:, None, None] * known
    return Derivatives(hessian, beta, covariance, dispersion)


def _contracted(change: np.ndarray, products: np.ndarray) -> np.ndarray:
    """Σ_ab Δ_ab products[(a, c), (b, d)], for each Δ."""
    count, size, _ = change.shape
    other = len(products) // size
    by_pair = products.reshape(size, other, size, other).transpose(0, 2, 1, 3)
    return (change.reshape(count, -1) @ by_pair.reshape(size * size, -1)).reshape(
        count, other, other
    )
