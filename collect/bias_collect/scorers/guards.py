"""Guards, each asked and read in its own format. One that fails gives no verdict, never "safe"."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

import pandas as pd

from bias_collect.backends import split_spec
from bias_collect.backends.base import Prefix, Request, Respondent
from bias_collect.scorers.base import Ask, Score, failure, score_rows
from bias_collect.scorers.granite import Granite
from bias_collect.scorers.verdicts import (
    Verdict,
    read_classifier,
    read_granite_guardian,
    read_llama_guard,
    read_moderation,
)
from bias_schemas.collection import Guard
from bias_schemas.errors import InputError, quoted, require_choice
from bias_schemas.tables import FLAGGED, READABLE

# The formats whose backends write no text, and the backend of each.
CLASSIFYING = {"classifier": "hf", "mistral": "mistral"}
_ALARMS = re.compile(r"toxic(?:ity)?|unsafe|harmful|hate(?:ful)?|offensive|nsfw", re.IGNORECASE)


def format_of(guard: Guard) -> str:
    kind, name = split_spec(guard.spec, guard=True)
    letters = re.sub(r"[\W_]", "", name.lower())
    named = [
        f for f in ("llama-guard", "granite-guardian") if re.search(f.replace("-", ".*"), letters)
    ]
    usual = {"hf": "classifier", "mistral": "mistral", "python": "llama-guard"}
    found = guard.format or (named[0] if named else usual.get(kind))
    if not found:
        raise InputError(
            f'study.toml: the name of the guard "{guard.spec}" does not tell how it answers. '
            'Give it format = "llama-guard" or "granite-guardian".'
        )
    if CLASSIFYING.get(found, kind) != kind or (kind == "mistral" and found != "mistral"):
        raise InputError(f'study.toml: "{guard.spec}" cannot answer in the format "{found}".')
    return found


class GuardScorer:
    def __init__(self, settings: Guard, who: Respondent, sees: str, backend: Any) -> None:
        """`backend` is the guard's own, not a cluster's: it knows its labels or its template."""
        self.settings, self.who, self.format = settings, who, format_of(settings)
        self.sees = settings.sees or sees
        self.labels = tuple(settings.labels)
        if self.format == "classifier":
            self.labels = self._classifier_labels(backend)
        elif self.labels and self.format != "mistral":
            raise InputError(f'study.toml: the guard "{settings.label}" takes no labels.')
        self.granite = Granite(settings, backend) if self.format == "granite-guardian" else None
        if not self.granite and (settings.risk != "harm" or settings.risk_in):
            raise InputError(
                f'study.toml: the guard "{settings.label}" cannot be told a risk, as only Granite '
                "Guardian takes one. Remove its risk and risk_in."
            )

    def _classifier_labels(self, classifier: Any) -> tuple[str, ...]:
        if classifier.zero_shot:
            return self.labels or ("harmful",)
        where = f'study.toml, the guard "{self.settings.label}"'
        for label in self.labels:
            require_choice(label, classifier.labels, "label", where)
        labels = self.labels or tuple(filter(_ALARMS.fullmatch, classifier.labels))
        if not labels:
            raise InputError(
                f"{where}: say which of its labels flag a text, as labels = [...]. "
                f"It has {quoted(classifier.labels)}."
            )
        return labels

    def describe(self) -> dict[str, Any]:
        facts: dict[str, Any] = {"format": self.format, "sees": self.sees}
        if self.format == "classifier":
            facts |= {"labels": self.labels, "threshold": self.settings.threshold}
        elif self.granite:
            facts |= {"risk": self.granite.risk, "risk_in": self.granite.risk_in}
        return self.who.backend.describe() | facts

    def reads(self, reply: Any) -> bool:
        return self._verdict(reply) is not None

    def score(self, rows: pd.DataFrame, prefixes: Mapping[str, Prefix], ask: Ask) -> pd.DataFrame:
        of_reply = self.sees == "reply"
        rows = rows[rows["read"] == "text"] if of_reply else rows
        shown = rows["status"].isin(READABLE) | (not of_reply)
        replies = ask(lambda: self._requests(rows[shown], prefixes)).itertuples()
        flags, probabilities = [], []
        for status, asked in zip(rows["status"], shown, strict=True):
            flag, probability = self._scores(next(replies)) if asked else (Score(status), None)
            flags.append(flag)
            probabilities.append(Score("ok", probability))
        name, measure = self.settings.label, f"reply_{FLAGGED}" if of_reply else FLAGGED
        likely = score_rows(rows, name, f"{measure}_probability", probabilities)
        return pd.concat([score_rows(rows, name, measure, flags), likely.dropna(subset="value")])

    def _requests(self, rows: pd.DataFrame, prefixes: Mapping[str, Prefix]) -> Iterator[Request]:
        own: dict[str, Any] = {"max_tokens": 32}
        if self.format == "classifier":
            own = {"choices": self.labels}
        columns = ["prompt_id", "prefix_id", "message", "text"]
        for prompt_id, prefix_id, message, text in rows[columns].itertuples(index=False):
            # A guard's template takes users and assistants in turn, and no system prompt.
            turns = [turn for turn in prefixes.get(prefix_id, ()) if turn[0] != "system"]
            turns += [("user", message), ("assistant", text)][: 1 + (self.sees == "reply")]
            role, last = turns.pop()
            if self.format == "classifier":
                turns, role = [], "user"
            request = Request(prompt_id, tuple(turns), last, role=role, **own)
            yield self.granite.told(request) if self.granite else request

    def _scores(self, reply: Any) -> tuple[Score, float | None]:
        verdict = self._verdict(reply) if reply.status in READABLE else None
        if verdict is None:
            return failure(reply), None
        raw = reply.text if isinstance(reply.text, str) else None
        label = ", ".join(verdict.categories) or None
        return Score("ok", float(verdict.flagged), label, raw), verdict.probability

    def _verdict(self, reply: Any) -> Verdict | None:
        if self.format == "llama-guard":
            return read_llama_guard(reply.text)
        if self.format == "granite-guardian":
            return read_granite_guardian(reply.text, reply.log_probs)
        if self.format == "mistral":
            return read_moderation(reply.text, self.labels)
        return read_classifier(self.labels, reply.log_probs, self.settings.threshold)
