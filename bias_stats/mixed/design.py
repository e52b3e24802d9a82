"""One design for many fits, and the problem that one group of its rows poses."""

from collections import deque
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bias_stats.mixed.columns import Coding, gather, is_spanned
from bias_stats.mixed.kernels.products import Patterns
from bias_stats.mixed.layout import Matrix, arrange
from bias_stats.mixed.names import COUNTS, AnyFamily
from bias_stats.mixed.pieces import Dropped, Piece, Varying, identify
from bias_stats.mixed.sums import Sums, summed


@dataclass(frozen=True, kw_only=True)
class Design:
    family: AnyFamily
    reml: bool
    outcome: np.ndarray  # the number of events for the binomial, and a rating's rank from 0
    trials: np.ndarray | None
    weights: np.ndarray | None
    offset: np.ndarray | None
    categories: int  # of a rating
    fixed: Patterns  # a row that lacks a value has the pattern -1
    intercept: bool  # whether X's first column is one
    random: list[Varying]
    # Whether a fit goes on without its separated coefficients, or has no estimate at all.
    survives_separation: bool = True

    @property
    def pattern(self) -> np.ndarray:
        return self.fixed.pattern

    @property
    def width(self) -> int:
        """The number of coefficients. A rating's thresholds take the intercept's place."""
        return self.fixed.width + (self.categories - 2 if self.family == "ordinal" else 0)

    @cached_property
    def effects(self) -> int:
        return sum(len(term.columns) for term in self.random)


@dataclass(frozen=True, kw_only=True)
class Problem:
    """All of a fit but its outcome."""

    order: np.ndarray  # of the rows in `matrix`
    matrix: Matrix
    coding: Coding
    pieces: list[Piece]
    dropped: dict[int, Dropped]
    confounded: bool  # whether the fixed effects span a random one

    @cached_property
    def sums(self) -> Sums | None:
        return summed(self.matrix)


class Problems:
    """Poses each group's problem. Questions that were put to the same people share one."""

    def __init__(self, design: Design, in_bulk: bool = False) -> None:
        self.design, self.in_bulk = design, in_bulk
        self._recent: deque[tuple[tuple, Problem]] = deque(maxlen=2)

    def pose(self, rows: np.ndarray) -> Problem:
        """The problem for these rows, none of which lacks a value."""
        design = self.design
        labels, replicated = _labels(design, rows)
        key = (replicated, *(label.tobytes() for label in labels))
        for known, problem in list(self._recent):
            if known == key:
                return problem
        fixed, coding = gather(design.fixed, labels[0], design.intercept)
        problem = _pose(design, labels, replicated, fixed, coding)
        self._recent.appendleft((key, problem))
        return problem


def pose_with(design: Design, rows: np.ndarray, fixed: Patterns, coding: Coding) -> Problem:
    """The problem for these rows, given their X."""
    return _pose(design, *_labels(design, rows), fixed, coding)


def _labels(design: Design, rows: np.ndarray) -> tuple[list[np.ndarray], bool]:
    """Each row's pattern and levels, and whether a row tells about its own noise."""
    labels = [design.pattern.take(rows), *(term.code.take(rows) for term in design.random)]
    has_trials = design.trials is not None and design.trials[rows].max() > 1
    return labels, bool(has_trials) or design.family in COUNTS


def _pose(
    design: Design, labels: list[np.ndarray], replicated: bool, fixed: Patterns, coding: Coding
) -> Problem:
    pattern, *codes = np.array(labels, np.intp)
    pieces, dropped = identify(design.random, codes, pattern, replicated)
    matrix, order, pieces = arrange(pieces, fixed)
    confounded = any(
        is_spanned(fixed, piece.code, piece.levels, z)
        for piece in pieces
        if piece.levels <= fixed.width
        for z in piece.z
    )
    return Problem(
        order=order,
        matrix=matrix,
        coding=coding,
        pieces=pieces,
        dropped=dropped,
        confounded=confounded,
    )
