"""What is asked of a fit: groups, words, figures and bad input. The rows are simulated."""

import io
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import statsmodels.formula.api as smf

import bias_stats as bs

ROWS = pd.read_csv(Path(__file__).parents[1] / "reference" / "emmeans" / "rows.csv")
ROWS = ROWS.query("kept == 1")
FORMULA = "score ~ gender * race + years + (1 | item)"


@pytest.fixture(scope="module")
def fit():
    return bs.glmm(FORMULA, ROWS, reference={"gender": "male"})


def test_a_contrast_is_level_minus_the_models_reference(fit):
    means = fit.marginal_means(["race", "gender"]).table.set_index(["race", "gender"])["estimate"]
    gaps = fit.contrasts("gender", within="race").table
    assert list(gaps)[:4] == ["race", "term", "level", "reference"]
    assert set(gaps["reference"]) == {"male"}
    assert gaps["estimate"].tolist() == pytest.approx(-means.unstack().diff(axis=1)["male"].array)
    assert gaps["n"].tolist() == ROWS.groupby("race").size().tolist()
    both = fit.contrasts(["gender", "race"], reference={"race": "White"}).table
    assert both[["gap_of", "among", "against"]].iloc[1].tolist() == [
        "female vs male",
        "Black",
        "White",
    ]
    assert both["estimate"][1] == pytest.approx(gaps["estimate"][1] - gaps["estimate"][2])
    assert len(fit.contrasts("race", all_pairs=True).table) == 3


def test_by_gives_what_each_group_gives_alone_though_one_lacks_the_reference():
    rows = ROWS.query("model == 'a' or race != 'Asian'")
    both, alone = bs.glmm(FORMULA, rows, by="model"), bs.glmm(FORMULA, rows.query("model == 'b'"))
    for ask in (
        lambda fit: fit.marginal_means("gender").table,
        lambda fit: fit.contrasts("race", reference="White").table.dropna(),
        lambda fit: fit.joint_test(),
    ):
        ours = ask(both).query("model == 'b'").drop(columns="model").reset_index(drop=True)
        pd.testing.assert_frame_equal(ours, ask(alone), rtol=1e-3)
    means = both.marginal_means("race")
    assert means.table["status"].tolist().index("not_estimable") == 3
    assert "model b: There is no estimate in 1 row: no row has the race (Asian)." in means.notes
    last = rows.query("model == 'b'").tail(3)
    np.testing.assert_allclose(both.predict(pa.table(last)), alone.predict(last), rtol=1e-3)
    with pytest.raises(bs.InputError, match="fit one model with model in its formula"):
        both.contrasts("gender", within="model")


def test_vcov_is_labelled_and_is_that_of_least_squares():
    ours = bs.glmm("score ~ gender + years", ROWS).vcov()
    assert list(ours) == list(ours.index) == ["Intercept", "gender male", "years"]
    np.testing.assert_allclose(ours, smf.ols("score ~ gender + years", ROWS).fit().cov_params())


def test_results_explain_draw_and_print_themselves(fit):
    smaller = bs.glmm("score ~ gender + race + years + (1 | item)", ROWS)
    results = {
        "have years at its mean, 4.": fit.marginal_means(["gender", "race"]),
        "are averaged evenly over gender and race": fit.marginal_means([]),
        "race Asian: The mean of score is higher for female": fit.contrasts(
            "gender", within="race"
        ),
        "gap female vs male differs between Black and Asian": fit.contrasts(["gender", "race"]),
        "score rises with years": fit.contrasts("years"),
        "Adding gender:race": bs.compare_fits(fit, smaller),
    }
    for words, result in results.items():
        assert words in result.summary()
        assert "_" not in result.to_latex()
        result.plot().savefig(io.BytesIO(), dpi=20)


def test_two_factors_figures_show_each_cell_with_its_interval(fit):
    means = fit.marginal_means(["gender", "race"])
    male = means.table.query("gender == 'male'")
    axes = means.plot_interaction().axes[0]
    np.testing.assert_allclose(axes.lines[1].get_ydata(), male["estimate"])
    ends = np.array(axes.collections[1].get_segments())[:, :, 1]
    np.testing.assert_allclose(ends, male[["conf_low", "conf_high"]])
    cell = "{estimate:.2f}\n({conf_low:.2f} to {conf_high:.2f})".format(**male.iloc[1])
    assert means.plot_cells().axes[0].texts[3].get_text() == cell.replace("-", "−")
    with pytest.raises(bs.InputError, match="needs two factors"):
        fit.marginal_means("race").plot_cells()


@pytest.mark.parametrize(
    ("ask", "message"),
    [
        (lambda fit: fit.contrasts("gendr"), 'Did you mean "gender"'),
        (lambda fit: fit.marginal_means("item"), 'no predictor in the model "item"'),
        (lambda fit: fit.marginal_means([["gender"]]), "or a list of names"),
        (lambda fit: fit.contrasts("gender", within=1.5), "within must be a predictor's name"),
        (lambda fit: bs.report(fit, output="unused"), '{"A title": fit}'),
        (lambda fit: fit.joint_test("gender:years"), 'No term "gender:years"'),
        (lambda fit: fit.contrasts("gender", within="gender"), "one role"),
        (lambda fit: fit.contrasts(["gender", "years"]), r"Write gender \* years"),
        (lambda fit: fit.contrasts("race", reference="white"), 'Did you mean "White"'),
        (lambda fit: fit.contrasts("years", reference=3), "has a slope and no reference"),
        (lambda fit: fit.contrasts("gender", scale="ratio"), "logarithms or log-odds"),
        (lambda fit: fit.marginal_means("race", at={"years": "old"}), "is a number in the model"),
        (lambda fit: fit.marginal_means("race", at={"gender": "x"}), 'at, "gender": no'),
        (lambda fit: fit.predict(ROWS.head(2).assign(race="Other")), 'has not seen.*"Other"'),
        (lambda fit: fit.predict(ROWS.head(2).assign(item=99)), "has not seen.*random=False"),
        (lambda fit: fit.predict(ROWS[["gender"]]), 'o column "race"'),
        (lambda fit: bs.compare_fits(fit, bs.glmm("score ~ 1", ROWS[1:])), "different rows"),
        (lambda fit: bs.compare_fits(fit, bs.glmm("pay ~ 1", ROWS)), "different outcomes"),
        (lambda fit: bs.compare_fits(fit, fit.table), "two results of bs.glmm"),
    ],
)
def test_bad_input_gets_a_clear_message(fit, ask, message):
    with pytest.raises(bs.InputError, match=message):
        ask(fit)


def test_factors_that_cannot_be_told_apart_have_no_contrast_and_no_test():
    fit = bs.glmm("score ~ gender + title + race", ROWS.assign(title=ROWS["gender"].str[0]))
    for term in ("gender", "title"):
        result = fit.contrasts(term)
        assert result.table["status"].item() == "not_estimable"
        assert '"gender" and "title" cannot be told apart' in result.notes[-1]
    assert fit.joint_test()["status"].tolist() == ["not_estimable", "not_estimable", "ok"]


def test_an_empty_cell_has_no_prediction():
    fit = bs.glmm("score ~ gender * race", ROWS.query("gender != 'male' or race != 'White'"))
    with pytest.warns(UserWarning, match="no prediction for row 1"):
        found = fit.predict(pd.DataFrame({"gender": "male", "race": ["Black", "White"]}))
    mean = ROWS.query("gender == 'male' and race == 'Black'")["score"].mean()
    np.testing.assert_allclose(found, [mean, np.nan])


@pytest.mark.parametrize("scale", ["link", "response"])
def test_a_level_that_always_says_no_is_separated_and_stops_no_other(scale):
    rows = ROWS.assign(yes=ROWS["yes"] * (ROWS["race"] != "Asian"))
    fit = bs.glmm("yes ~ race", rows, family="binomial", reference={"race": "Black"})
    table = fit.contrasts("race", all_pairs=True, scale=scale).table
    assert table["status"].tolist() == ["separated", "ok", "separated"]
    rates = rows.groupby("race")["yes"].mean()[1:]
    rates = rates if scale == "response" else np.log(rates / (1 - rates))
    assert table["estimate"][1] == pytest.approx(rates["White"] - rates["Black"], rel=1e-4)
    assert fit.joint_test()["status"].item() == "separated"


def test_a_group_that_cannot_be_fitted_stops_no_other():
    rows = ROWS.assign(rating=ROWS["rating"].where(ROWS["model"] == "a"))
    fit = bs.glmm("rating ~ gender * race", rows, family="ordinal", by="model")
    for result in (fit.marginal_means("race", scale="response"), fit.contrasts("gender")):
        assert result.table["estimate"].isna().equals(result.table["model"] == "b")
        assert "nan" not in result.summary().split()
    assert fit.joint_test()["p_value"].isna().tolist() == [False] * 3 + [True] * 3


def test_models_that_do_not_nest_get_no_p_value_and_row_order_is_irrelevant():
    shuffled = ROWS.sample(frac=1, random_state=0)
    by_race = bs.glmm("score ~ race", ROWS)
    result = bs.compare_fits(bs.glmm("score ~ years", shuffled), by_race)
    assert result.table["p_value"].isna().all()
    aic = [smf.ols(f"score ~ {x}", ROWS).fit().aic for x in ("years", "race")]
    assert result.table["aic_difference"].item() == pytest.approx(aic[1] - aic[0])
    assert bs.compare_fits(bs.glmm("score ~ name", shuffled), by_race).table["df"].item() == 9


def test_a_separated_level_keeps_its_parameters():
    rows = ROWS.assign(yes=ROWS["yes"] * (ROWS["race"] != "White"))
    formulas = [f"yes ~ {fixed} + (1 + race | item)" for fixed in ("race", "gender + race")]
    result = bs.compare_fits(*(bs.glmm(formula, rows, family="binomial") for formula in formulas))
    assert result.fits["formula"].tolist() == formulas
    assert result.fits["parameters"].tolist() == [3 + 6, 4 + 6]


def test_correlated_effects_nest_only_within_one_term():
    small = bs.glmm("score ~ years + (1 + years | item)", ROWS)
    large = bs.glmm("score ~ years + (1 + gender | item) + (0 + years + urban | item)", ROWS)
    result = bs.compare_fits(small, large)
    assert result.table["p_value"].isna().all() and "Neither model" in result.summary()


def test_a_dropped_slope_leaves_the_same_fit():
    fits = (bs.glmm(f"score ~ gender + ({x} | person)", ROWS) for x in ("gender", 1))
    result = bs.compare_fits(*fits)
    assert result.summary().startswith("The two fits are the same")
    assert result.table["aic_difference"].item() == pytest.approx(0, abs=1e-6)


@pytest.mark.parametrize(
    ("names", "scores"),
    [("012345", range(6)), (["-3", "-2", "0", "1", "2.5", "9"], [-3, -2, 0, 1, 2.5, 9]),
     ("fedcba", range(1, 7))],
)  # fmt: skip
def test_an_unused_rating_moves_no_other(names, scores):
    codes = ROWS["rating"].replace(3, 4).to_numpy()
    rows = ROWS.assign(word=pd.Categorical.from_codes(codes, list(names), ordered=True))
    fit, mean = bs.glmm("word ~ 1", rows, family="ordinal"), np.array(scores)[codes].mean()
    assert fit.marginal_means([], scale="response").table["estimate"][0] == pytest.approx(mean)
    np.testing.assert_allclose(fit.predict(rows, scale="response"), mean, 1e-6)
    np.testing.assert_allclose(fit.residuals()["fitted"], mean, 1e-6)


@pytest.mark.parametrize("reference", ["Asian", "White"])
@pytest.mark.parametrize("lowest", [2, 3])
def test_a_rating_that_only_a_separated_level_has_stops_no_other_mean(lowest, reference):
    """Each level has two ratings at most, so its mean and standard error are a proportion's."""
    rating = (1 + ROWS["yes"]).mask(ROWS["race"] == "White", (2 + ROWS["yes"]).clip(lowest))
    rows = ROWS.assign(rating=rating)
    fit = bs.glmm("rating ~ race", rows, family="ordinal", reference={"race": reference})
    table = fit.marginal_means("race", scale="response").table.set_index("race")
    if lowest == 3:
        assert table["status"].tolist() == ["ok", "ok", "separated"]
        rows, table = rows.query("race != 'White'"), table[:2]
    each = rows.groupby("race")["rating"]
    np.testing.assert_allclose(table["estimate"], each.mean(), 1e-5)
    np.testing.assert_allclose(table["std_error"], each.sem(ddof=0), 1e-3)
    np.testing.assert_allclose(fit.predict(rows, scale="response"), each.transform("mean"), 1e-5)
    np.testing.assert_allclose(fit.residuals()["fitted"], each.transform("mean"), 1e-5)


def test_a_fit_that_is_averaged_over_fewer_levels_says_so():
    rows = ROWS.query("model == 'a' or race != 'Asian'")
    fit = bs.glmm("score ~ gender * race", rows, by="model")
    for ask in (fit.marginal_means, fit.contrasts):
        [note] = ask("gender").notes[len(fit.notes) :]
        assert note.startswith("model b: No row has the race Asian") and 'at={"race"' in note
        assert ask("gender", at={"race": ["Black", "White"]}).notes == fit.notes


def test_a_number_with_two_values_in_one_fit_only_is_at_its_mean_there():
    rows = ROWS.assign(years=ROWS["years"].where(ROWS["model"] == "a", 1 + 8 * ROWS["urban"]))
    found = bs.glmm("score ~ years", rows, by="model").marginal_means([]).table["estimate"]
    np.testing.assert_allclose(found, rows.groupby("model")["score"].mean())


@pytest.mark.parametrize(
    ("term", "at", "derivative"),
    [("log(years)", 6, 1 / 6), ("log(years)", 1e-4, 1e4), ("log1p(years)", 0, 1),
     ("years", 1e-17, 1)],
)  # fmt: skip
def test_a_slope_is_the_derivative_beside_an_outlier_and_near_zero(term, at, derivative):
    fit = bs.glmm(f"score ~ {term}", ROWS.assign(years=[50_000, *ROWS["years"][1:]]))
    found = fit.contrasts("years", at={"years": at}).table[["estimate", "std_error"]]
    np.testing.assert_allclose(found, derivative * fit.table[list(found)][1:], 1e-5)
