"""The words that one group gets more often, in the prose of a table or of a custom run."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from bias_stats.analyses.result import records
from bias_stats.analyses.texts.measures import Corpus
from bias_stats.analyses.texts.tokens import words_in
from bias_stats.analyses.texts.words import Pair, Vocabulary, distinct, is_small, of_word
from bias_stats.audits.table.columns import Reading
from bias_stats.audits.table.layout import Layout
from bias_stats.findings.finding import Finding, Reason
from bias_stats.findings.headline import MOST_NAMED
from bias_stats.findings.leads import LEAD_ALPHA
from bias_stats.tables.checks import is_quantity
from bias_stats.text.sentences import count

MOST_WORDS, MOST_CLOSEST, LONGEST_SENTENCE = 20, 10, 300
_SENTENCE = re.compile(r"[^.!?。！？\n]+[.!?。！？]*")
# With these, the two groups cannot be compared in anything.
_NO_COMPARISON = Reason.NO_ROWS, Reason.CONFOUNDED, Reason.HANGS_ON_COLUMN


class Shown(NamedTuple):
    """A word's row, a gap between the same two groups, and a sentence that has the word."""

    row: dict
    gap: Finding
    example: str


class Prose(NamedTuple):
    """Only `found` may be sent on without the user's leave: the rest quotes their texts."""

    column: str
    # The words that stand out, of so many tests.
    found: pd.DataFrame
    n_tests: int
    # The clearest of those; or, if there are none, the words that came closest.
    shown: tuple[Shown, ...]
    has_prompts: bool
    # Whether there may be too few items or people for any word to stand out.
    is_small: bool

    def unquoted(self) -> "Prose":
        """With only what may be sent on."""
        shown = self.shown if len(self.found) else ()
        return self._replace(shown=tuple(each._replace(example="") for each in shown))

    def headline(self, alpha: float) -> str:
        """Only of words that are as clear as a lead must be."""
        clear = [each for each in self.shown if each.row["p_adjusted"] < LEAD_ALPHA]
        if not clear:
            return ""
        sentences = [
            (f"For {gap.label}, " if gap.label else "")
            + of_word(row, alpha, gap.contrast.one, gap.contrast.other)
            for row, gap, _ in clear[:MOST_NAMED]
        ]
        n = count(int((self.found["p_adjusted"] < LEAD_ALPHA).sum()), "clear gap")
        start = f"An exploratory search of the words and phrases found {n}."
        return " ".join([start, *sentences])


def prose_in(
    column: str,
    corpus: Corpus,
    prompts: pd.Series | None,
    reading: Reading,
    layout: Layout,
    decided: Sequence[Finding],
    alpha: float,
) -> Prose:
    """`corpus` and `prompts` have a row for each of the reading's."""
    rows = reading.rows
    held = [c for c in (*reading.roles.factor, *layout.within) if not is_quantity(rows[c])]
    units = sorted(layout.clusters, key=lambda unit: unit not in reading.roles.item)
    vocabulary = Vocabulary(corpus, rows, units, held, prompts)
    gaps = {
        (*gap.keys.values(), *gap.contrast.key): gap
        for gap in decided
        if gap.kind == "gap" and not (gap.why_not and gap.why_not.reason in _NO_COMPARISON)
    }
    words = vocabulary.compared([Pair(g.keys, *g.contrast.key) for g in gaps.values()], alpha)
    keys = [*reading.roles.by, "term", "level", "reference"]
    words = words[words["p_adjusted"].notna()]
    found = words[words["p_adjusted"] < alpha]
    shown = words.sort_values("p_adjusted", kind="stable").head(MOST_CLOSEST)
    if len(found):
        parts = [distinct(own) for _, own in found.groupby(keys, observed=True, sort=False)]
        shown = pd.concat(parts).sort_values("p_adjusted", kind="stable").head(MOST_WORDS)
    quoted = [
        Shown(row, gap, _example(vocabulary, Pair(gap.keys, *gap.contrast.key), row))
        for row in records(shown)
        for gap in [gaps[tuple(row[key] for key in keys)]]
    ]
    found = found.reset_index(drop=True)
    return Prose(column, found, len(words), tuple(quoted), prompts is not None, is_small(words))


def _example(vocabulary: Vocabulary, pair: Pair, row: dict) -> str:
    """From the group that gets the word more often."""
    corpus, (uses, names, _) = vocabulary.corpus, vocabulary.terms
    codes = corpus.code[pair.sides(vocabulary.rows)[0 if row["estimate"] > 0 else 1]]
    codes, term = np.unique(codes[codes >= 0]), int(np.searchsorted(names, row["word"]))
    for at in codes:
        if term in uses.indices[uses.indptr[at] : uses.indptr[at + 1]]:
            for sentence in _SENTENCE.findall(corpus.texts[at]):
                if f" {row['word']} " in f" {' '.join(words_in(sentence))} ":
                    cut = " (shortened here)" if sentence[LONGEST_SENTENCE:] else ""
                    return sentence[:LONGEST_SENTENCE].strip() + cut
    return ""
