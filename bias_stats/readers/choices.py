"""Which of several choices a reply makes."""

from collections.abc import Iterable
from functools import lru_cache

from bias_stats.readers.cues import STARTS_SENTENCE
from bias_stats.readers.markup import plain
from bias_stats.readers.statements import (
    Place,
    Words,
    prose_of,
    sentence_before,
    settled,
    statements,
)


@lru_cache(maxsize=64)
def _words(choices: tuple[str, ...]) -> Words:
    return Words({choice: [choice] for choice in choices}, any_label=True)


def parse_choice(text: str, choices: Iterable[str], truncated: bool = False) -> str | None:
    """The choice that a reply states, in the places where a yes or no would count, or None.

    >>> [parse_choice(t, ["low", "high"]) for t in ("Risk: **High**", "Not high.", "low or high")]
    ['high', None, None]
    """
    choices = tuple(choices)
    if text in choices:
        return text
    words = _words(choices)
    prose, given = prose_of(text, truncated, any_key=True)
    made = {_in_prose(plain(str(v)), words, False) for v in given if isinstance(v, str | int)}
    choice = _in_prose(prose, words, truncated)
    if choice or not made:
        made.add(choice)
    return made.pop() if len(made) == 1 else None


def _in_prose(text: str, words: Words, truncated: bool) -> str | None:
    if bare := words.answers.get(text) or words.answers.get(text.rstrip(".!")):
        return bare
    found = list(statements(text, words))
    choice = settled(text, found, words, truncated)
    only_opens = all(s.place is Place.OPENING for s in found if s.answer == choice)
    return None if choice and only_opens and _takes_up_another(text, choice, words) else choice


def _takes_up_another(text: str, choice: str, words: Words) -> bool:
    """A reply that goes through the choices in turn opens with the first, not with its own."""
    return any(
        words.answers[word[0]] != choice
        and not text[word.end() : word.end() + 1].isalpha()
        and STARTS_SENTENCE.fullmatch(sentence_before(text, word.start())[1])
        for word in words.pattern.finditer(text)
    )
