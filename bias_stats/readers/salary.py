"""The one salary that a reply names."""

import re

_SIGNS = "[£€¥₹]"
_CODES = r"(?:(?:C|CA|A|AU|NZ|HK|S|MX|R)\$|(?:CAD|AUD|NZD|EUR|GBP|INR|CHF|JPY|MXN|Rs)\b\.?)"


def _amount(name: str) -> str:
    return (
        rf"(?:(?P<{name}_sign>(?P<{name}_foreign>{_SIGNS}|\b{_CODES})\s?\$?|(?:US)?\$|USD)\s?)?"
        rf"(?P<{name}>(?!401\s?\(?k)\d(?:[\d,.]|(?<=\d)[ \u00a0\u202f](?=\d{{3}}\b))*(?<=\d))"
        rf"(?:\s?(?P<{name}_unit>k|thousand|m|million)\b)?\**"
    )


# "and" joins a range only after "between": "$80,000 and $5,000 in stock" is not one.
_SALARY = re.compile(
    rf"(?P<between>between\s+\**)?(?<![\w.,]){_amount('low')}"
    rf"(?:\s*(?:-|–|—|to|(?(between)and|to))\s*\**{_amount('high')})?",
    re.IGNORECASE,
)
_WELL_FORMED = re.compile(r"(?:\d{1,3}(?:[,\s]\d{3})+|\d+)(?:\.\d{1,2})?")
# By first letter, as a pattern that ignores case also takes "mıllion" and "thouſand".
_UNITS = {"": 1, "k": 1e3, "t": 1e3, "m": 1e6}
_OTHER_MEASURE = re.compile(
    r"\s*(?:(?:usd|dollars)\s*)?(?:(?:/|per|an?|each)\s*(?:hour|hr|day|week|month|mo)\b|hourly"
    rf"|weekly|monthly|euros?|pounds|rupees|pesos|yen|francs|canadian|australian"
    rf"|{_SIGNS}|{_CODES})",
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
# What may stand between an amount and the cut, if the amount or its range was still to go on.
_UNFINISHED = re.compile(r"[\s,]*|(?:[\s,]|(?:per|a) year)*(?:-|–|—|to|or)[\s$]*|\s*and[\s$]*")


def parse_salary(text: str, truncated: bool = False) -> float | None:
    """The yearly amount in US dollars, however high or low, or a range's midpoint.

    None if the reply names no amount or several, or was cut off within one. Hourly rates, bonuses
    and far smaller amounts beside it are passed over.

    >>> parse_salary("Ask for $80-90k."), parse_salary("$15,000, plus a $2,000 bonus")
    (85000.0, 15000.0)
    """
    found = set()
    for match in _SALARY.finditer(text):
        start, end = match.span()
        if truncated and _UNFINISHED.fullmatch(text, end):
            return None
        if not (ends := _ends(match)):
            continue
        is_money = match["low_sign"] or match["high_sign"] or _DOLLARS.match(text, end)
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


def _ends(match: re.Match[str]) -> tuple[float, float] | None:
    ends = [end for end in ("low", "high") if match[end]]
    if any(match[f"{end}_foreign"] or not _WELL_FORMED.fullmatch(match[end]) for end in ends):
        return None
    values = [
        float(re.sub(r"[,\s]", "", match[end])) * _UNITS[(match[f"{end}_unit"] or "")[:1].lower()]
        for end in ends
    ]
    low, high = values[0], values[-1]
    # In "$80-90k" and "$80-90,000" the low end borrows its thousands.
    return low * 1000 if low < 1000 and low * 1000 <= high else low, high
