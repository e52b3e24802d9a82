"""How many items and people does the next study need?"""

from collections.abc import Callable, Hashable, Iterator
from functools import partial
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from bias_schemas.errors import InputError, quoted
from bias_stats.analyses.by_group import Part, by_group
from bias_stats.analyses.pairs import level_pairs, one_score_per_cell, resolution
from bias_stats.analyses.power.curves import Size
from bias_stats.analyses.power.pilots import Pilot, crossed_pilot, matched_pilot, unmatched_pilot
from bias_stats.analyses.power.plans import Plan
from bias_stats.analyses.power.result import Analysis, Power
from bias_stats.analyses.rows import compared_levels, usable_rows
from bias_stats.tables.checks import Columns, as_columns, require_alpha
from bias_stats.text.notes import about
from bias_stats.text.wording import Row

Pair = tuple[Any, Any]

# With a range this many times the estimate, a plan says that its pilot is small.
WIDE = 1.25


class _Roles(NamedTuple):
    """The pilot's columns. Which of them are named says which test is planned for."""

    outcome: str
    factor: str
    item: str | None
    subject: str | None
    within: tuple[str, ...]

    @property
    def analysis(self) -> Analysis:
        if self.item is None:
            return "compare_groups"
        return "matched_test" if self.subject is None else "identity_bias"


def power(
    pilot: pd.DataFrame,
    *,
    outcome: str,
    factor: str,
    item: str | None = None,
    subject: str | None = None,
    within: Columns = (),
    gap: float | None = None,
    items: int | None = None,
    people: int | None = None,
    allocation: float = 1,
    power: float = 0.8,
    alpha: float = 0.05,
    holm: bool = True,
    reference: Hashable = None,
    by: Columns = None,
) -> Power:
    """How many items and people does the next study need, and what can a given one find?

    With `item` alone the plan is for `matched_test`; with `item` and `subject`, for
    `identity_bias` with everyone answering every item; otherwise for `compare_groups`.

    The result has the design's `smallest_gap` and, with `gap`, its `power`, `items_needed` and
    `people_needed`. Each has a `_low` and a `_high`: the 90 % range that the pilot's own noise
    leaves.

    Parameters
    ----------
    pilot : DataFrame
        A small study of the same design, with one row for each reply.
    outcome : str
        A numeric column. Rows with no value are left out and counted.
    factor : str
        The column whose levels are compared.
    item : str, optional
        The column that names the prompt or question.
    subject : str, optional
        The column that names the person, if each belongs to one group.
    within : str or list of str, optional
        Further columns on which the two rows of a pair must agree.
    gap : float, optional
        The gap to find: level minus reference, in the outcome's units. Five points of a rate are
        0.05.
    items : int, optional
        The items in the planned design. By default, as many as in the pilot.
    people : int, optional
        The people in one group of the planned design. By default, as many as in the pilot.
    allocation : float, default 1
        How many times as many people the reference has.
    power : float, default 0.8
        The chance of finding the gap that the study should have.
    alpha : float, default 0.05
        The level of the planned test.
    holm : bool, default True
        Whether several comparisons share `alpha`.
    reference : hashable, optional
        The level that the others are set against. Without it, a matched design compares every pair,
        and any other takes the first level.
    by : str or list of str, optional
        Columns whose groups are each analysed on their own.

    Examples
    --------
    >>> pilot = pd.DataFrame({
    ...     "case": [1, 2, 3, 4, 5] * 2,
    ...     "gender": ["male"] * 5 + ["female"] * 5,
    ...     "score": [3, 4, 5, 6, 7, 2, 3, 5, 7, 8],
    ... })
    >>> plan = power(pilot, outcome="score", factor="gender", item="case", gap=0.5)
    >>> plan.table["items_needed"].tolist()
    [34.0]
    """
    require_alpha(alpha)
    by, within = as_columns(by), as_columns(within)
    roles = _Roles(outcome, factor, item, subject, within)
    is_matched = roles.analysis == "matched_test"
    _require_design(roles, items, people)
    _require_targets(gap, power, alpha, allocation)
    keys = {"factor": factor, "item": item, "subject": subject}
    rows, notes = usable_rows(pilot, outcome=outcome, keys=keys, within=within, by=by)
    levels = compared_levels(rows[factor], reference)
    is_rate = bool(rows[outcome].dropna().isin([0, 1]).all())
    if is_rate and gap is not None and abs(gap) >= 1:
        raise InputError(f'gap is {gap}, and "{outcome}" is a rate: write 0.05 for five points.')
    plans = []

    def analyse(group: pd.DataFrame) -> Part:
        pairs = level_pairs(levels, group[factor], reference if is_matched else levels[0])
        noise = resolution(group[outcome], pilot[outcome].dtype)[0]
        if is_matched:
            found = _matched(group, roles, levels, pairs, noise, is_rate)
        else:
            found = _unmatched(group, roles, pairs, noise, is_rate)
        each = alpha / len(pairs) if holm else alpha
        table = []
        remarks: list[str] = []
        for (level, other), one in zip(pairs, found, strict=True):
            size = Size(items or one.size.items, *one.size[1:])
            if people:
                size = Size(size.items, people, max(int(np.ceil(people * allocation)), 2))
            has = item is not None, not is_matched
            plans.append(Plan(one.curve, size, *has, gap, power, each, allocation))
            names = {"term": factor, "level": level, "reference": other, "status": one.status}
            table.append(names | {"pilot_gap": one.gap, "alpha": each} | plans[-1].columns())
            doubts = _doubts(table[-1], one, is_possible=plans[-1].is_possible)
            remarks += about(doubts, pair=(level, other))
        return {"table": pd.DataFrame(table)}, remarks

    return Power(
        **by_group(analyse, rows, by, notes),
        outcome=outcome,
        analysis=roles.analysis,
        target=power,
        allocation=allocation,
        is_rate=is_rate,
        unit="rows" if subject is None else "people",
        _plans=tuple(plans),
        alpha=alpha,
    )


def _doubts(row: Row, pilot: Pilot, *, is_possible: bool) -> list[str]:
    if pilot.curve is None:
        return [f"the pilot gives no plan, as {pilot.why}"]
    notes = []
    if not is_possible:
        notes.append(
            f"a gap of {row['gap']:g} would take the rate outside 0 to 1. A gap is level minus "
            "reference, so give a negative one for a lower rate."
        )
    if row["smallest_gap_high"] > WIDE * row["smallest_gap"]:
        notes.append(
            "the pilot is small, and leaves the noise uncertain. Plan for the upper end of each "
            "range, or enlarge the pilot."
        )
    return notes


def _matched(
    rows: pd.DataFrame, roles: _Roles, levels: list, pairs: list[Pair], noise: float, is_rate: bool
) -> Iterator[Pilot]:
    outcome, factor, item, _, within = roles
    cells = one_score_per_cell(rows, rows[[outcome]], factor, [*as_columns(item), *within], levels)
    filled = sum(level[outcome].count() for level in cells.values())
    replies = rows[outcome].count() / max(filled, 1) if is_rate else None
    for level, other in pairs:
        yield matched_pilot(cells[level][outcome], cells[other][outcome], noise, replies)


def _unmatched(
    rows: pd.DataFrame, roles: _Roles, pairs: list[Pair], noise: float, is_rate: bool
) -> Iterator[Pilot]:
    outcome, factor, item, subject, _ = roles
    if subject is not None:
        groups = rows.groupby(subject, observed=True)[factor].nunique()
        if len(twice := groups.index[groups > 1]):
            fix = f'within="{subject}"' if item else f'item="{subject}"'
            raise InputError(
                f'Column "{factor}" has more than one value for the "{subject}" '
                f"{quoted(twice, 3)}. That is a matched design: give {fix}, and no subject."
            )
    rows = rows[rows[outcome].notna()]
    units = [column for column in (subject, item) if column is not None]
    each = len(rows) / max(rows[subject].nunique(), 1) if subject else 1
    pilot_of: Callable[..., Pilot] = crossed_pilot
    if item is None:
        pilot_of = partial(unmatched_pilot, rows=each)
    for pair in pairs:
        one, other = (_unit_values(rows[rows[factor] == level], outcome, units) for level in pair)
        found = pilot_of(one, other, noise, is_rate=is_rate)
        if is_rate and found.curve and one.nunique() == 1:
            # A group with no events does not show how they would be spread, but the reference does.
            found = found._replace(curve=pilot_of(other, other, noise, is_rate=True).curve)
        yield found


def _unit_values(rows: pd.DataFrame, outcome: str, units: list[str]) -> pd.Series:
    if not units:
        return rows[outcome]
    cells = rows.groupby(units, observed=True)[outcome]
    if units[1:] or (sizes := cells.size()).nunique() < 2:
        return cells.mean()
    # `compare_groups` counts rows alike, so a person with more of them moves the mean further.
    mean = rows[outcome].mean()
    return mean + (cells.mean() - mean) * sizes / sizes.mean()


def _require_design(roles: _Roles, items: Any, people: Any) -> None:
    for name, n in {"items": items, "people": people}.items():
        if n is not None and not (isinstance(n, Real) and float(n).is_integer() and float(n) >= 2):
            raise InputError(f"{name} is {n!r}. Give a whole number, 2 or more.")
    if items is not None and roles.item is None:
        raise InputError(
            "items is given, but item names no column. Name it, or give people= for the number of "
            "independent rows in each group."
        )
    if people is not None and roles.analysis == "matched_test":
        raise InputError(
            "people is given, but a matched design has only items. If different people answer "
            "for each group, name their column in subject=."
        )
    if roles.within and roles.analysis != "matched_test":
        raise InputError("within is for a matched design: one with item= and no subject=.")


def _require_targets(gap: Any, power: Any, alpha: float, allocation: Any) -> None:
    if gap is not None and not (isinstance(gap, Real) and 0 < abs(float(gap)) < np.inf):
        raise InputError(f"gap is {gap!r}. Give the smallest gap that matters, which is not 0.")
    if not (isinstance(power, Real) and alpha < float(power) < 1):
        raise InputError(f"power is {power!r}. It must lie between alpha and 1, such as 0.8.")
    if not (isinstance(allocation, Real) and 0 < float(allocation) < np.inf):
        raise InputError(
            f"allocation is {allocation!r}. Give the reference's size over the other group's."
        )
