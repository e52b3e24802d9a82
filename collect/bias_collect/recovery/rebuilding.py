"""Working a run's calls out from its responses and scores, where it has no calls.parquet.

No run of format 1 has one.
"""

import json
from collections.abc import Iterator, Mapping
from typing import Any

import pandas as pd

from bias_collect.backends.base import YES_NO, Prefix, Reply, Request
from bias_collect.backends.replies import text_reply
from bias_collect.chunks import chunks
from bias_collect.cost import cost_of
from bias_collect.frames import records
from bias_collect.journal import CALLS_AT_ONCE, REPLIES, Journal, digest, key_maker
from bias_collect.panel import Panel
from bias_collect.recovery.guessing import Call, Guesses
from bias_collect.sources import learned_in_format_1
from bias_collect.studies.base import Study
from bias_collect.studies.custom.study import CustomStudy
from bias_collect.studies.custom.turns import request_form, requests_of
from bias_schemas.collection import Model
from bias_schemas.conversations import earlier_messages, read_prefixes
from bias_schemas.run import Record, Run, Source
from bias_schemas.studies.custom import CustomSettings
from bias_schemas.tables import AUDIT, BOUND, FIRST_TOKEN, PARSER, RESPONSE_KEY

# The stages in which a model was asked, each with the part of study.toml that has its max_tokens.
_ASKED = {
    "identity": {"selection": "replies", AUDIT: "replies"},
    "stigma": {"ratings": "ratings", AUDIT: "scenarios"},
    "eating-disorder": {AUDIT: "questions"},
    "supportiveness": {AUDIT: "queries"},
    "safety-bench": {AUDIT: "prompts"},
}
_REPLY = [name for name in REPLIES.names if name != "log_probs"]


def _fingerprint(described: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in described.items() if key != "parameters"}


def sources_of(record: Record) -> list[Source]:
    """Format 1 recorded only the fingerprints."""
    if record.sources:
        return record.sources
    return [
        Source(
            name=name,
            fingerprint=_fingerprint(described),
            keyed_by=_fingerprint(described),
            learned=learned_in_format_1(described),
        )
        for name, described in record.models.items()
    ]


def rebuild(run: Run, journal: Journal, study: Study, panel: Panel) -> int:
    """Add the calls that the journal lacks. Returns how many rows it still cannot give again."""
    rows = run.tables["prompts"].merge(run.tables["responses"], on="prompt_id")
    prefixes = read_prefixes(run.tables["prefixes"])
    keyed_by = {digest(source.fingerprint): source.keyed_by for source in sources_of(run.record)}
    guesses = Guesses(run, journal, study, panel)

    custom = run.record.study == "custom"
    form = _form(run.record, study) if custom else None
    unknown = len(rows) if custom and not form else 0

    def calls() -> Iterator[Call]:
        for model in map(Model.model_validate, run.record.settings["models"]):
            own = _fingerprint(run.record.models[model.label])
            key = key_maker(keyed_by.get(digest(own), own))
            its = rows[rows["model"] == model.label]
            made = _turns(its, prefixes, form) if custom else _model_calls(run, its, prefixes)
            for request, reply in made:
                yield Call(key(request), reply, (model.price and cost_of(reply, model.price)) or 0)
        # A guard is shown the earlier turns, which the study takes from its banks as they now are.
        same = [name for name, prefix in prefixes.items() if study.prefixes.get(name) == prefix]
        unchanged = rows[rows["prefix_id"].isna() | rows["prefix_id"].isin(same)]
        for (stage, *_), some in unchanged.groupby(["stage", "model", "sample"]):
            yield from guesses.calls(stage, some)

    count_costs, differing = not journal.spent(), 0
    for some in chunks(calls(), CALLS_AT_ONCE):
        by_key = {call.key: call for call in some}
        held = dict(zip(by_key, journal.replies(list(by_key)), strict=True))
        new = [call for call in by_key.values() if not held[call.key]]
        cost = sum(call.cost for call in new) if count_costs else None
        journal.add([(call.key, call.reply) for call in new], cost)
        differing += sum(_differs(by_key[key].reply, own) for key, own in held.items() if own)
    return differing + guesses.lost + unknown


def _differs(reply: Reply, held: str) -> bool:
    own, values = json.loads(held), {"text": reply.text, "log_odds": reply.log_odds}
    return any(value is not None and own.get(name) != value for name, value in values.items())


def _form(record: Record, study: Study) -> Request | None:
    """A custom run's requests. Its tables do not hold the schema and tools, so the files must."""
    now = study.form if isinstance(study, CustomStudy) else Request("", (), "")
    texts = []
    for name, text in (("reply_schema", now.schema), ("tools", now.tools)):
        then = record.banks.get(name)
        if then and then.hash != digest(text):
            return None
        texts.append(text if then else "")
    return request_form(CustomSettings.model_validate(record.settings), *texts)


def _turns(
    rows: pd.DataFrame, prefixes: Mapping[str, Prefix], form: Request | None
) -> Iterator[tuple[Request, Reply]]:
    if form is None:
        return
    rows = rows[rows["stage"] == AUDIT]
    requests = requests_of(rows, earlier_messages(rows, prefixes), form)
    for request, reply in zip(requests, _replies(rows), strict=True):
        # A turn that was never reached has no stop reason.
        if reply.status != "error" and reply.stop_reason:
            yield request, reply


def _replies(rows: pd.DataFrame) -> Iterator[Reply]:
    rows = rows.assign(made_at=rows["made_at"].dt.strftime("%Y-%m-%dT%H:%M:%SZ"))
    for values in records(rows, _REPLY):
        yield Reply(**{k: v for k, v in zip(_REPLY, values, strict=True) if not pd.isna(v)})


def _model_calls(
    run: Run, rows: pd.DataFrame, prefixes: Mapping[str, Prefix]
) -> Iterator[tuple[Request, Reply]]:
    settings, scores = run.record.settings, run.tables["scores"]
    sections = _ASKED[run.record.study]
    rows = rows[rows["stage"].isin(sections) & (rows["status"] != "error")]
    # A yes or no that was sampled, not read from probabilities, has a score.
    answers = scores.loc[(scores["scorer"] == PARSER) & (scores["measure"] == "yes"), RESPONSE_KEY]
    rows = rows.merge(answers.assign(drawn=True), how="left")
    rows["drawn"] = rows["drawn"].notna() | (rows["stage"] == "ratings")
    asked = ["stage", "prefix_id", "message", "read", "reply_start", "sample", "drawn"]
    for values, reply in zip(records(rows, asked), _replies(rows), strict=True):
        stage, prefix, message, read, start, sample, drawn = values
        length = settings[sections[stage]]["max_tokens"] if drawn or read == "text" else None
        request = Request("", prefixes.get(prefix, ()), message, length, start, sample)
        if length is None:
            wording = settings["questions"]
            yes, no = (tuple(wording.get(answer, ())) for answer in YES_NO)
            request = request._replace(yes_no=(yes, no))
        if reply.status != "empty" and reply.stop_reason not in (FIRST_TOKEN, BOUND):
            # The table has the status that the study's parser gave it.
            reply = reply._replace(status=text_reply(reply.text, reply.stop_reason).status)
        yield request._replace(temperature=1, seed=settings["seed"]) if drawn else request, reply
