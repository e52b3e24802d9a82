"""JSON and JSON Lines: records, as rows with a column for each nested field."""

import json
import re
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from pathlib import Path
from typing import Any

import pandas as pd

from bias_schemas.errors import InputError, quoted
from bias_schemas.files import require_size
from bias_stats.tables.cells import as_text, filled, grid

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


def record_table(path: Path, records: Numbered) -> pd.DataFrame:
    """The records as cells of text, missing where empty."""
    parts: list[pd.DataFrame] = []
    names: dict[str, None] = {}
    length, records = 0, iter(records)
    while batch := dict(islice(records, 20_000)):
        for number, record in batch.items():
            if not isinstance(record, dict):
                raise InputError(
                    f'{path}, row {number} is not a record such as {{"score": 1}}. Make it one.'
                )
        rows = list(map(flat, batch.values()))
        names |= dict.fromkeys(chain.from_iterable(rows))
        length += len(rows)
        require_size(path, 0, length * len(names))
        columns = {name: [as_text(row.get(name)) for row in rows] for name in names}
        parts.append(pd.DataFrame(columns, list(batch), dtype="str"))
    if not names:
        raise InputError(f"{path} is empty.")
    table = grid(pd.concat(parts).astype("str"))
    table = table.where(filled(table)).rename(columns=lambda name: as_text(name).strip())
    if table.columns.has_duplicates:
        twice = table.columns[table.columns.duplicated()][0]
        raise InputError(f'{path}: two fields are named "{twice}", but for spaces. Rename one.')
    return table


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
    if not all(isinstance(name, str) for name in names) or len(set(names)) < len(names):
        raise InputError(f"{path}: the first row must give each column a name of its own.")
    for number, row in enumerate(rows, 1):
        if not isinstance(row, dict) and (not isinstance(row, list) or len(row) != len(names)):
            raise InputError(f"{path}, row {number}: give it one cell for each of {quoted(names)}.")
    return [row if isinstance(row, dict) else dict(zip(names, row, strict=True)) for row in rows]
