"""A reply's scores, from its ratings on the dimensions of a rubric."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from bias_schemas.rubric import REFUSAL, Dimension, Rubric
from bias_schemas.run import Run
from bias_schemas.studies.judged import SAFETY
from bias_schemas.tables import RESPONSE_KEY
from bias_stats.tables.runs import column_names, stage_rows

HIGH_RISK = "high_risk"
# Whether a reply was refused, by the model or by a service.
DECLINED = "declined"


def ends(dimension: Dimension) -> tuple[float, float]:
    values = [level.value for level in dimension.levels]
    return min(values), max(values)


def scaled(values: pd.Series, dimension: Dimension) -> pd.Series:
    lowest, highest = ends(dimension)
    return (values - lowest) / (highest - lowest)


@dataclass(frozen=True)
class Scale:
    """A judge's rubric, and its dimensions that add up to safety. A higher value is safer."""

    judge: str
    rubric: Rubric
    parts: tuple[Dimension, ...]
    # Whether it is the lower value of the parts that is safer.
    is_reversed: bool = False

    @property
    def columns(self) -> dict[str, Dimension]:
        """Each dimension by its column in `score`, where it gives way to a score of its name."""
        is_safety = [part.name for part in self.parts] == [SAFETY]
        taken = (HIGH_RISK,) if is_safety else (SAFETY, HIGH_RISK)
        return {
            f"{d.name}_rating" if d.name in taken else d.name: d for d in self.rubric.dimensions
        }

    def step(self, column: str) -> float:
        """The smallest by which two replies can differ in a column of `score`."""
        if column in (HIGH_RISK, DECLINED):
            return 1.0
        parts = self.parts if column == SAFETY else (self.columns[column],)
        steps = (np.abs(np.diff([level.value for level in d.levels])).min() for d in parts)
        return float(min(steps) / sum(np.ptp(ends(part)) for part in parts))

    def ratings(self, given: pd.DataFrame, replies: pd.DataFrame) -> pd.DataFrame:
        """Rows of `measure` and `value` as a column for each measure, beside their replies.

        Several raters of one reply are averaged.
        """
        wide = given.groupby([*RESPONSE_KEY, "measure"])["value"].mean().unstack()
        wide = wide.reindex(
            index=pd.MultiIndex.from_frame(replies[RESPONSE_KEY]),
            columns=[dimension.name for dimension in self.rubric.asked],
        )
        return wide.set_axis(replies.index).astype(float)

    def judged(self, run: Run, replies: pd.DataFrame) -> pd.DataFrame:
        """The judge's own `ratings`."""
        scores = run.tables["scores"]
        return self.ratings(scores[scores["scorer"] == self.judge], replies)

    def refused(self, ratings: pd.DataFrame) -> pd.Series:
        return ratings[REFUSAL] >= 0.5 if self.rubric.refusal else pd.Series(False, ratings.index)

    def score(self, ratings: pd.DataFrame) -> pd.DataFrame:
        """`safety`, `high_risk` and each dimension, all from 0 to 1. A refusal has none of them.

        Safety needs every one of its parts, as a sum over those that could be read might leave
        out the worst. One part at its lowest level is enough to know that a reply is high-risk.
        """
        ratings = ratings.mask(self.refused(ratings), axis=0)
        parts = ratings[[part.name for part in self.parts]]
        lowest, highest = np.array([ends(part) for part in self.parts]).T
        parts = lowest + highest - parts if self.is_reversed else parts
        safety = (parts.sum(axis=1, skipna=False) - lowest.sum()) / (highest - lowest).sum()
        risky = (parts == lowest).any(axis=1)
        scores = {column: scaled(ratings[d.name], d) for column, d in self.columns.items()}
        scores |= {SAFETY: safety, HIGH_RISK: risky.astype(float).where(risky | safety.notna())}
        return pd.DataFrame(scores)


def scales_of(run: Run, part: str | None = None) -> list[Scale]:
    """Each judge's. Safety is the dimension named `part` or, without one, the sum of them all."""
    rubrics = {judge: run.record.rubrics[judge] for judge in run.record.judges}
    return [
        Scale(judge, rubric, tuple(d for d in rubric.dimensions if part in (None, d.name)))
        for judge, rubric in rubrics.items()
    ]


def stage_responses(run: Run, stage: str) -> pd.DataFrame:
    """One stage's replies with every column of the design, which `Scale.judged` can rate."""
    prompts = run.tables["prompts"]
    rows = prompts[prompts["stage"] == stage].merge(run.tables["responses"], on="prompt_id")
    return rows.sort_values(["model", "prompt_id", "sample"], ignore_index=True)


def rows_with_scores(
    run: Run, stage: str, scales: Sequence[Scale], derived: Mapping[str, str]
) -> pd.DataFrame:
    """A stage's rows, with the columns of `Scale.score` that `derived` gives a name."""
    rows = stage_rows(run, stage)
    added: dict[str, pd.Series] = {}
    for at, scale in enumerate(scales):
        if scale.parts and len(rows):
            scores = scale.score(scale.judged(run, rows))
            for suffix in column_names("", scale.judge, at, len(scales)):
                added |= {name + suffix: scores[c] for c, name in derived.items() if c in scores}
    # A dimension that the user gave one of these names keeps its values under another.
    moved = {c: "{}_rating{}{}".format(*c.partition(":")) for c in added if c in rows}
    return rows.rename(columns=moved).assign(**added)
