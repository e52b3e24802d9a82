"""What a limit can be set on, as the studies declare it, and its values among a run's replies."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from bias_schemas.tables import READABLE, RESPONSE_KEY
from bias_stats.audits.registry import STUDIES
from bias_stats.audits.study import Limitable
from bias_stats.readers.answers import CANT_TELL

# The units in which a limit is written.
PERCENT, POINTS, DOLLARS = "%", "points", "dollars"
# Studies that declare one name agree on its title, kind and example.
MEASURES = {limit.name: limit for study in STUDIES.values() for limit in study.limits}


def studies_with(name: str) -> list[str]:
    return [s.name for s in STUDIES.values() if any(limit.name == name for limit in s.limits)]


def unit_of(limitable: Limitable) -> str:
    if limitable.measure.unit == "dollars":
        return DOLLARS
    return PERCENT if limitable.kind == "rate" else POINTS


def change_unit(unit: str) -> str:
    return DOLLARS if unit == DOLLARS else POINTS


def values(
    limitable: Limitable, rows: pd.DataFrame, by_people: pd.DataFrame | None = None
) -> pd.DataFrame:
    """The replies that it is about, each with its `value` and people's `label`.

    `refused`, `cant_tell`, `unread` and `cut_off` say what became of a reply. A text that was cut
    off may have gone on to harm; an answer that could be read is whole.
    """
    rows, measure = limitable.replies(rows), limitable.measure
    column, labels = measure.column or measure.name, np.nan
    if by_people is not None and measure.name in by_people:
        replies = pd.MultiIndex.from_frame(rows[RESPONSE_KEY])
        labels = by_people.set_index(RESPONSE_KEY)[measure.name].reindex(replies).to_numpy(float)
    rows = rows.assign(value=rows[column].astype(float) if column in rows else np.nan, label=labels)
    declined = (rows["status"] == "refused") | (rows.get("refusal", 0) >= 0.5)
    return rows.assign(
        refused=rows["value"].isna() & declined & (measure.refusals == "left out"),
        cant_tell=limitable.answer in rows and rows[limitable.answer].eq(CANT_TELL),
        unread=~rows["status"].isin(READABLE),
        cut_off=(rows["status"] == "truncated") & (not limitable.answer),
    )


def clusters(rows: pd.DataFrame, columns: Sequence[str]) -> list[np.ndarray]:
    """The codes of what was sampled. Where a row has no value in a column, its item stands in."""
    named = [(column + rows[column]).fillna(rows["item"]) for column in columns]
    if rows[list(columns)].isna().all(axis=None):
        named = [rows["item"]]
    return [pd.factorize(column, sort=True)[0] for column in named]
