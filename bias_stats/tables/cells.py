"""What every format is first read into: cells of text, in rows that keep their numbers."""

import datetime
import json
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import compute

from bias_stats.text.unicode import normalized

# What str.strip() removes, and the invisible characters that pasted text brings.
_SPACES = "".join(filter(str.isspace, map(chr, range(0x3001)))) + "\u200b\u2060\ufeff"
_TEXT = pd.StringDtype("pyarrow", na_value=np.nan)
_EMPTY, _NO_TEXT = pa.scalar("", pa.large_string()), pa.scalar(None, pa.large_string())


@dataclass(frozen=True)
class Cells:
    """A file, or one sheet of it.

    The index of `table` is the row number that the user sees, so that errors can name it.
    `notes` say what was tidied, and `decimal` is the mark that such a file is likely to use.
    `verbatim` columns are known to be text, whatever they look like. `has_types` says that the
    format stores numbers as numbers. `twice` are the names that the file gives to several columns.
    """

    where: str
    table: pd.DataFrame
    notes: tuple[str, ...] = ()
    decimal: str = "."
    verbatim: tuple[str, ...] = ()
    has_types: bool = False
    twice: tuple[str, ...] = ()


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


# A step of pandas costs as much for a short column as Arrow takes for thousands of cells. So what
# is done to each column of a table, which may have thousands, is done in Arrow.


def strings(column: pd.Series) -> pa.Array:
    values = pa.array(column.array, pa.large_string())
    if isinstance(values, pa.ChunkedArray):
        return values.chunk(0) if values.num_chunks == 1 else values.combine_chunks()
    return values


def text_array(texts: pa.Array, empty_as_missing: bool = False) -> Any:
    """As pandas holds text."""
    if empty_as_missing and compute.any(empty := compute.equal(texts, _EMPTY)).as_py():
        texts = compute.if_else(empty, _NO_TEXT, texts)
    return pd.arrays.ArrowStringArray(texts, dtype=_TEXT)


def each_text(texts: pa.Array, change: Callable[[str], str]) -> pa.Array:
    """Change each distinct text once, unless all are ASCII."""
    if compute.all(compute.string_is_ascii(texts), min_count=0).as_py():
        return texts
    coded = texts.dictionary_encode()
    return pa.array(map(change, coded.dictionary.to_pylist()), texts.type).take(coded.indices)


def cleaned(texts: pa.Array) -> pa.Array:
    """Text without spaces around it, and with each accent stored in one way."""
    return each_text(compute.utf8_trim(texts, _SPACES), lambda text: normalized("NFC", text))


def grid(
    columns: Iterable[tuple[Hashable, pa.Array]], rows: Any, *, named: bool = False
) -> pd.DataFrame:
    """The cleaned cells of the rows that are not blank, under the rows' numbers.

    Blank columns are dropped, unless they are `named`. Then an empty cell is missing, too.
    """
    kept, used = {}, np.zeros(len(rows), bool)
    for label, texts in columns:
        texts = cleaned(texts)
        has_text = _true(compute.not_equal(texts, _EMPTY))
        if named or has_text.any():
            kept[label] = text_array(texts, empty_as_missing=named)
            used |= has_text
    table = pd.DataFrame(kept, rows, copy=False)
    return table if used.all() else table.loc[used]


def each_cell(table: pd.DataFrame, test: Callable[[pa.Array], pa.Array]) -> np.ndarray:
    """Which cells pass the test. A missing one does not."""
    columns = [strings(column) for _, column in table.items()]
    found, step = np.empty(table.shape[::-1], bool), max(1, 100_000 // (len(table) + 1))
    for at in range(0, len(columns), step):
        part = columns[at : at + step]
        cells = pa.concat_arrays(part) if part[1:] else part[0]
        found[at : at + step] = _true(test(cells)).reshape(len(part), len(table))
    return found.T


def _true(found: pa.Array) -> np.ndarray:
    return compute.fill_null(found, False).to_numpy(zero_copy_only=False)


def filled(table: pd.DataFrame) -> np.ndarray:
    return each_cell(table, lambda cells: compute.not_equal(cells, _EMPTY))


def likely_decimal(table: pd.DataFrame) -> str:
    """A comma, if one of the first rows has a number that can have no other decimal mark."""
    sure = each_cell(
        table.head(200), lambda cells: compute.match_substring_regex(cells, r"^-?[\d.]+,\d\d?$")
    )
    return "," if sure.any() else "."


def listed(table: pd.DataFrame) -> dict[int, list[str]]:
    cells = table.to_numpy(dtype=object, na_value="")
    return dict(zip(table.index, cells.tolist(), strict=True))


def named_apart(names: Mapping[int, str]) -> tuple[dict[int, str], tuple[str, ...]]:
    """A name of its own for the column at each place, and the names that several had."""
    counts = Counter(names.values())
    apart = {}
    for at, name in names.items():
        apart[at] = name
        while counts[apart[at]] > (apart[at] == name):
            apart[at] += f" (column {at + 1})"
    return apart, tuple(name for name, count in counts.items() if count > 1)
