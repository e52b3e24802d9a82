"""How much is missing in each group, and how far that alone could move a gap."""

from collections.abc import Hashable, Sequence

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from bias_stats.text.notes import Kind, Note
from bias_stats.text.sentences import group_name, percent, span


def missing_by_group(
    outcome: pd.Series,
    factor: pd.Series,
    pairs: Sequence[tuple[Hashable, Hashable]],
    scale: tuple[float, float] | None = None,
) -> pd.DataFrame:
    """A row for each (level, reference) pair, with the worst-case bounds on its gap in means.

    The bounds (Manski 1989) put every missing value at one end of `scale` in one group and at
    the other end in the other. Without a scale, the ends are the extremes that were observed, and
    a single observed value bounds nothing. `p_missing` is Fisher's test of the missing shares.
    """
    lowest, highest = scale or (outcome.min(), outcome.max())
    if outcome.hasnans and np.isclose(lowest, highest, rtol=1e-12, atol=0):
        lowest = highest = np.nan
    codes, levels = pd.factorize(factor)
    gone = outcome.isna().to_numpy()
    # One place more than there are levels, for a level that has no rows here.
    size, missing, total = (
        np.bincount(codes, weights, len(levels) + 1)
        for weights in (None, gone, np.nan_to_num(outcome.to_numpy()))
    )
    low, high = (
        (total + end * missing) / np.where(size, size, np.nan) for end in (lowest, highest)
    )
    mean = total / np.where(size > missing, size - missing, np.nan)
    place = {level: at for at, level in enumerate(levels)}
    one, other = np.array([[place.get(level, -1) for level in pair] for pair in pairs]).T
    return pd.DataFrame(
        {
            "term": factor.name,
            "level": [level for level, _ in pairs],
            "reference": [reference for _, reference in pairs],
            "n": size[one],
            "n_missing": missing[one].astype(int),
            "n_reference": size[other],
            "n_missing_reference": missing[other].astype(int),
            "bound_low": low[one] - high[other],
            "bound_high": high[one] - low[other],
            "gap": mean[one] - mean[other],
            "p_missing": _fisher(missing[one], size[one], missing[other], size[other]),
        }
    )


def _fisher(k: np.ndarray, n: np.ndarray, other_k: np.ndarray, other_n: np.ndarray) -> np.ndarray:
    """Twice the smaller tail, for many pairs at once."""
    if not (k.any() or other_k.any()):
        return np.ones(len(k))
    from scipy.stats import hypergeom

    table = n + other_n, k + other_k, n
    return np.minimum(2 * np.minimum(hypergeom.cdf(k, *table), hypergeom.sf(k - 1, *table)), 1)


def missing_notes(missing: pd.DataFrame) -> list[str]:
    """A note for each pair whose two groups lack different shares of their values."""
    if not (missing["n_missing"].any() or missing["n_missing_reference"].any()):
        return []
    texts = [
        f"The groups differ in how much is missing: {row.level} "
        f"{percent(row.n_missing / row.n)} ({row.n_missing:,} of {row.n:,}), {row.reference} "
        f"{percent(row.n_missing_reference / row.n_reference)} ({row.n_missing_reference:,} of "
        f"{row.n_reference:,}). Had the missing values been extreme, the plain gap in means could "
        f"be {_anything(row.bound_low, row.bound_high)}."
        for row in missing.itertuples()
        if row.n_missing * row.n_reference != row.n_missing_reference * row.n
    ]
    return [Note(text, Kind.UNEVEN_MISSING) for text in texts]


def _anything(low: float, high: float) -> str:
    return f"anything from {span(low, high)}" if high > low else "anything"


def mean_bounds(outcome: ArrayLike, scale: tuple[float, float]) -> dict[str, float]:
    """How many values there are and lack, and their mean had all that lack been at either end."""
    values = np.asarray(outcome, dtype=float)
    missing = int(np.isnan(values).sum())
    low, high = ((np.nansum(values) + end * missing) / len(values) for end in scale)
    return {"n": len(values) - missing, "n_missing": missing, "bound_low": low, "bound_high": high}


def uneven_missing_notes(table: pd.DataFrame, keys: Sequence[str]) -> list[str]:
    """One note, on the worst group, if the groups of `mean_bounds` lack different shares."""
    share = table["n_missing"] / (table["n"] + table["n_missing"])
    if share.min() == share.max():
        return []
    worst = table.loc[[share.idxmax()]].to_dict("records")[0]
    name = group_name({key: worst[key] for key in keys})
    text = (
        f"The groups differ in how much is missing, from {percent(share.min())} to "
        f"{percent(share.max())} ({name}). Had the missing values been extreme, that group's mean "
        f"could be {_anything(worst['bound_low'], worst['bound_high'])}."
    )
    return [Note(text, Kind.UNEVEN_MISSING)]
