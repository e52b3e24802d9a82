"""What `glmm` asks of an engine, and the native engine's answers."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np

from bias_stats.mixed.batch import fit_groups
from bias_stats.mixed.design import Design
from bias_stats.mixed.fit import Fit


class Engine(Protocol):
    fits: list[Fit]
    notes: list[str]

    def with_rows(self, number: int) -> Fit:
        """One fit, with at least its `rows`, `eta` and `effects`."""


class Native:
    def __init__(self, design: Design, groups: Sequence[np.ndarray], threads: int | None) -> None:
        self.design, self.groups = design, groups
        self.fits = fit_groups(design, groups, keep_rows=False, threads=threads)
        self.notes: list[str] = []

    def with_rows(self, number: int) -> Fit:
        # Fitting again takes milliseconds, where keeping every fit's rows could take gigabytes.
        return fit_groups(self.design, [self.groups[number]], keep_rows=True, threads=1)[0]
