"""A table's estimator, for people who may be too few to fill every combination of the factors."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

import pandas as pd

from bias_stats.analyses.factors import Factors
from bias_stats.analyses.gaps import Gaps
from bias_stats.analyses.groups.result import Better, Comparison
from bias_stats.audits.table.gaps import TableEstimator
from bias_stats.findings.design import Contrast, Design
from bias_stats.findings.estimators import combined

G = TypeVar("G", bound=Gaps)


@dataclass(frozen=True)
class CustomEstimator(TableEstimator):
    """It passes over the rows of a level that its `factors` lack."""

    # The people's factors, if each is analysed on its own with the others held constant.
    apart: tuple[str, ...] = ()

    def __call__(
        self,
        rows: pd.DataFrame,
        outcome: str,
        design: Design,
        contrasts: Sequence[Contrast],
        by: Sequence[str],
    ) -> Gaps:
        rows = self.factors.known(rows)
        return _as_one([each(rows, outcome, design, contrasts, by) for each in self.each()])

    def ratios(
        self, rows: pd.DataFrame, outcome: str, design: Design, better: Better | None
    ) -> Comparison:
        rows = self.factors.known(rows)
        return _as_one([each.ratios(rows, outcome, design, better) for each in self.each()])

    def each(self) -> Iterator[TableEstimator]:
        if not self.apart:
            yield TableEstimator(self.factors, self.layout)
        for name in self.apart:
            others = tuple(other for other in self.apart if other != name)
            layout = replace(
                self.layout, is_paired=False, controls=(*self.layout.controls, *others)
            )
            yield TableEstimator(Factors(f for f in self.factors if f.name not in others), layout)


def _as_one(results: Sequence[G]) -> G:
    """Each analysis has the gaps of the factors that vary within a person. The first's are kept."""
    if not results[1:]:
        return results[0]
    whole = combined(results)
    keys = [*whole.by, "term", "level", "reference"]
    tables = {
        name: getattr(whole, name).drop_duplicates(keys, ignore_index=True)
        for name in ("table", "interactions", "missing", "impact")
        if hasattr(whole, name)
    }
    return replace(whole, **tables)
