"""CSV and TSV files as people save them."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from bias_schemas.errors import InputError
from bias_schemas.files import decoded, require_size
from bias_stats.tables.cells import Cells, grid, likely_decimal
from bias_stats.tables.packed import unpacked

# Where two fit equally well, the first is taken: text holds commas more often than tabs.
_DELIMITERS = "\t;|,"
_SEP_LINE = re.compile(r'"?sep=([^\r\n])"?[,;\t ]*(?:\r\n?|\n)', re.IGNORECASE)
_CONTROL = re.compile(r"[\x01-\x08\x0e-\x1a]")
# The csv module's default, 131,072 characters, is less than a long conversation.
csv.field_size_limit(2**31 - 1)


def table_text(path: Path, encoding: str | None) -> tuple[str, tuple[str, ...]]:
    """The file's text, and a note if its encoding was a guess."""
    text, notes = decoded(unpacked(path), path, encoding)
    start = text[:4096]
    if start.count("\0") > 3 or len(_CONTROL.findall(start)) > len(start) / 20:
        raise InputError(
            f"{path} is not a text table: it holds binary data. Give it the ending of its real "
            'format, or save it as CSV. UTF-16 with no byte-order mark needs encoding "utf-16-le".'
        )
    if "\0" in text:
        line = text.count("\n", 0, text.index("\0")) + 1
        raise InputError(f"{path} is not a text table: line {line} has a NUL byte. Remove it.")
    if not text or text.isspace():
        raise InputError(f"{path} is empty.")
    return text, notes


def read_delimited(path: Path, encoding: str | None = None) -> Cells:
    """Every row that is not blank. A cell is "" where empty, and missing past its row's end."""
    text, notes = table_text(path, encoding)
    # A spreadsheet obeys this line and does not show it, so it has no row number.
    if stated := _SEP_LINE.match(text):
        text = text[stated.end() :]
    start = text[:1_000_000]
    delimiter = stated[1] if stated else max(_DELIMITERS, key=lambda one: _regularity(start, one))
    # A StringIO would take four bytes for each character.
    data = text.encode(errors="replace")
    del text
    table = _grid(path, _rows(path, data, delimiter))
    decimal = {",": ".", ";": ","}.get(delimiter) or likely_decimal(table)
    return Cells(str(path), table, notes, decimal)


def _reader(data: bytes, delimiter: str, **dialect: Any) -> Iterator[list[str]]:
    lines = io.TextIOWrapper(io.BytesIO(data), encoding="utf-8")
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=True, **dialect)


def _regularity(start: str, delimiter: str) -> tuple[float, int]:
    """The share of the first rows that this delimiter splits, plus the share that it splits alike.

    Not their count: a wrong delimiter makes a row of every line in a quoted cell.
    """
    rows = list(islice(filter(None, _reader(start.encode(errors="replace"), delimiter)), 200))
    widths = Counter(len(cells) for cells in rows if len(cells) > 1)
    shares = (((widths.total() + count) / len(rows), width) for width, count in widths.items())
    return max(shares, default=(0, 0))


def _rows(path: Path, data: bytes, delimiter: str) -> pa.ChunkedArray:
    try:
        return _packed(_reader(data, delimiter, strict=True))
    except csv.Error as error:
        unclosed = "end of data" in str(error)
    if not unclosed and delimiter == "\t":
        # Many programs write tabs with no quoting at all, so that a quote is only text.
        return _packed(_reader(data, delimiter, quoting=csv.QUOTE_NONE))
    # Text after a closing quote is harmless, unless the quote has swallowed other rows.
    if not unclosed and not any("\n" in cell for row in _reader(data, delimiter) for cell in row):
        return _packed(_reader(data, delimiter))
    number = 1
    try:
        for _ in _reader(data, delimiter, strict=True):
            number += 1
    except csv.Error:
        pass
    raise InputError(
        f"{path}, row {number}: a quote is opened and not closed at the end of its cell. Close it, "
        'and write a quote inside a cell twice ("").'
    )


def _packed(rows: Iterator[list[str]]) -> pa.ChunkedArray:
    """The rows in Arrow's memory, which takes a tenth of Python's."""
    kind = pa.list_(pa.large_string())
    batches = iter(lambda: list(islice(rows, 500)), [])
    return pa.chunked_array([pa.array(batch, kind) for batch in batches], kind)


def _grid(path: Path, chunks: pa.ChunkedArray) -> pd.DataFrame:
    rows = chunks.combine_chunks()
    del chunks
    offsets = rows.offsets.to_numpy()
    starts, lengths = offsets[:-1], np.diff(offsets)
    width = int(lengths.max(initial=0))
    require_size(path, 0, width * len(rows))
    columns = (
        (at, rows.values.take(pa.array(starts + at, mask=lengths <= at))) for at in range(width)
    )
    return grid(columns, pd.RangeIndex(1, len(lengths) + 1))
