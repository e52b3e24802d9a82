"""The rows that an analysis can use, and an account of those that it cannot."""

from collections.abc import Mapping, Sequence

import pandas as pd

from bias_schemas.errors import InputError
from bias_stats.analyses.inputs import (
    Columns,
    as_columns,
    numbers,
    refuse_values,
    require_columns,
    require_distinct,
)
from bias_stats.report.sentences import count


def usable_rows(
    data: pd.DataFrame,
    *,
    outcome: str,
    keys: Mapping[str, Columns],
    by: Sequence[str],
    within: Sequence[str] = (),
    makes: Sequence[str] = (),
) -> tuple[pd.DataFrame, list[str]]:
    """The named columns of the rows that have all their `keys`, with a numeric outcome.

    `keys` maps each argument's name to its columns. Rows with no outcome stay, so that they can
    be counted by group. `makes` are the result's own columns, which `by` must not hide.
    """
    key_columns = [column for columns in keys.values() for column in as_columns(columns)]
    columns = [outcome, *key_columns, *within, *by]
    require_columns(data, columns)
    require_distinct(outcome=outcome, within=within, by=by, **keys)
    for column in by:
        if column in makes:
            raise InputError(f'The result has its own column "{column}". Rename yours to use by=.')
    rows = data[columns]
    rows[outcome] = numbers(rows[outcome])
    notes = []
    for column in key_columns:
        if lost := int(rows[column].isna().sum()):
            notes.append(f'Left out {count(lost, "row")} with no "{column}".')
            rows = rows[rows[column].notna()]
    missing = int(rows[outcome].isna().sum())
    if missing == len(rows):
        raise InputError(f'No row has both a value of "{outcome}" and all of its keys.')
    if missing:
        notes.append(f'Left out {missing:,} of {count(len(rows), "row")} with no "{outcome}".')
    return rows, notes


def require_proportions(column: pd.Series) -> None:
    fix = "Give probabilities, not percentages or log-odds."
    refuse_values(column, (column < 0) | (column > 1), "outside 0 to 1", fix)
