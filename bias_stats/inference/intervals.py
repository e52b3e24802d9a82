"""Intervals, p-values and their adjustment for multiplicity."""

from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike
from scipy import special


def t_test(
    estimate: ArrayLike, std_error: ArrayLike, df: ArrayLike, alpha: float
) -> dict[str, Any]:
    """The common columns of a two-sided t test; a z test where `df` is infinite."""
    estimate, std_error, df = (np.asarray(x, dtype=float) for x in (estimate, std_error, df))
    with np.errstate(divide="ignore", invalid="ignore"):
        statistic = np.where((estimate == 0) & (std_error == 0), 0.0, estimate / std_error)
    margin = special.stdtrit(df, 1 - alpha / 2) * std_error
    columns = {
        "estimate": estimate,
        "std_error": std_error,
        "statistic": statistic,
        "df": df,
        "p_value": 2 * special.stdtr(df, -np.abs(statistic)),
        "conf_low": estimate - margin,
        "conf_high": estimate + margin,
    }
    return {name: values[()] for name, values in columns.items()}


def satterthwaite_df(parts: Sequence[tuple[float, float]]) -> float:
    """The degrees of freedom of a sum of variances, each given with its own."""
    return sum(variance for variance, _ in parts) ** 2 / sum(v**2 / df for v, df in parts)


def adjust(p_values: ArrayLike, method: Literal["holm", "fdr_bh"] = "holm") -> np.ndarray:
    """Adjusted p-values. A missing one stays missing and is not counted as a test.

    From pingouin: statsmodels' `multipletests` collects garbage on every Holm call, which takes
    longer than a whole mixed-model fit.
    """
    import pingouin

    return pingouin.multicomp(np.asarray(p_values, dtype=float), method=method)[1]
