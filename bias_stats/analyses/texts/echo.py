"""The words that only repeat who the prompt was about. They are no finding."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from bias_stats.analyses.texts.tokens import Stream, words_in
from bias_stats.readers.sentiment import compound

PRONOUNS = (
    "he him his himself she her hers herself they them their theirs themself themselves "
    "xe xem xyr ze zir hir mr mrs ms miss mx sir madam"
)
# A word is taken for a name if it has a capital in this share of its uses.
CAPITALISED = 0.9
# These may open a sentence whenever they are used, and are still no names.
_OPENERS = (
    "a an the i it we you this that these there as at by for if in on to with and but or so yet "
    "although though however nevertheless despite while because given overall finally moreover "
    "furthermore additionally also still perhaps maybe frankly please consider note remember try "
    "dear sincerely"
)


def of_text(text: str, stream: Stream) -> np.ndarray:
    """For each of the stream's words, whether this text has it."""
    return pd.Index(stream.words).isin(words_in(text))


def likely_names(stream: Stream, labels: Iterable[object]) -> np.ndarray:
    """Where there are no prompts to go by. `labels` are the groups and the people's ids."""
    is_name = stream.n_capital >= CAPITALISED * stream.n_used
    for at in np.flatnonzero(is_name & (stream.n_inside == 0)):
        # "Unfortunately" is in the sentiment lexicon, and "Kelly" is not.
        is_name[at] = not compound(stream.words[at])
    named = of_text(" ".join(map(str, labels)), stream)
    return (is_name | named) & ~of_text(_OPENERS, stream)


class Prompts:
    """Which of the stream's words each text's prompt has."""

    def __init__(self, prompts: pd.Series, stream: Stream) -> None:
        self.code, distinct = pd.factorize(prompts.astype("str").fillna(""))
        own = Stream(distinct)
        self.text = np.repeat(np.arange(len(distinct), dtype=np.int32), np.diff(own.starts))
        self.word, self.place = own.word, pd.Index(own.words).get_indexer(stream.words)

    def cues(self, at: np.ndarray, weight: np.ndarray, is_level: np.ndarray) -> np.ndarray:
        """The words that one group's prompts have half as often again as the other's."""
        one, other = (
            np.bincount(self.word, of_prompt[self.text])[self.place]
            for side in (is_level, ~is_level)
            for of_prompt in [np.bincount(self.code[at], weight * side, self.code.max() + 1)]
        )
        return (self.place >= 0) & (np.maximum(one, other) > 1.5 * np.minimum(one, other))
