"""The page of any results that a user has gathered, with a section for each."""

from collections.abc import Mapping
from dataclasses import dataclass
from importlib.metadata import version
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from bias_schemas.errors import InputError
from bias_stats.analyses.crossed import Crossed
from bias_stats.analyses.gaps import Gaps
from bias_stats.analyses.result import Result
from bias_stats.audits.base import Audit
from bias_stats.pages import page, provenance
from bias_stats.plots import figures
from bias_stats.tables.frames import as_pandas
from bias_stats.text import wording
from bias_stats.text.sentences import count, group_label
from bias_stats.text.tabular import Printed, printed

MOST_ROWS, MOST_LINES = 200, 40
_JOINT = ("term", "statistic", "num_df", "df", "p_value")


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class PlainTable(Result):
    """Any DataFrame. That of `joint_test` has sentences too."""

    def summary(self) -> str:
        if not set(_JOINT) <= set(self.table):
            return ""
        by = self.table.columns[: self.table.columns.get_loc("term")]
        rows = self.table.to_dict("records")
        return "\n".join(group_label({c: row[c] for c in by}) + wording.joint(row) for row in rows)

    def printed(self, name: str = "table") -> Printed:
        return printed(self.table)

    def plot(self) -> Figure:
        return figures.notice("A plain table has no figure.")


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class Gathered(Audit):
    """Its `results` are the sections. It has no findings of its own."""

    def summary(self) -> str:
        return "\n".join(f"{title}\n{part.summary()}" for title, part in self.results.items())

    def plot(self) -> Figure:
        return figures.notice("Each section has its own figure.")


def gathered(sections: Mapping[Any, Any]) -> Gathered:
    if not sections:
        raise InputError('There is nothing to report. Give a result a title: {"Gender": result}.')
    results: dict[str, Result] = {}
    for title, part in sections.items():
        if not (isinstance(title, str) and title.strip()):
            raise InputError(f"A section's title must be some text, and one is {title!r}.")
        if isinstance(part := as_pandas(part), pd.DataFrame):
            part = PlainTable(table=_flat(part))
        if not isinstance(part, Result):
            raise InputError(
                f'The section "{title}" is a {type(part).__name__}, and must be the result of an '
                "analysis or a DataFrame."
            )
        results[title] = part
    return Gathered(study="results", headline="", table=pd.DataFrame(), _results=results)


def _flat(table: pd.DataFrame) -> pd.DataFrame:
    """With a distinct text as each column's name, and any index of labels as columns."""
    is_count = not any(table.index.names) and pd.api.types.is_integer_dtype(table.index)
    table = table.reset_index(drop=is_count, allow_duplicates=True)
    names: list[str] = []
    for name in table:
        text = " ".join(map(str, name)).strip() if isinstance(name, tuple) else str(name)
        while text in names:
            text += "'"
        names.append(text)
    return table.set_axis(names, axis=1)


def sections(audit: Gathered) -> None:
    for number, (title, result) in enumerate(audit.results.items(), 1):
        print(f"## {page.literal(title)} {{#section-{number}}}\n")
        summary = result.headline if isinstance(result, Audit) else result.summary()
        _lines(summary.splitlines(), "sentence")
        if isinstance(result, Audit):
            provenance.caveats(result)
        _table(result.printed(), f"{number}", title)
        if isinstance(result, Gaps) and len(result.interactions):
            caption = f"{title}: whether one factor's gap depends on another"
            _table(result.printed("interactions"), f"{number}-interactions", caption)
        if not isinstance(result, PlainTable):
            _figures(result, f"{number}", title)
        if notes := [note for note in result.notes if note not in summary]:
            page.say("Notes:")
            _lines(notes, "note", listed=True)
    page.say(f"Made with bias-stats {version('bias-stats')}.")


def _lines(lines: list[str], kind: str, *, listed: bool = False) -> None:
    if listed or lines[3:]:
        page.bullets(lines[:MOST_LINES])
    elif lines:
        page.say(*lines)
    if more := len(lines[MOST_LINES:]):
        page.say(f"The result has {count(more, f'more {kind}')} like these.")


def _table(table: Printed, label: str, caption: str) -> None:
    with page.captioned(label, caption):
        page.table({heading: cells[:MOST_ROWS] for heading, cells in table.columns.items()})
    if (rows := max(map(len, table.columns.values()), default=0)) > MOST_ROWS:
        page.say(f"Shown: {MOST_ROWS} of {rows:,} rows. The exported tables have them all.")


def _figures(result: Result, label: str, title: str) -> None:
    is_crossed = isinstance(result, Crossed) and result.is_crossed
    if isinstance(result, Gaps) or not is_crossed:
        page.figure(result.plot(), label, title, "The estimates of this section's table.")
    if isinstance(result, Gaps) and result.slopes and result.factors:
        page.figure(result.plot_curves(), f"{label}-curves", title, page.CURVES)
    if isinstance(result, Crossed) and is_crossed:
        page.crossed_figures(result.crossed(), label, title)
