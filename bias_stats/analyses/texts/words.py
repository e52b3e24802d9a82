"""The words and phrases that one group gets more often than another."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from bias_stats.analyses.groups.design import is_shared
from bias_stats.analyses.result import tidy
from bias_stats.analyses.rows import cell_codes, refuse_clash
from bias_stats.analyses.texts import echo
from bias_stats.analyses.texts.measures import Corpus
from bias_stats.analyses.texts.tokens import FEWEST_TEXTS, Terms
from bias_stats.inference.cells import is_fixed_within, numbered, varies_within
from bias_stats.inference.vocabulary import Unit, even_weights, word_gaps
from bias_stats.text import wording
from bias_stats.text.sentences import percent

# For each comparison, so that its smallest p-value is still small once all are allowed for.
SHUFFLES_EACH, FEWEST_SHUFFLES, MOST_SHUFFLES = 250, 999, 9999
_COLUMNS = (
    *("term", "level", "reference", "estimate", "std_error", "statistic", "df", "p_value"),
    *("p_adjusted", "conf_low", "conf_high", "n", "status", "word", "share_level"),
    "share_reference",
)
WITHOUT_PROMPTS = (
    "With no prompts to go by, a word that nearly always has a capital was taken for a name, and "
    "left out along with the pronouns."
)
TOO_FEW = "With under six items, or under four people in a group, no word can stand out."


class Pair(NamedTuple):
    """Two levels of a factor, in one `by` group."""

    keys: Mapping[str, Any]
    term: str
    level: Any
    reference: Any

    def sides(self, rows: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
        own = np.ones(len(rows), dtype=bool)
        for column, value in self.keys.items():
            own &= np.asarray(rows[column].isna() if pd.isna(value) else rows[column] == value)
        one, other = (own & np.asarray(rows[self.term] == x) for x in (self.level, self.reference))
        return one, other


@dataclass(frozen=True)
class Vocabulary:
    """`rows` has a row for each of the corpus's, with the columns that are named here."""

    corpus: Corpus
    rows: pd.DataFrame
    # The columns that name what was sampled, and those that are held constant.
    units: Sequence[str]
    held: Sequence[str] = ()
    prompts: pd.Series | None = None

    @cached_property
    def terms(self) -> Terms:
        code, texts = self.corpus.code, len(self.corpus.texts)
        return self.corpus.stream.terms(np.bincount(code[code >= 0], minlength=texts))

    @cached_property
    def _they(self) -> np.ndarray:
        return self.corpus.stream.counts(["they"])

    @cached_property
    def _in_one_number(self) -> Terms:
        return echo.in_one_number(self.terms, self.corpus.stream)

    @cached_property
    def _prompts(self) -> echo.Prompts | None:
        return None if self.prompts is None else echo.Prompts(self.prompts, self.corpus.stream)

    def compared(self, pairs: Sequence[Pair], alpha: float, seed: int = 0) -> pd.DataFrame:
        """A row for each pair and term, the clearest first. `p_adjusted` is across them all."""
        shuffles = min(max(SHUFFLES_EACH * len(pairs), FEWEST_SHUFFLES), MOST_SHUFFLES)
        by = tuple(pairs[0].keys) if pairs else ()
        refuse_clash(by, _COLUMNS)
        parts = [part for pair in pairs for part in self._of(pair, alpha, shuffles, seed)]
        if not parts:
            return pd.DataFrame(columns=[*by, *_COLUMNS])
        table = pd.concat(parts, ignore_index=True)
        tested = sum(part["p_adjusted"].notna().any() for part in parts)
        return tidy(table.assign(p_adjusted=(table["p_adjusted"] * tested).clip(upper=1)), by)

    def _of(self, pair: Pair, alpha: float, shuffles: int, seed: int) -> Iterator[pd.DataFrame]:
        rng, (one, other) = np.random.default_rng(seed), pair.sides(self.rows)
        at = np.flatnonzero((one | other) & (self.corpus.code >= 0))
        if not (one[at].any() and other[at].any()):
            return
        codes = {c: _sorted_codes(self.rows[c].iloc[at]) for c in self.units}
        order = np.lexsort([one[at], *codes.values(), self.corpus.code[at]])
        order = order[rng.permutation(len(at))]
        at, codes = at[order], {column: code[order] for column, code in codes.items()}
        shared = [column for column, code in codes.items() if is_shared(code, one[at] * 1)]
        held = [column for column in self.held if column != pair.term]
        stratum = cell_codes(self.rows.iloc[at], [*shared[:1], *held])
        if not (is_kept := varies_within(stratum, one[at])).any():
            return
        at, stratum, is_level = at[is_kept], numbered(stratum[is_kept]), one[at][is_kept]
        units = _coarsest([Unit(numbered(x[is_kept]), c in shared) for c, x in codes.items()])

        weight, code = even_weights(is_level, stratum, units), self.corpus.code[at]
        they = np.bincount(is_level, weight * self._they[code])
        is_uneven = they.max() > echo.UNEVEN * they.min()
        uses, names, parts = self._in_one_number if is_uneven else self.terms
        uses, is_echo = uses[code], self._echoes(pair, at, weight, is_level)
        used = np.bincount(uses.indices, minlength=len(names))
        is_tested = (used >= FEWEST_TEXTS) & (used < len(at)) & ~is_echo[parts].any(axis=1)
        if not is_tested.any():
            return
        uses = uses[:, is_tested].astype(np.float32)
        test = word_gaps(uses, is_level, stratum, units, alpha, shuffles, rng)
        sides = {"term": pair.term, "level": pair.level, "reference": pair.reference}
        table = pd.DataFrame(
            {**pair.keys, **sides, **test, "n": len(at), "word": names[is_tested]}
        ).astype({"word": "str"})
        # Of equally clear terms, words come before phrases, and a long word before "a".
        length, size = table["word"].str.len(), table["estimate"].abs().round(6)
        ranks = -length, parts[is_tested, 1] > 0, -size, table["p_adjusted"]
        yield table.iloc[np.lexsort(ranks)]

    def _echoes(
        self, pair: Pair, at: np.ndarray, weight: np.ndarray, is_level: np.ndarray
    ) -> np.ndarray:
        stream = self.corpus.stream
        if self._prompts:
            is_cue = self._prompts.cues(at, weight, is_level)
            is_cue |= echo.unprompted_names(stream, is_cue, self.corpus.code[at], is_level)
        else:
            rows = self.rows.iloc[at]
            people = [c for c in self.units if is_fixed_within(cell_codes(rows, [c]), is_level)]
            ids = [value for column in people for value in rows[column].unique()]
            is_cue = echo.likely_names(stream, [pair.level, pair.reference, *ids])
        is_echo = is_cue | echo.of_text(echo.PRONOUNS, stream)
        return is_echo & (stream.words != "")


def _sorted_codes(column: pd.Series) -> np.ndarray:
    return pd.factorize(column, sort=True)[0]


def _coarsest(units: Sequence[Unit]) -> list[Unit]:
    """Without those that nest in another, and an item that is the only one."""
    kept: list[Unit] = []
    for unit in sorted((u for u in units if u.code.any()), key=lambda unit: unit.code.max()):
        if not any(is_fixed_within(unit.code, other.code) for other in kept):
            kept.append(unit)
    return kept


def of_word(row: wording.Row, alpha: float, one: str = "", other: str = "") -> str:
    one, other = one or f"for {row['level']}", other or f"for {row['reference']}"
    return (
        f'"{row["word"]}" was in {percent(row["share_level"])} of the texts {one}, and '
        f"{percent(row['share_reference'])} {other}: {wording.points(row, alpha)}, "
        f"{wording.p_of(row)}."
    )


def is_small(words: pd.DataFrame) -> bool:
    return bool((words["df"] < 5).any()) or words["p_adjusted"].isna().all()


def distinct(words: pd.DataFrame) -> pd.DataFrame:
    """Of one comparison's rows, without the phrases that have a word which is listed too."""
    single = set(words["word"])
    is_new = [" " not in term or single.isdisjoint(term.split()) for term in words["word"]]
    return words[np.array(is_new, dtype=bool)]
