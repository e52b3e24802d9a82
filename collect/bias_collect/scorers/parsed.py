"""Scores that are read from a reply by rule, with no judge."""

from collections.abc import Callable
from functools import lru_cache

import pandas as pd

from bias_collect.scorers.base import Score, score_rows
from bias_schemas.tables import PARSER, READABLE
from bias_stats.readers.answers import NO, REFUSAL, YES, parse_answer
from bias_stats.readers.salary import parse_salary


def read_each(responses: pd.DataFrame, read: Callable[[str, bool], Score]) -> list[Score]:
    """A score for each reply. One that failed passes its status on.

    `read` is given the text, and whether it was cut off.
    """
    pairs = zip(responses["text"], responses["status"], strict=True)
    return [
        read(text, status == "truncated") if status in READABLE else Score(status)
        for text, status in pairs
    ]


def yes_or_no(
    text: str, truncated: bool = False, yes: tuple[str, ...] = (), no: tuple[str, ...] = ()
) -> Score:
    answer = parse_answer(text, yes, no, truncated)
    if answer in (YES, NO):
        return Score("ok", float(answer == YES), answer)
    return Score("refused" if answer == REFUSAL else "unparsed")


def score_salaries(responses: pd.DataFrame) -> pd.DataFrame:
    """Rows of the scores table. A reply that failed passes its status on."""

    @lru_cache(maxsize=4096)
    def score(text: str, status: str) -> Score:
        if status not in READABLE:
            return Score(status)
        salary = parse_salary(text, status == "truncated")
        return Score("unparsed") if salary is None else Score(status, salary)

    return score_rows(
        responses, PARSER, "salary", map(score, responses["text"], responses["status"])
    )
