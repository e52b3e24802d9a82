"""Means, contrasts, joint tests, comparisons and predictions, against R's on simulated rows."""

import json
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import bias_stats as bs

REFERENCE = Path(__file__).parents[1] / "reference" / "emmeans"
ROWS = pd.read_csv(REFERENCE / "rows.csv")
DESIGNS = {"balanced": ROWS, "unbalanced": ROWS.query("kept == 1")}
DESIGNS["empty"] = DESIGNS["unbalanced"].query("gender != 'male' or race != 'White'")
MODEL, QUESTION = ["formula", "family", "design"], ["ask", "terms", "within", "at", "scale"]
EXPECTED = pd.read_csv(REFERENCE / "expected.csv").fillna(dict.fromkeys(QUESTION, ""))
MODELS = dict(list(EXPECTED.groupby(MODEL, sort=False)))


@cache
def fitted(formula, family="gaussian", design="unbalanced", **options):
    return bs.glmm(formula, DESIGNS[design], family=family, **options)


def asked(fit, ask, terms, within, at, scale):
    options = {"at": json.loads(at or "{}"), "scale": scale}
    if ask == "means":
        return fit.marginal_means(terms.split(), **options).table
    return fit.contrasts(terms.split(), within=within.split(), **options).table


def check(fit, expected):
    for question, theirs in expected.groupby(QUESTION, sort=False):
        if question[0] == "joint":
            check_joint(fit.joint_test(), theirs)
            continue
        ours = asked(fit, *question)
        known = theirs["estimate"].notna().to_numpy()
        assert ours["status"].eq("not_estimable").tolist() == list(~known), question
        ours, theirs = ours[known], theirs[known]
        for column in ("estimate", "conf_low", "conf_high"):
            # Within 1 % of itself or, if it is close to zero, of its standard error.
            size = np.maximum(theirs[column].abs(), theirs["std_error"]).to_numpy()
            assert (abs(ours[column].to_numpy() - theirs[column]) <= 0.01 * size).all(), question
        for column in ("std_error", "df"):
            np.testing.assert_allclose(ours[column], theirs[column], 0.01, err_msg=str(question))
        if "p_value" in ours:
            z = (stats.norm.isf(table["p_value"] / 2) for table in (ours, theirs))
            np.testing.assert_allclose(*z, rtol=0.01, atol=0.005, err_msg=str(question))


def check_joint(ours, theirs):
    ours, theirs = (
        table.set_index(table["term"].map(lambda term: ":".join(sorted(term.split(":")))))
        for table in (ours.query("num_df > 0"), theirs)
    )
    assert sorted(ours.index) == sorted(theirs.index)
    ours = ours.loc[theirs.index]
    assert ours["num_df"].tolist() == theirs["num_df"].tolist()
    # emmeans rounds F to three decimals.
    np.testing.assert_allclose(ours["statistic"], theirs["estimate"], rtol=0.01, atol=0.001)
    np.testing.assert_allclose(ours["df"], theirs["df"], rtol=0.01)
    z = (stats.norm.isf(table["p_value"] / 2) for table in (ours, theirs))
    np.testing.assert_allclose(*z, rtol=0.01, atol=0.005)


@pytest.mark.parametrize("model", MODELS, ids=", ".join)
def test_every_answer_is_within_one_per_cent_of_emmeans(model):
    check(fitted(*model), MODELS[model])


@pytest.mark.parametrize("model", [m for m in MODELS if m[2] == "empty"][:1] + list(MODELS)[1:2])
def test_the_joint_test_does_not_change_with_the_reference(model):
    reference = {"gender": "male", "race": "White"}
    other = bs.glmm(model[0], DESIGNS[model[2]], reference=reference).joint_test()
    pd.testing.assert_frame_equal(other, fitted(*model).joint_test(), rtol=1e-3)


@pytest.mark.parametrize("row", pd.read_csv(REFERENCE / "anova.csv").to_dict("records"))
def test_a_comparison_is_that_of_anova(row):
    result = bs.compare_fits(*(fitted(row[size], row["family"]) for size in ("large", "small")))
    ours = result.table.iloc[0]
    assert (ours["level"], ours["reference"]) == (row["large"], row["small"])
    assert ours["statistic"] == pytest.approx(row["statistic"], rel=0.01)
    assert ours["p_value"] == pytest.approx(row["p_value"], rel=0.01)
    assert result.fits["aic"].tolist() == pytest.approx([row["aic_small"], row["aic_large"]], 1e-4)


def test_predictions_are_those_of_r():
    new, theirs = ROWS.iloc[::19], pd.read_csv(REFERENCE / "predictions.csv")
    fit = fitted("score ~ gender * race + scale(years) + (1 + gender | item) + (1 | person)")
    counts = fitted("count ~ gender + offset(log(words)) + (1 | item)", "poisson")
    np.testing.assert_allclose(fit.predict(new), theirs["score"], atol=0.002)
    np.testing.assert_allclose(fit.predict(new, random=False), theirs["typical"], atol=0.002)
    np.testing.assert_allclose(counts.predict(new, scale="response"), theirs["count"], rtol=0.002)
    typical = fit.predict(new.drop(columns=["item", "person"]))
    pd.testing.assert_series_equal(typical, fit.predict(new, random=False))
    assert typical.index.equals(new.index)
