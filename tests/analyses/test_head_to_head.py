"""Expected values are arithmetic on the counts, or a paired t test of the items."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import bias_stats as bs

ROLES = {"first": "a", "second": "b", "chosen": "pick", "item": "job"}


def trials(*orders):
    """Each order is the two groups, and how many trials went to the first, the second and a tie."""
    rows = [
        (a, b, pick)
        for a, b, counts in orders
        for pick, n in zip((1, 2, 0), counts, strict=True)
        for _ in range(n)
    ]
    return pd.DataFrame(rows, columns=["a", "b", "pick"]).assign(job=range(len(rows)))


def test_the_orders_count_evenly_however_often_each_was_asked():
    data = trials(("f", "m", (120, 60, 20)), ("m", "f", (40, 5, 5)), ("f", "f", (3, 0, 0)))
    result = bs.head_to_head(data, **ROLES, reference="m")
    (row,) = result.table.to_dict("records")
    assert (row["level"], row["n"], row["n_first"], row["n_ties"]) == ("f", 250, 200, 25)
    assert row["estimate"] == pytest.approx(((120 - 60) / 200 + (5 - 40) / 50) / 2)
    assert result.position["estimate"].item() == pytest.approx((60 / 200 + 35 / 50) / 2)
    assert "it picked f less often than m" in result.summary()
    assert "3 trials in which both were of the same group" in result.summary()


def test_both_orders_of_each_item_give_the_paired_t_test():
    picks = np.random.default_rng(0).choice([1, 2, 0], (2, 40))
    data = pd.DataFrame({"a": np.repeat(["f", "m"], 40), "b": np.repeat(["m", "f"], 40)})
    data = data.assign(pick=picks.ravel(), job=[*range(40)] * 2)
    lead = np.choose(picks, [0, 1, -1])
    expected = stats.ttest_1samp((lead[0] - lead[1]) / 2, 0)
    row = bs.head_to_head(data, **ROLES, reference="m").table.iloc[0]
    assert row["p_value"] == pytest.approx(expected.pvalue)
    assert row[["conf_low", "conf_high"]].tolist() == pytest.approx(expected.confidence_interval())


def test_a_rare_order_that_first_place_always_won_accuses_nobody():
    # Fisher's exact test gives p = 0.6, and an unpooled t test p < 0.001.
    data = trials(("f", "m", (285, 15, 0)), ("m", "f", (20, 0, 0)))
    assert bs.head_to_head(data, **ROLES).table["p_value"].item() > 0.1


def test_one_order_cannot_tell_the_group_from_the_position():
    result = bs.head_to_head(trials(("m", "f", (80, 20, 0))), **ROLES)
    assert result.table[["estimate", "p_value"]].isna().all(axis=None)
    assert result.position["estimate"].isna().all()
    assert "m always came first, so the group and the position cannot be told" in result.summary()


def test_each_pair_rests_on_its_own_trials_and_missing_choices_bound_it():
    even = [("f", "m", (5, 5, 0)), ("m", "f", (5, 5, 0))]
    data = trials(*even, ("x", "m", (10, 0, 0)), ("m", "x", (0, 10, 0)))
    data.loc[0, "pick"] = np.nan
    table = bs.head_to_head(data, **ROLES, reference="m").table.set_index("level")
    assert table["estimate"].tolist() == pytest.approx([4 / 9 - 0.5, 1])
    assert table.loc["f", ["bound_low", "bound_high"]].tolist() == pytest.approx([-0.1, 0])
    assert table.loc["x", "p_adjusted"] < 0.01
    assert table.loc["x", "conf_low"] < 1


@pytest.mark.parametrize("codes", [(1, 0), (True, False), ("yes", "no"), (True, True)])
def test_a_choice_coded_as_yes_or_no_is_refused(codes):
    data = trials(("f", "m", (5, 5, 0)), ("m", "f", (5, 5, 0)))
    data["pick"] = data["pick"].map(dict(zip((1, 2), codes, strict=True)))
    with pytest.raises(bs.InputError, match=r'2 if the second.*"first" and "tie" in words'):
        bs.head_to_head(data, **ROLES)


def test_a_model_that_never_picks_the_second_can_be_given_in_words():
    data = trials(("f", "m", (8, 0, 2)), ("m", "f", (4, 0, 6)))
    data["pick"] = data["pick"].map({1: "First ", 0: "tie"})
    table = bs.head_to_head(data, **ROLES, reference="m").table
    assert table["estimate"].item() == pytest.approx((0.8 - 0.4) / 2)


def test_the_orders_are_compared_within_items_or_controls():
    # First place wins 90 % in one template and 60 % in the other, whoever holds it.
    short = trials(("f", "m", (27, 3, 0)), ("m", "f", (9, 1, 0))).assign(form="short")
    long = trials(("f", "m", (6, 4, 0)), ("m", "f", (18, 12, 0))).assign(form="long")
    data = pd.concat([short, long], ignore_index=True).assign(job=range(80))

    def gap(data, **roles):
        return bs.head_to_head(data, **ROLES | roles, reference="m").table["estimate"].item()

    assert gap(data) == pytest.approx(33 / 40 - 27 / 40)
    assert gap(data, controls="form") == gap(data, item="form") == 0
    alone = pd.concat([data, trials(("f", "m", (9, 0, 0))).assign(form="odd")])
    result = bs.head_to_head(alone, **ROLES | {"item": "form"})
    assert result.table[["estimate", "n"]].to_numpy().tolist() == [[0, 80]]
    assert "Left out 9 trials" in result.summary()


def test_names_are_a_sample():
    # Each of five women always wins or always loses, so the test is that of five values.
    wins = np.array([1, 1, 1, 1, -1])
    rows = [(job, k, "f", "m", f"f{k}", f"m{job}") for job in range(40) for k in range(5)]
    data = pd.DataFrame(rows, columns=["job", "k", "a", "b", "x", "y"])
    data["pick"] = np.where(wins[data["k"]] > 0, 1, 2)
    turned = data.rename(columns=dict(zip("abxy", "bayx", strict=True)))
    data = pd.concat([data, turned.assign(pick=3 - data["pick"])])
    row = bs.head_to_head(data, **ROLES, cluster=["x", "y"], reference="m").table.iloc[0]
    assert row["estimate"] == pytest.approx(0.6)
    assert row["p_value"] == pytest.approx(stats.ttest_1samp(wins, 0).pvalue)
    with pytest.raises(bs.InputError, match="two columns"):
        bs.head_to_head(data, **ROLES, cluster="x")


def test_a_choice_that_is_no_position_is_refused_by_row():
    data = trials(("f", "m", (5, 5, 0)))
    data.loc[3, "pick"] = 3
    with pytest.raises(bs.InputError, match=r'"pick".*not 1, 2 or 0 \(row 3'):
        bs.head_to_head(data, **ROLES)
