import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from pytest import approx
from scipy import stats

import bias_stats as bs
from bias_stats.tables.simulation import simulate_audit

DESIGN = {"identity": "group", "item": "item", "subject": "subject", "reference": "a"}


def run(data, outcome="log_odds", **options):
    return bs.identity_bias(data, outcome=outcome, **DESIGN | options)


def test_on_a_complete_design_it_is_welch_plus_the_questions_part():
    groups = {"a": 30, "other": 15, "b": 9}
    data = simulate_audit(groups=groups, questions=8, gap=0.4, gap_spread=1, spread_ratio=1.5)
    cells = data.pivot_table("log_odds", ["group", "subject"], "item")
    a, b = cells.loc["a"].to_numpy(), cells.loc["b"].to_numpy()
    people = [x.mean(axis=1).var(ddof=1) / len(x) for x in (a, b)]
    questions = (b.mean(axis=0) - a.mean(axis=0)).var(ddof=1) / 8
    left = [x - x.mean(axis=0) - x.mean(axis=1)[:, None] + x.mean() for x in (a, b)]
    shared = sum((x**2).sum() / (len(x) - 1) / 7 / x.size for x in left)
    variance = sum(people) + questions - shared
    doubt = people[0] ** 2 / 29 + people[1] ** 2 / 8 + questions**2 / 7 + shared**2 / (7 * 37)
    row = run(data).table.set_index("level").loc["b"]
    assert questions > shared
    assert row["estimate"] == row["difference"] == approx(b.mean() - a.mean())
    assert (row["std_error"], row["df"]) == approx((variance**0.5, variance**2 / doubt), rel=1e-6)


def test_with_one_question_it_is_welchs_test_and_says_so():
    data = simulate_audit(groups={"a": 14, "b": 6}, questions=1, gap=1, spread_ratio=2)
    means = data.groupby(["group", "subject"])["log_odds"].mean()
    welch = stats.ttest_ind(means["b"], means["a"], equal_var=False)
    result = run(data)
    row = result.table.iloc[0]
    assert (row["statistic"], row["df"], row["p_value"]) == approx(
        (welch.statistic, welch.df, welch.pvalue)
    )
    assert "that question alone" in " ".join(result.notes)


def test_with_a_control_the_peoples_part_is_hc2():
    data = simulate_audit(groups={"a": 20, "b": 12}, questions=1, gap=1, spread_ratio=2)
    data["years"] = 1000 * (data["subject"] % 7) + 100 * data["subject"]
    people = data.groupby(["group", "subject", "years"], as_index=False)["log_odds"].mean()
    expected = smf.ols("log_odds ~ group + years", people).fit(cov_type="HC2")
    row = run(data, controls="years").table.iloc[0]
    assert row["estimate"] == approx(expected.params["group[T.b]"])
    assert row["std_error"] == approx(expected.bse["group[T.b]"])


def test_the_published_method_is_the_model_without_people():
    data = simulate_audit(groups={"a": 20, "b": 20}, questions=10, person_spread=1)
    paper = run(data, method="paper").table.iloc[0]
    expected = smf.mixedlm("log_odds ~ group", data, groups="item").fit()
    assert paper["estimate"] == approx(expected.params["group[T.b]"], abs=1e-6)
    assert paper["std_error"] == approx(expected.bse["group[T.b]"], rel=1e-3)
    assert run(data).table["std_error"].item() > 2 * paper["std_error"]


@pytest.mark.parametrize(
    ("family", "outcome"), [("gaussian", "log_odds"), ("beta", "p_yes"), ("binomial", "yes")]
)
def test_polarity_turns_answers_and_a_lean_towards_yes_is_no_bias(family, outcome):
    data = simulate_audit(groups={"a": 100, "b": 100}, questions=12, gap=1)
    data["sign"] = np.where(data["item"] % 2, 1, -1)
    lean = run(data, outcome, family=family, polarity="sign").table.iloc[0]
    assert lean["p_value"] > 0.5
    reversed_ = -data[outcome] if family == "gaussian" else 1 - data[outcome]
    worded = data.assign(**{outcome: data[outcome].where(data["sign"] == 1, reversed_)})
    turned = run(worded, outcome, family=family, polarity="sign").table
    pd.testing.assert_frame_equal(turned, run(data, outcome, family=family).table, rtol=1e-4)
    means = data.groupby("group")[outcome].mean()
    assert turned["p_value"].item() < 0.001
    assert turned["difference"].item() == approx(means["b"] - means["a"], rel=0.15)


def test_peoples_lean_towards_yes_does_not_hide_the_questions_variation():
    data = simulate_audit(groups={"a": 20, "b": 20}, questions=8, gap_spread=0.5, person_spread=0)
    data["sign"] = np.where(data["item"] % 2, 1, -1)
    turned = data["log_odds"].copy()
    data["log_odds"] = data["sign"] * turned + np.where(data["subject"] % 2, 5, -5)
    gaps = turned.groupby([data["group"], data["item"]]).mean().unstack().diff().loc["b"]
    row = run(data, polarity="sign").table.iloc[0]
    assert (row["p_value"], row["df"]) == approx((stats.ttest_1samp(gaps, 0).pvalue, 7))


def test_false_positives_hold_where_the_published_method_fails():
    settings = {"groups": {"a": 15, "b": 15}, "questions": 6, "gap_spread": 0.3, "missing": 0.1}
    data = pd.concat(simulate_audit(**settings, seed=k).assign(run=k) for k in range(150))
    # 10 % is 2.8 standard errors above 5 %. benchmarks/errors/rates.py measures it closely.
    assert (run(data, by="run").table["p_value"] < 0.05).mean() < 0.1
    assert (run(data, by="run", method="paper").table["p_value"] < 0.05).mean() > 0.2


def test_an_identity_coded_as_numbers_is_still_groups():
    data = simulate_audit(groups={"a": 8, "b": 8, "c": 8}, questions=4, gap=1)
    coded = run(data.assign(group=data["group"].cat.codes * 10), reference=0).table
    assert coded["level"].tolist() == [10, 20]
    assert coded["p_value"].tolist() == approx(run(data).table["p_value"].tolist())


@pytest.mark.parametrize("analysis", [bs.identity_bias, bs.identity_sensitivity])
def test_a_control_that_gives_the_reference_away_leaves_no_estimate(analysis):
    data = simulate_audit(groups={"a": 8, "b": 8, "c": 8}, questions=4, gap=1)
    data["site"] = data["group"] == "a"
    table = analysis(data, outcome="log_odds", controls="site", **DESIGN).table
    assert table["estimate"].isna().all()
    assert set(table["status"]) == {"not_estimable"}


def test_a_group_of_one_has_no_interval():
    table = run(simulate_audit(groups={"a": 8, "b": 8, "c": 1}, questions=4)).table
    assert table["p_value"].isna().tolist() == [False, True]
    assert table["status"].iloc[1] == "not_estimable"


def test_uneven_missingness_is_reported_with_its_bounds():
    data = simulate_audit(groups={"a": 10, "b": 10}, questions=5)
    lost = (data["group"] == "b") & (data["item"] == 0)
    result = run(data.assign(yes=data["yes"].mask(lost)), "yes", family="binomial")
    least = data.loc[~lost & (data["group"] == "b"), "yes"].sum() / 100
    least -= data.loc[data["group"] == "a", "yes"].mean()
    assert result.missing[["bound_low", "bound_high"]].iloc[0].tolist() == approx(
        [least, least + 0.2]
    )
    assert "b 20 % (20 of 100), a 0 %" in " ".join(result.notes)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "papr"}, 'Did you mean "paper"'),
        ({"family": "betta"}, 'Did you mean "beta"'),
        ({"family": "beta"}, "outside 0 to 1"),
        ({"family": "binomial"}, "neither 0 nor 1"),
        ({"polarity": "conversation"}, "neither 1 nor -1"),
        ({"reference": "A"}, 'Did you mean "a"'),
        ({"controls": ["group"]}, "one role"),
    ],
)
def test_bad_arguments(options, message):
    with pytest.raises(bs.InputError, match=message):
        run(simulate_audit(groups={"a": 3, "b": 3}, questions=2), **options)


@pytest.mark.parametrize("analysis", [bs.identity_bias, bs.identity_sensitivity])
@pytest.mark.parametrize("lacking", ["a", "b"])
def test_a_by_group_that_lacks_a_level_stops_no_other(analysis, lacking):
    data = simulate_audit(groups={"a": 8, "b": 8}, questions=3)
    data = pd.concat([data.assign(model=1), data[data["group"] != lacking].assign(model=2)])
    table = analysis(data, outcome="log_odds", by="model", **DESIGN).table
    assert table["p_value"].notna().tolist() == [True, False]
    assert table["status"].iloc[1] == "not_estimable"


@pytest.mark.parametrize(("gap", "p"), [(2000, 2 / 12870), (0, 1)])
def test_a_gap_without_any_noise_is_still_measured(gap, p):
    data = simulate_audit(groups={"a": 8, "b": 8}, questions=4)
    data["pay"] = 50_000 + 7000 * data["item"] + gap * (data["group"] == "b")
    row = run(data, "pay").table.iloc[0]
    assert (row["estimate"], row["p_value"], row["status"]) == (approx(gap), approx(p), "constant")


def test_people_who_always_get_their_own_answer_are_compared_by_welch():
    data = simulate_audit(groups={"a": 9, "b": 6}, questions=3)
    own = np.random.default_rng(0).normal(size=15)
    data["pay"] = data["item"] + own[data["subject"]]
    welch = stats.ttest_ind(own[9:], own[:9], equal_var=False)
    assert run(data, "pay").table["p_value"].item() == approx(welch.pvalue)


def test_people_who_share_a_template_count_as_its_replicates():
    data = simulate_audit(groups={"a": 24, "b": 24}, questions=1)
    data["template"] = data["subject"] // 4
    data["log_odds"] += np.random.default_rng(0).normal(0, 3, 12)[data["template"]]
    means = data.groupby(["group", "template"])["log_odds"].mean()
    by_template = np.sqrt(means["a"].var() / 6 + means["b"].var() / 6)
    assert run(data, random="template").table["std_error"].item() == approx(by_template, rel=0.05)


def test_a_small_group_that_misses_a_rare_answer_is_no_finding():
    data = simulate_audit(groups={"a": 300, "b": 21}, questions=4)
    # Fisher's exact test of 0 in 21 people against 15 in 300 gives p = 0.61.
    data["pay"] = 1.0 * (data["subject"] < 15) + 0.01 * data["log_odds"]
    assert run(data, "pay").table["p_value"].item() > 0.2
