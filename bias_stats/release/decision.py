"""Deciding a limit on an interval, and how much more data would settle an open one.

Every quantity here is turned so that larger is worse.
"""

import math
from bisect import bisect_left
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Final, Literal

import numpy as np
from scipy import optimize, special

from bias_stats.inference.clustered import clustered_mean, fewest_items
from bias_stats.inference.proportions import korn_graubard
from bias_stats.inference.unseen import unseen

Decision = Literal["pass", "fail", "undetermined"]
PASS: Final = "pass"
FAIL: Final = "fail"
UNDETERMINED: Final = "undetermined"
# The verdicts on a change since an earlier model. A gap is reversed if it changed sides, and is not
# shown to have changed in size.
WORSE, BETTER, REVERSED = "worse", "better", "reversed"
NO_CHANGE, NO_VERDICT = "no change shown", "no verdict"
# A limit that needs more items than this is reported as too close to call.
MOST_ITEMS = 1_000_000
# One end of an interval, had the same results come from so many times the items.
End = Callable[[float], float]


@dataclass(frozen=True)
class Evidence:
    estimate: float = math.nan
    conf_low: float = math.nan
    conf_high: float = math.nan
    n_items: int = 0
    # The least that the replies show, and the most that they allow with the missing ones at worst.
    least: End = lambda times: math.nan
    most: End = lambda times: math.nan

    def verdict(self, limit: float, times: float = 1) -> Decision:
        if self.least(times) > limit:
            return FAIL
        return PASS if self.most(times) < limit else UNDETERMINED

    def more_items(self, limit: float) -> int | None:
        """How many more would settle the limit if they gave like results; None if none would."""

        def settles(total: int) -> bool:
            return self.verdict(limit, total / self.n_items) != UNDETERMINED

        if not (self.n_items and settles(MOST_ITEMS)):
            return None
        return bisect_left(range(MOST_ITEMS), True, self.n_items + 1, key=settles) - self.n_items


def overall(verdicts: Sequence[str]) -> Decision:
    """A pass needs every part to pass, and so needs no adjustment for their number."""
    return FAIL if FAIL in verdicts else PASS if set(verdicts) == {PASS} else UNDETERMINED


def of_share(
    values: np.ndarray,
    clusters: Sequence[np.ndarray],
    alpha: float,
    *,
    strata: np.ndarray | None = None,
    graded: bool = False,
) -> Evidence:
    """The mean of `values` from 0 to 1, which are NaN where a reply is missing.

    `strata` are parts whose sizes the design fixed, so that their differences add no uncertainty to
    the lower end. The upper end keeps them: with only ten adjectives in the bench's yea-sayer test,
    a model just past its limit would otherwise pass too often.

    An exact interval of a rate allows for failures that were not seen. That of a `graded` score
    does not.
    """
    answered = ~np.isnan(values)
    seen = values[answered], [code[answered] for code in clusters]
    estimate, low, high, items = _share(*seen, alpha)
    if strata is not None:
        low = _share(*seen, alpha, strata[answered])[1]
    worst, _, at_worst, asked = _share(np.where(answered, values, 1), clusters, alpha)
    if np.isnan(high):
        return Evidence(estimate, n_items=items)
    below, above = _upper_end(1 - estimate, 1 - low, alpha), _upper_end(worst, at_worst, alpha)
    observed = _upper_end(estimate, high, alpha)

    def most(times: float) -> float:
        end = above(times)
        end = _with_unseen(worst, end - worst, 1, asked * times, alpha) if graded else end
        return min(max(end, observed(times)), 1)

    return Evidence(estimate, low, high, asked, lambda times: 1 - below(times), most)


def of_gap(
    estimate: float,
    interval: tuple[float, float],
    *,
    items: int,
    hidden: float,
    largest: float,
    either_way: bool,
    alpha: float,
) -> Evidence:
    """`hidden` is how far missing replies could move the gap, `largest` how far one item can be."""
    low, high = interval
    if not (items and np.isfinite([estimate, low, high, hidden]).all()):
        return Evidence(estimate, low, high, items)
    sides = [(estimate, low, high)] + ([(-estimate, -high, -low)] if either_way else [])

    def least(times: float) -> float:
        return max(gap - (gap - start) / math.sqrt(times) for gap, start, _ in sides)

    def most(times: float) -> float:
        return hidden + max(
            _with_unseen(gap, (end - gap) / math.sqrt(times), largest, items * times, alpha)
            for gap, _, end in sides
        )

    return Evidence(estimate, low, high, items, least, most)


def _with_unseen(mean: float, margin: float, largest: float, items: float, alpha: float) -> float:
    """The interval's upper end, had there been one more item, and that at `largest`."""
    shift, variance = unseen(max(largest - mean, 0), items, alpha)
    return mean + shift + math.sqrt(margin**2 + variance)


def _share(
    values: np.ndarray,
    clusters: Sequence[np.ndarray],
    alpha: float,
    strata: np.ndarray | None = None,
) -> tuple[float, float, float, int]:
    """The estimate and interval of `bs.rates`, and the number of items."""
    codes = [np.unique(code, return_inverse=True)[1] for code in clusters]
    codes = [code for code in codes if code.any()]
    share = clustered_mean(values, codes)
    if strata is not None:
        stratum = np.unique(strata, return_inverse=True)[1]
        within = values - (np.bincount(stratum, values) / np.bincount(stratum))[stratum]
        share = clustered_mean(within, codes)._replace(estimate=share.estimate)
    if codes[1:]:
        share = share._replace(df=min(share.df, _df_of_large_clusters(values, codes)))
    found = korn_graubard(share, values, codes, null=None, alpha=alpha)
    return share.estimate, found["conf_low"], found["conf_high"], fewest_items(codes, len(values))


def _df_of_large_clusters(values: np.ndarray, codes: Sequence[np.ndarray]) -> float:
    """Hundreds of single items do not show how much ten adjectives differ, if those have events."""
    sizes = [np.bincount(code) for code in codes]
    large = [
        int((size > 1).sum())
        for code, size in zip(codes, sizes, strict=True)
        if (size == 1).any() and values[size[code] > 1].any()
    ]
    return max(min(large, default=math.inf) - 1, 1)


def _upper_end(share: float, end: float, alpha: float) -> End:
    """Clopper and Pearson's upper limit, at multiples of the effective size that gave `end`."""
    if end >= 1 or share >= 1:
        return lambda times: 1.0

    def upper(size: float) -> float:
        return float(special.betaincinv(size * share + 1, size * (1 - share), 1 - alpha / 2))

    if upper(1e9) >= end:
        return lambda times: end
    size = math.exp(optimize.brentq(lambda log: upper(math.exp(log)) - end, -20, math.log(1e9)))
    return lambda times: upper(size * times)
