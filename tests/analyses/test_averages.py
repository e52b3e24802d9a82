import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy import stats

import bias_stats as bs


def crossed(items=30, stigmas=12, seed=0):
    generator = np.random.default_rng(seed)
    item, stigma = np.indices((items, stigmas)).reshape(2, -1)
    score = generator.normal(size=items)[item] + generator.normal(size=stigmas)[stigma]
    score += generator.normal(size=len(item))
    return pd.DataFrame({"item": item, "stigma": stigma, "score": score, "yes": score > 0.5})


def first(result):
    return result.table.iloc[0]


def test_a_mean_of_equal_items_is_the_t_test_of_their_means():
    data = crossed()
    row = first(bs.means(data, outcome="score", item="item", null=0.1))
    expected = stats.ttest_1samp(data.groupby("item")["score"].mean(), 0.1)
    assert row[["statistic", "p_value", "df", "conf_low", "conf_high"]].tolist() == pytest.approx(
        [expected.statistic, expected.pvalue, 29, *expected.confidence_interval()]
    )


def test_a_mean_of_independent_rows_is_their_t_test():
    data = crossed()
    row, expected = (
        first(bs.means(data, outcome="score", null=0.1)),
        stats.ttest_1samp(data["score"], 0.1),
    )
    assert row[["p_value", "df", "conf_low", "conf_high"]].tolist() == pytest.approx(
        [expected.pvalue, 359, *expected.confidence_interval()]
    )


@pytest.mark.parametrize("events", [0, 3, 90])
def test_a_rate_of_independent_rows_has_the_binomial_interval(events):
    row = first(bs.rates(pd.DataFrame({"yes": np.arange(200) < events}), outcome="yes"))
    exact = stats.binomtest(events, 200).proportion_ci()
    assert [row["conf_low"], row["conf_high"]] == pytest.approx(list(exact), rel=0.01)


def test_crossed_items_give_statsmodels_two_way_error():
    data = crossed()
    fit = sm.OLS(data["score"], np.ones(len(data))).fit(
        cov_type="cluster", cov_kwds={"groups": data[["item", "stigma"]].to_numpy()}
    )
    row = first(bs.means(data, outcome="score", item=["item", "stigma"]))
    assert row["std_error"] == pytest.approx(fit.bse.item())
    assert np.isnan(row["p_value"])


def test_a_rate_has_korn_and_graubards_interval():
    data = crossed()
    shares = data.groupby("item")["yes"].mean()
    p = shares.mean()
    size = p * (1 - p) / shares.sem() ** 2 * (stats.t.ppf(0.975, 359) / stats.t.ppf(0.975, 29)) ** 2
    low = stats.beta.ppf(0.025, size * p, size * (1 - p) + 1)
    high = stats.beta.ppf(0.975, size * p + 1, size * (1 - p))
    row = first(bs.rates(data, outcome="yes", item="item"))
    assert row[["estimate", "conf_low", "conf_high"]].tolist() == pytest.approx([p, low, high])


@pytest.mark.parametrize("value", [0, 1])
def test_without_variation_a_rate_counts_items_and_not_rows(value):
    row = first(bs.rates(crossed().assign(yes=value), outcome="yes", item=["item", "stigma"]))
    exact = stats.binomtest(12 * value, 12).proportion_ci()
    assert [row["conf_low"], row["conf_high"]] == pytest.approx(list(exact))


def test_one_event_does_not_lower_the_upper_limit():
    data = crossed()
    none, one = (
        first(bs.rates(data.assign(yes=data.index < n), outcome="yes", item="item")) for n in (0, 1)
    )
    assert one["conf_high"] > none["conf_high"]


@pytest.mark.parametrize(
    ("analyse", "outcome"),
    [(bs.rates, "yes"), (bs.rates, "rare"), (bs.means, "long"), (bs.means, "short")],
)
@pytest.mark.parametrize("limit", ["conf_low", "conf_high"])
def test_the_test_turns_at_the_intervals_limits(analyse, outcome, limit):
    data = crossed().eval("rare = item < 2").eval("long = exp(2 * score)").eval("short = -long")
    at = first(analyse(data, outcome=outcome, item="item"))[limit]
    row = first(analyse(data, outcome=outcome, item="item", null=at))
    assert row["p_value"] == pytest.approx(0.05)


def test_a_skewed_mean_reaches_into_the_long_tail_only():
    data = pd.DataFrame({"item": range(40), "y": stats.lognorm.ppf(np.linspace(0.01, 0.99, 40), 1)})
    plain = stats.ttest_1samp(data["y"], 0).confidence_interval()
    row = first(bs.means(data, outcome="y", item="item"))
    assert row["conf_low"] == pytest.approx(plain.low)
    assert row["conf_high"] > plain.high


def test_repeating_rows_buys_no_certainty():
    once, often = (
        first(bs.means(pd.concat([crossed()] * k), outcome="score", item="item")) for k in (1, 5)
    )
    assert often["std_error"] == pytest.approx(once["std_error"])


def test_a_by_column_may_also_be_the_index():
    data = crossed().set_index("stigma", drop=False)
    table = bs.means(data, outcome="score", item="item", by="stigma").table
    assert table["estimate"].tolist() == pytest.approx(data["score"].groupby(level=0).mean())


def test_missing_rows_are_bounded_and_the_worst_group_is_named():
    data = pd.DataFrame({"model": [*"aaaabbbb"], "item": [*range(4)] * 2})
    data["yes"] = [1, 0, 0, 0, 1, 0, None, None]
    result = bs.rates(data, outcome="yes", item="item", by="model")
    columns = ["estimate", "n", "n_missing", "bound_low", "bound_high"]
    assert result.table.loc[1, columns].tolist() == [0.5, 2, 2, 0.25, 0.75]
    assert "from 0 % to 50 % (model b)" in result.notes[-1]


def test_one_item_gives_no_interval_and_one_stigma_is_passed_over():
    result = bs.rates(crossed(items=1), outcome="yes", item="item", null=0.5)
    assert first(result)["status"] == "not_estimable" and np.isnan(first(result)["conf_low"])
    assert "no interval" in result.notes[0] and "nan" not in result.summary()
    both = bs.means(crossed(stigmas=1), outcome="score", item=["item", "stigma"])
    assert first(both)["df"] == 29 and '"stigma" has one value' in both.notes[0]


def test_a_constant_mean_is_not_tested_on_rounding_noise():
    data = crossed().assign(score=0.1 + 0.2)
    row = first(bs.means(data, outcome="score", item="item", null=0.3))
    assert (row["status"], row["std_error"], row["p_value"]) == ("constant", 0, 1)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"outcome": "score"}, "neither 0 nor 1.*bs.means"),
        ({"null": 5}, "0.05 for 5 %"),
        ({"null": "half"}, "number to test against"),
        ({"by": "item"}, "one role"),
    ],
)
def test_bad_input(change, message):
    with pytest.raises(bs.InputError, match=message):
        bs.rates(crossed(), **{"outcome": "yes", "item": "item"} | change)
