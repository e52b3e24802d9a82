"""The role of each column that the user did not name, from its structure and never its name."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from enum import Enum, auto
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd
from pandas.api.types import is_string_dtype

from bias_stats.analyses.groups.design import is_shared
from bias_stats.analyses.rows import cell_codes
from bias_stats.audits.table import patterns
from bias_stats.audits.table.copies import is_nested, originals
from bias_stats.audits.table.patterns import CLEAR
from bias_stats.audits.table.rows import NO_VALUE, Roles, as_levels
from bias_stats.inference.association import correlation, dispersion, independence
from bias_stats.inference.cells import (
    is_fixed_within,
    means_of,
    numbered,
    one_of_each,
    refined,
)
from bias_stats.inference.variation import heterogeneity, sliced_gaps
from bias_stats.tables.checks import is_quantity

# From this many values on, a column that the groups share may name something that was sampled.
LEAST_UNITS = 6
# Numbers with more values than this are also read as an amount.
MOST_KINDS = 12
# The p-values under which the groups differ in a column, and the gap may differ between its values.
UNEVEN, VARIES = 0.05, 0.1
_TIME = r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d"


class Role(Enum):
    # Each value belongs to one group, as a name does.
    NESTED = auto()
    # Every group has its values alike, as with a question, and they matter.
    SHARED = auto()
    # The groups differ in it, in a pattern too regular for a result.
    HELD = auto()
    # The groups differ in it, and it rises and falls between items as the outcome does.
    RESULT = auto()
    # It may be a cause of the gap, something sampled or a result: the table cannot tell.
    DOUBTFUL = auto()
    # It cannot account for a gap. The gap may still differ between its values.
    EVEN = auto()
    # It has one value in each group. It may be the group in other words, or the gap's true cause.
    TWIN = auto()


class Column(NamedTuple):
    name: str
    codes: np.ndarray
    # Its numbers, if it is an amount.
    amounts: np.ndarray | None

    @property
    def size(self) -> int:
        return int(self.codes.max()) + 1

    def at(self, rows: np.ndarray) -> "Column":
        amounts = None if self.amounts is None else self.amounts[rows]
        return Column(self.name, numbered(self.codes[rows]), amounts)


class Reading(NamedTuple):
    """`rows` has the columns of `found` too, and `roles` those that the analysis acts on."""

    rows: pd.DataFrame
    roles: Roles
    found: dict[str, Role]
    n_copies: int

    def columns(self, *roles: Role) -> list[str]:
        return [name for name, role in self.found.items() if role in roles]


def read_columns(data: pd.DataFrame, rows: pd.DataFrame, roles: Roles, asked: Roles) -> Reading:
    columns, n_given = list(_unnamed(data, rows, asked)), len(rows)
    score, cell = cell_codes(rows, roles.outcome), cell_codes(rows, [*roles.by, *roles.factor])
    named = refined(cell, score, cell_codes(rows, [*roles.units, *roles.controls]))
    named = refined(named, *(pd.factorize(data[x].iloc[rows.index])[0] for x in roles.slope))
    whole = refined(named, *(column.codes for column in columns if column.size < n_given))
    if copied := originals([whole, named], score, cell):
        # What differs between copies, such as a run's number, would depend on which one is kept.
        kept, kind = copied
        rows, columns = (
            rows.iloc[kept],
            [c.at(kept) for c in columns if is_fixed_within(kind, c.codes)],
        )

    scored = np.flatnonzero(~np.isnan(rows[list(roles.outcome)].to_numpy()).all(axis=1))
    is_whole = len(scored) == len(rows)
    table = _Table(rows if is_whole else rows.iloc[scored], roles)
    # Sorted by size alone, so that a person is known before the traits that vary less.
    seen = sorted((c if is_whole else c.at(scored) for c in columns), key=lambda c: -c.size)
    found = {column.name: Role.TWIN for column in seen if table.is_twin(column)}
    seen = [column for column in seen if not table.restates(column)]
    for role_of in (_Table.nested, _Table.shared, _Table.other):
        for column in (column for column in seen if column.name not in found):
            if role := role_of(table, column):
                found[column.name] = role
                if role in (Role.NESTED, Role.SHARED):
                    table = replace(table, found=(*table.found, column))

    reading = Reading(rows, roles, found, n_given - len(rows))
    values = {
        column.name: _values(data[column.name].iloc[rows.index], column, found[column.name])
        for column in columns
        if found.get(column.name) not in (None, Role.RESULT, Role.TWIN)
    }
    cluster = (*roles.cluster, *reading.columns(Role.NESTED, Role.SHARED))
    roles = replace(roles, cluster=cluster, controls=(*roles.controls, *reading.columns(Role.HELD)))
    return reading._replace(rows=rows.assign(**values) if values else rows, roles=roles)


def _unnamed(data: pd.DataFrame, rows: pd.DataFrame, asked: Roles) -> Iterator[Column]:
    named = {*asked.outcome, *asked.keys, *asked.ignore}
    for name in data.columns.drop_duplicates(keep=False):
        if not isinstance(name, str) or name in named or name in rows:
            continue
        column = data[name] if len(rows) == len(data) else data[name].iloc[rows.index]
        try:
            codes, found = pd.factorize(column)
        except TypeError:
            continue
        if _is_time(found):
            continue
        amounts = None
        if is_quantity(column) and len(found) > MOST_KINDS:
            amounts = column.to_numpy(dtype=float, na_value=np.nan)
            amounts = np.where(np.isfinite(amounts), amounts, np.median(found[np.isfinite(found)]))
        # A column of ids or texts that never repeat says nothing. An index is no amount either.
        is_id = len(found) == len(rows) and (amounts is None or not (amounts % 1).any())
        if not is_id:
            yield Column(name, numbered(codes + 1), amounts)


def _is_time(values: pd.Index) -> bool:
    """When a call was made says which group was run first, and nothing of the people."""
    if values.dtype.kind == "M":
        return True
    some = values[:100]
    return is_string_dtype(some) and len(some) > 0 and bool(some.str.match(_TIME).all())


def _values(given: pd.Series, column: Column, role: Role) -> pd.Categorical | np.ndarray:
    """An amount with few rows to a value gets a slope, and anything else a term for each value."""
    is_unit = role in (Role.NESTED, Role.SHARED)
    if column.amounts is not None and not is_unit and 10 * column.size > len(given):
        return column.amounts
    given = given.astype("str") if given.dtype == object else given
    if not (is_unit and (is_empty := given.isna().to_numpy()).any()):
        return as_levels(given, fill=True)
    # Rows that name no person, as a control condition's do not, are not all one person's.
    levels = as_levels(given)
    names = [*map(str, levels.categories), *(f"{NO_VALUE} {k}" for k in range(is_empty.sum()))]
    codes = np.where(is_empty, len(levels.categories) + np.cumsum(is_empty) - 1, levels.codes)
    return pd.Categorical.from_codes(codes, names)


@dataclass(frozen=True)
class _Table:
    """The rows that have a score, as codes. `found` are the sampled units that were not named."""

    rows: pd.DataFrame
    roles: Roles
    found: tuple[Column, ...] = ()

    @cached_property
    def part(self) -> np.ndarray:
        return cell_codes(self.rows, self.roles.by)

    @cached_property
    def levels(self) -> list[np.ndarray]:
        return [cell_codes(self.rows, [factor]) for factor in self.roles.factor]

    @cached_property
    def cell(self) -> np.ndarray:
        return refined(self.part, *self.levels)

    @cached_property
    def outcomes(self) -> list[np.ndarray]:
        values = (self.rows[name].to_numpy() for name in self.roles.outcome)
        return [np.nan_to_num(y, nan=np.nanmean(y)) for y in values]

    @cached_property
    def units(self) -> list[np.ndarray]:
        codes = [cell_codes(self.rows, [column]) for column in self.roles.units]
        codes += [column.codes for column in self.found]
        units = (refined(self.part, code) for code in codes)
        return [unit for unit in units if self.part.max() < unit.max() < len(unit) - 1]

    @cached_property
    def item(self) -> np.ndarray | None:
        """The finest of the units within which the groups are compared."""
        shared = [unit for unit in self.units if is_shared(unit, self.cell)]
        return max(shared, key=np.max, default=None)

    def centred(self, values: np.ndarray) -> np.ndarray:
        return values - means_of(self.cell, values)[self.cell]

    def is_twin(self, column: Column) -> bool:
        codes = column.codes
        return is_fixed_within(self.cell, codes) and not is_fixed_within(self.part, codes)

    def restates(self, column: Column) -> bool:
        """Whether it is a named column in other words: a pronoun, a reply, a pass mark."""
        held = [cell_codes(self.rows, [name]) for name in self.roles.controls]
        if any(is_fixed_within(cell, column.codes) for cell in [self.cell, *held]):
            return True
        return any(self._restates(column, y) for y in self.outcomes)

    def _restates(self, column: Column, y: np.ndarray) -> bool:
        if column.amounts is not None and patterns.is_monotone(column.amounts, y):
            return True
        if patterns.is_canned(column.codes, y):
            return True
        if column.size < len(y) and is_fixed_within(column.codes, y):
            # People who always get the same answer are more than the answers' names would be.
            scores = pd.factorize(y)[0]
            is_more = column.size > refined(self.cell, scores).max() + 1
            is_own = LEAST_UNITS <= column.size == scores.max() + 1
            return not (self.nested(column) and (is_more or is_own))
        return column.size <= MOST_KINDS and patterns.is_band(column.codes, y)

    def nested(self, column: Column) -> Role | None:
        """An item's repeats count once: they share whatever their prompt decides."""
        value, at = refined(self.part, column.codes), self._each(column)
        if not any(is_nested(numbered(value[at]), level[at]) for level in self.levels):
            return None
        # A reply fixes its score. So can a person, but then the people were each asked as often.
        fixes = any(is_fixed_within(column.codes, y) for y in self.outcomes)
        return Role.DOUBTFUL if fixes and not self._is_evenly_asked(value) else Role.NESTED

    def _each(self, column: Column) -> np.ndarray | slice:
        """One row for each of the column's values in each item and group."""
        if self.item is None:
            return slice(None)
        return one_of_each(refined(self.item, self.cell, column.codes), np.arange(len(self.cell)))

    def shared(self, column: Column) -> Role | None:
        """Where it changes nothing, a replicate's number is not taken for a question."""
        is_measured = column.amounts is not None and (column.amounts % 1).any()
        if is_measured or column.size < LEAST_UNITS or not self._is_regular(column):
            return None
        if any(is_fixed_within(unit, column.codes) for unit in self.units):
            return None
        unit = refined(self.part, column.codes)
        if self._unevenness(column) < UNEVEN or self._variation(column) < VARIES:
            return Role.SHARED
        explains = min(dispersion(self.centred(y), unit) for y in self.outcomes) < CLEAR
        return Role.SHARED if explains and self.item is None else None

    def other(self, column: Column) -> Role | None:
        if self.item is not None and is_fixed_within(self.item, column.codes):
            return Role.EVEN
        if self._is_clock_or_rank(column):
            return None
        if self._unevenness(column) >= UNEVEN:
            is_kind = any(is_fixed_within(unit, column.codes) for unit in self.units)
            may_be_unit = column.size >= LEAST_UNITS and not is_kind
            return Role.DOUBTFUL if may_be_unit and self._variation(column) < VARIES else Role.EVEN
        if self.item is None:
            return Role.DOUBTFUL
        lean = self.centred(self._lean(column))
        if patterns.is_planned(lean, refined(self.item, self.cell)):
            return Role.HELD
        if dispersion(lean, self.item) < CLEAR and any(
            self._follows(lean, self.centred(y)) for y in self.outcomes
        ):
            return Role.RESULT
        return Role.DOUBTFUL

    def _is_clock_or_rank(self, column: Column) -> bool:
        """No two groups overlap in a clock, if they were run one after the other."""
        amounts, codes = column.amounts, column.codes
        if amounts is not None and any(patterns.are_apart(x, amounts) for x in self.levels):
            return True
        if self.item is None:
            return False
        return any(patterns.is_placing(codes, amounts, y, self.item) for y in self.outcomes)

    def _is_regular(self, column: Column) -> bool:
        """Whether the groups share its values more evenly than any result would have them."""
        value = refined(self.part, column.codes)
        if column.size > len(value) / 2 or not is_shared(value, self.cell):
            return False
        is_even = independence(column.codes, self.cell, self.part) > 1 - CLEAR
        return is_even or self._is_evenly_asked(value)

    def _is_evenly_asked(self, value: np.ndarray) -> bool:
        """Whether, in each group, most of the values have the same number of rows."""
        pair = refined(value, self.cell)
        sizes, owner = np.bincount(pair), one_of_each(pair, self.cell)
        kinds = refined(owner, sizes)
        usual = np.zeros(owner.max() + 1)
        np.maximum.at(usual, one_of_each(kinds, owner), np.bincount(kinds, sizes))
        return bool(usual.sum() >= patterns.REGULAR * len(value))

    def _unevenness(self, column: Column) -> float:
        """The p-value of the groups' differing in it. A person's trait counts once a person."""
        owners = [unit for unit in self.units if is_fixed_within(unit, column.codes)]
        at: np.ndarray | slice = slice(None)
        if owners:
            at = one_of_each(refined(min(owners, key=np.max), self.cell), np.arange(len(self.cell)))
        forms = [column.codes[at]] if column.size <= len(self.cell) / 2 else []
        if column.amounts is not None:
            amounts = column.amounts[at]
            forms.append(np.searchsorted(np.quantile(amounts, [1 / 3, 2 / 3]), amounts))
        tails = []
        for axis, level in enumerate(self.levels):
            stratum = refined(self.part, *self.levels[:axis], *self.levels[axis + 1 :])
            tails += [independence(form, level[at], numbered(stratum[at])) for form in forms]
        return min(tails, default=1.0)

    def _variation(self, column: Column) -> float:
        """The p-value of a gap's differing between its values: each group against all the rest."""
        sides = [
            level == at
            for level in (self.levels if column.size <= len(self.cell) / 4 else ())
            for at in range(level.max() + 1 if level.max() > 1 else 1)
        ]
        tests = [
            heterogeneity(sliced_gaps(y, side, column.codes, []), 0)["p_value"]
            for y in map(self.centred, self.outcomes)
            for side in sides
        ]
        return float(np.nanmin([1, *tests]) * max(len(tests), 1))

    def _lean(self, column: Column) -> np.ndarray:
        """The column as one number: its amount, or how much its value goes with the outcome."""
        if column.amounts is not None:
            return column.amounts
        return means_of(column.codes, self.outcomes[0])[column.codes]

    def _follows(self, one: np.ndarray, other: np.ndarray) -> bool:
        """Whether two columns go together between items at least as much as within them.

        Something that was put into the prompt explains little of why items differ.
        """
        assert self.item is not None
        x, y = (means_of(self.item, values)[self.item] for values in (one, other))
        return abs(correlation(x, y)) >= abs(correlation(one - x, other - y))
