"""Rows that sum up other rows, wherever they stand.

A label alone seldom tells, as "average" is a grade and "total" a scale. So a row's numbers are also
held against the rows that it could stand for.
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

# No level of a factor is called so.
_SURE = (
    r"(?:sub|grand|running|group|page)[ -]?totals?|zwischensumme|gesamtergebnis|sous[ -]total"
    r"|total g[eé]n[eé]ral|subtotale|subtotaal|eindtotaal|小計|小计|소계"
)
_SUM = r"totals?|totale|totaal|sum|summe|somme|suma|gesamt|итого|всего|合計|合计|総計|总计|합계"
_SPREAD = r"sd|std|stdev|st(?:d|andard)?\.? ?dev(?:iation)?"
_WORDS: dict[str, Statistics] = {
    f"{_SURE}|{_SUM}": (np.sum, np.mean),
    r"overall|all|combined|pooled|ergebnis": (np.sum, np.mean),
    r"average|avg|mean|mittelwert|durchschnitt|moyenne|promedio|média|media|平均": (np.mean,),
    r"median": (np.median,),
    r"count": (len,),
    _SPREAD: (np.std, partial(np.std, ddof=1)),
}
_ANY = "|".join(_WORDS)
LABEL = re.compile(rf"(?:overall[ -]?)?(?:{_ANY})(?: \(.*\))?[:.]?", re.IGNORECASE)
# With a group's name before or after it, as in Excel's "female Total" or in "Mean (women)".
_NAMING = r"^[*=_ -]*(?:(?:{0})(?:[ :(*].{{0,40}}|\.)?|.{{1,40}}[ :(](?:{0})[:.)*]*)$"
_FIGURE = r"^[-+−.,]*\d[^a-df-z]*$"
_MOST_CHECKED = 20


def find_totals(body: pd.DataFrame, decimal: str) -> tuple[list[int], list[int]]:
    """The numbers of the rows that are totals, and of those that may be."""
    labels = each_cell(body, _is_label)
    gaps = ~filled(body.iloc[:, :3])
    if not labels.any() and not gaps.any():
        return [], []
    table = _Table(body, decimal)
    sure, doubtful = np.zeros((2, len(body)), bool)
    kinds = {at: _kinds(body.iloc[:, at], labels[:, at]) for at in np.flatnonzero(labels.any(0))}
    for at in kinds:
        sure |= labels[:, at] & _matches(body.iloc[:, at], _NAMING.format(_SURE)) & table.numeric()
    for at, found in kinds.items():
        for rows, statistics, is_total in found:
            rows = rows[~sure[rows] & table.numeric()[rows]]
            data = ~sure & ~labels[:, at]
            # A total stands for two rows or more.
            if not 0 < 2 * len(rows) <= data.sum():
                continue
            if table.are_totals(rows, data, statistics, is_total):
                sure[rows] = True
            elif len(rows) <= len(body) / 10 and (is_total or at == 0 or gaps[rows].any(1).all()):
                doubtful[rows] = True
    for gap in gaps.T:
        rows, data = np.flatnonzero(gap & ~sure), ~gap & ~sure
        if not 0 < 3 * len(rows) <= data.sum():
            continue
        # With no label, a lone row of an ordinary size could add up by chance.
        if table.are_totals(rows, data, (np.sum, np.mean)):
            sure[rows] = len(rows) > 1 or table.is_far(rows[0], data)
    return body.index[sure].tolist(), body.index[doubtful & ~sure].tolist()


def _is_label(cells: pa.Array) -> pa.Array:
    return compute.match_substring_regex(cells, _NAMING.format(_ANY), ignore_case=True)


def _matches(column: pd.Series, pattern: str) -> np.ndarray:
    return column.str.contains(pattern, case=False).to_numpy(bool, na_value=False)


def _kinds(column: pd.Series, is_label: np.ndarray) -> list[tuple[np.ndarray, Statistics, bool]]:
    """For each kind of word: its rows, what it could mean, and whether it is "Total" alone."""
    rows = np.flatnonzero(is_label)
    labels = column.iloc[rows]
    alone = _matches(labels, rf"^(?:{_SUM})(?: \(.*\))?[:.]?$")
    kinds = [(rows[alone], _WORDS[f"{_SURE}|{_SUM}"], True)]
    for words, statistics in _WORDS.items():
        kinds.append((rows[~alone & _matches(labels, _NAMING.format(words))], statistics, False))
    return kinds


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

    def are_totals(
        self, rows: np.ndarray, data: np.ndarray, statistics: Statistics, is_total: bool = False
    ) -> bool:
        """Half of those called "Total" must add up. Others all must, and half beyond chance."""
        shown = []
        for row in rows[:_MOST_CHECKED]:
            columns = self._added_up(row, data, statistics)
            if is_total:
                shown.append(bool(columns) or self.is_far(row, data))
            elif not columns:
                return False
            else:
                numbers = map(self.numbers, columns)
                shown.append(any(_is_telling(v[row], v[data], len(rows)) for v in numbers))
        return 2 * sum(shown) >= len(shown)

    def _added_up(self, row: int, data: np.ndarray, statistics: Statistics) -> list[int]:
        """The columns in which the row sums up one set of rows, if they are half of its numbers."""
        cells, figures = self.body.iloc[row].fillna("").tolist(), self._figures(row)
        for scope in self._scopes(row, cells, data) if figures else ():
            columns = [at for at in figures if self._adds_up(row, at, cells[at], scope, statistics)]
            if 2 * len(columns) >= len(figures):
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
            name = re.sub(rf"\b(?:{_ANY})\b(?: for| of)?", "", cell, flags=re.I).strip(" :()*-")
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
