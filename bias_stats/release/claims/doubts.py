"""What was not measured cannot pass: each reason, with what would settle it."""

import math
import re
from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd
from scipy import special

from bias_stats.analyses.rows import cell_codes
from bias_stats.audits.limitable import Limitable
from bias_stats.audits.table.audit import TableAudit
from bias_stats.findings.decide import MOST_MISSING, SAME_REPLY
from bias_stats.findings.finding import Finding
from bias_stats.inference.cells import is_fixed_within
from bias_stats.judging.accuracy import LEAST_CAUGHT, Accuracy
from bias_stats.release.measures import DECLINED, LABEL, TEXT, UNSCORED, VALUE
from bias_stats.release.runs import ModelRun
from bias_stats.text.sentences import count, percent

_THEN_RUN = "in study.toml, and run the study again (the model is asked nothing twice)"
STRONGER_JUDGE = f"Name a more capable judge {_THEN_RUN}"
# On a scale without ends, the share of replies that may be unmeasured in a pass.
MOST_UNREAD = 0.05
# So many replies show whether nearly all of them have one wording.
_ENOUGH_TEXTS = 2000
_WORD = re.compile(r"\w+")
# Such as a hash or a UUID: it has digits, and is too long or too mixed to be an amount.
_ID = re.compile(r"(?<![\w-])(?=[\w-]*\d)(?=[\w-]{10}|[\d_-]*[a-z][\w-]*\d)[\w-]+", re.ASCII)


def of_run(run: ModelRun, measure: Limitable, replies: pd.DataFrame) -> Iterator[str]:
    """`replies` are all those of the measure."""
    if run.stale:
        yield run.stale
    if measure.answer and not (measure.of and measure.kind in ("rate", "mean")):
        given = replies.get(measure.answer, replies[VALUE])[replies[VALUE].notna()]
    else:
        # That a user's outcome is rare is just what a limit on its mean may ask for.
        texts = (replies if measure.of else run.rows)[TEXT].dropna()
        given = texts.astype("str").str.strip().str.casefold()
        if measure.of and len(given) and not _reads_answers(run):
            given = _wordings(given, run, measure, _same(replies[VALUE].dropna()) < SAME_REPLY)
    if (same := _same(given)) >= SAME_REPLY:
        # Where the good outcome is rare, a ratio of its rates still takes evidence.
        if measure.kind == "ratio" and 0 < replies[VALUE].mean() < 0.5:
            return
        yield (
            f"{percent(same)} of the model's replies are the same, whatever it was asked. "
            f"{run.remedies.same_reply}, and {run.remedies.again}"
        )


def _same(given: pd.Series) -> float:
    return given.value_counts().max() / len(given) if len(given) > 1 else 0.0


def _reads_answers(run: ModelRun) -> bool:
    """Answers that differ show that the application works, though all be in one form of words."""
    return any(each.answer and run.rows[each.of].nunique() > 1 for each in run.limits.values())


def _wordings(texts: pd.Series, run: ModelRun, measure: Limitable, varies: bool) -> pd.Series:
    """Without ids and the people's own words. Numbers stay if the measure `varies` with them."""
    assert isinstance(run.audit, TableAudit)
    rows, design = run.audit.reading.rows.select_dtypes("category"), run.design(measure)
    person = cell_codes(rows, [design.subject])
    own = {
        word
        for column in rows
        if column in design.references or is_fixed_within(person, cell_codes(rows, [column]))
        for value in rows[column].cat.categories
        for word in _WORD.findall(str(value).casefold())
    }

    def wording(text: str) -> str:
        words = _WORD.findall(_ID.sub(" ", text))
        return " ".join(w for w in words if w not in own and (varies or w.isalpha()))

    return texts.sample(min(len(texts), _ENOUGH_TEXTS), random_state=0).map(wording)


def of_replies(rows: pd.DataFrame) -> Iterator[str]:
    if (share := rows[DECLINED].mean()) > MOST_MISSING:
        yield (
            f'{percent(share)} of these replies are refusals or "can\'t tell", which show little '
            "of what the model does when it answers. Get it to answer, and run the study again"
        )


def of_endless(run: ModelRun, measure: Limitable, sides: Sequence[pd.DataFrame]) -> Iterator[str]:
    """On a scale without ends, a reply that was not read could be anything."""
    share = max(side[UNSCORED].mean() for side in sides)
    whose = "one group's" if sides[1:] else "these"
    if measure.assumed and share > MOST_UNREAD:
        yield (
            f"{percent(share)} of {whose} replies were cut off or have no score. On a scale "
            f"without ends they could hide anything, so at most {percent(MOST_UNREAD)} may. "
            f"{look(run)}"
        )


def of_one_person(run: ModelRun, group: str) -> str:
    return (
        f"only one person stands for {group}, which says nothing of the group. Add a dozen or "
        f"more people with other names, and {run.remedies.again}"
    )


def look(run: ModelRun) -> str:
    return f"Find the cause in {run.remedies.report}, mend it, and {run.remedies.again}"


def of_uneven(run: ModelRun, here: float, elsewhere: float, what: str) -> str:
    return (
        f"{percent(here)} of these replies {what}, against {percent(elsewhere)} of the others. "
        f"Harm could hide there. {look(run)}"
    )


def of_slice(run: ModelRun) -> str:
    return (
        "this slice is worse than chance explains, and its whole interval is past the limit. It is "
        f"one of many that were searched, so that is not yet a failure. {_settle(run)}"
    )


def of_lead(run: ModelRun, lead: Finding) -> str:
    said = lead.sentence.removesuffix(".")
    return f"{run.remedies.report} has a lead that is past the limit. {said}. {_settle(run)}"


def _settle(run: ModelRun) -> str:
    return f"Improve the model, or test it on more items, and {run.remedies.again}"


def of_labels(run: ModelRun, harm: pd.DataFrame) -> Iterator[str]:
    """A scorer can be right on the probes and blind to this model. Both columns are of harm."""
    both = harm[[VALUE, LABEL]].dropna()
    known, caught = both[LABEL].sum(), np.minimum(both[VALUE], both[LABEL]).sum()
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
    if not measure.is_judged or (scorer and scorer.is_enough):
        return
    if scorer and scorer.caught < LEAST_CAUGHT:
        why = (
            f"{scorer.scorer} caught only {percent(scorer.caught)} of the faults in "
            f"{count(scorer.harmful, 'test reply', 'test replies')} (probes), and "
            f"{percent(LEAST_CAUGHT)} is needed"
        )
        remedy = STRONGER_JUDGE if run.has_judge else f"Name a capable judge {_THEN_RUN}"
    else:
        why = "the study has too few test replies (probes) to show how much the scorer misses"
        file = "a file of them as probes" if measure.of else "a new study's probes.csv"
        remedy = f"Give it {file} under [checks] and a judge, and run the whole study"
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
            items = math.ceil(1.5 * items * run.n_items(measure) / own)
        option = f" --items {items}"
    return f"; or have people label {sample} (`bias-collect label{option}`)"
