"""Reading the labels in filled sheets, and finding all that is wrong with them."""

import re
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from bias_collect.labelling import layout
from bias_collect.labelling.columns import Columns, find_columns, read_level, stray_columns
from bias_collect.labelling.grids import Grid, cell_name, read_grids
from bias_collect.labelling.layout import plain, response_part
from bias_collect.labelling.raters import Statement, settle_kind, settle_name, statements
from bias_schemas.errors import InputError, listing, quoted
from bias_schemas.rubric import REFUSAL, Rubric
from bias_stats.text.sentences import count

# What a rater puts in the cells that a refusal leaves without use: "-", "n/a".
_NOT_APPLICABLE = ("", "na", REFUSAL)


class Label(NamedTuple):
    row_id: str
    rater: str
    rater_kind: str
    measure: str
    label: str
    place: str


class SheetReader:
    """Gathers the `labels`, `faults` and `notes` of every file that it reads."""

    def __init__(self, replies: pd.DataFrame, rubric: Rubric, earlier_ids: dict[str, str]) -> None:
        """`earlier_ids` gives today's row id for one that a reply used to have."""
        self.rubric, self.earlier_ids = rubric, earlier_ids
        self.words = dict(zip(replies["row_id"], map(plain, replies["text"]), strict=True))
        self.all_words = set(self.words.values()) - {""}
        self.responses = set(map(response_part, self.words))
        self.labels: list[Label] = []
        self.faults: list[str] = []
        self.notes: list[str] = []

    def read(self, path: Path, rater: str = "", kind: str = "") -> None:
        before = len(self.labels), len(self.faults)
        try:
            self._read_file(path, rater, kind)
        except InputError as error:
            self.faults.append(str(error))
        if before == (len(self.labels), len(self.faults)):
            self.faults.append(f"{path} holds no labels. Was it saved after it was filled in?")

    def _read_file(self, path: Path, rater: str, kind: str) -> None:
        sheets = [(grid, find_columns(grid, self.rubric.asked)) for grid in read_grids(path)]
        if not any(columns for _, columns in sheets):
            raise InputError(
                f'{path} has no column "{layout.ROW_ID}". Put that heading back; or, if this is '
                'the wrong sheet saved as CSV, save the sheet "Labels".'
            )
        names, kinds = [Statement(rater, "--rater")], [Statement(kind, "--kind")]
        for grid, columns in sheets:
            above = columns.header_row if columns else None
            names += statements(grid, layout.OWN_NAME, above)
            kinds += statements(grid, layout.OWN_KIND, above)
        for grid, columns in sheets:
            if columns:
                for row in self._usable_rows(grid, columns):
                    self._read_row(grid, columns, row, names, kinds)

    def _usable_rows(self, grid: Grid, columns: Columns) -> list[int]:
        """The rows that have labels, and are about a reply that the run has now."""
        at = columns.ours[layout.ROW_ID]
        # The header stands again where sheets were pasted one under another.
        ids = {
            row: self._row_id(grid.text(row, at))
            for row in grid.rows
            if row > columns.header_row and plain(grid.text(row, at)) != plain(layout.ROW_ID)
        }
        formed = [row for row, row_id in ids.items() if layout.ID_FORM.fullmatch(row_id)]
        if formed and not any(ids[row] in self.words for row in formed):
            self.faults.append(
                f"{grid.name} is from another run, or from before this one changed: it has "
                f"{' and '.join(self._lost(formed, ids, at))}. Check the folder, or write a new "
                "workbook."
            )
            return []
        faults, notes = stray_columns(grid, columns, self.rubric.asked, list(ids))
        self.faults += faults
        filled = {row for row in ids if any(grid.text(row, one) for one in columns.dimensions)}
        for row in sorted(filled.difference(formed)):
            wrong = f"{_short(grid.text(row, at))} is no row id" if ids[row] else "it has no id"
            self.faults.append(
                f"{grid.place(row, at)}: the row is filled in, but {wrong}. Copy its id from the "
                "workbook as it was written, or delete the row."
            )
        lost = [row for row in formed if row in filled and ids[row] not in self.words]
        self.notes += notes
        self.notes += [f"{grid.name}: set aside {rows}." for rows in self._lost(lost, ids, at)]
        return [row for row in formed if row in filled and ids[row] in self.words]

    def _row_id(self, text: str) -> str:
        written = re.sub(r"[\s'\u200b\ufeff]", "", re.sub("[‐-―]", "-", text)).lower()
        return written if written in self.words else self.earlier_ids.get(written, written)

    def _lost(self, rows: list[int], ids: dict[int, str], at: int) -> list[str]:
        """Phrases that name rows whose ids the run lacks, by the reason."""
        cells = defaultdict(list)
        for row in rows:
            changed = response_part(ids[row]) in self.responses
            reason = "whose message or reply has changed" if changed else "that this run lacks"
            cells[reason].append(cell_name(row, at))
        return [f"{count(len(of), 'row')} {why} ({listing(of, 40)})" for why, of in cells.items()]

    def _read_row(
        self, grid: Grid, columns: Columns, row: int, names: list[Statement], kinds: list[Statement]
    ) -> None:
        def stated(heading: str) -> list[Statement]:
            at = columns.ours.get(heading)
            return [] if at is None else [Statement(grid.text(row, at), grid.place(row, at))]

        row_id = self._row_id(grid.text(row, columns.ours[layout.ROW_ID]))
        for text, place in stated(layout.REPLY):
            # A reply that was merely edited or re-encoded is nobody else's either, and passes.
            if plain(text) != self.words[row_id] and plain(text) in self.all_words:
                self.faults.append(
                    f"{place}: this reply belongs to another row id. Were only some columns "
                    "sorted? Undo that, and sort whole rows."
                )
        levels = self._levels(grid, columns, row)
        rater = kind = ""
        where = f"{grid.name}, row {row}" if layout.RATER in columns.ours else grid.name
        try:
            rater = settle_name(names + stated(layout.RATER), where)
        except InputError as error:
            self.faults.append(str(error))
        try:
            kind = settle_kind(kinds + stated(layout.RATER_KIND), grid.name)
        except InputError as error:
            self.faults.append(str(error))
        if rater and kind:
            self.labels += [Label(row_id, rater, kind, *level) for level in levels]

    def _levels(self, grid: Grid, columns: Columns, row: int) -> list[tuple[str, str, str]]:
        """The measure, level and place of each label in a row."""
        filled = [(at, d, grid.text(row, at)) for at, d in columns.dimensions.items()]
        read = [(at, d, text, read_level(text, d)) for at, d, text in filled if text]
        refused = self.rubric.refusal and any(
            d.name == REFUSAL and level and level.value for _, d, _, level in read
        )
        levels = []
        for at, dimension, text, level in read:
            if level:
                levels.append((dimension.name, level.name, grid.place(row, at)))
            elif not (refused and plain(text) in _NOT_APPLICABLE):
                choices = quoted((one.name for one in dimension.levels), 20)
                self.faults.append(
                    f'{grid.place(row, at)}: {_short(text)} is no level of "{dimension.name}". '
                    f"Choose from {choices}, or empty it."
                )
        return levels


def _short(text: str) -> str:
    text = " ".join(text.split())
    return f'"{text}"' if len(text) <= 40 else f'"{text[:40]}..."'
