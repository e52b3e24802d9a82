"""Finding the table among a sheet's rows: its header, and what stands above and below it."""

import re
from collections import Counter
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pandas as pd

from bias_schemas.errors import InputError, row_list
from bias_stats.tables.cells import Cells, filled, listed, named_apart, strings, text_array
from bias_stats.tables.totals import LABEL, find_totals

Rows = dict[int, list[str]]

_NUMBER = re.compile(
    r"[-+−(]?[.,]?\d[\d\s.,]*(?:e[-+]?\d+)?\s?[%)]?|n/?a|nan|#n/a|#[a-z/0]+[!?]|[-–]", re.I
)
# The names that Qualtrics gives to its own columns, and the words that it puts under them.
_QUALTRICS = {("ResponseId", "Response ID"), ("StartDate", "Start Date")}


def find_table(cells: Cells) -> Cells:
    """The rows of data under their columns' names, with empty cells missing."""
    table, where = cells.table, cells.where
    if table.empty:
        raise InputError(f"{where} is empty.")
    first = listed(table.head(200))
    described = _qualtrics_rows(first)
    first = {number: row for number, row in first.items() if number not in described}
    header_row = _header_row(first)
    header = table.loc[header_row].dropna().tolist()
    body = table.loc[max([header_row, *described]) + 1 :]
    titles = [number for number in first if number < header_row]
    again = _repeats(header, body)
    body = body.drop(again) if again else body
    _require_header(header, body, bool(titles), f"{where}, row {header_row}")
    units, foot = _units(listed(body.head(20))), _foot(body)
    body = body.iloc[len(units) : len(body) - len(foot)]
    if len(long := body.index[filled(body.iloc[:, len(header) :]).any(axis=1)]):
        raise InputError(
            f"{where}, {row_list(long)}: more cells than the header's "
            f"{table.columns[len(header) - 1] + 1}. Name every column, and put quotes around any "
            "cell that contains the separator."
        )
    totals, doubtful = find_totals(body, cells.decimal)
    body = body.drop(totals) if totals else body
    last_named = max(at for at, name in enumerate(header) if name)
    found = {
        "skipped a title above the header": titles,
        "skipped the header where it stands again": again,
        "skipped Qualtrics' wording and ids of the questions": described,
        "skipped a row of units": units,
        "left out totals of other rows": totals,
        "kept what may be totals": doubtful,
        "left out totals or notes below the table": foot,
        "found fewer cells than the header has": body.index[body.iloc[:, last_named].isna()],
    }
    notes = [f"{what} ({row_list(rows)})" for what, rows in found.items() if len(rows)]
    names, columns = {}, {}
    for text, (at, column) in zip(header, body.items(), strict=False):
        columns[at] = text_array(strings(column), empty_as_missing=True)
        if text or not columns[at].isna().all():
            names[at] = " ".join(text.split()) or f"column {at + 1}"
    names, twice = named_apart(names)
    table = pd.DataFrame({name: columns[at] for at, name in names.items()}, body.index, copy=False)
    return replace(cells, table=table, notes=(*cells.notes, *notes), twice=twice)


def _qualtrics_rows(rows: Rows) -> list[int]:
    """Under its header stand each question's wording and, but for a workbook, its id."""
    numbers = list(rows)[:10]
    for at, number in enumerate(numbers[1:]):
        if all(re.match(r"\{\s*.ImportId.\s*:", cell) for cell in rows[number] if cell):
            return numbers[max(at, 1) : at + 2]
    pairs = pairwise(numbers)
    return [n for above, n in pairs if _QUALTRICS & set(zip(rows[above], rows[n], strict=True))][:1]


def _repeats(header: list[str], body: pd.DataFrame) -> list[int]:
    """The rows that are the header again."""
    at, name = next((at, name) for at, name in enumerate(header) if name)
    starts = body.iloc[:, at] == name
    if len(header) < 2 or not starts.any():
        return []
    return [number for number, row in listed(body[starts]).items() if row[: len(header)] == header]


def _has_numbers(cells: list[str]) -> bool:
    return any(map(_NUMBER.fullmatch, cells))


def _header_row(rows: Rows) -> int:
    """The first row that fills more than half of the table's width, or its last column; unless
    that looks like a title, and a row of nothing but names follows.
    """
    used = {n: [at for at, cell in enumerate(cells) if cell] for n, cells in rows.items()}
    left = min(places[0] for places in used.values())
    ends = Counter(places[-1] for places in used.values())
    right = max(ends, key=lambda end: (ends[end], end))
    wide = next(n for n, at in used.items() if at[-1] >= right or 2 * len(at) > right - left + 1)
    # The first column is often a row index, with no name.
    full = [n for n, cells in rows.items() if n >= wide and all(cells[left + 1 : right + 1])]
    for number in full[:6]:
        below = [cells for n, cells in rows.items() if n > number]
        if number == wide or not below or not _are_names(rows[number], below):
            continue
        above_numbers = 2 * sum(map(_has_numbers, below)) > len(below)
        set_off = number - 1 not in rows
        if sum((number == full[0], above_numbers, set_off)) >= 2:
            return number
    return wide


def _are_names(cells: list[str], below: list[list[str]]) -> bool:
    repeated = (
        name and name == row[at] for row in below if row != cells for at, name in enumerate(cells)
    )
    return not _has_numbers(cells) and not any(repeated)


def _units(rows: Rows) -> list[int]:
    """The first row, if it has no digit and stands only above columns of numbers."""
    if len(rows) < 3:
        return []
    first, *below = rows.values()
    used = [at for at, cell in enumerate(first) if cell]
    under = [[row[at] for row in below if row[at]] for at in used]
    numeric = all(cells and all(map(_NUMBER.fullmatch, cells)) for cells in under)
    numeric &= not re.search(r"\d", "".join(first))
    keyless = any(all(row[at] for row in below) for at in range(len(first)) if at not in used)
    return [min(rows)] if numeric and keyless else []


def _require_header(header: list[str], body: pd.DataFrame, titled: bool, where: str) -> None:
    """Refuse a first row that is data: it has a number, and a word that its column repeats."""
    words = {at: name for at, name in enumerate(header) if name and not _NUMBER.fullmatch(name)}
    if not _has_numbers(header):
        return
    rows = listed(body.head(1000)).values()
    if any(row[at] == name for at, name in words.items() for row in rows) or (titled and not words):
        raise InputError(f"{where} holds data, not names. Add a header that names each column.")


def _foot(body: pd.DataFrame) -> list[int]:
    """The numbers of the last rows, as far as they are totals or notes."""
    rows = listed(body.tail(8))
    foot: list[int] = []
    for number, cells in reversed(rows.items()):
        above = body.loc[: number - 1]
        if above.empty or not (_is_total(cells, above) or _is_note(number, rows)):
            break
        foot.insert(0, number)
    return foot


def _is_total(cells: list[str], above: pd.DataFrame) -> bool:
    """Numbers under a label such as "Total", or sums and means under none."""
    words = {at: cell for at, cell in enumerate(cells) if cell and not _NUMBER.fullmatch(cell)}
    if words:
        return all(
            LABEL.fullmatch(word) and not (above.iloc[:, at] == word).any()
            for at, word in words.items()
        )
    blank = [at for at, cell in enumerate(cells) if not cell]
    if len(above) < 3 or not filled(above.iloc[:, blank]).all(axis=0).any():
        return False
    return all(_sums_up(cell, above.iloc[:, at]) for at, cell in enumerate(cells) if cell)


def _sums_up(cell: str, column: pd.Series) -> bool:
    written = pd.concat([column, pd.Series([cell])]).str.replace(",", ".")
    values = pd.to_numeric(written, errors="coerce")
    above, last = values.iloc[:-1], values.iloc[-1]
    # An ordinary value that happens to be the mean is likely to stand above too.
    return bool(np.isclose(last, [above.sum(), above.mean()]).any() and not (above == last).any())


def _is_note(number: int, rows: Rows) -> bool:
    """A lone cell of words in a wide table, set off by an empty row; or the end of a code fence."""

    def is_lone(row: int) -> bool:
        texts = list(filter(None, rows[row]))
        return len(texts) == 1 < len(rows[row]) - 1 and " " in texts[0]

    if rows[number][0] == "```":
        return True
    while number in rows and is_lone(number):
        number -= 1
        if number not in rows:
            return number > min(rows)
    return False
