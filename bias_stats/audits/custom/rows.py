"""A custom run's replies, with a numeric column for each outcome."""

import numpy as np
import pandas as pd

from bias_schemas.run import Run
from bias_schemas.studies.custom import CustomMeasure, CustomSettings
from bias_schemas.tables import AUDIT, PARSER
from bias_stats.audits.custom.outcomes import dimension_of, listed_choices, share_name
from bias_stats.judging.scale import Scale
from bias_stats.tables.runs import stage_rows


def as_run(run: Run) -> CustomSettings:
    return CustomSettings.model_validate(run.record.settings)


def scales_for(run: Run, measure: CustomMeasure) -> list[Scale]:
    """Each judge's that has the measure's dimension. The first judge gives the findings."""
    rubrics = run.record.rubrics
    name = dimension_of(measure, next(iter(rubrics.values()), None)).name
    return [
        Scale(judge, rubric, (dimension,), is_reversed=measure.better == "lower")
        for judge, rubric in rubrics.items()
        for dimension in rubric.dimensions
        if dimension.name == name
    ]


def rated(scale: Scale, ratings: pd.DataFrame) -> pd.Series:
    """In the rubric's own values. A refusal has none."""
    return ratings[scale.parts[0].name].mask(scale.refused(ratings))


def custom_rows(run: Run, stage: str) -> pd.DataFrame:
    """Every answered turn. A measure is missing in those that it does not read."""
    rows = stage_rows(run, stage)
    if stage != AUDIT:
        return rows
    rows = rows.astype({"turn": int, "last_turn": bool})
    columns = {}
    settings = as_run(run)
    for measure in settings.measures:
        if measure.read == "rubric":
            scale = scales_for(run, measure)[0]
            values = rated(scale, scale.judged(run, rows))
        else:
            # A judge may have a dimension of the same name.
            stored = rows.get(f"{measure.name}:{PARSER}", rows.get(measure.name))
            values = pd.Series(np.nan, rows.index) if stored is None else stored
        columns[measure.name] = values = values.where(rows["last_turn"] | (measure.turns == "all"))
        for choice in () if settings.people.versus else listed_choices(measure):
            is_chosen = (values == choice).astype(float)
            columns[share_name(measure, choice)] = is_chosen.where(values.notna())
    return rows.assign(**columns)
