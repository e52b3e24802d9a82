"""Mixed models for analyses that name their columns, without the text of a formula."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from bias_schemas.errors import InputError
from bias_stats.analyses.glmm.design import MOST_COLUMNS, CodedTable, Coefficient, encode
from bias_stats.mixed.batch import fit_groups
from bias_stats.mixed.fit import Fit
from bias_stats.mixed.formula import Formula, RandomTerm, Terms
from bias_stats.mixed.names import Family
from bias_stats.mixed.pieces import Dropped
from bias_stats.tables.checks import is_quantity
from bias_stats.text.sentences import joined


@dataclass(frozen=True, kw_only=True)
class ModelFit(Fit):
    """A fit with its coefficients' names: (column, level), where a number's level is None."""

    terms: list[tuple[str, Any]]
    absent_references: tuple[str, ...] = ()


def fit_models(
    data: pd.DataFrame,
    *,
    outcome: str,
    fixed: Sequence[str],
    random: Sequence[tuple[str, ...]],
    groups: Sequence[np.ndarray],
    family: Family,
    reml: bool,
    keep_rows: bool = False,
) -> list[ModelFit]:
    """One fit for each group of row positions, with an intercept and the `fixed` main effects.

    Each tuple in `random` is one random intercept. A numeric column is a number; any other,
    booleans included, is a factor whose first level is the reference. A fit in which any
    coefficient is separated has no estimates.

    >>> data = pd.DataFrame({"y": [1, 3, 2, 5, 7, 8], "arm": [*"ababab"], "item": [*"xxyyzz"]})
    >>> [fit] = fit_models(data, outcome="y", fixed=["arm"], random=[("item",)],
    ...                    groups=[np.arange(6)], family="gaussian", reml=True)
    >>> fit.terms[1], fit.estimate[1].round(3).item(), fit.df[1].round(2).item()
    (('arm', 'b'), 2.0, 2.0)
    """
    formula = Formula(
        outcome=outcome,
        fixed=Terms(intercept=True, terms=tuple((column,) for column in fixed)),
        random=tuple(RandomTerm(tuple(group)) for group in random),
    )
    # The caller wrote no formula and has no choice of engine, so these refusals speak of columns.
    factors = {column: data[column].nunique() for column in fixed if not is_quantity(data[column])}
    if 1 + len(fixed) + sum(n - 2 for n in factors.values()) > MOST_COLUMNS:
        column = max(factors, key=factors.__getitem__)
        raise InputError(
            f'Column "{column}" has {factors[column]:,} values, too many to give each an effect. '
            "If it holds numbers, convert it with pd.to_numeric. If not, merge its values or leave "
            "it out."
        )
    table = encode(data, formula, family, reml, reference={})
    design = replace(table.design, survives_separation=False)
    try:
        fits = fit_groups(design, groups, keep_rows, threads=None)
    except InputError:
        sizes = (f'"{column}" ({data[column].nunique():,})' for column, *rest in random if not rest)
        raise InputError(
            f"The columns {joined(sizes)} have too many values together for one model. Analyse a "
            "random sample of the values of one of them."
        ) from None
    return name_fits(table, groups, fits)


def name_fits(
    table: CodedTable, groups: Sequence[np.ndarray], fits: Sequence[Fit]
) -> list[ModelFit]:
    """Name the coefficients, and blank those that compare with a level that a fit lacks."""
    terms = [(coefficient.name, coefficient.level) for coefficient in table.coefficients]
    named = []
    for rows, fit in zip(groups, fits, strict=True):
        fields: dict[str, Any] = vars(fit) | {"terms": terms}
        # Without its reference level, one of a factor's columns is always aliased.
        is_partial = fit.undetermined.size or fit.dropped
        if is_partial and (absent := _absent_references(table, rows)):
            blank = np.where(_relative_to(table.coefficients, absent), np.nan, 0)
            relative = [
                is_relative
                for k in range(len(table.formula.random))
                for is_relative in _relative_to([c for at, c in table.effects if at == k], absent)
            ]
            hidden = np.where(relative, np.nan, 0)
            fields |= {
                "estimate": fit.estimate + blank,
                "covariance": fit.covariance + blank + blank[:, None],
                "df": fit.df + blank,
                "std_devs": fit.std_devs + hidden,
                "correlations": fit.correlations + hidden + hidden[:, None],
                "absent_references": absent,
            }
        if fit.separated[0] and Dropped.ALIASED in fit.dropped.values():
            # Beside a separated reference level, a factor's slopes are about another level.
            sloped = {table.effects[at][0] for at in fit.dropped}
            hidden = np.where([k in sloped for k, _ in table.effects], np.nan, 0)
            fields["std_devs"] = fields["std_devs"] + hidden
            fields["correlations"] = fields["correlations"] + hidden + hidden[:, None]
        named.append(ModelFit(**fields))
    return named


def _absent_references(table: CodedTable, rows: np.ndarray) -> tuple[str, ...]:
    pattern = table.design.pattern[np.asarray(rows, np.intp)]
    pattern = pattern[pattern >= 0]
    return tuple(c for c, mask in table.at_reference.items() if not mask[pattern].any())


def _relative_to(coefficients: Sequence[Coefficient], factors: tuple[str, ...]) -> list[bool]:
    """A factor's contrasts, and the terms that they are added to, which hold at its reference."""
    affected = set()
    for coefficient in coefficients:
        for factor in coefficient.references.keys() & factors:
            affected |= {frozenset(coefficient.term), frozenset(coefficient.term) - {factor}}
    return [frozenset(coefficient.term) in affected for coefficient in coefficients]
