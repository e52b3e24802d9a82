import numpy as np
import pandas as pd
import pytest
from scipy import stats
from statsmodels.stats import inter_rater

import bias_stats as bs

PAIR = ["judge", "human"]


def ratings(n=300, grades=(0, 1, 2), raters=PAIR):
    generator = np.random.default_rng(0)
    truth = generator.choice(grades, n)
    right = generator.random((len(raters), n)) < 0.75
    labels = np.where(right, truth, generator.choice(grades, right.shape))
    return pd.DataFrame(labels.T, columns=raters)


def terms(data, raters=PAIR, **options):
    return bs.agreement(data, raters=raters, **options).table.set_index("term")


@pytest.mark.parametrize(
    ("term", "weights"), [("cohen_kappa", None), ("quadratic_kappa", "quadratic")]
)
def test_kappa_and_its_error_are_statsmodels(term, weights):
    data = ratings()
    expected = inter_rater.cohens_kappa(pd.crosstab(data["judge"], data["human"]), wt=weights)
    row = terms(data).loc[term]
    assert row["estimate"] == pytest.approx(expected.kappa)
    assert row["std_error"] == pytest.approx(np.sqrt(expected.var_kappa), rel=0.01)
    assert [row["conf_low"], row["conf_high"]] == pytest.approx(
        [expected.kappa_low, expected.kappa_upp], abs=0.02
    )


@pytest.mark.parametrize("as_text", [False, True])
def test_a_level_that_never_occurs_keeps_its_place(as_text):
    data, words = ratings(grades=(0, 1, 4)), ["none", "low", "medium", "high", "extreme"]
    counts = np.histogram2d(data["judge"], data["human"], np.arange(6))[0]
    labels, levels = (data.map(words.__getitem__), words) if as_text else (data, None)
    result = bs.agreement(labels, raters=PAIR, levels=levels)
    table = result.table.set_index("term")["estimate"]
    expected = inter_rater.cohens_kappa(counts, wt="quadratic", return_results=False)
    assert table["quadratic_kappa"] == pytest.approx(expected)
    assert table["over"] == pytest.approx((data["judge"] > data["human"]).mean())
    assert table["under"] == pytest.approx((data["judge"] < data["human"]).mean())
    if as_text:
        assert result.confusion["n"].tolist() == counts.ravel().tolist()


def test_text_is_never_ordered_by_the_alphabet():
    result = bs.agreement(ratings().map(["low", "medium", "high"].__getitem__), raters=PAIR)
    table = result.table.set_index("term")["estimate"]
    assert list(table.index[table.isna()]) == ["quadratic_kappa", "over", "under"]
    assert "levels=" in result.notes[0]


def test_fleiss_kappa_is_statsmodels():
    data = ratings(raters=[*"abcd"])
    expected = inter_rater.fleiss_kappa(inter_rater.aggregate_raters(data)[0])
    assert terms(data, [*"abcd"]).loc["fleiss_kappa", "estimate"] == pytest.approx(expected)


def test_krippendorffs_own_example_with_missing_cells():
    """From "Computing Krippendorff's Alpha-Reliability": four observers and twelve units."""
    rows = {"a": "123321412...", "b": "1233224125.3", "c": ".3332342251.", "d": "12332441251."}
    data = pd.DataFrame({name: [x.strip(".") for x in row] for name, row in rows.items()})
    result = bs.agreement(data, raters=[*"abcd"])
    row = result.table.set_index("term").loc["krippendorff_alpha"]
    assert (round(row["estimate"], 3), row["n"]) == (0.743, 11)
    assert "Left out 1 of 12 rows" in result.summary()
    assert "krippendorff_ordinal" not in set(result.table["term"])
    row = terms(data, [*"abcd"], levels=[*"0123456"]).loc["krippendorff_ordinal"]
    assert round(row["estimate"], 3) == 0.815
    assert row["conf_low"] < 0.815 < row["conf_high"] <= 1


def test_a_level_with_no_usable_rows_is_named():
    data = pd.DataFrame({"judge": [0, 1, 1, 2], "human": [0, 1, 0, None]})
    assert 'has "2", "3", so' in bs.agreement(data, raters=PAIR, levels=range(4)).notes[-1]
    data = pd.DataFrame(
        {"group": [*"aabbcd"], "item": [1, 2, 1, 2, None, 1], "y": [1, 2, 4, 3, 5, None]}
    )
    notes = bs.matched_test(data, outcome="y", factor="group", item="item").notes
    assert any('"c", "d"' in note for note in notes)


def test_repeating_an_items_rows_buys_no_certainty():
    data = ratings(60).rename_axis("item").reset_index()
    once, often = (terms(pd.concat([data] * k), item="item") for k in (1, 7))
    assert often["std_error"][:6].tolist() == pytest.approx(once["std_error"][:6].tolist())


def test_perfect_agreement_on_few_rows_is_not_certain():
    table = terms(pd.DataFrame({"judge": [0, 1] * 10, "human": [False, True] * 10}))
    least = stats.binomtest(20, 20).proportion_ci().low
    assert table.loc["percent", "conf_low"] == pytest.approx(least)
    limits = table.loc["cohen_kappa", ["estimate", "conf_low", "conf_high"]]
    assert limits.tolist() == pytest.approx([1, 2 * least - 1, 1])


def test_a_judge_with_one_answer_agrees_by_chance_alone():
    row = terms(ratings().assign(judge=2)).loc["cohen_kappa"]
    assert row["conf_low"] < row["estimate"] == pytest.approx(0) and row["p_value"] > 0.9


def test_kappa_is_not_defined_when_every_label_is_the_same():
    result = bs.agreement(pd.DataFrame({"judge": [1] * 9, "human": 1}), raters=PAIR)
    table = result.table.set_index("term")
    assert table.loc["percent", "estimate"] == 1
    assert table.loc["cohen_kappa", "status"] == "constant"
    assert "nan" not in result.summary()


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        (ratings(), {"levels": [0, 1]}, r'"judge".*not a level.*the first is "2"'),
        (ratings(), {"levels": [0, 1, 1, 2]}, "each of them once"),
        (ratings(), {"raters": "judge"}, "two or more raters"),
        (ratings(), {"raters": ["judge", "judge"]}, "one role"),
        (ratings().assign(human=None), {}, "No row has a label from two"),
        (ratings().assign(judge=np.arange(300)), {}, "300 different labels"),
    ],
)
def test_bad_input(data, options, message):
    with pytest.raises(bs.InputError, match=message):
        bs.agreement(data, **{"raters": PAIR} | options)
