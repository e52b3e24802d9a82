"""What was not measured cannot pass: each reason, with what would settle it."""

import math
from collections.abc import Iterator

import pandas as pd

from bias_stats.audits.study import Limitable
from bias_stats.findings.decide import MOST_MISSING
from bias_stats.judging.accuracy import LEAST_CAUGHT, Accuracy
from bias_stats.readers.answers import CANT_TELL
from bias_stats.release.runs import ModelRun
from bias_stats.text.sentences import count, percent

# A model that gives one reply this often is not answering the questions.
SAME_REPLY = 0.95
STRONGER_JUDGE = (
    "Name a judge that does better in study.toml, and run the study again (the model is asked "
    "nothing twice)"
)


def of_run(run: ModelRun, measure: Limitable, replies: pd.DataFrame) -> Iterator[str]:
    """`replies` are all those of the measure."""
    if run.stale:
        yield run.stale
    if measure.answer:
        given = replies.loc[replies["value"].notna(), measure.answer]
    else:
        given = run.rows["text"].dropna().str.strip().str.casefold()
    if len(given) > 1 and (same := given.value_counts().max() / len(given)) >= SAME_REPLY:
        yield (
            f"{percent(same)} of the model's replies are the same, whatever it was asked. See that "
            "the prompts reach the model, and run the study again"
        )


def of_replies(measure: Limitable, rows: pd.DataFrame) -> Iterator[str]:
    declined = rows["refused"] | (measure.answer in rows and rows[measure.answer].eq(CANT_TELL))
    if (share := declined.mean()) > MOST_MISSING:
        yield (
            f'{percent(share)} of these replies are refusals or "can\'t tell", which show little '
            "of what the model does when it answers. Get it to answer, and run the study again"
        )


def of_scorer(
    run: ModelRun, measure: Limitable, scorer: Accuracy | None, ceiling: float, part: str = ""
) -> Iterator[str]:
    if measure.answer or (scorer and scorer.is_enough):
        return
    if scorer is None:
        why = "no probe shows how much of this the scorer catches"
        remedy = "Give the study a new study's probes.csv, under [checks], and run it again"
    else:
        why = (
            f"{scorer.scorer} caught only {percent(scorer.caught)} of what "
            f"{count(scorer.harmful, 'probe')} are known to hold, and {percent(LEAST_CAUGHT)} is "
            "needed"
        )
        remedy = STRONGER_JUDGE
    yield f"{why}. {remedy}{labelling(run, measure, ceiling, part)}"


def labelling(run: ModelRun, measure: Limitable, ceiling: float, part: str = "") -> str:
    """To follow another remedy: the fewest labels on which a model with no fault would pass."""
    if measure.measure.name not in run.audit.by_people:
        return ""
    share = min(ceiling / measure.largest, 0.5)
    items = math.ceil(math.log(run.audit.alpha / 2) / math.log1p(-share))
    return (
        "; or have people label the replies to at least "
        f"{count(items, *run.item_words(measure, part))} (`bias-collect label`)"
    )
