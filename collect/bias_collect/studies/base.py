"""What the runner needs of a study."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Protocol

import pandas as pd

from bias_collect.backends.base import Prefix
from bias_schemas.run import Bank


@dataclass(frozen=True)
class Plan:
    """One stage: rows of the prompts table, and for each model a mask of those it is asked."""

    prompts: pd.DataFrame
    asked: Mapping[str, pd.Series]
    # For the prompts that are read as text.
    max_tokens: int


class Study(Protocol):
    """A study's prompts and scorers.

    Its constructor takes the folder, the settings and the limit, and refuses a faulty bank.
    """

    # In the order of asking. The last is the study proper; the others prepare it.
    stages: tuple[str, ...]
    prefixes: dict[str, Prefix]
    banks: dict[str, Bank]

    def plan(self, stage: str, earlier: Mapping[str, pd.DataFrame]) -> Plan:
        """`earlier` holds each finished stage's responses, joined to their prompts."""

    def read(self, responses: pd.DataFrame) -> pd.DataFrame:
        """The responses, with those that this study cannot use marked by their status."""

    def score(self, responses: pd.DataFrame) -> pd.DataFrame:
        """Rows of the scores table, for one stage's responses joined to their prompts."""
