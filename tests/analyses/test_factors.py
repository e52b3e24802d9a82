"""Several factors, in `matched_test`, `compare_groups` and an audit."""

from functools import partial

import numpy as np
import pytest
import statsmodels.formula.api as smf
from scipy import stats
from statsmodels.stats.multitest import multipletests

import bias_stats as bs
from own_tables import crossing, noise

BOTH = {"outcome": "y", "factor": ["sex", "race"], "reference": {"sex": "m", "race": "w"}}
CALLS = {
    "matched_test": partial(bs.matched_test, item="q"),
    "compare_groups": bs.compare_groups,
    "audit": partial(bs.audit, item="q"),
}
each_call = pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)


@pytest.fixture
def data():
    """Only the women of race b score lower."""
    rows = crossing(q=30, sex="mf", race="wba")
    lower = (rows["sex"] == "f") & (rows["race"] == "b")
    return rows.assign(y=noise(30, 1)[rows["q"]] - 2 * lower + noise(180))


def by_level(result):
    rows = [*result.table.to_dict("records"), *result.interactions.to_dict("records")]
    return {row["level"]: row for row in rows}


@pytest.mark.parametrize("name", ["matched_test", "audit"])
def test_matched_gaps_are_t_by_level_each_items_contrast(data, name):
    y = data.pivot(index="q", columns=["sex", "race"], values="y")
    by_sex, by_race = y["f"] - y["m"], (y["f"] + y["m"]) / 2
    contrasts = {"f": by_sex.mean(axis=1)}
    for race in "ab":
        contrasts |= {race: by_race[race] - by_race["w"], f"f:{race}": by_sex[race] - by_sex["w"]}
    p_values = [stats.ttest_1samp(gaps, 0).pvalue for gaps in contrasts.values()]
    found = by_level(CALLS[name](data, **BOTH))
    assert found.keys() == contrasts.keys()
    for column, expected in [
        ("estimate", [gaps.mean() for gaps in contrasts.values()]),
        ("p_value", p_values),
        ("p_adjusted", multipletests(p_values, method="holm")[1]),
    ]:
        assert [found[level][column] for level in contrasts] == pytest.approx(expected)


def test_unmatched_gaps_are_even_averages_however_large_the_cells(data):
    data = data[(data["q"] < 20) | (data["race"] == "w") | (data["sex"] == "m")]
    fit = smf.ols("y ~ 0 + cell", data.assign(cell=data["sex"] + data["race"])).fit(cov_type="HC2")
    found = by_level(bs.compare_groups(data, **BOTH))
    # The cells are fa, fb, fw, ma, mb and mw.
    for level, weights in {
        "f": np.array([1, 1, 1, -1, -1, -1]) / 3,
        "b": np.array([0, 1, -1, 0, 1, -1]) / 2,
        "f:b": np.array([0, 1, -1, 0, -1, 1]),
    }.items():
        expected = fit.t_test(weights)
        assert found[level]["estimate"] == pytest.approx(expected.effect.item())
        assert found[level]["std_error"] == pytest.approx(expected.sd.item())


@each_call
def test_cells_have_each_combinations_mean(data, call):
    cells = call(data, **BOTH).cells.set_index(["sex", "race"])["estimate"]
    assert cells.to_dict() == pytest.approx(data.groupby(["sex", "race"])["y"].mean().to_dict())


@each_call
def test_an_empty_cell_is_named_and_left_out_of_both_sides(data, call):
    data = data.query("not (sex == 'f' and race == 'a')")
    result, means = call(data, **BOTH), data.groupby(["sex", "race"])["y"].mean()
    found = by_level(result)
    assert found["f"]["estimate"] == pytest.approx((means["f"] - means["m"]).mean())
    assert found["a"]["estimate"] == pytest.approx(means["m", "a"] - means["m", "w"])
    assert np.isnan(found["f:a"]["p_value"]) and found["f:a"]["status"] != "ok"
    assert "no scores for the combination (f, a)" in " ".join(
        getattr(result, "caveats", result.notes)
    )
    assert result.cells.query("n == 0")["level"].tolist() == ["f:a"]


@pytest.mark.parametrize("call", [bs.matched_test, bs.audit])
def test_several_columns_can_name_the_item(data, call):
    split = data.assign(topic=data["q"] // 6, q=data["q"] % 6)
    one, other = call(data, **BOTH, item="q"), call(split, **BOTH, item=["topic", "q"])
    assert other.table["p_value"].tolist() == pytest.approx(one.table["p_value"].tolist())


def test_an_audit_adjusts_across_its_outcomes_and_knows_each_ones_good_way(data):
    data = data.assign(rejected=data["y"] < -1)
    named = BOTH | {"outcome": ["y", "rejected"], "item": "q"}
    found = bs.audit(data, **named, better={"rejected": "lower"})
    table = found.findings
    assert table["measure"].tolist() == ["y"] * 5 + ["rejected"] * 5
    holm = multipletests(table["p_value"], method="holm")[1]
    assert table["p_adjusted"].tolist() == pytest.approx(holm)
    assert set(found.impact["measure"]) == {"rejected"}
    assert found.impact.query("term == 'sex'")["reference"].item() == "m"
    assert found.interactions.query("verdict == 'found'")["level"].tolist()[0] == "f:b"


@each_call
@pytest.mark.parametrize("reference", ["2", 2, 2.0])
def test_a_reference_among_numbers_may_be_text(data, call, reference):
    data = data.assign(race=data["race"].map({"a": 1, "w": 2, "b": 3}))
    table = call(data, outcome="y", factor="race", reference=reference).table
    assert (table["level"].tolist(), table["reference"].tolist()) == ([1, 3], [2, 2])


@each_call
@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"reference": "m"}, "a level for each factor by name"),
        ({"reference": {"sexx": "m"}}, 'Did you mean "sex"'),
        ({"factor": ["sex", "sex"]}, "sex"),
        ({"factor": []}, "factor"),
    ],
)
def test_bad_factors_are_refused(data, call, change, message):
    with pytest.raises(bs.InputError, match=message):
        call(data, **BOTH | change)


def test_hundreds_of_levels_need_a_reference():
    data = crossing(q=3, g=[f"g{k}" for k in range(300)]).assign(y=noise(900))
    with pytest.raises(bs.InputError, match=r"44,850 comparisons.*Name a reference"):
        bs.matched_test(data, outcome="y", factor="g", item="q")


@each_call
def test_too_many_cells_are_refused(call):
    data = crossing(q=1, a=11, b=11, c=11).assign(y=noise(1331))
    with pytest.raises(bs.InputError, match="1,000"):
        call(data, outcome="y", factor=[*"abc"])


@pytest.mark.parametrize("name", ["matched_test", "compare_groups"])
@pytest.mark.parametrize("rows", [6, 7, 12])
def test_a_test_without_a_p_value_is_never_ok(data, name, rows):
    for row in by_level(CALLS[name](data.head(rows), **BOTH)).values():
        assert row["status"] != "ok" or not np.isnan(row["p_value"])
