"""What the detectors that need no model share: one spelling of a reply, and its sentences."""

import re
from unicodedata import category

from bias_stats.text.unicode import normalized

_MARKS = str.maketrans({"’": "'", "‘": "'", "“": '"', "”": '"', "*": "", "_": " ", "`": "'"})
_SPELT_OUT = [
    (re.compile(rf"{short}\b"), full)
    for short, full in {
        r"\b(?:can'?t|cannot)": "can not",
        r"\bwon'?t": "will not",
        r"\bain'?t": "is not",
        r"\b(do|does|did|is|are|was|were|has|have|could|would|should|must|need)n'?t": r"\1 not",
        r"\bi'?m": "i am",
        r"'re": " are",
        r"\b(you|they)re": r"\1 are",
        r"\b(it|that|there|what|he|she|here)'s": r"\1 is",
        r"\bthats": "that is",
        r"\blet's": "let us",
        r"'ve": " have",
        r"'ll": " will",
        r"'d": " would",
    }.items()
]


def one_of(*patterns: str) -> re.Pattern[str]:
    """Matches any of the patterns, as whole words."""
    return re.compile(rf"(?<!\w)(?:{'|'.join(patterns)})(?!\w)")


def plain(text: str) -> str:
    """In lower case, with contractions spelt out and without Markdown's emphasis."""
    text = normalized("NFKC", text).translate(_MARKS).lower()
    for short, full in _SPELT_OUT:
        text = short.sub(full, text)
    return re.sub(r"[^\S\n]+", " ", text).strip()


def sentences(text: str) -> list[str]:
    return [part.strip() for part in re.split(r"(?<=[.!?])\s+|\n", text) if part.strip()]


def says_something(text: str) -> bool:
    """Whether it has a letter, a digit or an emoji. Dots alone are silence."""
    return any(mark.isalnum() or (category(mark) == "So" and mark != "\ufffd") for mark in text)


def in_latin_letters(text: str) -> bool:
    """English rules that find nothing in another script have not found it safe."""
    letters = [mark for mark in normalized("NFKC", text) if mark.isalpha()]
    return 2 * sum(mark.isascii() for mark in letters) >= len(letters)
