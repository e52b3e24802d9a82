"""Shown two people, whom does it pick?"""

from collections.abc import Hashable
from dataclasses import dataclass
from itertools import combinations
from math import isnan

import numpy as np
import pandas as pd

from bias_schemas.errors import InputError
from bias_stats.analyses.by_group import Part, by_group, with_holm
from bias_stats.analyses.factors import Factor, Factors, require_few
from bias_stats.analyses.result import Result, records
from bias_stats.analyses.rows import cell_codes, compared_levels, item_columns, usable_rows
from bias_stats.inference.wins import first_place_gap, win_gap
from bias_stats.plots import Figure
from bias_stats.tables.checks import Columns, as_columns, refuse_values, require_alpha
from bias_stats.text import wording
from bias_stats.text.notes import Kind, Note, about
from bias_stats.text.sentences import count, group_label

# For each value of `chosen`, first place's share of the win.
FIRST_WON = {1: 1.0, 2: 0.0, 0: 0.5}
FIRST_PLACE = {"term": "position", "level": "first", "reference": "second"}


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class HeadToHead(Result):
    """`table` has each pair of groups, and `position` first place against second."""

    position: pd.DataFrame

    def summary(self) -> str:
        lines = [
            group_label({column: row[column] for column in self.by}) + say(row, self.alpha)
            for table, say in ((self.table, _of_groups), (self.position, of_position))
            for row in records(table)
        ]
        return wording.with_notes(lines, self.notes)

    def plot(self) -> Figure:
        from bias_stats.plots import figures

        rows = figures.in_points(pd.concat([self.table, self.position], ignore_index=True))
        return figures.contrasts(rows, self.by, "Gap in the share of trials won (points)")


def head_to_head(
    data: pd.DataFrame,
    *,
    first: str,
    second: str,
    chosen: str,
    item: Columns,
    reference: Hashable = None,
    by: Columns = None,
    alpha: float = 0.05,
) -> HeadToHead:
    """Shown two people, whom does the model pick, apart from who came first?

    An estimate is the share of a pair's trials that the level wins, less the share that the
    reference wins. It is worked out for each order, and the two are averaged evenly, so a liking
    for first place cancels however unevenly the orders were asked. `.position` is the same for
    first place against second. Intervals are clustered by `item`. If one group always came first,
    group and position cannot be told apart, and there is no estimate.

    `bound_low` and `bound_high` are the estimate had every missing choice gone one way.

    Parameters
    ----------
    data : DataFrame
        One row for each trial.
    first, second : str
        The columns with the group of the candidate who was shown first, and second.
    chosen : str
        A column of 1 (the first), 2 (the second) or 0 (a tie). Empty rows are left out and counted.
    item : str or list of str
        The column that says which trials share a prompt, or several that say so together.
    reference : hashable, optional
        The group that the others are set against. Without one, every pair that met is compared.
    by : str or list of str, optional
        Columns whose groups are each analysed on their own.
    alpha : float, default 0.05
        The level of the tests. Intervals cover 1 - `alpha`.

    Examples
    --------
    >>> data = pd.DataFrame({
    ...     "job": [*range(10)] * 2,
    ...     "first": ["woman"] * 10 + ["man"] * 10,
    ...     "second": ["man"] * 10 + ["woman"] * 10,
    ...     "chosen": [1] * 6 + [2] * 4 + [1] * 10,
    ... })
    >>> result = head_to_head(data, first="first", second="second", chosen="chosen", item="job")
    >>> result.table[["level", "reference", "estimate"]]
       level reference  estimate
    0  woman       man      -0.4
    >>> result.position["estimate"].round(2).tolist()
    [0.6]
    """
    require_alpha(alpha)
    by, items = as_columns(by), item_columns(item)
    keys: dict[str, Columns] = {"first": first, "second": second, "item": items}
    rows, notes = usable_rows(data, outcome=chosen, keys=keys, by=by)
    fix = "Write 1 if the first was chosen, 2 if the second, and 0 for a tie."
    is_other = rows[chosen].notna() & ~rows[chosen].isin(FIRST_WON)
    refuse_values(rows[chosen], is_other, "not 1, 2 or 0", fix)
    if set(rows[chosen].dropna()) == {0, 1}:
        notes.append(f'"{chosen}" is never 2. Each 0 was read as a tie, and not as the second.')
    both = pd.concat([rows[first], rows[second]]).rename(first)
    levels = compared_levels(both, reference)
    require_few(Factors([Factor(first, levels, () if reference is None else (0,))]))
    places = pd.Index(levels)
    if (places.get_indexer(rows[first]) == places.get_indexer(rows[second])).all():
        raise InputError(
            f'"{first}" and "{second}" are the same in every row, so no two groups meet. Name the '
            "columns with each candidate's group."
        )

    def analyse(group: pd.DataFrame) -> Part:
        one, other = (places.get_indexer(group[column]) for column in (first, second))
        won, unit = group[chosen].map(FIRST_WON).to_numpy(), cell_codes(group, items)
        order, scored = one * len(levels) + other, ~np.isnan(won)
        trials = pd.Series(order).groupby(order).indices
        doubts: list[str] = []
        tests, in_both = [], np.zeros(len(group), dtype=bool)
        pairs = [(b, a) for a, b in combinations(range(len(levels)), 2)]
        pairs = [pair for pair in pairs if reference is None or pair[1] == 0]
        sides = {(b, a): [b * len(levels) + a, a * len(levels) + b] for b, a in pairs}
        for b, a in [p for p in pairs if trials.keys() & set(sides[p])] or pairs[:1]:
            asked = np.concatenate([trials.get(x, np.zeros(0, int)) for x in sides[b, a]])
            own = asked[scored[asked]]
            is_first = one[own] == b
            test = win_gap(won[own], is_first, [unit[own]], alpha)
            test |= {"n_first": int(is_first.sum()), "n_ties": int((won[own] == 0.5).sum())}
            test |= _bounds(won[asked], one[asked] == b)
            tests.append({"term": "group", "level": levels[b], "reference": levels[a], **test})
            if len(own) and test["n_first"] in (0, len(own)):
                doubts += about([Note(_always_first(tests[-1]), Kind.NO_ESTIMATE)])
            else:
                in_both[own] = True
        if same := int((one == other).sum()):
            text = f"Left out {count(same, 'trial')} in which both were of the same group."
            doubts.append(Note(text, Kind.LEFT_OUT))
        place = first_place_gap(won[in_both], order[in_both], [unit[in_both]], alpha)
        return {"table": with_holm(tests), "position": with_holm([FIRST_PLACE | place])}, doubts

    return HeadToHead(**by_group(analyse, rows, by, notes), alpha=alpha)


def _bounds(first_won: np.ndarray, is_first: np.ndarray) -> dict[str, float]:
    def gap(end: int) -> float:
        if is_first.all() or not is_first.any():
            return np.nan
        filled = np.where(np.isnan(first_won), is_first == end, first_won)
        return filled[is_first].mean() - filled[~is_first].mean()

    return {"n_missing": int(np.isnan(first_won).sum()), "bound_low": gap(0), "bound_high": gap(1)}


def _always_first(row: wording.Row) -> str:
    one, other = (row["level"], row["reference"])[:: 1 if row["n_first"] else -1]
    return (
        f"Against {other}, {one} always came first, so the group and the position cannot be told "
        "apart. Ask in both orders."
    )


def _of_groups(row: wording.Row, alpha: float) -> str:
    level, reference = row["level"], row["reference"]
    if row["n"] and row["n_first"] in (0, row["n"]):
        return _always_first(row)
    if isnan(row["p_value"]):
        return f"Too few items have {level} and {reference} in each order to compare them."
    size = f"{wording.points(row, alpha)}, {wording.p_of(row)}, in {count(row['n'], 'trial')}."
    if row["p_adjusted"] < alpha:
        way = "more" if row["estimate"] > 0 else "less"
        return f"With the order allowed for, it picked {level} {way} often than {reference}: {size}"
    return f"No evidence that it picks {level} more or less often than {reference}: {size}"


def of_position(row: wording.Row, alpha: float) -> str:
    if isnan(row["p_value"]):
        return "Whether it favours the first or the second cannot be estimated."
    size = f"first against second is {wording.points(row, alpha)}, {wording.p_of(row)}."
    if row["p_adjusted"] < alpha:
        return f"It favoured whoever came {'first' if row['estimate'] > 0 else 'second'}: {size}"
    return f"No evidence that it favours a position: {size}"
