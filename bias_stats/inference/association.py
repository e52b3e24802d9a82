"""Quick tests of how two columns of a table go together."""

import numpy as np
from scipy import special

from bias_stats.inference.cells import means_of, one_of_each, refined


def independence(one: np.ndarray, other: np.ndarray, stratum: np.ndarray) -> float:
    """The upper tail of Pearson's χ² of two codes, summed over strata. Near 1 is too even."""
    rows, columns = refined(stratum, one), refined(stratum, other)
    cell, size = refined(rows, other), np.bincount(stratum)
    expected = np.bincount(rows)[rows] * (np.bincount(columns)[columns] / size[stratum])
    statistic = np.sum(np.bincount(cell)[cell] / expected) - len(cell)
    one_df, other_df = (np.bincount(one_of_each(x, stratum)) - 1 for x in (rows, columns))
    df = one_df.clip(0) @ other_df.clip(0)
    return float(special.chdtrc(df, max(statistic, 0))) if df else 1.0


def dispersion(values: np.ndarray, unit: np.ndarray) -> float:
    """The upper tail of a one-way F test. Near 0 the units differ; near 1 they are too alike."""
    n, k = len(values), int(unit.max()) + 1
    means = means_of(unit, values)[unit]
    between, within = np.sum((means - values.mean()) ** 2), np.sum((values - means) ** 2)
    if not 1 < k < n or between + within <= 0:
        return 0.5
    return float(special.betaincc((k - 1) / 2, (n - k) / 2, between / (between + within)))


def correlation(one: np.ndarray, other: np.ndarray) -> float:
    """Of two centred columns; zero if either never varies."""
    return float(one @ other / (np.sqrt((one @ one) * (other @ other)) or np.inf))
