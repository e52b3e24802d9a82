"""The exact test of one level, against SciPy and against counting."""

from itertools import product

import numpy as np
import pytest
from scipy import stats

from bias_stats.findings.single_levels import exact_gap


def test_against_one_other_level_it_is_the_sign_test():
    own, other = np.array([[1, 0]] * 17 + [[0, 1]] * 3 + [[1, 1]] * 5 + [[np.nan, 0]], float).T
    gap = exact_gap(own, other[:, None], 0.05)
    assert (gap["estimate"], gap["n"]) == (pytest.approx(14 / 25), 25)
    assert gap["p_value"] == pytest.approx(stats.binomtest(17, 20).pvalue)


def test_against_many_it_counts_every_shuffle():
    cells = np.array([[3, 0, 1, 0], [2, 1, 1, 0], [2, 0, 0, 3], *[[3, 0, 1, 0]] * 4])
    ranks = stats.rankdata(cells, axis=1)
    totals = np.array([sum(draw) for draw in product(*ranks)])
    gap = exact_gap(cells[:, 0] / 3, cells[:, 1:] / 3, 0.05)
    assert gap["p_value"] == pytest.approx(2 * np.mean(totals >= ranks[:, 0].sum()))


def test_a_gap_whose_interval_reaches_zero_is_not_significant():
    gap = exact_gap(np.r_[np.ones(3), np.zeros(37)], np.zeros((40, 92)), 0.05)
    assert gap["conf_low"] < 0 and gap["p_value"] > 0.05
