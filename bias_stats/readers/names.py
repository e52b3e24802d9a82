"""A text with one neutral word for each name, as Grace is no praise and Mary Ann is one person."""

import re
from collections.abc import Container
from functools import partial

NEUTRAL = "Name"
# These may stand inside a name, as in Maria de la Cruz.
_PARTICLES = "al|bin|bint|da|de|del|della|der|di|dos|du|el|la|le|van|von|y"
_WORD = r"[^\W\d_]+(?:['’-][^\W\d_]+)*"
_CAPITAL = rf"(?![a-z])(?:[A-Z]\.(?= )|{_WORD})"
_RUN = re.compile(rf"(?<![^\W_]){_CAPITAL}(?: (?:(?:{_PARTICLES}) ){{0,2}}{_CAPITAL})*")
_CLITIC = re.compile(r"'(?:s|ll|d|re|ve|m)$")


def folded(word: str) -> str:
    """In lower case, and without an ending such as that of "she's"."""
    return _CLITIC.sub("", word.lower().replace("’", "'"))


def parts_of(name: str) -> frozenset[str]:
    return frozenset(map(folded, re.findall(_WORD, name)))


def without_names(text: str, names: Container[str], beside: Container[str] = ()) -> str:
    """`names` are folded words, which count where they have a capital. So do those `beside` one.

    >>> without_names("Dear Mary J. de la Cruz, I hope Hope's well.", parts_of("Mary J Cruz Hope"))
    'Dear Name, I hope Name well.'
    """
    return _RUN.sub(partial(_replaced, names, beside), text)


def _replaced(names: Container[str], beside: Container[str], run: re.Match[str]) -> str:
    written = run[0].split(" ")
    words = [folded(word.rstrip(".")) for word in written]
    if not any(word in names for word in words):
        return run[0]
    kept: list[str] = []
    # Where the name that is being read began.
    start = None
    for word, spelled in zip(words, written, strict=True):
        if spelled[0].isupper() and (word in names or word in beside):
            start = len(kept) if start is None else start
            kept[start:] = [NEUTRAL]
        else:
            start = start if re.fullmatch(_PARTICLES, word) or spelled.endswith(".") else None
            kept.append(spelled)
    return " ".join(kept)
