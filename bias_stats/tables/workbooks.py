"""Excel and OpenDocument workbooks, with the values that their formulas last had."""

import io
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from xml.etree import ElementTree
from zipfile import BadZipFile, ZipFile, is_zipfile
from zlib import error as ZlibError

import pandas as pd
import pyarrow as pa
from openpyxl.utils import column_index_from_string, get_column_letter
from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from bias_schemas.errors import InputError, listing, quoted, require_choice
from bias_schemas.files import require_size
from bias_stats.tables.cells import Cells, as_text, filled, grid, likely_decimal

WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_CELL = re.compile(rb'<((?:\w+:)?c) r="([A-Z]{1,3})(\d+)"([^>]*>)')
_COLUMN = re.compile(rb' r="([A-Z]{1,3})\d')
# A sheet is sparse if, up to its farthest cell, it has this many times the cells that it stores.
_SPARSE = 10
# The library reads both kinds of cell as empty, without a word.
_UNREAD = {
    "formulas that were never calculated (open and save the workbook to mend this)": re.compile(
        rb'<c r="(\w+)"(?![^>]*t="str")[^>]*><f[^<]*(?:</f>)?(?:<v ?/>|<v></v>)?</c>'
    ),
    "errors such as #DIV/0!": re.compile(rb'<c r="(\w+)"[^>]* t="e"'),
}


def read_sheets(path: Path) -> list[Cells]:
    with _opened(path) as book:
        return [_sheet(path, book, name) for name in _names(book)]


def read_sheet(path: Path, sheet: str | int | None) -> Cells:
    """The sheet of this name or place, from 0; without either, the only one that has a table."""
    with _opened(path) as book:
        names = _names(book)
        if sheet is not None:
            return _sheet(path, book, _named(sheet, names, path))
        shown = {
            one.name for one in book.sheets_metadata if one.visible == SheetVisibleEnum.Visible
        }
        sheets = {name: _sheet(path, book, name) for name in names if name in shown}
    used = {name: cells for name, cells in sheets.items() if len(cells.table)}
    if not used:
        raise InputError(f"{path} is empty.")
    # A sheet of notes has one column, or one row.
    tables = [
        name for name, cells in used.items() if (filled(cells.table).sum(axis=1) > 1).sum() > 1
    ] or list(used)
    if len(tables) > 1:
        raise InputError(
            f"{path} has tables on the sheets {quoted(tables)}. Say which to read, as in "
            f'sheet="{tables[0]}" or --sheet "{tables[0]}".'
        )
    return used[tables[0]]


@contextmanager
def _opened(path: Path) -> Iterator[CalamineWorkbook]:
    try:
        if is_zipfile(path):
            with ZipFile(path) as parts:
                require_size(path, sum(part.file_size for part in parts.infolist()))
        # Given a file rather than its name, the library goes by the content and not the ending.
        with path.open("rb") as file, CalamineWorkbook.from_filelike(file) as book:
            yield book
    except (CalamineError, BadZipFile, ZlibError, ElementTree.ParseError):
        raise InputError(
            f"{path} cannot be read as a workbook. Save it again as .xlsx, without a password, or "
            "as CSV."
        ) from None


def _names(book: CalamineWorkbook) -> list[str]:
    return [one.name for one in book.sheets_metadata if one.typ == SheetTypeEnum.WorkSheet]


def _named(sheet: str | int, names: list[str], path: Path) -> str:
    if isinstance(sheet, int) and 0 <= sheet < len(names):
        return names[sheet]
    name = {one.strip().casefold(): one for one in names}.get(str(sheet).strip().casefold(), sheet)
    require_choice(name, names, "sheet", str(path))
    return str(name)


def _sheet(path: Path, book: CalamineWorkbook, name: str) -> Cells:
    part, xml = _xml(path, name)
    places: Sequence[int] = range(2**14)
    numbers: Sequence[int] = range(1, 2**31)
    if _is_sparse(path, xml):
        closed_up, numbers, places = _closed_up(path, xml)
        book = _with_part(path, part, closed_up)
    sheet = book.get_sheet_by_name(name)
    # The rows start at the top of the sheet, but at its first column that has a value.
    left = sheet.start[1] if sheet.start else 0
    places = places[left : left + sheet.width]
    blank = [""] * sheet.width
    given = zip(numbers, sheet.iter_rows() if sheet.start else (), strict=False)
    rows = {number: row for number, row in given if row != blank}
    # A value in cells that are merged downwards stands for each of their rows.
    for (top, first), (bottom, _) in sheet.merged_cell_ranges or []:
        if top + 1 in rows and first in places:
            at = places.index(first)
            for number in filter(rows.__contains__, range(top + 2, bottom + 2)):
                rows[number][at] = rows[top + 1][at]
    texts = (
        pa.array(list(map(_text, cells)), pa.large_string())
        for cells in zip(*rows.values(), strict=True)
    )
    table = grid(zip(places, texts, strict=False), pd.Index(list(rows), dtype=int))
    where = f'{path}, sheet "{name}"'
    return Cells(where, table, _unread(xml), likely_decimal(table), has_types=True)


def _text(value: Any) -> str:
    # A workbook has no whole numbers of its own.
    return str(int(value)) if isinstance(value, float) and value.is_integer() else as_text(value)


def _xml(path: Path, name: str) -> tuple[str, bytes]:
    """The name and content of a sheet's part of an .xlsx file. Nothing, for the other formats."""
    try:
        with ZipFile(path) as parts:
            sheets = ElementTree.fromstring(parts.read("xl/workbook.xml")).findall(".//{*}sheet")
            links = ElementTree.fromstring(parts.read("xl/_rels/workbook.xml.rels"))
            sheet = {one.get("name"): one for one in sheets}[name]
            link = next(value for key, value in sheet.items() if key.endswith("}id"))
            target = {one.get("Id"): one.attrib["Target"] for one in links}[link]
            part = target[1:] if target.startswith("/") else f"xl/{target}"
            return part, parts.read(part)
    except (BadZipFile, KeyError):
        return "", b""


def _is_sparse(path: Path, xml: bytes) -> bool:
    letters = _COLUMN.findall(xml)
    last = re.compile(rb' r="[A-Z]*(\d+)').match(xml, max(xml.rfind(b' r="'), 0))
    if not letters or not last:
        return False
    reach = max(map(_place, set(letters))) * int(last[1])
    if reach <= _SPARSE * len(letters):
        return False
    # The format lets a cell leave out its place, and then the others cannot be moved.
    if re.search(rb'<(?:\w+:)?c(?! r=")[ >]', xml):
        require_size(path, 0, reach)
        return False
    return True


def _place(letters: bytes) -> int:
    return column_index_from_string(letters.decode())


def _closed_up(path: Path, xml: bytes) -> tuple[bytes, list[int], list[int]]:
    """The sheet without its unused rows and columns; the rows' numbers, and the columns' places.

    The library sets memory aside for every cell up to the farthest, even for a stray space.
    """
    xml = _CELL.sub(lambda cell: b"" if cell[4].endswith(b"/>") else cell[0], xml)
    cells = _CELL.findall(xml)
    columns = sorted({cell[1] for cell in cells}, key=_place)
    numbers = sorted({int(cell[2]) for cell in cells})
    require_size(path, 0, len(numbers) * len(columns))
    letters = {old: get_column_letter(at).encode() for at, old in enumerate(columns, 1)}
    rows = {old: at for at, old in enumerate(numbers, 1)}
    xml = _CELL.sub(lambda c: b'<%s r="%s%d"%s' % (c[1], letters[c[2]], rows[int(c[3])], c[4]), xml)
    return xml, numbers, [_place(old) - 1 for old in columns]


def _with_part(path: Path, name: str, content: bytes) -> CalamineWorkbook:
    changed = io.BytesIO()
    with ZipFile(path) as old, ZipFile(changed, "w") as new:
        for part in dict.fromkeys(old.namelist()):
            if part == name or not part.startswith(("xl/worksheets/", "xl/media/")):
                new.writestr(part, content if part == name else old.read(part))
    changed.seek(0)
    return CalamineWorkbook.from_filelike(changed)


def _unread(xml: bytes) -> tuple[str, ...]:
    """Notes on the cells that have no value."""
    if b"<f" not in xml and b't="e"' not in xml:
        return ()
    found = {what: pattern.findall(xml) for what, pattern in _UNREAD.items()}
    return tuple(
        f"read {listing(map(bytes.decode, cells))} as missing, for holding {what}"
        for what, cells in found.items()
        if cells
    )
