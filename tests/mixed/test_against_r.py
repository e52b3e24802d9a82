"""Our fits against those that tests/reference/fit.R stored from lmerTest, glmmTMB and clmm."""

import numpy as np
import pandas as pd
import pytest

from mixed.r_cases import CASES, ESTIMABLE, assert_agrees, each, expected, fitted, r_name, table

each_estimable = each(ESTIMABLE)
PREDICTED = [case for case in CASES if (case.case, case.method) == ("crossed terms", "ML")]


@each(CASES)
def test_status(case):
    result = fitted(case)
    assert set(result.fits["status"]) == {case.status}
    assert result.table["estimate"].isna().all() == (case not in ESTIMABLE)
    assert ("separated" in set(result.table["status"])) == case.case.startswith("separated")


@each([case for case in ESTIMABLE if case.case.startswith("separated")])
def test_a_row_is_separated_where_r_runs_off(case):
    ours, theirs = fitted(case).table, expected("coefficients", case)
    endless = (theirs["estimate"].abs() > 10).tolist()
    assert (ours["status"] == "separated").tolist() == ours["estimate"].isna().tolist() == endless


@each_estimable
def test_estimates_errors_df_and_likelihood(case):
    assert_agrees(case)


@each_estimable
def test_rows_dispersion_and_variances(case):
    result, fits, variances = fitted(case), expected("fits", case), expected("variances", case)
    assert result.fits["n"].tolist() == fits["n"].tolist()
    np.testing.assert_allclose(
        1 / result.fits["dispersion"], 1 / fits["dispersion"], rtol=1e-3, atol=1e-6
    )

    # R calls the inner term of a/b "b:a".
    def keyed(questions, terms, effects, others, values):
        return {
            (question, frozenset(term.split(":")), *(r_name(n).replace(" ", "") for n in names)): v
            for question, term, *names, v in zip(
                questions, terms, effects, others, values, strict=True
            )
        }

    ours = pd.concat(
        [
            result.variances.assign(other_term="").rename(columns={"std_dev": "value"}),
            result.correlations.rename(columns={"correlation": "value"}),
        ]
    )
    questions = ours[case.by] if case.by else ["all"] * len(ours)
    theirs = variances.fillna({"other": ""})[["group", "term", "effect", "other", "value"]]
    assert keyed(
        questions, ours["group"], ours["term"], ours["other_term"], ours["value"]
    ) == pytest.approx(keyed(*theirs.to_numpy().T), rel=1e-3, abs=1e-3)


@each(PREDICTED)
def test_predicted_effects_and_fitted_values(case):
    result, data = fitted(case), table(case.table)
    theirs = expected("effects").query("family == @case.family").set_index("level")["estimate"]
    ours = result.random_effects().set_index("level")["estimate"]
    assert ours.to_dict() == pytest.approx(theirs.to_dict(), abs=1e-3)

    beta = expected("coefficients", case)["estimate"].to_numpy()
    columns = [data["gender"] == "m", data["gender"] == "x", data["style"] == "warm", data["x"]]
    eta = beta[0] + np.column_stack(columns) @ beta[1:]
    eta += data["person"].map(theirs) + data["item"].map(theirs)
    mean = eta if case.family == "gaussian" else 1 / (1 + np.exp(-eta))
    np.testing.assert_allclose(result.residuals()["fitted"], mean, atol=1e-3)


def test_predicted_slopes():
    [case] = [case for case in CASES if (case.case, case.family) == ("crossed slopes", "poisson")]
    ours, theirs = fitted(case).random_effects(), expected("slope_effects")
    ours = ours.set_index(["level", ours["term"].str.replace(" ", "")])["estimate"]
    theirs = theirs.set_index(["level", theirs["effect"].map(r_name)])["estimate"]
    assert ours.to_dict() == pytest.approx(theirs.to_dict(), abs=1e-3)
