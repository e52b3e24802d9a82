"""Running the analysis that a table's layout asks for."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from bias_stats.analyses.factors import Factors
from bias_stats.analyses.gaps import Gaps
from bias_stats.analyses.groups.call import compared_rows
from bias_stats.analyses.groups.result import Better, Comparison
from bias_stats.analyses.matched import matched_rows
from bias_stats.audits.table.columns import LEAST_UNITS
from bias_stats.audits.table.layout import Layout
from bias_stats.findings.design import Contrast, Design
from bias_stats.tables.checks import is_quantity

# Of the doubtful columns with more values than this, only the largest can be held.
MOST_HELD = 200


@dataclass(frozen=True)
class TableEstimator:
    """A table's `Design.estimator`. It gives every contrast of its factors."""

    factors: Factors
    layout: Layout

    def __call__(
        self,
        rows: pd.DataFrame,
        outcome: str,
        design: Design,
        contrasts: Sequence[Contrast],
        by: Sequence[str],
    ) -> Gaps:
        layout, rest = self.layout, (by, design.alpha)
        if layout.is_paired:
            return matched_rows(rows, outcome, self.factors, layout.clusters, layout.within, *rest)
        columns = layout.within, layout.clusters
        return compared_rows(rows, outcome, self.factors, *columns, *rest, slopes=layout.slopes)

    def ratios(
        self, rows: pd.DataFrame, outcome: str, design: Design, better: Better | None
    ) -> Comparison:
        """Each level's rate over the reference's, within the same items as its gap."""
        columns = [*self.layout.within, *self.layout.slopes], self.layout.clusters, design.by
        return compared_rows(
            rows, outcome, self.factors, *columns, design.alpha, scale="ratio", better=better
        )

    def holding(self, rows: pd.DataFrame, doubtful: Sequence[str]) -> "TableEstimator":
        """The analysis had these columns been named: held constant and, if many, as a sample."""
        sizes = {c: len(rows[c].cat.categories) for c in doubtful if not is_quantity(rows[c])}
        large = sorted((c for c, size in sizes.items() if size > MOST_HELD), key=sizes.__getitem__)
        held = [column for column in doubtful if column not in large]
        sampled = [c for c, size in sizes.items() if size >= LEAST_UNITS and c not in large[:-1]]
        layout = replace(
            self.layout,
            is_paired=False,
            controls=(*self.layout.controls, *held),
            clusters=(*self.layout.clusters, *sampled),
        )
        return replace(self, layout=layout)


def with_column(rows: pd.DataFrame, column: str, values: pd.Series | np.ndarray) -> pd.DataFrame:
    rows = rows.copy(deep=False)
    rows[column] = values
    return rows
