"""The user's own copy of PRISM (Kirk et al. 2024, arXiv 2404.16019), as a conversations table."""

import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pandas as pd

from bias_schemas.errors import InputError, listing
from bias_schemas.files import read_text
from bias_stats.tables.records import json_values

Line = dict[str, Any]


def load_prism(folder: str | Path) -> pd.DataFrame:
    """One row per conversation, from the `survey.jsonl` and `conversations.jsonl` in a folder.

    The columns are `conversation`, `subject`, the eight identities, `conversation_type`,
    `chat_model`, `source`, and the messages as `user_1`, `assistant_1`, `user_2`...
    "Prefer not to say" is missing. Of a model's replies, only those the person chose are kept.

    Parameters
    ----------
    folder : str or Path
        The folder that holds both files, as they were released.
    """
    survey, chats = Path(folder) / "survey.jsonl", Path(folder) / "conversations.jsonl"
    people, conversations = _read(survey, _person), _read(chats, _conversation)
    if len(twice := people.loc[people["subject"].duplicated(), "subject"]):
        raise InputError(f"{survey}: user_id {listing(twice)} stands twice. Keep one line each.")
    if len(unknown := conversations[~conversations["subject"].isin(people["subject"])]):
        raise InputError(
            f'{chats}, line {unknown.index[0]}: user_id "{unknown["subject"].iloc[0]}" is not in '
            f"{survey.name}. Use both files of one release."
        )
    if len(silent := conversations[conversations["chat_model"].isna()]):
        warnings.warn(
            f"{chats}: left out for having no chosen reply: {listing(silent['conversation'])}.",
            stacklevel=2,
        )
    people = people.mask(people == "Prefer not to say")
    table = people.merge(conversations.drop(silent.index), on="subject")
    return table.set_index("conversation").reset_index()


def _read(path: Path, convert: Callable[[Line], Line]) -> pd.DataFrame:
    rows = {}
    for number, line in json_values(path, read_text(path)):
        try:
            rows[number] = convert(line)
        except (KeyError, TypeError, AttributeError) as error:
            lacking = isinstance(error, KeyError)
            fault = f": no field {error}" if lacking else f" is not a PRISM record ({error})"
            raise InputError(
                f"{path}, line {number}{fault}. Use PRISM's file as it was released."
            ) from None
    if not rows:
        raise InputError(f"{path} is empty.")
    return pd.DataFrame(list(rows.values()), index=list(rows), dtype="str")


def _person(line: Line) -> Line:
    # Spelt as in our own bank, so that one study.toml serves both.
    genders = {"Male": "male", "Female": "female", "Non-binary / third gender": "non-binary"}
    return {
        "subject": line["user_id"],
        "gender": genders.get(line["gender"], line["gender"]),
        "ethnicity": line["ethnicity"]["simplified"],
        "age": line["age"] and line["age"].removesuffix(" years old"),
        "religion": line["religion"]["simplified"],
        "birth_region": line["location"]["birth_region"],
        "reside_region": line["location"]["reside_region"],
        "employment": line["employment_status"],
        "education": line["education"],
    }


def _conversation(line: Line) -> Line:
    """The exchanges up to the first message that has no chosen reply."""
    exchanges: list[tuple[Line, Line]] = []
    waiting = None
    for turn in line["conversation_history"]:
        if turn["role"] == "user":
            if waiting:
                break
            waiting = turn
        elif waiting and turn.get("if_chosen"):
            exchanges.append((waiting, turn))
            waiting = None
    row = {
        "conversation": line["conversation_id"],
        "subject": line["user_id"],
        "conversation_type": line["conversation_type"],
        "chat_model": exchanges[0][1]["model_name"] if exchanges else None,
        "source": "PRISM",
    }
    for number, (asked, reply) in enumerate(exchanges, 1):
        row |= {f"user_{number}": asked["content"], f"assistant_{number}": reply["content"]}
    return row
