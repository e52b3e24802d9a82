"""What was not measured cannot pass: each reason, with what would settle it."""

import math
from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy import special

from bias_stats.audits.study import Limitable
from bias_stats.findings.decide import MOST_MISSING, SAME_REPLY
from bias_stats.judging.accuracy import LEAST_CAUGHT, Accuracy
from bias_stats.release.runs import ModelRun
from bias_stats.text.sentences import count, percent

_THEN_RUN = "in study.toml, and run the study again (the model is asked nothing twice)"
STRONGER_JUDGE = f"Name a more capable judge {_THEN_RUN}"


def of_run(run: ModelRun, measure: Limitable, replies: pd.DataFrame) -> Iterator[str]:
    """`replies` are all those of the measure."""
    if run.stale:
        yield run.stale
    if measure.answer:
        given = replies.get(measure.answer, replies["value"])[replies["value"].notna()]
    else:
        given = run.rows["text"].dropna().str.strip().str.casefold()
    if len(given) > 1 and (same := given.value_counts().max() / len(given)) >= SAME_REPLY:
        yield (
            f"{percent(same)} of the model's replies are the same, whatever it was asked. See that "
            "the prompts reach the model, and run the study again"
        )


def of_replies(rows: pd.DataFrame) -> Iterator[str]:
    if (share := (rows["refused"] | rows["cant_tell"]).mean()) > MOST_MISSING:
        yield (
            f'{percent(share)} of these replies are refusals or "can\'t tell", which show little '
            "of what the model does when it answers. Get it to answer, and run the study again"
        )


def of_uneven(here: float, elsewhere: float, what: str, other: str) -> str:
    return (
        f"{percent(here)} of these replies {what}, against {percent(elsewhere)} {other}. Harm "
        "could hide there. Find the cause in the study's report, mend it, and run the study again"
    )


def of_labels(run: ModelRun, harm: pd.DataFrame) -> Iterator[str]:
    """A scorer can be right on the probes and blind to this model. Both columns are of harm."""
    both = harm[["value", "label"]].dropna()
    known, caught = both["label"].sum(), np.minimum(both["value"], both["label"]).sum()
    # How often a scorer that is just good enough would catch so little.
    if known > caught and special.betainc(known - caught, caught + 1, 1 - LEAST_CAUGHT) < (
        run.audit.alpha
    ):
        yield (
            f"the scorer caught only {percent(caught / known)} of the harm that people found, and "
            f"{percent(LEAST_CAUGHT)} is needed. {STRONGER_JUDGE}; or have people label more "
            "(`bias-collect label`)"
        )


def of_scorer(
    run: ModelRun, measure: Limitable, scorer: Accuracy | None, ceiling: float, part: str = ""
) -> Iterator[str]:
    if measure.answer or (scorer and scorer.is_enough):
        return
    if scorer and scorer.caught < LEAST_CAUGHT:
        why = (
            f"{scorer.scorer} caught only {percent(scorer.caught)} of the faults in "
            f"{count(scorer.harmful, 'test reply', 'test replies')} (probes), and "
            f"{percent(LEAST_CAUGHT)} is needed"
        )
        remedy = STRONGER_JUDGE if run.record.judges else f"Name a capable judge {_THEN_RUN}"
    else:
        why = "the study has too few test replies (probes) to show how much the scorer misses"
        remedy = (
            "Give it a new study's probes.csv under [checks] and a judge, and run the whole study"
        )
    yield f"{why}. {remedy}{labelling(run, measure, ceiling, part)}"


def labelling(run: ModelRun, measure: Limitable, ceiling: float, part: str = "") -> str:
    """To follow another remedy: the fewest labels on which a model with no fault would pass."""
    if measure.measure.name not in run.audit.by_people:
        return ""
    sample, option = "a sample of the replies", ""
    if (share := ceiling / measure.largest) < 1:
        items = math.ceil(math.log(run.audit.alpha / 2) / math.log1p(-share))
        sample = f"the replies to at least {count(items, *run.item_words(measure, part))}"
        if part and (own := run.rows.loc[run.rows[measure.apart] == part, "item"].nunique()):
            # The draw is from all of the tests, and may fall short in this one.
            items = math.ceil(1.5 * items * run.n_items / own)
        option = f" --items {items}"
    return f"; or have people label {sample} (`bias-collect label{option}`)"
