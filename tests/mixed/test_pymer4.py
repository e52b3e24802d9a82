"""The lme4 engine, run for real."""

import os
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import bias_stats as bs
from bias_stats.analyses.glmm import pymer4
from mixed.r_cases import CASES, ESTIMABLE, assert_agrees, case_name, expected, fitted, table

pytestmark = pytest.mark.slow

LME4_CASES = [
    case
    for case in CASES
    if "|" in case.formula
    and (case.family == "gaussian" or (case.family, case.method) == ("binomial", "ML"))
]
SLOPE = "score ~ gender + x + (1 | person) + (1 + x | item)"


@pytest.fixture(scope="module")
def r():
    try:
        pymer4.load_r()
    except bs.InputError as error:
        give_up = pytest.fail if os.environ.get("CI") else pytest.skip
        give_up(f"R is missing; .ci/install-r installs it. {str(error).splitlines()[-1]}")


@pytest.mark.parametrize("case", LME4_CASES, ids=case_name)
def test_both_engines_give_the_same_result(r, case):
    lme4, native = fitted(case, "pymer4"), fitted(case)
    assert type(lme4) is type(native)
    assert lme4.notes == native.notes
    labels = ["term", "level", "reference", "n", "status"]
    pd.testing.assert_frame_equal(lme4.table[labels], native.table[labels])
    pd.testing.assert_frame_equal(lme4.variances, native.variances, rtol=1e-3, atol=1e-3)
    if (case.status, case.family) == ("singular", "binomial"):
        # Here glmer's own standard errors are 1.4 % below glmmTMB's and ours: see fit.R.
        theirs = expected("singular_glmer")["std_error"]
        np.testing.assert_allclose(lme4.table["std_error"], theirs, rtol=1e-3)
    elif case in ESTIMABLE:
        assert_agrees(case, "pymer4")
    if case in ESTIMABLE:
        np.testing.assert_allclose(
            lme4.fits["log_likelihood"], native.fits["log_likelihood"], atol=0.01
        )
        gap = (lme4.table["estimate"] - native.table["estimate"]) / native.table["std_error"]
        assert gap.abs().max() < 0.01


@pytest.mark.parametrize(
    "case", [c for c in LME4_CASES if c.case == "crossed terms"], ids=case_name
)
def test_both_engines_give_the_same_checks(r, case):
    lme4, native = fitted(case, "pymer4"), fitted(case)
    pd.testing.assert_frame_equal(lme4.joint_test(), native.joint_test(), rtol=0.01)
    pd.testing.assert_frame_equal(lme4.random_effects(), native.random_effects(), atol=1e-3)
    pd.testing.assert_series_equal(
        lme4.residuals()["fitted"], native.residuals()["fitted"], atol=1e-3
    )


def test_a_random_slope_matches_lmertest(r):
    data = table("crossed").rename(columns={"x": "stop('x')"})
    result = bs.glmm(SLOPE.replace("x", "`stop('x')`"), data, engine="pymer4")
    theirs = expected("slope_coefficients")
    assert (
        (result.table["estimate"] - theirs["estimate"]).abs() < 0.01 * theirs["std_error"]
    ).all()
    np.testing.assert_allclose(
        result.table[["std_error", "df"]], theirs[["std_error", "df"]], rtol=0.01
    )
    assert result.variances["term"].tolist() == ["Intercept", "Intercept", "stop('x')"]
    spreads = [
        *result.variances["std_dev"],
        *result.correlations["correlation"],
        *result.fits["dispersion"],
    ]
    np.testing.assert_allclose(spreads, expected("slope_variances")["sdcor"], atol=1e-3)


def test_a_double_bar_has_no_correlation(r):
    result = bs.glmm(SLOPE.replace("x |", "x ||"), table("crossed"), engine="pymer4")
    assert (result.variances["std_dev"] > 0).tolist() == [True] * 3
    assert result.correlations.empty


def test_an_error_in_lme4_stops_no_other_fit(r):
    data = table("crossed")
    stacked = pd.concat([data.assign(size="all"), data.drop_duplicates("item").assign(size="few")])
    result = bs.glmm("score ~ x + (1 + x | item)", stacked, by="size", engine="pymer4")
    assert result.fits["status"].tolist() == ["ok", "not_estimable"]
    assert "number of observations" in result.notes[-1]


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("probability ~ (1 | item)", {"family": "beta"}, "no beta family"),
        ("yes ~ (1 | item)", {"family": "binomial", "reml": True}, "no REML"),
        ("score ~ x", {}, "needs a random term"),
    ],
)
def test_what_lme4_cannot_fit_is_sent_to_the_native_engine(formula, options, message):
    with pytest.raises(bs.InputError, match=f"{message}.*native"):
        bs.glmm(formula, table("crossed"), engine="pymer4", **options)


def test_without_r_it_says_how_to_install_it(tmp_path):
    code = """
import pandas as pd, bias_stats as bs
try:
    bs.glmm("y ~ (1 | g)", pd.DataFrame({"y": [1, 2], "g": [1, 2]}), engine="pymer4")
except bs.InputError as error:
    print(error)
"""
    no_r = os.environ | {"R_HOME": str(tmp_path), "PATH": str(tmp_path)}
    done = subprocess.run([sys.executable, "-c", code], env=no_r, capture_output=True, text=True)
    assert "conda install" in done.stdout and "r-lme4" in done.stdout
