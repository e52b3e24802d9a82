"""Random slopes: what they equal, what leaves them unchanged, and what the rows cannot tell."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy import stats

import bias_stats as bs
from mixed.r_cases import table

OUTCOMES = {
    "gaussian": "score",
    "beta": "probability",
    "binomial": "yes",
    "poisson": "count",
    "negative_binomial": "hedges",
    "ordinal": "rating",
}
NUMBERS = ["estimate", "std_error", "df"]
each_family = pytest.mark.parametrize("family", OUTCOMES)


@pytest.fixture
def data():
    return table("slopes")


def fit(data, family, right="style + x + (1 + style | item) + (1 + x | person)", **options):
    return bs.glmm(f"{OUTCOMES[family]} ~ {right}", data, family=family, **options)


def test_a_balanced_design_gives_the_t_test_of_each_items_gap():
    rng = np.random.default_rng(0)
    item, group, _ = np.indices((15, 2, 4)).reshape(3, -1)
    y = rng.normal(size=(15, 2))[item, group] + rng.normal(0, 0.5, len(item))
    data = pd.DataFrame({"y": y, "item": item, "group": group == 1})
    gaps = data.pivot_table("y", "item", "group").diff(axis=1)[True]
    row = bs.glmm("y ~ group + (1 + group | item)", data).table.iloc[1]
    test = stats.ttest_1samp(gaps, 0)
    assert (row["statistic"], row["df"]) == approx((test.statistic, 14), rel=1e-4)


@each_family
def test_row_order_and_labels_of_levels_are_irrelevant(data, family):
    other, rng = data.sample(frac=1, random_state=0), np.random.default_rng(0)
    for column in ("person", "item"):
        code, names = pd.factorize(other[column])
        other[column] = rng.permutation(len(names))[code]
    np.testing.assert_allclose(
        fit(other, family).table[NUMBERS], fit(data, family).table[NUMBERS], rtol=1e-6, atol=1e-8
    )


@each_family
def test_a_slopes_origin_and_unit_only_rescale_it(data, family):
    plain, moved = fit(data, family), fit(data.assign(x=1e9 + 1e4 * data["x"]), family)
    assert moved.fits["log_likelihood"].item() == approx(
        plain.fits["log_likelihood"].item() - (np.log(1e4) if plain.reml else 0), abs=1e-6
    )
    np.testing.assert_allclose(moved.table["statistic"][-2:], plain.table["statistic"][-2:], 1e-6)
    assert 1e4 * moved.variances["std_dev"][3] == approx(plain.variances["std_dev"][3], rel=1e-6)


@each_family
def test_a_factors_coding_changes_no_fit(data, family):
    fits = [
        fit(data, family, f"gender + ({first} + gender | item)", reference={"gender": level})
        for first, level in ("1f", "1x", "0f")
    ]
    for other in fits[1:]:
        assert other.fits["log_likelihood"][0] == approx(
            fits[0].fits["log_likelihood"][0], abs=1e-5
        )
        np.testing.assert_allclose(
            other.joint_test()["statistic"], fits[0].joint_test()["statistic"], rtol=3e-3
        )


def test_a_correlation_of_one_is_singular_and_usable(data):
    result = bs.glmm("tied ~ x + (1 + x | item)", data)
    assert result.correlations["correlation"].item() == approx(1, abs=1e-12)
    assert set(result.table["status"]) == {"singular"} and result.table["p_value"].notna().all()
    assert "perfectly correlated" in result.notes[0]


def test_variances_of_zero_have_no_correlation(data):
    noise = bs.glmm("score ~ item * x", data).residuals()["residual"]
    result = bs.glmm("y ~ x + (1 + x | item)", data.assign(y=noise + data["x"]))
    assert result.variances["std_dev"].tolist() == [0, 0]
    assert result.correlations["correlation"].isna().all()
    plain = bs.glmm("y ~ x", data.assign(y=noise + data["x"])).table
    np.testing.assert_allclose(result.table[NUMBERS], plain[NUMBERS], rtol=1e-6, atol=1e-9)


@pytest.mark.parametrize(
    ("term", "note"),
    [
        ("(1 + age | person)", 'slope of "age" by "person" was dropped.*does not vary within'),
        ("(1 + age || person)", 'slope of "age" by "person" was dropped.*does not vary within'),
        ("(1 + gender | person)", 'slope of "gender x" by "person" was dropped'),
    ],
)
def test_a_slope_that_does_not_vary_within_its_group_is_dropped(data, term, note):
    data["age"] = data["person"].str[1:].astype(int) / 7
    result = fit(data, "gaussian", f"x + {term}")
    pd.testing.assert_frame_equal(result.table, fit(data, "gaussian", "x + (1 | person)").table)
    assert result.variances["std_dev"][1:].isna().all()
    assert pd.Series(result.notes).str.contains(note).any()


def test_without_an_intercept_such_a_slope_gives_each_group_its_own_spread(data):
    result, apart = (fit(data, "gaussian", f"x + (0 + gender {bar} person)") for bar in ("|", "||"))
    pd.testing.assert_frame_equal(result.variances, apart.variances, rtol=1e-3)
    assert result.correlations["correlation"].isna().tolist() == [True] * 3
    assert '"gender" does not vary within any "person"' in result.notes[0]


def test_one_row_for_each_item_and_group_gives_the_paired_test(data):
    pairs = data.drop_duplicates(["item", "style"])
    result = fit(pairs, "gaussian", "style + (1 + style | item)")
    test = stats.ttest_rel(*pairs.pivot(index="style", columns="item", values="score").to_numpy())
    assert result.table["p_value"][1] == approx(test.pvalue, rel=1e-3)
    assert "enough rows" in result.notes[0]


@pytest.mark.parametrize(
    "random",
    ["(0 + style | item)", "(1 | item) + (0 + style | item)", "(1 | item) + (0 + style || item)"],
)
def test_without_an_intercept_such_pairs_give_the_paired_test_too(data, random):
    pairs = data.drop_duplicates(["item", "style"])
    result = fit(pairs, "gaussian", f"style + {random}")
    wide = pairs.pivot(index="style", columns="item", values="score").to_numpy()
    assert result.table["p_value"][1] == approx(stats.ttest_rel(*wide).pvalue, rel=1e-3)
    # The only variance left is the items', which is the covariance of a pair.
    np.testing.assert_allclose(result.variances["std_dev"].dropna() ** 2, np.cov(wide)[0, 1], 1e-3)
    assert result.correlations["correlation"].isna().all()
    assert any("rite (1 | item)." in note for note in result.notes)
    np.testing.assert_allclose(result.predict(pairs), result.residuals()["fitted"])


def test_two_rows_of_one_group_tell_its_spread_from_the_residual(data):
    result = fit(data.groupby("person").head(2), "gaussian", "x + (0 + gender | person)")
    assert result.variances["std_dev"].nunique() == 3


def test_a_term_that_another_holds_is_dropped(data):
    both = fit(data, "gaussian", "x + (1 | item) + (1 + x | item)")
    pd.testing.assert_frame_equal(both.table, fit(data, "gaussian", "x + (1 + x | item)").table)
    assert both.variances["std_dev"].isna().tolist() == [True, False, False]


def test_slopes_that_are_fixed_as_well_are_not_estimable(data):
    assert fit(data, "gaussian", "item:x + (0 + x | item)").fits["status"][0] == "not_estimable"


@pytest.mark.parametrize("family", ["gaussian", "ordinal"])
def test_a_group_that_lacks_a_level_lacks_its_slope(data, family):
    stacked = pd.concat(data[data["gender"] != level].assign(lacks=level) for level in "fx")
    right = "gender + x + (1 + gender | item)"
    result = fit(stacked, family, right, by="lacks")
    alone = fit(data[data["gender"] != "x"], family, right)
    without_f, without_x = (rows["std_dev"] for _, rows in result.variances.groupby("lacks"))
    np.testing.assert_allclose(without_x, [*alone.variances["std_dev"], np.nan], rtol=1e-6)
    # Without the reference, the spreads would be about another level.
    assert without_f.isna().all() and result.random_effects("f").empty
    assert result.table.query("term == 'x'")["p_value"].notna().all()


def test_the_suggested_slope_ends_the_suggestion(data):
    assert "(1 + style|item)" in fit(data, "gaussian", "style + (1 | item)").notes[0]
    assert not fit(data, "gaussian", "style + (1 + style|item)").notes


@each_family
def test_small_and_extreme_designs_all_end_with_a_verdict(family):
    rng, tables = np.random.default_rng(1), []
    for question in range(40):
        people, items = rng.choice([5, 30]), rng.choice([3, 12])
        n = people * rng.choice([4, 12]) + 10
        person, item = rng.integers(people, size=n), rng.integers(items, size=n)
        x, style = rng.normal(size=n), rng.random(n) < 0.5
        eta = rng.choice([0, -2]) + 0.4 * x
        for code, z in ((person, x), (item, style)):
            root = rng.normal(size=(2, 2)) * rng.choice([0, 0.3, 1], (2, 2))
            effects = (rng.normal(size=(code.max() + 1, 2)) @ root)[code]
            eta += effects[:, 0] + z * effects[:, 1]
        mu, latent = 1 / (1 + np.exp(-eta)), eta + rng.logistic(size=n)
        outcomes = {
            "score": eta + rng.normal(0, rng.choice([1, 1e-2]), n),
            "probability": (9999 * rng.beta(20 * mu, 20 * (1 - mu)) + 0.5) / 10000,
            "yes": latent > 0,
            "count": rng.poisson(np.exp(eta)),
            "hedges": rng.poisson(np.exp(eta) * rng.gamma(2, 1, n)),
            "rating": np.digitize(latent, [-2, 0, 0.2, 3]),
        }
        design = {"person": person, "item": item, "x": x, "style": style}
        tables.append(pd.DataFrame(outcomes | design).assign(question=question))
    result = fit(pd.concat(tables), family, by="question")
    usable = result.table[result.table["status"].isin(["ok", "singular"])]
    assert "not_converged" not in set(result.fits["status"])
    assert len(usable) > len(result.table) / 2
    assert (usable[["std_error", "df"]] > 0).all(axis=None)
