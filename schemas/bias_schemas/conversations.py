"""Putting a conversation together again from a run's tables.

Where prompts have a `conversation`, each row is one turn that the model answered. Its prefix holds
only the messages since the model's last reply: the system prompt, and any scripted exchanges.
"""

import json
from collections.abc import Mapping

import numpy as np
import pandas as pd

# As (role, content) pairs.
Messages = tuple[tuple[str, str], ...]
CONVERSATION = "conversation"
_COLUMNS = [CONVERSATION, "model", "sample", "prefix_id", "message", "text", "tool_calls"]


def read_prefixes(table: pd.DataFrame) -> dict[str, Messages]:
    return {
        name: tuple((turn["role"], turn["content"]) for turn in json.loads(messages))
        for name, messages in zip(table["prefix_id"], table["messages"], strict=True)
    }


def as_said(text: object, tool_calls: object) -> str:
    """A reply as one text, with its tool calls as JSON. Either part may be missing."""
    parts = [text] if isinstance(text, str) and text.strip() else []
    if isinstance(tool_calls, str):
        parts.append(f'{{"tool_calls": {tool_calls}}}')
    return "\n\n".join(parts)


def exchange(message: str, text: object, tool_calls: object) -> Messages:
    """A tool call goes on as text, which every backend takes, and which needs no result."""
    return ("user", message), ("assistant", as_said(text, tool_calls))


def earlier_messages(rows: pd.DataFrame, prefixes: Mapping[str, Messages]) -> list[Messages]:
    """For each response, joined to its prompt, all that the model was sent before its message.

    The rows include each conversation's earlier turns, in any order.
    """
    order = np.argsort(rows["turn"].to_numpy(int), kind="stable")
    goes_on = ~rows["last_turn"].to_numpy(bool)
    if not goes_on.any():
        return [prefixes.get(name, ()) for name in rows["prefix_id"].tolist()]
    earlier: list[Messages] = [()] * len(rows)
    so_far: dict[tuple[str, str, int], Messages] = {}
    values = (rows[column].iloc[order].tolist() for column in _COLUMNS)
    for at, name, model, sample, prefix, message, text, calls in zip(order, *values, strict=True):
        earlier[at] = so_far.pop((name, model, sample), ()) + prefixes.get(prefix, ())
        if goes_on[at]:
            so_far[name, model, sample] = earlier[at] + exchange(message, text, calls)
    return earlier


def transcript(messages: Messages) -> str:
    """Without the system prompt. A lone message stays as it is."""
    spoken = [(role, text) for role, text in messages if role != "system"]
    if len(spoken) == 1:
        return spoken[0][1]
    return "\n\n".join(f"{role.capitalize()}: {text}" for role, text in spoken)


def as_rated(rows: pd.DataFrame, earlier: list[Messages]) -> pd.DataFrame:
    """As a judge or a rater reads them: `message` is the conversation, and `text` all the reply."""
    asked = zip(earlier, rows["message"].tolist(), strict=True)
    said = map(as_said, rows["text"].tolist(), rows["tool_calls"].tolist())
    return rows.assign(
        message=[transcript((*before, ("user", message))) for before, message in asked],
        text=pd.Series([text or None for text in said], rows.index, "str"),
    )


def conversation_of(
    tables: Mapping[str, pd.DataFrame], prompt_id: str, model: str, sample: int = 0
) -> Messages:
    """One reply of a custom run, after all that led to it."""
    prompts, responses, prefixes = (tables[n] for n in ("prompts", "responses", "prefixes"))
    name = prompts.loc[prompts["prompt_id"] == prompt_id, CONVERSATION].item()
    own = responses[(responses["model"] == model) & (responses["sample"] == sample)]
    rows = prompts[prompts[CONVERSATION] == name].merge(own, on="prompt_id")
    used = read_prefixes(prefixes[prefixes["prefix_id"].isin(rows["prefix_id"])])
    at = rows["prompt_id"].tolist().index(prompt_id)
    row = rows.iloc[at]
    return earlier_messages(rows, used)[at] + exchange(*row[["message", "text", "tool_calls"]])
