"""What must hold whatever the data: known special cases, and invariances."""

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import bias_stats as bs
from bias_stats.analyses.glmm.named_columns import fit_models
from mixed.r_cases import table

OUTCOMES = {"gaussian": "score", "beta": "probability", "binomial": "yes"}
NUMBERS = ["estimate", "std_error", "df"]
each_family = pytest.mark.parametrize("family", OUTCOMES)


def fit(data, family, **options):
    formula = f"{OUTCOMES[family]} ~ gender + x + (1 | person) + (1 | item)"
    return bs.glmm(formula, data, family=family, **options)


@pytest.mark.parametrize("spread", [1, 1000])
def test_a_paired_design_gives_the_paired_t_test(spread):
    rng = np.random.default_rng(0)
    y = rng.normal(size=(12, 2)) + rng.normal(0, 2 * spread, (12, 1))
    data = pd.DataFrame({"y": y.ravel(), "arm": [*"ab"] * 12, "pair": np.repeat(range(12), 2)})
    row = bs.glmm("y ~ arm + (1 | pair)", data).table.iloc[1]
    paired = stats.ttest_rel(y[:, 1], y[:, 0])
    assert row["statistic"] == pytest.approx(paired.statistic, rel=1e-5)
    assert row["df"] == pytest.approx(11, rel=1e-3)
    assert row["p_value"] == pytest.approx(paired.pvalue, rel=1e-3)


@pytest.mark.parametrize("reml", [True, False])
def test_a_beta_model_with_next_to_no_noise_is_the_gaussian_one_of_its_log_odds(reml):
    rng, (person, item, _) = np.random.default_rng(0), np.indices((20, 8, 2)).reshape(3, -1)
    mu = special.expit(rng.normal(size=20)[person] + rng.normal(size=8)[item])
    data = pd.DataFrame({"p": rng.beta(1e6 * mu, 1e6 * (1 - mu)), "person": person, "item": item})
    data = data.assign(group=person % 2 == 0, log_odds=special.logit(data["p"]))
    beta, gaussian = (
        bs.glmm(f"{y} ~ group + (1 | person) + (1 | item)", data, family=family, reml=reml).table
        for y, family in (("p", "beta"), ("log_odds", "gaussian"))
    )
    np.testing.assert_allclose(beta["std_error"], gaussian["std_error"], rtol=2e-3)


def test_a_two_by_two_table_gives_the_odds_ratio_and_woolfs_error():
    data = pd.DataFrame({"arm": ["a", "b"], "yes": [10, 30], "no": [40, 20]})
    row = bs.glmm("cbind(yes, no) ~ arm", data, family="binomial").table.iloc[1]
    assert row["estimate"] == pytest.approx(np.log(6), rel=1e-6)
    assert row["std_error"] == pytest.approx(np.sqrt(1 / 10 + 1 / 40 + 1 / 30 + 1 / 20), rel=1e-3)


@each_family
@pytest.mark.parametrize("seed", range(3))
def test_row_order_and_labels_of_levels_are_irrelevant(family, seed):
    data, rng = table("crossed"), np.random.default_rng(seed)
    other = data.sample(frac=1, random_state=seed)
    for column in ("person", "item"):
        names = data[column].unique()
        other[column] = other[column].map(
            dict(zip(names, rng.permutation(len(names)), strict=True))
        )
    np.testing.assert_allclose(
        fit(other, family).table[NUMBERS], fit(data, family).table[NUMBERS], rtol=1e-7, atol=1e-8
    )


@each_family
@pytest.mark.parametrize("complete", [True, False])
def test_a_fit_is_the_same_alone_in_a_batch_and_on_two_threads(family, complete):
    data = table("questions")
    if complete:
        # Questions with the same rows share their problem, which must change nothing.
        first = table("crossed")
        outcome = first[OUTCOMES[family]].to_numpy()
        data = pd.concat(
            first.assign(question=q, **{OUTCOMES[family]: np.roll(outcome, q)}) for q in range(6)
        )
    one, two = (fit(data, family, by="question", threads=threads).table for threads in (1, 2))
    alone = pd.concat(fit(rows, family).table for _, rows in data.groupby("question"))
    pd.testing.assert_frame_equal(one, two, check_exact=True)
    np.testing.assert_array_equal(one[NUMBERS], alone[NUMBERS])


@each_family
def test_a_predictors_origin_and_unit_only_rescale_its_effect(family):
    data = table("crossed")
    plain, moved = fit(data, family).table, fit(data.assign(x=1e9 + 1e4 * data["x"]), family).table
    np.testing.assert_allclose(
        moved["estimate"][1:] * [1, 1, 1e4], plain["estimate"][1:], rtol=1e-6
    )
    np.testing.assert_allclose(moved["statistic"][1:], plain["statistic"][1:], rtol=1e-6)


@pytest.mark.parametrize("family", ["beta", "binomial"])
def test_swapping_yes_and_no_flips_the_signs(family):
    data, outcome = table("crossed"), OUTCOMES[family]
    plain, flipped = fit(data, family), fit(data.assign(**{outcome: 1 - data[outcome]}), family)
    np.testing.assert_allclose(flipped.table["statistic"], -plain.table["statistic"], rtol=1e-3)


@each_family
def test_another_reference_gives_the_differences(family):
    data = table("crossed")
    m, x = fit(data, family).table["estimate"][1:3]
    rebased = fit(data, family, reference={"gender": "x"}).table[1:3]
    assert rebased[["level", "reference"]].to_numpy().tolist() == [["f", "x"], ["m", "x"]]
    np.testing.assert_allclose(rebased["estimate"], [-x, m - x], atol=1e-5)


@each_family
def test_kept_rows_satisfy_the_equations_of_the_mode(family):
    data = table("questions").sample(frac=1, random_state=0)
    group = np.flatnonzero(data["question"] == "q2")
    [found] = fit_models(
        data,
        outcome=OUTCOMES[family],
        fixed=["x"],
        random=[("question",), ("item",), ("person",)],
        groups=[group],
        family=family,
        reml=True,
        keep_rows=True,
    )
    rows = data.iloc[found.rows]
    y, eta = rows[OUTCOMES[family]].to_numpy(), found.eta
    assert len(rows) == len(data.iloc[group].dropna(subset=["x", OUTCOMES[family]]))
    assert np.isnan(found.std_devs[0]) and not found.effects[0].any()
    fixed = found.estimate[0] + found.estimate[1] * rows["x"]
    np.testing.assert_allclose(eta, fixed + sum(found.effects), atol=1e-5)
    # A level's effect is its variance times the sum of its scores.
    for k, term in ((1, "item"), (2, "person")):
        scores = pd.Series(found.score).groupby(rows[term].to_numpy()).transform("sum")
        np.testing.assert_allclose(found.effects[k], found.std_devs[k] ** 2 * scores, atol=1e-5)

    def distribution(eta):
        mu, phi = special.expit(eta), found.dispersion
        if family == "gaussian":
            return stats.norm(eta, phi).logpdf
        return (
            stats.beta(mu * phi, (1 - mu) * phi).logpdf
            if family == "beta"
            else stats.bernoulli(mu).logpmf
        )

    slope = (distribution(eta + 1e-5)(y) - distribution(eta - 1e-5)(y)) / 2e-5
    np.testing.assert_allclose(found.score, slope, atol=1e-4)
    mu, phi = special.expit(eta), found.dispersion
    trigamma = special.polygamma(1, mu * phi) + special.polygamma(1, (1 - mu) * phi)
    information = {
        "gaussian": phi**-2,
        "binomial": mu * (1 - mu),
        "beta": (phi * mu * (1 - mu)) ** 2 * trigamma,
    }
    np.testing.assert_allclose(found.weight, information[family], rtol=1e-4)


@each_family
def test_small_and_extreme_designs_all_end_with_a_verdict(family):
    rng, tables = np.random.default_rng(0), []
    for question in range(150):
        people, items = rng.choice([4, 10, 60]), rng.choice([2, 8])
        n = people * rng.choice([2, 6]) + 8
        person, item, x = (
            rng.integers(people, size=n),
            rng.integers(items, size=n),
            rng.normal(size=n),
        )
        eta = rng.choice([0, -4]) + 0.4 * x
        for code in (person, item):
            eta += rng.normal(0, rng.choice([0, 0.3, 3]), code.max() + 1)[code]
        mu, phi = special.expit(eta), rng.choice([0.5, 30, 1e5])
        columns = {
            "score": eta + rng.normal(0, rng.choice([1, 1e-3]), n),
            "probability": (9999 * rng.beta(mu * phi, (1 - mu) * phi) + 0.5) / 10000,
            "yes": rng.random(n) < mu,
        }
        design = {"person": person, "item": item, "x": x, "gender": person % 2 == 0}
        tables.append(pd.DataFrame(columns | design).assign(question=question))
    result = fit(pd.concat(tables), family, by="question")
    usable = result.table[result.table["status"].isin(["ok", "singular"])]
    assert "not_converged" not in set(result.fits["status"])
    assert len(usable) > len(result.table) / 2
    assert np.isfinite(usable["estimate"]).all() and (usable[["std_error", "df"]] > 0).all(
        axis=None
    )
