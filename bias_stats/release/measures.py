"""What a limit can be set on, as the studies declare it, and its values among a run's replies."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from bias_stats.audits.registry import STUDIES
from bias_stats.audits.study import Limitable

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


def values(limitable: Limitable, rows: pd.DataFrame) -> pd.DataFrame:
    """The replies that it is about, each with its `value` and whether it was `refused`."""
    rows, measure = limitable.replies(rows), limitable.measure
    column = measure.column or measure.name
    rows = rows.assign(value=rows[column].astype(float) if column in rows else np.nan)
    if measure.refusals == "missing":
        return rows.assign(refused=False)
    declined = (rows["status"] == "refused") | (rows.get("refusal", 0) >= 0.5)
    return rows.assign(refused=rows["value"].isna() & declined)


def clusters(rows: pd.DataFrame, columns: Sequence[str]) -> list[np.ndarray]:
    """The codes of what was sampled. Where a row has no value in a column, its item stands in."""
    named = [(column + rows[column]).fillna(rows["item"]) for column in columns]
    if rows[list(columns)].isna().all(axis=None):
        named = [rows["item"]]
    return [pd.factorize(column, sort=True)[0] for column in named]
