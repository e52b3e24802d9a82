"""The route for many items gives what the kernels give, which are checked against R."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx

import bias_stats as bs
from bias_stats.mixed import nested
from bias_stats.tables.simulation import simulate_audit

ITEMS = "(1|item) + (1|item:group)"


@pytest.mark.parametrize("reml", [True, False])
@pytest.mark.parametrize(
    ("spread", "terms"),
    [(0.7, f"(1|subject) + {ITEMS}"), (0, f"(1|subject) + {ITEMS}"), (1, ITEMS)],
)
@pytest.mark.parametrize(
    ("family", "outcome"), [("gaussian", "log_odds"), ("beta", "p_yes"), ("binomial", "yes")]
)
def test_both_routes_give_one_fit(monkeypatch, family, outcome, spread, terms, reml):
    groups = {"a": 6, "b": 4, "c": 5}
    data = simulate_audit(groups=groups, questions=30, gap=0.5, gap_spread=spread, missing=0.1)
    data["x"] = np.cos(data.index)

    def fitted():
        fit = bs.glmm(f"{outcome} ~ group + x + {terms}", data, family=family, reml=reml)
        return fit, fit.random_effects(), fit.residuals()

    dense, *dense_rows = fitted()
    monkeypatch.setattr(nested, "FEWEST_LEVELS", 2)
    monkeypatch.setattr("bias_stats.mixed.design.MOST_DENSE_LEVELS", 0)
    large, *large_rows = fitted()
    assert large.fits["log_likelihood"].item() == approx(dense.fits["log_likelihood"].item())
    pairs = [(large.table, dense.table), (large.variances, dense.variances)]
    for one, other in [*pairs, *zip(large_rows, dense_rows, strict=True)]:
        pd.testing.assert_frame_equal(one, other, rtol=2e-3, atol=1e-3)


def test_seven_thousand_items_give_the_balanced_designs_closed_form():
    data = simulate_audit(groups={"a": 2, "b": 2}, questions=7000, conversations=1, gap_spread=1)
    gaps = data.pivot_table("log_odds", "item", "group").diff(axis=1)["b"]
    row = bs.glmm(f"log_odds ~ group + {ITEMS}", data).table.iloc[1]
    assert (row["estimate"], row["std_error"]) == approx((gaps.mean(), gaps.sem()), rel=1e-5)
    assert row["df"] == approx(6999, rel=1e-3)
