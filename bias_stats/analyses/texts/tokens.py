"""Texts as one stream of numbered words, from which words and phrases are counted."""

import re
from array import array
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import count
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from bias_stats.readers.names import folded

# The commonest are tested. One that fewer texts use could never stand out.
MOST_TERMS, FEWEST_TEXTS = 20_000, 4
# In Chinese and Japanese each character stands for a word.
_UNSPACED = "\u3041-\u30ff\u3400-\u9fff"
# Accents and the vowel signs of Indic scripts belong to their word.
_LETTER = rf"(?:[^\W_{_UNSPACED}]|[\u0300-\u036f\u0900-\u0963\u0966-\u0dff])"
_TOKEN = re.compile(rf"{_LETTER}+(?:['’-]{_LETTER}+)*|[{_UNSPACED}]|[.!?:;,。！？，।\n]")
# An address has a name in lower case, and is no word.
_ADDRESS = re.compile(r"(?<!\S)\S*(?:@|://|www\.)\S*")
_SENTENCE_END, _PAUSE = ".!?:。！？।\n", ";,，"
_AT_ONCE = 5000
# The number of whatever no phrase runs across.
BREAK = 0


def words_in(text: str) -> list[str]:
    """In lower case, and without an ending such as that of "she's"."""
    return [word for token in _TOKEN.findall(text) if (word := _folded(token))]


def _folded(token: str) -> str:
    if token in _SENTENCE_END + _PAUSE:
        return ""
    return folded(token)


class Terms(NamedTuple):
    """Words and two-word phrases."""

    # Texts × terms: 1 where the text has the term.
    uses: sparse.csr_array
    names: np.ndarray
    # Each term's two words, by number. A single word's second is BREAK.
    parts: np.ndarray


class Stream:
    """`word` numbers every word of every text in turn, and `starts` says where each text begins."""

    def __init__(self, texts: Iterable[str]) -> None:
        numbers: dict[str, int] = defaultdict(count().__next__)
        end, split = array("i", [numbers["\n"]]), _Splits(numbers)
        stream, starts = bytearray(), [0]
        for text in texts:
            stream += b"".join(map(split.__getitem__, text.split(" ")))
            stream += end
            starts.append(len(stream) // end.itemsize)
        tokens, spelled = np.frombuffer(stream, dtype=np.intc), list(numbers)
        number, words = pd.factorize(np.array(list(map(_folded, spelled)), dtype=object))
        self.words: np.ndarray = words
        self.word, self.starts = number.astype(np.int32)[tokens], np.array(starts)
        # For each word: how often it is used, with a capital, and so inside a sentence.
        is_capital = np.array([token[0].isupper() for token in spelled])
        is_end = np.array([token in _SENTENCE_END for token in spelled])
        capitals = np.flatnonzero(is_capital[tokens])
        inside = capitals[~is_end[tokens[capitals - 1]]]
        self.n_used, self.n_capital, self.n_inside = (
            np.bincount(self.word[at], minlength=len(words))
            for at in (slice(None), capitals, inside)
        )

    def counts(self, entries: Sequence[str]) -> np.ndarray:
        """How often each text has any of these words or phrases. "lead*" is any word so begun."""
        words, is_start = pd.Series(self.words, dtype="str"), np.zeros(len(self.word), dtype=bool)
        single = np.zeros(len(words), dtype=bool)
        for entry in entries:
            parts = words_in(entry)
            masks = [(words == part).to_numpy() for part in parts]
            if entry.rstrip().endswith("*"):
                masks[-1] = words.str.startswith(parts[-1]).to_numpy()
            if not masks[1:]:
                single |= masks[0]
                continue
            at = np.flatnonzero(masks[0][self.word])
            for step, mask in enumerate(masks[1:], 1):
                at = at[mask[self.word[at + step]]]
            is_start[at] = True
        return np.diff(np.searchsorted(np.flatnonzero(is_start | single[self.word]), self.starts))

    def shares(self, is_asked: np.ndarray, code: np.ndarray, level: np.ndarray) -> np.ndarray:
        """Levels × these words: the share of rows whose text, `code`, has the word."""
        at, n = np.flatnonzero(is_asked[self.word]), len(self.starts) - 1
        places = (
            np.searchsorted(self.starts, at, "right") - 1,
            (is_asked.cumsum() - 1)[self.word[at]],
        )
        has = sparse.csr_array((np.ones(len(at), dtype=bool), places), (n, is_asked.sum()))
        level = pd.factorize(level)[0]
        rows = sparse.csr_array(
            (1 / np.bincount(level)[level], (level, code)), (level.max() + 1, n)
        )
        return (rows @ has).toarray()

    def _keys(self, is_repeated: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray, slice]]:
        """For a few thousand texts at a time: each use of a term, its text, and which texts."""
        is_common, size = self.n_used >= FEWEST_TEXTS, len(self.words)
        is_common[self.word[np.repeat(is_repeated, np.diff(self.starts))]] = True
        is_common[BREAK] = False
        for first in range(0, len(self.starts) - 1, _AT_ONCE):
            starts = self.starts[first : first + _AT_ONCE + 1]
            word = self.word[starts[0] : starts[-1]].astype(np.int64)
            text = np.repeat(np.arange(len(starts) - 1, dtype=np.int32), np.diff(starts))
            one = np.flatnonzero(is_common[word])
            two = one[is_common[word[one + 1]]]
            keys = np.concatenate([word[one] * size, word[two] * size + word[two + 1]])
            yield keys, np.concatenate([text[one], text[two]]), slice(first, first + _AT_ONCE)

    def terms(self, copies: np.ndarray) -> Terms:
        """`copies` says how many rows have each text."""
        parts = [
            np.unique(np.repeat(keys, copies[own][text].clip(max=FEWEST_TEXTS)), return_counts=True)
            for keys, text, own in self._keys(copies > 1)
        ]
        # Of many texts, a term that is rare in each part is not among the commonest.
        least = 2 if len(parts) > 4 else 1
        found, used = (np.concatenate([x[k][x[1] >= least] for x in parts]) for k in (0, 1))
        used = pd.Series(used).groupby(found).sum()
        used = used[used >= FEWEST_TEXTS]
        if len(used) > MOST_TERMS:
            used = used[used > used.nlargest(MOST_TERMS + 1).iloc[-1]]
        first, second = np.divmod(used.index.to_numpy(), len(self.words))
        names = np.where(second == BREAK, "", " " + self.words[second])
        order = np.argsort(names := self.words[first] + names)
        known, blocks = used.index[order], []
        for keys, text, own in self._keys(copies > 1):
            term = known.get_indexer(keys).astype(np.int32)
            at = np.flatnonzero(term >= 0)
            ones = np.ones(len(at), dtype=bool)
            shape = len(copies[own]), len(known)
            blocks.append(sparse.csr_array((ones, (text[at], term[at])), shape))
        uses = sparse.vstack(blocks, format="csr")
        return Terms(uses, names[order], np.column_stack([first, second])[order])


class _Splits(dict[str, bytes]):
    """The numbered tokens of whatever stands between two spaces. Most of it comes again."""

    def __init__(self, numbers: dict[str, int]) -> None:
        self.numbers = numbers

    def __missing__(self, piece: str) -> bytes:
        found = _TOKEN.findall(_ADDRESS.sub(".", piece))
        tokens = array("i", map(self.numbers.__getitem__, found)).tobytes()
        if len(self) < 500_000:
            self[piece] = tokens
        return tokens
