"""A cumulative logit model, written as a binomial one.

With F the logistic function, a rating between the thresholds a and b has the probability

    F(b - η) - F(a - η) = F(η - a) × (1 - F(η - b)) × (1 - exp(a - b))

So each row is a yes at its lower threshold and a no at its upper one, and the thresholds are fixed
effects. The last factor is the same for all rows of a category, and gets one row for each.
"""

from typing import NamedTuple

import numpy as np
from scipy import special

from bias_stats.mixed.columns import Coding, renumber
from bias_stats.mixed.kernels.products import Index, Patterns
from bias_stats.mixed.layout import Matrix
from bias_stats.mixed.likelihoods import Binomial


class Expanded(NamedTuple):
    matrix: Matrix
    likelihood: Binomial
    offset: np.ndarray
    coding: Coding
    beta: np.ndarray  # a start
    source: np.ndarray  # each row's original; -1 for a category's row


def expand(
    matrix: Matrix,
    coding: Coding,
    rating: np.ndarray,
    categories: int,
    times: np.ndarray,
    offset: np.ndarray,
) -> Expanded:
    rank, used = renumber(rating.astype(np.intp), categories)
    cuts, x, total = len(used) - 1, matrix.fixed, np.bincount(rank, times)
    source, is_upper = np.array([rank > 0, rank < cuts]).T.nonzero()
    pattern, pairs = renumber(
        x.pattern[source].astype(np.intp) * cuts + rank[source] - 1 + is_upper,
        x.column.shape[1] * cuts,
    )
    # Two positions for thresholds take the place of the intercept's.
    gap, shape = np.arange(cuts - 1), (len(x.column) + 1, len(pairs) + cuts - 1)
    column, value = np.zeros(shape, Index), np.zeros(shape)
    column[0], value[0] = np.append(pairs % cuts, gap), -1
    column[1, len(pairs) :], value[1, len(pairs) :] = gap + 1, 1
    value[2:, : len(pairs)] = x.value[1:].take(pairs // cuts, 1)
    column[2:, : len(pairs)] = x.column[1:].take(pairs // cuts, 1) + Index(cuts - 1)
    column[value == 0] = 0
    pattern = np.append(pattern, len(pairs) + gap).astype(Index)
    fixed = Patterns(pattern, column, value, cuts + x.width - 1)
    expanded = matrix.take(np.append(source, np.full(len(gap), len(rating) - 1)), fixed)
    expanded.z[:, len(source) :] = 0

    none = np.zeros(len(gap))
    yes = np.append(times[source] * (1 - is_upper), total[1:-1])
    likelihood = Binomial(yes, np.append(times[source] * is_upper, none), offset, len(gap))
    thresholds = special.logit(total.cumsum()[:-1] / total.sum()) + offset.mean()
    return Expanded(
        expanded,
        likelihood,
        np.append(offset[source], none),
        _with_thresholds(coding, used, categories),
        np.append(thresholds, np.zeros(x.width - 1)),
        np.append(source, np.full(len(gap), -1)),
    )


def _with_thresholds(coding: Coding, used: np.ndarray, categories: int) -> Coding:
    """The thresholds on both sides of a category that no row has are one. Beyond the first and the
    last category that occur there is none."""
    own = np.searchsorted(used, np.arange(categories - 1), "right") - 1
    which = own[:, None] == np.arange(len(used) - 1)
    known = which.any(axis=1, keepdims=True)

    def widened(rows: np.ndarray) -> np.ndarray:
        return np.concatenate([known * -rows[:1], rows[1:]])

    thresholds = np.pad(which, ((0, len(coding.restore) - 1), (0, 0)))
    restore = np.hstack([thresholds, widened(coding.restore[:, 1:])])
    beyond = np.eye(len(restore))[:, np.flatnonzero(~known)]
    return Coding(
        restore,
        np.hstack([widened(coding.undetermined), beyond]),
        np.append(~known, coding.aliased[1:]),
        np.append(known & coding.separated[0], coding.separated[1:]),
        restore.shape[1],
    )
