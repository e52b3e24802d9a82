"""What a pilot says about the variation that the next study will meet, and how surely."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse, special
from scipy.sparse.linalg import lsqr

from bias_stats.analyses.power.curves import (
    DRAWS,
    ClusteredRatesCurve,
    Curve,
    PairedCurve,
    PeopleCurve,
    Rates,
    RatesCurve,
    Size,
)
from bias_stats.mixed.names import Status

FEWEST_UNITS = 3


class Pilot(NamedTuple):
    size: Size
    gap: float
    # None if the pilot cannot support a plan. `status` and `why` then say why not.
    curve: Curve | None = None
    status: Status = "ok"
    why: str = ""


def _quantiles(stream: int) -> np.ndarray:
    """Evenly spread chances, in an order that is fixed for each stream and differs between them."""
    return (np.random.default_rng(stream).permutation(DRAWS) + 0.5) / DRAWS


def _doubt(values: np.ndarray, stream: int, df: float | None = None) -> np.ndarray:
    """1, then draws of a true variance over its estimate. Heavy tails lower the χ²'s df."""
    n, squares = len(values), (values - values.mean()) ** 2
    kurtosis = np.mean((squares / squares.mean()) ** 2) if squares.any() else n
    df = df or n - 1
    df = np.clip(2 * df / max(kurtosis - 1, 2), min(2, df), df)
    return np.concatenate([[1], df / special.chdtri(df, _quantiles(stream))])


def _rates(one: pd.Series, other: pd.Series) -> Rates:
    """A group with no events, or only events, is given half a row of the other kind."""
    return Rates(*(np.clip(y.mean(), 0.5 / len(y), 1 - 0.5 / len(y)) for y in (one, other)))


def _too_few(size: Size, gap: float, units: str) -> Pilot:
    return Pilot(size, gap, None, "not_estimable", f"it needs {FEWEST_UNITS} or more {units}.")


def _no_spread(size: Size, gap: float) -> Pilot:
    return Pilot(size, gap, None, "constant", "nothing varies in it, so it cannot show the noise.")


def matched_pilot(one: pd.Series, other: pd.Series, noise: float, replies: float | None) -> Pilot:
    """From two levels' cells, indexed by item. `replies` to a cell are given for a 0/1 outcome."""
    both = one.notna() & other.notna()
    one, other = one[both], other[both]
    gaps = (one - other).groupby(level=0).mean()
    size, gap = Size(len(gaps), np.nan, np.nan), gaps.mean()
    if len(gaps) < FEWEST_UNITS:
        units = "items under both levels. If each item belongs to one group, name it as subject="
        return _too_few(size, gap, units)
    doubt = _doubt(gaps.to_numpy(), 0)
    if replies is None:
        if np.ptp(gaps) <= noise:
            return _no_spread(size, gap)
        return Pilot(size, gap, PairedCurve(None, gaps.var(), doubt))
    up, down = (
        max((x * (1 - y)).mean(), 0.5 / len(one) / replies) for x, y in [(one, other), (other, one)]
    )
    replies *= len(one) / len(gaps)
    curve = PairedCurve(_rates(one, other), gaps.var(), doubt, up, down, replies)
    return Pilot(size, gap, curve)


def unmatched_pilot(
    one: pd.Series, other: pd.Series, noise: float, *, is_rate: bool, rows: float
) -> Pilot:
    """From one value for each independent row, or for each person, who has about `rows`."""
    size, gap = Size(1, len(one), len(other)), one.mean() - other.mean()
    if min(len(one), len(other)) < FEWEST_UNITS:
        return _too_few(size, gap, "people or rows in each group")
    rates = _rates(one, other) if is_rate else None
    if rates and all(y.isin([0, 1]).all() for y in (one, other)):
        events = other.sum()
        drawn = special.betaincinv(events + 0.5, len(other) - events + 0.5, _quantiles(0))
        return Pilot(size, gap, RatesCurve(Rates(rates.level, np.append(rates.reference, drawn))))
    if max(np.ptp(one), np.ptp(other)) <= noise:
        return _no_spread(size, gap)
    level, reference = (y.var() * _doubt(y.to_numpy(), k) for k, y in enumerate((one, other)))
    if rates:
        return Pilot(size, gap, ClusteredRatesCurve(rates, (level, reference), rows))
    return Pilot(size, gap, PeopleCurve(None, (level, reference)))


class _Group(NamedTuple):
    person: np.ndarray
    residual: np.ndarray
    # Each item's mean, and the variance that the residuals give it.
    means: pd.Series
    noise: pd.Series


def _two_way(cells: pd.Series, stream: int) -> _Group | None:
    """Variance components by the method of moments, from cells indexed by person and item."""
    (person, _), (item, items) = (pd.factorize(cells.index.get_level_values(k)) for k in (0, 1))
    counts = np.bincount(person), np.bincount(item)
    people, y = len(counts[0]), cells.to_numpy()
    if (df := len(y) - people - len(items) + 1) < FEWEST_UNITS:
        return None
    blocks = [
        sparse.csr_array((n[code] ** -0.5, (np.arange(len(y)), code)))
        for n, code in zip(counts, (person, item), strict=True)
    ]
    effects = lsqr(sparse.hstack(blocks, "csr"), y - y.mean(), atol=1e-12, btol=1e-12)[0]
    own, theirs = np.split(effects / np.sqrt(np.concatenate(counts)), [people])
    residuals = y - y.mean() - own[person] - theirs[item]
    residual = np.sum(residuals**2) / df * _doubt(residuals, stream, df)
    between = own.var(ddof=1) * _doubt(own, stream + 1) - residual * np.mean(1 / counts[0])
    means = pd.Series(y.mean() + own.mean() + theirs, items)
    return _Group(between.clip(0), residual, means, pd.Series(1 / counts[1], items))


def crossed_pilot(one: pd.Series, other: pd.Series, noise: float, *, is_rate: bool) -> Pilot:
    """From each group's mean for each person and item."""
    shared = one.index.unique(1).intersection(other.index.unique(1)).sort_values()
    size = Size(len(shared), len(one.index.unique(0)), len(other.index.unique(0)))
    gap = one.mean() - other.mean()
    if min(size) < FEWEST_UNITS:
        return _too_few(size, gap, "people in each group, and as many items that both answered")
    level, reference = _two_way(one, 0), _two_way(other, 2)
    if level is None or reference is None:
        why = "few people answered several items. With one row a person, leave out item=."
        return Pilot(size, gap, None, "not_estimable", why)
    gaps = (level.means - reference.means)[shared].to_numpy()
    within = sum(group.residual * group.noise[shared].mean() for group in (level, reference))
    item = (gaps.var(ddof=1) * _doubt(gaps, 4) - within).clip(0)
    person, residual = (level.person, reference.person), (level.residual, reference.residual)
    if max(part[0] for part in (item, *person, *residual)) <= max(noise, 1e-9 * np.ptp(one)) ** 2:
        return _no_spread(size, gaps.mean())
    rates = _rates(one, other) if is_rate else None
    return Pilot(size, gaps.mean(), PeopleCurve(rates, person, residual, item))
