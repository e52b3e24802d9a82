"""The lme4 engine, run for real."""

import os
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import bias_stats as bs
from bias_stats.analyses.glmm import pymer4
from mixed.r_cases import (
    CASES,
    ESTIMABLE,
    REFERENCE,
    assert_agrees,
    case_name,
    expected,
    fitted,
    table,
)

pytestmark = pytest.mark.slow

NEWER = (
    "crossed slopes",
    "offset",
    "weights",
    "separated level",
    "separated reference",
    "two bars",
)
LME4_CASES = [
    case
    for case in CASES
    if "|" in case.formula
    and (
        case.family == "gaussian"
        or (case.family in ("binomial", "poisson") and case.method == "ML")
    )
    and (case.table in ("crossed", "questions", "flat") or case.case in NEWER)
]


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
    pd.testing.assert_frame_equal(lme4.correlations, native.correlations, atol=3e-3)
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
    "case", [c for c in LME4_CASES if c.case in ("crossed terms", "crossed slopes")], ids=case_name
)
def test_both_engines_give_the_same_checks(r, case):
    lme4, native = fitted(case, "pymer4"), fitted(case)
    pd.testing.assert_frame_equal(lme4.joint_test(), native.joint_test(), rtol=0.01)
    term = native.joint_test()["term"][0]
    gaps = (fit.contrasts(term, scale="response").table for fit in (lme4, native))
    pd.testing.assert_frame_equal(*gaps, rtol=0.01, atol=1e-3)
    pd.testing.assert_series_equal(
        *(fit.predict(table(case.table)) for fit in (lme4, native)), atol=3e-3
    )
    pd.testing.assert_frame_equal(lme4.random_effects(), native.random_effects(), atol=1e-3)
    pd.testing.assert_series_equal(
        lme4.residuals()["fitted"], native.residuals()["fitted"], atol=1e-3
    )


def test_no_name_reaches_r(r):
    data = table("crossed").rename(columns={"x": "stop('x')"})
    result = bs.glmm("score ~ (1 + `stop('x')` | item)", data, engine="pymer4")
    assert result.variances["term"].tolist() == ["Intercept", "stop('x')"]


def test_the_negative_binomial_is_glmer_nbs(r):
    formula = "hedges ~ style + x + offset(log(words)) + (1 | item)"
    result = bs.glmm(formula, table("slopes"), family="negative_binomial", engine="pymer4")
    in_r = pymer4.load_r()[1].r(f"""function(path) {{
        model <- lme4::glmer.nb({formula}, read.csv(path))
        c(coef(summary(model))[, 1:2], lme4::getME(model, "glmer.nb.theta"))
    }}""")(str(REFERENCE / "inputs" / "slopes.csv"))
    ours = [*result.table["estimate"], *result.table["std_error"], *result.fits["dispersion"]]
    np.testing.assert_allclose(ours, in_r, rtol=0.01)


def test_an_error_in_lme4_stops_no_other_fit(r):
    data = table("crossed")
    # One item's three rows tell the effects apart, but lme4 wants more rows than effects in all.
    most = 1 + 2 * (data["item"] == data["item"].iloc[0])
    few = data[data.groupby("item").cumcount() < most].assign(size="few")
    stacked = pd.concat([data.assign(size="all"), few])
    formula = "score ~ x + (0 + x + salary | item)"
    result = bs.glmm(formula, stacked, by="size", engine="pymer4")
    assert result.fits["status"].isin(["ok", "singular"]).tolist() == [True, False]
    assert "number of observations" in result.notes[-1]


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("probability ~ (1 | item)", {"family": "beta"}, "no beta family"),
        ("total ~ (1 | item)", {"family": "ordinal"}, "no ordinal family"),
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
