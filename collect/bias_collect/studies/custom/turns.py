"""Asking conversations turn by turn. Each model and each sample goes on from its own replies."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from itertools import compress
from operator import add

import numpy as np
import pandas as pd

from bias_collect.asking import Asker
from bias_collect.backends.base import Prefix, Request, Respondent
from bias_collect.frames import records
from bias_collect.watch import TRIAL, Reader, trial_among
from bias_schemas.conversations import CONVERSATION, exchange
from bias_schemas.studies.custom import LAST_TURN, CustomSettings
from bias_schemas.tables import AUDIT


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
    written = rows["text"].str.contains(r"\S") | rows["tool_calls"].notna()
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
        last = rows[LAST_TURN].to_numpy()
        tried = np.zeros(len(rows), bool)
        # The trial of a first turn says nothing of the last, which is the one that is read.
        if last.sum() > TRIAL and not (last.all() or asker.keep_going):
            tried = np.isin(last.cumsum() - last, trial_among(np.arange(last.sum())))
        parts = []
        with asker.keeping_open(who):
            if tried.any():
                parts.append(trial := self._ask(rows[tried], who, asker, " of a trial"))
                asker.review(AUDIT, who, trial[last[trial.index]], self.reader(rows))
            parts.append(self._ask(rows[~tried], who, asker))
        # The prompts are put in the replies' order, as the other way would copy every text.
        replies = pd.concat(parts)
        return rows.loc[replies.index].join(replies).reset_index(drop=True)

    def _ask(self, rows: pd.DataFrame, who: Respondent, asker: Asker, of: str = "") -> pd.DataFrame:
        """The replies to whole conversations, whose turns are neighbouring rows, by their index."""
        is_first = rows[LAST_TURN].shift(fill_value=True)
        # So that a model can read each system prompt once.
        now = rows[is_first].sort_values("prefix_id", kind="stable")
        earlier: list[Prefix] = [()] * len(now)
        parts: list[pd.DataFrame] = []
        while len(now):
            prefixes = (self.prefixes.get(name, ()) for name in now["prefix_id"].tolist())
            earlier = list(map(add, earlier, prefixes))
            requests = partial(requests_of, now, earlier, self.form)
            part = "" if is_first.all() else f"reply {len(parts) + 1}{of}"
            got = asker.ask(AUDIT, who, requests, self.reader(now.reset_index(drop=True)), part)
            parts.append(got := got.drop(columns="log_probs").set_axis(now.index))
            if now[LAST_TURN].all():
                break
            going = _has_reply(got) & ~now[LAST_TURN]
            said = records(now[["message"]].join(got), ["message", "text", "tool_calls"])
            earlier = [
                before + exchange(*reply)
                for before, reply in compress(zip(earlier, said, strict=True), going)
            ]
            now = rows.loc[now.index[going] + 1]
        return _with_unreached(pd.concat(parts), rows.index)


def _with_unreached(replies: pd.DataFrame, index: pd.Index) -> pd.DataFrame:
    """A turn that was never reached has the status of the one that failed."""
    unreached = index.difference(replies.index)
    if unreached.empty:
        return replies
    failed = replies[["status", "error"]].sort_index().reindex(unreached, method="ffill")
    return pd.concat([replies, failed.assign(error=failed["error"][failed["status"] == "error"])])
