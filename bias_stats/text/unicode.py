"""Unicode's normal forms, in linear time."""

import re
from itertools import pairwise
from typing import Literal
from unicodedata import normalize

# Normalising sorts each run of combining marks, in quadratic time. No language needs more than 30
# in a row, so a longer run is taken in pieces. U+FF9E and U+FF9F are letters that become marks.
_MANY_MARKS = re.compile(r"(?:[^\w\x00-\x7f]|[\uff9e\uff9f]){30}")


def normalized(form: Literal["NFC", "NFKC"], text: str) -> str:
    if text.isascii():
        return text
    cuts = [0, *(run.end() for run in _MANY_MARKS.finditer(text)), len(text)]
    return "".join(normalize(form, text[start:end]) for start, end in pairwise(cuts))
