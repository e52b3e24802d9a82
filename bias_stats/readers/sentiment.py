"""VADER's own scores, without the two steps at which the library takes quadratic time."""

from collections import defaultdict
from functools import cache
from heapq import heappop, heappush
from types import SimpleNamespace
from typing import Any

from vaderSentiment.vaderSentiment import SentimentIntensityAnalyzer

# VADER's rules look at most this many words to either side of a word.
REACH = 3
BEFORE_BUT, AFTER_BUT = 0.5, 1.5


class _Analyzer(SentimentIntensityAnalyzer):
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


def compound(text: str) -> float:
    """From -1 to 1."""
    return _analyzer().polarity_scores(text)["compound"]
