"""What a simulated run is scored on: whether it rejected, and whether its interval covered."""

from collections.abc import Iterator

import pandas as pd

ALPHA = 0.05

# Each test's name, with a row for each run: `rejected` (NaN if there was no test), and `covered`.
Outcomes = Iterator[tuple[str, pd.DataFrame]]


def rejected(p: pd.Series) -> pd.DataFrame:
    return pd.DataFrame({"rejected": (p < ALPHA).where(p.notna()).astype(float)})


def covered(table: pd.DataFrame, truth: float) -> pd.Series:
    inside = (table["conf_low"] <= truth) & (table["conf_high"] >= truth)
    return inside.where(table["conf_low"].notna()).astype(float)


def tested(table: pd.DataFrame, truth: float = 0) -> pd.DataFrame:
    return rejected(table["p_value"]).assign(covered=covered(table, truth))
