"""One design for many fits, and the problem that one group of its rows poses."""

from collections import deque
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bias_schemas.errors import InputError
from bias_stats.mixed import gaussian
from bias_stats.mixed.columns import gather, independent_columns, is_spanned, keep_columns
from bias_stats.mixed.compiled import kernel
from bias_stats.mixed.layout import Layout, arrange, join
from bias_stats.mixed.sparse import (
    Index,
    Position,
    Sparse,
)

# The terms after the first form a dense matrix. At this size one fit takes minutes and gigabytes.
MOST_DENSE_LEVELS = 6000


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


@dataclass(frozen=True, kw_only=True)
class Problem:
    """All of a fit but its outcome, with the rows sorted by the term that has the most levels."""

    order: np.ndarray
    terms: list[int]  # the design's random terms that these rows identify, largest first
    codes: np.ndarray  # their levels, renumbered; one stand-in level if there is no term
    term_start: np.ndarray  # where each term's levels start among the coefficients
    fixed: Sparse  # X, centred and without its aliased columns
    restore: np.ndarray  # takes its coefficients back to the design's, with NaN for the aliased
    confounded: bool  # whether the fixed effects span a random term

    @cached_property
    def layout(self) -> Layout:
        if (dense := self.term_start[-1] - self.term_start[1]) > MOST_DENSE_LEVELS:
            raise InputError(
                f"Besides the largest, the random terms have {dense:,} levels, and the native "
                f'engine takes {MOST_DENSE_LEVELS:,}. Use engine="pymer4", or fewer terms.'
            )
        return arrange(self.codes[0], join(self.codes, self.term_start, self.fixed))

    @cached_property
    def random_layout(self) -> Layout:
        return arrange(self.codes[0], join(self.codes, self.term_start, self._no_columns))

    @cached_property
    def fixed_layout(self) -> Layout:
        return arrange(self.codes[0], self.fixed)

    @cached_property
    def empty_layout(self) -> Layout:
        return arrange(self.codes[0], self._no_columns)

    @cached_property
    def products(self) -> gaussian.Products:
        return gaussian.products(self.layout)

    @property
    def _no_columns(self) -> Sparse:
        return Sparse(np.zeros(len(self.order) + 1, Position), np.empty(0, Index), np.empty(0), 0)


class Problems:
    """Poses each group's problem. Questions that were put to the same people share one."""

    def __init__(self, design: Design) -> None:
        self.design = design
        self._recent: deque[tuple[tuple, Problem]] = deque(maxlen=2)

    def pose(self, rows: np.ndarray) -> Problem:
        """The problem for these rows, none of which lacks a value."""
        design = self.design
        pattern, codes = design.pattern[rows], design.codes.take(rows, axis=1)
        replicated = design.trials is not None and design.trials[rows].max() > 1
        key = (pattern.tobytes(), codes.tobytes(), replicated)
        for known, problem in list(self._recent):
            if known == key:
                return problem
        problem = _pose(design, pattern, codes, replicated)
        self._recent.appendleft((key, problem))
        return problem


def _pose(design: Design, pattern: np.ndarray, codes: np.ndarray, replicated: bool) -> Problem:
    codes, levels = _renumber(codes, design.levels)
    # With several trials in a row, an effect for each row is overdispersion, and can be estimated.
    most_levels = len(pattern) if replicated else len(pattern) - 1
    terms: list[int] = []
    for k in range(len(levels)):
        twins = (_same_groups(codes[k], codes[t]) for t in terms if levels[t] == levels[k])
        if not design.sloped[k] and 1 < levels[k] <= most_levels and not any(twins):
            terms.append(k)
    terms.sort(key=lambda k: -levels[k])
    codes = codes[terms] if terms else np.zeros((1, len(pattern)), Index)
    term_start = np.cumsum([0, *(levels[terms] if terms else [1])])
    # numpy sorts 16-bit integers by radix, in linear time.
    order = np.argsort(codes[0].astype(np.min_scalar_type(term_start[1])), kind="stable")
    codes = codes.take(order, axis=1)

    fixed, centres = gather(design.patterns, pattern[order], design.intercept)
    root, kept = independent_columns(fixed)
    restore = np.eye(len(kept))
    restore[:1] -= centres
    restore[~kept] = np.nan
    return Problem(
        order=order,
        terms=terms,
        codes=codes,
        term_start=term_start,
        fixed=fixed if kept.all() else keep_columns(fixed, kept),
        restore=restore[:, kept],
        confounded=any(
            is_spanned(codes[place], levels[k], fixed, root)
            for place, k in enumerate(terms)
            if levels[k] <= len(kept)
        ),
    )


def _same_groups(first: np.ndarray, second: np.ndarray) -> bool:
    partner = np.empty(len(first), Index)
    partner[first] = second
    return np.array_equal(partner[first], second)


@kernel
def _renumber(codes: np.ndarray, levels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Number the levels that occur from zero, in their order, and count them."""
    result, found = np.empty(codes.shape, Index), np.zeros(len(codes), np.int64)
    for k in range(len(codes)):
        number = np.zeros(levels[k], Index)
        for i in range(codes.shape[1]):
            number[codes[k, i]] = 1
        for level in range(levels[k]):
            number[level], found[k] = found[k], found[k] + number[level]
        for i in range(codes.shape[1]):
            result[k, i] = number[codes[k, i]]
    return result, found
