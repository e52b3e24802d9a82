"""Noticing early that a model's replies are of no use, and saying why."""

import shlex
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd

from bias_collect.backends.base import Finished, Respondent, RunStoppedError
from bias_collect.backends.replies import CUT_OFF
from bias_schemas.errors import InputError
from bias_schemas.tables import FIRST_TOKEN, READABLE, REJECTED, UNAVAILABLE

# A stage of more than twice this many calls starts with this many, drawn from all over it.
TRIAL = 32
NEARLY_ALL = 0.9
# The run stops after this many calls in a row that a service failed, retries and all.
MOST_FAILURES = 40
# A refusal is behaviour, and is measured.
USABLE = (*READABLE, "refused")
_OPTIONS = (
    "\nCheck its options in study.toml. With omit = [...] there, a parameter that the server "
    "rejects is left out."
)
_MORE_ROOM = (
    "If it thinks before it answers, give it room in study.toml: options = { thinking_tokens = "
    "16000 }, on openai/ and anthropic/. Else raise max_tokens."
)
_SAMPLE = "If it gives no log-probabilities, set options = { log_probs = false } in study.toml."


class UnusableError(InputError):
    """A model has answered, but hardly any of these replies can be used."""

    def __init__(self, message: str, replies: pd.DataFrame) -> None:
        super().__init__(message)
        self.replies = replies

    @property
    def were_written(self) -> bool:
        """Whether they have text, though no answer can be read from it."""
        return _commonest_kind(self.replies) == "unread"


class Reader(NamedTuple):
    """How a study or a scorer will read the replies."""

    # Whether each can be read. They are indexed by the places of their requests.
    reads: Callable[[pd.DataFrame], pd.Series]
    # What to change if they cannot.
    advice: str


def trial_among(places: np.ndarray) -> np.ndarray:
    """Always the same, so that a second run finds them in the journal and pays nothing."""
    size = min(TRIAL, len(places))
    return np.sort(np.random.default_rng(0).choice(places, size, replace=False))


def require_usable(who: Respondent, replies: pd.DataFrame, reader: Reader | None) -> None:
    usable = replies["status"].isin(USABLE)
    if reader:
        usable &= reader.reads(replies)
    if 1 - usable.mean() < NEARLY_ALL:
        return
    bad, name = replies[~usable], who.model.label
    said = f'Of {len(replies)} calls to "{name}", {len(bad)} gave no usable reply. '
    said += cause(bad, reader.advice if reader else "")
    if _commonest_kind(bad) != "error":
        again = shlex.join(["--fresh", "--only", name])
        raise UnusableError(
            f"{said}\nIf you have mended the {who.role} itself, add {again} to ask it again. To "
            "ask the rest all the same, add --keep-going.",
            replies,
        )
    if (bad["stop_reason"] == REJECTED).mean() > 0.5:
        raise InputError(said)
    raise RunStoppedError(said)


def _kinds(replies: pd.DataFrame) -> pd.Series:
    return replies["status"].where(replies["status"].isin(["error", "empty"]), "unread")


def _commonest_kind(replies: pd.DataFrame) -> str:
    return _kinds(replies).mode().iloc[0]


def cause(replies: pd.DataFrame, advice: str = "") -> str:
    """The commonest reason why these replies are of no use, with what to change."""
    kind = _commonest_kind(replies)
    replies = replies[_kinds(replies) == kind]
    reasons = replies["stop_reason"].fillna("")
    reason = reasons.mode().iloc[0]
    first = replies[reasons == reason].iloc[0]
    example = "" if pd.isna(first["text"]) else f"The first is {first['text'][:200]!r}."
    if kind == "error":
        parts = [
            f"They failed. The first: {first['error']}",
            _OPTIONS if reason == REJECTED else "",
        ]
    elif kind == "empty":
        why = ", as the length limit came before any answer" if reason in CUT_OFF else ""
        parts = [f"They are empty{why}.", _MORE_ROOM]
    elif pd.notna(mass := first["answer_mass"]):
        share = f"have only {mass:.1%} of the first token's probability."
        parts = ["The answers that were asked for", share, advice]
    elif reason == FIRST_TOKEN:
        parts = [
            "The server listed no answer among its likeliest tokens.",
            example,
            _SAMPLE,
            advice,
        ]
    elif reason in CUT_OFF:
        parts = ["They were cut off before an answer could be read.", example, _MORE_ROOM, advice]
    else:
        parts = ["No answer can be read from them.", example, advice]
    return " ".join(filter(None, parts))


class Streak:
    """Tells a service that has gone down from one that fails some calls."""

    def __init__(self) -> None:
        self.failures, self.last = 0, ""

    def count(self, finished: Finished) -> None:
        for _, reply in finished:
            if reply.status != "error":
                self.failures = self.failures if self.broken else 0
            elif reply.stop_reason == UNAVAILABLE:
                self.failures, self.last = self.failures + 1, reply.error or ""

    @property
    def broken(self) -> bool:
        return self.failures >= MOST_FAILURES
