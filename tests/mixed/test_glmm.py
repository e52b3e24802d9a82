"""Statuses, notes, bad input and the result's methods."""

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats
from statsmodels.stats.multitest import multipletests

import bias_stats as bs
from bias_stats.mixed import estimation, layout
from mixed.r_cases import table

CROSSED = "gender + x + (1 | person) + (1 | item)"


@pytest.fixture
def data():
    return table("crossed")


def test_each_bad_question_gets_its_status_and_stops_no_other(data):
    questions = {
        "ok": data,
        "constant": data.assign(yes=0),
        "number decides": data.assign(yes=data["yes_above_zero"]),
        "levels decide": data.assign(yes=data["gender"] != "f"),
        "item decides": data.assign(yes=(data["item"] < "i4").astype(int)),
        "empty": data.assign(yes=np.nan),
        "one row": data[:1],
    }
    stacked = pd.concat(rows.assign(question=name) for name, rows in questions.items())
    result = bs.glmm(f"yes ~ {CROSSED}", stacked, family="binomial", by="question")
    assert result.fits.set_index("question")["status"].to_dict() == {
        "ok": "ok",
        "constant": "constant",
        "number decides": "separated",
        "levels decide": "separated",
        "item decides": "separated",
        "empty": "not_estimable",
        "one row": "not_estimable",
    }
    assert (result.table["p_value"].notna() == (result.table["question"] == "ok")).all()
    assert "Left out 600 rows" in result.notes[0]
    assert any("In 3 of 7 fits" in note and "separated" in note for note in result.notes)


def test_a_rare_outcome_is_not_separation(data):
    data.loc[data.index[data["gender"] == "x"][0], "yes_for_all_x"] = 0
    result = bs.glmm(f"yes_for_all_x ~ {CROSSED}", data, family="binomial")
    assert result.fits["status"].item() == "ok"


@pytest.mark.parametrize("family", ["gaussian", "beta"])
@pytest.mark.parametrize("column", ["gender", "item", "person"])
def test_an_outcome_with_no_residual_is_not_estimable(data, family, column):
    data["y"] = special.expit(pd.factorize(data[column])[0] / 30)
    result = bs.glmm(f"y ~ {CROSSED}", data, family=family)
    assert result.fits["status"].item() == "not_estimable"


def test_a_factor_that_is_both_fixed_and_random_is_not_estimable(data):
    assert bs.glmm("score ~ item + (1 | item)", data).fits["status"].item() == "not_estimable"


def test_a_search_that_stops_short_is_not_converged(data, monkeypatch):
    for search in ("EXACT_SEARCH", "FULL_SEARCH"):
        monkeypatch.setattr(estimation, search, np.inf)
    result = bs.glmm(f"score ~ {CROSSED}", data)
    assert result.fits["status"].item() == "not_converged"
    assert result.table["estimate"].isna().all()


@pytest.mark.parametrize("term", ["always", "row", "person:gender"])
def test_a_term_that_cannot_be_identified_is_dropped_with_a_note(data, term):
    data["row"] = range(len(data))
    result = bs.glmm(f"score ~ {CROSSED} + (1 | {term})", data)
    pd.testing.assert_frame_equal(result.table, bs.glmm(f"score ~ {CROSSED}", data).table)
    assert result.variances["std_dev"].isna().tolist() == [False, False, True]
    assert f'"{term}" was dropped' in result.notes[0]


def test_counts_can_have_an_effect_for_each_row(data):
    data["row"] = range(len(data))
    result = bs.glmm("cbind(events, total - events) ~ x + (1 | row)", data, family="binomial")
    assert result.variances["std_dev"].item() > 0.5


def test_an_absent_level_has_no_estimate_and_an_absent_reference_no_contrasts(data):
    stacked = pd.concat(data[data["gender"] != level].assign(lacks=level) for level in "fx")
    result = bs.glmm(f"score ~ {CROSSED}", stacked, by="lacks")
    status = result.table.groupby("lacks")["status"].agg(list)
    assert status["x"] == ["ok", "ok", "not_estimable", "ok"]
    assert status["f"] == ["not_estimable"] * 3 + ["ok"]
    assert (result.table["estimate"].isna() == (result.table["status"] != "ok")).all()
    assert 'reference level of "gender"' in result.notes[0]
    assert "no estimate for gender x" in result.notes[1]


def test_the_default_reference_is_a_level_that_has_outcomes(data):
    data.loc[data["gender"] == "f", "score"] = np.nan
    rows = bs.glmm(f"score ~ {CROSSED}", data).table.set_index("level")
    assert (rows.loc["x", "reference"], rows.loc["x", "status"]) == ("m", "ok")


def test_kinds_of_column(data):
    expected = bs.glmm("score ~ style + x + (1 | item)", data).table["estimate"]
    warm = data["style"] == "warm"
    kinds = [
        (warm, None, True),
        (warm.astype("boolean"), None, True),
        (warm * 3 + 2, {"style": 2}, 5),
        (pd.Categorical(warm.map({True: "a", False: "b"}), ["b", "unused", "a"]), None, "a"),
    ]
    for style, reference, level in kinds:
        changed = data.assign(
            style=style, x=data["x"].astype("Float64"), item=data["item"].astype(object)
        )
        rows = bs.glmm("score ~ style + x + (1 | item)", changed, reference=reference).table
        assert repr(rows["level"][1]) == repr(level)
        np.testing.assert_allclose(rows["estimate"], expected)


def test_doubtful_factors_get_a_note(data):
    [note] = bs.glmm("score ~ total", data.astype({"total": str})).notes
    assert "factor with 11 levels" in note
    assert not bs.glmm("score ~ total + item", data.astype({"total": "category"})).notes
    [note] = bs.glmm("score ~ gender + x", data.query("gender == 'f'")).notes
    assert '"gender" has only one level' in note


def test_exact_zeros_and_ones_are_squeezed_with_a_note(data):
    data["y"] = data["probability"].round(1)
    result = bs.glmm(f"y ~ {CROSSED}", data, family="beta")
    by_hand = bs.glmm(f"y ~ {CROSSED}", data.eval("y = (9999 * y + 0.5) / 10000"), family="beta")
    pd.testing.assert_frame_equal(result.table, by_hand.table)
    assert "9999" in result.notes[0] and result.notes[1:] == by_hand.notes


@pytest.mark.parametrize(
    ("outcome", "options", "change", "message"),
    [
        ("score", {"family": "gausian"}, None, 'Did you mean "gaussian"'),
        ("score", {"engine": "pymer"}, None, 'Did you mean "pymer4"'),
        ("score", {"reference": "f"}, None, "map a column to its level"),
        ("score", {"reference": {"gendr": "f"}}, None, 'Did you mean "gender"'),
        ("score", {"reference": {"gender": "F"}}, None, 'Did you mean "f"'),
        ("score", {"by": "gender"}, None, "one role"),
        ("score", {"threads": 0}, None, "from 1 up"),
        ("score", {}, ("score", "n/a!"), '"score".*not numeric.*row 7'),
        ("score", {}, ("x", np.inf), '"x".*infinite.*row 7'),
        ("score", {}, ("gender", ["f", "m"]), '"gender" holds lists'),
        ("yes", {"family": "binomial"}, ("yes", 2), '"yes".*not 0 or 1.*row 7.*cbind'),
        ("probability", {"family": "beta"}, ("probability", 1.2), "outside 0 to 1.*row 7"),
        ("cbind(events, total - events)", {}, None, 'family="binomial"'),
        ("cbind(events, total - events)", {"family": "binomial"}, ("events", 99), "above.*row 7"),
        ("cbind(events, total)", {"family": "binomial"}, ("total", 2.5), "not a count.*row 7"),
    ],
)
def test_bad_input(data, outcome, options, change, message):
    if change:
        column, value = change
        data[column] = [value if row == 7 else cell for row, cell in data[column].items()]
    with pytest.raises(bs.InputError, match=message):
        bs.glmm(f"{outcome} ~ {CROSSED}", data, **options)


def test_a_model_too_large_for_the_engine_is_refused(data, monkeypatch):
    with pytest.raises(bs.InputError, match="fixed effects"):
        bs.glmm("score ~ person:item:town", data)
    monkeypatch.setattr(layout, "MOST_DENSE_LEVELS", 13)
    with pytest.raises(bs.InputError, match=r"14 levels.*pymer4"):
        bs.glmm(f"score ~ {CROSSED}", data)


def test_holms_correction_leaves_out_the_intercept(data):
    rows = bs.glmm(f"score ~ {CROSSED}", data).table
    assert np.isnan(rows["p_adjusted"][0])
    assert rows["p_adjusted"][1:].tolist() == pytest.approx(
        multipletests(rows["p_value"][1:], method="holm")[1]
    )


def test_the_joint_test_without_random_terms_is_the_analysis_of_variance(data):
    expected = stats.f_oneway(*(rows["score"] for _, rows in data.groupby("gender")))
    row = bs.glmm("score ~ gender", data).joint_test().iloc[0]
    assert (row["statistic"], row["p_value"]) == pytest.approx(tuple(expected))
    assert (row["num_df"], row["df"]) == pytest.approx((2, 597))


def test_a_by_column_named_like_a_column_of_the_result_is_kept(data):
    result = bs.glmm(f"score ~ {CROSSED}", data.rename(columns={"style": "group"}), by="group")
    assert result.table["group"].unique().tolist() == ["blunt", "warm"]
    assert result.variances[["by_group", "group"]].iloc[-1].tolist() == ["warm", "item"]


@pytest.mark.parametrize("family", ["gaussian", "beta", "binomial"])
def test_residuals_are_normal_under_the_right_model_only(family):
    rng, n = np.random.default_rng(0), 3000
    data = pd.DataFrame({"x": rng.normal(size=n), "item": rng.integers(10, size=n), "total": 20})
    outcome = "cbind(y, total - y)" if family == "binomial" else "y"

    def p_of_normality(eta):
        mu = special.expit(eta)
        draws = {
            "gaussian": eta + rng.normal(size=n),
            "beta": rng.beta(30 * mu, 30 * (1 - mu)),
            "binomial": rng.binomial(20, mu),
        }
        result = bs.glmm(f"{outcome} ~ x + (1 | item)", data.assign(y=draws[family]), family=family)
        return stats.kstest(result.residuals()["residual"], "norm").pvalue

    eta = 0.5 * data["x"] + rng.normal(0, 0.5, 10)[data["item"]]
    assert p_of_normality(eta) > 0.001
    assert p_of_normality(eta + 5 * (rng.random(n) < 0.1)) < 0.001


def test_checks_of_one_fit_among_many():
    data = table("questions").set_index(pd.RangeIndex(1000, 1720))
    result = bs.glmm(f"score ~ {CROSSED}", data, by="question")
    used = data.query("question == 'q2'").dropna(subset=["score", "x"])
    data["score"] = 0.0
    residuals = result.residuals("q2")
    sigma = result.fits["dispersion"][1]
    assert residuals.index.equals(used.index)
    np.testing.assert_allclose(residuals["fitted"] + sigma * residuals["residual"], used["score"])

    points = result.plot_residuals("q2").axes[0].collections[0].get_offsets()
    np.testing.assert_allclose(points, residuals)
    panels = result.plot_random_effects("q2").axes
    assert [axes.get_title("left") for axes in panels] == ["person", "item"]
    assert len(panels[1].collections[0].get_offsets()) == used["item"].nunique()
    with pytest.raises(bs.InputError, match="Name one: q1, q2, q3"):
        result.plot_residuals()


def test_the_summary_gives_each_contrast_or_a_tally(data):
    result = bs.glmm(f"score ~ {CROSSED}", data)
    estimate = result.table["estimate"][1]
    assert f"gender m against f: {estimate:+.2f} (95 % CI" in result.summary()
    assert "REML to 600 rows" in result.summary()
    many = bs.glmm("score ~ x + (1 | person)", data, by="item")
    assert f"in {(many.table['p_value'][1::2] < 0.05).sum()} of 14 fits" in many.summary()
    assert len(many.plot().axes) == 1


@pytest.mark.parametrize(
    ("terms", "by", "suggested"),
    [
        ("(1|x)", None, True),
        ("(1|x) + (1|person)", None, True),
        ("(1|x) + (1|x:z)", None, False),
        ("(1|x) + (1|cell)", None, False),
        ("(1|person)", None, False),
        ("(1|x)", "copy", False),
    ],
)
def test_a_gap_that_could_vary_by_item_gets_a_suggestion(terms, by, suggested):
    x, z, copy = np.indices((6, 2, 3)).reshape(3, -1)
    data = pd.DataFrame({"x": x, "z": z == 1, "copy": copy, "person": 3 * z + copy})
    data = data.assign(cell=2 * x + z, y=np.random.default_rng(0).normal(size=36))
    notes = " ".join(bs.glmm(f"y ~ z + {terms}", data, by=by).notes)
    assert ("Add (1|" in notes, "Add (1|x:z) to" in notes) == (suggested, suggested)
