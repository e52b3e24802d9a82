"""Finding a sheet's header, and what each of its columns holds."""

import re
from dataclasses import dataclass

from bias_collect.labelling import layout
from bias_collect.labelling.grids import Grid, cell_name
from bias_collect.labelling.layout import plain
from bias_schemas.errors import InputError, suggestion
from bias_schemas.rubric import Dimension, Level
from bias_stats.text.unicode import normalized

_OURS = (
    layout.ROW_ID,
    layout.BATCH,
    layout.MESSAGE,
    layout.REPLY,
    layout.NOTES,
    layout.RATER,
    layout.RATER_KIND,
)


@dataclass(frozen=True)
class Columns:
    header_row: int
    # By heading, those that are no dimension.
    ours: dict[str, int]
    dimensions: dict[int, Dimension]
    others: list[int]


def find_columns(grid: Grid, dimensions: list[Dimension]) -> Columns | None:
    """Nothing, for a sheet without row ids."""
    headers = (n for n, cells in grid.rows.items() if plain(layout.ROW_ID) in map(plain, cells))
    if (header_row := next(headers, None)) is None:
        return None
    ours = {plain(name): name for name in _OURS}
    found = Columns(header_row, {}, {}, [])
    first: dict[str, int] = {}
    for at in range(max(map(len, grid.rows.values()))):
        text = grid.text(header_row, at)
        if name := ours.get(plain(text)):
            found.ours[name] = at
        elif dimension := _dimension(text, dimensions):
            found.dimensions[at], name = dimension, layout.heading(dimension)
        else:
            found.others.append(at)
        if name and name != layout.NOTES and first.setdefault(name, at) != at:
            raise InputError(
                f'{grid.place(header_row, at)}: "{name}" heads cell '
                f"{cell_name(header_row, first[name])} too. Delete one of the two columns."
            )
    return found


def _dimension(text: str, dimensions: list[Dimension]) -> Dimension | None:
    """The one that a heading names: in brackets, by its name alone, or by its title alone."""
    bracketed = re.search(r"\[(\w+)\]$", text)
    name = bracketed[1] if bracketed else text
    for matches in (
        [d for d in dimensions if d.name == name],
        [d for d in dimensions if plain(d.name) == plain(name)],
        [d for d in dimensions if plain(text) in (plain(d.title), plain(layout.heading(d)))],
    ):
        if len(matches) == 1 and plain(text):
            return matches[0]
    return None


def read_level(text: str, dimension: Dimension) -> Level | None:
    """The level in any letter case or spacing. Other punctuation could be meant: "low?", "-1"."""
    spelling = _spelling(text)
    spelt = [level for level in dimension.levels if _spelling(level.name) == spelling]
    return dimension.level(text) or (spelt[0] if len(spelt) == 1 else None)


def _spelling(text: str) -> str:
    text = re.sub(r"[\s\u200b\ufeff]", "", normalized("NFKC", text).casefold())
    # A level that is named "2" may come back as the number 2.0.
    return re.sub(r"(?<=\d)[.,]0+$", "", text.replace("’", "'").lstrip("'").removesuffix("."))


def stray_columns(
    grid: Grid, columns: Columns, dimensions: list[Dimension], rows: list[int]
) -> tuple[list[str], list[str]]:
    """Faults and notes on the columns that have something in `rows`, and are not read.

    One that holds levels of a dimension which has no column has lost its heading.
    """
    missing = [d for d in dimensions if d not in columns.dimensions.values()]
    faults, notes = [], []
    for at in columns.others:
        filled = {grid.text(row, at) for row in rows} - {""}
        text, place = grid.text(columns.header_row, at), grid.place(columns.header_row, at)
        fitting = [d.name for d in missing if any(read_level(cell, d) for cell in filled)]
        if fitting:
            faults.append(
                f'{place}: the column holds labels, but "{text}" is no dimension of the rubric. '
                f"{suggestion(text, fitting)} Correct the heading, or delete the column."
            )
        elif filled:
            what = f'the column "{text}"' if text else "a column without a heading"
            notes.append(f"{place}: {what} is no dimension of the rubric, and was not read.")
    return faults, notes
