"""What the optimiser sees of a model: its parameters x, and the objective at one x.

x holds x_k = log(1 + v_k / unit_k) for each random term's variance v_k, then the beta family's
rho, then the fixed effects if they are not integrated out. `unit` is about the sampling variance
of one level's effect. So x_k = 0 is a variance of zero, and the objective is nearly convex in x_k.
"""

from typing import NamedTuple

import numpy as np

from bias_stats.mixed.compiled import subroutine

# Zero is this share of `unit`, so that the precision 1 / v stays finite.
NEARLY_ZERO = 1e-10


class Point(NamedTuple):
    value: float  # minus the log-likelihood; infinite where it cannot be computed
    gradient: np.ndarray
    curvature: np.ndarray  # a guess at the Hessian's diagonal, for the variances and rho
    beta: np.ndarray
    covariance: np.ndarray  # of beta, were x known
    dispersion: float  # the residual variance, or phi


@subroutine
def nowhere(parameters: int, fixed: int) -> Point:
    return Point(
        np.inf,
        np.zeros(parameters),
        np.ones(parameters),
        np.zeros(fixed),
        np.zeros((fixed, fixed)),
        np.nan,
    )


@subroutine
def variance_at(x: float, unit: float) -> float:
    return unit * (np.expm1(x) + NEARLY_ZERO)


@subroutine
def variance_slope(
    x: float, unit: float, levels: int, effective: float, squares: float
) -> tuple[float, float]:
    """The gradient and curvature for x_k, from df / d log(v) = (effective - squares / v) / 2."""
    v = variance_at(x, unit)
    log_v_by_x = unit * np.exp(x) / v
    curvature = (effective * log_v_by_x) ** 2 / (2 * levels)
    return (effective - squares / v) / 2 * log_v_by_x, max(curvature, 1e-6)
