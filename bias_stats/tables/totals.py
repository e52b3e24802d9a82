"""Rows that sum up other rows, wherever they stand.

A label alone never tells, as "average" is a grade and "Total" a firm. So the rows with one label
are left out only if none of them looks like data. Any doubt keeps them all.
"""

import re
from collections.abc import Callable, Iterator
from functools import cache, partial
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import compute

from bias_stats.tables.cells import each_cell, filled
from bias_stats.tables.values import Unclear, Written

Statistics = tuple[Callable[..., Any], ...]

# A level of a factor is hardly ever called so.
_SURE = (
    r"(?:sub|grand)[ -]?totals?|zwischensumme|gesamtergebnis|sous[ -]total"
    r"|total g[eé]n[eé]ral|subtotale|subtotaal|eindtotaal|小計|小计|소계"
)
_SUM = r"totals?|totale|totaal|sum|summe|somme|suma|gesamt|итого|всего|合計|合计|総計|总计|합계"
_SPREAD = r"sd|std|stdev|st(?:d|andard)?\.? ?dev(?:iation)?"
_WORDS: dict[str, Statistics] = {
    f"{_SURE}|{_SUM}": (np.sum, np.mean),
    r"(?:running|group|page)[ -]?totals?|overall|all|combined|pooled|ergebnis": (np.sum, np.mean),
    r"average|avg|mean|mittelwert|durchschnitt|moyenne|promedio|média|media|平均": (np.mean,),
    r"median": (np.median,),
    r"count": (len,),
    _SPREAD: (np.std, partial(np.std, ddof=1)),
}
_ANY = "|".join(_WORDS)
_STRONG = re.compile(f"{_SURE}|{_SUM}", re.IGNORECASE)
# Under the table, these need not add up.
LABEL = re.compile(
    rf"(?:(?:grand|sub|overall)[ -]?)?(?:{_SURE}|{_SUM}|average|avg|mean|median|overall|all|count"
    r"|sd|mittelwert|moyenne)(?: \(.*\))?[:.]?",
    re.IGNORECASE,
)
# With other words before or after it, as in Excel's "female Total" or in "Total for women".
_NAMING = rf"^[*=_ -]*(?:(?:{_ANY})(?:[ :(*].{{0,40}}|\.)?|.{{1,40}}[ :(](?:{_ANY})[:.)*]*)$"
_WORD = re.compile(rf"\b(?:overall[ -]?)?({_ANY})\b(?: for\b| of\b| \(.*\))?", re.IGNORECASE)
_FIGURE = r"^[-+−.,]*\d[^a-df-z]*$"
_MOST_CHECKED = 20
# So many rows do not all add up by chance.
_MANY = 6


def find_totals(body: pd.DataFrame, decimal: str) -> tuple[list[int], list[int]]:
    """The numbers of the rows that are totals, and of those that may be."""
    labels = each_cell(body, _is_label)
    gaps = ~filled(body.iloc[:, :3])
    if not labels.any() and not gaps.any():
        return [], []
    table = _Table(body, decimal)
    sure, doubtful, likely = np.zeros((3, len(body)), bool)
    places = np.flatnonzero(labels.any(0)).tolist()
    found = [x for at in places for x in table.labelled(at, labels[:, at])]
    for _, word, is_whole, rows in found:
        likely[rows] |= is_whole and bool(re.fullmatch(_SURE, word))
    for at, word, is_whole, rows in found:
        data = ~likely & ~sure & ~labels[:, at]
        is_strong = is_whole and bool(_STRONG.fullmatch(word))
        # A total stands for two rows or more.
        are_few = 2 * len(rows) <= data.sum()
        is_total = are_few and table.are_totals(rows, data, word, is_strong)
        sure[rows] |= is_total and is_whole
        if len(rows) <= max(len(body) / 10, 2 * is_strong):
            doubtful[rows] |= is_strong or at == 0 or gaps[rows].any(1).all()
        if are_few and len(rows) < _MANY and not is_total:
            is_total = all(table.are_totals(row, data, word) for row in rows[:, None])
        doubtful[rows] |= is_total
    for gap in gaps.T:
        rows, data = np.flatnonzero(gap & ~sure), ~gap & ~sure
        if 0 < 3 * len(rows) <= data.sum() and table.are_totals(rows, data, "all"):
            # With no label, a lone row of an ordinary size could add up by chance.
            doubtful[rows] |= len(rows) > 1 or table.is_far(rows[0], data)
    return body.index[sure].tolist(), body.index[(doubtful | likely) & ~sure].tolist()


def _is_label(cells: pa.Array) -> pa.Array:
    return compute.match_substring_regex(cells, _NAMING, ignore_case=True)


def _name_in(cell: str) -> str:
    """What a label has besides its word."""
    return _WORD.sub("", cell, count=1).strip(" :.()*=_-")


def _is_telling(value: float, others: np.ndarray, n_rows: int) -> bool:
    """Whether a row of data would seldom have this value, and so seldom add up by chance."""
    others = others[np.isfinite(others)]
    if value in others:
        return False
    is_finer = any(value != round(value, n) and (others == others.round(n)).all() for n in (0, 1))
    is_precise = value != float(f"{value:.2g}")
    return is_finer or is_precise or n_rows > 2 or abs(value) > abs(others).max()


class _Table:
    """The cells as numbers, each column read only when it is needed."""

    def __init__(self, body: pd.DataFrame, decimal: str) -> None:
        self.body, self.decimal = body, decimal
        self.numbers, self.numeric = cache(self._numbers), cache(self._numeric)

    def _numeric(self) -> np.ndarray:
        """Whether each row has a number."""
        is_figure = partial(compute.match_substring_regex, pattern=_FIGURE)
        return np.asarray(each_cell(self.body, is_figure).any(axis=1))

    def _numbers(self, at: int) -> np.ndarray:
        written = Written(self.body.iloc[:, at])
        try:
            return written.cells(written.numbers(self.decimal, sure=True)).to_numpy()
        except Unclear:
            return np.full(len(self.body), np.nan)

    def labelled(
        self, at: int, is_label: np.ndarray
    ) -> Iterator[tuple[int, str, bool, np.ndarray]]:
        """The rows with each word, and whether their cell is only that and perhaps a group."""
        rows = np.flatnonzero(is_label & self.numeric())
        codes, cells = self.body.iloc[rows, at].factorize()
        names = list(map(_name_in, cells))
        columns = (column for _, column in self.body.iloc[:, :_MOST_CHECKED].items())
        groups = {"", *(x for column in columns for x in column[column.isin(names)].unique())}
        words = [found[1].lower() if (found := _WORD.search(cell)) else "" for cell in cells]
        is_whole = [name in groups and not re.match(_FIGURE, name) for name in names]
        kinds = pd.DataFrame({"word": words, "is_whole": is_whole}).iloc[codes]
        for (word, whole), own in kinds.groupby(["word", "is_whole"]).indices.items():
            if word:
                yield at, word, bool(whole), rows[own]

    def are_totals(
        self, rows: np.ndarray, data: np.ndarray, word: str, is_strong: bool = False
    ) -> bool:
        """Each must add up, beyond chance. One called "Total" may lack a key instead."""
        statistics = next((x for words, x in _WORDS.items() if re.fullmatch(words, word)), ())
        checked = rows[:: len(rows) // _MOST_CHECKED + 1]
        if is_strong and all(self._lacks_key(row, data) for row in checked):
            return True
        is_plain = bool(re.fullmatch(_SURE, word)) or (is_strong and len(rows) >= _MANY)
        shown = []
        for row in checked:
            if not (columns := self._added_up(row, data, statistics)):
                return False
            # The middle one of three grades is their mean too, but is the same each time.
            numbers = map(self.numbers, columns)
            varied = [v for v in numbers if len(rows) == 1 or len(np.unique(v[rows])) > 1]
            is_telling = (is_plain or _is_telling(v[row], v[data], len(rows)) for v in varied)
            shown.append(any(is_telling))
        return 2 * sum(shown) > len(shown) or (len(shown) == 2 and any(shown))

    def _lacks_key(self, row: int, data: np.ndarray) -> bool:
        """Whether it is empty where all data has a word, or has a number and it is far larger."""
        empty = np.flatnonzero(self.body.iloc[row].fillna("") == "")[:_MOST_CHECKED]
        keys = empty[filled(self.body.iloc[:, empty])[data].all(axis=0)]
        is_word = any(np.isnan(self.numbers(at)[data]).all() for at in keys)
        return is_word or (len(keys) > 0 and self.is_far(row, data))

    def _added_up(self, row: int, data: np.ndarray, statistics: Statistics) -> list[int]:
        """If all of its numbers sum up one set of rows, the columns in which that is no copy."""
        cells, figures = self.body.iloc[row].fillna("").tolist(), self._figures(row)
        for scope in self._scopes(row, cells, data) if figures else ():
            if all(self._adds_up(row, at, cells[at], scope, statistics) for at in figures):
                numbers = {at: self.numbers(at) for at in figures}
                if columns := [at for at, v in numbers.items() if (v[scope] != v[row]).any()]:
                    return columns
        return []

    def is_far(self, row: int, data: np.ndarray) -> bool:
        """Whether one of its numbers is over twice the size of any in the data."""
        columns = map(self.numbers, self._figures(row))
        return any(abs(v[row]) > 2 * np.nanmax(abs(v[data]), initial=0) > 0 for v in columns)

    def _figures(self, row: int) -> list[int]:
        """The first columns in which the row has a number, but for one that counts the rows."""
        cells = self.body.iloc[row].fillna("")
        written = [at for at, cell in enumerate(cells) if re.match(_FIGURE, cell)][:_MOST_CHECKED]
        return [
            at
            for at in written
            if np.isfinite(self.numbers(at)[row]) and (np.diff(self.numbers(at)) != 1).any()
        ]

    def _scopes(self, row: int, cells: list[str], data: np.ndarray) -> Iterator[np.ndarray]:
        """The run of rows above, the run below, all above, all, and each group that it names."""
        at = np.arange(len(data))
        run = np.cumsum(~data)
        for side, nearest in ((at < row, -1), (at > row, 0)):
            if len(runs := run[data & side]):
                yield data & (run == runs[nearest])
        yield data & (at < row)
        yield data
        named = data.copy()
        for column, cell in islice(enumerate(cells), _MOST_CHECKED):
            if not cell or re.match(_FIGURE, cell):
                continue
            name = _name_in(cell)
            # A label's name may be of a group in any column.
            for other in [column] if name == cell else range(min(len(cells), _MOST_CHECKED)):
                if (group := data & (self.body.iloc[:, other] == name).to_numpy()).any() and name:
                    named &= group
                    yield group
        yield named

    def _adds_up(
        self, row: int, at: int, cell: str, scope: np.ndarray, statistics: Statistics
    ) -> bool:
        value, others = self.numbers(at)[row], self.numbers(at)[scope]
        others = others[np.isfinite(others)]
        # It may have been rounded, as far as it has decimals.
        decimals = re.search(r"[.,](\d+) ?(%?)$", cell)
        places = len(decimals[1]) + 2 * len(decimals[2]) if decimals else 9
        close = 0.501 * 10.0**-places + 1e-9 * abs(value)
        return len(others) > 1 and any(abs(of(others) - value) <= close for of in statistics)
