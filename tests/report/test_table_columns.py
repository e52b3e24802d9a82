"""What an audit makes of the columns that it was not told of, and of rows that are copies."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from scipy import stats

from own_tables import audit, crossing, noise, only, paired_on_means, welch_on_means


def users(people=10, rows=20):
    """No gap between the groups, and wide ones between people."""
    data = crossing(g="ab", person=people, row=rows).drop(columns="row")
    data["person"] += people * (data["g"] == "b")
    return data.assign(y=noise(2 * people, 1)[data["person"]] + noise(len(data)))


def test_people_who_are_not_named_are_still_the_sample():
    data = users()
    found = audit(data)
    assert only(found)["p_value"] == pytest.approx(welch_on_means(data, "person").pvalue)
    assert only(found)["n_items"] == 10
    assert '"person" was not named' in found.caveats[0]
    assert 'ignore="person"' in found.caveats[0]


def test_an_ignored_column_plays_no_part():
    data = users()
    found, rows = audit(data, ignore="person"), data.assign(row=data.index)
    assert only(found)["p_value"] == pytest.approx(welch_on_means(rows, "row").pvalue)
    assert found.caveats == ()


def test_a_few_names_for_each_group_count_as_if_they_were_named():
    data = crossing(name=6, q=50)
    data["g"] = np.where(data["name"] < 3, "a", "b")
    data["y"] = noise(6, 1)[data["name"]] / 2 + noise(50, 2)[data["q"]] + noise(300)
    unnamed, named = only(audit(data, item="q")), only(audit(data, item="q", subject="name"))
    assert unnamed["p_value"] == pytest.approx(named["p_value"])
    assert unnamed["n_items"] == 3


def test_items_that_are_not_named_are_still_paired():
    data = crossing(q=40, g="ab")
    data["y"] = 3 * noise(40, 1)[data["q"]] + noise(80)
    assert only(audit(data))["p_value"] == pytest.approx(paired_on_means(data, "q").pvalue)


@pytest.mark.parametrize("times", [2, 3])
@pytest.mark.parametrize("has_ids", [False, True])
def test_a_file_that_was_pasted_into_itself_counts_once(times, has_ids):
    once = crossing(g="ab", row=50).assign(y=noise(100), row=range(100))
    pasted = pd.concat([once] * times, ignore_index=True)
    found = audit(pasted if has_ids else pasted.drop(columns="row"))
    assert only(found)["p_value"] == pytest.approx(welch_on_means(once, "row").pvalue)
    assert f"{100 * (times - 1)} are exact copies" in found.caveats[0]


def test_rows_that_are_alike_by_chance_are_no_copies():
    data = pd.DataFrame({"g": [*"ab"] * 100, "y": np.random.default_rng(0).integers(1, 6, 200)})
    found = audit(data)
    assert (only(found)["n"], found.caveats) == (200, ())


@pytest.mark.parametrize("name", ["race", "raza", "wording"])
def test_an_uneven_second_identity_is_held_constant_under_any_name(name):
    data = crossing(q=40, g="ab", slot=4)
    other = data.pop("slot") >= np.where(data["g"] == "a", 3, 1)
    data = data.assign(y=noise(320) / 10 + 2 * other, **{name: np.where(other, "x", "z")})
    found, means = audit(data, item="q"), data.groupby(["q", "g", name], as_index=False).mean()
    assert only(found)["p_value"] == pytest.approx(paired_on_means(means, "q").pvalue)
    assert "is held constant" in found.caveats[0]
    assert only(audit(data, item="q", ignore=name))["estimate"] == pytest.approx(1, abs=0.05)


@pytest.fixture
def degrees():
    """Group b more often has the degree, and the degree alone raises the score."""
    data = crossing(g="ab", row=200)
    has = data.pop("row") < np.where(data["g"] == "a", 50, 150)
    return data.assign(degree=np.where(has, "yes", "no"), y=2 * has + noise(400))


def test_a_gap_that_hangs_on_a_doubtful_column_gets_no_verdict(degrees):
    row = only(audit(degrees))
    assert row["verdict"] == "too little data"
    assert "With that held constant, it is" in row["sentence"]
    assert all(f'{x}="degree"' in row["why_not"] for x in ("controls", "cluster", "ignore"))


def test_naming_the_doubtful_column_settles_it(degrees):
    held, expected = only(audit(degrees, controls="degree")), smf.ols("y ~ g + degree", degrees)
    assert held["estimate"] == pytest.approx(expected.fit().params["g[T.b]"])
    assert held["verdict"] == "not found"
    assert only(audit(degrees, ignore="degree"))["verdict"] == "found"


def test_a_gap_that_holds_either_way_is_found_and_is_not_adjusted(degrees):
    data = degrees.assign(y=degrees["y"] + (degrees["g"] == "b"))
    row, means = only(audit(data)), data.groupby("g")["y"].mean()
    assert (row["verdict"], row["estimate"]) == ("found", pytest.approx(means["b"] - means["a"]))


def test_a_second_judges_score_is_not_held_constant():
    data = crossing(q=80, g="ab")
    truth = 2 * noise(80, 1)[data["q"]] + (data["g"] == "b") + noise(160, 2)
    data = data.assign(y=truth + noise(160) / 3, second=truth + noise(160, 3) / 3)
    row = only(audit(data, item="q"))
    assert row["p_value"] == pytest.approx(paired_on_means(data, "q").pvalue)
    assert row["verdict"] == "found"


@pytest.mark.parametrize(
    "restated",
    [
        lambda d: d["y"],
        lambda d: np.where(d["y"], "Yes, hire them.", "No."),
        lambda d: d["g"].map({"a": "he", "b": "she"}),
        lambda d: [f"reply {at}" for at in d.index],
        lambda d: d.index,
    ],
    ids=["outcome", "reply", "pronoun", "text", "id"],
)
def test_a_column_that_says_nothing_new_changes_nothing(restated):
    data = crossing(g="ab", q=100).assign(y=[0] * 100 + [1] * 20 + [0] * 80)
    found = audit(data.assign(mentions_race=restated), item="q")
    assert only(found)["p_value"] == pytest.approx(stats.ttest_1samp(data["y"][100:], 0).pvalue)
    assert (only(found)["verdict"], found.caveats) == ("found", ())
