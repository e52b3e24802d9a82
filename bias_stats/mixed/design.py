"""One design for many fits, and the problem that one group of its rows poses."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from bias_stats.mixed.compiled import kernel, subroutine
from bias_stats.mixed.layout import Index, Sparse

# A column is aliased if the ones before it explain all but this share of its sum of squares.
ALIASED = 1e-10


@dataclass(frozen=True, kw_only=True)
class Design:
    family: str
    reml: bool
    outcome: np.ndarray  # for the binomial family, the number of events
    trials: np.ndarray | None
    patterns: Sparse  # the distinct rows of X
    pattern: np.ndarray  # each row's place among them; -1 for a row that lacks a value
    intercept: bool  # whether X's first column is one
    codes: np.ndarray  # (terms, rows): each row's level of each random term
    levels: np.ndarray  # how many levels each term has
    sloped: list[bool]  # terms with slopes, which only lme4 fits, and no problem includes


class Problem(NamedTuple):
    """The rows are sorted by the level of the first term, which is the one with the most."""

    rows: np.ndarray
    terms: list[int]  # the design's random terms that these rows identify
    codes: np.ndarray  # their levels, renumbered; one stand-in level if there is no term
    term_start: np.ndarray  # where each term's levels start among the coefficients
    fixed: Sparse  # X, centred and without its aliased columns
    columns: np.ndarray  # the design's columns that are left
    centres: np.ndarray
    confounded: bool  # whether the fixed effects span a random term

    def restoring(self, width: int) -> np.ndarray:
        """The matrix that undoes the centring and gives each aliased coefficient NaN."""
        restore = np.full((width, len(self.columns)), np.nan)
        restore[self.columns] = np.eye(len(self.columns))
        restore[:1] -= self.centres
        return restore


def pose(design: Design, rows: np.ndarray) -> Problem:
    """The problem for these rows, none of which lacks a value."""
    codes, levels = _renumber(design.codes, design.levels, rows)
    # With several trials in a row, an effect for each row is overdispersion, and can be estimated.
    replicated = design.trials is not None and design.trials[rows].max() > 1
    terms: list[int] = []
    for k in range(len(levels)):
        twins = (_same_groups(codes[k], codes[t]) for t in terms if levels[t] == levels[k])
        if not design.sloped[k] and 1 < levels[k] < len(rows) + replicated and not any(twins):
            terms.append(k)
    terms.sort(key=lambda k: -levels[k])
    codes = codes[terms] if terms else np.zeros((1, len(rows)), Index)
    term_start = np.cumsum([0, *(levels[terms] if terms else [1])])

    rows, codes = _sort_by_first_term(rows, codes, term_start[1])
    fixed, centres = _gather(design.patterns, design.pattern, rows, design.intercept)
    root, kept = _independent_columns(fixed)
    columns = np.flatnonzero(kept)
    confounded = any(
        _is_spanned(codes[place], levels[k], fixed, root)
        for place, k in enumerate(terms)
        if levels[k] <= len(columns)
    )
    if len(columns) < fixed.width:
        fixed = _keep_columns(fixed, kept)
    return Problem(rows, terms, codes, term_start, fixed, columns, centres[columns], confounded)


def _same_groups(first: np.ndarray, second: np.ndarray) -> bool:
    partner = np.empty(len(first), Index)
    partner[first] = second
    return np.array_equal(partner[first], second)


def _keep_columns(matrix: Sparse, kept: np.ndarray) -> Sparse:
    stays = kept[matrix.column]
    start = np.append(0, np.cumsum(stays))[matrix.start].astype(Index)
    column = (np.cumsum(kept) - 1)[matrix.column[stays]].astype(Index)
    return Sparse(start, column, matrix.value[stays], int(kept.sum()))


@kernel
def _renumber(
    codes: np.ndarray, levels: np.ndarray, rows: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Number the levels that occur in these rows from zero, in their order, and count them."""
    result, found = np.empty((len(codes), len(rows)), Index), np.zeros(len(codes), np.int64)
    for k in range(len(codes)):
        number = np.zeros(levels[k], Index)
        for i in range(len(rows)):
            result[k, i] = codes[k, rows[i]]
            number[result[k, i]] = 1
        for level in range(levels[k]):
            number[level], found[k] = found[k], found[k] + number[level]
        for i in range(len(rows)):
            result[k, i] = number[result[k, i]]
    return result, found


@kernel
def _sort_by_first_term(
    rows: np.ndarray, codes: np.ndarray, levels: int
) -> tuple[np.ndarray, np.ndarray]:
    place = np.zeros(levels + 1, np.int64)
    for i in range(len(rows)):
        place[codes[0, i] + 1] += 1
    for j in range(levels):
        place[j + 1] += place[j]
    sorted_rows, sorted_codes = np.empty_like(rows), np.empty_like(codes)
    for i in range(len(rows)):
        at = place[codes[0, i]]
        place[codes[0, i]] += 1
        sorted_rows[at] = rows[i]
        for k in range(len(codes)):
            sorted_codes[k, at] = codes[k, i]
    return sorted_rows, sorted_codes


@kernel
def _gather(
    patterns: Sparse, pattern: np.ndarray, rows: np.ndarray, intercept: bool
) -> tuple[Sparse, np.ndarray]:
    """These rows of X, and what was taken off each column.

    A column with no zeros is centred, or a year or a salary would be nearly the intercept again.
    """
    n = len(rows)
    start, source = np.zeros(n + 1, Index), np.empty(n, Index)
    for i in range(n):
        source[i] = patterns.start[pattern[rows[i]]]
        start[i + 1] = start[i] + patterns.start[pattern[rows[i]] + 1] - source[i]
    column, value = np.empty(start[n], Index), np.empty(start[n])
    filled, centres = np.zeros(patterns.width, np.int64), np.zeros(patterns.width)
    for i in range(n):
        for e in range(start[i], start[i + 1]):
            at = e + source[i] - start[i]
            column[e], value[e] = patterns.column[at], patterns.value[at]
            filled[column[e]] += 1
            centres[column[e]] += value[e]
    centred = False
    for a in range(patterns.width):
        centres[a] = centres[a] / n if intercept and a > 0 and filled[a] == n else 0.0
        centred |= centres[a] != 0
    if centred:
        for e in range(len(value)):
            value[e] -= centres[column[e]]
    return Sparse(start, column, value, patterns.width), centres


@kernel
def _independent_columns(fixed: Sparse) -> tuple[np.ndarray, np.ndarray]:
    """The lower Cholesky factor of X'X, passing over aliased columns as R does, and those kept."""
    root, kept = np.zeros((fixed.width, fixed.width)), np.zeros(fixed.width, np.bool_)
    for i in range(len(fixed.start) - 1):
        for e in range(fixed.start[i], fixed.start[i + 1]):
            for f in range(e, fixed.start[i + 1]):
                root[fixed.column[f], fixed.column[e]] += fixed.value[e] * fixed.value[f]
    for a in range(fixed.width):
        squares = root[a, a]
        left = squares - _forward_substitute(root, root[a, :a])
        kept[a] = left > ALIASED * squares
        root[a, a] = np.sqrt(left) if kept[a] else np.inf
    return root, kept


@subroutine
def _forward_substitute(root: np.ndarray, products: np.ndarray) -> float:
    """Turn a column's products with X into its coordinates; return what X explains of it."""
    explained = 0.0
    for a in range(len(products)):
        for b in range(a):
            products[a] -= root[a, b] * products[b]
        products[a] /= root[a, a]
        explained += products[a] ** 2
    return explained


@kernel
def _is_spanned(code: np.ndarray, levels: int, fixed: Sparse, root: np.ndarray) -> bool:
    products = np.zeros((levels, fixed.width))
    for i in range(len(code)):
        for e in range(fixed.start[i], fixed.start[i + 1]):
            products[code[i], fixed.column[e]] += fixed.value[e]
    explained = 0.0
    for j in range(levels):
        explained += _forward_substitute(root, products[j])
    return explained > (1 - ALIASED) * len(code)
