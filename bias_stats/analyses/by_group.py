"""Running an analysis on each `by` group, and gathering what it finds into one result."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import pandas as pd

from bias_stats.analyses.rows import stacked
from bias_stats.inference.intervals import adjust
from bias_stats.tables.checks import group_rows
from bias_stats.text.notes import about

# One group's tables, under their names in the result, and its notes.
Part = tuple[dict[str, pd.DataFrame], list[str]]


def by_group(
    analyse: Callable[[pd.DataFrame], Part],
    rows: pd.DataFrame,
    by: Sequence[str],
    notes: Sequence[str],
    lead: Mapping[str, Sequence[str]] | None = None,
) -> dict[str, Any]:
    """The fields of a result: `by`, each table of all the groups, and `notes` followed by theirs.

    `lead` gives, for a table's name, the columns that come straight after the groups' own.
    """
    notes, lead = list(notes), lead or {}
    parts: dict[str, list[tuple[dict[str, Any], pd.DataFrame]]] = {}
    for key, positions in group_rows(rows, by):
        tables, doubts = analyse(rows.iloc[positions] if by else rows)
        notes += about(doubts, key)
        for name, table in tables.items():
            parts.setdefault(name, []).append((key, table))
    tables = {name: stacked(each, lead.get(name, ())) for name, each in parts.items()}
    return {**tables, "notes": notes, "by": tuple(by)}


def with_holm(tests: Sequence[Mapping[str, Any]], beside: str = "") -> pd.DataFrame:
    """One group's tests as a table with `p_adjusted`. `beside` is a second p-value to adjust."""
    table = pd.DataFrame(tests)
    if beside:
        place = table.columns.get_loc(beside) + 1
        table.insert(place, f"{beside}_adjusted", adjust(table[beside]))
    return table.assign(p_adjusted=adjust(table["p_value"]))
