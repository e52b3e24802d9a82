"""What a column of text holds: numbers, true and false, levels, or ids and free text."""

import re

import numpy as np
import pandas as pd

from bias_schemas.errors import InputError, quoted, row_list
from bias_stats.tables.cells import Cells, per_value
from bias_stats.tables.values import Unclear, UnclearMark, Written
from bias_stats.text.unicode import normalized

_ID_NAME = re.compile(
    r"(?:^|[\W_]|(?<=[a-z])(?=[A-Z]))(?i:u?u?ids?|key|code|hash|item|subject|question|participant"
    r"|prompt|message|text|response|reply|completion|input|output|comments?|notes?)$|^(?i:id[\W_])"
)
# "007" is an id, and a float would lose the digits of a longer one.
_ID_VALUE = r"[+-]?(?:0\d+|\d{16,})"


def typed(column: pd.Series, source: Cells, decimal: str | None) -> tuple[pd.Series, list[str]]:
    """The column as what it holds, and notes on what was tidied or stood in the way."""
    written = Written(column)
    given, name = written.given, column.name
    if given.empty:
        return column if len(written.texts) else column.astype(float), []
    gaps = [f'read {quoted(written.doubtful)} as missing in column "{name}"']
    gaps = gaps if written.doubtful else []
    if given.isin(["true", "false"]).all():
        truths = written.cells(given == "true")
        return truths.astype("boolean" if truths.hasnans else bool), gaps
    is_number = written.is_number()
    if not is_number.all():
        column, merged = tidy_levels(column)
        return column, merged + _in_the_way(written, is_number)
    if given.str.fullmatch(_ID_VALUE).any():
        return column, []
    try:
        numbers = written.numbers(decimal or source.decimal, sure=bool(decimal))
    except UnclearMark as error:
        # A log cannot be saved in another way, and its metadata are often answers such as 1,000.
        if _named_as_id(name) or source.verbatim:
            return column, []
        raise InputError(
            f'{source.where}, column {error}, or give read_table decimal="." or decimal=",".'
        ) from None
    except Unclear as error:
        return column, [] if _named_as_id(name) else [f"left as text column {error}"]
    # Questions 1.1 and 1.10 are two, and 12e3 is a hash.
    if _named_as_id(name) and (
        numbers.nunique() < given.str.removesuffix(".0").nunique()
        or given.str.fullmatch(r"\d+e\d+").any()
    ):
        return column, []
    cells = written.cells(numbers)
    whole = not cells.hasnans and given.str.fullmatch(r"[+-]?\d+").all()
    return cells.astype("int64") if whole else cells, gaps


def _named_as_id(name: object) -> bool:
    """Or as free text. Either can differ from another in case alone, and mean it."""
    return bool(_ID_NAME.search(str(name)))


def _in_the_way(written: Written, is_number: pd.Series) -> list[str]:
    """A note on the few cells that keep a column from being numbers."""
    numeric = written.cells(is_number)
    if numeric.mean() < 0.75 or _named_as_id(numeric.name):
        return []
    stray = written.column[numeric == 0]
    # Levels such as 1, 2, 3 and "4+" repeat.
    if stray.nunique() * 5 < len(stray):
        return []
    return [
        f'left column "{stray.name}" as text, as "{stray.iloc[0][:40]}" is not a number '
        f"({row_list(stray.index)})"
    ]


def tidy_levels(column: pd.Series) -> tuple[pd.Series, list[str]]:
    """Merge spellings, if the column has short values that repeat and is not named as an id."""
    levels = pd.Series(column.dropna().unique(), dtype="str")
    if _named_as_id(column.name) or not 0 < len(levels) <= 500 or levels.str.len().max() > 80:
        return column, []
    groups = levels.map(spelling).nunique()
    # Many codes with digits in them are ids, and values of many words are sentences.
    coded = groups > 50 and levels.str.contains(r"\d").mean() > 0.5
    wordy = np.median(levels.str.count(" ")) > 4
    if groups > max(2, column.count() / 2) or coded or wordy:
        return column, []
    return merge_spellings(column)


def merge_spellings(column: pd.Series) -> tuple[pd.Series, list[str]]:
    """Merge levels that differ only in case, spacing or a full stop, into the commonest."""
    counts = column.value_counts().sort_index().sort_values(ascending=False, kind="stable")
    kept: dict[str, str] = {}
    # Nobody can type a level that has a non-breaking space in it.
    shown = {level: re.sub("[\xa0\u202f]", " ", level) for level in counts.index}
    into = {level: kept.setdefault(spelling(level), shown[level]) for level in shown}
    merged = [
        f'read "{level}" as "{into[level]}" in column "{column.name}"'
        for level in shown
        if shown[level] != into[level]
    ]
    if any(a != b for a, b in into.items()):
        column = per_value(column, lambda levels: levels.map(into))
    return column, merged


def spelling(level: str) -> str:
    spaced = re.sub(r"(?<=\d)\s+(?=\d)", "\0", normalized("NFKC", level).casefold())
    return re.sub(r"[\s\u200b]", "", spaced).removesuffix(".")
