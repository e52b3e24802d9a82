"""What `glmm` asks of an engine, and the native engine's answers."""

from collections.abc import Sequence
from typing import Any, Protocol

import numpy as np

from bias_stats.analyses.glmm.design import CodedTable
from bias_stats.mixed.batch import fit_groups
from bias_stats.mixed.fit import Fit
from bias_stats.mixed.formula import Formula

# Columns of a table, in which "fit" says which fit a row belongs to.
Rows = dict[str, Any]

CORRELATION_COLUMNS = ("fit", "group", "term", "other_term", "correlation")


class Engine(Protocol):
    formula: Formula
    table: CodedTable
    fits: list[Fit]
    notes: list[str]

    def variances(self) -> Rows:
        """`group`, `term` and `std_dev`."""

    def correlations(self) -> Rows:
        """Between the random effects of one group."""

    def with_rows(self, number: int) -> Fit:
        """One fit, with at least its `rows` and `eta`."""

    def random_effects(self, number: int) -> list[tuple[str, str, list[Any], np.ndarray]]:
        """For one fit: each group and term, with its levels and their predicted effects."""


class Native:
    def __init__(
        self, formula: Formula, table: CodedTable, groups: Sequence[np.ndarray], threads: int | None
    ) -> None:
        self.formula, self.table, self.groups = formula, table, groups
        self.fits = fit_groups(table.design, groups, keep_rows=False, threads=threads)
        self.notes: list[str] = []

    def variances(self) -> Rows:
        names = [term.name for term in self.formula.random]
        return {
            "fit": np.repeat(np.arange(len(self.fits)), len(names)),
            "group": names * len(self.fits),
            "term": "Intercept",
            "std_dev": np.concatenate([one.std_devs for one in self.fits]),
        }

    def correlations(self) -> Rows:
        return {column: [] for column in CORRELATION_COLUMNS}

    def with_rows(self, number: int) -> Fit:
        # Fitting again takes milliseconds, where keeping every fit's rows could take gigabytes.
        return fit_groups(self.table.design, [self.groups[number]], keep_rows=True, threads=1)[0]

    def random_effects(self, number: int) -> list[tuple[str, str, list[Any], np.ndarray]]:
        one, found = self.with_rows(number), []
        for k in np.flatnonzero(~np.isnan(one.std_devs)).tolist():
            levels, first = np.unique(self.table.design.codes[k, one.rows], return_index=True)
            names = self.table.level_names(k, levels)
            found.append((self.formula.random[k].name, "Intercept", names, one.effects[k][first]))
        return found
