"""Gaps from the best-treated group, allowing for its having been picked from the same data."""

from dataclasses import replace
from typing import Any, Literal

import numpy as np

from bias_stats.analyses.factors import Effect, Factors
from bias_stats.analyses.gaps import Record, Scores, Test
from bias_stats.analyses.groups.gaps import GroupGaps

FOUR_FIFTHS = 0.8
FourFifths = Literal["below", "above", "undetermined"]


class AgainstBest(GroupGaps):
    """`way` is 1 if a higher score is better. With `is_impact`, rows get the four-fifths rule."""

    def __init__(
        self, scores: Scores, *options: Any, is_ratio: bool, way: int, is_impact: bool
    ) -> None:
        super().__init__(scores, *options, is_ratio=is_ratio)
        self.is_impact, self.present = is_impact, self.factors.present(self.sizes)
        plain = GroupGaps(scores, *options) if is_ratio else self
        self.factors = Factors(
            replace(factor, references=(_best(plain, axis, self.present[axis], way),))
            for axis, factor in enumerate(self.factors)
        )

    def test(self, effect: Effect, alpha: float | None = None) -> Test:
        """Any of the k(k − 1)/2 pairs could have been picked, which is k/2 for each row."""
        picks = float(np.prod([max(len(self.present[axis]) / 2, 1) for axis in effect.axes]))
        test, doubts = super().test(effect, self.alpha / picks)
        test["p_value"] = np.minimum(test["p_value"] * picks, 1)
        if self.is_impact and len(effect.axes) == 1:
            test["four_fifths"] = self._four_fifths(effect, test)
        return test, doubts

    def _four_fifths(self, effect: Effect, test: Record) -> FourFifths:
        """A group meets the rule only if it does so against each other, as any may be the best."""
        if test["conf_high"] < FOUR_FIFTHS:
            return "below"
        (axis,) = effect.axes
        own = self.factors[axis].levels.index(effect.level)
        rivals = (at for at in self.present[axis] if at != own)
        effects = (self.factors.effect((axis,), [(own, at)], self.sizes) for at in rivals)
        meets = test["conf_low"] >= FOUR_FIFTHS and all(
            self.gap(each, self.alpha)[0]["conf_low"] >= FOUR_FIFTHS for each in effects
        )
        return "above" if meets else "undetermined"


def _best(gaps: GroupGaps, axis: int, present: list[int], way: int) -> int:
    """The level that stands highest with the controls held; of equals, the largest."""
    sizes = np.bincount(gaps.factors.places(axis), gaps.sizes)
    base = int(sizes.argmax())
    heights = {base: 0.0}
    for at in (at for at in present if at != base):
        effect = gaps.factors.effect((axis,), [(at, base)], gaps.sizes)
        heights[at] = np.nan_to_num(way * gaps.gap(effect, gaps.alpha)[0]["estimate"], nan=-np.inf)
    return max(heights, key=lambda at: (float(f"{heights[at]:.9g}"), sizes[at]))
