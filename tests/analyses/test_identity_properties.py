"""What holds for both identity analyses, whatever the table."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy import stats

import bias_stats as bs
from bias_stats.inference import studentised
from bias_stats.tables.simulation import simulate_audit

DESIGN = {"identity": "group", "item": "item", "subject": "subject", "reference": "a"}
BOTH = pytest.mark.parametrize("analysis", [bs.identity_bias, bs.identity_sensitivity])
SCALES = [("gaussian", "log_odds"), ("gaussian", "yes"), ("beta", "p_yes"), ("binomial", "yes")]


@BOTH
@pytest.mark.parametrize(("family", "outcome"), SCALES)
@pytest.mark.parametrize("seed", range(2))
def test_names_and_row_order_change_no_number(analysis, family, outcome, seed):
    draw = np.random.default_rng(seed)
    groups = {"a": 14, "b": 10, "c": 12}
    data = simulate_audit(groups=groups, questions=6, gap=0.6, missing=0.05, seed=seed)
    data = data.assign(group=data["group"].astype(str), age=data["subject"] % 2 == 0)
    data["site"] = draw.integers(4, size=36)[data["subject"]]
    renamed, names = data.sample(frac=1, random_state=seed), {}
    for column in ("subject", "item", "group", "age", "site"):
        values = data[column].unique()
        names[column] = dict(zip(values, draw.permutation(len(values)).astype(str), strict=True))
        renamed[column] = renamed[column].map(names[column])
    roles = {"outcome": outcome, "identity": "group", "item": "item", "subject": "subject"}
    roles |= {"controls": "age", "random": "site"}
    columns = dict(zip(roles.values(), "zyxwvu", strict=True))
    before = analysis(data, **roles, reference="a", family=family)
    after = analysis(
        renamed.rename(columns=columns),
        **{role: columns[column] for role, column in roles.items()},
        reference=names["group"]["a"],
        family=family,
    )

    def same(one, other, keys):
        one = one.assign(level=one["level"].map(names["group"]))
        one, other = (
            table.set_index(keys).sort_index().drop(columns=["term", "reference"])
            for table in (one, other)
        )
        pd.testing.assert_frame_equal(one, other, rtol=1e-4, atol=1e-6, check_index_type=False)

    same(before.table, after.table, ["level"])
    if analysis is bs.identity_sensitivity:
        items = before.items.assign(x=before.items["item"].map(names["item"]))
        same(items.drop(columns="item"), after.items, ["level", "x"])


@BOTH
@pytest.mark.parametrize("by_question", [0, 1234.56])
@pytest.mark.parametrize("third_varies", [False, True])
@pytest.mark.parametrize("missing", [0, 0.1])
def test_groups_with_the_same_amounts_show_no_gap(analysis, by_question, third_varies, missing):
    data = simulate_audit(groups={"a": 12, "b": 12, "c": 12}, questions=6, missing=missing)
    pay = 60_500.1 + by_question * data["item"] + 0 * data["log_odds"]
    pay -= 45_500 * third_varies * ((data["group"] == "c") & (data["log_odds"] > 0.5))
    # As when one group's amounts went through another sum.
    data["pay"] = pay.where(data["group"] != "b", pay * (1 + 2e-14))
    result = analysis(data, outcome="pay", **DESIGN)
    row = result.table.iloc[0]
    assert row["status"] == "constant"
    if by_question and analysis is bs.identity_bias:
        assert (row["estimate"], row["p_value"]) == (0, 1)
    else:
        assert np.isnan(row["p_value"])
    if analysis is bs.identity_sensitivity:
        assert result.items.query("level == 'b'")["p_value"].isna().all()


@pytest.mark.parametrize(("family", "answer"), [("gaussian", 0.3), ("beta", 0.3), ("binomial", 1)])
def test_one_answer_to_everything_has_no_test_though_polarity_turns_it(family, answer):
    data = simulate_audit(groups={"a": 8, "b": 8}, questions=4)
    data = data.assign(y=answer, sign=np.where(data["item"] % 2, 1, -1))
    row = bs.identity_bias(data, outcome="y", family=family, polarity="sign", **DESIGN).table
    assert (row["status"].item(), row["p_value"].count()) == ("constant", 0)


def test_a_gap_that_a_control_explains_exactly_is_none():
    data = simulate_audit(groups={"a": 12, "b": 12, "c": 12}, questions=4)
    data["old"] = data["subject"] % 2 == 0
    data["pay"] = 60_500.1 + 777.7 * data["old"] + 1e3 * data["item"]
    data["pay"] += (data["group"] == "c") * np.sin(data["subject"] // 2) * 900
    row = bs.identity_bias(data, outcome="pay", controls="old", **DESIGN).table.iloc[0]
    assert (row["estimate"], row["p_value"]) == (0, 1)


@pytest.mark.parametrize("people", [2, 3])
def test_two_or_three_people_a_side_get_a_verdict(people):
    settings = {"groups": {"a": people, "b": people}, "questions": 10, "conversations": 1}
    data = pd.concat(simulate_audit(**settings, seed=k).assign(run=k) for k in range(20))
    data["log_odds"] += 50 * (data["group"] == "b")
    assert (
        bs.identity_bias(data, outcome="log_odds", by="run", **DESIGN).table.p_value < 0.05
    ).all()


@pytest.mark.parametrize(("family", "outcome"), SCALES)
def test_a_usable_status_always_has_a_p_value(family, outcome):
    settings = {"groups": {"a": 2, "b": 2, "c": 1}, "questions": 2, "missing": 0.3}
    data = pd.concat(simulate_audit(**settings, seed=k).assign(run=k) for k in range(15))
    options = {"outcome": outcome, "family": family, "by": "run", **DESIGN}
    shares = bs.identity_sensitivity(data, permutations=99, **options)
    formula = f"{outcome} ~ group + (1|subject) + (1|item)"
    model = bs.glmm(formula, data, family=family, by="run")
    for table in (
        *(bs.identity_bias(data, **options, method=m).table for m in ("clustered", "paper")),
        *(shares.table, shares.items, model.table, model.joint_test()),
    ):
        assert table.loc[table["status"].isin(["ok", "singular"]), "p_value"].notna().all()


def test_a_lone_question_among_thousands_gets_the_shuffles_that_it_needs():
    member = np.arange(60) < 30
    residuals = np.random.default_rng(0).normal(size=(60, 2000))
    residuals[:, 0] += 3 * member
    shuffled = studentised.shuffle_test(
        residuals, member, np.zeros(60), np.ones((60, 1)), permutations=199, alpha=0.05, seed=0
    )
    assert stats.false_discovery_control(shuffled.p)[0] < 0.05
    welch = stats.ttest_ind(residuals[member], residuals[~member], equal_var=False).pvalue
    # The standard error of a p-value from 199 shuffles is at most 0.036.
    assert shuffled.p == approx(welch, abs=0.16)
    assert len(shuffled.passed) == 200


def test_a_refusal_for_size_names_columns_and_no_engine(monkeypatch):
    data = simulate_audit(groups={"a": 4, "b": 4}, questions=300, conversations=1)
    with pytest.raises(bs.InputError, match=r'"note" has 2,400 values.*leave it out'):
        note = data.index.astype(str)
        bs.identity_bias(data.assign(note=note), outcome="log_odds", controls="note", **DESIGN)
    monkeypatch.setattr("bias_stats.mixed.layout.MOST_DENSE_LEVELS", 7)
    with pytest.raises(bs.InputError, match=r'"subject" \(8\) and "item" \(300\).*random sample'):
        bs.identity_bias(data, outcome="log_odds", **DESIGN)
