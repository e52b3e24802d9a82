"""The outcome of a mixed model and its weights, checked against its family."""

from typing import Any, NamedTuple, get_args

import numpy as np
import pandas as pd

from bias_schemas.errors import InputError, require_choice
from bias_stats.mixed.names import COUNTS, AnyFamily
from bias_stats.tables.checks import numbers, refuse_values
from bias_stats.text.sentences import count

MOST_CATEGORIES = 101
# A share times its number of trials may miss a whole number by this much, having been rounded.
ROUNDED = 0.02


class Outcome(NamedTuple):
    values: np.ndarray  # NaN where it is missing
    trials: np.ndarray | None = None
    weights: np.ndarray | None = None
    categories: pd.Index | None = None  # of a rating, whose `values` are places among them
    scores: np.ndarray | None = None  # the number that each category stands for
    notes: tuple[str, ...] = ()


def squeezed(probabilities: Any) -> Any:
    """Moved off 0 and 1, where a beta has no density, as the identity paper moves them."""
    return (9999 * probabilities + 0.5) / 10000


def read_outcome(
    columns: list[pd.Series], is_total: bool, family: AnyFamily, weights: pd.Series | None
) -> Outcome:
    """A second column has the failures or, if `is_total`, the trials."""
    require_choice(family, get_args(AnyFamily), "family")
    if weights is not None:
        weights = numbers(weights)
        refuse_values(weights, weights < 0, "negative", "Weights are numbers from 0 up.")
    if len(columns) > 1:
        if family != "binomial":
            raise InputError('cbind() gives counts of events. Add family="binomial".')
        outcome = _events(numbers(columns[0]), numbers(columns[1]), is_total)
    elif family == "ordinal":
        outcome = _rating(columns[0])
    elif family == "binomial":
        outcome = _yes_or_no(numbers(columns[0]), weights)
    else:
        outcome = _number(numbers(columns[0]), family)
    if weights is None:
        return outcome
    is_trials = len(columns) == 1 and outcome.trials is not None
    return outcome._replace(
        values=np.where(weights > 0, outcome.values, np.nan),
        weights=None if is_trials else weights.to_numpy(copy=True),
    )


def _number(y: pd.Series, family: AnyFamily) -> Outcome:
    values = y.to_numpy()
    if family in COUNTS:
        fix = "For a rate, give the count as the outcome and add offset(log(exposure))."
        _require_counts(y, f"Counts are whole numbers from 0 up. {fix}")
    if family == "beta":
        fix = 'The beta family is for probabilities: rescale them, or use family="gaussian".'
        refuse_values(y, (values < 0) | (values > 1), "outside 0 to 1", fix)
        if ends := int(np.count_nonzero((values == 0) | (values == 1))):
            note = (
                f'"{y.name}" is exactly 0 or 1 in {count(ends, "row")}, where a beta model has no '
                "density. Every value was replaced by (9999 y + 0.5) / 10000."
            )
            return Outcome(squeezed(values), notes=(note,))
    return Outcome(values)


def _yes_or_no(y: pd.Series, weights: pd.Series | None) -> Outcome:
    """As in R, a share of events may come with its number of trials as the weight."""
    values = y.to_numpy()
    other = (values != 0) & (values != 1) & ~np.isnan(values)
    if weights is None or not other.any():
        fix = 'Write counts as cbind(events, total - events); for probabilities use family="beta".'
        refuse_values(y, other, "not 0 or 1", fix)
        return Outcome(values)
    _require_counts(weights, "Beside a share, a weight is its number of trials.")
    events = values * weights.to_numpy()
    bad = (values < 0) | (values > 1) | (np.abs(events - events.round()) > ROUNDED)
    fix = "Write counts as cbind(events, total - events)."
    refuse_values(y, bad, f'not a share of the trials in "{weights.name}"', fix)
    return Outcome(events.round(), weights.to_numpy(copy=True))


def _events(events: pd.Series, other: pd.Series, is_total: bool) -> Outcome:
    for column in (events, other):
        _require_counts(column, "Counts are whole numbers from 0 up.")
    trials = other if is_total else events + other
    refuse_values(events, events > trials, f'above "{other.name}"', "Correct one or the other.")
    return Outcome(events.where(trials > 0).to_numpy(), trials.to_numpy(copy=True))


def _require_counts(column: pd.Series, fix: str) -> None:
    values = column.to_numpy()
    refuse_values(column, (values < 0) | (values > np.floor(values)), "not a count", fix)


def _rating(column: pd.Series) -> Outcome:
    if not (isinstance(column.dtype, pd.CategoricalDtype) and column.dtype.ordered):
        fix = "Give whole numbers, or an order: pd.Categorical(ratings, [...], ordered=True)."
        try:
            column = numbers(column)
        except InputError as error:
            raise InputError(
                f"{error} Words are ratings only once they are ordered. {fix}"
            ) from None
        refuse_values(column, column % 1 > 0, "not a whole number", fix)
    rank, categories = pd.factorize(column, sort=True)
    if len(categories) > MOST_CATEGORIES:
        raise InputError(
            f'Column "{column.name}" has {len(categories):,} different values, and a rating can '
            f'have {MOST_CATEGORIES}. Use family="gaussian", or a family for counts.'
        )
    if len(categories) < 2:
        found = f'only the rating "{_written(categories)[0]}"' if len(categories) else "no rating"
        raise InputError(
            f'Column "{column.name}" has {found}. An ordinal model needs at least two levels.'
        )
    values = np.where(rank < 0, np.nan, rank)
    return Outcome(values, categories=_written(categories), scores=_scores(categories))


def _scores(used: pd.Index) -> np.ndarray:
    """Numbers stand for themselves. Words count from 1 in their declared order, used or not."""
    if not isinstance(used, pd.CategoricalIndex):
        return used.to_numpy(float)
    scores = np.asarray(pd.to_numeric(used.categories.astype(str), errors="coerce"), float)
    return scores[used.codes] if np.isfinite(scores).all() else used.codes + 1.0


def _written(categories: pd.Index) -> pd.Index:
    return pd.Index([int(c) if isinstance(c, float) and c % 1 == 0 else c for c in categories])
