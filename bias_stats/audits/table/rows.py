"""A user's table cut down to the columns that a report names, with every fault refused early."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from bias_schemas.errors import InputError, quoted, require_choice
from bias_stats.analyses.result import COMMON_COLUMNS
from bias_stats.analyses.rows import with_keys
from bias_stats.findings.finding import COLUMNS
from bias_stats.tables.checks import is_quantity, numbers, require_columns, require_distinct
from bias_stats.tables.values import YES_NO

# Past these, nobody could read the report, and the column is more likely an id than a group.
MOST_LEVELS, MOST_GROUPS, MOST_COMPARISONS = 100, 100, 1000
# Numbers with more distinct values than this are a measurement, not the codes of groups.
MOST_CODES = 20
NO_VALUE = "(missing)"
_RESULT_COLUMNS = (*COMMON_COLUMNS, *COLUMNS, "difference", "ratio")


@dataclass(frozen=True, kw_only=True)
class Roles:
    """What the user says each column is."""

    outcome: str
    factor: str
    item: str | None = None
    subject: str | None = None
    controls: tuple[str, ...] = ()
    cluster: tuple[str, ...] = ()
    by: tuple[str, ...] = ()
    reference: Hashable = None

    @property
    def units(self) -> tuple[str, ...]:
        """The columns that name what was sampled."""
        return (*(c for c in (self.item, self.subject) if c is not None), *self.cluster)

    @property
    def columns(self) -> list[str]:
        return [self.outcome, self.factor, *self.units, *self.controls, *self.by]


def named_rows(
    data: pd.DataFrame, roles: Roles, where: str
) -> tuple[pd.DataFrame, Roles, list[str]]:
    """The rows that have their keys, indexed by position in `data`; the roles in them; notes.

    Rows with no outcome stay, to be counted by group. Keys become categoricals, so that each
    analysis of millions of rows need not hash the same text again.
    """
    require_columns(data, roles.columns, where)
    require_distinct(**{role: named for role, named in vars(roles).items() if role != "reference"})
    start = f"{where}, column" if where else "Column"
    rows = pd.DataFrame({roles.outcome: _outcome(data[roles.outcome], where, start).to_numpy()})
    quantities = [column for column in roles.controls if is_quantity(data[column])]
    for column in roles.columns[1:]:
        if column in quantities:
            rows[column] = numbers(data[column], where).to_numpy()
            continue
        try:
            rows[column] = as_levels(data[column], fill=column in (*roles.controls, *roles.by))
        except TypeError:
            raise InputError(
                f'{start} "{column}" holds lists or records. Give it one plain value in each row.'
            ) from None
    for column in roles.columns:
        if rows[column].isna().all():
            raise InputError(f'{start} "{column}" is empty in every row. Name another.')
    rows, notes = with_keys(rows, [roles.factor, *roles.units, *quantities])
    if rows[roles.outcome].isna().all():
        keys = quoted([roles.factor, *roles.units, *quantities])
        raise InputError(f'{start} "{roles.outcome}" is empty in every row that has {keys}.')
    rows[roles.factor] = rows[roles.factor].cat.remove_unused_categories()
    _require_groups(rows, roles, start)
    levels = {str(level): level for level in rows[roles.factor].cat.categories.tolist()}
    reference: Any = roles.reference
    if reference is not None and reference not in levels.values():
        # On the command line, the level 1 or True is text.
        require_choice(str(reference), levels, "reference level", f'{start} "{roles.factor}"')
        reference = levels[str(reference)]
    # A group's column leads every table of results, so it cannot have the name of one of theirs.
    by = {name: f"by {name}" if name in _RESULT_COLUMNS else name for name in roles.by}
    roles = replace(roles, reference=reference, by=tuple(by.values()))
    return rows.rename(columns=by), roles, notes


def _outcome(column: pd.Series, where: str, start: str) -> pd.Series:
    try:
        return numbers(column, where)
    except InputError:
        labels = column.dropna().astype("str").drop_duplicates().sort_values()
        is_label = labels.map(lambda text: text.strip().casefold() not in YES_NO).astype(bool)
        if not (is_label & labels.str.contains(r"[^\W\d_]{2}")).all():
            raise
    raise InputError(
        f'{start} "{column.name}" holds text ({quoted((text[:30] for text in labels), 4)}), and an '
        "outcome is a number or a yes or no. Add a column that scores it, and name that."
    )


def as_levels(column: pd.Series, *, fill: bool = False) -> pd.Categorical:
    """The values as sorted levels. With `fill`, an empty cell is a level of its own."""
    codes, found = pd.factorize(column, sort=True)
    if isinstance(found, pd.CategoricalIndex):
        found = found.astype(found.categories.dtype)
    # One empty cell turns a column of codes into floats.
    if found.dtype.kind == "f" and (found % 1 == 0).all() and (np.abs(found) < 2**53).all():
        found = found.astype("int64")
    if fill and (codes < 0).any():
        places, found = pd.factorize(pd.Index([*map(str, found), NO_VALUE]))
        codes = places[codes]
    return pd.Categorical.from_codes(codes, found)


def cell_codes(rows: pd.DataFrame, columns: Iterable[str]) -> np.ndarray:
    """One number from 0 up for each combination of the columns' values that occurs."""
    cell = np.zeros(len(rows), dtype=np.int64)
    for column in columns:
        values = rows[column]
        is_coded = isinstance(values.dtype, pd.CategoricalDtype)
        codes = (values.cat.codes.to_numpy() if is_coded else pd.factorize(values)[0]).astype(int)
        cell = refined(cell, codes + 1)
    return cell


def refined(cell: np.ndarray, codes: np.ndarray) -> np.ndarray:
    """The cells, split further by `codes`."""
    combined = cell * (int(codes.max(initial=0)) + 1) + codes
    if combined.max(initial=0) > 4 * len(cell):
        return pd.factorize(combined)[0]
    return (np.cumsum(np.bincount(combined) > 0) - 1)[combined]


def varies_within(cell: np.ndarray, values: np.ndarray) -> np.ndarray:
    """For each row, whether its cell holds more than one of the values."""
    one = np.empty(cell.max(initial=0) + 1, dtype=values.dtype)
    one[cell] = values
    return (np.bincount(cell, one[cell] != values) > 0)[cell]


def _require_groups(rows: pd.DataFrame, roles: Roles, start: str) -> None:
    levels = rows[roles.factor].cat.categories
    factor = f'{start} "{roles.factor}"'
    if len(levels) < 2:
        raise InputError(
            f'{factor} has the one level "{levels[0]}", so there is nothing to compare and the '
            "table cannot support a claim. Name a factor with two or more."
        )
    if levels.dtype.kind in "iuf" and len(levels) > MOST_CODES:
        raise InputError(
            f"{factor} holds {len(levels):,} different numbers, from {levels.min():g} to "
            f"{levels.max():g}: a measurement, not groups to compare. Cut it into a few bands, "
            "or fit its slope with bs.glmm."
        )
    if len(levels) > MOST_LEVELS:
        raise InputError(
            f"{factor} has {len(levels):,} levels ({quoted(levels, 3)}), and a report compares "
            f"up to {MOST_LEVELS}. Merge them into groups; if they are ids, the column is an item "
            "or a subject."
        )
    groups = cell_codes(rows, roles.by).max() + 1
    comparisons = cell_codes(rows, [*roles.by, roles.factor]).max() + 1 - groups
    if groups > MOST_GROUPS or comparisons > MOST_COMPARISONS:
        raise InputError(
            f"{start} {quoted(roles.by)} splits the table into {groups:,} groups with "
            f"{comparisons:,} comparisons, and a report takes {MOST_GROUPS} and "
            f"{MOST_COMPARISONS:,}. Split by a column with fewer values."
        )
