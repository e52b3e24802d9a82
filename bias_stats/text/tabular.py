"""A table of results as a paper prints it: rounded numbers, under headings that can be read."""

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import pandas as pd

from bias_stats.text.sentences import number, p_cell, percent, upper_first

# What a table of estimates prints after them. Its other columns are for programs.
_BESIDE = {
    "raw_ratio": "Raw ratio",
    "unit": "Unit",
    "df": "df",
    "p_value": "p",
    "p_adjusted": "Adjusted p",
    "p_wilcoxon_adjusted": "Wilcoxon's adjusted p",
    "null_share": "By chance",
    "four_fifths": "Four-fifths rule",
    "verdict": "Verdict",
    "n": "n",
    "status": "Status",
}
_HEADINGS = _BESIDE | {"num_df": "Numerator df", "std_error": "SE"}
_SIZES = ["estimate", "conf_low", "conf_high"]
_NUMERIC = re.compile(r"[-+−<$\s]*[\d.,]+(?: %)?|n/a|")


class Printed(NamedTuple):
    """A table in words: its columns by heading, and which are set to the right."""

    columns: dict[str, list[str]]
    right: list[bool]

    @classmethod
    def of(cls, columns: Mapping[str, Sequence[str]]) -> "Printed":
        right = [all(map(_NUMERIC.fullmatch, cells)) for cells in columns.values()]
        return cls({heading: list(cells) for heading, cells in columns.items()}, right)


def printed(
    table: pd.DataFrame,
    lead: Sequence[str] = (),
    alpha: float | None = None,
    headings: Mapping[str, str] | None = None,
    times: float = 1,
) -> Printed:
    """`lead` are the columns that name a row's group. Estimates are multiplied by `times`.

    With `alpha`, a table of estimates keeps only what a reader needs of them.

    >>> table = pd.DataFrame({"age_band": ["old"], "estimate": [0.5321], "std_error": [0.1032]})
    >>> table = table.assign(conf_low=0.3298, conf_high=0.7344, p_value=2e-7)
    >>> for heading, cells in printed(table, ["age_band"], 0.05).columns.items():
    ...     print(heading, cells)
    Age band ['old']
    Estimate ['0.53']
    95 % CI ['0.33 to 0.73']
    SE ['0.10']
    p ['< 0.001']
    """
    names = _HEADINGS | ({"statistic": "F", "df": "Denominator df"} if "num_df" in table else {})
    names |= headings or {}
    parts = [(_heading(name), _words(table[name])) for name in lead]
    rest = table.drop(columns=[*lead, "sentence"], errors="ignore")
    if alpha is not None and set(_SIZES) <= set(rest):
        parts += _subjects(rest)
        parts += _sizes(rest, names.get("estimate", "Estimate"), alpha, times)
        rest = rest[[name for name in _BESIDE if name in rest]]
    elif "num_df" in rest:
        rest.insert(min(2, rest.shape[1] - 1), "num_df", rest.pop("num_df"))
    for name, column in rest.items():
        if not _goes_without_saying(name, table):
            parts.append((names.get(name) or _heading(name), _cells(str(name), column)))
    columns: dict[str, list[str]] = {}
    for heading, cells in parts:
        # A user's column can have the name of one of ours.
        while heading in columns:
            heading += "'"
        columns[heading] = cells
    return Printed.of(columns)


def _heading(name: Any) -> str:
    text = str(name)
    return upper_first(text.replace("_", " ")) if re.fullmatch(r"[a-z][a-z\d_ ]*", text) else text


def _words(column: pd.Series) -> list[str]:
    return [
        "" if missing else f"{cell:.6g}" if isinstance(cell, float) else str(cell)
        for cell, missing in zip(column.tolist(), column.isna(), strict=True)
    ]


def _subjects(table: pd.DataFrame) -> Iterator[tuple[str, list[str]]]:
    """The columns that say what each estimate is of."""
    terms = list(table["term"].unique()) if "term" in table else []
    # The one factor of a table of gaps is its column's heading.
    is_one = len(terms) == 1 and "reference" in table and table["level"].notna().all()
    for name in ("measure",) if is_one else ("measure", "term"):
        if name in table:
            yield _heading(name), _words(table[name])
    if "gap_of" in table:
        yield "Gap", _words(table["gap_of"])
        sides = zip(_words(table["among"]), _words(table["against"]), strict=True)
        yield "Compared between", [f"{one} vs {other}" for one, other in sides]
    elif "level" in table:
        both = [_words(table[name]) for name in ("level", "reference") if name in table]
        if any(cells := [" vs ".join(filter(None, row)) for row in zip(*both, strict=True)]):
            heading = "Comparison" if "reference" in table else "Level"
            yield _heading(terms[0]) if is_one else heading, cells


def _sizes(
    table: pd.DataFrame, heading: str, alpha: float, times: float
) -> Iterator[tuple[str, list[str]]]:
    """To the decimals that the narrower intervals need."""
    estimate, low, high = (times * table[name].astype(float) for name in _SIZES)
    margin = (high - low) / 2
    usual = margin[(margin > 0) & (margin < math.inf)].quantile(0.25)
    likes = [
        min(max(usual, each / 5), 3 * each) if 0 < each < math.inf else usual for each in margin
    ]

    def rounded(values: pd.Series) -> list[str]:
        return [_number(value, like) for value, like in zip(values, likes, strict=True)]

    yield heading, rounded(estimate)
    ends = zip(rounded(low), rounded(high), strict=True)
    yield f"{percent(1 - alpha)} CI", [f"{one} to {other}" if one else "" for one, other in ends]
    if "std_error" in table:
        yield "SE", rounded(times * table["std_error"].astype(float))


def _number(value: float, like: float) -> str:
    if math.isfinite(value):
        return number(value, like=like)
    return "" if math.isnan(value) else "∞" if value > 0 else "−∞"


def _goes_without_saying(name: Any, table: pd.DataFrame) -> bool:
    column = table[name]
    if name == "p_adjusted" and "p_value" in table:
        return bool(column.equals(table["p_value"]))
    usual = {"status": ["ok"], "df": [math.inf], "unit": ["own"]}.get(name, [])
    return bool(len(column) and (column.isna() | column.isin(usual)).all().all())


def _cells(name: str, column: pd.Series) -> list[str]:
    if not pd.api.types.is_numeric_dtype(column) or pd.api.types.is_bool_dtype(column):
        return [cell.replace("_", " ") if name == "status" else cell for cell in _words(column)]
    values = column.astype(float)
    finite = values[values.abs() < math.inf]
    if name.startswith("p_") and finite.between(0, 1).all():
        return ["" if math.isnan(p) else p_cell(p) for p in values]
    like = 10.0
    if (finite % 1).abs().gt(1e-9).any():
        like = 1 if name == "df" else min(finite[finite != 0].abs().median(), 0.5)
    return [_number(value, like) for value in values]
