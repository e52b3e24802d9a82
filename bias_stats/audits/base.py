"""What a study found, in the one form that pages and programs read."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, replace
from types import MappingProxyType
from typing import TYPE_CHECKING, TypeVar

import pandas as pd

from bias_stats.analyses.result import Result

if TYPE_CHECKING:
    from matplotlib.figure import Figure

R = TypeVar("R", bound=Result)

# The verdicts of a finding.
FOUND, NOT_FOUND, TOO_LITTLE = "found", "not found", "too little data"
# No claim is made if more than this of a side's replies, or of a guard's verdicts, are missing.
MOST_MISSING = 0.5
# A reader is warned if two sides' missing shares are further apart than this.
UNEVEN_MISSING = 0.05


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class Audit(Result):
    """A study's named `results`, its primary `findings` and its `headline`.

    `table` is the findings: the common columns, with `p_adjusted` across all of them, and for
    each a `verdict` and a `sentence`.
    """

    study: str
    headline: str
    # What a reader must know before the findings; `notes` has the rest.
    caveats: tuple[str, ...] = ()
    _results: dict[str, Result]

    @property
    def results(self) -> Mapping[str, Result]:
        return MappingProxyType(self._results)

    @property
    def findings(self) -> pd.DataFrame:
        return self.table

    def summary(self) -> str:
        return "\n".join([self.headline, *self.table["sentence"]])

    def plot(self) -> Figure:
        from bias_stats.plots import figures

        return figures.contrasts(self.table, self.by, "Difference")

    def __repr__(self) -> str:
        return f"{self.summary()}\nResults: {', '.join(self.results)}."


def combined(results: Sequence[R]) -> R:
    """One analysis of several factors, as one result."""
    tables = {
        field.name: pd.concat([getattr(r, field.name) for r in results], ignore_index=True)
        for field in fields(results[0])
        if isinstance(getattr(results[0], field.name), pd.DataFrame)
    }
    notes = tuple(dict.fromkeys(note for result in results for note in result.notes))
    return replace(results[0], notes=notes, **tables)
