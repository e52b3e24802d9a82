"""One fit with the rows behind it, and the test of any function of its coefficients."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from bias_schemas.errors import require_choice
from bias_stats.analyses.glmm.design import CodedTable, NewRows
from bias_stats.analyses.glmm.named_columns import ModelFit
from bias_stats.analyses.result import USABLE
from bias_stats.inference.intervals import t_test
from bias_stats.mixed.columns import without_noise
from bias_stats.tables.checks import group_rows, levels_of, numbers


@dataclass(frozen=True)
class Model:
    """All the fits of one call. `data` has the formula's columns and those of `by`."""

    coded: CodedTable
    fits: Sequence[ModelFit]
    data: pd.DataFrame
    by: tuple[str, ...]
    alpha: float
    notes: tuple[str, ...]

    @cached_property
    def terms(self) -> list[tuple[str, ...]]:
        """The fixed terms by their columns, so that x and I(x^2) are one."""
        formula = self.coded.formula
        each = (tuple(formula.sources(term)) for term in formula.fixed.terms)
        return list({frozenset(term): term for term in each}.values())

    @cached_property
    def columns(self) -> list[str]:
        return list(dict.fromkeys(column for term in self.terms for column in term))

    @cached_property
    def factors(self) -> list[str]:
        known = self.coded.predictors.items()
        coded = self.coded.formula.sources(name for name, x in known if x.reference is not None)
        return [column for column in self.columns if column in coded]

    @cached_property
    def complete(self) -> pd.DataFrame:
        """The columns of the fixed part, in the rows that were fitted, by their positions."""
        formula = self.coded.formula
        names = dict.fromkeys([*self.columns, *formula.sources(formula.offsets)])
        rows = self.data[list(names)].reset_index(drop=True)[self.coded.design.pattern >= 0]
        return rows.assign(**{c: numbers(rows[c]) for c in names if c not in self.factors})

    @cached_property
    def levels(self) -> dict[str, list[Any]]:
        """The factors', and those of a number with only two values, as in emmeans."""
        rows = self.complete
        return {c: levels_of(rows[c]) for c in rows if c in self.factors or rows[c].nunique() <= 2}

    def column(self, name: str, where: str) -> str:
        """A predictor's column, given that or a function of it alone, as the formula writes it."""
        formula = self.coded.formula
        if name not in self.columns and (variable := formula.name_of(name)) in formula.derived:
            name, *others = formula.sources([variable])
            name = variable if others else name
        require_choice(name, self.columns, "predictor in the model", where)
        return name

    def reference(self, column: str) -> Any:
        predictor = self.coded.predictors.get(column)
        if predictor is None or predictor.reference is None:
            return None
        return predictor.values.tolist()[predictor.reference]

    def each(self) -> Iterator["Fitted"]:
        for (key, at), fit in zip(group_rows(self.data, self.by), self.fits, strict=True):
            yield Fitted(self, fit, key, at[self.coded.design.pattern[at] >= 0])

    def rows_of(self, data: pd.DataFrame, random: Sequence[int] = (), **coding: Any) -> NewRows:
        """Any rows as the model codes them, with only these of its random terms."""
        coded = replace(self.coded, **coding)
        formula = replace(coded.formula, random=tuple(coded.formula.random[k] for k in random))
        predictors = {name: coded.predictors[name] for name in formula.predictors}
        return replace(coded, formula=formula, predictors=predictors).new_rows(data)


@dataclass(frozen=True)
class Fitted:
    model: Model
    fit: ModelFit
    key: dict[str, Any]
    # Of its rows in the table.
    positions: np.ndarray

    @cached_property
    def rows(self) -> pd.DataFrame:
        return self.model.complete.loc[self.positions]

    @cached_property
    def categories(self) -> np.ndarray:
        """The places of the ratings that it has."""
        return np.unique(self.model.coded.design.outcome[self.positions]).astype(int)

    def latent(self, fixed: np.ndarray) -> np.ndarray:
        """A rating's link scale has its zero at the mean of the thresholds, as in emmeans."""
        if self.model.coded.categories is None or len(cuts := self.categories[:-1]) == 0:
            return fixed
        return fixed - np.bincount(cuts, minlength=fixed.shape[-1]) / len(cuts)

    def estimable(self, functions: np.ndarray) -> np.ndarray:
        """Whether the data determine each of these linear functions of the coefficients."""
        unseen = without_noise(np.nan_to_num(functions), self.fit.undetermined)
        is_known = np.isfinite(functions).all(axis=-1) & ~unseen.any(axis=-1)
        return is_known & (self.fit.status in USABLE)

    def df(self, gradient: np.ndarray) -> np.ndarray:
        if not self.fit.satterthwaite:
            return np.full(len(gradient), np.inf)
        with np.errstate(divide="ignore", invalid="ignore"):
            return self.fit.satterthwaite.contrast_df(self.fit.solution_covariance, gradient)

    def why_not(self, functions: np.ndarray) -> np.ndarray:
        """The status of each function, if it is not estimable."""
        if self.fit.status not in USABLE:
            return np.full(len(functions), self.fit.status, object)
        is_separated = np.nan_to_num(functions)[:, self.fit.separated].any(axis=1)
        return np.where(is_separated, "separated", "not_estimable").astype(object)

    def tested(
        self, estimate: np.ndarray, gradient: np.ndarray, known: np.ndarray, df: np.ndarray
    ) -> pd.DataFrame:
        """The common columns, by the delta method."""
        variance = np.sum(gradient @ self.fit.solution_covariance * gradient, axis=1)
        known = known & (variance > 0)
        estimate, variance, df = (np.where(known, x, np.nan) for x in (estimate, variance, df))
        test = t_test(estimate, np.sqrt(variance), df, self.model.alpha)
        status = np.where(known, self.fit.status, self.why_not(gradient))
        return pd.DataFrame(test | {"status": status})


def combined(weights: np.ndarray, functions: np.ndarray) -> np.ndarray:
    """Weighted sums of rows, with zero where they cancel. A row with no weight may be NaN."""
    known = np.nan_to_num(functions)
    sums = weights @ known
    sums[np.abs(sums) < 1e-12 * (np.abs(weights) @ np.abs(known))] = 0
    sums[(weights != 0) @ np.isnan(functions).any(axis=1)] = np.nan
    return sums
