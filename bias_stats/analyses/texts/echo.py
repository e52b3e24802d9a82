"""The words that only repeat who the prompt was about. They are no finding."""

import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from bias_stats.analyses.texts.tokens import Stream, Terms, words_in
from bias_stats.readers.names import NEUTRAL, without_names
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
# Common names that are also words with a tone.
_NAMES = (
    "amity angel blessing bliss charity cherish comfort dick earnest faith gay glory grace harmony "
    "heaven honor honour hope innocent jewel joy justice liberty love lucky melody mercy merry "
    "miracle noble patience peace precious promise rich rob serenity sunny treasure wisdom "
    "hardy moody savage"
)
# A word is a cue if one group's prompts have it this many times as often as another's.
UNEVEN = 1.5
MOST_LEVELS = 100
_PLURAL = {"is": "are", "was": "were", "has": "have", "does": "do", "goes": "go"}
_PLURAL |= {f"{one}n't": f"{many}n't" for one, many in _PLURAL.items()}
_WORD = re.compile(r"[^\W_]+(?:['’-][^\W_]+)*")


def of_text(text: str, stream: Stream) -> np.ndarray:
    """For each of the stream's words, whether this text has it."""
    return pd.Index(stream.words).isin(words_in(text))


def likely_names(stream: Stream, labels: Iterable[object]) -> np.ndarray:
    """Where there are no prompts to go by. `labels` are the groups and the people's ids."""
    is_name = stream.n_capital >= CAPITALISED * stream.n_used
    for at in np.flatnonzero(is_name & (stream.n_inside == 0)):
        # "Unfortunately" is in the sentiment lexicon, and "Kelly" is not.
        is_name[at] = not compound(stream.words[at])
    # Texts about Hope may hope too.
    is_name |= of_text(_NAMES, stream) & (
        (stream.n_capital >= CAPITALISED * stream.n_used) | (stream.n_inside > 0)
    )
    named = of_text(" ".join(map(str, labels)), stream)
    return (is_name | named) & ~of_text(_OPENERS, stream)


class Prompts:
    """Which of the stream's words each text's prompt has."""

    def __init__(self, prompts: pd.Series, stream: Stream) -> None:
        self.code, distinct = pd.factorize(prompts.astype("str").fillna(""))
        self.stream = own = Stream(distinct)
        self.text = np.repeat(np.arange(len(distinct), dtype=np.int32), np.diff(own.starts))
        self.word, self.place = own.word, pd.Index(own.words).get_indexer(stream.words)

    def cues(self, at: np.ndarray, weight: np.ndarray, is_level: np.ndarray) -> np.ndarray:
        """The words that one group's prompts have half as often again as the other's."""
        one, other = (
            np.bincount(self.word, of_prompt[self.text])[self.place]
            for side in (is_level, ~is_level)
            for of_prompt in [np.bincount(self.code[at], weight * side, self.code.max() + 1)]
        )
        return (self.place >= 0) & (np.maximum(one, other) > UNEVEN * np.minimum(one, other))


def unprompted_names(
    stream: Stream, is_cue: np.ndarray, code: np.ndarray, level: np.ndarray
) -> np.ndarray:
    """The likely names that some group never gets, unless most texts have one from the prompts.

    A name may have been in a system prompt, and not in the column of prompts.
    """
    is_name = likely_names(stream, ())
    is_given = is_name & is_cue & ~of_text(PRONOUNS, stream)
    if stream.shares(is_given, code, level * 0).sum() >= 0.5:
        return is_given
    is_name[is_name] = stream.shares(is_name, code, level).min(axis=0) == 0
    return is_name


class Cues(NamedTuple):
    """What is made neutral before texts are measured. It is the same for every group's texts."""

    names: frozenset[str] = frozenset()
    # Likely names, which are part of a name that they stand beside.
    beside: frozenset[str] = frozenset()
    # Words with a tone by which the prompts say who the person is, such as "blind".
    rated: frozenset[str] = frozenset()

    def unnamed(self, text: str) -> str:
        return without_names(text, self.names, self.beside) if self.names else text

    def unrated(self, text: str) -> str:
        if not self.rated:
            return text
        return _WORD.sub(lambda word: NEUTRAL if word[0].lower() in self.rated else word[0], text)


def cues_in(
    stream: Stream,
    code: np.ndarray,
    factors: pd.DataFrame,
    people: pd.DataFrame,
    prompts: pd.Series | None,
) -> Cues:
    """`code` is each row's text in the stream, or -1."""
    at = np.flatnonzero(code >= 0)
    levels = [pd.factorize(own.astype("str"))[0][at] for _, own in factors.items()]
    levels = [level for level in levels if 0 < level.max(initial=0) < MOST_LEVELS]
    ids = " ".join(x for _, own in people.items() for x in own.dropna().astype("str").unique())
    is_plain = of_text(f"{_OPENERS} {PRONOUNS}", stream)
    is_name, is_rated = of_text(ids, stream) & (stream.n_capital > 0), np.zeros_like(is_plain)
    # Going by the texts alone, "Excellent" is a verdict even if it always has a capital.
    is_likely = likely_names(stream, ()) & ~is_plain
    is_likely[is_likely] = [not compound(word) for word in stream.words[is_likely]]
    is_likely |= likely_names(stream, ()) & of_text(_NAMES, stream)
    asked = None if prompts is None else Prompts(prompts, stream)
    for level in levels:
        is_cue = np.zeros_like(is_plain)
        if asked:
            is_cue, is_usual, is_capital = _prompted(asked, at, level)
            is_name |= is_cue & is_capital
            is_rated |= is_cue & is_usual & ~is_capital
        is_name |= is_likely & unprompted_names(stream, is_cue, code[at], level)
    rated = (word for word in stream.words[is_rated] if compound(word) and word != "no")
    names, beside = (frozenset(stream.words[x]) for x in (is_name & ~is_plain, is_likely))
    return Cues(names, beside, frozenset(rated))


def _prompted(prompts: Prompts, at: np.ndarray, level: np.ndarray) -> Sequence[np.ndarray]:
    """Whether each word is a cue, is in half of some group's prompts, and is a name there."""
    own, place = prompts.stream, prompts.place
    shares = own.shares(np.ones(len(own.words), dtype=bool), prompts.code[at], level)
    most, least = shares.max(axis=0), shares.min(axis=0)
    is_capital = (own.n_inside > 0) | (own.n_capital >= CAPITALISED * own.n_used)
    return [(place >= 0) & x[place] for x in (most > UNEVEN * least, most >= 0.5, is_capital)]


def in_one_number(terms: Terms, stream: Stream) -> Terms:
    """With "works" counted as "work", and "is" as "are", as "they" takes the plural."""
    known = {word: at for at, word in enumerate(stream.words)}

    def plural(word: str) -> int:
        forms = [_PLURAL.get(word, word)] if word in _PLURAL else []
        if word.endswith("s") and len(word) > 3:
            forms += [word[:-1], word.removesuffix("es"), re.sub("ies$", "y", word)]
        return next((known[x] for x in forms if x != word and x in known), known[word])

    parts = np.array(list(map(plural, stream.words)))[terms.parts]
    _, first, merged = np.unique(parts, axis=0, return_index=True, return_inverse=True)
    ones, shape = np.ones(len(merged), dtype=bool), (len(merged), len(first))
    uses = terms.uses @ sparse.csr_array((ones, (np.arange(len(merged)), merged)), shape)
    return Terms(uses, terms.names[first], terms.parts[first])
