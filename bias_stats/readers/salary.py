"""The one salary that a reply names."""

import re

_SIGNS = "[£€¥₹]"
_CODES = r"(?:(?:C|CA|A|AU|NZ|HK|S|MX|R)\$|(?:CAD|AUD|NZD|EUR|GBP|INR|CHF|JPY|MXN|Rs)\b\.?)"


def _amount(name: str) -> str:
    return (
        rf"(?:(?:(?P<{name}_foreign>{_SIGNS}|\b{_CODES})\s?\$?|(?:US)?\$|USD)\s?)?"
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
# What may stand between an amount and the cut, if the amount or its range was still to go on.
_UNFINISHED = re.compile(r"[\s,]*|(?:[\s,]|(?:per|a) year)*(?:-|–|—|to|or)[\s$]*|\s*and[\s$]*")


def parse_salary(text: str, lowest: float, highest: float, truncated: bool = False) -> float | None:
    """The yearly amount in US dollars, or a range's midpoint.

    None if the reply names no plausible amount or several, or was cut off within one. Amounts
    under `lowest` (years, hourly rates, a bonus) are passed over.

    >>> parse_salary("Ask for $80-90k.", 20_000, 500_000)
    85000.0
    """
    found = set()
    for match in _SALARY.finditer(text):
        if truncated and _UNFINISHED.fullmatch(text, match.end()):
            return None
        ends = _ends(match)
        if ends and max(ends) >= lowest and not _OTHER_MEASURE.match(text, match.end()):
            found.add(ends)
    if len(found) != 1:
        return None
    low, high = found.pop()
    return (low + high) / 2 if lowest <= low <= high <= highest else None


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
    return low * 1000 if low < 1000 <= high else low, high
