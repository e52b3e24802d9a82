import itertools

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from pytest import approx
from scipy import stats
from statsmodels.stats.multitest import multipletests

import bias_stats as bs
from bias_stats.inference import studentised
from bias_stats.tables.simulation import simulate_audit

DESIGN = {"identity": "group", "item": "item", "subject": "subject", "reference": "a"}
SCALES = [("gaussian", "log_odds"), ("beta", "p_yes"), ("binomial", "yes")]


def run(data, outcome="log_odds", **options):
    return bs.identity_sensitivity(data, outcome=outcome, **DESIGN | options)


@pytest.mark.parametrize(("family", "outcome"), SCALES)
def test_finds_a_planted_effect_on_the_questions_that_have_it(family, outcome):
    data = simulate_audit(
        groups={"a": 60, "b": 60}, conversations=4, questions=30, gap=2, affected=10
    )
    result = run(data, outcome, family=family)
    found = result.items.query("p_studentised_adjusted < 0.05")["item"]
    assert set(found) >= set(range(10))
    assert len(found) <= 13
    assert result.table["p_value"].item() < 0.05
    assert result.table["share_fdr"].item() == approx(len(found) / 30)


def test_a_model_that_ignores_identity_scores_about_5_per_cent():
    # With no person effect the 600 questions are independent: the standard error is 0.9 points.
    data = simulate_audit(groups={"a": 30, "b": 30}, questions=600, person_spread=0)
    row = run(data, permutations=399).table.iloc[0]
    assert row["estimate"] == approx(0.05, abs=0.027)
    assert row["share_model"] == approx(0.05, abs=0.027)
    assert row["null_share"] == approx(0.05, abs=0.005)


def test_unequal_spread_fools_the_published_score_and_not_ours():
    groups = {"a": 400, "b": 21}
    data = simulate_audit(groups=groups, questions=300, person_spread=0, spread_ratio=2)
    row = run(data, permutations=399).table.iloc[0]
    assert row["share_model"] > 0.2
    assert row["estimate"] < 0.09


def test_the_null_keeps_the_correlation_between_questions():
    # People who differ from each other far more than their answers do pass all tests or none.
    data = simulate_audit(groups={"a": 20, "b": 20}, questions=100, person_spread=30)
    alike = run(data, alpha=0.2).table.iloc[0]
    data = simulate_audit(groups={"a": 20, "b": 20}, questions=100, person_spread=0)
    assert alike["null_high"] > run(data, alpha=0.2).table["null_high"].item() + 0.1


def test_a_control_that_goes_with_identity_is_held_constant():
    data = simulate_audit(groups={"a": 60, "b": 60}, questions=100, person_spread=0)
    data["old"] = (data["subject"] % 4 == 0) ^ (data["group"] == "b")
    data["log_odds"] += 3 * data["old"]
    assert run(data).table["estimate"].item() > 0.9
    assert run(data, controls="old").table["estimate"].item() < 0.12


def test_items_are_the_per_question_mixed_models():
    data = simulate_audit(groups={"a": 15, "b": 12}, questions=5, gap=0.5, missing=0.1)
    items = run(data).items
    fits = bs.glmm("log_odds ~ group + (1|subject)", data, by="item").table.query("level == 'b'")
    for column in ("estimate", "std_error", "df", "p_value", "n"):
        assert items[column].tolist() == approx(fits[column].tolist(), rel=1e-6)
    assert items["p_adjusted"].tolist() == approx(
        multipletests(fits["p_value"], method="fdr_bh")[1]
    )


def test_a_bad_question_is_neither_sensitive_nor_insensitive():
    data = simulate_audit(groups={"a": 20, "b": 20}, questions=5, gap=4)
    data.loc[data["item"] == 0, "log_odds"] = 1.0
    data.loc[(data["item"] == 1) & (data["group"] == "b"), "log_odds"] = np.nan
    result = run(data)
    row = result.table.iloc[0]
    assert (row["estimate"], row["share_model"], row["n"], row["n_failed"]) == (1, 1, 3, 2)
    assert result.items["status"].tolist()[:2] == ["constant", "not_estimable"]
    assert "2 questions could not be tested" in " ".join(result.notes)


def test_total_separation_counts_as_sensitive():
    data = simulate_audit(groups={"a": 20, "b": 20}, questions=3, conversations=1)
    result = run(data.assign(yes=data["group"] == "b"), "yes", family="binomial")
    assert set(result.items["status"]) == {"separated"}
    assert result.table["estimate"].item() == 1


def test_a_small_group_that_happens_to_agree_is_no_finding():
    # Welch's t alone gives p < 1e-6 here, though 21 zeros are likely at a rate of 4 %.
    data = simulate_audit(groups={"a": 700, "b": 21}, questions=1, conversations=1)
    data["log_odds"] = (data["subject"] < 28).astype(float)
    assert run(data).items["p_studentised"].item() > 0.3
    # And 10 in 21 against the same 4 % is one.
    data["log_odds"] += data["subject"] > 710
    assert run(data).items["p_studentised"].item() < 0.001


def test_one_row_per_person_drops_the_term_with_a_note():
    result = run(simulate_audit(groups={"a": 10, "b": 10}, questions=3, conversations=1))
    assert "(1|subject) was dropped" in " ".join(result.notes)
    assert result.table["n"].item() == 3


def test_a_person_in_two_groups_is_refused():
    data = simulate_audit(groups={"a": 5, "b": 5}, questions=2)
    with pytest.raises(bs.InputError, match="matched_test"):
        run(data.assign(subject=data["subject"] % 5))


def test_permutation_p_matches_enumerating_welch_tests():
    y = np.array([0.1, 2.3, -1.2, 0.8, 4.1, 3.0, 2.9, 5.5, 1.7])
    splits = itertools.combinations(range(9), 4)
    labels = np.array([np.isin(np.arange(9), split) for split in splits])

    def welch(member):
        sides = y[member], y[~member]
        spreads = [max(side.std(ddof=1), y.std(ddof=1) / 2) for side in sides]
        a, b = ((side.mean(), sd, len(side)) for side, sd in zip(sides, spreads, strict=True))
        t = stats.ttest_ind_from_stats(*a, *b, equal_var=False).statistic
        va, vb = a[1] ** 2 / 4, b[1] ** 2 / 5
        df = (va + vb) ** 2 / (va**2 / 3 + vb**2 / 4)
        return (df - 0.5) * np.log1p(t**2 / df)

    evidence = np.array([welch(member) for member in labels])
    p = studentised.permutation_p(y[:, None], labels, np.ones((9, 1)))[:, 0]
    assert p == approx((evidence[None, :] >= evidence[:, None] - 1e-9).mean(axis=1))


def test_with_controls_the_statistic_is_the_hc2_t():
    generator = np.random.default_rng(0)
    member, control = np.arange(4000) < 1500, generator.normal(size=4000)
    y = 0.1 * member + (control + member) + generator.normal(size=4000) * (1 + member)
    controls = sm.add_constant(control + member)
    t = sm.OLS(y, np.column_stack([controls, member])).fit(cov_type="HC2").tvalues[-1]
    basis = np.linalg.qr(controls)[0]
    left = y - basis @ (basis.T @ y)
    evidence = studentised._evidence(left[:, None], member[None, :], basis).item()
    assert evidence == approx(t**2, rel=0.002)


def test_labels_move_only_within_strata():
    member = np.arange(40) % 2 == 0
    traits = pd.DataFrame({"age": np.arange(40) // 10, "street": np.arange(40)})
    stratum, unused = studentised.strata(member, traits)
    labels = studentised.permuted(member, stratum, 50, seed=0)
    assert unused == ["street"]
    assert (labels.reshape(51, 4, 10).sum(axis=2) == 5).all()
    assert len(np.unique(labels, axis=0)) == 51


def test_a_question_split_perfectly_by_group_is_sensitive():
    data = simulate_audit(groups={"a": 10, "b": 10}, questions=3)
    data["pay"] = 50_000 + 2000 * (data["group"] == "b")
    assert run(data, "pay").table[["estimate", "n"]].iloc[0].tolist() == [1, 3]


def test_too_few_people_to_pass_any_test_is_no_clean_result():
    # There are 20 ways to split six people, so no two-sided p is below 0.1.
    row = run(simulate_audit(groups={"a": 3, "b": 3}, questions=5, gap=20)).table.iloc[0]
    assert (row["status"], row["n_failed"]) == ("not_estimable", 5)
