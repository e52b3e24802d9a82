"""Any mixed model with random intercepts and slopes, in lme4's syntax."""

from collections.abc import Hashable, Mapping
from typing import Literal, get_args

import pandas as pd

from bias_schemas.errors import InputError, require_choice
from bias_stats.analyses.glmm.design import encode, missing_terms
from bias_stats.analyses.glmm.engines import Engine, Native
from bias_stats.analyses.glmm.named_columns import name_fits
from bias_stats.analyses.glmm.result import MixedModel
from bias_stats.analyses.glmm.tables import (
    coefficient_table,
    correlation_table,
    fit_notes,
    fit_table,
    keyed,
    variance_table,
)
from bias_stats.mixed.formula import Formula, parse
from bias_stats.mixed.names import AnyFamily
from bias_stats.tables.checks import (
    Columns,
    as_columns,
    group_rows,
    require_alpha,
    require_columns,
    require_distinct,
)

EngineName = Literal["native", "pymer4"]


def glmm(
    formula: str,
    data: pd.DataFrame,
    *,
    family: AnyFamily = "gaussian",
    reml: bool | None = None,
    reference: Mapping[str, Hashable] | None = None,
    weights: str | None = None,
    by: Columns = None,
    engine: EngineName = "native",
    alpha: float = 0.05,
    threads: int | None = None,
) -> MixedModel:
    """How does the outcome move with the predictors, given that rows share people and items?

    Fits g(E y) = Xβ + Σ Z_k b_k, where each random term gives its levels normal intercepts and
    slopes b_k. Gaussian models have t tests with Satterthwaite's degrees of freedom, as in
    lmerTest. The others have Laplace's approximation and z tests, as in glmmTMB and clmm.

    With several rows for each item and level, write `(1 + gender | item)`. With `(1 | item)` alone
    the test takes the gap to be the same for every item, and a note says so.

    Parameters
    ----------
    formula : str
        In lme4's syntax, such as "score ~ gender + (1 | item)". Backticks quote a column's name.
        It may hold offset(), C(), factor(), log(), scale() and I(), and is never run as code.
    data : DataFrame
        The table that has the formula's columns.
    family : str, default "gaussian"
        "gaussian" for any number (such as log-odds), "binomial" for 0 or 1, "beta" for
        probabilities, "poisson" or "negative_binomial" for counts, and "ordinal" for ratings.
    reml : bool, optional
        Whether to fit by restricted maximum likelihood. By default, for "gaussian" only.
    reference : dict, optional
        For a factor, the level that its others are compared with. By default, the first in sorted
        order.
    weights : str, optional
        A column. A Gaussian row's residual variance is divided by its weight. In the other families
        a row counts that many times, and a binomial share has that many trials.
    by : str or list of str, optional
        Columns whose groups are each fitted on their own. A group that cannot be fitted gets a
        `status` and stops no other.
    engine : {"native", "pymer4"}, default "native"
        "pymer4" runs lme4 itself, and needs R.
    alpha : float, default 0.05
        The level of the tests. Intervals cover 1 - `alpha`.
    threads : int, optional
        How many cores to use. By default, all.

    Examples
    --------
    >>> data = pd.DataFrame({
    ...     "score": [1, 3, 2, 5, 7, 8],
    ...     "asked by": ["man", "woman"] * 3,
    ...     "item": ["a", "a", "b", "b", "c", "c"],
    ... })
    >>> result = glmm("score ~ `asked by` + (1 | item)", data)
    >>> result.table[["term", "level", "estimate", "std_error", "df"]].round(2).tail(1)
           term  level  estimate  std_error   df
    1  asked by  woman       2.0       0.58  2.0
    """
    model, by = parse(formula), as_columns(by)
    _check_options(model, family, reml, engine, reference, weights, threads)
    require_columns(data, [*model.columns, *as_columns(weights), *by])
    require_distinct(outcome=model.outcomes, predictor=model.predictors, by=by)
    require_distinct(outcome=model.outcomes, group=model.groupings)
    require_distinct(predictor=model.sources(model.predictors), by=by)
    require_alpha(alpha)
    reml = family == "gaussian" if reml is None else bool(reml)

    table = encode(data, model, family, reml, reference or {}, weights, threads)
    keys, groups = zip(*group_rows(data, by), strict=True)
    fitter: Engine
    if engine == "native":
        fitter = Native(table.design, groups, threads)
    else:
        from bias_stats.analyses.glmm.pymer4 import Pymer4

        fitter = Pymer4(table.design, groups)
    fits = name_fits(table, groups, fitter.fits)
    notes = [*table.notes, *fit_notes(table, keys, groups, fits, weights is not None)]
    return MixedModel(
        table=keyed(keys, coefficient_table(table.coefficients, fits, alpha)),
        fits=keyed(keys, fit_table(fits)),
        variances=keyed(keys, variance_table(table, fits)),
        correlations=keyed(keys, correlation_table(table, fits)),
        notes=(*notes, *missing_terms(table, max(groups, key=len)), *fitter.notes),
        by=by,
        alpha=alpha,
        formula=formula,
        family=family,
        reml=reml,
        _keys=keys,
        _fits=fits,
        _coded=table,
        _engine=fitter,
        _data=data[list(dict.fromkeys([*model.columns, *by]))],
    )


def _check_options(
    model: Formula,
    family: AnyFamily,
    reml: bool | None,
    engine: EngineName,
    reference: object,
    weights: object,
    threads: object,
) -> None:
    require_choice(engine, get_args(EngineName), "engine")
    if reference is not None and not isinstance(reference, Mapping):
        raise InputError('reference must map a column to its level, such as {"gender": "male"}.')
    if threads is not None and not (isinstance(threads, int) and threads > 0):
        raise InputError(f"threads is {threads}. It must be a whole number from 1 up.")
    if not (model.fixed.intercept or model.fixed.terms):
        raise InputError("The formula has no fixed effect. Keep the intercept, or add a predictor.")
    if not isinstance(weights, str | int | None):
        raise InputError('weights must be the name of a column, such as weights="trials".')
    if family == "ordinal" and not model.fixed.intercept:
        raise InputError('An ordinal model has thresholds for an intercept. Remove "0 +" or "- 1".')
    if family == "ordinal" and reml:
        raise InputError("An ordinal model is fitted by maximum likelihood. Leave out reml.")
