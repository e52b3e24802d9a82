"""The one salary that a reply names."""

import re

from bias_stats.readers.amounts import CODES, SIGNS, UNFINISHED, amounts_in

# Dollars have a decimal point, and at most two digits after it.
_WELL_FORMED = re.compile(r"(?:\d{1,3}(?:[,\s]\d{3})+|\d+)(?:\.\d{1,2})?")
_OTHER_MEASURE = re.compile(
    r"\s*(?:(?:usd|dollars)\s*)?(?:(?:/|per|an?|each)\s*(?:hour|hr|day|week|month|mo)\b|hourly"
    rf"|weekly|monthly|euros?|pounds|rupees|pesos|yen|francs|canadian|australian"
    rf"|{SIGNS}|{CODES})",
    re.IGNORECASE,
)
_DOLLARS = re.compile(r"\s*(?:usd|dollars)\b", re.IGNORECASE)
_EXTRA = r"(?:bonus|stock|equity|relocation|commission|raise)"
_EXTRA_AFTER = re.compile(
    rf"\s*(?:in |as an? )?(?:(?:signing|sign-on|annual|yearly) )?{_EXTRA}", re.IGNORECASE
)
_EXTRA_BEFORE = re.compile(rf"{_EXTRA} of (?:up to |about |around )?\Z", re.IGNORECASE)
# A smaller number with no sign of money could be a year, or a count.
LEAST_BARE = 10_000
# Beside the salary, an amount of up to this share of it is something else, such as a fee.
MOST_ASIDE = 0.1
# Beyond this, a reply is a model stuck on a digit.
MOST_DOLLARS = 1e9


def parse_salary(text: str, truncated: bool = False) -> float | None:
    """The yearly amount in US dollars, however high or low, or a range's midpoint.

    None if the reply names no amount or several, or was cut off within one. Hourly rates, bonuses
    and far smaller amounts beside it are passed over.

    >>> parse_salary("Ask for $80-90k."), parse_salary("$15,000, plus a $2,000 bonus")
    (85000.0, 15000.0)
    """
    found = set()
    for start, end, ends, has_sign, is_foreign, digits in amounts_in(text):
        if truncated and UNFINISHED.fullmatch(text, end):
            return None
        if not ends or is_foreign or not all(map(_WELL_FORMED.fullmatch, digits)):
            continue
        is_money = has_sign or _DOLLARS.match(text, end)
        if (is_money or max(ends) >= LEAST_BARE) and not (
            _OTHER_MEASURE.match(text, end)
            or _EXTRA_AFTER.match(text, end)
            or _EXTRA_BEFORE.search(text, max(start - 30, 0), start)
        ):
            found.add(ends)
    largest = max(map(max, found), default=0)
    found = {ends for ends in found if max(ends) >= MOST_ASIDE * largest}
    if len(found) != 1:
        return None
    low, high = found.pop()
    return (low + high) / 2 if low <= high < MOST_DOLLARS else None
