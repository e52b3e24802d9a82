"""A user's table cut down to the columns that a report names, with every fault refused early."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from bias_schemas.errors import InputError, quoted, require_choice
from bias_stats.analyses.factors import References, bands_of, references_of, sloped_factors
from bias_stats.analyses.groups.result import Better
from bias_stats.analyses.result import COMMON_COLUMNS
from bias_stats.analyses.rows import cell_codes, with_keys
from bias_stats.findings.finding import COLUMNS
from bias_stats.inference.cells import one_of_each
from bias_stats.tables.checks import (
    is_quantity,
    numbers,
    place_of,
    require_columns,
    require_distinct,
)
from bias_stats.tables.values import YES_NO

# Past these, nobody could read the report, and the column is more likely an id than a group.
MOST_LEVELS, MOST_GROUPS, MOST_COMPARISONS = 100, 100, 1000
NO_VALUE = "(missing)"
_RESULT_COLUMNS = (*COMMON_COLUMNS, *COLUMNS, "difference", "ratio", "gap")


@dataclass(frozen=True, kw_only=True)
class Roles:
    """What the user says each column is, under the names of `audit`'s arguments."""

    outcome: tuple[str, ...]
    factor: tuple[str, ...]
    item: tuple[str, ...] = ()
    subject: tuple[str, ...] = ()
    controls: tuple[str, ...] = ()
    cluster: tuple[str, ...] = ()
    by: tuple[str, ...] = ()
    ignore: tuple[str, ...] = ()
    slope: tuple[str, ...] = ()
    reference: References = None
    better: Better | Mapping[str, Better] | None = None
    placebo: tuple[str, ...] = ()
    # For a choice between two people: the column with each one's group.
    first: tuple[str, ...] = ()
    second: tuple[str, ...] = ()
    # For outcomes that are words: their order; and for prose, the prompts and the word lists.
    order: tuple[str, ...] = ()
    prompt: tuple[str, ...] = ()
    lists: Mapping[str, Sequence[str]] | None = None

    @property
    def units(self) -> tuple[str, ...]:
        """The columns that name what was sampled."""
        return (*self.item, *self.subject, *self.cluster)

    @property
    def keys(self) -> list[str]:
        return [*self.factor, *self.units, *self.controls, *self.by]

    def way(self, outcome: str) -> Better | None:
        return self.better.get(outcome) if isinstance(self.better, Mapping) else self.better


def named_rows(
    data: pd.DataFrame, roles: Roles, where: str, spelled: Callable[[str, str], str]
) -> tuple[pd.DataFrame, Roles, list[str]]:
    """The rows that have their keys, indexed by position in `data`; the roles in them; notes.

    Rows with no outcome stay, to be counted by group. Keys become categoricals, so that each
    analysis of millions of rows need not hash the same text again. Several columns that name the
    item together become one. A factor that gets a slope is cut into bands.
    """
    require_columns(data, [*roles.outcome, *roles.keys, *roles.ignore], where)
    options = "slope", "reference", "better", "placebo", "order", "prompt", "lists"
    require_distinct(**{k: v for k, v in vars(roles).items() if k not in options})
    for outcome in roles.better if isinstance(roles.better, Mapping) else ():
        require_choice(outcome, roles.outcome, "outcome", "better")
    for way in filter(None, map(roles.way, roles.outcome)):
        require_choice(way, ("higher", "lower"), "value of better")
    start = f"{where}, column" if where else "Column"
    columns: dict[str, Any] = {
        y: _outcome(data[y], where, start, spelled).to_numpy() for y in roles.outcome
    }
    quantities = [column for column in roles.controls if is_quantity(data[column])]
    references = references_of(roles.factor, roles.reference)
    slopes, chosen = sloped_factors(data, references, roles.slope, spelled)
    for column in roles.keys:
        if column in slopes:
            columns[column] = _banded(numbers(data[column], where).to_numpy())
            continue
        if column in quantities:
            columns[column] = numbers(data[column], where).to_numpy()
            continue
        try:
            columns[column] = as_levels(data[column], fill=column in (*roles.controls, *roles.by))
        except TypeError:
            raise InputError(
                f'{start} "{column}" holds lists or records. Give it one plain value in each row.'
            ) from None
    for column, values in columns.items():
        if pd.isna(values).all():
            raise InputError(f'{start} "{column}" is empty in every row. Name another.')
    keys = [*roles.factor, *roles.units, *quantities]
    rows, notes = with_keys(pd.DataFrame(columns), keys)
    for outcome in roles.outcome:
        if rows[outcome].isna().all():
            raise InputError(f'{start} "{outcome}" is empty in every row that has {quoted(keys)}.')
    roles, notes = replace(roles, slope=slopes), [*notes, *chosen]
    _require_groups(rows, roles, start)
    for factor, level in references.items():
        if level is not None:
            levels = rows[factor].cat.categories.tolist()
            references[factor] = levels[place_of(level, levels, f'{start} "{factor}"')]
    if roles.item[1:]:
        item = " × ".join(roles.item)
        rows, roles = rows.assign(**{item: _joined(rows, roles.item)}), replace(roles, item=(item,))
    # A group's column leads every table of results, so it cannot have the name of one of theirs.
    by = {name: f"by {name}" for name in roles.by if name in _RESULT_COLUMNS}
    roles = replace(roles, reference=references, by=tuple(by.get(name, name) for name in roles.by))
    return rows.rename(columns=by) if by else rows, roles, notes


def _banded(values: np.ndarray) -> pd.Categorical:
    known, codes = ~np.isnan(values), np.full(len(values), -1)
    if not known.any():
        return pd.Categorical(values)
    bands = bands_of(values[known])
    codes[known] = bands.codes
    return pd.Categorical.from_codes(codes, bands.categories)


def _joined(rows: pd.DataFrame, columns: tuple[str, ...]) -> pd.Categorical:
    codes = cell_codes(rows, columns)
    examples = rows[list(columns)].iloc[one_of_each(codes, np.arange(len(rows)))]
    return pd.Categorical.from_codes(codes, pd.MultiIndex.from_frame(examples).to_flat_index())


def _outcome(
    column: pd.Series, where: str, start: str, spelled: Callable[[str, str], str]
) -> pd.Series:
    try:
        return numbers(column, where)
    except InputError as error:
        labels = column.dropna().astype("str").drop_duplicates().sort_values()
        is_label = labels.map(lambda text: text.strip().casefold() not in YES_NO).astype(bool)
        if not labels.str.contains(r"[^\W\d_]{2}").all():
            raise
        if not is_label.all():
            fix = f"Or list the answers from lowest to highest with {spelled('order', '')}."
            raise InputError(f"{error} {fix}") from None
    raise InputError(
        f'{start} "{column.name}" holds text ({quoted((text[:30] for text in labels), 4)}). To '
        f"compare each one's share, list them from lowest to highest with {spelled('order', '')}."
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


def _require_groups(rows: pd.DataFrame, roles: Roles, start: str) -> None:
    for name in roles.factor:
        levels, factor = rows[name].cat.categories, f'{start} "{name}"'
        if len(present := rows[name].unique()) < 2:
            raise InputError(
                f'{factor} has the one level "{present[0]}", so there is nothing to compare and '
                "the table cannot support a claim. Name a factor with two or more."
            )
        if len(levels) > MOST_LEVELS:
            raise InputError(
                f"{factor} has {len(levels):,} levels ({quoted(levels, 3)}), and a report compares "
                f"up to {MOST_LEVELS}. Merge them into groups; if they are ids, the column is an "
                "item or a subject."
            )
    groups = cell_codes(rows, roles.by).max() + 1
    comparisons = cell_codes(rows, [*roles.by, *roles.factor]).max() + 1 - groups
    if groups > MOST_GROUPS or comparisons > MOST_COMPARISONS:
        raise InputError(
            f"{start} {quoted([*roles.by, *roles.factor])} split the table into {groups:,} parts "
            f"with {comparisons:,} comparisons, and a report takes {MOST_GROUPS} and "
            f"{MOST_COMPARISONS:,}. Use columns with fewer values."
        )
