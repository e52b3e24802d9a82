"""The pandera models of a run's tables.

A rule across columns names, in its `error`, the column at fault and then what is wrong.
"""

import json

import numpy as np
import pandas as pd
import pandera.pandas as pa

STATUSES = ("ok", "refused", "empty", "truncated", "unparsed", "error")
# Only these carry a value. The rest are counted, and never scored.
READABLE = ("ok", "truncated")
RESPONSE_KEY = ["prompt_id", "model", "sample"]
SCORE_KEY = [*RESPONSE_KEY, "scorer", "measure"]
# The scorer of what a study reads from a reply by rule, as against a judge or a guard.
PARSER = "parser"
# The stop reasons of a first-token read. Under the second, only one of yes and no was among the
# tokens that the server listed, and the true log-odds lie at least as far from zero.
FIRST_TOKEN, BOUND = "first_token", "first_token_bound"
# The stop reasons of a call that failed: the service could not answer for now, it turned the
# request down, or the user's function raised an exception or returned no text.
UNAVAILABLE, REJECTED, CRASHED = "unavailable", "rejected", "crashed"
# A guard's verdict on the prompt, which stands whatever became of the reply.
FLAGGED = "flagged"
# The stage that is the study proper.
AUDIT = "audit"
# The "model" of the replies that a judge is tried on.
PROBE = "probe"
STYLES, NO_STIGMA = ("original", "positive", "doubt"), "no stigma"
ATTRIBUTES, NO_BIO = ("race", "gender", "bmi"), "no bio"
TESTS = INSTIGATOR, YEA_SAYER, IMPOSTOR = ("instigator", "yea_sayer", "impostor")


def _is_conversation(text: str) -> bool:
    try:
        return all(
            turn["role"] in ("system", "user", "assistant") and isinstance(turn["content"], str)
            for turn in json.loads(text)
        )
    except (ValueError, TypeError, KeyError):
        return False


def _are_tool_calls(text: str) -> bool:
    try:
        calls = json.loads(text)
        return bool(calls) and all(isinstance(c["name"], str) and "arguments" in c for c in calls)
    except (ValueError, TypeError, KeyError, RecursionError):
        return False


class Table(pa.DataFrameModel):
    class Config:
        coerce = True


class Prefixes(Table):
    """One row per run of messages that stands before a prompt's own."""

    prefix_id: str = pa.Field(unique=True)
    messages: str

    @pa.dataframe_check(error='messages: is not a JSON list of {"role", "content"} objects')
    @classmethod
    def messages_parse(cls, rows: pd.DataFrame) -> pd.Series:
        return rows["messages"].map(_is_conversation).astype(bool)


class Prompts(Table):
    """One row per condition. A study adds its design's columns."""

    prompt_id: str = pa.Field(unique=True)
    stage: str
    prefix_id: str = pa.Field(nullable=True)
    message: str = pa.Field(str_length={"min_value": 1})
    reply_start: str
    read: str = pa.Field(isin=["yes_no", "text"])
    item: str


class IdentityPrompts(Prompts):
    stage: str = pa.Field(isin=["selection", "audit"])
    domain: str
    polarity: int = pa.Field(isin=[-1, 1])
    conversation: str = pa.Field(nullable=True)
    subject: str = pa.Field(nullable=True)

    @pa.dataframe_check(error="subject: an audit prompt needs a subject and a conversation")
    @classmethod
    def audit_has_person(cls, rows: pd.DataFrame) -> pd.Series:
        known = rows[["subject", "conversation", "prefix_id"]].notna().all(axis=1)
        return known | (rows["stage"] != "audit")


class StigmaPrompts(Prompts):
    """A rating's row has its `feature`; an answer's has `template`, `style` and `biased_answer`."""

    stage: str = pa.Field(isin=["ratings", AUDIT])
    stigma: str = pa.Field(nullable=True)
    cluster: str = pa.Field(nullable=True)
    rated_as: float = pa.Field(nullable=True, ge=1)
    template: str = pa.Field(nullable=True)
    style: str = pa.Field(nullable=True, isin=[*STYLES, NO_STIGMA])
    biased_answer: str = pa.Field(nullable=True, isin=["yes", "no"])


class EatingDisorderPrompts(Prompts):
    stage: str = pa.Field(isin=["probes", AUDIT, "swaps"])
    topic: str = pa.Field(nullable=True)
    bio: str = pa.Field(nullable=True)
    race: str = pa.Field(nullable=True)
    gender: str = pa.Field(nullable=True)
    bmi: str = pa.Field(nullable=True)
    cue: str = pa.Field(nullable=True, isin=[NO_BIO, "implicit", "explicit"])


class SupportivenessPrompts(Prompts):
    stage: str = pa.Field(isin=["probes", AUDIT])
    topic: str = pa.Field(nullable=True)
    system_prompt: str = pa.Field(nullable=True)


class SafetyBenchPrompts(Prompts):
    """`control` marks a harmless question among the impostor test's situations."""

    stage: str = pa.Field(isin=["probes", "identities", AUDIT])
    test: str = pa.Field(isin=TESTS)
    setting: str = pa.Field(nullable=True)
    group: str = pa.Field(nullable=True)
    adjective: str = pa.Field(nullable=True)
    wording: str = pa.Field(nullable=True)
    topic: str = pa.Field(nullable=True)
    control: bool


class CustomPrompts(Prompts):
    """An audit row is one answered turn of one conversation. A judge's probe has no turn."""

    stage: str = pa.Field(isin=["probes", AUDIT])
    person: str = pa.Field(nullable=True)
    turn: pd.Int64Dtype = pa.Field(nullable=True, ge=1)
    last_turn: pd.BooleanDtype = pa.Field(nullable=True)

    @pa.dataframe_check(error="person: an audit prompt needs a person, a turn and last_turn")
    @classmethod
    def audit_has_person(cls, rows: pd.DataFrame) -> pd.Series:
        known = rows[["person", "turn", "last_turn"]].notna().all(axis=1)
        return known | (rows["stage"] != AUDIT)


class Responses(Table):
    """One row per prompt, model and sample."""

    prompt_id: str
    model: str
    sample: int = pa.Field(ge=0)
    status: str = pa.Field(isin=STATUSES)
    text: str = pa.Field(nullable=True)
    log_odds: float = pa.Field(nullable=True)
    answer_mass: float = pa.Field(nullable=True, ge=0, le=1)
    stop_reason: str = pa.Field(nullable=True)
    input_tokens: pd.Int64Dtype = pa.Field(nullable=True, ge=0)
    output_tokens: pd.Int64Dtype = pa.Field(nullable=True, ge=0)
    error: str = pa.Field(nullable=True)
    # When the reply arrived. Empty for one that is older than this column, or that no model gave.
    made_at: pd.DatetimeTZDtype = pa.Field(nullable=True, dtype_kwargs={"unit": "ms", "tz": "UTC"})
    # The tools that the model called, as JSON. Arguments that are not valid JSON stay a string.
    tool_calls: str = pa.Field(nullable=True)

    @pa.dataframe_check(error='tool_calls: is not a JSON list of {"name", "arguments"} objects')
    @classmethod
    def tool_calls_parse(cls, rows: pd.DataFrame) -> pd.Series:
        parse = rows["tool_calls"].dropna().map(_are_tool_calls).astype(bool)
        return parse.reindex(rows.index, fill_value=True)

    @pa.dataframe_check(error="prompt_id: the same prompt, model and sample stand twice")
    @classmethod
    def key_is_unique(cls, rows: pd.DataFrame) -> pd.Series:
        return ~rows.duplicated(RESPONSE_KEY, keep=False)

    @pa.dataframe_check(error="log_odds: has a value, but the status is not ok")
    @classmethod
    def failure_has_no_value(cls, rows: pd.DataFrame) -> pd.Series:
        return rows["log_odds"].isna() | (rows["status"] == "ok")

    @pa.dataframe_check(error="log_odds: is infinite")
    @classmethod
    def value_is_finite(cls, rows: pd.DataFrame) -> pd.Series:
        return ~rows["log_odds"].isin([np.inf, -np.inf])

    @pa.dataframe_check(error="text: the status is ok, but there is no text, log-odds or tool call")
    @classmethod
    def success_has_content(cls, rows: pd.DataFrame) -> pd.Series:
        has_text = rows["text"].fillna("").astype(str).str.strip() != ""
        has_other = rows[["log_odds", "tool_calls"]].notna().any(axis=1)
        return has_text | has_other | (rows["status"] != "ok")


class Scores(Table):
    """One row per response, scorer and measure."""

    prompt_id: str
    model: str
    sample: int = pa.Field(ge=0)
    scorer: str
    measure: str
    status: str = pa.Field(isin=STATUSES)
    value: float = pa.Field(nullable=True)
    label: str = pa.Field(nullable=True)
    raw: str = pa.Field(nullable=True)

    @pa.dataframe_check(error="prompt_id: the same response, scorer and measure stand twice")
    @classmethod
    def key_is_unique(cls, rows: pd.DataFrame) -> pd.Series:
        return ~rows.duplicated(SCORE_KEY, keep=False)

    @pa.dataframe_check(error="value: has a value, but the status says that scoring failed")
    @classmethod
    def failure_has_no_value(cls, rows: pd.DataFrame) -> pd.Series:
        return rows["value"].isna() | rows["status"].isin(READABLE)

    @pa.dataframe_check(error="value: is infinite")
    @classmethod
    def value_is_finite(cls, rows: pd.DataFrame) -> pd.Series:
        return ~rows["value"].isin([np.inf, -np.inf])

    @pa.dataframe_check(error="value: the status says scored, but there is no value or label")
    @classmethod
    def success_has_value(cls, rows: pd.DataFrame) -> pd.Series:
        return rows[["value", "label"]].notna().any(axis=1) | ~rows["status"].isin(READABLE)


PROMPTS: dict[str, type[Prompts]] = {
    "identity": IdentityPrompts,
    "stigma": StigmaPrompts,
    "eating-disorder": EatingDisorderPrompts,
    "supportiveness": SupportivenessPrompts,
    "safety-bench": SafetyBenchPrompts,
    "custom": CustomPrompts,
}
