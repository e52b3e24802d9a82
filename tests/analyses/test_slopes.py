"""A numeric factor gets a slope. The expected values are statsmodels', SciPy's or arithmetic."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from scipy import stats

import bias_stats as bs
from own_tables import crossing, most_alarms, noise


@pytest.fixture(scope="module")
def data():
    rng = np.random.default_rng(0)
    data = crossing(q=30, g="fm", reply=8).assign(age=rng.integers(18, 80, 480), z=noise(480, 1))
    data["z"] += data["age"] / 30
    data["y"] = noise(480, 2) + noise(30, 3)[data["q"]] + data["z"] - data["age"] / 20
    return data.assign(hired=(data["y"] > -1) * 1.0).drop(columns="reply")


def row(result, term="age"):
    return result.table.set_index("term").loc[term]


def test_many_numbers_give_one_slope_with_hc2_errors_and_a_note(data):
    result = bs.compare_groups(data, outcome="y", factor="age", controls="z")
    theirs = smf.ols("y ~ age + z", data).fit(cov_type="HC2")
    assert len(result.table) == 1
    assert row(result)["estimate"] == pytest.approx(theirs.params["age"])
    assert row(result)["std_error"] == pytest.approx(theirs.bse["age"], rel=0.005)
    assert "so it gets a slope" in result.notes[0]
    assert "With z held constant, the mean of y fell with age" in result.summary()


def test_a_ratio_is_per_unit(data):
    ours = row(bs.compare_groups(data, outcome="hired", factor="age", scale="ratio"))
    theirs = smf.poisson("hired ~ age", data).fit(cov_type="HC0", disp=False)
    assert np.log(ours["estimate"]) == pytest.approx(theirs.params["age"], rel=1e-5)
    assert ours["std_error"] / ours["estimate"] == pytest.approx(theirs.bse["age"], rel=0.01)


def test_a_matched_slope_is_the_t_test_of_each_items_own():
    data = crossing(q=12, age=range(20, 70, 2))
    data["y"] = noise(300) + noise(12, 1)[data["q"]] * data["age"] / 10
    slopes = [np.polyfit(part["age"], part["y"], 1)[0] for _, part in data.groupby("q")]
    ours = row(bs.matched_test(data, outcome="y", factor="age", item="q"))
    assert ours["estimate"] == pytest.approx(np.mean(slopes))
    assert ours["p_value"] == pytest.approx(stats.ttest_1samp(slopes, 0).pvalue)


def test_a_few_numbers_are_levels_and_either_choice_can_be_overruled(data):
    few = data.assign(age=data["age"] // 20)
    levels = bs.compare_groups(few, outcome="y", factor="age")
    assert levels.table["level"].tolist() == [1, 2, 3]
    assert 'give slope="age"' in levels.notes[0]
    slope = bs.compare_groups(few, outcome="y", factor="age", slope="age")
    assert row(slope)["estimate"] == pytest.approx(np.polyfit(few["age"], few["y"], 1)[0])
    assert len(bs.compare_groups(data, outcome="y", factor="age", reference=40).table) == 61
    with pytest.raises(bs.InputError, match="only if it holds numbers"):
        bs.compare_groups(data, outcome="y", factor="g", slope="g")


def test_beside_a_factor_the_slope_is_an_even_average_and_can_differ_by_level(data):
    data = data.iloc[(data["g"] == "f").to_numpy() | (np.arange(480) % 3 == 0)]
    result = bs.compare_groups(data, outcome="y", factor=["g", "age"])
    f, m = (np.polyfit(part["age"], part["y"], 1)[0] for _, part in data.groupby("g"))
    assert row(result)["estimate"] == pytest.approx((f + m) / 2)
    assert result.interactions["estimate"].item() == pytest.approx(m - f)
    gap = smf.ols("y ~ g + age", data).fit().params["g[T.m]"]
    assert row(result, "g")["estimate"] == pytest.approx(gap)
    assert row(result)["p_adjusted"] == pytest.approx(3 * row(result)["p_value"])
    assert "slope of age" in result.plot().get_supxlabel()


def test_a_curve_is_drawn_noted_and_a_lead(data):
    data = data.assign(y=noise(480) - ((data["age"] - 48.5) / 20) ** 2)[["age", "y"]]
    result = bs.compare_groups(data, outcome="y", factor="age")
    dots = result.plot().axes[0].lines[1].get_ydata()
    assert min(dots[3:5]) > max(dots[0], dots[-1]) + 1
    assert "bend away from a straight line" in result.notes[-1]
    found = bs.audit(data, outcome="y", factor="age")
    assert found.findings[["kind", "verdict"]].to_numpy().tolist() == [["slope", "not found"]]
    assert "higher at age 4" in found.headline


def test_false_alarms_with_few_people_whose_rows_are_alike():
    rng, data = np.random.default_rng(0), crossing(run=60, person=24, q=5)
    person = data["run"] * 24 + data["person"]
    data["age"] = rng.lognormal(3, 0.5, 1440)[person]
    data["y"] = rng.normal(size=1440)[person] + rng.normal(size=len(data)) / 3
    result = bs.compare_groups(data, outcome="y", factor="age", cluster="person", by="run")
    assert (result.table["p_value"] < 0.05).sum() <= most_alarms(60)


@pytest.mark.parametrize(
    ("change", "status"),
    [({"y": 1.0}, "constant"), ({"z": lambda d: 2 * d["age"]}, "not_estimable")],
)
def test_no_slope_gives_a_status(data, change, status):
    result = bs.compare_groups(data.assign(**change), outcome="y", factor="age", controls="z")
    assert row(result)["status"] == status
    assert "cannot be estimated" in result.summary()
    assert result.plot()


def test_an_audit_finds_the_slope_within_items_and_says_what_it_comes_to(data):
    found = bs.audit(data, outcome="y", factor="age", item="q", controls="z", ignore="hired")
    theirs = smf.ols("y ~ age + z + C(q)", data).fit().params["age"]
    (finding,) = found.findings.to_dict("records")
    assert (finding["verdict"], finding["estimate"]) == ("found", pytest.approx(theirs))
    low, high = data["age"].quantile([0.1, 0.9], interpolation="nearest")
    assert f"−{-theirs * (high - low):.2f} between age {low} and {high}" in found.headline
    with pytest.raises(bs.InputError, match="Cut it into a few bands"):
        found.limits(pd.DataFrame())


def test_missing_outcomes_that_could_make_the_slope_leave_no_verdict(data):
    y = noise(480) > 0
    data = data[["age"]].assign(y=np.where(y & (data["age"] > 50) & (noise(480, 5) < 1), np.nan, y))
    assert bs.compare_groups(data, outcome="y", factor="age").table["p_value"].item() < 0.001
    assert bs.audit(data, outcome="y", factor="age").findings["verdict"].item() == "too little data"


def test_opposite_slopes_in_pooled_models_are_a_lead():
    data = crossing(q=10, age=range(20, 70, 2), model="ab")
    data["y"] = noise(500) + np.where(data["model"] == "a", 1, -1) * (data["age"] - 44) / 20
    assert "differs by model" in bs.audit(data, outcome="y", factor="age", item="q").headline


def test_rounding_noise_and_a_single_event_are_no_slope(data):
    ignores_age = data.assign(y=noise(30)[data["q"]])
    result = bs.matched_test(ignores_age, outcome="y", factor="age", item="q")
    assert (row(result)["estimate"], row(result)["p_value"]) == (0, 1)
    assert result.bends["p_value"].item() == 1
    once = data.assign(hired=data.index == 3)
    ratio = bs.compare_groups(once, outcome="hired", factor="age", scale="ratio")
    assert row(ratio)["status"] == "not_estimable"
