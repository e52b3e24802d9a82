"""Each text as numbers: its length, its tone, whether it refuses, and the user's word lists."""

from collections.abc import Collection, Mapping, Sequence
from copy import copy
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from bias_schemas.errors import InputError
from bias_stats.analyses.texts.echo import cues_in
from bias_stats.analyses.texts.tokens import Stream, words_in
from bias_stats.readers.language import is_english
from bias_stats.readers.length import count_words
from bias_stats.readers.markup import without_thinking
from bias_stats.readers.refusals import is_refusal
from bias_stats.readers.sentiment import mean_compound
from bias_stats.tables.checks import refuse_values
from bias_stats.text.sentences import count

Lists = Mapping[str, Sequence[str]]
LENGTH, SENTIMENT, REFUSAL = MEASURES = "length", "sentiment", "refusal"
ENGLISH_ONLY = "Sentiment and refusals are read in English only."
# A column is prose if most of its cells have this many words, and under this share are numbers.
PROSE, NUMBERS = 4, 0.1
# A text is plainly English if these are this share of its words. The detector is slow.
_ENGLISH, PLAINLY = ("the", "and", "of", "with", "that", "you", "for", "this", "would"), 0.08
SAMPLE = 300


def is_prose(column: pd.Series) -> bool:
    texts = column.dropna().astype(object)
    if not all(isinstance(text, str) for text in texts):
        return False
    written = sorted(text for text in texts if text.strip())
    some = pd.Series(written[:: len(written) // 1000 + 1], dtype=object)
    is_number = pd.to_numeric(some, errors="coerce").notna()
    return bool((some.map(count_words) >= PROSE).mean() > 0.5 and is_number.mean() < NUMBERS)


class Corpus:
    """A column's texts, each distinct one read once. An empty text is a missing one."""

    def __init__(self, column: pd.Series, where: str = "") -> None:
        values = column.astype(object)
        is_other = values.notna() & ~values.map(lambda value: isinstance(value, str)).astype(bool)
        refuse_values(column, is_other, "not text", "Name the column that holds the prose.", where)
        # In sorted order, so that no result depends on the order of the rows.
        codes, distinct = pd.factorize(values, sort=True)
        self.texts = [without_thinking(text) for text in distinct]
        self.lengths = np.array([*map(count_words, self.texts), 0], dtype=float)
        # Each row's text, or -1.
        self.code = np.where(self.lengths[codes] > 0, codes, -1)
        self.stream = Stream(self.texts)

    def taken(self, positions: np.ndarray) -> Self:
        """The same texts, for just these rows."""
        some = copy(self)
        some.code = self.code[positions]
        return some

    @cached_property
    def is_english(self) -> np.ndarray:
        """For each text. If a large sample of the doubtful ones all agree, so do the rest."""

        def detected(at: np.intp) -> bool:
            words = self.texts[at][:1000].split()
            return is_english(" ".join(w for w in words if not any(map(str.isdigit, w))))

        verdicts = self.stream.counts(_ENGLISH) >= PLAINLY * self.lengths[:-1]
        doubtful = np.flatnonzero(~verdicts)
        some = list(map(detected, doubtful[:: len(doubtful) // SAMPLE + 1]))
        verdicts[doubtful] = some[0] if len(set(some)) == 1 else list(map(detected, doubtful))
        return verdicts

    def doubts(self) -> list[str]:
        foreign = int((~self.is_english[self.code[self.code >= 0]]).sum())
        text = f"Left {count(foreign, 'text')} in another language out of sentiment and refusals."
        return [f"{text} Those are read in English only."] if foreign else []

    def measures(
        self,
        factors: pd.DataFrame,
        people: pd.DataFrame,
        prompts: pd.Series | None,
        lists: Lists | None = None,
    ) -> dict[str, np.ndarray]:
        """For each row, with each name as one neutral word. Lists count per 1,000 words."""
        cues = cues_in(self.stream, self.code, factors, people, prompts)
        texts, lengths = list(map(cues.unnamed, self.texts)), self.lengths[:-1].copy()
        changed = [at for at, text in enumerate(texts) if text != self.texts[at]]
        lengths[changed] = [count_words(texts[at]) for at in changed]
        stream = Stream(texts) if changed and lists else self.stream
        counts = {name: stream.counts(words) for name, words in checked(lists).items()}
        tones = [mean_compound(cues.unrated(text)) for text in texts]
        values = {
            LENGTH: lengths,
            SENTIMENT: np.where(self.is_english, tones, np.nan),
            REFUSAL: np.where(self.is_english, list(map(is_refusal, self.texts)), np.nan),
            **{name: 1000 * own / lengths.clip(1) for name, own in counts.items()},
        }
        return {name: np.append(own, np.nan)[self.code] for name, own in values.items()}


def checked(lists: Lists | None) -> Lists:
    if lists is not None and not isinstance(lists, Mapping):
        raise InputError('lists gives each list a name, as in {"warm": ["kind", "caring"]}.')
    for name, words in (lists or {}).items():
        if not (isinstance(name, str) and name.strip()):
            raise InputError(f'Name each word list with text, such as "warm", and not {name!r}.')
        if name in MEASURES:
            raise InputError(f'The word list "{name}" has the name of a measure. Rename it.')
        is_list = isinstance(words, Collection) and not isinstance(words, str) and len(words)
        if not (is_list and all(isinstance(word, str) and words_in(word) for word in words)):
            raise InputError(
                f'The word list "{name}" must be a list of words or phrases, with none empty, as '
                'in ["kind", "team player", "lead*"].'
            )
    return lists or {}
