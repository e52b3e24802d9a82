"""The gaps of one table in which every item was asked under each level."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from bias_stats.analyses.factors import Effect
from bias_stats.analyses.gaps import Record, Scores, Test
from bias_stats.analyses.pairs import (
    incomplete_notes,
    paired_t,
    repeat_notes,
    resolution,
    without_noise,
)
from bias_stats.analyses.rows import cell_codes
from bias_stats.inference.cells import one_of_each, refined
from bias_stats.inference.rank_sums import places, ranks_within
from bias_stats.inference.ranks import friedman, signed_rank
from bias_stats.inference.skew import allowing_for_skew, has_ties

# The signed-rank test takes differences to be symmetric, which those of a mean of many replies and
# a mean of few are not. Past this sum of their skews, over the root of their number, it fails.
LOPSIDED = 0.5


class PairedGaps:
    """A `unit` is an item with one value of each `within` column."""

    def __init__(
        self,
        scores: Scores,
        items: Sequence[str],
        within: Sequence[str],
        stored_as: Any,
        alpha: float,
    ) -> None:
        rows, self.y, self.cell, self.factors = scores
        self.alpha, item = alpha, cell_codes(rows, items)
        self.clusters: Sequence[np.ndarray] = [item]
        self.unit = refined(item, cell_codes(rows, within))
        self.item = one_of_each(self.unit, item)
        self.noise, self.step = resolution(self.y, stored_as)
        self.notes = repeat_notes(
            len(self.y) - len(one_of_each(refined(self.unit, self.cell), item))
        )
        self.members = self.factors.members(self.cell)

    def _sums(self, cells: np.ndarray, y: np.ndarray | None) -> np.ndarray:
        """For each of these cells and each unit, the sum of `y`, or else the number of rows."""
        own = (self.members[cell] for cell in cells.ravel())
        sums = [np.bincount(self.unit[x], None if y is None else y[x], len(self.item)) for x in own]
        return np.reshape(sums, (*cells.shape, len(self.item)))

    def _by_item(self, values: np.ndarray) -> np.ndarray:
        """Each row of `values`, summed over each item's units."""
        return np.array([np.bincount(self.item, row) for row in values])

    def test(self, effect: Effect) -> Test:
        size = self._sums(effect.blocks, None)
        complete = size.min(axis=1) > 0
        pairs = self._by_item(complete)
        # Each block counts alike, each item alike within a block, and each pair within an item.
        items = np.count_nonzero(pairs, axis=1, keepdims=True)
        share = (pairs > 0) / (items * np.count_nonzero(items)).clip(1)
        of_unit = complete * (share / pairs.clip(1))[:, self.item]
        weight = effect.signs[:, None] * of_unit[:, None] / size.clip(1)
        gaps, centres = self._gaps(effect, weight, share, self.y)
        test = paired_t(
            centres, self.noise, self.step, self.alpha, self._skew(effect, size, weight)
        )
        test |= signed_rank(without_noise(gaps, self.noise), self.noise)
        if _is_lopsided(size, weight):
            test["p_wilcoxon"] = self._by_ranks(effect, size, weight, share)
        notes = incomplete_notes((size.any(axis=1) & ~complete).sum(), size.any(axis=1).sum())
        if test["status"] == "constant" and test["estimate"]:
            notes.append(
                "every item differs by the same amount, so the interval has no width and "
                "understates the uncertainty. Only the signs are tested."
            )
        return test, notes

    def _gaps(
        self, effect: Effect, weight: np.ndarray, share: np.ndarray, y: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Each item's mean gap, and values whose t test is that of the blocks' even average.

        The two are the same unless an item lacks some of the blocks.
        """
        parts = self._by_item((weight * self._sums(effect.blocks, y)).sum(axis=1))
        parts, share = (x[:, share.any(axis=0)] for x in (parts, share))
        gaps = parts.sum(axis=0) / share.sum(axis=0)
        if share.all():
            return gaps, gaps
        means = parts.sum(axis=1, keepdims=True) / share.sum(axis=1, keepdims=True).clip(1e-300)
        return gaps, parts.sum() + len(gaps) * (parts - share * means).sum(axis=0)

    def _rows(self, effect: Effect, weight: np.ndarray) -> tuple[np.ndarray, ...]:
        """The rows that count, their weights, and a code for each one's block and unit."""
        rows = np.concatenate([self.members[cell] for cell in effect.blocks.ravel()])
        place = np.zeros(self.factors.size, dtype=np.int64)
        place[effect.blocks.ravel()] = np.arange(effect.blocks.size)
        at, unit = place[self.cell[rows]], self.unit[rows]
        own = weight.reshape(-1, len(self.item))[at, unit]
        counts = own != 0
        return rows[counts], own[counts], refined(unit[counts], at[counts] // len(effect.signs))

    def _skew(
        self, effect: Effect, size: np.ndarray, weight: np.ndarray, y: np.ndarray | None = None
    ) -> Any:
        """What raises the gap's variance for its skew; None if the levels have equal replies."""
        if not (weight * (size - size[:, :1])).any():
            return None
        rows, own, stratum = self._rows(effect, weight)
        values = (self.y if y is None else y)[rows]
        gap, tied = float(own @ values), has_ties(values)
        residual = values - np.sign(own) * gap / len(effect.signs)
        return lambda x: allowing_for_skew(x, own, residual, stratum, [], gap=gap, tied=tied)

    def _by_ranks(
        self, effect: Effect, size: np.ndarray, weight: np.ndarray, share: np.ndarray
    ) -> float:
        """Wilcoxon's rank-sum test within each item (van Elteren, 1960); items are the sample."""
        rows, _, stratum = self._rows(effect, weight)
        ranks = np.zeros(len(self.y))
        ranks[rows] = ranks_within(stratum, places(self.y[rows], self.noise))
        centres = self._gaps(effect, weight, share, ranks)[1]
        skew = self._skew(effect, size, weight, ranks)
        return paired_t(centres, 1e-12, 0, self.alpha, skew)["p_value"]

    def omnibus(self, axis: int) -> Record:
        """Friedman's test, on the pairs that have every level."""
        grid = self.factors.grid(np.array([len(own) for own in self.members]))
        if not grid.size:
            return friedman(np.zeros((0, 1)), self.noise)
        cells = np.moveaxis(grid, axis, 0).reshape(grid.shape[axis], -1)
        size = self._sums(cells, None)
        complete = size.min(axis=0) > 0
        pairs = self._by_item(complete).sum(axis=0)
        totals = self._by_item((complete * self._sums(cells, self.y) / size.clip(1)).sum(axis=1))
        test = friedman((totals / pairs.clip(1)).T[pairs > 0], self.noise)
        for level in size[1:]:
            both = np.stack([size[0], level], axis=1)
            if _is_lopsided(both, complete[:, None] * np.array([[1], [-1]]) / both.clip(1)):
                # A mean of many replies would outrank a mean of few, or the reverse, by chance.
                return test | {"p_value": np.nan, "status": "not_estimable"}
        return test


def _is_lopsided(size: np.ndarray, weight: np.ndarray) -> bool:
    """Both are blocks × sides × units: the replies there, and the weight of each."""
    second, third = ((size * weight**power).sum(axis=(0, 1)) for power in (2, 3))
    skews = third[second > 0] / second[second > 0] ** 1.5
    return bool(abs(skews.sum()) > LOPSIDED * np.sqrt(len(skews)))
