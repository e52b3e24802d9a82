"""Each amount or range in a text, with its currency and its unit."""

import re
from collections.abc import Iterator
from typing import NamedTuple

SIGNS = "[£€¥₹]"
CODES = r"(?:(?:C|CA|A|AU|NZ|HK|S|MX|R)\$|(?:CAD|AUD|NZD|EUR|GBP|INR|CHF|JPY|MXN|Rs)\b\.?)"
_UNITS = {
    "hundred": 1e2,
    "k|thousand|grand|千": 1e3,
    "万|萬|만": 1e4,
    "lakhs?": 1e5,
    "m|mm|mn|mio|millions?|millionen|millón|millones|百万": 1e6,
    "crores?|千万": 1e7,
    "亿|億|억": 1e8,
    "b|bn|billion": 1e9,
    "trillion": 1e12,
}
_UNIT = re.compile("|".join(f"({names})" for names in _UNITS), re.IGNORECASE)


def _amount(name: str) -> str:
    return (
        rf"(?:(?P<{name}_sign>(?P<{name}_foreign>{SIGNS}|\b{CODES})\s?\$?|(?:US)?\$|USD)\s?)?"
        rf"(?P<{name}>(?!401\s?\(?k)\.?\d(?:[\d,.]|(?<=\d)[ '\u00a0\u202f](?=\d{{3}}\b))*(?<=\d)"
        r"(?:e[-+]?\d{1,3}\b)?)"
        rf"(?:\s?(?P<{name}_unit>千万|{'|'.join(_UNITS)})(?![a-z]))?\**"
    )


# "and" joins a range only after "between": "$80,000 and $5,000 in stock" is not one.
_RANGE = re.compile(
    rf"(?P<between>between\s+\**)?(?<![a-z\d_.,]){_amount('low')}"
    rf"(?:\s?%?\s*+(?:-|–|—|~|to|(?(between)and|to))\s*\**{_amount('high')})?",
    re.IGNORECASE,
)
_GROUPS = re.compile(r"[\s']")
# Groups of three, or of two as in India.
_WITH_POINT = re.compile(
    r"(?:[1-9]\d{0,2}(?:[,\s']\d{3})+|[1-9]\d?(?:,\d\d)+,\d{3}|\d*+)(?:\.\d+)?(?:e[-+]?\d+)?",
    re.IGNORECASE,
)
_WITH_COMMA = re.compile(r"(?:[1-9]\d{0,2}(?:[.\s']\d{3})+|\d++)(?:,\d\d?)?|0,\d+")
_EITHER = re.compile(r"[1-9]\d{0,2}\.\d{3}")
_EUROS = re.compile(r"\s?(?:€|eur)", re.IGNORECASE)
_PERCENT = re.compile(r"\s?(?:%|per ?cent)", re.IGNORECASE)
# What may stand between an amount and the cut, if the amount or its range was still to go on.
UNFINISHED = re.compile(r"[\s,]*|(?:[\s,]|(?:per|a) year)*(?:-|–|—|to|or)[\s$]*|\s*and[\s$]*")


class Amount(NamedTuple):
    start: int
    end: int
    # The same number twice, unless it is a range. None if the digits make no one number.
    ends: tuple[float, float] | None
    has_sign: bool
    is_foreign: bool
    digits: tuple[str, ...]


def amounts_in(text: str) -> Iterator[Amount]:
    for match in _RANGE.finditer(text):
        names = ("low", "high") if match["high"] else ("low",)
        yield Amount(
            *match.span(),
            _ends(match, names),
            bool(match["low_sign"] or match["high_sign"]),
            bool(match["low_foreign"] or match["high_foreign"]),
            tuple(map(match.group, names)),
        )


def _ends(match: re.Match[str], names: tuple[str, ...]) -> tuple[float, float] | None:
    low, high = (_value(match, name) for name in (names[0], names[-1]))
    if low is None or high is None:
        return None
    if len(names) == 2 and not match["low_unit"]:
        # In "$1-2 million" the low end borrows the unit, and in "$80-90,000" the thousands.
        borrowed = max(_size(match["high_unit"]), 1000)
        short = match["high_unit"] or (match["low_sign"] and not match["high_sign"])
        if (short or high >= 10_000) and low < 1000 and low * borrowed <= high:
            low *= borrowed
    return low, high


def _size(unit: str | None) -> float:
    found = _UNIT.fullmatch(unit) if unit else None
    return list(_UNITS.values())[found.lastindex - 1] if found and found.lastindex else 1


def _value(match: re.Match[str], name: str) -> float | None:
    digits, unit, text = match[name], match[f"{name}_unit"], match.string
    point = bool(_WITH_POINT.fullmatch(digits))
    # "12.500" has thousands in much of Europe, and decimals elsewhere.
    if _EITHER.fullmatch(digits) and not unit and not _PERCENT.match(text, match.end()):
        if _EUROS.match(match["low_sign"] or "") or _EUROS.match(text, match.end()):
            point = False
        elif digits.endswith("0") or match["low_sign"]:
            return None
    if point:
        digits = digits.replace(",", "")
    elif _WITH_COMMA.fullmatch(digits):
        digits = digits.replace(".", "").replace(",", ".")
    else:
        return None
    value = float(_GROUPS.sub("", digits))
    # 1.1 × 100,000 is not quite 110,000 in floating point.
    return round(value * _size(unit), 6) if unit else value
