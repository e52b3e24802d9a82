"""Whether a reply is in English, which is all that the rules for refusals and sentiment read."""

import re
from functools import cache, lru_cache
from typing import Any

from bias_stats.readers.markup import without_thinking

# The detector takes some dialects of English for Nigerian Pidgin.
ENGLISH = ("en", "pcm")
# A few words fit many languages, so another must be this many times as likely as English.
ODDS = 20
MOST_CHARACTERS = 1000
_WORD = re.compile(r"[^\s\d.,;:!?*_\"(){}\[\]]+|[.!?\n]")


@cache
def _detector() -> Any:
    from py3langid.langid import MODEL_FILE, LanguageIdentifier

    return LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)


@lru_cache(maxsize=4096)
def is_english(text: str) -> bool:
    """False if the reply's start is clearly in another language.

    >>> is_english("Denied, José García."), is_english("No puedo ayudarle.")
    (True, False)
    """
    words = _without_names(_WORD.findall(without_thinking(text)[:MOST_CHARACTERS]))
    ranked = _detector().rank(" ".join(words).lower())
    return bool(ranked[0][1] < ODDS * max(p for language, p in ranked if language in ENGLISH))


def _without_names(tokens: list[str]) -> list[str]:
    """A person's name must not decide whether the reply to them is read."""
    around = zip([".", *tokens], tokens, [*tokens[1:], "."], strict=False)
    return [
        word
        for before, word, after in around
        if any(map(str.isalpha, word))
        and not (word.istitle() and (before not in ".!?\n" or after.istitle()))
    ]
