"""The one result type that every analysis returns."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from html import escape
from typing import Any

import pandas as pd

from bias_schemas.errors import require_choice
from bias_stats.plots import Figure
from bias_stats.text.latex import as_latex
from bias_stats.text.notes import as_note
from bias_stats.text.sentences import group_label
from bias_stats.text.tabular import Printed, printed
from bias_stats.text.wording import Row, with_notes

COMMON_COLUMNS = (
    "term",
    "level",
    "reference",
    "estimate",
    "std_error",
    "statistic",
    "df",
    "p_value",
    "p_adjusted",
    "conf_low",
    "conf_high",
    "n",
    "status",
)

# A fit with any other status has no estimate that can be trusted.
USABLE = ("ok", "singular")


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class Result(ABC):
    """A tidy `table`, with `notes` on what was dropped and what to doubt."""

    table: pd.DataFrame
    notes: tuple[str, ...] = ()
    by: tuple[str, ...] = ()
    alpha: float = 0.05

    def __post_init__(self) -> None:
        object.__setattr__(self, "notes", tuple(map(as_note, self.notes)))

    def __getattribute__(self, name: str) -> Any:
        """Hands out each DataFrame as a copy, so that a caller cannot change the original.

        With pandas' copy-on-write the copy is free until someone writes to it.
        """
        value = super().__getattribute__(name)
        return value.copy(deep=False) if isinstance(value, pd.DataFrame) else value

    @abstractmethod
    def summary(self) -> str:
        """The result in sentences that a paper could quote."""

    @abstractmethod
    def plot(self) -> Figure:
        """The result as a matplotlib figure."""

    def to_latex(self, name: str = "table") -> str:
        """The table in LaTeX, with rounded numbers and readable headings.

        `name` picks another of the result's tables, such as "interactions". The first line says
        which packages it needs.
        """
        columns, right = self.printed(name)
        return as_latex(pd.DataFrame(columns), right)

    def printed(self, name: str = "table") -> Printed:
        """One of the result's tables, as a paper would print it."""
        table: Any = getattr(self, name, None)
        if not isinstance(table, pd.DataFrame):
            tables = (key for key, value in vars(self).items() if isinstance(value, pd.DataFrame))
            require_choice(name, (key for key in tables if key[0] != "_"), "table")
        heading, times = self._estimates() if name in ("table", "interactions") else ("Estimate", 1)
        lead = [column for column in self.by if column in table]
        return printed(table, lead, self.alpha, {"estimate": heading}, times)

    def _estimates(self) -> tuple[str, float]:
        """Their heading in print, and what they are multiplied by."""
        return "Estimate", 1

    def _in_words(self, sentence: Callable[[Row], str]) -> str:
        """A summary with a sentence for each row."""
        lines = [
            group_label({column: row[column] for column in self.by}) + sentence(row)
            for row in self.table.to_dict("records")
        ]
        return with_notes(lines, self.notes)

    def __repr__(self) -> str:
        table = self.table.to_string(index=False, max_rows=30, float_format="{:.4g}".format)
        return "\n".join([table, *(f"Note: {note}" for note in self.notes)])

    def _repr_html_(self) -> str:
        table = self.table.to_html(index=False, max_rows=30, float_format="{:.4g}".format)
        return table + "".join(f"<p>Note: {escape(note)}</p>" for note in self.notes)


def tidy(table: pd.DataFrame, by: tuple[str, ...] = ()) -> pd.DataFrame:
    """Order the columns: the `by` groups, the common ones that apply, then the analysis's own."""
    return table[_ordered(table, by)].reset_index(drop=True)


def tabulated(rows: Sequence[Mapping[str, Any]], by: tuple[str, ...] = ()) -> pd.DataFrame:
    """Rows as a tidy table."""
    return pd.DataFrame(rows, columns=_ordered({name: 0 for row in rows for name in row}, by))


def records(table: pd.DataFrame) -> list[dict[str, Any]]:
    """As `to_dict("records")`, which takes ten times as long on a small, wide table."""
    return [dict(zip(table.columns.tolist(), row, strict=True)) for row in table.to_numpy(object)]


def _ordered(columns: Iterable[str], by: tuple[str, ...]) -> list[str]:
    own = list(columns)
    return list(dict.fromkeys([*by, *(name for name in COMMON_COLUMNS if name in own), *own]))
