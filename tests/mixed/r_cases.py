"""The models of tests/reference, and how far our fits of them are from R's."""

from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd

import bias_stats as bs

REFERENCE = Path(__file__).parents[1] / "reference"
CASES = list(pd.read_csv(REFERENCE / "cases.csv", keep_default_na=False).itertuples(index=False))
ESTIMABLE = [case for case in CASES if case.status in ("ok", "singular")]


def case_name(case):
    return f"{case.case}, {case.family}, {case.method}"


def table(name):
    return pd.read_csv(REFERENCE / "inputs" / f"{name}.csv")


def expected(name, case=None):
    rows = pd.read_csv(REFERENCE / "expected" / f"{name}.csv")
    if case is None:
        return rows
    return rows[(rows[["case", "family", "method"]] == list(case[:3])).all(axis=1)]


@cache
def fitted(case, engine="native"):
    options = {"family": case.family, "reml": case.method == "REML", "by": case.by or None}
    return bs.glmm(case.formula, table(case.table), engine=engine, **options)


def r_names(rows, data):
    """R joins each factor's name to its level."""
    names = []
    for term, level in zip(rows["term"], rows["level"], strict=True):
        if term == "Intercept":
            names.append("(Intercept)")
            continue
        levels = iter(str(level).split(":"))
        is_number = pd.api.types.is_numeric_dtype
        names.append(
            ":".join(c if is_number(data[c]) else c + next(levels) for c in term.split(":"))
        )
    return names


def gaps(case, engine="native"):
    """The worst gap of each kind. Ratios are ours over R's."""
    result, theirs = fitted(case, engine), expected("coefficients", case)
    ours = result.table.dropna(subset="estimate")
    if r_names(ours, table(case.table)) != theirs["name"].tolist():
        raise AssertionError(f"{case_name(case)}: R estimates other coefficients")
    estimate, std_error, df = (
        (ours[column].to_numpy(), theirs[column].to_numpy())
        for column in ("estimate", "std_error", "df")
    )
    log_likelihood = expected("fits", case)["log_likelihood"].to_numpy()
    return {
        "estimate_gap_in_se": np.max(np.abs(estimate[0] - estimate[1]) / std_error[1]),
        "std_error_ratio": _furthest_from_one(std_error[0] / std_error[1]),
        "df_ratio": _furthest_from_one(df[0] / df[1]) if case.family == "gaussian" else np.nan,
        "log_likelihood_gap": np.max(
            np.abs(result.fits["log_likelihood"].to_numpy() - log_likelihood)
        ),
    }


def assert_agrees(case, engine="native"):
    found = gaps(case, engine)
    assert found["estimate_gap_in_se"] < 0.01, found
    assert abs(found["std_error_ratio"] - 1) < 0.01, found
    assert case.family != "gaussian" or abs(found["df_ratio"] - 1) < 0.01, found
    assert found["log_likelihood_gap"] < 0.01, found


def _furthest_from_one(ratios):
    return ratios[np.argmax(np.abs(ratios - 1))]
