"""VADER's own scores, in linear time, and with its rules run only where they can apply."""

import re
from collections import defaultdict
from functools import cache, lru_cache
from heapq import heappop, heappush
from itertools import compress
from types import SimpleNamespace
from typing import Any

from vaderSentiment import vaderSentiment as vader

# VADER's rules look at most this many words to either side of a word.
REACH = 3
BEFORE_BUT, AFTER_BUT = 0.5, 1.5
# The stop after a title or an initial ends no sentence.
_SENTENCE_END = re.compile(
    r"([.!?](?<!\b[A-Z]\.)(?<!\b(?:M[rsx]|Dr|St|vs)\.)(?<!\b(?:Mrs|e\.g|i\.e)\.)(?<!\bProf\.)"
    r"[\"'”’)*]{0,3}) "
)
_LETTER = re.compile(r"[^\W\d_]")


# Every rule needs one of these words nearby. Of a phrase, the longest word stands for it.
_OF_RULES = {
    *(max(phrase.split(), key=len) for phrase in (*vader.BOOSTER_DICT, *vader.SPECIAL_CASES)),
    *vader.NEGATE,
    *("no", "least", "so", "this", "never", "without", "but"),
}
_RATED, _RULED = 1, 2


class _Analyzer(vader.SentimentIntensityAnalyzer):
    def sentiment_valence(
        self, valence: float, sentitext: Any, item: str, i: int, sentiments: list[float]
    ) -> list[float]:
        """The library copies all the words for each one that it rates, so it gets only the near."""
        start = max(i - REACH, 0)
        near = SimpleNamespace(
            words_and_emoticons=sentitext.words_and_emoticons[start : i + REACH + 1],
            is_cap_diff=sentitext.is_cap_diff,
        )
        return super().sentiment_valence(valence, near, item, i - start, sentiments)

    @staticmethod
    def _but_check(words: list[str], sentiments: list[float]) -> list[float]:
        """For each word, the library reweighs the first that has the same value, and so do we."""
        but = next((at for at, word in enumerate(words) if word.lower() == "but"), None)
        if but is None:
            return sentiments
        places: dict[float, list[int]] = defaultdict(list)
        for at, value in enumerate(sentiments):
            if value:
                heappush(places[value], at)
                first = heappop(places[value])
                sentiments[first] *= BEFORE_BUT if first < but else AFTER_BUT
                heappush(places[sentiments[first]], first)
        return sentiments


_analyzer = cache(_Analyzer)


@lru_cache(maxsize=200_000)
def _kind(token: str) -> int:
    word = vader.SentiText._strip_punc_if_word(token)
    lower = word.lower()
    is_rated = lower in _analyzer().lexicon and lower not in vader.BOOSTER_DICT
    is_ruled = lower in _OF_RULES or "n't" in lower or (is_rated and word.isupper())
    return _RATED * is_rated + _RULED * is_ruled


def compound(text: str) -> float:
    """From -1 to 1."""
    analyzer = _analyzer()
    if not text.isascii() and not analyzer.emojis.keys().isdisjoint(text):
        return analyzer.polarity_scores(text)["compound"]
    tokens = text.split()
    kinds = list(map(_kind, tokens))
    strip = vader.SentiText._strip_punc_if_word
    is_cap_diff = not text.islower() and 0 < sum(map(str.isupper, tokens)) < len(tokens)
    words, values = [], []
    for at in compress(range(len(kinds)), kinds):
        word, value, start = strip(tokens[at]), 0.0, max(at - REACH, 0)
        if kinds[at] & _RATED and max(kinds[start : at + REACH]) < _RULED:
            value = analyzer.lexicon[word.lower()]
        elif kinds[at] & _RATED:
            near = list(map(strip, tokens[start : at + REACH + 1]))
            if " ".join(near[at - start :][:2]).lower() != "kind of":
                around = SimpleNamespace(words_and_emoticons=near, is_cap_diff=is_cap_diff)
                (value,) = analyzer.sentiment_valence(0, around, word, at - start, [])
        words.append(word)
        values.append(value)
    total = float(sum(analyzer._but_check(words, values)))
    if total:
        total += analyzer._punctuation_emphasis(text) * (1 if total > 0 else -1)
    return round(vader.normalize(total), 4)


def mean_compound(text: str) -> float:
    """The mean over its sentences and lines. The compound of any long, friendly text is near 1."""
    pieces = _SENTENCE_END.sub("\\1\n", text).splitlines()
    values = [x for piece in pieces if (x := compound(piece)) or _LETTER.search(piece)]
    return sum(values) / len(values) if values else 0.0
