"""Noticing early that a model's replies are of no use, and saying why."""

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
_KEEP_GOING = "To ask the rest all the same, add --keep-going."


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
    bad = replies[~usable]
    said = (
        f'Of {len(replies)} calls to "{who.model.label}", {len(bad)} gave no usable reply. '
        + cause(bad, reader.advice if reader else "", who.role)
    )
    if (bad["status"] != "error").mean() > 0.5:
        raise InputError(f"{said}\n{_KEEP_GOING}")
    if (bad["stop_reason"] == REJECTED).mean() > 0.5:
        raise InputError(said)
    raise RunStoppedError(said)


def cause(replies: pd.DataFrame, advice: str = "", role: str = "model") -> str:
    """The commonest reason why these replies are of no use, with what to change."""
    kinds = replies["status"].where(replies["status"].isin(["error", "empty"]), "unread")
    replies = replies[kinds == (kind := kinds.mode().iloc[0])]
    reason = replies["stop_reason"].fillna("").mode().iloc[0]
    first = replies[replies["stop_reason"].fillna("") == reason].iloc[0]
    if kind == "error":
        options = (
            "\nCheck its options in study.toml; omit = [...] there leaves out a parameter that the "
            "server rejects."
        )
        return f"They failed. The first: {first['error']}{options if reason == REJECTED else ''}"
    more_room = (
        "If the model thinks before it answers, give it room: options = { thinking_tokens = "
        "16000 } in study.toml, for openai/ and anthropic/. Else raise max_tokens there."
    )
    how = "add --fresh" if role == "model" else "give it a new version in its options"
    again = f"If you have mended the {role} itself, {how} to ask it again."
    if kind == "empty":
        why = " as the length limit came before any answer" if reason in CUT_OFF else ""
        return f"They are empty{why}. {more_room} {again}"
    if pd.notna(first["answer_mass"]):
        return (
            f"The answers that were asked for have only {first['answer_mass']:.1%} of the first "
            f"token's probability. {advice}".strip()
        )
    if reason == FIRST_TOKEN:
        return (
            "The server listed none of the answers among the likeliest first tokens; the reply "
            f"began with {first['text']!r}. If it gives no log-probabilities, set options = "
            "{ log_probs = false } in study.toml. " + advice
        ).strip()
    example = "" if pd.isna(first["text"]) else f" The first is {first['text'][:200]!r}."
    if reason in CUT_OFF:
        return f"They were cut off before an answer could be read.{example} {more_room} {advice}"
    return f"No answer can be read from them.{example} {advice} {again}"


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
