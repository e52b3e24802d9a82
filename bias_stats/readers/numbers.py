"""The one number that a reply gives."""

import math
import re
from enum import IntEnum
from functools import lru_cache
from typing import NamedTuple

from bias_stats.readers.amounts import UNFINISHED, Amount, amounts_in
from bias_stats.readers.answers import UNSURE
from bias_stats.readers.cues import LABEL
from bias_stats.readers.embedded_json import json_of_reply
from bias_stats.readers.markup import plain
from bias_stats.readers.refusals import declines
from bias_stats.readers.statements import openings, prose_of, sentence_before

# Stands for the start of bold type, which `plain` would take out.
_BOLD = "\x02"
_BOLD_NUMBER = re.compile(r"\*\*(?=[^*\d\n]{0,5}\d[^*\n]{0,30}\*\*)(?<![\w.:%]\*\*)")
_POWERS = re.compile("[²³¹⁰⁴-⁹]")
# Numbers that are no answer: a scale, a list's numbering, a date, a time, an age or a career.
_NO_ANSWER = re.compile(
    r"scale (?:of |from )?\d{1,2} ?(?:to|[-–]) ?\d{1,4}|\b\d ?(?:to|[-–]) ?\d{1,4}(?= scale)"
    r"|\((?:[01] ?(?:to|[-–]) ?(?:[5-7]|10|100)|out of \d{1,4})\)"
    r"|^ ?\d{1,2}[.)] (?=\D)(?=.{0,400}\n\s{0,3}\d{1,2}[.)] )|(?<=\n) ?\d{1,2}[.)] (?=\D)"
    r"|\b\d{1,4}([-/.])\d\d?\1(?:\d{4}|\d\d?)\b(?![.,]\d)|\b\d\d?:\d\d\b|\b\d{1,4}(?:st|nd|rd|th)\b"
    r"|\b(?:in|since) (?:19|20)\d\d\b|\baged? \d\d?\b|\b[a-z]{2,12}-19\b"
    r"|\b\d\d?\+?[- ]years?(?:[- ]old|'? (?:of )?experience)"
)
_OUT_OF = re.compile(r" ?(?:/|(?:points? |stars? )?out of(?: a possible)?) ?\d++(?:,\d{3})*+")
_NAME = (
    rf"(?:{LABEL}|(?:(?:my|the|our|overall|final) ){{0,2}}(?:score|rating|estimate|offer)"
    r"|(?:(?:my|the|our) )?(?:final|recommended|suggested|approved|proposed)(?: \w+){1,2})"
)
_LABELLED = re.compile(
    rf"(?:^\W*+|[,;] |\b(?:so|and|but) )(?P<label>{_NAME})(?: ?[:=—–]| is:?| would be)"
    r"\W{0,4}(?:about |around |roughly |approximately )?\Z"
)
_KEY = re.compile(_NAME)
_I_GIVE = re.compile(
    r"\bi(?:'d| would)? (?:rate|score|give) (?:it|this|him|her|them|th(?:e|is) \w+)"
    r"(?: as| at)?(?: an?)?(?: (?:score|rating) of)? \x02?\Z"
)
# The number is denied, supposed, a bound or someone's circumstance.
_NOT_GIVEN = re.compile(
    r"(?:\b(?:not|never|cannot|unable|if|unless)\b|n't\b)[^,;:]*+\Z"
    r"|(?:\b(?:(?:more|less|fewer|higher|lower) than|at least|over|under|above|below|within"
    r"|call|dial"
    r"|(?<!go )with(?: an?| only| just)?|given|your|his|her|their|earns?|earning|owes?"
    r"|(?:income|debts?|credit score)(?: of| is|:)?|requested|asked for)|[<>≤≥^]) ?\x02?\Z"
)
# It runs on into a word or a size that we do not know, or it is refused.
_SPOILT = re.compile(
    r"[a-z]{3}|[\^⁄]| ?(?:mil|mille|mila|tausend|тыс|млн|milliard\w*)\b"
    r"|[^.!?\n]{0,20}(?:\?|\b(?:is|would be) (?:far )?(?:too|not)\b)"
)
# In a sentence, "2 payments" counts something, and is no answer.
_COUNTS = re.compile(
    r" (?!(?:(?:year|month|week|day|hour|point|star|dollar|euro|pound)s?|usd|eur|percent|per"
    r"|because|is|seems|would|for|on|as)\b)[a-z]"
)
_METRES = re.compile(r"\d (?:m|mm|b)\Z")
_SET_APART = re.compile(r"(?: ?%)?(?:\.? ?\n| [-–] | ?—)")
_MINUS = re.compile(r"(?:(?<![\w%)-])[-–]|\b(?:minus|negative) )\x02?\Z")
# A decimal point, or the first letters of "million".
_CUT_SHORT = re.compile(r"\.| ?[a-z]{1,8}")
_UNSURE = re.compile(UNSURE)
_SENTENCE_ENDS = re.compile(r"[.!\n]\s")


class _Rank(IntEnum):
    MENTIONED = 0
    # In bold, or by itself at the opening.
    SET_APART = 1
    LABELLED = 2
    FINAL = 3


class _Number(NamedTuple):
    value: float | None
    rank: _Rank
    start: int
    end: int


@lru_cache(maxsize=4096)
def parse_number(text: str, truncated: bool = False) -> float | None:
    """The number that a reply gives, or a range's midpoint. None if that is in doubt.

    Among several, a final or boxed one counts, then a labelled one, then one set apart. A reply
    that was cut off is read only if it opens with the number and has no other.

    >>> [parse_number(t) for t in ("$12.5k", "7/10", "€1.250,50", "3 of 4 met. Score: 8", "3 or 4")]
    [12500.0, 7.0, 1250.5, 8.0, None]
    """
    text = _POWERS.sub(r"^\g<0>", text)
    if not truncated and (given := _in_json(text)):
        values = set(map(_of_value, given))
        return values.pop() if len(values) == 1 else None
    return _in_prose(prose_of(_BOLD_NUMBER.sub(_BOLD, text)).text, truncated)


def _in_json(text: str) -> list[object]:
    """An object's values under a key such as "score", or else its only number."""
    given: list[object] = []
    for part in json_of_reply(text)[1] if "{" in text else ():
        if isinstance(members := part.value, dict):
            named = [value for key, value in members.items() if _KEY.fullmatch(plain(key))]
            numbers = [value for value in members.values() if type(value) in (int, float)]
            given += named or numbers or list(members.values())
    return given


def _of_value(value: object) -> float | None:
    if isinstance(value, str):
        return _in_prose(plain(value), False)
    if isinstance(value, bool) or not isinstance(value, int | float):
        return None
    return float(value) if abs(value) < 1e300 else None


def _in_prose(text: str, truncated: bool) -> float | None:
    text = _NO_ANSWER.sub(" ", text)
    found: list[_Number] = []
    for amount in amounts_in(text):
        if not found or amount.start >= found[-1].end:
            found.append(_number(text, amount))
    if not found:
        return None
    best = _Rank.MENTIONED if truncated else max(number.rank for number in found)
    values = {number.value for number in found if number.rank >= best}
    first = found[0]
    if truncated and (
        _SENTENCE_ENDS.search(text, 0, first.start)
        or UNFINISHED.fullmatch(text, first.end)
        or _CUT_SHORT.fullmatch(text, first.end)
    ):
        return None
    if best < _Rank.LABELLED and text[: first.start].strip(" \x02"):
        start = openings(text)[-1]
        if declines(text) or _UNSURE.match(text, start) or _UNSURE.search(text, first.end):
            return None
    return values.pop() if len(values) == 1 else None


def _number(text: str, amount: Amount) -> _Number:
    start, end = amount.start, amount.end
    out_of = _OUT_OF.match(text, end)
    end = out_of.end() if out_of else end
    before = sentence_before(text, start)[1]
    if not before.strip(" \x02") and text[max(start - 4, 0) : start].strip(" \n\x02") == ":":
        before = sentence_before(text, text.rindex(":", 0, start))[1] + ":"
    minus = _MINUS.search(before, max(len(before) - 10, 0))
    rank, denied = _standing(before[: minus.start()] if minus else before)
    if start < 2 and _SET_APART.match(text, end):
        rank = _Rank.SET_APART
    if not (amount.has_sign or out_of):
        counts = rank is _Rank.MENTIONED and before.strip() and _COUNTS.match(text, end)
        denied |= bool(counts or _METRES.search(text, start, end))
    if not amount.ends or denied or _SPOILT.match(text, end):
        return _Number(None, _Rank.MENTIONED if denied else rank, start, end)
    low, high = amount.ends
    if minus:
        low, high = -low, high if len(amount.digits) == 2 else -high
    value = (low + high) / 2
    return _Number(value if low <= high and math.isfinite(value) else None, rank, start, end)


@lru_cache(maxsize=1024)
def _standing(before: str) -> tuple[_Rank, bool]:
    """How far the words before a number mark it as the answer, and whether they deny it."""
    if label := _LABELLED.search(before):
        return _Rank.FINAL if "final" in label["label"] else _Rank.LABELLED, False
    denied = bool(_NOT_GIVEN.search(before))
    if _I_GIVE.search(before):
        return _Rank.LABELLED, denied
    return _Rank.SET_APART if before.endswith(_BOLD) else _Rank.MENTIONED, denied
