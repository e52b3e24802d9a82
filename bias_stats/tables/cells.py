"""What every format is first read into: cells of text, in rows that keep their numbers."""

import datetime
import json
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import pandas as pd

from bias_stats.text.unicode import normalized

# What str.strip() removes, and the invisible characters that pasted text brings.
_SPACES = "".join(filter(str.isspace, map(chr, range(0x3001)))) + "\u200b\u2060\ufeff"


@dataclass(frozen=True)
class Cells:
    """A file, or one sheet of it.

    The index of `table` is the row number that the user sees, so that errors can name it.
    `notes` say what was tidied, and `decimal` is the mark that such a file is likely to use.
    `verbatim` columns are known to be text, whatever they look like.
    """

    where: str
    table: pd.DataFrame
    notes: tuple[str, ...] = ()
    decimal: str = "."
    verbatim: tuple[str, ...] = ()


def as_text(value: Any) -> str:
    """A value from a workbook or from JSON, as a CSV file would hold it."""
    if isinstance(value, str):
        # JSON can hold half of a surrogate pair, as when a reply is cut off inside an emoji.
        return value if value.isascii() else value.encode(errors="replace").decode()
    if value is None or value != value:
        return ""
    if type(value) in (float, int):
        return repr(value)
    if isinstance(value, bool):
        return "TRUE" if value else "FALSE"
    if isinstance(value, list | tuple | dict):
        return as_text(json.dumps(value, ensure_ascii=False, default=str))
    if isinstance(value, datetime.datetime):
        return value.isoformat(" ").removesuffix(" 00:00:00")
    return str(value)


def per_value(column: pd.Series, change: Callable[[pd.Series], pd.Series]) -> pd.Series:
    """Change each distinct value once, as a long table has few."""
    codes, values = column.factorize()
    changed = change(pd.Series(values)).array.take(codes, allow_fill=True)
    return pd.Series(changed, index=column.index, name=column.name)


def cleaned(column: pd.Series) -> pd.Series:
    """Text without spaces around it, and with each accent stored in one way."""
    column = column.str.strip(_SPACES)
    if (column.str.isascii() | column.isna()).all():
        return column
    return per_value(column, lambda values: values.map(lambda text: normalized("NFC", text)))


def grid(table: pd.DataFrame) -> pd.DataFrame:
    """The cleaned cells of the rows that are not blank."""
    table = pd.DataFrame({name: cleaned(column) for name, column in table.items()}, table.index)
    return table.loc[filled(table).any(axis=1)]


def filled(table: pd.DataFrame) -> pd.DataFrame:
    return table.notna() & (table != "")


def likely_decimal(table: pd.DataFrame) -> str:
    """A comma, if one of the first rows has a number that can have no other decimal mark."""
    first = pd.Series(table.head(200).to_numpy().ravel(), dtype="str")
    return "," if first.str.fullmatch(r"-?[\d.]+,\d\d?").any() else "."


def listed(table: pd.DataFrame) -> dict[int, list[str]]:
    return dict(zip(table.index, table.fillna("").to_numpy().tolist(), strict=True))
