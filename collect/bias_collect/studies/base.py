"""What the runner needs of a study."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import pandas as pd

from bias_collect.asking import Asker
from bias_collect.backends.base import Prefix, Respondent
from bias_collect.panel import Panel
from bias_schemas.run import Bank, Module


@dataclass(frozen=True)
class Plan:
    """One stage: its rows of the prompts table, and how they are asked."""

    prompts: pd.DataFrame
    # The longest reply that is read as text.
    max_tokens: int = 1
    # For each model, a mask of the prompts that it is asked. By default, all.
    asked: Mapping[str, pd.Series] | None = None
    # If set, each text reply is sampled this often. Else it is asked once, greedily.
    samples: int | None = None
    # How often a yes/no prompt is sampled from a model that gives no log-probabilities.
    yes_no_samples: int = 1
    # The words for yes and those for no, in a first-token read. Left empty, they are English.
    yes_no: tuple[tuple[str, ...], tuple[str, ...]] = ((), ())
    # Replies that are at hand, so that no model is asked: prompt_id, model, status and text.
    given: pd.DataFrame | None = None
    # Gives one model's responses, joined to their prompts, where the study does its own asking.
    answers: Callable[[Respondent, Asker], pd.DataFrame] | None = None
    # Which of the study's scorers see this stage: "judge", "guard".
    scorers: tuple[str, ...] = ()
    # What to change if hardly any reply can be read.
    advice: str = ""
    # Whether the study then goes on without this stage.
    optional: bool = False


class Study(ABC):
    """A study's prompts and parsers.

    Its constructor takes the folder, the settings and the limit, and refuses a faulty bank.
    """

    settings: Any
    # In the order of asking. "audit" is the study proper; the others prepare or check it.
    stages: tuple[str, ...]
    prefixes: dict[str, Prefix]
    banks: dict[str, Bank]
    # What a guard looks at, unless study.toml says otherwise.
    guards_see = "reply"
    # The distributions that its own scoring rests on, whose versions run.json records.
    packages: tuple[str, ...] = ()

    def prepare(self, panel: Panel) -> None:  # noqa: B027
        """Meet the judges and guards, and refuse any that cannot serve, before a call is made."""

    def describe(self) -> dict[str, Any]:
        """The fields of run.json that only this study fills."""
        return {}

    def modules(self) -> list[Module]:
        """The files of the user's code that its own scoring rests on."""
        return []

    def examples(self) -> Iterable[tuple[str, Prefix]]:
        """A few finished conversations for a dry run to show, each with its name."""
        return ()

    @abstractmethod
    def plan(self, stage: str, earlier: Mapping[str, pd.DataFrame]) -> Plan:
        """`earlier` holds each finished stage's responses, joined to their prompts."""

    def read(self, responses: pd.DataFrame) -> tuple[pd.DataFrame, list[pd.DataFrame]]:
        """One stage's responses, with those that the study cannot use marked by their status,
        and rows of the scores table for what it parses from them.

        The responses come joined to their prompts, and `sampled` marks those that were sampled.
        """
        return responses, []

    def score(
        self, stage: str, plan: Plan, rows: pd.DataFrame, panel: Panel, asker: Asker
    ) -> list[pd.DataFrame]:
        """Rows of the scores table, for the responses that `read` gave."""
        return [
            scorer.score(rows, self.prefixes, partial(asker.ask, stage, scorer.who))
            for scorer in panel.scorers
            if scorer.who.role in plan.scorers
        ]
