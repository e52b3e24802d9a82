"""The tables and notes of a batch of mixed models."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from bias_schemas.errors import listing
from bias_stats.analyses.glmm.design import CodedTable, Coefficient
from bias_stats.analyses.glmm.engines import Rows
from bias_stats.analyses.glmm.named_columns import ModelFit
from bias_stats.analyses.result import USABLE, tidy
from bias_stats.inference.intervals import adjust, t_test
from bias_stats.mixed.formula import Formula
from bias_stats.text.notes import Kind, Note
from bias_stats.text.sentences import count, group_name, upper_first

Keys = Sequence[dict[str, Any]]

WHY_NOT = {
    "separated": "the predictors or a random term decide some outcomes with certainty, so the "
    "estimates are infinite. Merge or leave out the levels that have only one outcome.",
    "constant": "the outcome never varies.",
    "not_estimable": "there are too few rows, the model leaves next to no residual variation, or "
    "the fixed effects leave nothing for a random term to explain.",
    "not_converged": "no maximum of the likelihood was found. Try a simpler model.",
}


def keyed(keys: Keys, rows: Rows) -> pd.DataFrame:
    """A table led by each row's `by` group. A `by` column that clashes gains the prefix "by_"."""
    table = pd.DataFrame(rows)
    groups = pd.DataFrame(list(keys)).take(table.pop("fit").to_numpy(int)).reset_index(drop=True)
    groups.columns = [f"by_{column}" if column in table else column for column in groups]
    return pd.concat([groups, tidy(table) if "p_value" in table else table], axis=1)


def coefficient_table(
    coefficients: Sequence[Coefficient], fits: Sequence[ModelFit], alpha: float
) -> Rows:
    estimate, std_error, df = (
        np.array([getattr(fit, name) for fit in fits]) for name in ("estimate", "std_error", "df")
    )
    tests = t_test(estimate, std_error, df, alpha)
    # The intercept compares nothing with anything, so Holm's correction does not count it.
    is_contrast = np.array([bool(coefficient.term) for coefficient in coefficients], bool)
    adjusted = np.array([adjust(p) for p in np.where(is_contrast, tests["p_value"], np.nan)])
    number = np.repeat(np.arange(len(fits)), len(coefficients))
    status = np.array([fit.status for fit in fits], object)[number]
    status[np.isnan(tests["p_value"]).ravel() & np.isin(status, USABLE)] = "not_estimable"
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


def _labels(levels: list[Any]) -> pd.Series:
    """Text as text; other levels as they are, where pandas would turn 2 beside None into 2.0."""
    is_text = all(isinstance(level, str | None) for level in levels)
    return pd.Series(levels, dtype="str" if is_text else object)


def fit_table(fits: Sequence[ModelFit]) -> Rows:
    columns = ("n", "log_likelihood", "dispersion", "status", "iterations")
    return {"fit": np.arange(len(fits))} | {c: [getattr(fit, c) for fit in fits] for c in columns}


def joint_tests(
    coefficients: Sequence[Coefficient], fits: Sequence[ModelFit], terms: Sequence[str]
) -> Rows:
    """Wald's F that all of a term's coefficients are zero; at infinite df, chi-square / num_df."""
    rows = []
    for number, fit in enumerate(fits):
        tests: list[dict[str, Any]] = []
        for term in terms:
            chosen = np.array([c.name == term for c in coefficients], bool)
            columns = np.flatnonzero(chosen & ~np.isnan(fit.estimate))
            test = _wald(fit, columns)
            lost = fit.status in USABLE and np.isnan(test["p_value"])
            status = "not_estimable" if lost else fit.status
            tests.append({"fit": number, "term": term, **test, "status": status})
        adjusted = adjust([test["p_value"] for test in tests])
        rows += [t | {"p_adjusted": p, "n": fit.n} for t, p in zip(tests, adjusted, strict=True)]
    return pd.DataFrame(rows).to_dict("list")


def _wald(fit: ModelFit, columns: np.ndarray) -> dict[str, float]:
    size = len(columns)
    if not size:
        return {"statistic": np.nan, "df": np.nan, "p_value": np.nan, "num_df": 0}
    estimate = fit.estimate[columns]
    f = estimate @ np.linalg.solve(fit.covariance[np.ix_(columns, columns)], estimate) / size
    df = fit.satterthwaite.joint_df(fit.covariance, columns) if fit.satterthwaite else np.inf
    p = special.fdtrc(size, df, f) if fit.satterthwaite else special.chdtrc(size, size * f)
    return {"statistic": f, "df": df, "p_value": p, "num_df": size}


def fit_notes(
    formula: Formula,
    table: CodedTable,
    keys: Keys,
    groups: Sequence[np.ndarray],
    fits: Sequence[ModelFit],
) -> list[str]:
    """What was left out and what to doubt. Each remark is made once, with the fits it is about."""
    notes = list(_doubtful_factors(table))
    if missing := sum(len(rows) - fit.n for rows, fit in zip(groups, fits, strict=True)):
        text = (
            f"Left out {count(missing, 'row')} of {len(table.design.pattern):,} for a missing "
            "outcome, predictor or group."
        )
        notes.append(Note(text, Kind.LEFT_OUT))
    about = defaultdict(list)
    for key, fit in zip(keys, fits, strict=True):
        for remark in _remarks(formula, table, fit):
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


def _remarks(formula: Formula, table: CodedTable, fit: ModelFit) -> Iterator[str]:
    if fit.status not in USABLE:
        yield f'there is no estimate (status "{fit.status}"): {WHY_NOT[fit.status]}'
        return
    for term, std_dev in zip(formula.random, fit.std_devs, strict=True):
        if np.isnan(std_dev):
            yield (
                f'the random term "{term.name}" was dropped: it has one level, one row in each '
                "level, or the same levels as an earlier term."
            )
        elif std_dev == 0:
            yield f'the variance of "{term.name}" is estimated at zero. The fit is still usable.'
        elif table.design.family == "binomial" and std_dev > 10:
            yield (
                f'"{term.name}" all but decides the outcome (its standard deviation is above 10), '
                "where Laplace's approximation is poor. Doubt the estimates."
            )
    for factor in fit.absent_references:
        yield f'no row has the reference level of "{factor}", so nothing is compared with it.'
    if not fit.absent_references and np.isnan(fit.estimate).any():
        names = listing(c.label for c in compress(table.coefficients, np.isnan(fit.estimate)))
        yield (
            f"there is no estimate for {names}: no row has it, or earlier terms determine it and "
            "so include its effect."
        )
