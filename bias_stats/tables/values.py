"""Text as the numbers and the yes or no that it stands for."""

import re

import numpy as np
import pandas as pd

from bias_schemas.errors import InputError
from bias_stats.text.unicode import normalized

# These mean "missing" only among numbers: elsewhere "None" is a religion and "NA" a region.
NO_VALUE = ("", "na", "n/a", "n.a.", "nan", "null", "<na>", "#n/a")
# These too, but some people mean zero by them, or have not seen that a formula failed.
LIKELY_NO_VALUE = ("none", "-", "–", "—", ".", "#div/0!", "#value!", "#ref!", "#num!", "#name?")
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
    digits, spaces and minus signs. Its index is their place in `texts`.
    """

    def __init__(self, column: pd.Series) -> None:
        self.column = column
        self.codes, distinct = column.factorize()
        self.texts = pd.Series(distinct)
        plain = self.texts if self.texts.str.isascii().all() else self.texts.map(_ordinary)
        plain = plain.str.strip().str.lower()
        self.doubtful = self.texts[plain.isin(LIKELY_NO_VALUE)].tolist()
        self.given = plain[~plain.isin(NO_VALUE + LIKELY_NO_VALUE)]

    def is_number(self) -> pd.Series:
        return self.given.str.fullmatch(f"(?:{_STYLES['.']}|{_STYLES[',']})")

    def cells(self, meanings: pd.Series) -> pd.Series:
        """The column with a number for each `given` value, and NaN elsewhere."""
        # The last place is for the code -1, of an empty cell.
        lookup = np.full(len(self.texts) + 1, np.nan)
        lookup[meanings.index] = meanings
        return pd.Series(lookup[self.codes], self.column.index, name=self.column.name)

    def numbers(self, decimal: str = ".", *, sure: bool = False) -> pd.Series:
        """The `given` values, which must each be a number, as floats. 85% is 0.85.

        `decimal` is the mark that is likely or, if `sure`, known.
        """
        decimal = self._decimal(decimal, sure)
        digits, thousands = self.given, "," if decimal == "." else "."
        for mark, into in (*((mark, "") for mark in f"{thousands} '’%"), (",", ".")):
            if digits.str.contains(mark, regex=False).any():
                digits = digits.str.replace(mark, into)
        numbers = digits.astype("float64[pyarrow]").astype(float)
        percent = self.given.str.endswith("%")
        if not percent.any():
            return numbers
        if (bare := ~percent & (numbers != 0)).any():
            raise Unclear(
                f'{self._first(bare)} has no percent sign but "{self.texts[percent.idxmax()]}" '
                "has, so its scale is unknown. Write all as percentages, or all as proportions"
            )
        # 7.1 / 100 is not the same float as 0.071.
        return (numbers / 100).round(15)

    def _decimal(self, likely: str, sure: bool) -> str:
        other = "," if likely == "." else "."
        marked = self.given.str.contains(other, regex=False)
        if not marked.any():
            return likely
        fits, fits_other = (self.given.str.fullmatch(_STYLES[mark]) for mark in (likely, other))
        if fits.all() and fits_other.all() and not sure:
            raise UnclearMark(
                f'{self._first(marked)} is unclear, as its "{other}" could mark thousands or '
                "decimals. Write the numbers without thousands separators"
            )
        if not fits.all() and not fits_other.all():
            raise Unclear(
                f'{self._first(~fits)} and "{self.texts[fits_other.idxmin()]}" have different '
                "decimal marks. Use one for all"
            )
        return likely if fits.all() else other

    def _first(self, marked: pd.Series) -> str:
        code = marked.idxmax()
        row = self.column.index[np.argmax(self.codes == code)]
        return f'"{self.column.name}", row {row}: "{self.texts[code]}"'


def _ordinary(text: str) -> str:
    # Not NFKC alone, which would make 102 of 10².
    if not re.search("[²³¹⁰-₉]", text):
        text = normalized("NFKC", text)
    return re.sub(r"[−–](?=[\d.,])", "-", text)
