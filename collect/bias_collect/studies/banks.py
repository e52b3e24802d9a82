"""Reading a bank as its user saved it, and choosing a spread of its items."""

from collections.abc import Callable, Collection, Sequence
from pathlib import Path

import pandas as pd

from bias_collect.journal import digest
from bias_schemas.errors import InputError, suggestion
from bias_schemas.run import Bank
from bias_stats.tables.checks import refuse_values, require_columns
from bias_stats.tables.columns import merge_spellings
from bias_stats.tables.reader import read_cells, warn_tidied


def read_bank(
    path: Path,
    required: Sequence[str],
    *,
    also: Sequence[str] = (),
    known: Callable[[str], bool] = lambda name: False,
    heading: Callable[[Collection[str], str], str] = lambda headers, header: header,
    is_level: Callable[[str], bool] = lambda name: False,
    key: int = 1,
) -> pd.DataFrame:
    """`required` columns are filled in every row, and the first `key` of them are its id.

    `also` must exist. These and the `known` may be headed in any case or spacing, and `heading`
    names any other column. Spellings are merged in each column that `is_level`.
    """
    cells = read_cells(path)
    table, tidied = cells.table.astype("str"), list(cells.notes)
    usual = {name: "_".join(name.lower().split()) for name in table}
    ours = {name.lower(): name for name in (*required, *also, "source")}
    names: dict[str, str] = {}
    for typed, tidy in usual.items():
        name = ours.get(tidy) or (tidy if known(tidy) else heading(usual, typed))
        if names.setdefault(name, typed) != typed:
            raise InputError(
                f'{path}: the columns "{names[name]}" and "{typed}" are both "{name}". Remove one.'
            )
    table.columns = list(names)
    require_columns(table, [*required, *also], str(path))
    for name in required:
        refuse_values(table[name].fillna(""), table[name].isna(), "empty", "Fill it in.", str(path))
    twice = table.duplicated(list(required[:key]), keep=False) if key else [False] * len(table)
    refuse_values(
        table[required[key - 1]], twice, "not unique", "Give each row its own.", str(path)
    )
    for name in filter(is_level, table):
        table[name], merged = merge_spellings(table[name])
        tidied += merged
    warn_tidied(cells.where, tidied)
    return table


def one_of(column: pd.Series, choices: Sequence[str], path: Path) -> pd.Series:
    """The column in the spelling of `choices`. Any other value is refused by row."""
    spelt = column.str.casefold().str.removesuffix(".").map({c.casefold(): c for c in choices})
    bad = spelt.isna() & column.notna()
    if bad.any():
        refuse_values(column, bad, "unknown", suggestion(column[bad].iloc[0], choices), str(path))
    return spelt.astype("str")


def describe(bank: pd.DataFrame) -> Bank:
    """The hash is of the cells, so it does not change with how the file was saved."""
    sources = bank["source"].fillna("unstated") if "source" in bank else ["unstated"]
    content = bank.to_csv(index=False, lineterminator="\n")
    return Bank(hash=digest(content), rows=len(bank), sources=sorted(set(sources)))


def draw(items: pd.Series, seed: int) -> list[str]:
    """A seeded order in which adding an item to the bank moves no other."""
    return [digest([seed, item]) for item in items]


def spread(bank: pd.DataFrame, over: str, seed: int, limit: int | None) -> pd.DataFrame:
    """The first `limit` items of a seeded order that takes the levels of `over` in turn."""
    order = bank.assign(_draw=draw(bank["item"], seed)).sort_values("_draw")
    order["_turn"] = order.groupby(over).cumcount()
    return order.sort_values(["_turn", over]).iloc[:limit][list(bank)]
