"""Counts, ratings, weights, offsets and separation."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy import special, stats

import bias_stats as bs
from mixed.r_cases import table

RIGHT = "gender + x + (1 | person) + (1 | item)"
NUMBERS = ["estimate", "std_error"]
WORDS = ["poor", "fair", "good", "great", "best"]


@pytest.fixture
def data():
    return table("slopes")


def test_two_poisson_counts_give_their_rate_ratio():
    data = pd.DataFrame({"arm": ["a", "b"], "events": [20, 45], "years": [100, 150]})
    result = bs.glmm("events ~ arm + offset(log(years))", data, family="poisson")
    assert result.table[NUMBERS].iloc[1].tolist() == approx(
        [np.log(1.5), np.sqrt(1 / 20 + 1 / 45)], rel=1e-3
    )
    assert "+0.41 log rate ratio" in result.summary()


def test_counts_without_overdispersion_get_the_poisson_fit(data):
    formula = "steady ~ x + (1 | item)"
    result, poisson = (bs.glmm(formula, data, family=f) for f in ("negative_binomial", "poisson"))
    assert result.fits[["status", "dispersion"]].iloc[0].tolist() == ["singular", np.inf]
    np.testing.assert_allclose(result.table[NUMBERS], poisson.table[NUMBERS], rtol=1e-4)
    np.testing.assert_allclose(result.residuals(), poisson.residuals(), atol=1e-4)
    assert "this is the Poisson fit" in result.notes[0]


def test_a_rating_with_two_levels_is_the_binomial_model(data):
    ordinal, binomial = (bs.glmm(f"yes ~ {RIGHT}", data, family=f) for f in ("ordinal", "binomial"))
    assert ordinal.table[["term", "level"]].iloc[0].tolist() == ["Threshold", "0|1"]
    np.testing.assert_allclose(
        ordinal.table["statistic"] * [-1, 1, 1, 1], binomial.table["statistic"], rtol=1e-4
    )
    np.testing.assert_allclose(ordinal.residuals(), binomial.residuals(), atol=1e-4)


def test_thresholds_alone_are_the_cumulative_shares(data):
    result = bs.glmm("rating ~ 1", data, family="ordinal")
    shares = [(data["rating"] <= rating).mean() for rating in range(1, 5)]
    np.testing.assert_allclose(result.table["estimate"], special.logit(shares), atol=1e-6)
    np.testing.assert_allclose(result.residuals()["fitted"], data["rating"].mean(), rtol=1e-6)
    assert "Threshold 1|2" in result.summary()


def test_ordered_words_and_any_whole_numbers_are_the_same_rating(data):
    expected = bs.glmm(f"rating ~ {RIGHT}", data, family="ordinal").table
    words = pd.Categorical.from_codes(data["rating"] - 1, [*WORDS, "unused"], ordered=True)
    for rating, first in ((words, "poor|fair"), (data["rating"] ** 2 - 3.0, "-2|1")):
        found = bs.glmm(f"rating ~ {RIGHT}", data.assign(rating=rating), family="ordinal").table
        assert found["level"][0] == first
        np.testing.assert_allclose(found[NUMBERS], expected[NUMBERS])
    assert expected["p_adjusted"].isna().tolist() == [True] * 4 + [False] * 3
    turned = bs.glmm(f"I(-rating) ~ {RIGHT}", data, family="ordinal").table
    np.testing.assert_allclose(turned["estimate"][4:], -expected["estimate"][4:], rtol=1e-4)


def test_groups_that_lack_a_rating(data):
    parts = {f"no {rating}": data[data["rating"] != rating] for rating in (1, 3, 5)}
    parts["only 2"] = data[data["rating"] == 2]
    stacked = pd.concat(rows.assign(part=name) for name, rows in parts.items())
    result = bs.glmm(f"rating ~ {RIGHT}", stacked, family="ordinal", by="part")
    assert result.fits["status"].tolist()[-1] == "constant"
    places = {"no 1": [None, 0, 1, 2], "no 3": [0, 1, 1, 2], "no 5": [0, 1, 2, None]}
    for name, thresholds in places.items():
        alone = bs.glmm(f"rating ~ {RIGHT}", parts[name], family="ordinal")
        expected = alone.table["estimate"].reindex([*thresholds, 3, 4, 5])
        np.testing.assert_allclose(result.table.query("part == @name")["estimate"], expected)
        np.testing.assert_allclose(result.residuals(name), alone.residuals())
    assert any("no row has the rating 3" in note for note in result.notes)


@pytest.mark.parametrize(
    ("family", "outcome"),
    [
        ("binomial", "yes"),
        ("beta", "probability"),
        ("negative_binomial", "hedges"),
        ("ordinal", "rating"),
    ],
)
def test_a_weight_is_so_many_copies_of_its_row(data, family, outcome):
    data["weight"] -= 1
    formula, copies = f"{outcome} ~ x + (1 + x | item)", data.loc[data.index.repeat(data["weight"])]
    weighted = bs.glmm(formula, data, family=family, weights="weight")
    repeated = bs.glmm(formula, copies, family=family)
    np.testing.assert_allclose(weighted.table[NUMBERS], repeated.table[NUMBERS], rtol=1e-3)
    assert weighted.fits["log_likelihood"][0] == approx(repeated.fits["log_likelihood"][0])
    assert f"Left out {(data['weight'] == 0).sum()} rows" in weighted.notes[0]


def test_the_unit_of_gaussian_weights_is_irrelevant(data):
    one, other = (
        bs.glmm(f"score ~ {RIGHT}", data.eval(f"w = weight * {unit}"), weights="w")
        for unit in (1, 1e8)
    )
    pd.testing.assert_frame_equal(one.table, other.table, rtol=1e-6)
    pd.testing.assert_frame_equal(one.variances, other.variances)
    pd.testing.assert_frame_equal(one.residuals(), other.residuals())


@pytest.mark.parametrize("family", ["poisson", "negative_binomial", "ordinal"])
def test_residuals_are_normal_under_the_right_model_only(family):
    rng, n = np.random.default_rng(0), 6000
    data = pd.DataFrame({"x": rng.normal(size=n), "item": rng.integers(10, size=n)})

    def p_of_normality(eta):
        draws = {
            "poisson": rng.poisson(np.exp(eta)),
            "negative_binomial": rng.negative_binomial(4, 4 / (4 + np.exp(eta))),
            "ordinal": np.digitize(4 * eta + rng.logistic(size=n), np.arange(-4, 14)),
        }
        result = bs.glmm("y ~ x + (1 | item)", data.assign(y=draws[family]), family=family)
        return stats.kstest(result.residuals()["residual"], "norm").pvalue

    eta = 1 + 0.5 * data["x"] + rng.normal(0, 0.5, 10)[data["item"]]
    assert p_of_normality(eta) > 0.001
    assert p_of_normality(eta + 4 * (rng.random(n) < 0.1)) < 0.001


@pytest.mark.parametrize(
    ("family", "outcome"),
    [
        ("binomial", "yes_not_x"),
        ("poisson", "count_not_x"),
        ("negative_binomial", "hedges_not_x"),
        ("ordinal", "rating_top_x"),
    ],
)
def test_a_separated_level_leaves_the_fit_of_the_other_rows(data, family, outcome):
    formula = f"{outcome} ~ gender + x + (1 + gender | item)"
    result = bs.glmm(formula, data, family=family)
    others = bs.glmm(formula, data[data["gender"] != "x"], family=family)
    is_x = result.table["level"] == "x"
    assert result.table["status"].eq("separated").equals(is_x)
    assert result.table[is_x][[*NUMBERS, "p_value", "conf_low"]].isna().all(axis=None)
    np.testing.assert_allclose(result.table[~is_x][NUMBERS], others.table[NUMBERS], rtol=1e-3)
    np.testing.assert_allclose(result.residuals()["fitted"], others.residuals()["fitted"], 1e-3)
    assert (
        result.fits["n"].item() == len(data) and "finite estimate for gender x" in result.notes[-1]
    )
    assert result.variances["std_dev"].isna().tolist() == [False, False, True]
    assert result.joint_test()["status"].tolist() == ["separated", result.fits["status"].item()]

    # Every level is infinitely far from this reference, though not from the other levels.
    rebased = bs.glmm(formula, data, family=family, reference={"gender": "x"})
    assert (rebased.table["status"] == "separated").equals(rebased.table["term"] != "x")
    assert rebased.table["estimate"].iloc[-1] == approx(others.table["estimate"].iloc[-1], rel=1e-3)
    assert "choose another" in rebased.notes[-1] and rebased.variances["std_dev"].isna().all()
    [fit] = rebased._fits
    m_less_f = np.append(np.zeros(len(fit.solution) - 3), [-1, 1, 0])
    assert np.abs(m_less_f @ fit.undetermined).max() < 1e-9
    assert m_less_f @ fit.solution == approx(others.table["estimate"].iloc[-2], rel=1e-3)


def test_a_separated_reference_leaves_the_gap_between_the_other_levels(data):
    result = bs.glmm("yes_not_f ~ gender", data, family="binomial")
    assert set(result.table["status"]) == {"separated"} and "choose another" in result.summary()
    odds = special.logit(data.groupby("gender")["yes_not_f"].mean())
    gaps = result.contrasts("gender", reference="m").table.set_index("level")["estimate"]
    assert gaps["x"] == approx(odds["x"] - odds["m"], abs=1e-5) and np.isnan(gaps["f"])


def test_a_level_that_alone_has_the_top_rating_takes_its_threshold_with_it(data):
    data["rating"] = data["rating"].clip(upper=4).mask(data["gender"] == "x", 5)
    rows = bs.glmm(f"rating ~ {RIGHT}", data, family="ordinal").table
    assert rows.loc[rows["status"] == "separated", "level"].tolist() == ["4|5", "x"]
    others = bs.glmm(f"rating ~ {RIGHT}", data[data["gender"] != "x"], family="ordinal").table
    np.testing.assert_allclose(rows[NUMBERS].dropna(), others[NUMBERS], rtol=1e-3)


def test_a_factor_that_splits_the_ratings_leaves_the_effects_within_its_levels(data):
    warm = data["style"] == "warm"
    data["rating"] = 1 + data["yes"] + 2 * warm
    rows = bs.glmm("rating ~ style + x + (1 | item)", data, family="ordinal").table
    within = bs.glmm("yes ~ style + x + (1 | item)", data, family="binomial").table
    assert (rows["status"] == "separated").tolist() == [False, True, True, True, False]
    np.testing.assert_allclose(rows[NUMBERS].iloc[-1], within[NUMBERS].iloc[-1], rtol=1e-3)


def test_a_separated_cell_marks_only_its_interaction(data):
    data["yes"] *= (data["gender"] != "x") | (data["style"] != "warm")
    rows = bs.glmm("yes ~ gender * style + year + (1 | item)", data, family="binomial").table
    assert rows.loc[rows["status"] == "separated", "level"].tolist() == ["x:warm"]
    assert rows["estimate"].count() == len(rows) - 1


@pytest.mark.parametrize(
    ("outcome", "options", "change", "message"),
    [
        ("count", {"family": "poisson"}, ("count", -1), '"count".*not a count.*row 7'),
        ("count", {"family": "negative_binomial"}, ("count", 0.5), "not a count.*row 7.*offset"),
        ("rating", {"family": "ordinal"}, ("rating", 2.5), "not a whole number.*row 7"),
        ("style", {"family": "ordinal"}, None, '"style".*ordered=True'),
        ("I(0 * rating)", {"family": "ordinal"}, None, 'only the rating "0"'),
        ("words", {"family": "ordinal"}, None, '"words" has .* different values'),
        ("rating", {"family": "ordinal", "reml": True}, None, "Leave out reml"),
        ("score", {"weights": "weight"}, ("weight", -1), '"weight".*negative.*row 7'),
        ("score", {"weights": "wieght"}, None, 'Did you mean "weight"'),
        ("score", {"weights": [1, 2]}, None, "name of a column"),
        ("share", {"family": "binomial", "weights": "weight"}, None, "not a share of the trials"),
    ],
)
def test_bad_input(data, outcome, options, change, message):
    if change:
        column, value = change
        data[column] = data[column].astype(float).mask(data.index == 7, value)
    with pytest.raises(bs.InputError, match=message):
        bs.glmm(f"{outcome} ~ {RIGHT}", data, **options)
