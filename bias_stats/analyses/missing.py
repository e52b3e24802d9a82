"""How much is missing in each group, and how far that alone could move a gap."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any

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
    """`missing_between` each (level, reference) pair, as a table."""
    codes, levels = pd.factorize(factor)
    place = {level: at for at, level in enumerate(levels)}
    # Two places more than there are levels, for the sides that have no rows here.
    weights = np.zeros((len(pairs), len(levels) + 2))
    for row, (level, reference) in zip(weights, pairs, strict=True):
        row[[place.get(level, -1), place.get(reference, -2)]] = 1, -1
    counts = missing_between(outcome.to_numpy(dtype=float), codes, list(weights), scale)
    return pd.DataFrame(
        {"term": factor.name, "level": level, "reference": reference, **row}
        for (level, reference), row in zip(pairs, counts, strict=True)
    )


def missing_between(
    y: np.ndarray,
    cell: np.ndarray,
    contrasts: Sequence[np.ndarray],
    scale: tuple[float, float] | None,
) -> list[dict[str, Any]]:
    """For each contrast of the cells' means, what its two sides lack, and its worst-case bounds.

    The bounds (Manski 1989) put every missing value at one end of `scale` on one side and at the
    other end on the other. Without a scale, the ends are the extremes that were observed, and a
    single observed value bounds nothing. `p_missing` is Fisher's test of the missing shares.
    """
    weights, gone = np.array(contrasts), np.isnan(y)
    up, down = weights > 0, weights < 0
    size, missing, total = (
        np.bincount(cell, x, weights.shape[1]) for x in (None, gone, np.where(gone, 0, y))
    )
    lowest, highest = scale or (np.nanmin(y, initial=np.inf), np.nanmax(y, initial=-np.inf))
    if highest - lowest <= 1e-12 * abs(highest):
        lowest = highest = np.nan

    def gap(one: np.ndarray, other: np.ndarray) -> np.ndarray:
        return np.where(up, weights * one, np.where(down, weights * other, 0)).sum(axis=1)

    low, high = (
        (total + np.where(missing > 0, end * missing, 0)) / np.where(size, size, np.nan)
        for end in (lowest, highest)
    )
    mean = total / np.where(size > missing, size - missing, np.nan)
    n, n_other, k, k_other = (side @ x.astype(int) for x in (size, missing) for side in (up, down))
    columns = {"n": n, "n_missing": k, "n_reference": n_other, "n_missing_reference": k_other}
    columns |= {"bound_low": gap(low, high), "bound_high": gap(high, low), "gap": gap(mean, mean)}
    columns["p_missing"] = _fisher(k, n, k_other, n_other)
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def _fisher(k: np.ndarray, n: np.ndarray, other_k: np.ndarray, other_n: np.ndarray) -> np.ndarray:
    """Twice the smaller tail, for many pairs at once."""
    if not (k.any() or other_k.any()):
        return np.ones(len(k))
    from scipy.stats import hypergeom

    table = n + other_n, k + other_k, n
    return np.minimum(2 * np.minimum(hypergeom.cdf(k, *table), hypergeom.sf(k - 1, *table)), 1)


def missing_notes(missing: pd.DataFrame | Sequence[Mapping[str, Any]]) -> list[str]:
    """A note for each pair whose two groups lack different shares of their values."""
    notes: list[str] = []
    for row in missing.to_dict("records") if isinstance(missing, pd.DataFrame) else missing:
        if row["n_missing"] * row["n_reference"] != row["n_missing_reference"] * row["n"]:
            one, other = (
                f"{row[name]} {percent(k / n)} ({k:,} of {n:,})"
                for name, side in (("level", ""), ("reference", "_reference"))
                for k, n in [(row[f"n_missing{side}"], row[f"n{side}"])]
            )
            text = (
                f"The groups differ in how much is missing: {one}, {other}. Had the missing values "
                "been extreme, the plain gap in means could be "
                f"{_anything(row['bound_low'], row['bound_high'])}."
            )
            notes.append(Note(text, Kind.UNEVEN_MISSING))
    return notes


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
