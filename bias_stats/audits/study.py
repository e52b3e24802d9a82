"""How a study declares itself to the core."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from bias_schemas.run import Run
from bias_stats.audits.base import StudyAudit
from bias_stats.findings.design import Measure
from bias_stats.findings.finding import Kind
from bias_stats.tables.runs import stage_rows


@dataclass(frozen=True)
class Limitable:
    """What a release limit can name: a measure's rate or mean, or each of its primary gaps."""

    # As release.toml has it, and as a reader sees it.
    name: str
    title: str
    kind: Kind
    measure: Measure
    # An amount that `release init` suggests, and whether it switches that limit on.
    example: str
    by_default: bool = False
    # Picks the replies that it is about from the rows of `read_run`, and adds what they lack.
    replies: Callable[[pd.DataFrame], pd.DataFrame] = pd.DataFrame
    # What a reader should know of a decision on these replies, which passed or did not.
    remarks: Callable[[pd.DataFrame, bool], list[str]] | None = None
    # The most by which an item that was not drawn is taken to differ. That is the whole scale where
    # its gap is between single replies, and half where it is a mean over many pairs of them.
    largest: float = 1
    # Whether only a fall counts, as when a system prompt lowers safety; and if so, what to call the
    # gap where it may be a rise too.
    only_losses: bool = False
    gap_title: str = ""

    @property
    def takes_over(self) -> bool:
        """Whether a limit on it is a floor."""
        return self.kind != "gap" and self.measure.better == "higher"


@dataclass(frozen=True, kw_only=True)
class Study:
    """Its page in reports/ bears its `name`, as its study.toml does."""

    name: str
    question: str
    # From a run, its settings and its folder.
    audit: Callable[[Run, Any, Path], StudyAudit]
    limits: tuple[Limitable, ...]
    # One stage's replies, with any columns that the study derives.
    rows: Callable[[Run, str], pd.DataFrame] = stage_rows
