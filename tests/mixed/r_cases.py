"""The models of tests/reference, and how far our fits of them are from R's."""

import os
import re
import shutil
import subprocess
import tempfile
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import bias_stats as bs

REFERENCE = Path(__file__).parents[1] / "reference"
CASES = list(pd.read_csv(REFERENCE / "cases.csv", keep_default_na=False).itertuples(index=False))
ESTIMABLE = [case for case in CASES if case.status in ("ok", "singular")]


def case_name(case):
    return f"{case.case}, {case.family}, {case.method}"


def is_simulated(name):
    return (REFERENCE / "inputs" / f"{name}.csv").exists()


def each(cases):
    """R's own example data comes from R, which makes a test slow."""
    marked = [
        pytest.param(case, marks=() if is_simulated(case.table) else pytest.mark.slow)
        for case in cases
    ]
    return pytest.mark.parametrize("case", marked, ids=case_name)


def table(name):
    if is_simulated(name):
        return pd.read_csv(REFERENCE / "inputs" / f"{name}.csv")
    return _examples()[name].copy()


@cache
def _examples():
    rscript = shutil.which(f"{os.environ.get('R_HOME')}/bin/Rscript") or shutil.which("Rscript")
    if rscript is None:
        give_up = pytest.fail if os.environ.get("CI") else pytest.skip
        give_up("R is missing; .ci/install-r installs it.")
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run([rscript, REFERENCE / "examples.R", folder], check=True)
        return {path.stem: pd.read_csv(path) for path in Path(folder).iterdir()}


def expected(name, case=None):
    rows = _stored(name).copy()
    if case is None:
        return rows
    return rows[(rows[["case", "family", "method"]] == list(case[:3])).all(axis=1)]


@cache
def _stored(name):
    return pd.read_csv(REFERENCE / "expected" / f"{name}.csv")


@cache
def fitted(case, engine="native"):
    options = {"family": case.family, "reml": case.method == "REML", "by": case.by or None}
    options["weights"] = case.weights or None
    return bs.glmm(case.formula, table(case.table), engine=engine, **options)


def _is_named(term, level, theirs):
    """R joins each factor's name to its level."""
    if term == "Threshold":
        return level == theirs
    parts, names = r_name(theirs).split(":"), term.split(":")
    levels = [part.removeprefix(name) for part, name in zip(parts, names, strict=True)]
    return all(map(str.startswith, parts, names)) and ":".join(filter(None, levels)) == (
        "" if pd.isna(level) else str(level)
    )


def r_name(name):
    return re.sub(r"factor\((\w+)\)", r"\1", name).replace("(Intercept)", "Intercept")


def gaps(case, engine="native"):
    """The worst gap of each kind. Ratios are ours over R's."""
    result, theirs = fitted(case, engine), expected("coefficients", case)
    ours = result.table[result.table["status"] != "not_estimable"]
    if not all(map(_is_named, ours["term"], ours["level"], theirs["name"])) or len(ours) != len(
        theirs
    ):
        raise AssertionError(f"{case_name(case)}: R estimates other coefficients")
    is_finite = (ours["status"] != "separated").to_numpy()
    ours, theirs = ours[is_finite], theirs[is_finite]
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
