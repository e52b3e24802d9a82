"""The values of a formula's variables: a column as it is, or a function from a fixed list."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from bias_schemas.errors import InputError
from bias_stats.mixed.expressions import Expression
from bias_stats.mixed.formula import Formula
from bias_stats.tables.checks import numbers, refuse_values

_OPERATIONS: dict[str, Callable[..., np.ndarray]] = {
    "+": np.add,
    "-": np.subtract,
    "*": np.multiply,
    "/": np.divide,
    "^": np.power,
    "I": np.positive,
    "offset": np.positive,
    "log": np.log,
    "log2": np.log2,
    "log10": np.log10,
    "log1p": np.log1p,
    "sqrt": np.sqrt,
    "exp": np.exp,
    "abs": np.abs,
}


class Variables:
    """Each scale() keeps the mean and standard deviation of the first table that it is given."""

    def __init__(self, formula: Formula) -> None:
        self.derived = formula.derived
        self._scales: dict[Expression, tuple[float, float]] = {}

    def read(self, data: pd.DataFrame, name: str) -> pd.Series:
        if name not in self.derived:
            return data[name]
        expression = self.derived[name]
        if expression.kind == "C":
            [expression] = expression.arguments
        if expression.kind == "column":
            return data[expression.value]
        return pd.Series(self._values(data, expression), data.index, name=name)

    def is_factor(self, name: str) -> bool:
        return name in self.derived and self.derived[name].kind == "C"

    def _values(self, data: pd.DataFrame, expression: Expression) -> np.ndarray:
        if expression.kind == "column":
            return numbers(data[expression.value]).to_numpy()
        if expression.kind == "number":
            return np.full(len(data), expression.value)
        arguments = [self._values(data, argument) for argument in expression.arguments]
        if expression.kind == "scale":
            if expression not in self._scales:
                self._scales[expression] = _mean_and_spread(expression, arguments[0])
            mean, spread = self._scales[expression]
            return (arguments[0] - mean) / spread
        with np.errstate(all="ignore"):
            values = _OPERATIONS[expression.kind](*arguments)
        missing = np.isnan(arguments).any(axis=0)
        culprit = expression.arguments[-1] if expression.kind == "/" else expression
        if (bad := ~(np.isfinite(values) | missing)).any():
            column = next(culprit.columns(), None) or next(expression.columns(), None)
            if column is None:
                raise InputError(f"In the formula, {expression.text} is not a number.")
            fix = "Correct or empty them, or change the formula."
            if expression.kind in ("log", "log2", "log10"):
                fix = "A logarithm needs values above 0. Correct or empty them, or use log1p()."
            refuse_values(data[column], bad, f"such that {expression.text} is not a number", fix)
        return np.where(missing, np.nan, values)


def _mean_and_spread(expression: Expression, values: np.ndarray) -> tuple[float, float]:
    values = values[~np.isnan(values)]
    if len(values) < 2 or values.min() == values.max():
        raise InputError(
            f'{expression.text} needs values that vary, and "{expression.arguments[0].text}" has '
            "no two that differ. Leave it out of the model."
        )
    return values.mean(), values.std(ddof=1)
