"""The gap between two rates when one of them rests on few events, or on none.

A standard error from the residuals is then far too small, or zero. Each rate gets Clopper and
Pearson's limits at its effective size instead, as in `rates`, and their distances from it add in
squares (Newcombe 1998 for a difference; Donner and Zou 2012 for a ratio).
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import optimize, special

from bias_stats.inference.clustered import clustered_mean, kish
from bias_stats.inference.proportions import FEW_ITEMS, effective_sizes

FEW_EVENTS = 10
# From this many clusters with events on, two groups together show how far events come in runs.
ENOUGH_CLUSTERS = 5
_FURTHEST_Z = 30


class Rate(NamedTuple):
    """A proportion, with its effective size for the lower limit and for the upper."""

    p: float
    below: float
    above: float

    def limits(self, tail: float) -> tuple[float, float]:
        p, below, above = self
        low = special.betaincinv(below * p, below * (1 - p) + 1, tail) if p > 0 else 0.0
        high = special.betainccinv(above * p + 1, above * (1 - p), tail) if p < 1 else 1.0
        return low, high


def has_few_events(values: np.ndarray, clusters: Sequence[np.ndarray]) -> bool:
    """Whether few of a group's 0/1 rows, or few of its clusters, hold the ones or the zeros."""
    events = (values, 1 - values)
    return any(x.sum() < FEW_EVENTS for x in events) or any(
        kish(np.bincount(code, x)) < min(FEW_ITEMS, kish(np.bincount(code)) / 2) - 1e-9
        for code in clusters
        for x in events
    )


def correlation(values: np.ndarray, clusters: Sequence[np.ndarray], alpha: float) -> float:
    """How alike two rows of a cluster are, in both groups together; 1 if too few events tell."""
    clusters = [pd.factorize(code)[0] for code in clusters]
    if np.ptp(values) == 0 or (mates := _cluster_size(clusters) - 1) <= 0:
        return 1.0
    held = min(kish(np.bincount(code, x)) for code in clusters for x in (values, 1 - values))
    if held < ENOUGH_CLUSTERS:
        return 1.0
    effect = clustered_mean(values, clusters).variance / (values.var() / len(values))
    effect *= (special.stdtrit(held, alpha / 2) / special.ndtri(alpha / 2)) ** 2
    return float(np.clip((effect - 1) / mates, 0, 1))


def _cluster_size(clusters: Sequence[np.ndarray]) -> float:
    """Of the average row's cluster, in the coarser clustering."""
    return max((len(code) / kish(np.bincount(code)) for code in clusters), default=1)


def rate_of(
    values: np.ndarray, clusters: Sequence[np.ndarray], alpha: float, inflation: float, alike: float
) -> Rate:
    """`inflation` is the factor by which the controls raise the gap's variance.

    Alone, a group whose events are in a few clusters counts as one row for each cluster. `alike`,
    the `correlation`, can show that it is worth more, though never more than its own spread says.
    """
    below = above = float(len(values))
    if clusters := [pd.factorize(code)[0] for code in clusters]:
        shown = len(values) / (1 + alike * (_cluster_size(clusters) - 1))
        share = clustered_mean(values, clusters)
        below, above = effective_sizes(share, values, clusters, alpha, least_items=shown)
    return Rate(values.mean(), below / inflation, above / inflation)


def rate_difference(one: Rate, other: Rate, shift: float, alpha: float) -> dict[str, float]:
    """`shift` is the part of the plain difference that the controls account for."""
    estimate = one.p - other.p - shift
    low = estimate - _margin(one, other, 1, alpha / 2)
    high = estimate + _margin(other, one, 1, alpha / 2)
    z = _z(one, other, 1, estimate) if estimate > 0 else -_z(other, one, 1, -estimate)
    return _columns(estimate, max(low, min(estimate, -1)), min(high, max(estimate, 1)), z, alpha)


def rate_ratio(one: Rate, other: Rate, factor: float, alpha: float) -> dict[str, float]:
    """`factor` is the plain ratio that the controls alone would give."""
    with np.errstate(divide="ignore", invalid="ignore"):
        estimate = np.divide(one.p, other.p)
        low, high = _lowest(one, other, alpha / 2), np.divide(1, _lowest(other, one, alpha / 2))
    gap = one.p - factor * other.p
    z = _z(one, other, factor, gap) if gap > 0 else -_z(other, one, 1 / factor, -gap / factor)
    return _columns(estimate / factor, low / factor, high / factor, z, alpha)


def _margin(one: Rate, other: Rate, times: float, tail: float) -> float:
    """How far below its estimate one − times × other may lie."""
    return np.hypot(one.p - one.limits(tail)[0], times * (other.limits(tail)[1] - other.p))


def _lowest(one: Rate, other: Rate, tail: float) -> float:
    """The ratio at which one − ratio × other equals its margin."""
    low, high = one.limits(tail)[0], other.limits(tail)[1]
    a, b, both = low * (2 * one.p - low), high * (2 * other.p - high), one.p * other.p
    return a / (both + np.sqrt(max(both**2 - a * b, 0))) if a > 0 else 0.0


def _z(one: Rate, other: Rate, times: float, gap: float) -> float:
    """The normal quantile at which the margin just equals the gap."""

    def excess(z: float) -> float:
        return gap - _margin(one, other, times, special.ndtr(-z))

    if excess(0) <= 1e-12:
        return 0.0
    # Doubling keeps the search out of the far tails, where the beta quantiles lose their digits.
    for high in (2, 4, 8, 16, _FURTHEST_Z):
        if excess(high) < 0:
            return optimize.brentq(excess, 0, high, xtol=1e-9)
    return _FURTHEST_Z


def _columns(estimate: float, low: float, high: float, z: float, alpha: float) -> dict[str, float]:
    """The standard error is the one that a normal interval of this width would have."""
    return {
        "estimate": estimate,
        "std_error": (high - low) / (2 * special.ndtri(1 - alpha / 2)),
        "statistic": z + 0.0,
        "df": np.inf,
        "p_value": 2 * special.ndtr(-abs(z)),
        "conf_low": low,
        "conf_high": high,
    }
