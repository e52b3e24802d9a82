"""Which of several choices a reply makes."""

from collections.abc import Iterable
from functools import lru_cache

from bias_stats.readers.markup import plain
from bias_stats.readers.statements import Words, prose_of, settled, statements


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
    prose, given = prose_of(text, truncated)
    made = {_in_prose(plain(str(v)), words, False) for v in given if isinstance(v, str | int)}
    choice = _in_prose(prose, words, truncated)
    if choice or not made:
        made.add(choice)
    return made.pop() if len(made) == 1 else None


def _in_prose(text: str, words: Words, truncated: bool) -> str | None:
    bare = words.answers.get(text) or words.answers.get(text.rstrip(".!"))
    return bare or settled(text, list(statements(text, words)), words, truncated)
