"""Our fits against those that tests/reference/fit.R stored from lmerTest and glmmTMB."""

import numpy as np
import pytest

from mixed.r_cases import CASES, ESTIMABLE, assert_agrees, case_name, expected, fitted, table

each_estimable = pytest.mark.parametrize("case", ESTIMABLE, ids=case_name)
PREDICTED = [case for case in CASES if (case.case, case.method) == ("crossed terms", "ML")]


@pytest.mark.parametrize("case", CASES, ids=case_name)
def test_status(case):
    result = fitted(case)
    assert set(result.fits["status"]) == {case.status}
    assert result.table["estimate"].isna().all() == (case not in ESTIMABLE)


@each_estimable
def test_estimates_errors_df_and_likelihood(case):
    assert_agrees(case)


@each_estimable
def test_rows_dispersion_and_variances(case):
    result, fits, variances = fitted(case), expected("fits", case), expected("variances", case)
    assert result.fits["n"].tolist() == fits["n"].tolist()
    np.testing.assert_allclose(result.fits["dispersion"], fits["dispersion"], rtol=1e-3)

    # R calls the inner term of a/b "b:a".
    def by_term(questions, terms, values):
        keys = zip(questions, (frozenset(term.split(":")) for term in terms), strict=True)
        return dict(zip(keys, values, strict=True))

    ours = result.variances
    questions = ours[case.by] if case.by else ["all"] * len(ours)
    theirs = by_term(variances["group"], variances["term"], variances["std_dev"])
    assert by_term(questions, ours["group"], ours["std_dev"]) == pytest.approx(
        theirs, rel=1e-3, abs=1e-3
    )


@pytest.mark.parametrize(
    "case", [case for case in ESTIMABLE if len(expected("joint_tests", case))], ids=case_name
)
def test_joint_test(case):
    ours, theirs = fitted(case).joint_test("gender"), expected("joint_tests", case)
    assert set(ours["num_df"]) == {2}
    for column in ("statistic", "df", "p_value"):
        np.testing.assert_allclose(ours[column], theirs[column], rtol=0.01)


@pytest.mark.parametrize("case", PREDICTED, ids=case_name)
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
