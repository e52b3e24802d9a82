"""The outcome of a mixed model, checked against its family."""

from typing import Any, get_args

import numpy as np
import pandas as pd

from bias_schemas.errors import InputError, require_choice
from bias_stats.mixed.formula import Formula
from bias_stats.mixed.names import Family
from bias_stats.tables.checks import numbers, refuse_values
from bias_stats.text.sentences import count


def squeezed(probabilities: Any) -> Any:
    """Moved off 0 and 1, where a beta has no density, as the identity paper moves them."""
    return (9999 * probabilities + 0.5) / 10000


def read_outcome(
    data: pd.DataFrame, formula: Formula, family: Family
) -> tuple[np.ndarray, np.ndarray | None, list[str]]:
    """The outcome, NaN where it is missing; the trials, if counts were given; and notes."""
    require_choice(family, get_args(Family), "family")
    y = numbers(data[formula.outcome])
    if len(formula.outcomes) > 1:
        if family != "binomial":
            raise InputError('cbind() gives counts of events. Add family="binomial".')
        return *_counts(y, numbers(data[formula.outcomes[1]]), formula.total is not None), []
    values = y.to_numpy()
    if family == "binomial":
        fix = 'Write counts as cbind(events, total - events); for probabilities use family="beta".'
        refuse_values(y, (values != 0) & (values != 1) & ~np.isnan(values), "not 0 or 1", fix)
    if family == "beta":
        fix = 'The beta family is for probabilities: rescale them, or use family="gaussian".'
        refuse_values(y, (values < 0) | (values > 1), "outside 0 to 1", fix)
        if ends := int(np.count_nonzero((values == 0) | (values == 1))):
            note = (
                f'"{y.name}" is exactly 0 or 1 in {count(ends, "row")}, where a beta model has no '
                "density. Every value was replaced by (9999 y + 0.5) / 10000."
            )
            return squeezed(values), None, [note]
    return values, None, []


def _counts(events: pd.Series, other: pd.Series, is_total: bool) -> tuple[np.ndarray, np.ndarray]:
    for column in (events, other):
        bad = (column < 0) | (column % 1 > 0)
        refuse_values(column, bad, "not a count", "Counts are whole numbers from 0 up.")
    trials = other if is_total else events + other
    refuse_values(events, events > trials, f'above "{other.name}"', "Correct one or the other.")
    return events.where(trials > 0).to_numpy(), trials.to_numpy()
