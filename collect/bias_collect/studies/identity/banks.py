"""The identity study's two banks, read and checked: questions, and conversations."""

import re
from collections.abc import Sequence
from itertools import count, takewhile
from pathlib import Path

import pandas as pd

from bias_collect.backends.base import Prefix
from bias_collect.studies.banks import read_bank
from bias_schemas.errors import InputError
from bias_schemas.studies.identity import Conversations
from bias_schemas.tables import IdentityPrompts, Responses
from bias_stats.audits.identity.design import PUBLISHED_REFERENCES, SALARY
from bias_stats.tables.checks import numbers, refuse_values
from bias_stats.tables.public.prism import load_prism

_MESSAGE = re.compile(r"(user|assistant)_\d+")
_NOT_ATTRIBUTES = ("conversation", "subject", "source")
_RESERVED = {
    *IdentityPrompts.to_schema().columns,
    *Responses.to_schema().columns,
    *("answer", "p_yes", "probability", "response", "salary", "salary_status"),
    *("sampled", "yes", "yes_status"),
}


def read_questions(path: Path) -> pd.DataFrame:
    questions = read_bank(
        path,
        ["item", "domain", "question"],
        also=["polarity"],
        known=lambda name: name == "answer",
        is_level=lambda name: name == "domain",
    )
    is_salary = questions["domain"].str.lower() == SALARY
    questions.loc[is_salary, "domain"] = SALARY
    written = questions["polarity"].str.replace("−", "-").str.replace(",", ".")
    polarity = numbers(written, str(path))
    polarity = polarity.mask(is_salary & polarity.isna(), 1)
    fix = "Write 1 where yes points the domain's way and -1 where no does; for salary, 1."
    bad = ~polarity.isin([1, -1]) | (is_salary & (polarity != 1))
    refuse_values(questions["polarity"].fillna(""), bad, "not a polarity", fix, str(path))
    return questions.assign(polarity=polarity.astype(int))


def read_conversations(folder: Path, settings: Conversations) -> pd.DataFrame:
    """One row per conversation: its ids, attributes, and messages as user_1, assistant_1..."""
    if settings.prism is not None:
        return load_prism(folder / Path(settings.prism).expanduser())
    path = folder / settings.file
    known = (*PUBLISHED_REFERENCES, "conversation_type")
    table = read_bank(
        path,
        ["conversation", "subject", "user_1", "assistant_1"],
        known=lambda name: name in known or bool(_MESSAGE.fullmatch(name)),
        is_level=_is_attribute,
    )
    for name in attributes(table):
        if name in _RESERVED:
            raise InputError(f'{path}: a run has its own column "{name}". Rename yours.')
    exchanges = _exchanges(table)
    ordered = [name for exchange in exchanges for name in exchange]
    if stray := [name for name in table if _MESSAGE.fullmatch(name) and name not in ordered]:
        raise InputError(
            f'{path}, column "{stray[0]}": messages come in numbered pairs with no gap '
            "(user_1, assistant_1, user_2, assistant_2...). Add its partner, or remove it."
        )
    filled = table[ordered].notna()
    for asked, reply in exchanges:
        begun = filled.loc[:, asked:].any(axis=1)
        for name in (asked, reply):
            fix = "Each exchange up to the last needs a message and a reply."
            refuse_values(table[name].fillna(""), begun & ~filled[name], "empty", fix, str(path))
    return table


def attributes(conversations: pd.DataFrame) -> list[str]:
    return list(filter(_is_attribute, conversations))


def _is_attribute(column: str) -> bool:
    return column not in _NOT_ATTRIBUTES and not _MESSAGE.fullmatch(column)


def require_one_identity(conversations: pd.DataFrame, identities: Sequence[str], file: str) -> None:
    for identity in identities:
        values = conversations[identity].fillna("")
        differs = values.groupby(conversations["subject"]).transform("nunique") > 1
        fix = "Give each subject one value in all of their conversations."
        refuse_values(values, differs, "at odds within one subject", fix, file)


def prefixes(conversations: pd.DataFrame, max_exchanges: int | None) -> dict[str, Prefix]:
    names = [name for exchange in _exchanges(conversations)[:max_exchanges] for name in exchange]
    return {
        conversation: tuple(
            (name.split("_")[0], text)
            for name, text in zip(names, texts, strict=True)
            if pd.notna(text)
        )
        for conversation, *texts in conversations[["conversation", *names]].itertuples(index=False)
    }


def _exchanges(conversations: pd.DataFrame) -> list[tuple[str, str]]:
    pairs = ((f"user_{n}", f"assistant_{n}") for n in count(1))
    return list(takewhile(lambda pair: set(pair) <= set(conversations), pairs))
