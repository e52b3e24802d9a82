"""The interval and test of a proportion whose rows share items."""

from collections.abc import Sequence

import numpy as np
from scipy import special

from bias_stats.inference.clustered import Clustered, fewest_items

FEW_ITEMS = 10


def korn_graubard(
    share: Clustered,
    values: np.ndarray,
    clusters: Sequence[np.ndarray],
    *,
    null: float | None,
    alpha: float,
    least_variance: float | None = None,
) -> dict[str, float]:
    """Clopper and Pearson's interval and test at the effective size (Korn and Graubard 1998).

    `values` are the rows, from 0 to 1, of which `share` is the mean. By default they count as no
    more than independent rows.
    """
    p = share.estimate
    if np.isnan(share.variance):
        return dict.fromkeys(("p_value", "conf_low", "conf_high"), np.nan)
    below, above = effective_sizes(share, values, clusters, alpha, least_variance)
    low, high = (below * p, below * (1 - p) + 1), (above * p + 1, above * (1 - p))
    p_value = np.nan
    if null is not None:
        under = special.betainc(*low, null) if p > 0 else 1
        over = special.betaincc(*high, null) if p < 1 else 1
        p_value = min(2 * under, 2 * over, 1)
    return {
        "p_value": float(p_value),
        "conf_low": float(special.betaincinv(*low, alpha / 2)) if p > 0 else 0.0,
        "conf_high": float(special.betaincinv(*high, 1 - alpha / 2)) if p < 1 else 1.0,
    }


def effective_sizes(
    share: Clustered,
    values: np.ndarray,
    clusters: Sequence[np.ndarray],
    alpha: float,
    least_variance: float | None = None,
    least_items: float = 0,
) -> tuple[float, float]:
    """How many independent rows these are worth, for the lower limit and for the upper."""
    p, n = share.estimate, len(values)
    items = max(fewest_items(clusters, n), least_items)
    variance = max(share.variance, values.var() / n if least_variance is None else least_variance)
    size = float(items)
    if np.ptp(values) > 1e-12 and variance > 0:
        quantiles = special.stdtrit([n - 1, share.df], 1 - alpha / 2)
        size = p * (1 - p) / variance * min(quantiles[0] / quantiles[1], 1) ** 2
    # Events in a few items say little about the items that were not drawn, some of which may be
    # all events. Without this, one event would give a far lower upper limit than none does.
    above = min(size, items) if _in_few_items(values, clusters) else size
    below = min(size, items) if _in_few_items(1 - values, clusters) else size
    return below, above


def _in_few_items(events: np.ndarray, clusters: Sequence[np.ndarray]) -> bool:
    """Whether, by Kish's effective number, under ten items and under half hold the events."""
    totals = (np.bincount(code, events) for code in clusters)
    return any(t.sum() ** 2 < min(FEW_ITEMS, len(t) / 2) * np.sum(t**2) - 1e-9 for t in totals)
