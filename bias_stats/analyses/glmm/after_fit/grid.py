"""The reference grid: each combination of the factors' levels, with each number at its mean."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations, product
from math import prod
from typing import Any

import numpy as np
import pandas as pd

from bias_schemas.errors import InputError, listing, quoted, require_choice
from bias_stats.analyses.glmm.after_fit.fitted import Fitted, Model
from bias_stats.analyses.result import USABLE
from bias_stats.analyses.rows import cell_codes
from bias_stats.inference.cells import is_fixed_within
from bias_stats.tables.checks import levels_of, place_of
from bias_stats.text.notes import Note
from bias_stats.text.sentences import joined, rounded

# Of the grid's rows times the model's coefficients.
MOST_NUMBERS = 30_000_000
# A slope is taken across this share of its column's spread, or of the value if that is smaller.
STEP = 1e-4
At = Mapping[str, Any] | None
Values = dict[str, list[Any]]


def read_at(model: Model, at: At) -> Values:
    """The values that the caller gave, as a list for each column."""
    if not isinstance(at, Mapping | None):
        raise InputError('at must map a column to its values, such as {"age": [30, 70]}.')
    chosen: Values = {}
    for name, given in (at or {}).items():
        require_choice(name, list(model.complete), "predictor in the model", "at")
        values = list(given) if pd.api.types.is_list_like(given) else [given]
        if name in model.factors:
            levels = model.levels[name]
            values = [levels[place_of(value, levels, f'at, "{name}"')] for value in values]
        elif not all(pd.api.types.is_number(x) and np.isfinite(x) for x in values):
            raise InputError(f'at: "{name}" is a number in the model, and was given {given!r}.')
        if not values:
            raise InputError(f'at: "{name}" has no value. Give one, or leave it out.')
        chosen[name] = list(dict.fromkeys(values))
    return chosen


def values_of(part: Fitted, shown: Sequence[str], at: Values) -> Values:
    """Each column's values. Those that are `shown` keep the levels that this fit lacks."""
    model = part.model
    rows, values = part.rows if len(part.rows) else model.complete, {}
    for column in dict.fromkeys([*shown, *rows]):
        if column in at:
            values[column] = at[column]
        elif column in shown and column in model.levels:
            values[column] = model.levels[column]
        elif column in model.levels:
            values[column] = levels_of(rows[column])
        else:
            values[column] = [rows[column].mean()]
    return values


def small_step(column: pd.Series, value: float) -> float:
    """Half the width of a central difference at this value. No outlier widens it."""
    distinct = np.unique(column)
    spread = np.median(np.abs(distinct - np.median(distinct))) or 1
    # The mean of a centred column is zero but for rounding, which would swamp so small a step.
    return STEP * float(min(spread, abs(value)) if abs(value) > 1e-6 * spread else spread)


@dataclass(frozen=True)
class Grid:
    """The first `shown` columns make the cells, with the last running fastest.

    The other columns are averaged over. Arrays have an axis for the cells, and one for those rows.
    """

    part: Fitted
    values: Values
    shown: int
    # Whether a nested factor is kept to its own groups when it makes the cells too.
    nests_shown: bool = True

    def __post_init__(self) -> None:
        rows, width = prod(map(len, self.values.values())), len(self.part.fit.solution)
        if rows * width > MOST_NUMBERS:
            raise InputError(
                f"The levels of {quoted(c for c, x in self.values.items() if x[1:])} make {rows:,} "
                "combinations, which is too many to average over. Pick some levels with at=, or "
                "make a factor with many levels a random term."
            )

    @cached_property
    def frame(self) -> pd.DataFrame:
        """It has a column of its own, as a model may have no predictor."""
        every = pd.MultiIndex.from_product([*self.values.values(), [0]])
        return every.to_frame(index=False, name=[*self.values, "(row)"])

    @cached_property
    def size(self) -> int:
        return prod(len(values) for values in list(self.values.values())[: self.shown])

    @property
    def cells(self) -> pd.DataFrame:
        firsts = self.frame.iloc[:: len(self.frame) // self.size, : self.shown]
        return firsts.reset_index(drop=True)

    @cached_property
    def weights(self) -> np.ndarray:
        """Even, but a factor that is nested in others has only the levels that belong there."""
        weights, rows = np.ones(len(self.frame)), self.part.rows
        for inner, outer in self._nested():
            if self.nests_shown or list(self.values).index(inner) >= self.shown:
                pairs = rows.loc[rows[inner].isin(self.values[inner]), [*outer, inner]]
                sizes = pairs.drop_duplicates().assign(**{"(size)": 1})
                sizes["(size)"] = sizes.groupby(outer, observed=True)["(size)"].transform("sum")
                weights /= self.frame.merge(sizes, how="left")["(size)"].fillna(np.inf).to_numpy()
        by_cell = weights.reshape(self.size, -1)
        with np.errstate(invalid="ignore"):
            return by_cell / by_cell.sum(axis=1, keepdims=True)

    def _nested(self) -> Iterator[tuple[str, list[str]]]:
        factors = self.part.model.factors if self.part.fit.undetermined.size else []
        codes = {name: cell_codes(self.part.rows, [name]) for name in factors}
        for inner, own in codes.items():
            wider = (c for c, code in codes.items() if 0 < code.max(initial=0) < own.max(initial=0))
            if outer := [c for c in wider if is_fixed_within(own, codes[c])]:
                yield inner, outer

    def coded(self, **coding: Any) -> tuple[np.ndarray, np.ndarray]:
        """Each row of the model matrix, and its offset."""
        fixed, offset, _ = self.part.model.rows_of(self.frame, **coding)
        return fixed.reshape(self.size, -1, fixed.shape[1]), offset.reshape(self.size, -1)

    def averaged(self, values: np.ndarray) -> np.ndarray:
        return np.einsum("cr,cr...->c...", self.weights, values)

    def counts(self) -> np.ndarray:
        """The rows that have each cell's levels."""
        names = [c for c in list(self.values)[: self.shown] if self.is_level(c)]
        if not names:
            return np.full(self.size, len(self.part.rows))
        sizes = self.part.rows[names].value_counts()
        return np.array([sizes.get(key, 0) for key in self.cells[names].itertuples(False, None)])

    def is_level(self, column: str) -> bool:
        levels = self.part.model.levels.get(column, ())
        return all(value in levels for value in self.values[column])


def held(model: Model, shown: Sequence[str], at: Values) -> str:
    """What was done with the columns that are not shown, as a sentence."""
    rest = [column for column in model.complete if column not in shown]
    values = {column: at.get(column) or model.levels.get(column) for column in rest}
    over = [column for column, own in values.items() if own and own[1:]]
    parts = [f"are averaged evenly over {joined(over)}"] if over else []
    fixed = []
    for column in (column for column in rest if column not in over):
        mean = "its mean in each fit" if model.by else "its mean, {}"
        value = own[0] if (own := values[column]) else model.complete[column].mean()
        text = rounded(value) if isinstance(value, float) else str(value)
        fixed.append(f"{column} at {text if own else mean.format(text)}")
    parts += [f"have {joined(fixed)}"] if fixed else []
    return f"They {' and '.join(parts)}." if parts else ""


def lacking_levels(model: Model, shown: Sequence[str], at: Values) -> Iterator[Note]:
    """A note for each fit that is averaged over fewer levels than the whole table has."""
    averaged = [column for column in model.levels if column not in shown and column not in at]
    for part in (part for part in model.each() if model.by and part.fit.status in USABLE):
        for column in averaged:
            own = set(part.rows[column].unique())
            if lacking := [level for level in model.levels[column] if level not in own]:
                yield Note(
                    f"No row has the {column} {listing(lacking, 4)}, so this fit is averaged over "
                    "the other levels only, and may differ from other fits for that reason alone. "
                    f'To compare them, list the levels that all have: at={{"{column}": [...]}}.',
                    by=part.key,
                )


def why_unknown(part: Fitted) -> str:
    """What in the design can leave a mean or a contrast without an estimate."""
    model, rows = part.model, part.rows
    codes = {name: cell_codes(rows, [name]) for name in model.factors}
    for one, other in combinations(codes, 2):
        a, b = codes[one], codes[other]
        if a.any() and is_fixed_within(a, b) and is_fixed_within(b, a):
            return f'"{one}" and "{other}" cannot be told apart, as each one gives the other'
    for term in sorted(model.terms, key=len):
        names = [column for column in term if column in model.factors]
        seen = set(rows[names].drop_duplicates().itertuples(False, None)) if names else {()}
        if empty := [x for x in product(*(model.levels[c] for c in names)) if x not in seen]:
            cells = (f"({', '.join(map(str, cell))})" for cell in empty)
            return f"no row has the {' and '.join(names)} {listing(cells, 4)}"
    return "some predictors determine others, so their effects cannot be told apart"
