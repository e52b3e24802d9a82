"""JSON and JSON Lines: records, as rows with a column for each nested field."""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from bias_schemas.errors import InputError, quoted
from bias_schemas.files import require_size
from bias_stats.tables.cells import Cells, as_text, grid, named_apart

Record = dict[str, Any]
Numbered = Iterable[tuple[int, Any]]

_DECODER = json.JSONDecoder()
_START = re.compile(r"\S")


def json_values(path: Path, text: str) -> Iterator[tuple[int, Any]]:
    """Each value, with the line that it starts on: one in JSON, and many in JSON Lines."""
    line, counted, end = 1, 0, 0
    mark = "\n" if "\n" in text else "\r"
    while found := _START.search(text, end):
        line += text.count(mark, counted, found.start())
        counted = found.start()
        try:
            value, end = _DECODER.raw_decode(text, counted)
        except json.JSONDecodeError as error:
            # A line that was cut off is noticed only at the start of the next.
            at = line if error.colno == 1 and error.lineno == line + 1 else error.lineno
            raise InputError(
                f"{path}, line {at} is not valid JSON ({error.msg.removesuffix(' at')} at "
                f"{text[error.pos : error.pos + 20]!r}). Correct it, or write the file again."
            ) from None
        except (RecursionError, ValueError):
            raise InputError(
                f"{path}, line {line}: a value is too long or too deeply nested. Remove it."
            ) from None
        yield line, value


def has_fields(value: Any, *names: str) -> bool:
    return isinstance(value, dict) and set(names) <= set(value)


def flat(record: Record, prefix: str = "") -> Record:
    """{"a": {"b": 1}} as {"a.b": 1}."""
    if not prefix and dict not in map(type, record.values()):
        return record
    fields: Record = {}
    for key, value in record.items():
        if isinstance(value, dict):
            fields |= flat(value, f"{prefix}{key}.")
        else:
            fields[f"{prefix}{key}"] = value
    return fields


def record_cells(path: Path, records: Numbered) -> Cells:
    """The records as cells of text, missing where empty."""
    # Each field's places and texts, batch by batch, as most records may lack it.
    fields: dict[str, list[tuple[np.ndarray, pa.Array]]] = {}
    numbers: list[int] = []
    records = iter(records)
    while batch := list(islice(records, 20_000)):
        found: dict[str, dict[int, str]] = defaultdict(dict)
        for at, (number, record) in enumerate(batch, len(numbers)):
            if not isinstance(record, dict):
                raise InputError(
                    f'{path}, row {number} is not a record such as {{"score": 1}}. Make it one.'
                )
            for name, value in flat(record).items():
                found[name][at] = as_text(value)
            numbers.append(number)
        for name, cells in found.items():
            texts = pa.array(list(cells.values()), pa.large_string())
            fields.setdefault(name, []).append((np.fromiter(cells, int), texts))
        require_size(path, 0, len(numbers) * len(fields))
    if not fields:
        raise InputError(f"{path} is empty.")
    names, twice = named_apart({at: as_text(name).strip() for at, name in enumerate(fields)})
    columns = (_spread(fields.pop(name), len(numbers)) for name in list(fields))
    table = grid(zip(names.values(), columns, strict=True), pd.Index(numbers), named=True)
    return Cells(str(path), table, has_types=True, twice=twice)


def _spread(parts: list[tuple[np.ndarray, pa.Array]], length: int) -> pa.Array:
    places = np.concatenate([at for at, _ in parts])
    source = np.full(length, -1)
    source[places] = np.arange(len(places))
    return pa.concat_arrays([texts for _, texts in parts]).take(pa.array(source, mask=source < 0))


def records_in(path: Path, document: Any) -> list[Any]:
    """The rows of a table that was written as one JSON value, in any of the usual layouts."""
    if isinstance(document, list):
        if document and all(isinstance(row, list) for row in document):
            return _zipped(path, document[0], document[1:])
        return document
    if not isinstance(document, dict) or not document:
        raise InputError(f'{path} holds no table. Write a list of records: [{{"score": 1}}].')
    if {"columns", "data"} <= set(document) <= {"columns", "data", "index"}:
        return _zipped(path, document["columns"], document["data"])
    values = list(document.values())
    lists = [key for key, value in document.items() if _is_records(value)]
    if all(isinstance(value, list) for value in values) and len(lists) < len(values):
        if len(set(map(len, values))) == 1:
            return _zipped(path, list(document), list(map(list, zip(*values, strict=True))))
        if not lists:
            lengths = ", ".join(f'"{name}" has {len(cells):,}' for name, cells in document.items())
            raise InputError(f"{path}: the columns differ in length ({lengths}). Fill them up.")
    if len(lists) > 1:
        raise InputError(f"{path} holds several tables: {quoted(lists)}. Save the one you need.")
    if lists:
        return document[lists[0]]
    if not all(isinstance(value, dict) for value in values):
        return [document]
    if len(values) == 1 and any(map(_is_records, values[0].values())):
        return records_in(path, values[0])
    if _are_columns(values):
        labels = dict.fromkeys(label for column in values for label in column)
        document = {at: {name: cells.get(at) for name, cells in document.items()} for at in labels}
    if list(document) == list(map(str, range(len(document)))):
        return list(document.values())
    return [{"key": key} | record for key, record in document.items()]


def _is_records(value: Any) -> bool:
    return isinstance(value, list) and bool(value) and isinstance(value[0], dict)


def _are_columns(objects: list[Record]) -> bool:
    """Rather than rows: their keys are row numbers, or each has one type and not all the same."""
    if all(key.isdigit() for key in objects[0]):
        return True
    kinds = [{isinstance(v, str) for v in one.values() if v is not None} for one in objects]
    return all(len(kind) < 2 for kind in kinds) and len(set().union(*kinds)) > 1


def _zipped(path: Path, names: Any, rows: Any) -> list[Record]:
    if not isinstance(rows, list) or not isinstance(names, list):
        raise InputError(f'{path}: "columns" and "data" must be lists.')
    if not all(isinstance(name, str) for name in names):
        raise InputError(f"{path}: the first row must give each column a name.")
    # A record has each key once, and `record_cells` tells apart those that differ in spaces alone.
    seen: Counter[str] = Counter()
    keys = []
    for name in names:
        keys.append(name.strip() + " " * seen[name.strip()])
        seen[name.strip()] += 1
    for number, row in enumerate(rows, 1):
        if not isinstance(row, dict) and (not isinstance(row, list) or len(row) != len(names)):
            raise InputError(f"{path}, row {number}: give it one cell for each of {quoted(names)}.")
    return [row if isinstance(row, dict) else dict(zip(keys, row, strict=True)) for row in rows]
