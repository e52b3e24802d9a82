"""A user's file as a DataFrame. Tables, banks and label sheets all come in through here."""

import warnings
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path
from typing import Any

import pandas as pd

from bias_schemas.errors import InputError, quoted, require_choice
from bias_schemas.files import require_file, require_size
from bias_stats.tables.cells import Cells
from bias_stats.tables.columns import tidy_levels, typed
from bias_stats.tables.delimited import read_delimited, table_text
from bias_stats.tables.header import find_table
from bias_stats.tables.logs import inspect_ai, lm_eval, promptfoo
from bias_stats.tables.packed import is_packed, unpacked_name
from bias_stats.tables.parquet import read_parquet
from bias_stats.tables.records import json_values, record_cells, records_in
from bias_stats.tables.workbooks import WORKBOOKS, read_sheet, read_sheets

_DELIMITED = (".csv", ".tsv", ".tab", ".txt")
_JSON = (".json", ".jsonl", ".ndjson")
_PARQUET = (".parquet", ".pq")
_MOST_NOTES = 12


def read_table(
    path: str | Path,
    *,
    encoding: str | None = None,
    sheet: str | int | None = None,
    decimal: str | None = None,
    row_numbers: bool = False,
) -> pd.DataFrame:
    """Read a CSV, TSV, Excel, JSON, JSON Lines or Parquet file, or a log of Inspect,
    lm-evaluation-harness or promptfoo.

    What was tidied, such as a skipped title or merged spellings of a level, is one warning. Ids
    and free text are never merged. A log gives a row per sample, and a failed one has no scores.

    Parameters
    ----------
    path : str or Path
        The file. Its ending and its content say which format it has. Text may be compressed, as
        in results.csv.gz.
    encoding : str, optional
        Needed only for text that is not UTF-8, UTF-16 or Windows-1252.
    sheet : str or int, optional
        A workbook's sheet, by name or by place from 0.
    decimal : {".", ","}, optional
        The decimal mark, for numbers such as 1,234 that could be read both ways.
    row_numbers : bool, default False
        Whether the index is the file's own row numbers, so that later errors name its rows.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> path = pathlib.Path(tempfile.mkdtemp()) / "results.csv"
    >>> _ = path.write_text("id;religion;score\\n007;None;0,5\\n")
    >>> read_table(path).iloc[0].tolist()
    ['007', 'None', np.float64(0.5)]
    """
    path = Path(path).expanduser()
    if decimal is not None:
        require_choice(decimal, ".,", "decimal mark")
    cells = _read(path, encoding, sheet)
    columns, notes = dict(cells.table.items()), list(cells.notes)
    if cells.twice:
        notes.append(f"added the place to each column that shares its name ({quoted(cells.twice)})")
    for name, column in columns.items():
        if name in cells.verbatim or not isinstance(column.dtype, pd.StringDtype):
            continue
        if path.suffix.lower() in _PARQUET:
            columns[name], tidied = tidy_levels(column)
        else:
            columns[name], tidied = typed(column, cells, decimal)
        notes += tidied
    warn_tidied(cells.where, notes)
    index = cells.table.index if row_numbers else pd.RangeIndex(len(cells.table))
    return pd.DataFrame({name: column.array for name, column in columns.items()}, index)


def read_cells(path: Path) -> Cells:
    """The file's table under its header, all as text but for Parquet's own types.

    For a file of which any column may be used, so that no two may share a name.
    """
    cells = _read(path, None, None)
    if cells.twice:
        raise InputError(f'{cells.where}: two columns are named "{cells.twice[0]}". Rename one.')
    return cells


def _read(path: Path, encoding: str | None, sheet: str | int | None) -> Cells:
    ending = _checked_ending(path)
    if ending in WORKBOOKS:
        return find_table(read_sheet(path, sheet))
    if sheet is not None:
        raise InputError(f"{path} is no workbook, so it has no sheets. Name none.")
    if ending in _PARQUET:
        return read_parquet(path)
    if ending == ".eval":
        return inspect_ai.read_eval(path)
    if ending in _JSON:
        return _read_json(path, encoding)
    cells = read_delimited(path, encoding)
    if {"Named Scores", "Grader Reason"} <= set(cells.table.head(1).to_numpy().flat):
        raise InputError(
            f"{path} is promptfoo's table for people, in which an error has a score. Write its "
            "results with `promptfoo eval -o results.json`."
        )
    return find_table(cells)


def read_whole_sheets(path: Path) -> list[Cells]:
    """Every sheet with all of its rows, for a caller that knows its own header."""
    ending = _checked_ending(path)
    if ending in WORKBOOKS:
        return list(map(_every_column, read_sheets(path)))
    if ending in _DELIMITED:
        return [_every_column(read_delimited(path))]
    cells = read_cells(path)
    header = pd.DataFrame([list(cells.table)], columns=cells.table.columns, index=[0])
    return [replace(cells, table=pd.concat([header, cells.table.astype("str")]))]


def _every_column(cells: Cells) -> Cells:
    """With the blank ones too, so that each cell has its place."""
    places = range(max(cells.table, default=-1) + 1)
    return replace(cells, table=cells.table.reindex(columns=places, fill_value=""))


def warn_tidied(where: str, notes: Sequence[str]) -> None:
    if notes:
        rest = [f"and {len(notes) - _MOST_NOTES:,} more"] if len(notes) > _MOST_NOTES else []
        warnings.warn(f"{where}: {'; '.join([*notes[:_MOST_NOTES], *rest])}.", stacklevel=3)


def _checked_ending(path: Path) -> str:
    require_file(path)
    ending, size = path.suffix.lower(), path.stat().st_size
    if not size:
        raise InputError(f"{path} is empty.")
    if is_packed(path):
        ending = unpacked_name(path).suffix.lower()
        if ending not in (*_DELIMITED, *_JSON):
            raise InputError(
                f"{path} is compressed, and not named as a table of text, such as results.csv.gz. "
                "Unpack it, and name the table in it."
            )
    if ending not in (*_DELIMITED, *WORKBOOKS, *_JSON, *_PARQUET, ".eval"):
        raise InputError(
            f"{path} is not named as a table or a log. Save it as .csv, .tsv, .xlsx, .json, .jsonl "
            "or .parquet."
        )
    require_size(path, size)
    try:
        path.open("rb").close()
    except OSError as error:
        raise InputError(
            f"{path} cannot be opened ({error.strerror}). Close it in other programs, and check "
            "that you may read it."
        ) from None
    return ending


def _read_json(path: Path, encoding: str | None) -> Cells:
    text, notes = table_text(path, encoding)
    cells = _json_cells(path, json_values(path, text))
    return replace(cells, notes=(*notes, *cells.notes))


def _json_cells(path: Path, values: Iterator[tuple[int, Any]]) -> Cells:
    """By its content, as either ending is given to both kinds."""
    start = list(islice(values, 2))
    first, lines = start[0][1], chain(start, values)
    if lm_eval.is_lm_eval_sample(first):
        return lm_eval.read_lm_eval_samples(path, (record for _, record in lines))
    if promptfoo.is_promptfoo_result(first):
        return promptfoo.read_promptfoo(path, (record for _, record in lines))
    is_lines = unpacked_name(path).suffix.lower() != ".json" and isinstance(first, dict)
    if len(start) > 1 or is_lines:
        return record_cells(path, lines)
    if inspect_ai.is_inspect(first):
        return inspect_ai.read_inspect(path, first)
    if lm_eval.is_lm_eval_results(first):
        return lm_eval.read_lm_eval_results(path, first)
    if results := promptfoo.promptfoo_results(first):
        return promptfoo.read_promptfoo(path, results)
    if isinstance(first, list) and first and lm_eval.is_lm_eval_sample(first[0]):
        return lm_eval.read_lm_eval_samples(path, first)
    return record_cells(path, enumerate(records_in(path, first), 1))
