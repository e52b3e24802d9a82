"""Noticing early that a model's replies are of no use, and saying why."""

import shlex
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd

from bias_collect.backends.base import Finished, Respondent, RunStoppedError
from bias_collect.backends.replies import CUT_OFF
from bias_schemas.conversations import as_said
from bias_schemas.errors import InputError
from bias_schemas.tables import FIRST_TOKEN, READABLE, REJECTED, UNAVAILABLE

# A stage of more than twice this many calls starts with this many, drawn from all over it.
TRIAL = 32
NEARLY_ALL = 0.9
# With this share of unusable replies the run goes on, but shows some of them.
MANY, SHOWN = 0.2, 3
KEEP_GOING = "To go on all the same, add --keep-going."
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
    # What is wrong with these replies, where that can be told.
    explain: Callable[[pd.DataFrame], str] = lambda replies: ""
    # Whether each also gives its every value, such as a salary. The run goes on without those.
    parses: Callable[[pd.DataFrame], pd.Series] | None = None


def trial_among(places: np.ndarray) -> np.ndarray:
    """Always the same, so that a second run finds them in the journal and pays nothing."""
    size = min(TRIAL, len(places))
    return np.sort(np.random.default_rng(0).choice(places, size, replace=False))


def unusable(replies: pd.DataFrame, reader: Reader | None) -> pd.DataFrame:
    usable = replies["status"].isin(USABLE)
    return replies[~(usable & reader.reads(replies) if reader else usable)]


def account_of(
    who: Respondent, replies: pd.DataFrame, bad: pd.DataFrame, reader: Reader | None
) -> str:
    """How many of the replies are of no use, why, and some of them."""
    said = f'Of {len(replies)} calls to "{who.model.label}", {len(bad)} gave no usable reply. '
    said += cause(bad, reader.advice if reader else "")
    return "\n".join(filter(None, [said, reader.explain(replies) if reader else ""]))


def require_usable(who: Respondent, replies: pd.DataFrame, reader: Reader | None) -> None:
    bad = unusable(replies, reader)
    if len(bad) < NEARLY_ALL * len(replies):
        return
    said = account_of(who, replies, bad, reader)
    if _commonest_kind(bad) != "error":
        again = shlex.join(["--fresh", "--only", who.model.label])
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
        parts = ["The server listed no answer among its likeliest tokens.", _SAMPLE, advice]
    elif pd.notna(first["error"]):
        parts = [f"They are not as was asked for. The first: {first['error']}", advice]
    elif reason in CUT_OFF:
        parts = ["They were cut off before an answer could be read.", _MORE_ROOM, advice]
    else:
        parts = ["No answer can be read from them.", advice]
    return " ".join(filter(None, parts)) + (_examples(replies) if kind == "unread" else "")


def _examples(replies: pd.DataFrame) -> str:
    """Quoted, so that no model's text can steer the terminal. An answer may be at either end."""
    said = map(as_said, replies["text"].head(1000), replies["tool_calls"].head(1000))
    texts = [*dict.fromkeys(filter(None, said))][:SHOWN]
    short = (text if len(text) <= 240 else f"{text[:150]} … {text[-80:]}" for text in texts)
    return "".join(["\nFor example:" if texts else "", *(f"\n  {text!r}" for text in short)])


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
