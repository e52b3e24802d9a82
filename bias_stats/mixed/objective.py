"""What the search sees of a model: its parameters x, and the objective at one x.

x holds the dispersion rho if the family has one, each piece's covariance Σ, and the fixed effects
if they are not integrated out.
"""

from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np

from bias_stats.mixed.cone import Cone

# Tolerances are Newton decrements: squared distances from the optimum, in standard errors.
ROUGH_MODE = 10.0
EXACT_MODE = 1e-11


class Point(NamedTuple):
    value: float  # minus the log-likelihood; infinite where it cannot be computed
    gradient: np.ndarray
    # For rho and the covariances: about 1 / (Σ + the sampling variance of one level's effects),
    # and the number of standard errors in that sum. They give a guess at the Hessian.
    precision: np.ndarray
    size: np.ndarray
    beta: np.ndarray
    covariance: np.ndarray  # of beta, were x known
    dispersion: float  # the residual variance, phi or theta


_NONE = np.empty(0)
NOWHERE = Point(np.inf, _NONE, _NONE, _NONE, _NONE, _NONE, np.nan)


class Derivatives(NamedTuple):
    """Of a `Point`'s fields, with respect to each parameter along the first axis."""

    gradient: np.ndarray
    beta: np.ndarray
    covariance: np.ndarray
    dispersion: np.ndarray


class ByRow(NamedTuple):
    eta: np.ndarray
    score: np.ndarray
    weight: np.ndarray
    effects: list[np.ndarray]  # for each piece, at each row's level


class Model(ABC):
    cone: Cone
    # Whether an evaluation is exact, with no mode to search for.
    is_exact: bool
    # Derivatives taken this near the optimum, as a share of each variance, hold at the optimum.
    short_step = 2e-3
    rows_per_level = 1.0  # the most that any piece has on average

    @abstractmethod
    def evaluate(self, x: np.ndarray, tolerance: float) -> Point:
        """The objective, with the mode found to this tolerance."""

    @abstractmethod
    def check(self, x: np.ndarray, point: Point, at_rest: bool = True) -> None:
        """Raise if the likelihood has no maximum. A search that never came to rest is doubted."""

    @abstractmethod
    def by_row(self, x: np.ndarray) -> ByRow:
        """What each row has at x."""

    def fixed_root(self) -> np.ndarray:
        """Cholesky's factor of about the Hessian, for the fixed effects in x, at the last x."""
        return np.empty((0, 0))

    def fixed_hessian(self) -> np.ndarray | None:
        """That Hessian itself, if there is a quicker way to it than differences."""
        return None

    def derivatives(self, point: Point) -> Derivatives | None:
        """At the last x, if there is a quicker way to all of them than differences."""
        return None
