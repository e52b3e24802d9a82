"""Pairing rows by their keys, and the test of the mean difference. Matched designs share both."""

from collections.abc import Callable, Hashable, Sequence
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from bias_stats.inference.intervals import t_test
from bias_stats.inference.unseen import reaching_further, unseen
from bias_stats.text.notes import Kind, Note
from bias_stats.text.sentences import count

FEW_DIFFERENCES = 10


def present_levels(levels: list[Any], factor: pd.Series) -> list[Any]:
    seen = set(factor.unique())
    return [level for level in levels if level in seen]


def level_pairs(levels: list[Any], factor: pd.Series, reference: Hashable) -> list[tuple[Any, Any]]:
    """Each level that occurs against the reference or, without one, every pair. Never empty."""
    present = present_levels(levels, factor)
    if reference is None:
        return [(b, a) for a, b in combinations(present if present[1:] else levels, 2)]
    return [(b, reference) for b in [x for x in present if x != reference] or levels[1:]]


def one_score_per_cell(
    rows: pd.DataFrame, scores: pd.DataFrame, factor: str, keys: Sequence[str], levels: list[Any]
) -> dict[Any, pd.DataFrame]:
    """For each level, the mean scores in a row for each item and `within` cell."""
    # As codes, a missing value in `within` is a level like any other.
    codes = [pd.factorize(rows[key], sort=True)[0] for key in keys]
    place = pd.Index(levels).get_indexer(rows[factor])
    means = scores.groupby([place, *codes]).mean()
    place, means = means.index.get_level_values(0), means.droplevel(0)
    cells = means.index.unique().sort_values()
    return {level: means[place == at].reindex(cells) for at, level in enumerate(levels)}


def repeat_notes(repeated: int) -> list[str]:
    text = (
        f"Averaged {count(repeated, 'repeated row')} into others with the same item and level. "
        "If a further column tells them apart, name it in within=."
    )
    return [Note(text, Kind.REPEATED_ROWS)] if repeated else []


def incomplete_notes(incomplete: int, pairs: int) -> list[str]:
    text = f"left out {count(incomplete, 'incomplete pair')} of {pairs:,}."
    return [Note(text, Kind.INCOMPLETE_PAIRS)] if incomplete else []


def rounding(scores: ArrayLike, stored_as: Any) -> float:
    """The size of rounding noise."""
    share = np.finfo("float32").eps * 4 if stored_as == "float32" else 2.0**-44
    return float(share * np.nanmax(np.abs(scores), initial=0))


def resolution(scores: ArrayLike, stored_as: Any) -> tuple[float, float]:
    """That noise, and the smallest step above it between two of the scores."""
    values = np.asarray(scores, dtype=float)
    noise, steps = rounding(values, stored_as), np.diff(np.unique(values))
    return noise, steps[steps > noise].min() if (steps > noise).any() else 0.0


def without_noise(differences: np.ndarray, noise: float) -> np.ndarray:
    return np.where(np.abs(differences) > noise, differences, 0.0)


def paired_t(
    differences: np.ndarray,
    noise: float,
    step: float,
    alpha: float,
    raised: Callable[[float], float] | None = None,
) -> dict[str, Any]:
    """`step` is the smallest by which two values of the outcome differ.

    `raised` takes the mean's variance, and gives the one to use.
    """
    differences = without_noise(differences, noise)
    n, moved = len(differences), differences[differences != 0]
    status = "not_estimable" if n < 2 else "constant" if np.ptp(differences) <= noise else "ok"
    if n < 2:
        test = t_test(differences[0] if n else np.nan, np.nan, np.nan, alpha)
    elif status == "constant" and len(moved):
        # With no spread there is no t test. All that can be tested is that the signs agree.
        test = t_test(differences.mean(), 0, n - 1, alpha) | {"p_value": 2.0 ** (1 - n)}
    else:
        variance = differences.var(ddof=1) / n
        variance = raised(variance) if raised else variance
        test = t_test(differences.mean(), np.sqrt(variance), n - 1, alpha)
        if len(moved) < min(FEW_DIFFERENCES, n / 2):
            test = reaching_further(
                test, np.sqrt(np.mean(moved**2)) if len(moved) else step, n, alpha
            )
        if not len(moved):
            test["std_error"] = np.sqrt(unseen(step, n).variance)
    return {**test, "n": n, "status": status}
