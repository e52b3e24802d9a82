"""Each family's outcome, as the per-row terms of Laplace's method and a place to start."""

from abc import ABC, abstractmethod
from typing import Self

import numpy as np
from scipy import special

from bias_stats.mixed.kernels.families import RowTerms, beta_terms, binomial_terms, count_terms

# At this dispersion the negative binomial is Poisson's distribution, to the last digit.
POISSON = 1e-40


class Likelihood(ABC):
    """`data` has a column for each row."""

    constant = 0.0  # the terms of the log-likelihood that hold no parameter
    can_separate = True
    # Under a model with an intercept alone:
    intercept: float
    information: float
    rho: float | None = None
    least_rho = 0.0

    def __init__(self, data: np.ndarray) -> None:
        self.data = data

    @abstractmethod
    def terms(self, eta: np.ndarray, rho: float, out: RowTerms) -> tuple[float, float]:
        """Fill `out`, and return the sums of l and of dl / d rho."""

    def rho_precision(self, rho: float, rows: RowTerms) -> tuple[float, float]:
        """As a `Point`'s precision, and the number of rows that tell about rho."""
        raise NotImplementedError

    def keep(self, rows: np.ndarray) -> Self:
        """Leave out the other rows, whose outcomes are certain, and so add nothing."""
        self.data = self.data.take(rows, 1)
        return self

    def new_terms(self) -> RowTerms:
        return RowTerms(*np.zeros((len(RowTerms._fields), self.data.shape[1])))


class Binomial(Likelihood):
    def __init__(self, yes: np.ndarray, no: np.ndarray, offset: np.ndarray) -> None:
        super().__init__(np.array([yes, no]))
        events, others = yes.sum(), no.sum()
        self.intercept = np.log(events / others) - offset.mean()
        self.information = events * others / (events + others)

    def terms(self, eta: np.ndarray, rho: float, out: RowTerms) -> tuple[float, float]:
        return binomial_terms(self.data[0], self.data[1], eta, out), 0.0

    def new_terms(self) -> RowTerms:
        terms = super().new_terms()
        return terms._replace(expected_weight=terms.weight)


class Ordinal(Binomial):
    """Binomial rows, and then `gaps` rows for the distances between thresholds (`ordinal.py`)."""

    gaps = 0

    def terms(self, eta: np.ndarray, rho: float, out: RowTerms) -> tuple[float, float]:
        n = len(eta) - self.gaps
        gap, times = eta[n:], self.data[0, n:]
        if self.gaps and gap.min() <= 0:
            return -np.inf, 0.0
        odds = 1 / np.expm1(np.minimum(gap, 200))
        out.score[n:], out.weight[n:] = times * odds, times * odds * (1 + odds)
        total = binomial_terms(self.data[0], self.data[1], eta[:n], out)
        return total - times @ np.log1p(odds), 0.0

    def keep(self, rows: np.ndarray) -> Self:
        self.gaps = np.count_nonzero(rows >= self.data.shape[1] - self.gaps)
        return super().keep(rows)


class Poisson(Likelihood):
    def __init__(self, y: np.ndarray, times: np.ndarray, offset: np.ndarray) -> None:
        super().__init__(np.array([y, times]))
        self.information, largest = times @ y, offset.max()
        self.intercept = np.log(self.information / (times @ np.exp(offset - largest))) - largest
        self.constant = -times @ special.gammaln(y + 1)

    def terms(self, eta: np.ndarray, rho: float, out: RowTerms) -> tuple[float, float]:
        return count_terms(self.data[0], self.data[1], eta, POISSON, out)[0], 0.0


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

    def terms(self, eta: np.ndarray, rho: float, out: RowTerms) -> tuple[float, float]:
        total, by_rho = count_terms(self.data[0], self.data[1], eta, rho, out)
        rising, rising_by_rho = _rising(self._values, 1 / rho)
        return total + self._times @ rising, by_rho + self._times @ rising_by_rho

    def rho_precision(self, rho: float, rows: RowTerms) -> tuple[float, float]:
        times, weight = self.data[1], rows.expected_weight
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
        super().__init__(np.array([np.log(y), np.log1p(-y), times]))
        mean, self._n = y.mean(), times.sum()
        phi = max(mean * (1 - mean) / y.var() - 1, 0.1)
        trigamma = special.zeta(2, [mean * phi, (1 - mean) * phi]).sum()
        self.intercept, self.rho = special.logit(mean) - offset.mean(), 1 / phi
        self.information = self._n * (phi * mean * (1 - mean)) ** 2 * trigamma
        self.constant = -(self.data[:2] @ times).sum()

    def terms(self, eta: np.ndarray, rho: float, out: RowTerms) -> tuple[float, float]:
        return beta_terms(self.data[0], self.data[1], self.data[2], eta, rho, out)

    def rho_precision(self, rho: float, rows: RowTerms) -> tuple[float, float]:
        return 1 / rho, self._n
