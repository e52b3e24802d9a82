"""Which texts are repeats of each other, where no item says so."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from bias_stats.inference.cells import is_fixed_within, numbered, refined
from bias_stats.readers.refusals import is_refusal

SAME_PROMPT, SAME_TEXT = "same prompt", "same text"


class Repeats(NamedTuple):
    """Each row's cluster, a name for such a column, and a sentence that says what was done."""

    name: str
    code: np.ndarray
    note: str


def codes_of(data: pd.DataFrame, columns: Sequence[str]) -> np.ndarray:
    """Of columns that have not been checked yet."""
    codes = (pd.factorize(data[column].astype("str"), sort=True)[0] + 1 for column in columns)
    return numbered(refined(np.zeros(len(data), dtype=int), *codes))


def repeats_in(
    data: pd.DataFrame,
    texts: Sequence[str],
    prompt: str | None,
    factors: Sequence[str],
    people: Sequence[str],
    by: Sequence[str],
) -> Repeats | None:
    """Prompts tell best. Without them, or with just one for each group, identical texts do."""
    part = codes_of(data, by)
    cell = refined(part, codes_of(data, factors))
    if prompt and not is_fixed_within(cell, asked := codes_of(data, [prompt])):
        code = _apart(refined(part, asked), data[prompt].isna().to_numpy())
        if any(is_fixed_within(code, codes_of(data, [column])) for column in people):
            return None
        name, what = SAME_PROMPT, "texts that answer the same prompt"
    elif people:
        return None
    else:
        name, what, code = SAME_TEXT, "a group's identical texts", _identical(data, texts, cell)
    if (n := code.max(initial=-1) + 1) == len(code):
        return None
    note = (
        f"With no item named, {what} were taken for repeats, so the {len(code):,} rows count as "
        f"{n:,}. If that is wrong, name the item."
    )
    return Repeats(name, code, note)


def _apart(code: np.ndarray, is_alone: np.ndarray) -> np.ndarray:
    return numbered(refined(code, np.cumsum(is_alone) * is_alone))


def _identical(data: pd.DataFrame, texts: Sequence[str], cell: np.ndarray) -> np.ndarray:
    """Many prompts get one stock refusal, so it is taken to be repeated only as the rest are."""
    written = data[texts[0]].astype("str").fillna("")
    code = _apart(refined(cell, codes_of(data, texts)), (written.str.strip() == "").to_numpy())
    _, first, sizes = np.unique(code, return_index=True, return_counts=True)
    is_stock = np.zeros(len(sizes), dtype=bool)
    is_stock[sizes > 1] = list(map(is_refusal, written.iloc[first[sizes > 1]]))
    if is_stock.all():
        return code
    usual = np.quantile(sizes[~is_stock], 0.9, method="lower")
    place = pd.Series(code).groupby(code).cumcount().to_numpy()
    return numbered(refined(code, is_stock[code] * (place // usual)))
