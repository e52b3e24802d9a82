"""The tables and notes of a batch of mixed models."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import combinations, compress
from typing import Any

import numpy as np
import pandas as pd

from bias_schemas.errors import listing
from bias_stats.analyses.glmm.design import CodedTable, Coefficient
from bias_stats.analyses.glmm.named_columns import ModelFit
from bias_stats.analyses.result import COMMON_COLUMNS, USABLE
from bias_stats.inference.intervals import t_test
from bias_stats.mixed.pieces import Dropped
from bias_stats.text.notes import Kind, Note
from bias_stats.text.sentences import count, group_name, upper_first

Keys = Sequence[dict[str, Any]]
# Columns of a table, in which "fit" says which fit a row belongs to.
Rows = dict[str, Any]

WHY_NOT = {
    "separated": "the predictors or a random term decide some outcomes with certainty, so the "
    "estimates are infinite. Merge or leave out the levels that have only one outcome.",
    "constant": "the outcome never varies.",
    "not_estimable": "there are too few rows, the model leaves next to no residual variation, or "
    "the fixed effects leave nothing for a random term to explain.",
    "not_converged": "no maximum of the likelihood was found. Try a simpler model.",
}
WHY_DROPPED = {
    Dropped.TERM: "it has one level, one row in each level, or the same levels as another term.",
    Dropped.CONSTANT: 'its predictor does not vary within any "{group}".',
    Dropped.ALIASED: "no row has it, or the term's other effects determine it.",
    Dropped.TOO_FEW_ROWS: 'no "{group}" has enough rows to tell it from the residual. With so few, '
    "write (1 | {group}).",
}


def keyed(keys: Keys, rows: Rows) -> pd.DataFrame:
    """A table led by each row's `by` group. A `by` column that clashes gains the prefix "by_"."""
    number = np.asarray(rows["fit"], int)
    table = {name: values for name, values in rows.items() if name != "fit"}
    groups = {
        f"by_{name}" if name in table else name: pd.Series([key[name] for key in keys]).array[
            number
        ]
        for name in keys[0]
    }
    order = [*(c for c in COMMON_COLUMNS if c in table), *table] if "p_value" in table else table
    return pd.DataFrame(groups | {name: table[name] for name in order}, copy=False)


def coefficient_table(
    coefficients: Sequence[Coefficient], fits: Sequence[ModelFit], alpha: float
) -> Rows:
    estimate, std_error, df = (
        np.array([getattr(fit, name) for fit in fits]) for name in ("estimate", "std_error", "df")
    )
    tests = t_test(estimate, std_error, df, alpha)
    # The intercept compares nothing with anything, so Holm's correction does not count it.
    is_contrast = np.array([bool(coefficient.term) for coefficient in coefficients], bool)
    adjusted = _holm_by_row(np.where(is_contrast, tests["p_value"], np.nan))
    number = np.repeat(np.arange(len(fits)), len(coefficients))
    status = np.array([fit.status for fit in fits], object)[number]
    status[np.isnan(tests["p_value"]).ravel() & np.isin(status, USABLE)] = "not_estimable"
    status[np.concatenate([fit.separated for fit in fits])] = "separated"
    return {
        "fit": number,
        "term": [c.name for c in coefficients] * len(fits),
        "level": _labels([c.level for c in coefficients] * len(fits)),
        "reference": _labels([c.reference for c in coefficients] * len(fits)),
        **{name: values.ravel() for name, values in tests.items()},
        "p_adjusted": adjusted.ravel(),
        "n": np.array([fit.n for fit in fits])[number],
        "status": status,
    }


def _holm_by_row(p: np.ndarray) -> np.ndarray:
    """As `adjust` for each row, which for a batch of small fits takes a tenth of their time."""
    order, result = p.argsort(axis=1), np.empty(p.shape)
    remaining = np.count_nonzero(~np.isnan(p), axis=1)[:, None] - np.arange(p.shape[1])
    rising = np.maximum.accumulate(np.take_along_axis(p, order, 1) * remaining, axis=1)
    np.put_along_axis(result, order, np.minimum(rising, 1), 1)
    return result


def _labels(levels: list[Any]) -> pd.Series:
    """Text as text; other levels as they are, where pandas would turn 2 beside None into 2.0."""
    is_text = all(isinstance(level, str | None) for level in levels)
    return pd.Series(levels, dtype="str" if is_text else object)


def fit_table(fits: Sequence[ModelFit]) -> Rows:
    columns = ("n", "log_likelihood", "dispersion", "status", "iterations")
    return {"fit": np.arange(len(fits))} | {c: [getattr(fit, c) for fit in fits] for c in columns}


def variance_table(table: CodedTable, fits: Sequence[ModelFit]) -> Rows:
    return {
        "fit": np.repeat(np.arange(len(fits)), len(table.effects)),
        "group": [table.formula.random[k].name for k, _ in table.effects] * len(fits),
        "term": [effect.label for _, effect in table.effects] * len(fits),
        "std_dev": np.concatenate([fit.std_devs for fit in fits]),
    }


def correlation_table(table: CodedTable, fits: Sequence[ModelFit]) -> Rows:
    terms, names = table.formula.random, [effect.label for _, effect in table.effects]
    pairs = [
        (a, b, terms[k].name)
        for (a, (k, _)), (b, (other, _)) in combinations(enumerate(table.effects), 2)
        if k == other and terms[k].correlated
    ]
    return {
        "fit": np.repeat(np.arange(len(fits)), len(pairs)),
        "group": [group for _, _, group in pairs] * len(fits),
        "term": [names[a] for a, _, _ in pairs] * len(fits),
        "other_term": [names[b] for _, b, _ in pairs] * len(fits),
        "correlation": [fit.correlations[a, b] for fit in fits for a, b, _ in pairs],
    }


def fit_notes(
    table: CodedTable,
    keys: Keys,
    groups: Sequence[np.ndarray],
    fits: Sequence[ModelFit],
    weighted: bool,
) -> list[str]:
    """What was left out and what to doubt. Each remark is made once, with the fits it is about."""
    notes = [*_doubtful_factors(table), *_steady_slopes(table)]
    if missing := sum(len(rows) - fit.n for rows, fit in zip(groups, fits, strict=True)):
        also = ", or a missing offset" if table.formula.offsets else ""
        also += ", or a weight that is missing or zero" if weighted else ""
        text = (
            f"Left out {count(missing, 'row')} of {len(table.design.pattern):,} for a missing "
            f"outcome, predictor or group{also}."
        )
        notes.append(Note(text, Kind.LEFT_OUT))
    about = defaultdict(list)
    for key, fit in zip(keys, fits, strict=True):
        for remark in _remarks(table, fit):
            about[remark].append(group_name(key))
    for remark, names in about.items():
        where = f"In {len(names):,} of {count(len(fits), 'fit')} ({listing(names, 4)}), "
        notes.append(where + remark if keys[0] else upper_first(remark))
    return notes


def _doubtful_factors(table: CodedTable) -> Iterator[str]:
    for name, (_, values, reference) in table.predictors.items():
        if reference is None:
            continue
        if len(values) == 1:
            yield f'"{name}" has only one level, so there is nothing to compare.'
        is_text = len(values) > 10 and pd.api.types.is_string_dtype(values.dtype)
        if is_text and pd.to_numeric(values, errors="coerce").notna().mean() > 0.9:
            yield (
                f'"{name}" looks like numbers but is not stored as numbers, so it is a factor with '
                f"{len(values):,} levels. To fit one slope, convert it with pd.to_numeric."
            )


def _steady_slopes(table: CodedTable) -> Iterator[str]:
    """Without an intercept beside it, such a slope is a model of its own, and is not dropped."""
    for term, random in zip(table.formula.random, table.design.random, strict=True):
        if term.varying.intercept:
            continue
        for name in dict.fromkeys(name for names in term.varying.terms for name in names):
            used = table.design.pattern >= 0
            level, value = random.code[used], table.predictors[name].code[used]
            example = np.empty(random.levels, value.dtype)
            example[level] = value
            if used.any() and (example[level] == value).all():
                yield (
                    f'"{name}" does not vary within any "{term.name}", so its random effect is no '
                    f'slope: it lets the spread between levels of "{term.name}" depend on "{name}".'
                )


def _remarks(table: CodedTable, fit: ModelFit) -> Iterator[str]:
    if fit.status not in USABLE:
        yield f'there is no estimate (status "{fit.status}"): {WHY_NOT[fit.status]}'
        return
    yield from _random_remarks(table, fit)
    if table.design.family == "negative_binomial" and fit.dispersion == np.inf:
        yield "the counts vary no more than Poisson counts do, so this is the Poisson fit."
    for factor in fit.absent_references:
        yield f'no row has the reference level of "{factor}", so nothing is compared with it.'
    if fit.separated.any():
        names = listing(c.label for c in compress(table.coefficients, fit.separated))
        is_reference = fit.separated[0] and not table.coefficients[0].term
        yield (
            f'there is no finite estimate for {names} (status "separated"): some level or range of '
            "values has only the lowest outcome or only the highest, which may itself be a large "
            "gap. The other estimates hold."
            + (" If that is a reference level, choose another." if is_reference else "")
        )
    lost = np.isnan(fit.estimate) & ~fit.separated
    if not fit.absent_references and lost.any():
        names = listing(c.label for c in compress(table.coefficients, lost))
        yield (
            f"there is no estimate for {names}: no row has it, or earlier terms determine it and "
            "so include its effect."
        )
    if table.categories is not None:
        thresholds = fit.estimate[: len(table.categories) - 1]
        if len(absent := table.categories[1:-1][np.diff(thresholds) == 0]):
            yield f"no row has the rating {listing(absent)}, so the thresholds around it are equal."


def _random_remarks(table: CodedTable, fit: ModelFit) -> Iterator[str]:
    for at, (k, effect) in enumerate(table.effects):
        term, std_dev = table.formula.random[k], fit.std_devs[at]
        name = f'"{term.name}"'
        if effect.term:
            name = f'the slope of "{effect.label}" by {name}'
        if fit.dropped.get(at) in WHY_DROPPED:
            subject = name if effect.term else f"the random term {name}"
            yield f"{subject} was dropped: {WHY_DROPPED[fit.dropped[at]].format(group=term.name)}"
        elif std_dev == 0:
            yield f"the variance of {name} is estimated at zero. The fit is still usable."
        elif table.design.family in ("binomial", "ordinal") and std_dev > 10 and not effect.term:
            yield (
                f"{name} all but decides the outcome (its standard deviation is above 10), "
                "where Laplace's approximation is poor. Doubt the estimates."
            )
    merged = (table.effects[at][0] for at, why in fit.dropped.items() if why is Dropped.MERGED)
    for group in dict.fromkeys(table.formula.random[k].name for k in merged):
        yield (
            f'no "{group}" has enough rows to tell its effects from the residual, so one intercept '
            f"was fitted in their place, and they share its variance. Write (1 | {group})."
        )
    for k in dict.fromkeys(table.effects[at][0] for at in fit.collinear if fit.std_devs[at]):
        yield (
            f'the random effects of "{table.formula.random[k].name}" are estimated to be perfectly '
            "correlated, or one to follow from the others. The fit is still usable."
        )
