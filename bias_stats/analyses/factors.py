"""The factors under test, their cells, and each gap or interaction as weights on those cells."""

from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations, product
from math import comb, prod
from typing import Any

import numpy as np
import pandas as pd

from bias_schemas.errors import InputError, listing, quoted, require_choice
from bias_stats.analyses.rows import compared_levels
from bias_stats.tables.checks import Columns, as_columns, is_quantity, numbers
from bias_stats.text.notes import Kind, Note
from bias_stats.text.sentences import count, rounded

# A level for one factor, or a level for each of several.
References = Hashable | Mapping[str, Hashable]
MOST_CELLS, MOST_COMPARISONS = 1000, 5000
# Numbers with more distinct values than this are a measurement, and not the codes of groups.
MOST_CODES = 20
# The `level` of a slope, which has no reference.
PER_UNIT = "per unit"
# A numeric factor is described in at most this many bands, of at least this many rows.
MOST_BANDS, LEAST_IN_BAND = 8, 20


@dataclass(frozen=True)
class Factor:
    name: str
    levels: list[Any]
    # The places of the levels that may be the reference, of which the first with rows is taken.
    # With none, every pair is compared.
    references: tuple[int, ...] = ()

    def pairs(self, present: Sequence[int]) -> list[tuple[int, int]]:
        """The places of each level and its reference, given those that have rows. Never empty."""
        everyone = range(len(self.levels))
        if not self.references:
            return [(b, a) for a, b in combinations(present if present[1:] else everyone, 2)]
        reference = next((at for at in self.references if at in present), self.references[0])
        others = [at for at in present if at != reference]
        return [(at, reference) for at in others or everyone if at != reference]

    @property
    def most_pairs(self) -> int:
        return len(self.levels) - 1 if self.references else comb(len(self.levels), 2)


@dataclass(frozen=True)
class Effect:
    """A gap, or a difference of gaps, averaged evenly over the other factors' levels."""

    term: str
    level: Any
    reference: Any
    # The factors that it is about.
    axes: tuple[int, ...]
    # A row of cells for each combination of the other factors, and a sign for each column.
    blocks: np.ndarray
    signs: np.ndarray
    # Each of its factors' level and reference.
    pairs: tuple[tuple[Any, Any], ...]

    @property
    def names(self) -> dict[str, Any]:
        """An interaction is the `gap_of` two levels `among` one group, less that `against` it."""
        names = {"term": self.term, "level": self.level, "reference": self.reference}
        if len(self.pairs) == 1:
            return names
        (level, reference), (among, against) = self.pairs
        return names | {"gap_of": f"{level} vs {reference}", "among": among, "against": against}

    def weights(self, cells: int) -> np.ndarray:
        weights = np.zeros(cells)
        weights[self.blocks] = self.signs / max(len(self.blocks), 1)
        return weights


class Factors(tuple[Factor, ...]):
    """Crossed factors. A cell is one level of each, numbered with the last running fastest."""

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(len(factor.levels) for factor in self)

    @property
    def size(self) -> int:
        return prod(self.shape)

    def known(self, rows: pd.DataFrame) -> pd.DataFrame:
        """The rows that have one of each factor's levels."""
        has = pd.concat([rows[f.name].isin(f.levels) for f in self], axis=1).all(axis=1)
        return rows if has.all() else rows[has]

    def cells_of(self, rows: pd.DataFrame) -> np.ndarray:
        cell = np.zeros(len(rows), dtype=np.int32)
        for factor in self:
            codes, found = pd.factorize(rows[factor.name])
            place = {level: at for at, level in enumerate(factor.levels)}
            places = np.array([place[level] for level in found.tolist()], dtype=np.int32)
            cell = cell * len(place) + places[codes]
        return cell

    def places(self, axis: int) -> np.ndarray:
        """Each cell's level of one factor."""
        return np.unravel_index(np.arange(self.size), self.shape)[axis].astype(np.int32)

    def levels_at(self, cell: int) -> dict[str, Any]:
        places = np.unravel_index(cell, self.shape)
        return {factor.name: factor.levels[at] for factor, at in zip(self, places, strict=True)}

    @cached_property
    def _are_distinct(self) -> bool:
        levels = [level for factor in self for level in factor.levels]
        return all(isinstance(x, str) for x in levels) and len(set(levels)) == len(levels)

    def spoken(self, name: str, level: Any) -> str:
        """A level for a reader: with its factor's name, if "yes" or 1 could be another's."""
        return str(level) if len(self) == 1 or self._are_distinct else f"{name} = {level}"

    def spoken_cell(self, cell: int) -> str:
        return ", ".join(self.spoken(*each) for each in self.levels_at(cell).items())

    def present(self, sizes: np.ndarray) -> list[list[int]]:
        """For each factor, the places of the levels whose cells have any of these `sizes`."""
        totals = (np.bincount(self.places(axis), sizes) for axis in range(len(self)))
        return [np.flatnonzero(total).tolist() for total in totals]

    def grid(self, sizes: np.ndarray) -> np.ndarray:
        """The cells of those levels, with an axis for each factor."""
        return np.arange(self.size).reshape(self.shape)[np.ix_(*self.present(sizes))]

    def members(self, cell: np.ndarray) -> list[np.ndarray]:
        """Each cell's rows."""
        order = np.argsort(cell.astype(np.int16), kind="stable")
        return np.split(order, np.cumsum(np.bincount(cell, minlength=self.size))[:-1])

    def effects(self, asked: np.ndarray, answered: np.ndarray) -> Iterator[Effect]:
        """Each factor's gaps, then each two factors' interactions. The arrays count cells' rows."""
        pairs = [f.pairs(some) for f, some in zip(self, self.present(asked), strict=True)]
        for order in (1, 2):
            for axes in combinations(range(len(self)), order):
                for chosen in product(*(pairs[axis] for axis in axes)):
                    yield self.effect(axes, chosen, answered)

    def effect(
        self, axes: tuple[int, ...], pairs: Sequence[tuple[int, int]], answered: np.ndarray
    ) -> Effect:
        grid = np.moveaxis(np.arange(self.size).reshape(self.shape), axes, range(len(axes)))
        blocks = grid[np.ix_(*pairs)].reshape(2 ** len(axes), -1).T
        filled = (answered[blocks] > 0).all(axis=1)
        signs = np.array([prod(corner) for corner in product([1, -1], repeat=len(axes))])
        names = [
            [self[axis].levels[pair[side]] for axis, pair in zip(axes, pairs, strict=True)]
            for side in (0, 1)
        ]
        level, reference = (":".join(map(str, x)) if axes[1:] else x[0] for x in names)
        term = ":".join(self[axis].name for axis in axes)
        blocks = blocks[filled] if filled.any() else blocks
        return Effect(term, level, reference, axes, blocks, signs, tuple(zip(*names, strict=True)))

    def empty_notes(self, asked: np.ndarray, answered: np.ndarray) -> list[str]:
        grid = self.grid(asked).ravel()
        empty = [f"({self.spoken_cell(cell)})" for cell in grid[answered[grid] == 0]]
        if len(self) < 2 or not empty:
            return []
        text = (
            f"There are no scores for the combination{'s' if empty[1:] else ''} {listing(empty)}. "
            "A gap is averaged only over the combinations that both of its groups have."
        )
        return [Note(text, Kind.EMPTY_CELL)]


def factor_columns(factor: Columns) -> tuple[str, ...]:
    if not (columns := as_columns(factor)):
        raise InputError("factor names no column. Name the one with the groups to compare.")
    return columns


def references_of(columns: Sequence[str], reference: References) -> dict[str, Hashable]:
    """The level that was given for each factor, or None."""
    if isinstance(reference, Mapping):
        for column in reference:
            require_choice(column, columns, "factor", "reference")
        return {column: reference.get(column) for column in columns}
    if not isinstance(reference, Hashable) or (columns[1:] and reference is not None):
        raise InputError(
            f"The reference {reference!r} does not say which level of which factor it is. Give "
            f'a level for each factor by name, as in {{"{columns[0]}": ...}}.'
        )
    return dict.fromkeys(columns, reference)


def keyword(option: str, column: str = "") -> str:
    return f'{option}="{column}"' if column else f"{option}="


def sloped_factors(
    rows: pd.DataFrame,
    references: Mapping[str, Hashable],
    slope: Columns,
    spelled: Callable[[str, str], str] = keyword,
    *,
    as_levels: bool = False,
) -> tuple[tuple[str, ...], list[str]]:
    """The factors that get a slope, and a note wherever that was our choice.

    With `as_levels`, only those that were named in `slope` do.
    """
    sloped, notes = [], []
    for name in as_columns(slope):
        require_choice(name, references, "factor", spelled("slope", ""))
        if not is_quantity(rows[name]) or references[name] is not None:
            raise InputError(
                f'"{name}" can have a slope only if it holds numbers and has no reference level. '
                f"Mend that, or leave out {spelled('slope', name)}."
            )
    for name, reference in references.items():
        if name in as_columns(slope):
            sloped.append(name)
        elif is_quantity(rows[name]) and reference is None:
            size = rows[name].nunique()
            start = f'"{name}" has {size:,} different numbers'
            if size > MOST_CODES and not as_levels:
                sloped.append(name)
                notes.append(
                    f"{start}, so it gets a slope. To compare its values as groups instead, name "
                    "one as the reference, or cut them into a few bands."
                )
            elif size > 2:
                notes.append(
                    f"{start}, which are compared as groups. For one slope instead, give "
                    f"{spelled('slope', name)}."
                )
    return tuple(sloped), notes


def bands_of(values: np.ndarray) -> pd.Categorical:
    """Bands of about equal size, named by their ends. A few values are each a band.

    >>> bands_of(np.arange(60.0)).categories.tolist()
    ['0 to 19', '20 to 39', '40 to 59']
    """
    distinct, place, sizes = np.unique(values, return_inverse=True, return_counts=True)
    band = np.arange(len(distinct))
    if len(distinct) > MOST_BANDS:
        bands = np.clip(len(values) // LEAST_IN_BAND, 3, MOST_BANDS)
        middle = (np.cumsum(sizes) - sizes / 2) / len(values)
        band = np.unique((middle * bands).astype(int), return_inverse=True)[1]
    parts = np.split(distinct, np.flatnonzero(np.diff(band)) + 1)
    for digits in (4, 8, 17):
        ends = [dict.fromkeys(rounded(x, digits) for x in part[[0, -1]]) for part in parts]
        if len({end for each in ends for end in each}) == sum(map(len, ends)):
            break
    return pd.Categorical.from_codes(band[place], [" to ".join(each) for each in ends])


def factors_of(
    rows: pd.DataFrame, columns: Sequence[str], reference: References, *, all_pairs: bool
) -> Factors:
    """A factor with no reference has every pair compared, or else its first level as that."""
    return require_few(
        Factors(
            Factor(name, compared_levels(rows[name], level), () if is_open else (0,))
            for name, level in references_of(columns, reference).items()
            for is_open in [all_pairs and level is None]
        )
    )


def split_factors(
    rows: pd.DataFrame,
    columns: Sequence[str],
    reference: References,
    slope: Columns,
    *,
    all_pairs: bool,
    as_levels: bool = False,
) -> tuple[Factors, tuple[str, ...], list[str]]:
    """The factors that have levels, the names of those that get a slope, and notes on why."""
    references = references_of(columns, reference)
    slopes, notes = sloped_factors(rows, references, slope, as_levels=as_levels)
    for name in slopes:
        numbers(rows[name])
        del references[name]
    return factors_of(rows, list(references), references, all_pairs=all_pairs), slopes, notes


def require_few(factors: Factors) -> Factors:
    pairs = [factor.most_pairs for factor in factors]
    comparisons = sum(pairs) + sum(a * b for a, b in combinations(pairs, 2))
    if factors.size > MOST_CELLS or comparisons > MOST_COMPARISONS:
        raise InputError(
            f"The {count(factors.size, 'group')} of {quoted(f.name for f in factors)} make "
            f"{comparisons:,} comparisons, and the limits are {MOST_CELLS:,} groups and "
            f"{MOST_COMPARISONS:,} comparisons. Name a reference, or merge the levels into fewer."
        )
    return factors
