"""Checks of the caller's table, and the splitting by `by`, which every analysis shares."""

import re
from collections.abc import Hashable, Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd

from bias_schemas.errors import InputError, quoted, require_choice, row_list
from bias_stats.tables.values import YES_NO, Unclear, Written

Columns = str | Sequence[str] | None


def as_columns(columns: Columns) -> tuple[str, ...]:
    if columns is None:
        return ()
    return (columns,) if isinstance(columns, str | int) else tuple(columns)


def require_columns(data: pd.DataFrame, columns: Sequence[str], where: str = "") -> None:
    """Refuse a table that is empty, or lacks one of the columns or has it twice."""
    if not isinstance(data, pd.DataFrame):
        raise InputError(
            f"The data must be a table of pandas, Polars or Arrow, not {type(data).__name__}. "
            "bs.read_table(path) reads a file into one."
        )
    for column in columns:
        require_once(data, column, where)
        require_choice(column, data.columns, "column", where)
    if data.empty:
        raise InputError(f"{where or 'The table'} has no rows.")


def require_once(data: pd.DataFrame, column: str, where: str = "") -> None:
    """Refuse a name that two columns have, or had in the file that they were read from."""
    start = f'{where or "The table"} has two columns named "{column}". Rename one'
    if column in data:
        if list(data.columns).count(column) > 1:
            raise InputError(f"{start}.")
        return
    placed = re.compile(rf"{re.escape(str(column))} \(column \d+\)")
    if apart := [name for name in data if placed.fullmatch(str(name))]:
        raise InputError(f"{start}, or name one of {quoted(apart)}.")


def require_distinct(**roles: Columns) -> None:
    """Refuse a column that was given two roles, such as both `item` and `by`."""
    seen: dict[str, str] = {}
    for role, columns in roles.items():
        for column in as_columns(columns):
            if column in seen:
                raise InputError(
                    f'Column "{column}" is given as {seen[column]} and again as {role}. '
                    "Give each column one role."
                )
            seen[column] = role


def require_alpha(alpha: float) -> None:
    if not 0 < alpha < 1:
        raise InputError(f"alpha is {alpha}. It must lie between 0 and 1, such as 0.05.")


def refuse_values(column: pd.Series, bad: Any, fault: str, fix: str, where: str = "") -> None:
    """Raise if the mask `bad` marks any value, naming the rows by their index labels."""
    values = column[np.asarray(bad, dtype=bool)]
    if len(values):
        start = f"{where}, column" if where else "Column"
        count = "1 value is" if len(values) == 1 else f"{len(values):,} values are"
        raise InputError(
            f'{start} "{column.name}": {count} {fault} '
            f'({row_list(values.index)}; the first is "{values.iloc[0]}"). {fix}'
        )


def numbers(column: pd.Series, where: str = "") -> pd.Series:
    """The column as floats, with NaN where it is empty or "NA". Yes and TRUE are 1, and 85% is
    0.85. Anything else is refused by row.
    """
    if not pd.api.types.is_numeric_dtype(column):
        column = _written_numbers(column, where)
    values = column.astype("float64")
    refuse_values(column, np.isinf(values), "infinite", "Correct or empty them.", where)
    return values


def _written_numbers(column: pd.Series, where: str) -> pd.Series:
    written = Written(column.astype("str"))
    answers = np.array([YES_NO.get(text, np.nan) for text in written.given.to_pylist()])
    is_number, is_answer = written.is_number, ~np.isnan(answers)
    in_words = written.cells(is_answer & ~is_number).sum()
    if in_words > written.cells(~is_answer & is_number).sum():
        fix = "Correct or empty them, or give each answer a number."
        bad = written.cells(~is_answer) == 1
        refuse_values(column, bad, "not numeric, and neither yes nor no", fix, where)
        return written.cells(answers)
    bad = written.cells(is_number) == 0
    refuse_values(column, bad, "not numeric", "Correct or empty them.", where)
    try:
        return written.cells(written.numbers(has_types=column.dtype == object))
    except Unclear as error:
        raise InputError(f"{f'{where}, column' if where else 'Column'} {error}.") from None


def is_quantity(column: pd.Series) -> bool:
    return pd.api.types.is_numeric_dtype(column) and not pd.api.types.is_bool_dtype(column)


def levels_of(column: pd.Series, reference: Hashable = None) -> list[Any]:
    """The levels that occur, sorted (a categorical keeps its order), with the reference first."""
    levels = list(pd.factorize(column, sort=True)[1].tolist())
    if reference is not None:
        levels.insert(0, levels.pop(place_of(reference, levels, f'Column "{column.name}"')))
    return levels


def place_of(reference: Hashable, levels: Sequence[Any], where: str) -> int:
    """The reference's place among the levels. The number 2 and the text "2" are one level."""
    if reference in levels:
        return levels.index(reference)
    written = [_written(level) for level in levels]
    require_choice(_written(reference), written, "reference level", where)
    return written.index(_written(reference))


def _written(level: Hashable) -> str:
    return re.sub(r"^(-?\d+)\.0*$", r"\1", str(level))


def group_rows(
    data: pd.DataFrame, by: Sequence[str]
) -> Iterator[tuple[dict[str, Any], np.ndarray]]:
    """Each `by` group's key and row positions, in sorted order. Missing is a group of its own."""
    if not by:
        yield {}, np.arange(len(data))
        return
    keys = data[list(by)].reset_index(drop=True)
    codes = keys.groupby(list(by), dropna=False, observed=True, sort=True).ngroup().to_numpy()
    order = np.argsort(codes, kind="stable")
    positions = np.split(order, np.flatnonzero(np.diff(codes[order])) + 1)
    firsts = keys.iloc[[rows[0] for rows in positions]].to_dict("records")
    yield from zip(firsts, positions, strict=True)
