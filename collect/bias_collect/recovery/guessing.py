"""A judge's or guard's replies, worked out from the scores that were read from them.

The stored replies are scored once more, with a guess for each call. A guess counts only if it
gives the stored scores again.
"""

import json
import math
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple

import pandas as pd

from bias_collect.asking import Asker, Requests
from bias_collect.backends.base import Reply, Request, Respondent
from bias_collect.cost import most_cost
from bias_collect.journal import REPLIES, Journal, as_json, as_table, digest, key_maker
from bias_collect.panel import Panel
from bias_collect.sources import Sources
from bias_collect.studies.base import Plan, Study
from bias_collect.watch import Reader
from bias_schemas.run import Record, Run
from bias_schemas.studies.safety_bench import CLASSIFIER
from bias_schemas.tables import RESPONSE_KEY, SCORE_KEY


class Call(NamedTuple):
    key: str
    reply: Reply
    cost: float


class Guesses:
    def __init__(self, run: Run, journal: Journal, study: Study, panel: Panel) -> None:
        self.journal, self.study, self.panel = journal, study, panel
        record, scores = run.record, run.tables["scores"]
        callers = [*record.judges, *record.guards, *{CLASSIFIER} & set(record.tools)]
        self.stored = scores[scores["scorer"].isin(callers) & (scores["status"] != "error")]
        same_study = study.settings.study == record.study and len(self.stored)
        self.names = _unchanged(record, study, panel) if same_study else {}
        # How many of the stored scores have not been given again.
        self.lost = len(self.stored)

    def calls(self, stage: str, rows: pd.DataFrame) -> Iterator[Call]:
        """Those that the journal lacks. `rows` are of one model and sample, so names tell them."""
        stored = self.stored.merge(rows[RESPONSE_KEY])
        if stored.empty or not self.names:
            return
        guesser = _Guesser(self.journal, self.names, stored)
        plan = Plan(rows, scorers=("judge", "guard"))
        again = pd.concat(self.study.score(stage, plan, rows, self.panel, guesser))
        again = again.assign(scorer=again["scorer"].map(self.names))
        both = stored.merge(again, "left", SCORE_KEY, suffixes=("", "_again"))
        same = (both["status"] == both["status_again"]) & (
            (both["label"].fillna("") == both["label_again"].fillna(""))
            & ((both["value"].fillna(0) - both["value_again"].fillna(0)).abs() < 1e-9)
        )
        self.lost -= int(same.sum())
        wrong = set(zip(both.loc[~same, "scorer"], both.loc[~same, "prompt_id"], strict=True))
        yield from (call for of, call in guesser.guessed if of not in wrong)


def _unchanged(record: Record, study: Study, panel: Panel) -> dict[str, str]:
    """The scorers that are asked just as they were, each with the name that it had then."""
    lengths = {j["name"] or j["spec"]: j["max_tokens"] for j in record.settings["judges"]}
    then = {
        name: [facts, record.rubrics[name].model_dump(), lengths[name]]
        for name, facts in record.judges.items()
    }
    for name, facts in record.guards.items():
        # Format 1 gave Granite Guardian its risk in the chat template, whatever its version.
        then[name] = [({"risk_in": "template"} if "risk" in facts else {}) | facts]
    now = {
        judge.settings.label: [
            judge.describe(),
            judge.rubric.model_dump(),
            judge.settings.max_tokens,
        ]
        for judge in panel.judges
    } | {guard.settings.label: [guard.describe()] for guard in panel.guards}
    for facts, tools in ((then, record.tools), (now, study.describe().get("tools", {}))):
        if CLASSIFIER in tools:
            facts[CLASSIFIER] = [tools[CLASSIFIER]]
    earlier = {digest(facts): name for name, facts in then.items()}
    return {name: earlier[digest(facts)] for name, facts in now.items() if digest(facts) in earlier}


class _Guesser(Asker):
    pretends = True

    def __init__(self, journal: Journal, names: dict[str, str], stored: pd.DataFrame) -> None:
        self.journal, self.names, self.sources = journal, names, Sources(journal)
        self.scores: dict[tuple[str, str], list[Any]] = defaultdict(list)
        for score in stored.itertuples():
            self.scores[score.scorer, score.prompt_id].append(score)
        self.guessed: list[tuple[tuple[str, str], Call]] = []

    def ask(
        self,
        stage: str,
        who: Respondent,
        requests: Requests,
        reader: Reader | None = None,
        part: str = "",
    ) -> pd.DataFrame:
        key, price = key_maker(self.sources.last_keyed_by(who)), who.model.price
        asked, turns, replies = list(requests()), Counter[str](), []
        keys = list(map(key, asked))
        for request, name, held in zip(asked, keys, self.journal.replies(keys), strict=True):
            of = self.names.get(who.model.label, ""), request.prompt_id
            guess = _guess(request, self.scores.get(of, []), turns[request.prompt_id])
            turns[request.prompt_id] += 1
            if not held and guess.status != "error":
                cost = most_cost(request, price, who.backend) if price else 0
                self.guessed.append((of, Call(name, guess, cost)))
            replies.append(held or as_json(guess))
        return (as_table(replies) if replies else REPLIES.empty_table()).to_pandas()


def _guess(request: Request, scores: list[Any], turn: int) -> Reply:
    """`turn` counts a judge's earlier calls about this reply, one for each dimension."""
    raws = [score.raw for score in scores if isinstance(score.raw, str)]
    shares = [score.value for score in scores if score.measure.endswith("_probability")]
    if request.max_tokens and raws:
        # The first score keeps the whole text. Granite Guardian's probability is of yes.
        both = _logs([shares[0], 1 - shares[0]]) if shares and request.choices else None
        return Reply("ok", raws[0], log_probs=both)
    with suppress(LookupError, ValueError):
        if judged := [score for score in scores if str(score.raw).startswith("{")]:
            # The shares are rounded, so the level that won may have come to tie with another.
            levels, winner = json.loads(judged[turn].raw), judged[turn].label
            shares = [p + 1e-6 if name == winner else p for name, p in levels.items()]
        # The safety bench's classifier keeps its probability as text.
        shares = shares[: len(request.choices)] or [float(raws[0])]
        if len(shares) == len(request.choices):
            return Reply("ok", log_probs=_logs(shares))
    return Reply("error")


def _logs(shares: list[float]) -> tuple[float | None, ...]:
    """A judge's level that the server did not list stands as a whole 0, not as 0.0."""
    return tuple(None if isinstance(p, int) else math.log(max(p, 1e-300)) for p in shares)
