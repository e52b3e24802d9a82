"""One fit, from its rows to its estimates, their uncertainty and its status."""

from dataclasses import dataclass, field, replace

import numpy as np

from bias_stats.mixed import starts
from bias_stats.mixed.design import Design, Problem, pose
from bias_stats.mixed.gaussian import Gaussian
from bias_stats.mixed.layout import times
from bias_stats.mixed.objective import Point
from bias_stats.mixed.optimiser import EXACT_MODE, differentiate, evaluate, minimise
from bias_stats.mixed.starts import Start, Unfittable
from bias_stats.mixed.uncertainty import Satterthwaite, parameter_covariance

# A fit has converged if the exact Hessian puts it within 0.003 standard errors of the optimum.
NEAR_ENOUGH = 1e-5
# Below this share of the outcome's variance, what the model leaves over is rounding error.
NO_RESIDUAL = 1e-10


@dataclass(frozen=True, kw_only=True)
class Fit:
    """Arrays follow the design's columns or random terms, with NaN for what was not estimated."""

    status: str
    n: int
    estimate: np.ndarray
    covariance: np.ndarray
    df: np.ndarray
    std_devs: np.ndarray
    dispersion: float = np.nan
    log_likelihood: float = np.nan
    iterations: int = 0
    satterthwaite: Satterthwaite | None = None
    # Only if rows were asked for: the positions used, in ascending order, and their values.
    rows: np.ndarray = field(default_factory=lambda: np.empty(0, np.intp))
    eta: np.ndarray = field(default_factory=lambda: np.empty(0))
    score: np.ndarray = field(default_factory=lambda: np.empty(0))
    weight: np.ndarray = field(default_factory=lambda: np.empty(0))
    effects: list[np.ndarray] = field(default_factory=list)

    @property
    def std_error(self) -> np.ndarray:
        return np.sqrt(self.covariance.diagonal())


def fit(design: Design, rows: np.ndarray, keep_rows: bool = False) -> Fit:
    """Fit the model to those of `rows` that have all their values. Bad data gives a status."""
    rows = rows[design.pattern[rows] >= 0]
    try:
        with np.errstate(all="ignore"):
            return _fit(design, rows, keep_rows)
    except Unfittable as reason:
        return unfitted(design, rows, str(reason), keep_rows)
    except np.linalg.LinAlgError:
        return unfitted(design, rows, "not_converged", keep_rows)


def unfitted(design: Design, rows: np.ndarray, status: str, keep_rows: bool) -> Fit:
    width, terms = design.patterns.width, len(design.levels)
    result = Fit(
        status=status,
        n=len(rows),
        estimate=np.full(width, np.nan),
        covariance=np.full((width, width), np.nan),
        df=np.full(width, np.nan),
        std_devs=np.full(terms, np.nan),
    )
    if not keep_rows:
        return result
    eta, score, weight, *effects = np.full((3 + terms, len(rows)), np.nan)
    return replace(result, rows=np.sort(rows), eta=eta, score=score, weight=weight, effects=effects)


def fittable_problem(design: Design, rows: np.ndarray) -> Problem:
    """The problem for these complete rows, unless it plainly has no estimate."""
    if len(rows) < 1 + (design.trials is None):
        raise Unfittable("not_estimable")
    if _is_constant(design, rows, design.outcome[rows]):
        raise Unfittable("constant")
    problem = pose(design, rows)
    if problem.confounded or (design.family != "binomial" and len(rows) <= problem.fixed.width):
        raise Unfittable("not_estimable")
    return problem


def _fit(design: Design, rows: np.ndarray, keep_rows: bool) -> Fit:
    problem = fittable_problem(design, rows)
    y = design.outcome[problem.rows]
    shift = 0.0
    if design.family == "gaussian":
        shift = y.mean() if design.intercept else 0.0
        start = starts.gaussian_start(design, problem, y - shift)
    else:
        start = starts.laplace_start(design, problem)
    x, point, iterations = minimise(start.model, start.x, start.bounds, start.fixed_hessian)
    _require_residual(design.family, point, y)

    scales = len(start.bounds.lower)
    free = np.ones(len(x), bool)
    free[:scales] = x[:scales] > start.bounds.lower
    curvature = np.append(point.curvature[:scales], start.fixed_hessian.diagonal()[scales:])
    # A Laplace gradient carries its mode's error, so it needs the longer step.
    steps = (1e-5 if design.family == "gaussian" else 1e-3) / np.sqrt(curvature)
    steps[:scales] = np.minimum(steps[:scales], 1e-4)
    slopes = differentiate(start.model, x, point, steps * free)
    x_covariance, decrement = parameter_covariance(slopes.gradient, point.gradient, free, curvature)
    if not decrement < NEAR_ENOUGH:
        raise Unfittable("not_converged")

    restore = problem.restoring(design.patterns.width)
    estimate = restore @ point.beta
    estimate[:1] += shift
    std_devs = np.full(len(design.levels), np.nan)
    variances = (start.model.unit * np.expm1(x[: len(start.model.unit)]))[: len(problem.terms)]
    if isinstance(start.model, Gaussian):
        covariance = restore @ point.covariance @ restore.T
        satterthwaite = Satterthwaite(
            restore @ slopes.covariance @ restore.T, x_covariance, start.model.residual_df
        )
        df, dispersion = satterthwaite.df(covariance), np.sqrt(point.dispersion)
        std_devs[problem.terms] = np.sqrt(variances) * dispersion
    else:
        # As in glmmTMB, beta's covariance takes in the uncertainty of all that it moves with.
        covariance = point.covariance + slopes.beta.T @ x_covariance @ slopes.beta
        covariance, satterthwaite = restore @ covariance @ restore.T, None
        df, dispersion = np.where(np.isnan(estimate), np.nan, np.inf), point.dispersion
        std_devs[problem.terms] = np.sqrt(variances)

    return Fit(
        status="singular" if np.any(variances == 0) else "ok",
        n=len(rows),
        estimate=estimate,
        covariance=covariance,
        df=df,
        std_devs=std_devs,
        dispersion=float(dispersion),
        log_likelihood=float(start.constant - point.value),
        iterations=iterations,
        satterthwaite=satterthwaite,
        **(_by_row(design, problem, start, x) if keep_rows else {}),
    )


def _is_constant(design: Design, rows: np.ndarray, y: np.ndarray) -> bool:
    if design.family == "binomial":
        return not y.any() or bool(
            np.all(y == (1 if design.trials is None else design.trials[rows]))
        )
    low, high = y.min(), y.max()
    return high - low <= 1e-14 * max(abs(low), abs(high))


def _require_residual(family: str, point: Point, y: np.ndarray) -> None:
    """Refuse a model that reproduces the outcome exactly: its likelihood has no maximum."""
    if family == "gaussian" and not point.dispersion > NO_RESIDUAL * y.var():
        raise Unfittable("not_estimable")
    if family == "beta" and point.dispersion > 1 / NO_RESIDUAL:
        raise Unfittable("not_estimable")
    if not np.isfinite(point.value):
        raise Unfittable("not_converged")


def _by_row(design: Design, problem: Problem, start: Start, x: np.ndarray) -> dict:
    model, layout, first = start.model, start.layout, problem.codes[0]
    point = evaluate(model, x, EXACT_MODE)
    if isinstance(model, Gaussian):
        # y is R's last column, with a coefficient of -1, so R's product is minus a residual.
        partial = -times(layout, np.append(np.zeros(layout.levels), model.mode))
        variance = model.unit[0] * np.expm1(x[0])
        effect = variance * np.bincount(first, partial) / (1 + variance * np.bincount(first))
        mode, residual = np.append(effect, model.mode), partial - effect[first]
        eta, score = design.outcome[problem.rows] - residual, residual / point.dispersion
        weight = np.full(len(eta), 1 / point.dispersion)
    else:
        mode, eta, score, weight = (
            model.mode,
            model.eta,
            model.rows.score,
            model.rows.expected_weight,
        )

    order = np.argsort(problem.rows, kind="stable")
    effects = list(np.zeros((len(design.levels), len(order))))
    for place, k in enumerate(problem.terms):
        if x[place] > 0:
            effects[k] = mode[problem.term_start[place] :][problem.codes[place][order]]
    by_row = {"rows": problem.rows, "eta": eta, "score": score, "weight": weight}
    return {name: values[order] for name, values in by_row.items()} | {"effects": effects}
