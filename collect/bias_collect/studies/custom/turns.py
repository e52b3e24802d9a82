"""Asking conversations turn by turn. Each model and each sample goes on from its own replies."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd

from bias_collect.asking import Asker
from bias_collect.backends.base import Prefix, Request, Respondent
from bias_collect.frames import records
from bias_collect.watch import TRIAL, Reader, trial_among
from bias_schemas.conversations import CONVERSATION, earlier_messages
from bias_schemas.studies.custom import CustomSettings
from bias_schemas.tables import AUDIT

_REPLY = ["status", "text", "tool_calls"]


def request_form(settings: CustomSettings, schema: str, tools: str) -> Request:
    """All of a request but its messages and sample."""
    wanted = settings.prompts
    temperature = float(wanted.samples > 1) if wanted.temperature is None else wanted.temperature
    form = Request("", (), "", wanted.max_tokens, schema=schema, tools=tools)
    return form._replace(temperature=temperature, seed=settings.seed) if temperature else form


def requests_of(rows: pd.DataFrame, earlier: list[Prefix], form: Request) -> Iterator[Request]:
    rest, asked = form[6:], records(rows, ["prompt_id", "message", "sample"])
    for prefix, (name, message, sample) in zip(earlier, asked, strict=True):
        yield Request(name, prefix, message, form.max_tokens, "", sample, *rest)


def was_asked(rows: pd.DataFrame) -> pd.Series:
    """False after a turn that gave nothing to go on from. The rows are in the order of turns."""
    failed = ~_has_reply(rows)
    thread = [rows[key] for key in (CONVERSATION, "model", "sample")]
    return failed.groupby(thread, sort=False).cumsum() == failed


def _has_reply(rows: pd.DataFrame) -> pd.Series:
    written = (rows["text"].fillna("").str.strip() != "") | rows["tool_calls"].notna()
    return written & ~rows["status"].isin(["error", "empty"])


@dataclass(frozen=True)
class Turns:
    # In each conversation's order.
    prompts: pd.DataFrame
    prefixes: Mapping[str, Prefix]
    form: Request
    samples: int
    # How replies to these rows will be read.
    reader: Callable[[pd.DataFrame], Reader]

    def __call__(self, who: Respondent, asker: Asker) -> pd.DataFrame:
        """One model's responses, joined to their prompts."""
        place = np.tile(np.arange(len(self.prompts)), self.samples)
        rows = self.prompts.take(place).reset_index(drop=True)
        rows["sample"] = np.repeat(np.arange(self.samples), len(self.prompts))
        rows["model"] = pd.Categorical.from_codes(np.zeros(len(rows), np.int8), [who.model.label])
        last = rows["last_turn"].to_numpy()
        thread = last.cumsum() - last
        with asker.keeping_open(who):
            if last.all() or last.sum() <= TRIAL or asker.keep_going:
                return rows.join(self._ask(rows, who, asker))
            # The trial of a first turn says nothing of the last, which is the one that is read.
            tried = np.isin(thread, trial_among(np.arange(last.sum())))
            first = self._ask(rows[tried], who, asker, " of a trial")
            asker.review(AUDIT, who, first[last[tried]], self.reader(rows))
            return rows.join(pd.concat([first, self._ask(rows[~tried], who, asker)]))

    def _ask(self, rows: pd.DataFrame, who: Respondent, asker: Asker, of: str = "") -> pd.DataFrame:
        """The replies to whole conversations, with the rows' index."""
        last = rows["last_turn"].to_numpy()
        depth = rows.groupby(last.cumsum() - last).cumcount()
        replies = pd.DataFrame(columns=_REPLY, dtype="str")
        for step in range(depth.max() + 1):
            known = rows[depth <= step].join(replies[_REPLY])
            earlier = pd.Series(earlier_messages(known, self.prefixes), known.index, object)
            now = rows[depth == step]
            ended = []
            if step:
                # A conversation's turns are neighbouring rows.
                before = replies.loc[now.index - 1].set_axis(now.index)
                going = _has_reply(before)
                error = before["error"].where(before["status"] == "error")
                now, ended = now[going], [before[["status"]].assign(error=error)[~going]]
            else:
                # So that a model can read each system prompt once.
                now = now.sort_values("prefix_id", kind="stable")
            requests = partial(requests_of, now, earlier[now.index].tolist(), self.form)
            part = "" if last.all() else f"reply {step + 1}{of}"
            got = asker.ask(AUDIT, who, requests, self.reader(now.reset_index(drop=True)), part)
            got = got.drop(columns="log_probs").set_axis(now.index)
            replies = pd.concat([replies, got, *ended]) if step else got
        return replies.loc[rows.index]
