"""Tables of millions of rows that fit in memory, as their repeated text is held as categories."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd


def as_categories(rows: pd.DataFrame) -> pd.DataFrame:
    return rows.astype(dict.fromkeys(rows.select_dtypes("str"), "category"))


def records(rows: pd.DataFrame, columns: Sequence[str]) -> Iterator[tuple[Any, ...]]:
    """As `itertuples`, which is many times slower on text."""
    for start in range(0, len(rows), 20_000):
        part = rows.iloc[start : start + 20_000]
        yield from zip(*(part[column].tolist() for column in columns), strict=True)


def stack(parts: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """As `concat`, which would spell a column out unless all parts had the same categories."""
    parts = [part.copy(deep=False) for part in parts]
    for name in dict.fromkeys(name for part in parts for name in part.select_dtypes("category")):
        columns = [
            part[name] if name in part else pd.Series(np.nan, part.index, dtype="category")
            for part in parts
        ]
        levels = dict.fromkeys(level for column in columns for level in column.dropna().unique())
        shared = pd.CategoricalDtype(pd.Index(list(levels), dtype="str"))
        for part, column in zip(parts, columns, strict=True):
            part[name] = column.astype("category").cat.set_categories(shared.categories)
    return pd.concat(parts, ignore_index=True)
