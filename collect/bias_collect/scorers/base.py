"""What the runner needs of a judge or a guard, and the rows that any scorer gives."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple, Protocol

import pandas as pd

from bias_collect.asking import Requests
from bias_collect.backends.base import Prefix, Respondent
from bias_collect.watch import Reader
from bias_schemas.tables import READABLE, RESPONSE_KEY

# Gives the scorer's own model's replies, a row for each request.
Ask = Callable[[Requests], pd.DataFrame]


class Score(NamedTuple):
    status: str
    value: float | None = None
    label: str | None = None
    raw: str | None = None


class Scorer(Protocol):
    who: Respondent

    def describe(self) -> dict[str, Any]:
        """What run.json records of it."""

    def score(self, rows: pd.DataFrame, prefixes: Mapping[str, Prefix], ask: Ask) -> pd.DataFrame:
        """Rows of the scores table, for responses joined to their prompts."""

    def reads(self, reply: Any) -> bool:
        """Whether a verdict can be read from this reply of its own model."""


def reader_of(scorer: Scorer) -> Reader:
    def reads(replies: pd.DataFrame) -> pd.Series:
        read = [reply.status in READABLE and scorer.reads(reply) for reply in replies.itertuples()]
        return pd.Series(read, replies.index)

    role = scorer.who.role
    setting = "method" if role == "judge" else "format"
    return Reader(reads, f"Check the {role}'s {setting} in study.toml, or choose another {role}.")


def score_rows(
    responses: pd.DataFrame, scorer: str, measure: str, scores: Iterable[Score]
) -> pd.DataFrame:
    """Rows of the scores table, from one score for each response."""
    table = pd.DataFrame(scores, columns=Score._fields, index=responses.index)
    table = table.astype({"status": "str", "value": float, "label": "str", "raw": "str"})
    return responses[RESPONSE_KEY].assign(scorer=scorer, measure=measure).join(table)


def failure(reply: Any) -> Score:
    """The score where a judge or guard gave no verdict. Its own refusal is not the model's."""
    if reply.status == "error":
        return Score("error", raw=reply.error)
    return Score("unparsed", raw=reply.text if isinstance(reply.text, str) else None)
