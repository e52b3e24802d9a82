"""One fit, from its rows to its estimates, their uncertainty and its status."""

from dataclasses import dataclass, field, replace

import numpy as np

from bias_stats.mixed import starts
from bias_stats.mixed.design import Design, Problem, Problems
from bias_stats.mixed.estimation import find_optimum
from bias_stats.mixed.gaussian import Gaussian
from bias_stats.mixed.layout import times
from bias_stats.mixed.names import Status
from bias_stats.mixed.nested import NestedGaussian, evaluate
from bias_stats.mixed.objective import Point
from bias_stats.mixed.optimiser import EXACT_MODE
from bias_stats.mixed.satterthwaite import Satterthwaite
from bias_stats.mixed.starts import AnyGaussian, Start, Unfittable

# Below this share of the outcome's variance, what the model leaves over is rounding error.
NO_RESIDUAL = 1e-10
# On the logit scale, a random term's standard deviation beyond this is heading for infinity. The
# key says whether the search came to rest.
RUNAWAY_SD = {False: 20, True: 100}


@dataclass(frozen=True, kw_only=True)
class Fit:
    """Arrays follow the design's columns or random terms, with NaN for what was not estimated."""

    status: Status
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


def fit(problems: Problems, rows: np.ndarray, keep_rows: bool = False) -> Fit:
    """Fit the model to those of `rows` that have all their values. Bad data gives a status."""
    design = problems.design
    rows = rows[design.pattern[rows] >= 0]
    try:
        with np.errstate(all="ignore"):
            return _fit(problems, rows, keep_rows)
    except Unfittable as reason:
        return unfitted(design, rows, reason.status, keep_rows)


def unfitted(design: Design, rows: np.ndarray, status: Status, keep_rows: bool) -> Fit:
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


def fittable_problem(problems: Problems, rows: np.ndarray) -> Problem:
    """The problem for these complete rows, unless it plainly has no estimate."""
    design = problems.design
    if len(rows) < (2 if design.trials is None else 1):
        raise Unfittable("not_estimable")
    if _is_constant(design, rows, design.outcome[rows]):
        raise Unfittable("constant")
    problem = problems.pose(rows)
    saturated = design.family != "binomial" and len(rows) <= problem.fixed.width
    if saturated or problem.confounded or problem.fixed.width == 0:
        raise Unfittable("not_estimable")
    return problem


def _fit(problems: Problems, rows: np.ndarray, keep_rows: bool) -> Fit:
    design, problem = problems.design, fittable_problem(problems, rows)
    rows = rows[problem.order]
    y = design.outcome[rows]
    shift = 0.0
    if design.family == "gaussian":
        shift = y.mean() if design.intercept else 0.0
        start = starts.gaussian_start(design, problem, y - shift)
    else:
        start = starts.laplace_start(design, problem, rows)
    converged, x, point, iterations, slopes, x_covariance = find_optimum(start)
    variances = (start.model.unit * np.expm1(x[: len(start.model.unit)]))[: len(problem.terms)]
    if _has_no_residual(design.family, point, y):
        raise Unfittable("not_estimable")
    if design.family == "binomial" and np.any(variances > RUNAWAY_SD[converged] ** 2):
        raise Unfittable("separated")
    if not converged:
        raise Unfittable("not_converged")

    restore = problem.restore
    estimate = restore @ point.beta
    estimate[:1] += shift
    std_devs = np.full(len(design.levels), np.nan)
    if isinstance(start.model, AnyGaussian):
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
        **(_by_row(design, problem, rows, start, x) if keep_rows else {}),
    )


def _is_constant(design: Design, rows: np.ndarray, y: np.ndarray) -> bool:
    if design.family == "binomial":
        return not y.any() or bool(
            np.all(y == (1 if design.trials is None else design.trials[rows]))
        )
    low, high = y.min(), y.max()
    return high - low <= 1e-14 * max(abs(low), abs(high))


def _has_no_residual(family: str, point: Point, y: np.ndarray) -> bool:
    """Whether the model reproduces the outcome exactly, so that its likelihood has no maximum."""
    if family == "gaussian":
        return not point.dispersion > NO_RESIDUAL * y.var()
    return point.dispersion > 1 / NO_RESIDUAL


def _by_row(
    design: Design, problem: Problem, rows: np.ndarray, start: Start, x: np.ndarray
) -> dict:
    model, first, y = start.model, problem.codes[0], design.outcome[rows]
    point = evaluate(model, x, EXACT_MODE)
    if isinstance(model, NestedGaussian):
        mode, residual = model.mode, model.y - model.eta
    elif isinstance(model, Gaussian):
        layout = problem.layout
        partial = y - y.mean() if design.intercept else y
        partial -= times(layout, np.append(np.zeros(layout.levels), model.mode))
        variance = model.unit[0] * np.expm1(x[0])
        effect = variance * np.bincount(first, partial) / (1 + variance * np.bincount(first))
        mode, residual = np.append(effect, model.mode), partial - effect[first]
    if isinstance(model, AnyGaussian):
        eta, score = y - residual, residual / point.dispersion
        weight = np.full(len(eta), 1 / point.dispersion)
    else:
        mode, eta, score, weight = (
            model.mode,
            model.eta,
            model.rows.score,
            model.rows.expected_weight,
        )

    order = np.argsort(rows, kind="stable")
    effects = list(np.zeros((len(design.levels), len(order))))
    for place, k in enumerate(problem.terms):
        if x[place] > 0:
            effects[k] = mode[problem.term_start[place] :][problem.codes[place][order]]
    by_row = {"rows": rows, "eta": eta, "score": score, "weight": weight}
    return {name: values[order] for name, values in by_row.items()} | {"effects": effects}
