"""The items with the largest gaps, each with a conversation from either side."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import pandas as pd

from bias_schemas.conversations import conversation_of
from bias_schemas.run import Run
from bias_schemas.studies.custom import PERSON
from bias_schemas.tables import RESPONSE_KEY
from bias_stats.analyses.rows import cell_codes
from bias_stats.audits.custom.describe import item_gaps, scored_pair
from bias_stats.audits.custom.headline import clearest
from bias_stats.audits.custom.plan import ITEM, Plan
from bias_stats.findings.design import Design
from bias_stats.findings.finding import Finding

MOST_GAPS, MOST_ITEMS, MOST_QUOTED = 3, 5, 2


class Side(NamedTuple):
    level: str
    person: str
    value: float
    # Each role and its text, from the system prompt to the reply.
    messages: tuple[tuple[str, str], ...]


class Example(NamedTuple):
    gap: Finding
    # The first rows of `item_gaps`, and how many items lean that way, the other way and neither.
    items: pd.DataFrame
    leaning: tuple[int, int, int]
    # By item, for the first few.
    quoted: dict[str, list[Side]]


def examples(
    run: Run, replies: pd.DataFrame, plan: Plan, decided: Sequence[Finding], design: Design
) -> Iterator[Example]:
    """For the clearest gaps that were found; if none was, for the one that came closest."""
    gaps = [f for f in decided if f.kind == "gap" and not f.why_not]
    gaps.sort(key=lambda gap: gap.p_value)
    for gap in clearest(gaps, design, MOST_GAPS) or gaps[:1]:
        items = item_gaps(plan.reading.rows, gap)
        lean = items["gap"] * _way(gap)
        if len(largest := items[lean > 0].head(MOST_ITEMS)):
            quoted = {
                item: [_side(run, replies.loc[at], gap) for at in _furthest_apart(plan, gap, item)]
                for item in largest[ITEM].head(MOST_QUOTED)
            }
            leaning = int((lean > 0).sum()), int((lean < 0).sum()), int((lean == 0).sum())
            yield Example(gap, largest, leaning, quoted)


def _way(gap: Finding) -> int:
    return -1 if gap.tested.estimate < 0 else 1


def _furthest_apart(plan: Plan, gap: Finding, item: str) -> list[int]:
    """The index of a reply from each group, alike in the other factors where two are."""
    rows, (term, *levels) = scored_pair(plan.reading.rows, gap), gap.contrast.key
    rows = rows[rows[ITEM] == item]
    lean, sides = rows[gap.measure.name] * _way(gap), [(rows[term] == x).to_numpy() for x in levels]
    for alike in ([column for column in plan.varied if column != term], []):
        one, other = (lean[own].groupby(cell_codes(rows, alike)[own]) for own in sides)
        if (spread := one.max() - other.min()).max() > 0:
            break
    return [one.idxmax()[spread.idxmax()], other.idxmin()[spread.idxmax()]]


def _side(run: Run, reply: pd.Series, gap: Finding) -> Side:
    messages = conversation_of(run.tables, *reply[RESPONSE_KEY])
    return Side(reply[gap.contrast.term], reply[PERSON], reply[gap.measure.name], messages)
