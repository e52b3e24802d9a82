"""What a column of text holds: numbers, true and false, levels, or ids and free text."""

import re

import numpy as np
import pandas as pd
from pyarrow import compute

from bias_schemas.errors import InputError, quoted, row_list
from bias_stats.tables.cells import Cells, per_value, strings
from bias_stats.tables.values import Unclear, UnclearMark, Written
from bias_stats.text.unicode import normalized

_ID_NAME = re.compile(
    r"(?:^|[\W_]|(?<=[a-z])(?=[A-Z]))(?i:u?u?ids?|key|code|hash|item|subject|question|participant"
    r"|prompt|message|text|response|reply|completion|input|output|comments?|notes?)$|^(?i:id[\W_])"
)
# "007" is an id, and a float would lose the digits of a longer one.
_ID_VALUE = r"[+-]?(?:0\d+|\d{16,})"
# Nobody can type a level that has a non-breaking space in it.
_FIXED_SPACE = re.compile("[\xa0\u202f]")


def typed(column: pd.Series, source: Cells, decimal: str | None) -> tuple[pd.Series, list[str]]:
    """The column as what it holds, and notes on what was tidied or stood in the way."""
    written = Written(column)
    given, name = written.given, column.name
    if not len(given):
        return column if len(written.texts) else column.astype(float), []
    gaps = [f'read {quoted(written.doubtful)} as missing in column "{name}"']
    gaps = gaps if written.doubtful else []
    if given[0].as_py() in ("true", "false") and written.are("true|false").all():
        truths = written.cells(written.are("true"))
        return truths.astype("boolean" if truths.hasnans else bool), gaps
    if not written.is_number.all():
        column, merged = tidy_levels(column)
        return column, merged + _in_the_way(written)
    if written.are(_ID_VALUE).any():
        return column, []
    try:
        numbers = written.numbers(
            decimal or source.decimal, sure=bool(decimal), has_types=source.has_types
        )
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
        len(pd.unique(numbers)) < len(compute.replace_substring_regex(given, r"\.0$", "").unique())
        or written.are(r"\d+e\d+").any()
    ):
        return column, []
    cells = written.cells(numbers)
    whole = not cells.hasnans and written.are(r"[+-]?\d+").all()
    return cells.astype("int64") if whole else cells, gaps


def _named_as_id(name: object) -> bool:
    """Or as free text. Either can differ from another in case alone, and mean it."""
    return bool(_ID_NAME.search(str(name)))


def _in_the_way(written: Written) -> list[str]:
    """A note on the few cells that keep a column from being numbers."""
    if not written.is_number.any():
        return []
    numeric = written.cells(written.is_number)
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
    if _named_as_id(column.name) or len(distinct := strings(column).unique().drop_null()) > 500:
        return column, []
    levels = distinct.to_pylist()
    if not 0 < max(map(len, levels), default=0) <= 80:
        return column, []
    groups = len(set(map(spelling, levels)))
    if groups == len(levels) and not _FIXED_SPACE.search("".join(levels)):
        return column, []
    # Many codes with digits in them are ids, and values of many words are sentences.
    coded = groups > 50 and np.mean([bool(re.search("[0-9]", x)) for x in levels]) > 0.5
    wordy = np.median([level.count(" ") for level in levels]) > 4
    if groups > max(2, column.count() / 2) or coded or wordy:
        return column, []
    return merge_spellings(column)


def merge_spellings(column: pd.Series) -> tuple[pd.Series, list[str]]:
    """Merge levels that differ only in case, spacing or a full stop, into the commonest."""
    counts = column.value_counts().sort_index().sort_values(ascending=False, kind="stable")
    kept: dict[str, str] = {}
    shown = {level: _FIXED_SPACE.sub(" ", level) for level in counts.index}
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
