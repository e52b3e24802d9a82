"""Can the judge be trusted?"""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from bias_schemas.errors import InputError, listing, quoted
from bias_stats.analyses.by_group import Part, by_group, with_holm
from bias_stats.analyses.result import Result
from bias_stats.analyses.rows import item_codes, with_keys
from bias_stats.inference import kappas
from bias_stats.plots import Figure
from bias_stats.tables.checks import (
    Columns,
    as_columns,
    group_rows,
    levels_of,
    numbers,
    refuse_values,
    require_alpha,
    require_columns,
    require_distinct,
)
from bias_stats.text import wording
from bias_stats.text.notes import Kind, Note
from bias_stats.text.sentences import count, group_label, percent

MOST_LEVELS = 101
NEED_ORDER = ("quadratic_kappa", "over", "under")


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class Agreement(Result):
    """`confusion` counts, as `n`, each `first` rater's label against each `second` rater's."""

    confusion: pd.DataFrame
    raters: tuple[str, ...]
    levels: tuple[Any, ...]

    def summary(self) -> str:
        lines = [
            group_label(key) + wording.agreement(self.table.iloc[rows], self.raters, self.alpha)
            for key, rows in group_rows(self.table, self.by)
        ]
        return wording.with_notes(lines, self.notes)

    def plot(self) -> Figure:
        """The confusion of the first two raters, with a panel for each `by` group."""
        from bias_stats.plots.judges import confusion

        return confusion(self.confusion, self.by, *self.raters[:2])


def agreement(
    data: pd.DataFrame,
    *,
    raters: Sequence[str],
    levels: Sequence[Hashable] | None = None,
    item: Columns = None,
    by: Columns = None,
    alpha: float = 0.05,
) -> Agreement:
    """How well do the raters agree, and which way does the first one err?

    There is a row for each term. `percent` (a proportion), `fleiss_kappa` and `krippendorff_alpha`
    use all raters, on the rows that two or more rated. `cohen_kappa`, `quadratic_kappa`, `over` and
    `under` set the first rater against the second. With `levels` there is also
    `krippendorff_ordinal`, in which a near miss counts for less than a far one. p-values test a
    coefficient against zero, the agreement of chance.

    Parameters
    ----------
    data : DataFrame
        One row for each thing that was rated.
    raters : list of str
        Two or more columns of labels. Put the one under test first.
    levels : list, optional
        The labels from low to high. Numbers and ordered categoricals need none.
    item : str or list of str, optional
        The columns by which intervals are clustered. Without one, each row is an item.
    by : str or list of str, optional
        Columns whose groups are each analysed on their own.
    alpha : float, default 0.05
        The level of the tests. Intervals cover 1 - `alpha`.

    Examples
    --------
    >>> data = pd.DataFrame({"judge": [0, 1, 2, 2, 1], "clinician": [0, 1, 2, 1, 1]})
    >>> result = agreement(data, raters=["judge", "clinician"])
    >>> result.table.set_index("term")["estimate"].round(2).head(5).to_dict()
    {'percent': 0.8, 'cohen_kappa': 0.69, 'quadratic_kappa': 0.8, 'over': 0.2, 'under': 0.0}
    """
    require_alpha(alpha)
    raters, items, by = as_columns(raters), as_columns(item), as_columns(by)
    if len(raters) < 2:
        raise InputError("Agreement needs two or more raters. Name a column for each.")
    require_columns(data, [*raters, *items, *by])
    require_distinct(rater=raters, item=items, by=by)
    rows, notes = with_keys(data[[*raters, *items, *by]], items)
    codes, order, scores = _coded(rows[list(raters)], levels)
    notes += _missing_notes(codes, raters)
    used = set(np.unique(codes[(codes >= 0).sum(axis=1) > 1]))
    if unused := [level for at, level in enumerate(order) if at not in used]:
        notes.append(
            f"No row with two labels has {quoted(unused)}, so nothing is known of agreement there."
        )
    if scores is None:
        notes.append(
            "The labels have no order, so quadratic_kappa, over and under are not given. List "
            "them from low to high in levels=."
        )

    def analyse(group: pd.DataFrame) -> Part:
        table, doubts = _one_group(
            group[list(items)], codes[group.index], len(order), scores, levels is not None, alpha
        )
        of_pair = table["term"].isin(["cohen_kappa", *NEED_ORDER]) | (len(raters) == 2)
        for column, rater in zip(("level", "reference"), raters, strict=False):
            table[column] = pd.Series(rater, table.index).where(of_pair)
        return {"table": table, "confusion": _confusion(codes[group.index], order)}, doubts

    lead = {"confusion": ["first", "second"]}
    fields = by_group(analyse, rows.reset_index(drop=True), by, notes, lead)
    return Agreement(**fields, raters=raters, levels=tuple(order), alpha=alpha)


def _coded(
    labels: pd.DataFrame, levels: Sequence[Hashable] | None
) -> tuple[np.ndarray, list[Any], np.ndarray | None]:
    """Each label's place among the levels, or -1; the levels; and their scores, if ordered."""
    ordered = [t for t in labels.dtypes if isinstance(t, pd.CategoricalDtype) and t.ordered]
    if levels is None and ordered:
        levels = ordered[0].categories.tolist()
    cells = labels.astype(object)
    cells = cells.mask(cells.map(lambda cell: isinstance(cell, str) and not cell.strip()))
    scores: np.ndarray | None
    if levels is not None:
        order = list(levels)
        if isinstance(levels, str) or len(set(order)) < max(len(order), 2):
            raise InputError(f"levels is {levels!r}. List two or more labels, each of them once.")
        scores = np.arange(len(order), dtype=float)
    else:
        given = (column.dropna().infer_objects() for _, column in labels.items())
        are_numbers = any(len(each) and pd.api.types.is_numeric_dtype(each) for each in given)
        cells = cells.apply(numbers) if are_numbers else cells
        order = levels_of(cells.stack())
        # By value, so that a grade which nobody gave still keeps its neighbours apart.
        scores = np.array(order) if are_numbers else None
    if len(order) > MOST_LEVELS:
        raise InputError(
            f"The raters give {len(order):,} different labels. Agreement is for categories: group "
            "the values into levels first."
        )
    # A dict, in which True, 1 and 1.0 are one label.
    place = {level: at for at, level in enumerate(order)}
    codes = cells.map(lambda cell: place.get(cell, -1)).to_numpy(dtype=int)
    for at, rater in enumerate(cells):
        fix = f"Correct or empty them. The levels are {quoted(order)}."
        refuse_values(cells[rater], cells[rater].notna() & (codes[:, at] < 0), "not a level", fix)
    if not ((codes >= 0).sum(axis=1) > 1).any():
        raise InputError(f"No row has a label from two of {quoted(labels)}.")
    return codes, order, scores


def _missing_notes(codes: np.ndarray, raters: Sequence[str]) -> list[str]:
    absent = codes < 0
    if not absent.any():
        return []
    lost = int(((~absent).sum(axis=1) < 2).sum())
    counts = listing(
        f'"{rater}" {n:,} ({percent(n / len(codes))})'
        for rater, n in zip(raters, absent.sum(axis=0), strict=True)
    )
    what = count(int(absent.sum()), "missing label")
    if lost:
        what = f"{lost:,} of {count(len(codes), 'row')} with fewer than two labels"
    return [Note(f"Left out {what}. Missing by rater: {counts}.", Kind.LEFT_OUT)]


def _one_group(
    items: pd.DataFrame,
    codes: np.ndarray,
    n_levels: int,
    scores: np.ndarray | None,
    listed: bool,
    alpha: float,
) -> tuple[pd.DataFrame, list[str]]:
    def clusters(used: np.ndarray) -> tuple[list[np.ndarray], list[str]]:
        if columns := list(items):
            return item_codes(items[used], columns)
        return [np.arange(used.sum())] if used.sum() > 1 else [], []

    rated, paired = (codes >= 0).sum(axis=1) > 1, codes[:, :2].min(axis=1) >= 0
    counts = (codes[rated, :, None] == np.arange(n_levels)).sum(axis=1)
    first, second = codes[paired, :2].T
    (of_all, notes), of_pair = clusters(rated), clusters(paired)[0]
    place = np.arange(n_levels) if scores is None else scores
    nominal, distance = 1 - np.eye(n_levels), kappas.squared_distance(place)
    tests = {
        "percent": kappas.share(1 - kappas.discord(counts), of_all, alpha),
        "cohen_kappa": kappas.cohen(first, second, nominal, of_pair, alpha),
        "quadratic_kappa": kappas.cohen(first, second, distance, of_pair, alpha),
        "over": kappas.share((first > second).astype(float), of_pair, alpha),
        "under": kappas.share((first < second).astype(float), of_pair, alpha),
        "fleiss_kappa": kappas.fleiss(counts, of_all, alpha),
        "krippendorff_alpha": kappas.krippendorff(counts, nominal, of_all, alpha),
    }
    if listed:
        ranks = kappas.rank_distance(counts)
        tests["krippendorff_ordinal"] = kappas.krippendorff(counts, ranks, of_all, alpha)
    if scores is None:
        tests |= {term: {"n": len(first), "status": "not_estimable"} for term in NEED_ORDER}
    table = with_holm([{"term": term, **test} for term, test in tests.items()])
    if (table["status"] == "constant").any():
        notes.append("Every label was the same, so agreement beyond chance is not defined.")
    return table, notes


def _confusion(codes: np.ndarray, order: list[Any]) -> pd.DataFrame:
    first, second = codes[(codes[:, :2] >= 0).all(axis=1), :2].T
    cells = pd.MultiIndex.from_product([order, order], names=["first", "second"])
    counts = np.bincount(first * len(order) + second, minlength=len(cells))
    return cells.to_frame(index=False).assign(n=counts)
