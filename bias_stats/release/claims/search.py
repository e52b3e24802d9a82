"""A first look for gaps past a limit, by plain means. Only those that it finds are tested."""

from collections.abc import Callable, Sequence
from itertools import combinations, permutations
from operator import ne
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from bias_stats.audits.limitable import Limitable
from bias_stats.audits.table.limits import ROW
from bias_stats.findings.design import Design
from bias_stats.release.measures import VALUE


class Past(NamedTuple):
    """Two levels, among the rows that have this `value` of some column."""

    level: Any
    reference: Any
    value: Any
    # Its excess over the limit, weighed by the number of replies.
    clarity: float


def past_limit(
    rows: pd.DataFrame,
    term: str,
    pairs: Sequence[tuple[Any, Any]],
    column: str,
    excess: Callable[[np.ndarray, np.ndarray], np.ndarray],
) -> tuple[int, list[Past]]:
    """How many gaps there are within the values of `column` (if any), and those that are past."""
    if not pairs or rows.empty:
        return 0, []
    slices = rows[column] if column else np.zeros(len(rows))
    cells = rows[VALUE].groupby([slices, rows[term]], observed=True)
    means, counts = cells.mean().unstack(), cells.count().unstack()
    sides = [list(side) for side in zip(*pairs, strict=True)]
    size = excess(*(means.reindex(columns=side).to_numpy(float) for side in sides))
    if column:
        # A gap that only one slice has is the whole gap again.
        size[:, np.isfinite(size).sum(axis=0) < 2] = np.nan
    noise = sum(1 / counts.reindex(columns=side).to_numpy(float).clip(1) for side in sides)
    clarity = size / np.sqrt(noise)
    past = [
        Past(pairs[j][0], pairs[j][1], means.index[i], clarity[i, j])
        for i, j in np.argwhere(size > 0)
    ]
    return int(np.isfinite(size).sum()), past


def joined(
    rows: pd.DataFrame, terms: Sequence[str], measure: Limitable
) -> tuple[str, pd.DataFrame, dict[str, tuple]]:
    """A column that joins some factors, the rows with it, and the levels behind each of its own.

    There is none if two combinations would read the same.
    """
    groups = rows.groupby(list(terms), observed=True)
    cells = {", ".join(map(measure.spoken, terms, key)): key for key in groups.size().index}
    name, codes = f"({' × '.join(terms)})", groups.ngroup().fillna(-1).astype(int)
    if len(cells) < groups.ngroups:
        return "", rows, {}
    return name, rows.assign(**{name: pd.Categorical.from_codes(codes, list(cells))}), cells


def combined(
    rows: pd.DataFrame, terms: Sequence[str], measure: Limitable
) -> tuple[str, pd.DataFrame, list[tuple[str, str]]]:
    """The rows with a column that joins two factors; and its pairs that differ in both."""
    name, rows, cells = joined(rows, terms, measure)
    pairs = (permutations if measure.kind == "ratio" else combinations)(cells, 2)
    return name, rows, [(a, b) for a, b in pairs if all(map(ne, cells[a], cells[b]))]


def sampled(sides: Sequence[pd.DataFrame], design: Design) -> tuple[int, list[int]]:
    """The smaller side's items; and each side's people, or 0 unless each has people of its own."""
    one, other = sides
    counts = [
        [one[column].nunique(), other[column].nunique()]
        for column in dict.fromkeys([design.subject, *design.clusters[1:]])
        if column != ROW and one[column].isin(other[column]).mean() < 0.5
    ]
    items = min(side.loc[side[VALUE].notna(), design.item].nunique() for side in sides)
    return items, min(counts, key=min, default=[0])
