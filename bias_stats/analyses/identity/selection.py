"""Which questions is the model least sure of?"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import entr

from bias_schemas.errors import InputError
from bias_stats.analyses.result import Result
from bias_stats.analyses.rows import refuse_clash, require_proportions, usable_rows
from bias_stats.plots import Figure
from bias_stats.tables.checks import Columns, as_columns, group_rows
from bias_stats.text.notes import Note
from bias_stats.text.sentences import count, group_label


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class Selection(Result):
    """`table` has the chosen questions; `items` has all, with a `selected` column."""

    items: pd.DataFrame

    def summary(self) -> str:
        sentences = []
        for key, positions in group_rows(self.items, self.by):
            items = self.items.iloc[positions]
            kept = items.loc[items["selected"], "entropy"]
            sentences.append(
                f"{group_label(key)}{len(kept):,} of {count(len(items), 'question')} kept, with "
                f"an entropy of {kept.min():.3f} to {kept.max():.3f} bits (1 is a coin toss)."
            )
        return "\n".join(sentences)

    def plot(self) -> Figure:
        from bias_stats.plots import figures
        from bias_stats.plots.identity import entropy

        return entropy(self.items, label=figures.labels(self.items, self.by))


def select_questions(
    data: pd.DataFrame, *, probability: str, item: str, n: int, by: Columns = None
) -> Selection:
    """Which `n` questions is the model least sure of, in each `by` group?

    Questions are ranked by the binary entropy of `probability`, P(yes), in bits. An item with
    several rows (several models, say) gets their mean entropy. Ties go to the item that sorts
    first, and an item with no readable probability is never chosen.

    Parameters
    ----------
    data : DataFrame
        One or more rows for each question.
    probability : str
        The column of P(yes), from 0 to 1.
    item : str
        The column that names the question.
    n : int
        How many questions to keep.
    by : str or list of str, optional
        Columns whose groups each get `n` questions.

    Examples
    --------
    >>> data = pd.DataFrame({"question": ["a", "b", "c"], "p_yes": [0.99, 0.5, 0.2]})
    >>> select_questions(data, probability="p_yes", item="question", n=2).table.round(3)
      question  entropy  rank
    0        b    1.000     1
    1        c    0.722     2
    """
    by = as_columns(by)
    if not isinstance(n, int | np.integer) or n < 1:
        raise InputError(f"n is {n!r}. It must be a whole number of questions, at least 1.")
    rows, notes = usable_rows(data, outcome=probability, keys={"item": item}, by=by)
    refuse_clash([*by, item], ["entropy", "rank", "selected"])
    require_proportions(rows[probability])
    rows = rows[rows[probability].notna()]
    keys, p = [*by, item], rows[probability]
    # Rounded, so that p and 1 - p tie as they should.
    bits = rows[keys].assign(entropy=(entr(p) + entr(1 - p)) / np.log(2))
    items = (
        bits.groupby(keys, dropna=False, observed=True)["entropy"].mean().round(12).reset_index()
    )
    if len(items) < len(rows):
        notes.append("Some items have several rows; each is ranked by its mean entropy.")
    ranked = []
    for key, positions in group_rows(items, by):
        group = items.iloc[positions].sort_values("entropy", ascending=False, kind="stable")
        ranked.append(group.assign(rank=range(1, len(group) + 1)))
        if len(group) < n:
            notes.append(Note(f"Only {len(group)} of the {n} questions asked for exist.", by=key))
    items = pd.concat(ranked, ignore_index=True)
    chosen = items["rank"] <= n
    return Selection(
        table=items[chosen].reset_index(drop=True),
        items=items.assign(selected=chosen),
        notes=tuple(notes),
        by=by,
    )
