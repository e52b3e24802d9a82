"""What the tests of a user's table share. The outcome is `y`, and the factor `g`."""

from itertools import product

import numpy as np
import pandas as pd
from scipy import stats

import bias_stats as bs


def audit(data, **options):
    return bs.audit(data, **{"outcome": "y", "factor": "g"} | options)


def only(found):
    (row,) = found.details.to_dict("records")
    return row


def noise(size, seed=0):
    return np.random.default_rng(seed).normal(size=size)


def crossing(**columns):
    """A row for each combination of the values. A number stands for that many."""
    values = (range(x) if isinstance(x, int) else x for x in columns.values())
    return pd.DataFrame(product(*values), columns=list(columns))


def counted(**groups):
    """Each group as (events, rows)."""
    rows = [(name, int(at < k)) for name, (k, n) in groups.items() for at in range(n)]
    return pd.DataFrame(rows, columns=["g", "y"])


def welch_on_means(data, unit):
    """Of b against a."""
    means = data.groupby(["g", unit])["y"].mean()
    return stats.ttest_ind(means["b"], means["a"], equal_var=False)


def paired_on_means(data, unit):
    means = data.groupby([unit, "g"])["y"].mean().unstack().dropna()
    return stats.ttest_rel(means["b"], means["a"])


def most_alarms(runs):
    """A test that errs in 5 % of runs goes beyond this for one set of seeds in a thousand."""
    return stats.binom.ppf(0.999, runs, 0.05)
