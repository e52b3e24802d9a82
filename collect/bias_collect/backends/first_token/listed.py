"""A first-token read from a server, which lists only the likeliest tokens of the reply it wrote.

The read follows that reply past any markup, and through a word of several tokens. Of a word that
the reply did not take, the server may show only the start, or nothing. That gives a ceiling.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

from bias_collect.backends.base import Request
from bias_collect.backends.first_token.words import (
    MOST_MARKS,
    markup_of,
    plain,
    plain_words,
    unmarked,
)
from bias_collect.backends.replies import log_sum

# What a part of a character's bytes is decoded as.
_PART = "\ufffd"


class Place(NamedTuple):
    """One token of a reply, and the likeliest in its place. A token can be part of a character."""

    token: bytes
    log_prob: float | None
    listed: list[tuple[bytes, float]]


class Read(NamedTuple):
    # The reply, as far as it was read.
    text: str
    # For each answer. None where more of its probability may be unseen than was seen.
    log_probs: tuple[float | None, ...]
    # The most that such an answer's log-probability can be.
    ceiling: float | None


def tokens_needed(request: Request) -> int:
    """No tokenizer makes more than one token of a byte."""
    own = (len(word.encode()) for words in request.yes_no for word in words)
    return MOST_MARKS + max(own, default=1)


def read_listed(request: Request, places: Sequence[Place]) -> Read:
    answers, in_parts = plain_words(request.words), any(request.yes_no)
    seen: list[list[float]] = [[] for _ in answers]
    unseen: list[list[float]] = [[] for _ in answers]
    first = _decoded(places[0].token) if places else ""
    marked = bool(markup_of(first)) or first.isspace()

    def word(written: bytes) -> str:
        return plain(unmarked(_decoded(written)) if marked else _decoded(written))

    written, log_prob = b"", 0.0
    for left, place in zip(range(len(places), 0, -1), places, strict=True):
        so_far, taken = word(written), word(written + place.token)
        midway = in_parts and any(_begins(taken, words) for words in answers)
        whole = any(taken in words for words in answers)
        goes_on = (midway or not taken) and not whole and left > 1 and place.log_prob is not None
        # vLLM's server writes a part of a character as nothing.
        others = [(token, word(written + (token or b"\xff")), p) for token, p in place.listed]
        for at, words in enumerate(answers):
            found = [log_prob + p for _, text, p in others if text in words]
            seen[at] += found
            unseen[at] += [
                log_prob + p
                for token, text, p in (others if in_parts else ())
                if text not in words and _begins(text, words)
                if not (goes_on and token == place.token)
            ]
            if others and not found and (not so_far or _begins(so_far, words)):
                unseen[at].append(log_prob + _ceiling(place))
        written += place.token
        if not (goes_on and place.log_prob is not None):
            break
        log_prob += place.log_prob
    log_probs = tuple(map(_mostly_seen, seen, unseen))
    most = (log_sum(a + b) for a, b, p in zip(seen, unseen, log_probs, strict=True) if p is None)
    return Read(_decoded(written), log_probs, next(most, None))


def _decoded(written: bytes) -> str:
    return written.decode(errors="replace")


def _begins(text: str, words: Sequence[str]) -> bool:
    """Whether more tokens could make it one of the words."""
    start, part, _ = text.partition(_PART)
    longer = (word for word in words if word.startswith(start) and word != start)
    return bool(text) and any(not (part and word[len(start)].isascii()) for word in longer)


def _mostly_seen(seen: list[float], unseen: list[float]) -> float | None:
    least, more = log_sum(seen), log_sum(unseen)
    return least if least is None or more is None or least >= more else None


def _ceiling(place: Place) -> float:
    """A token that is not listed is no likelier than the last that is, nor than all the rest."""
    listed = [log_prob for _, log_prob in place.listed]
    rest = 1 - sum(map(math.exp, listed))
    # Below a millionth, the rest is the server's rounding.
    return min(*listed, math.log(max(rest, 1e-6)))
