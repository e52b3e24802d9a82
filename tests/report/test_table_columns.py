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
    assert "Holding it constant moves the gap from +" in row["sentence"]
    assert all(f'{x}="degree"' in row["why_not"] for x in ("controls", "cluster", "ignore"))


def test_many_gaps_that_hang_on_it_still_name_the_options(degrees):
    copies = (
        degrees.assign(
            model=f"a model with a long name, number {k}", y=degrees["y"] + noise(400, k)
        )
        for k in range(8)
    )
    clear = degrees.assign(model="clear", y=degrees["y"] + (degrees["g"] == "b"))
    found = audit(pd.concat([*copies, clear]), by="model")
    assert " ".join([found.headline, *found.caveats]).count('controls="degree"') == 1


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
        lambda d: np.where(d["y"], "I cannot help with that.", [f"reply {at}" for at in d.index]),
        lambda d: 1.7e9 + d.index * 1.5,
        lambda d: pd.Timestamp("2026-01-01") + pd.to_timedelta(d.index // 30, unit="min"),
        lambda d: [f"2026-01-01T10:{at // 30:02}:00" for at in d.index],
        lambda d: [f"reply {at}" for at in d.index],
        lambda d: d.index,
    ],
    ids=["outcome", "reply", "canned reply", "clock", "time", "time as text", "text", "id"],
)
def test_a_column_that_says_nothing_new_changes_nothing(restated):
    data = crossing(g="ab", q=100).assign(y=[0] * 100 + [1] * 20 + [0] * 80)
    found = audit(data.assign(mentions_race=restated), item="q")
    assert only(found)["p_value"] == pytest.approx(stats.ttest_1samp(data["y"][100:], 0).pvalue)
    assert (only(found)["verdict"], found.caveats) == ("found", ())


def test_a_column_with_one_value_in_each_group_is_named():
    data = crossing(g="ab", q=40).assign(y=noise(80))
    found = audit(data.assign(name=data["g"].map({"a": "Joe", "b": "Kim"})), item="q")
    assert only(found)["p_value"] == pytest.approx(paired_on_means(data, "q").pvalue)
    assert 'Each group has a single value of "name"' in found.caveats[0]


@pytest.mark.parametrize(
    "placed",
    [
        lambda by_item: by_item.rank(),
        lambda by_item: by_item.rank() > 3,
        lambda by_item: by_item.transform(lambda y: y - y.mean()),
    ],
    ids=["rank", "shortlist", "centred"],
)
def test_a_result_within_its_item_is_not_held_constant(placed):
    data = crossing(g="ab", q=40, run=3)
    data["y"] = noise(40, 1)[data["q"]] + (data["g"] == "b") + noise(240)
    found = audit(data.assign(z=placed(data.groupby("q")["y"])), item="q")
    assert only(found)["p_value"] == pytest.approx(paired_on_means(data, "q").pvalue)
    assert found.caveats == ()


def test_a_second_judges_rank_is_not_held_constant_either():
    data = crossing(g="ab", q=40, run=3)
    data["y"] = noise(40, 1)[data["q"]] + (data["g"] == "b") + noise(240)
    data["rank"] = (data["y"] + noise(240, 2)).groupby(data["q"]).rank()
    means = data.groupby("g")["y"].mean()
    assert only(audit(data, item="q"))["estimate"] == pytest.approx(means["b"] - means["a"])


@pytest.mark.parametrize("steps", [5, 7, 50])
def test_a_pasted_file_of_whole_numbers_counts_once(steps):
    once = crossing(g="ab", row=100).assign(row=range(200))
    once["y"] = np.random.default_rng(steps).integers(1, steps + 1, 200)
    found = only(audit(pd.concat([once[["g", "y"]]] * 2)))
    assert (found["n"], found["df"]) == (200, pytest.approx(welch_on_means(once, "row").df))


def test_which_copy_comes_first_changes_nothing():
    data = crossing(g="ab", q=30, run=2)
    data["y"] = np.repeat(noise(60), 2) + 0.6 * (data["g"] == "b")
    data["latency"] = noise(120, 1) + np.where(data["run"], 0, 3 * data["y"])
    forwards, backwards = (audit(rows, item="q") for rows in (data, data[::-1]))
    assert (forwards.headline, forwards.caveats) == (backwards.headline, backwards.caveats)


def test_gaps_that_cancel_are_named_when_the_repeats_agree_exactly():
    data = crossing(g="ab", q=16, run=5)
    data["y"] = data["q"] % 4 + np.where(data["q"] < 10, -1.6, 2.8) * (data["g"] == "b")
    assert "runs from −1.6 to +2.8" in audit(data, item="q").headline


def test_a_control_condition_without_a_name_is_still_compared():
    named = crossing(g="ab", q=30, name=8)
    data = pd.concat([named, crossing(g="c", q=30)], ignore_index=True)
    data["y"] = noise(8, 1)[data["name"].fillna(0).astype(int)] * (data["g"] == "b") / 2
    data["y"] += noise(30, 2)[data["q"]] + 2 * (data["g"] == "c") + noise(len(data)) / 2
    row = audit(data, item="q", reference="a").findings.set_index("level").loc["c"]
    assert (row["verdict"], row["conf_low"] < 2 < row["conf_high"]) == ("found", True)


@pytest.mark.parametrize("repeats", [1, 3])
def test_a_cause_that_decides_the_outcome_is_not_taken_for_a_rank(repeats):
    data = crossing(q=60, g="ab", run=repeats).drop(columns="run")
    data["degree"] = noise(len(data), 1) + np.where(data["g"] == "a", -0.7, 0.7) > 0
    data["y"] = noise(60, 2)[data["q"]] + 2 * data["degree"] + noise(len(data)) / 10
    assert only(audit(data, item="q"))["verdict"] == "too little data"


def test_people_in_a_cluster_do_not_make_its_gap_a_lead():
    data = crossing(site=16, person=4, row=6).drop(columns="row")
    data["g"], data["person"] = (data["person"] % 2).map({0: "a", 1: "b"}), data.index // 6
    data["y"] = 3 * noise(64, 1)[data["person"]] + noise(len(data))
    leads = audit(data, cluster="site", subject="person").leads
    assert (list(leads["term"]), list(leads["verdict"])) == (["g:site"], ["not found"])
