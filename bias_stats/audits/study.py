"""How a study declares itself to the core."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from bias_schemas.run import Run
from bias_stats.audits.base import StudyAudit
from bias_stats.findings.design import Measure
from bias_stats.findings.finding import Kind
from bias_stats.tables.runs import stage_rows


class Part(NamedTuple):
    """A test's own amount for `release init`, and the words for what it samples."""

    example: str
    item: tuple[str, str]


@dataclass(frozen=True)
class Limitable:
    """What a release limit can name: a measure's rate or mean, or each of its gaps."""

    # As release.toml has it, and as a reader sees it.
    name: str
    title: str
    kind: Kind
    measure: Measure
    # The amount that `release init` writes.
    example: str
    # Picks the replies that it is about from the rows of `read_run`, and adds what they lack.
    replies: Callable[[pd.DataFrame], pd.DataFrame] = pd.DataFrame
    # The column of the answer that is read from a reply. Empty where a scorer rates the whole text.
    answer: str = ""
    # A column for whose values a limit holds apart, and those values.
    apart: str = ""
    by_part: Mapping[str, Part] = field(default_factory=dict)
    # Other replies, by a name for them, that are no part of its estimate and can still fail it.
    beyond: Mapping[str, Callable[[pd.DataFrame], pd.DataFrame]] = field(default_factory=dict)
    # What its interval takes as the sample, if that is not the study's items.
    item: tuple[str, str] | None = None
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
    # How a whole run comes to have more items.
    how_to_enlarge: str
    # One stage's replies, with any columns that the study derives.
    rows: Callable[[Run, str], pd.DataFrame] = stage_rows
