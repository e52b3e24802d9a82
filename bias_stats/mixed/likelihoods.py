"""Each family's outcome, as the per-row terms of Laplace's method and a place to start."""

from typing import Self

import numpy as np
from scipy import special

from bias_stats.mixed.kernels.families import BETA, BINOMIAL, COUNT, Outcome, RowTerms


class Likelihood:
    outcome: Outcome
    constant = 0.0  # the terms of the log-likelihood that hold no parameter
    can_separate = True
    # Under a model with an intercept alone:
    intercept: float
    information: float
    rho: float | None = None
    # At this dispersion the negative binomial is Poisson's distribution, to the last digit.
    least_rho = 1e-40

    def apart(self, rho: float) -> tuple[float, float]:
        """The terms of the log-likelihood that hold rho and no eta, and their derivative."""
        return 0.0, 0.0

    def rho_precision(self, rho: float, rows: RowTerms) -> tuple[float, float]:
        """As a `Point`'s precision, and the number of rows that tell about rho."""
        raise NotImplementedError

    def keep(self, rows: np.ndarray) -> Self:
        """Leave out the other rows, whose outcomes are certain, and so add nothing."""
        kind, data, gaps = self.outcome
        gaps = int(np.count_nonzero(rows >= data.shape[1] - gaps))
        self.outcome = Outcome(kind, data.take(rows, 1), gaps)
        return self

    def new_terms(self) -> RowTerms:
        kind, data, _ = self.outcome
        terms = RowTerms(*np.zeros((len(RowTerms._fields), data.shape[1])))
        return terms._replace(expected_weight=terms.weight) if kind == BINOMIAL else terms


class Binomial(Likelihood):
    def __init__(self, yes: np.ndarray, no: np.ndarray, offset: np.ndarray, gaps: int = 0) -> None:
        self.outcome = Outcome(BINOMIAL, np.array([yes, no]), gaps)
        events, others = yes.sum(), no.sum()
        self.intercept = np.log(events / others) - offset.sum() / len(offset)
        self.information = events * others / (events + others)


class Poisson(Likelihood):
    def __init__(self, y: np.ndarray, times: np.ndarray, offset: np.ndarray) -> None:
        self.outcome = Outcome(COUNT, np.array([y, times]))
        self.information, largest = times @ y, offset.max()
        self.intercept = np.log(self.information / (times @ np.exp(offset - largest))) - largest
        self.constant = -times @ special.gammaln(y + 1)


class NegativeBinomial(Poisson):
    def __init__(self, y: np.ndarray, times: np.ndarray, offset: np.ndarray) -> None:
        super().__init__(y, times, offset)
        mu = np.exp(self.intercept + offset)
        # The model will explain some of this excess.
        excess = times @ ((y - mu) ** 2 - y) / (times @ mu**2)
        self.rho = float(np.clip(excess / 3, 0.01, 1))
        self.least_rho = 1e-8 / max(y.max(), 1)
        self.information = times @ (mu / (1 + self.rho * mu))
        self._values, place = np.unique(y, return_inverse=True)
        self._times = np.bincount(place, times)

    def apart(self, rho: float) -> tuple[float, float]:
        value, by_rho = _rising(self._values, 1 / rho)
        return self._times @ value, self._times @ by_rho

    def rho_precision(self, rho: float, rows: RowTerms) -> tuple[float, float]:
        times, weight = self.outcome.data[1], rows.expected_weight
        n = times.sum()
        return np.sqrt(weight / times @ weight / n), n


def _rising(y: np.ndarray, theta: float) -> tuple[np.ndarray, np.ndarray]:
    """log Γ(y + θ) - log Γ(θ) - y log θ, and its derivative with respect to 1 / θ."""
    if theta < 200:
        value = special.gammaln(y + theta) - special.gammaln(theta) - y * np.log(theta)
        return value, theta * (y - theta * (special.digamma(y + theta) - special.digamma(theta)))
    # By Stirling's series, in which the large terms cancel exactly.
    z, logarithm = y + theta, np.log1p(y / theta)
    value = (z - 0.5) * logarithm - y + (1 / z - 1 / theta) / 12 - (z**-3 - theta**-3) / 360
    rest = y / (2 * theta * z) - (z**-2 - theta**-2) / 12 + (z**-4 - theta**-4) / 120
    return value, theta**2 * (y / theta - logarithm - rest)


class Beta(Likelihood):
    can_separate = False
    least_rho = 1e-14

    def __init__(self, y: np.ndarray, times: np.ndarray, offset: np.ndarray) -> None:
        self.outcome = Outcome(BETA, np.array([np.log(y), np.log1p(-y), times]))
        mean, self._n = y.sum() / len(y), times.sum()
        phi = max(len(y) * mean * (1 - mean) / ((y - mean) @ (y - mean)) - 1, 0.1)
        trigamma = special.zeta(2, [mean * phi, (1 - mean) * phi]).sum()
        self.intercept, self.rho = special.logit(mean) - offset.sum() / len(offset), 1 / phi
        self.information = self._n * (phi * mean * (1 - mean)) ** 2 * trigamma
        self.constant = -(self.outcome.data[:2] @ times).sum()

    def rho_precision(self, rho: float, rows: RowTerms) -> tuple[float, float]:
        return 1 / rho, self._n
