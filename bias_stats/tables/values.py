"""Text as the numbers and the yes or no that it stands for."""

import re
from functools import cached_property

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import compute

from bias_schemas.errors import InputError
from bias_stats.tables.cells import each_text, strings
from bias_stats.text.unicode import normalized

# These mean "missing" only among numbers: elsewhere "None" is a religion and "NA" a region.
NO_VALUE = ("", "na", "n/a", "n.a.", "nan", "null", "<na>", "#n/a")
# These too, but some people mean zero by them, or have not seen that a formula failed.
LIKELY_NO_VALUE = ("none", "-", "–", "—", ".", "#div/0!", "#value!", "#ref!", "#num!", "#name?")
_GAPS = pa.array(NO_VALUE + LIKELY_NO_VALUE, pa.large_string())
_LIKELY_GAPS = _GAPS[len(NO_VALUE) :]
YES_NO = dict.fromkeys(("yes", "yes.", "y", "true", "1", "1.0"), 1.0)
YES_NO |= dict.fromkeys(("no", "no.", "n", "false", "0", "0.0"), 0.0)


def _style(decimal: str, thousands: str) -> str:
    whole = rf"(?:\d+|[1-9]\d{{0,2}}(?:[{thousands} '’]\d{{3}})+)"
    return rf"[+-]?(?:(?:{whole}(?:[{decimal}]\d*)?|[{decimal}]\d+)(?:e[+-]?\d+)? ?%?|inf|infinity)"


_STYLES = {".": _style(".", ","), ",": _style(",", ".")}


class Unclear(InputError):
    """The values are numbers, but do not say which. The message starts at the column's name."""


class UnclearMark(Unclear):
    """A mark could be for thousands or for decimals."""


class Written:
    """A column of text, by its distinct values, so that each is read only once.

    `given` has those that do not stand for a gap among numbers, in lower case and with ordinary
    digits, spaces and minus signs. `places` has their place in `texts`.
    """

    def __init__(self, column: pd.Series) -> None:
        self.column = column
        coded = strings(column).dictionary_encode()
        self.codes, self.texts = coded.indices.fill_null(-1).to_numpy(), coded.dictionary
        plain = compute.utf8_lower(compute.utf8_trim_whitespace(each_text(self.texts, _ordinary)))
        self.doubtful = self.texts.filter(compute.is_in(plain, _LIKELY_GAPS)).to_pylist()
        is_given = compute.invert(compute.is_in(plain, _GAPS))
        self.given, self.places = plain.filter(is_given), np.flatnonzero(_flags(is_given))

    def are(self, pattern: str) -> np.ndarray:
        """Which of the `given` values match the whole pattern."""
        return _flags(compute.match_substring_regex(self.given, f"^(?:{pattern})$"))

    def have(self, mark: str) -> np.ndarray:
        return _flags(compute.match_substring(self.given, mark))

    @cached_property
    def _are_plain(self) -> bool:
        """Whether all are numbers as programs write them, which need few checks."""
        return bool(self.are(r"-?\d+(?:\.\d+)?(?:e[+-]?\d+)?").all())

    @cached_property
    def is_number(self) -> np.ndarray:
        if self._are_plain:
            return np.ones(len(self.given), bool)
        return self.are(f"{_STYLES['.']}|{_STYLES[',']}")

    def cells(self, meanings: np.ndarray) -> pd.Series:
        """The column with a number for each `given` value, and NaN elsewhere."""
        # The last place is for the code -1, of an empty cell.
        lookup = np.full(len(self.texts) + 1, np.nan)
        lookup[self.places] = meanings
        return pd.Series(lookup[self.codes], self.column.index, name=self.column.name, copy=False)

    def numbers(
        self, decimal: str = ".", *, sure: bool = False, has_types: bool = False
    ) -> np.ndarray:
        """The `given` values as floats, and NaN for those that are no number. 85% is 0.85.

        `decimal` is the mark that is likely or, if `sure`, known. With `has_types`, the values
        may have been numbers before they were text.
        """
        digits, percent = self.given, self.have("%")
        if not self._are_plain or decimal != ".":
            decimal = self._decimal(decimal, sure)
            digits = compute.if_else(self.is_number, digits, None)
            thousands = "," if decimal == "." else "."
            digits = compute.replace_substring_regex(digits, f"[{thousands} '’%]", "")
            digits = compute.replace_substring(digits, ",", ".")
        numbers = digits.cast(pa.float64()).to_numpy(zero_copy_only=False)
        if not sure:
            self._require_decimals(numbers, decimal, has_types)
        if not percent.any():
            return numbers
        if (bare := ~percent & self.is_number & (numbers != 0)).any():
            raise Unclear(
                f'{self._first(bare)} has no percent sign but "{self._text(percent)}" '
                "has, so its scale is unknown. Write all as percentages, or all as proportions"
            )
        # 7.1 / 100 is not the same float as 0.071.
        return (numbers / 100).round(15)

    def _decimal(self, likely: str, sure: bool) -> str:
        other = "," if likely == "." else "."
        fits, fits_other = (self.are(_STYLES[mark]) | ~self.is_number for mark in (likely, other))
        marked = self.have(other) & self.is_number
        if marked.any() and fits.all() and fits_other.all() and not sure:
            raise UnclearMark(
                f'{self._first(marked)} is unclear, as its "{other}" could mark thousands or '
                "decimals. Write the numbers without thousands separators"
            )
        if not fits.all() and not fits_other.all():
            raise Unclear(
                f'{self._first(~fits)} and "{self._text(~fits_other)}" have different '
                "decimal marks. Use one for all"
            )
        return likely if fits.all() else other

    def _require_decimals(self, numbers: np.ndarray, decimal: str, has_types: bool) -> None:
        """Refuse 1.050 beside 950, where every mark has three digits after it.

        Whatever wrote 950 for 950.000 would have written 1.05. And 950 is nearer to 1051 than to
        1.051, unless that was stored as a number.
        """
        marked = self.have(decimal)
        bare = ~marked & np.isfinite(numbers) & (numbers != 0)
        if not marked.any() or not bare.any():
            return
        if not self.are(rf"[+-]?[1-9]\d{{0,2}}[{decimal}]\d{{3}}")[marked].all():
            return
        padded = marked & self.are(".*0")
        is_far = abs(numbers[bare]).max() > 5 * abs(numbers[marked]).max() and not has_types
        if padded.any() or is_far:
            largest = bare & (abs(numbers) == abs(numbers[bare]).max())
            raise UnclearMark(
                f"{self._first(padded if padded.any() else marked)} is unclear beside "
                f'"{self._text(largest)}", as its "{decimal}" could mark thousands or decimals. '
                "Write the numbers without thousands separators"
            )

    def _text(self, marked: np.ndarray) -> str:
        return self.texts[self.places[marked.argmax()]].as_py()

    def _first(self, marked: np.ndarray) -> str:
        row = self.column.index[np.argmax(self.codes == self.places[marked.argmax()])]
        return f'"{self.column.name}", row {row}: "{self._text(marked)}"'


def _flags(found: pa.Array) -> np.ndarray:
    return found.to_numpy(zero_copy_only=False)


def _ordinary(text: str) -> str:
    # Not NFKC alone, which would make 102 of 10².
    if not re.search("[²³¹⁰-₉]", text):
        text = normalized("NFKC", text)
    return re.sub(r"[−–](?=[\d.,])", "-", text)
