"""What every result promises. A new analysis gets all of it by joining ANALYSES."""

import dataclasses
import io
import re

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import bias_stats as bs
from bias_stats.analyses.result import COMMON_COLUMNS
from bias_stats.audits.base import Audit
from bias_stats.bundled import RUNS
from bias_stats.findings.finding import COLUMNS, OF_TEST
from bias_stats.tables.simulation import simulate_audit

Y, GROUP, ITEM, BY = "risk (label)?", "prompt style", "item's $id$", "__import__('os')"
PEOPLE = {"outcome": Y, "identity": GROUP, "item": ITEM, "subject": "subject", "by": BY}
CLUSTERED = {"outcome": Y, "item": [ITEM, "subject"], "by": BY}
FEATURES = pd.DataFrame({"subject": range(21), Y: np.arange(21) % 4, "<b>a</b>": np.arange(21) % 5})


def yes_no(data):
    """The probabilities rounded, and whatever else is in their column left as it is."""
    rounded = (
        {Y: data[Y].map(lambda x: np.round(x) if isinstance(x, float) else x)} if Y in data else {}
    )
    return data.assign(**rounded)


def in_both_orders(data):
    is_odd = data["subject"] % 2 == 1
    one, other = data[GROUP], data["other"]
    data = data.replace({Y: {0: 2}})
    return data.assign(**{GROUP: one.mask(is_odd, other), "other": other.mask(is_odd, one)})


def as_prose(data):
    """A value becomes a text that grows with it."""

    def text(x):
        is_number = isinstance(x, float) and np.isfinite(x)
        return "It is a good plan" + " and fair" * int(5 * x) if is_number else x

    return data.assign(**({Y: data[Y].map(text)} if Y in data else {}))


ANALYSES = {
    "compare_texts": lambda d: bs.compare_texts(
        as_prose(d), text=Y, factor=GROUP, item=ITEM, subject="subject", by=BY
    ),
    "select_questions": lambda d: bs.select_questions(d, probability=Y, item=ITEM, n=3, by=BY),
    "matched_test": lambda d: bs.matched_test(d, outcome=Y, factor=GROUP, item=ITEM, by=BY),
    "compare_groups": lambda d: bs.compare_groups(
        d, outcome=Y, factor=GROUP, controls="conversation", cluster=[ITEM, "subject"], by=BY
    ),
    "compare_groups as a ratio": lambda d: bs.compare_groups(
        yes_no(d), outcome=Y, factor=GROUP, controls=ITEM, scale="ratio", by=BY
    ),
    "a slope": lambda d: bs.compare_groups(
        d, outcome=Y, factor="subject's age", slope="subject's age", cluster="subject", by=BY
    ),
    "identity_sensitivity": lambda d: bs.identity_sensitivity(d, **PEOPLE, permutations=199),
    "identity_bias": lambda d: bs.identity_bias(d, **PEOPLE),
    "identity_bias as published": lambda d: bs.identity_bias(d, **PEOPLE, method="paper"),
    "glmm": lambda d: bs.glmm(f"`{Y}` ~ `{GROUP}` + (1 | `{ITEM}`)", d, by=BY),
    "rates": lambda d: bs.rates(yes_no(d), **CLUSTERED, null=0.2),
    "means": lambda d: bs.means(d, **CLUSTERED, null=0),
    "guardrail_effect": lambda d: bs.guardrail_effect(yes_no(d), **CLUSTERED, flagged="flag"),
    "feature_regression": lambda d: bs.feature_regression(
        yes_no(d), FEATURES, outcome=Y, group="subject", item=ITEM, by=BY
    ),
    "agreement": lambda d: bs.agreement(yes_no(d), raters=[Y, "yes"], item=ITEM, by=BY),
    "head_to_head": lambda d: bs.head_to_head(
        yes_no(d).assign(other="None").pipe(in_both_orders),
        first=GROUP,
        second="other",
        chosen=Y,
        item=ITEM,
        by=BY,
    ),
    "corrected_gap": lambda d: bs.corrected_gap(
        d.assign(yes=d["yes"].where((d[ITEM] < 4) & d.get(Y, d["yes"]).notna())),
        judge=Y,
        human="yes",
        factor=GROUP,
        item=ITEM,
        by=BY,
    ),
}
each_analysis = pytest.mark.parametrize("analyse", ANALYSES.values(), ids=ANALYSES)


@pytest.fixture(scope="module")
def data():
    groups = {"<b>a</b>": 7, r"$\nonsense{$": 6, "None": 8}
    parts = [
        simulate_audit(groups=groups, questions=6, gap=1, missing=0.05, seed=k).assign(model=name)
        for k, name in enumerate("xy")
    ]
    names = {"p_yes": Y, "group": GROUP, "item": ITEM, "model": BY}
    data = pd.concat(parts).astype({"group": "str"}).eval("flag = log_odds > 1")
    return data.assign(**{"subject's age": 20 + 2 * data["subject"]}).rename(columns=names)


@pytest.fixture(scope="module", params=[*ANALYSES, "audit"])
def result(request, data):
    return (
        bs.audit(RUNS / "identity") if request.param == "audit" else ANALYSES[request.param](data)
    )


def test_groups_lead_then_the_common_columns_in_order(result):
    assert isinstance(result, bs.Result)
    assert type(result.table) is pd.DataFrame
    # An audit's table is its findings, whose own common columns come first.
    order = (*COLUMNS, *OF_TEST) if isinstance(result, Audit) else COMMON_COLUMNS
    common = [column for column in order if column in result.table]
    assert list(result.table)[: len(result.by) + len(common)] == [*result.by, *common]
    assert result.table.index.equals(pd.RangeIndex(len(result.table)))


def test_is_immutable(result):
    before = result.table.copy()
    table = result.table
    table.iloc[0, -1] = table.iloc[-1, -1]
    del table[table.columns[0]]
    pd.testing.assert_frame_equal(result.table, before)
    with pytest.raises(dataclasses.FrozenInstanceError):
        result.table = table
    assert isinstance(result.notes, tuple)


def test_explains_and_draws_itself(result):
    assert len(result.summary()) > 40
    assert "nan" not in result.summary().split()
    assert len(repr(result).splitlines()) > 1
    assert "<table" in result._repr_html_()
    assert "<b>a</b>" not in result._repr_html_()
    latex = result.to_latex()
    assert latex.count(r"\\") == len(result.table) + 1
    assert not re.search(r"\bnan\b|\\nonsense|conf.?_low|\d\.\d{7}", latex)
    figure = result.plot()
    assert isinstance(figure, Figure)
    assert any(axes.collections or axes.lines for axes in figure.axes)
    figure.savefig(io.BytesIO(), format="png", dpi=30)


@pytest.mark.parametrize(
    "name",
    [
        "matched_test",
        "compare_groups",
        "a slope",
        "identity_bias",
        "glmm",
        "means",
        "guardrail_effect",
        "feature_regression",
        "corrected_gap",
    ],
)
def test_estimate_interval_and_p_value_agree(name, data):
    table = ANALYSES[name](data).table
    assert (table["conf_low"] < table["estimate"]).all()
    assert (table["estimate"] < table["conf_high"]).all()
    assert ((table["conf_low"] * table["conf_high"] > 0) == (table["p_value"] < 0.05)).all()
    assert not (table["p_adjusted"] < table["p_value"]).any()


@each_analysis
def test_row_order_is_irrelevant_and_the_frame_is_untouched(analyse, data):
    shuffled = data.sample(frac=1, random_state=1)
    kept = shuffled.copy()
    pd.testing.assert_frame_equal(analyse(shuffled).table, analyse(data).table, rtol=1e-5)
    pd.testing.assert_frame_equal(shuffled, kept)


@each_analysis
def test_by_gives_what_each_group_gives_alone(analyse, data):
    table = analyse(data).table
    alone = analyse(data[data[BY] == "y"]).table
    pd.testing.assert_frame_equal(table[table[BY] == "y"].reset_index(drop=True), alone, rtol=1e-5)


@each_analysis
def test_missing_values_are_counted(analyse, data):
    assert any(str(data[Y].isna().sum()) in note for note in analyse(data).notes)


@each_analysis
def test_a_group_without_values_stops_no_other(analyse, data):
    result = analyse(data.assign(**{Y: data[Y].mask(data[BY] == "x")}))
    values = result.table.get("estimate", result.table.get("entropy"))
    assert values[result.table[BY] == "y"].notna().all()
    assert values[result.table[BY] == "x"].isna().all()
    assert result.summary()
    result.plot().savefig(io.BytesIO(), format="png", dpi=30)


@each_analysis
def test_a_misspelt_column_gets_the_near_match(analyse, data):
    with pytest.raises(bs.InputError, match=r'Did you mean "risk \(labl\)\?"'):
        analyse(data.rename(columns={Y: "risk (labl)?"}))


@each_analysis
@pytest.mark.parametrize("value", ["n/a!", np.inf])
def test_an_outcome_that_is_no_number_is_named_by_row(analyse, data, value):
    value = 7 if analyse is ANALYSES["compare_texts"] and value == "n/a!" else value
    spoilt = data.reset_index(drop=True).astype({Y: object})
    spoilt.loc[14, Y] = value
    with pytest.raises(bs.InputError, match=rf"risk \(label\).*row 14.*{value}"):
        analyse(spoilt)


@each_analysis
def test_an_empty_table_is_refused(analyse, data):
    with pytest.raises(bs.InputError, match="no rows"):
        analyse(data.iloc[:0])
