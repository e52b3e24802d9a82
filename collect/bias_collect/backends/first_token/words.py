"""The words that a first-token read looks for, and the markup that may stand before them."""

import unicodedata
from functools import lru_cache
from itertools import permutations, product

from bias_collect.backends.base import Request
from bias_schemas.errors import InputError

# Only marks that can stand before any answer. Reading on after a tick would favour yes.
_MARKUP = " \t\r\n\u00a0\u3000*_#>`~-•\"'([{¡¿«„“”‘’「『【"
# How many tokens of markup a read goes past.
MOST_MARKS = 3
# For each answer, the words that give it.
Words = tuple[tuple[str, ...], ...]


def plain(text: str) -> str:
    """In the form in which a token and a word are compared."""
    return unicodedata.normalize("NFC", text).strip().lower()


def unmarked(text: str) -> str:
    return text.lstrip(_MARKUP)


def markup_of(text: str) -> str:
    """What it starts with, but for white space around it."""
    return text.removesuffix(unmarked(text)).strip()


@lru_cache(maxsize=64)
def plain_words(words: Words) -> Words:
    return tuple(tuple(dict.fromkeys(plain(unmarked(w)) or plain(w) for w in one)) for one in words)


def require_distinct(request: Request) -> None:
    """A read ends at the first whole word, so would take the longer of two for the shorter."""
    yes_no = request.words if any(request.yes_no) else ()
    if not all(unmarked(word) for words in yes_no for word in words):
        raise InputError("study.toml: a word for yes or no is empty, or is only punctuation.")
    for one, other in permutations(plain_words(yes_no), 2):
        for short, long in product(one, other):
            if long.startswith(short):
                raise InputError(
                    f'study.toml: "{long}" starts with "{short}", so the start of a reply cannot '
                    "tell yes from no. Choose words that start differently."
                )
