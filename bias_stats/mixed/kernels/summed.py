"""The Gaussian likelihood for random intercepts, from sums that no evaluation has to renew.

All weights are 1, so levels of the largest term with the same number of rows n share d = n + 1 / v:

    S = within + Σ_n G_n / (n d v) + diag(1 / v_k),      G_n = Σ B_j B_j' over the levels of n rows.

The outcome is one more column of R. Coefficients are in the outcome's units, not scaled by Λ.
"""

import numpy as np

from bias_stats.mixed.kernels import lapack
from bias_stats.mixed.kernels.compiled import kernel
from bias_stats.mixed.kernels.lapack import LOWER


@kernel
def evaluate(
    size: np.ndarray,
    count: np.ndarray,
    products: np.ndarray,
    with_y: np.ndarray,
    ends: np.ndarray,
    integrated: int,
    residual_df: int,
    variance: np.ndarray,
    work: np.ndarray,
    mode: np.ndarray,
    covariance: np.ndarray,
    moments: np.ndarray,
) -> tuple[float, float]:
    """Returns log det H and σ², and fills in the last three arguments.

    `products` has each G_n and then `within`, both without the outcome, whose column is `with_y`.
    `ends` says where each term's columns of R end.
    """
    information, root, inverse = work[0], work[1], work[2]
    sizes, width, precision = len(size), len(mode), 1 / variance[0]
    random, squares, log_det = ends[len(ends) - 1], 0.0, 0.0
    for a in range(width):
        mode[a] = 0.0
        for b in range(width):
            information[a, b] = 0.0
    for g in range(sizes + 1):
        share = precision / (size[g] * (size[g] + precision)) if g < sizes else 1.0
        squares += share * with_y[g, width]
        for a in range(width):
            mode[a] += share * with_y[g, a]
            for b in range(width):
                information[a, b] += share * products[g, a, b]
    for a in range(width):
        inverse[0, a] = mode[a]
        for b in range(width):
            root[a, b] = information[a, b]
    for k in range(1, len(ends)):
        log_det += (ends[k] - ends[k - 1]) * np.log(variance[k])
        for a in range(ends[k - 1], ends[k]):
            root[a, a] += 1 / variance[k]
    if lapack.dpotrf((LOWER, width, root, width, 0)):
        return np.nan, np.nan
    lapack.dpotrs((LOWER, width, 1, root, width, mode, width, 0))
    for a in range(width):
        squares -= inverse[0, a] * mode[a]
        log_det += 2 * np.log(root[a, a]) * (a < integrated)
    sigma2 = squares / residual_df

    lapack.invert_leading(root, width, inverse)
    for a in range(width - random):
        for b in range(width - random):
            covariance[a, b] = sigma2 * inverse[random + a, random + b]
    if integrated < width:
        lapack.invert_leading(root, integrated, inverse)

    # A level's effect is B_j' (-mode, 1) / d, so the sum of squares is a trace with G_n as well.
    moments[0, 0] = moments[1, 0] = 0.0
    for g in range(sizes):
        with_inverse, with_mode, d = 0.0, with_y[g, width], size[g] + precision
        for a in range(width):
            along = 0.0
            for b in range(width):
                with_inverse += products[g, a, b] * inverse[a, b]
                along += products[g, a, b] * mode[b]
            with_mode += mode[a] * (along - 2 * with_y[g, a])
        log_det += count[g] * np.log(d * variance[0])
        moments[0, 0] += (count[g] * size[g] - precision / d * with_inverse) / d
        moments[1, 0] += precision * with_mode / (d * d)
    for k in range(1, len(ends)):
        moments[0, k] = moments[1, k] = 0.0
        for a in range(ends[k - 1], ends[k]):
            moments[1, k] += mode[a] ** 2 / variance[k]
            for b in range(width):
                moments[0, k] += inverse[a, b] * information[a, b]
    return log_det, sigma2
