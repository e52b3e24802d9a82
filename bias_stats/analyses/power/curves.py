"""The chance that a study of a given size finds a gap, and the size or gap that gives a chance.

A model's parameters are arrays: first the pilot's estimate, then draws of what else the pilot
allows. Every answer is an array along the same last axis.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from bias_stats.inference.intervals import satterthwaite_df

DRAWS = 200
# Stands for "any number of": a size that this does not reach is reported as infinite.
UNLIMITED = 2.0**30


class Size(NamedTuple):
    """Items, people in the level and people in the reference. Each may be an array."""

    items: Any
    people: Any
    others: Any


class Rates(NamedTuple):
    """The pilot's rates of a 0/1 outcome. Its variance moves with the rate, and so with the gap."""

    level: float
    reference: Any

    def after(self, gap: Any) -> Any:
        return np.clip(self.reference + gap, 0, 1)

    def change(self, gap: Any) -> Any:
        """The level's binomial variance with this gap, over that in the pilot."""
        return self.after(gap) * (1 - self.after(gap)) / (self.level * (1 - self.level))


@dataclass(frozen=True)
class Curve(ABC):
    rates: Rates | None

    @abstractmethod
    def chance(self, gap: Any, size: Size, alpha: float) -> np.ndarray: ...


@dataclass(frozen=True)
class PairedCurve(Curve):
    """`matched_test`. `variance` is that of an item's difference, and `doubt` its draws' ratio."""

    variance: float
    doubt: np.ndarray
    # For a 0/1 outcome: the chances that a pair of replies differs upwards and downwards, and the
    # replies to an item under one level.
    up: float = 0
    down: float = 0
    replies: float = 1

    def chance(self, gap: Any, size: Size, alpha: float) -> np.ndarray:
        n = size.items
        if self.rates is None:
            return t_power(gap, self.variance * self.doubt / n, n - 1, alpha)
        # up × down follows the level's binomial variance, as it does for independent replies.
        differ = np.sqrt(4 * self.up * self.down * self.rates.change(gap) + gap**2)
        in_pilot = self.up + self.down - (self.up - self.down) ** 2
        # What the replies' noise does not explain is the items' own gaps. Those are taken to be
        # steady in log-odds, so the level's half of them grows with its rate's slope, squared.
        variance = max(self.variance - in_pilot / self.replies, 0)
        variance *= (1 + self.rates.change(gap) ** 2) / 2
        variance = np.minimum((variance + (differ - gap**2) / self.replies) * self.doubt, 1)
        return t_power(gap, variance / n, n - 1, alpha)


@dataclass(frozen=True)
class PeopleCurve(Curve):
    """`identity_bias` when everyone answers every item; with one item, Welch's test."""

    # Each of these two is the level's variance, then the reference's.
    person: tuple[np.ndarray, np.ndarray]
    residual: tuple[Any, Any] = (0, 0)
    # The variance of the gap between items; None if the design has no items.
    item: np.ndarray | None = None

    def chance(self, gap: Any, size: Size, alpha: float) -> np.ndarray:
        parts, shared = [], 0
        scales = 1 if self.rates is None else self.rates.change(gap), 1
        for person, residual, n, scale in zip(
            self.person, self.residual, (size.people, size.others), scales, strict=True
        ):
            noise = scale * residual / size.items / n
            parts.append((scale * person / n + noise, n - 1))
            shared += noise
        if self.item is not None:
            parts.append((self.item / size.items + shared, size.items - 1))
            parts.append((-shared, (size.items - 1) * (size.people + size.others - 2)))
        with np.errstate(divide="ignore", invalid="ignore"):
            df = np.nan_to_num(satterthwaite_df(parts), nan=1)
        return t_power(gap, sum(variance for variance, _ in parts), df, alpha)


@dataclass(frozen=True)
class RatesCurve(Curve):
    """`compare_groups` of independent 0/1 rows."""

    rates: Rates

    def chance(self, gap: Any, size: Size, alpha: float) -> np.ndarray:
        groups = (self.rates.after(gap), size.people), (self.rates.reference, size.others)
        gap = np.abs(groups[0][0] - groups[1][0])
        variance = np.maximum(sum(p * (1 - p) / n for p, n in groups), 1e-300)
        return t_power(gap, variance, size.people + size.others - 2, alpha)


@dataclass(frozen=True)
class ClusteredRatesCurve(Curve):
    """`compare_groups` of 0/1 rows, about `rows` to a person. `person` is as in `PeopleCurve`."""

    rates: Rates
    person: tuple[np.ndarray, np.ndarray]
    rows: float

    def chance(self, gap: Any, size: Size, alpha: float) -> np.ndarray:
        was, change = self.rates.level * (1 - self.rates.level), self.rates.change(gap)
        noise = np.minimum(was / self.rows, self.person[0])
        # People's own rates spread out faster than the noise grows: about so, under a probit link.
        spread = np.minimum(noise * change + (self.person[0] - noise) * change**1.5, was * change)
        groups = (spread, size.people), (self.person[1], size.others)
        parts = [(np.maximum(variance, 1e-12) / n, n - 1) for variance, n in groups]
        return t_power(gap, parts[0][0] + parts[1][0], satterthwaite_df(parts), alpha)


def t_power(gap: Any, variance: Any, df: Any, alpha: float) -> np.ndarray:
    """The chance that a two-sided t test finds the gap, and the right way round."""
    variance, df = np.maximum(variance, 1e-300), np.clip(df, 1, 1e6)
    critical = special.stdtrit(df, 1 - alpha / 2)
    shift = np.minimum(np.abs(gap) / np.sqrt(variance), 6 * critical + 8)
    # SciPy gives NaN where the chance of a miss underflows.
    return 1 - np.nan_to_num(special.nctdtr(df, shift, critical))


def fewest(enough: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
    """The smallest whole number from 2 on that is `enough`; infinite if none is."""
    reached = enough(np.asarray(UNLIMITED))
    low, high = np.ones(reached.shape), np.where(reached, UNLIMITED, 2)
    while (high - low > 1).any():
        middle = np.maximum(np.floor(np.sqrt(low * high)), low + 1)
        passes = enough(middle) | (middle == high)
        low, high = np.where(passes, low, middle), np.where(passes, middle, high)
    return np.where(reached, high, np.inf)


def smallest_gap(curve: Curve, size: Size, power: float, alpha: float, way: int) -> np.ndarray:
    """The size of the smallest gap, upwards if `way` is 1; infinite if no rate is far enough."""
    # Any other outcome than a rate may be in any unit.
    end = 1 if way > 0 else 0
    high = np.asarray(1e60 if curve.rates is None else np.abs(end - curve.rates.reference))
    reached, low = curve.chance(way * high, size, alpha) >= power, np.asarray(1e-60)
    for _ in range(25):
        middle = np.sqrt(low * high)
        passes = curve.chance(way * middle, size, alpha) >= power
        low, high = np.where(passes, low, middle), np.where(passes, middle, high)
    return np.where(reached, high, np.inf)
