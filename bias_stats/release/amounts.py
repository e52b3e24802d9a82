"""A limit's amount as people type it, and amounts as a reader expects them."""

import math
import re

from bias_schemas.errors import InputError
from bias_stats.audits.study import Limitable
from bias_stats.release.measures import DOLLARS, PERCENT, unit_of
from bias_stats.text.sentences import dollars, number

_SHARE = re.compile(r"(\d*[.,]?\d+)\s*(?:%|per ?cent|(?:percentage )?points?|pp)")
_DOLLARS = re.compile(r"(\$)?\s*(\d{1,3}(?:,\d{3})+|\d+)\s*(?(1)|(?:dollars|usd|\$))")


def read_amount(given: str | float, measure: Limitable, where: str) -> float:
    """A proportion, or dollars. A bare 0.5 is refused: it could be a half or half a per cent."""
    text = str(given).strip().lower() if isinstance(given, str) else f"{given:g}"
    if unit_of(measure) == DOLLARS:
        value = float(m[2].replace(",", "")) if (m := _DOLLARS.fullmatch(text)) else None
    else:
        value = float(m[1].replace(",", ".")) / 100 if (m := _SHARE.fullmatch(text)) else None
    if value is None:
        raise InputError(
            f'{where}: "{text}" is no amount with its unit. Write it like "{measure.example}", '
            "in quotes."
        )
    if value <= 0 or (unit_of(measure) != DOLLARS and value >= 1):
        raise InputError(
            f'{where}: a limit of "{text}" would give every model the same verdict. Choose one '
            f'inside the scale, like "{measure.example}".'
        )
    return value


def amount(value: float, unit: str, *, signed: bool = False, exact: bool = False) -> str:
    if not math.isfinite(value):
        return "n/a"
    if unit == DOLLARS:
        return dollars(value, signed=signed)
    size = f"{100 * value:g}" if exact else _digits(value, signed)
    return f"{size} {'point' if size == '1' and unit != PERCENT else unit}"


def interval(low: float, high: float, unit: str) -> str:
    if not math.isfinite(high):
        return "n/a"
    return f"{dollars(low) if unit == DOLLARS else _digits(low, False)} to {amount(high, unit)}"


def _digits(share: float, signed: bool) -> str:
    """Two decimals below 10, so that a bound which just clears a limit does not read as equal."""
    return number(100 * share, signed=signed, like=0.1 if 0 < abs(share) < 0.1 else 1)
