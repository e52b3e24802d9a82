"""Does a term matter? Wald's test of all its contrasts, averaged evenly over the other factors."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy import linalg, special

from bias_schemas.errors import require_choice
from bias_stats.analyses.glmm.after_fit.fitted import Fitted, Model, combined
from bias_stats.analyses.glmm.after_fit.grid import Grid, Values, small_step, values_of
from bias_stats.analyses.glmm.tables import keyed
from bias_stats.analyses.result import USABLE
from bias_stats.inference.intervals import adjust
from bias_stats.mixed.columns import NOISE, without_noise

_NO_TEST = {"statistic": np.nan, "df": np.nan, "p_value": np.nan, "num_df": 0}


def joint_tests(model: Model, term: str | None) -> pd.DataFrame:
    terms, parts, rows = _asked(model, term), list(model.each()), []
    for number, part in enumerate(parts):
        values = _around_means(part) if part.fit.status in USABLE else {}
        tests = [{"fit": number, "term": ":".join(t), **_test(part, t, values)} for t in terms]
        adjusted = adjust([test["p_value"] for test in tests])
        rows += [
            t | {"p_adjusted": p, "n": part.fit.n} for t, p in zip(tests, adjusted, strict=True)
        ]
    return keyed([part.key for part in parts], pd.DataFrame(rows).to_dict("list"))


def _asked(model: Model, term: str | None) -> list[tuple[str, ...]]:
    """A term goes by its columns, in any order, or as the formula writes it."""
    known, formula = {":".join(each): each for each in model.terms}, model.coded.formula
    if term is None and known:
        return model.terms
    written = [formula.name_of(name.strip()) for name in str(term).split(":")]
    for each in model.terms:
        # Of x and I(x^2), which are tested as one, neither may stand for both.
        own = [t for t in formula.fixed.terms if set(formula.sources(t)) == set(each)]
        if set(written) == set(each) or (not own[1:] and set(written) == set(own[0])):
            return [each]
    require_choice(term or "to test", known, "term")
    return [known[str(term)]]


def _around_means(part: Fitted) -> Values:
    """A number is taken a unit to either side of its mean, as in emmeans, if its range allows."""
    values = values_of(part, (), {})
    for column in part.model.columns:
        if column not in part.model.levels and np.ptp(x := part.rows[column]):
            has_room = x.min() <= x.mean() - 1 and x.mean() + 1 <= x.max()
            step = 1 if has_room else small_step(x, x.mean())
            values[column] = [x.mean() - step, x.mean() + step]
    return values


def _test(part: Fitted, term: Sequence[str], values: Values) -> dict[str, Any]:
    if part.fit.status not in USABLE:
        return _NO_TEST | {"status": part.fit.status}
    # The first factor runs fastest, as in emmeans.
    order = list(term)[::-1]
    grid = Grid(part, {c: values[c] for c in (*order, *values)}, len(term), nests_shown=False)
    functions = grid.averaged(grid.coded()[0])
    weights = _steps(part.model, order, values)
    weights = weights[~np.isnan(combined(weights, functions)).any(axis=1)]
    if (unseen := without_noise(combined(weights, functions), part.fit.undetermined)).any():
        if "separated" in part.why_not(combined(weights, functions)):
            return _NO_TEST | {"status": "separated"}
        # With empty cells, the test is of the contrasts that are left.
        unseen = unseen[:, unseen.any(axis=0)]
        basis = linalg.orth(unseen / np.abs(unseen).max(axis=0), rcond=NOISE)
        weights = weights - basis @ (basis.T @ weights)
        weights[np.abs(weights) < NOISE] = 0
    # emmeans takes the fewest df of an orthogonal basis, which depends on the coding. So that the
    # reference changes nothing, the basis is always that of the first levels as references.
    known = part.model.coded.predictors.items()
    plain = {name: x._replace(reference=x.reference and 0) for name, x in known}
    weights = _orthogonal(weights, grid.averaged(grid.coded(predictors=plain)[0]))
    if not len(weights):
        return _NO_TEST | {"status": "not_estimable"}
    functions = combined(weights, functions)
    covariance = functions @ part.fit.solution_covariance @ functions.T
    spread, size = np.sqrt(covariance.diagonal()), len(functions)
    z = functions @ part.fit.solution / spread
    f, df = z @ np.linalg.solve(covariance / np.outer(spread, spread), z) / size, part.df(functions)
    p = special.fdtrc(size, df.min(), f) if df.min() < np.inf else special.chdtrc(size, size * f)
    return {"statistic": f, "df": df.min(), "p_value": p, "num_df": size, "status": part.fit.status}


def _steps(model: Model, term: Sequence[str], values: Values) -> np.ndarray:
    """From each level to the next. In a / b, where b has no term of its own, b's within each a."""
    margins = [set(each) for each in [(), *model.terms]]
    stepped = [column for column in term if set(term) - {column} in margins]
    weights: np.ndarray = np.ones((1, 1))
    for column in term:
        unit = np.eye(len(values[column]))
        weights = np.kron(weights, np.diff(unit, axis=0) if column in stepped else unit)
    return weights if stepped else np.diff(weights, axis=0)


def _orthogonal(weights: np.ndarray, functions: np.ndarray) -> np.ndarray:
    """Gram and Schmidt's basis of these contrasts of the functions, as weights on those again."""
    rows, size = combined(weights, functions), 0
    basis, kept = np.zeros_like(rows), np.zeros_like(weights)
    for row, own in zip(rows, weights, strict=True):
        along = basis[:size] @ row
        rest = row - along @ basis[:size]
        if (length := np.linalg.norm(rest)) > NOISE * np.linalg.norm(row):
            basis[size], kept[size] = rest / length, (own - along @ kept[:size]) / length
            size += 1
    return kept[:size]
