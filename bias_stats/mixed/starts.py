"""Each family's model, built from a problem, with the point that its search starts from."""

from typing import NamedTuple

import numpy as np
from scipy import special

from bias_stats.mixed import gaussian, laplace, nested, schur
from bias_stats.mixed.design import Design, Problem
from bias_stats.mixed.families import RowTerms
from bias_stats.mixed.names import Status
from bias_stats.mixed.nested import Model, NestedGaussian, NestedLaplace, evaluate
from bias_stats.mixed.optimiser import ROUGH_MODE, Bounds

LARGEST_LOG_SCALE = np.log(1e12)
FIRST_VARIANCE = 0.25
AnyGaussian = gaussian.Gaussian | NestedGaussian


class Start(NamedTuple):
    model: Model
    x: np.ndarray
    bounds: Bounds
    fixed_hessian: np.ndarray
    constant: float  # the terms of the log-likelihood that hold no parameter


class Unfittable(Exception):
    """The problem has no estimate."""

    def __init__(self, status: Status) -> None:
        super().__init__(status)
        self.status = status


def gaussian_start(design: Design, problem: Problem, centred: np.ndarray) -> Start:
    n, levels = len(centred), np.diff(problem.term_start)
    x, bounds = _scales(problem, levels / n, rho=None)
    if nested.suits(problem):
        large = NestedGaussian(problem, levels / n, centred, design.reml)
        return Start(large, x, bounds, np.zeros((len(x), len(x))), 0.0)
    model = gaussian.Gaussian(
        problem.products,
        *gaussian.outcome_products(problem.layout, problem.products, centred),
        term_start=problem.term_start,
        unit=levels / n,
        reml=design.reml,
        residual_df=n - problem.fixed.width if design.reml else n,
        mode=np.zeros(problem.layout.width),
    )
    return Start(model, x, bounds, np.zeros((len(x), len(x))), 0.0)


def laplace_start(design: Design, problem: Problem, rows: np.ndarray) -> Start:
    """`rows` are in the problem's order."""
    is_beta = design.family == "beta"
    outcome = _beta_outcome(design, rows) if is_beta else _binomial_outcome(design, problem, rows)
    unit = np.diff(problem.term_start) / outcome.information
    x, bounds = _scales(problem, unit, outcome.rho)

    def model_with(joint: bool) -> laplace.Laplace | NestedLaplace:
        offset, eta, *by_row = np.zeros((2 + len(RowTerms._fields), len(rows)))
        terms = RowTerms(*by_row)
        terms = terms if is_beta else terms._replace(expected_weight=terms.weight)
        if nested.suits(problem):
            return NestedLaplace(problem, unit, (is_beta, outcome.yes, outcome.no), terms, joint)
        layout = problem.layout if joint else problem.random_layout
        outer = problem.empty_layout if joint else problem.fixed_layout
        return laplace.Laplace(
            layout,
            outer,
            is_beta,
            outcome.yes,
            outcome.no,
            problem.term_start,
            unit,
            x=np.full(len(x) + outer.width, np.nan),
            mode=np.zeros(layout.levels + layout.width),
            offset=offset,
            eta=eta,
            last_step=np.zeros(1),
            rows=terms,
            factor=schur.new_factor(layout),
        )

    joint, random = model_with(joint=True), problem.term_start[-1]
    if design.intercept:
        joint.mode[random] = special.logit(outcome.mean)
    if not (is_beta and design.reml):
        # Under separation the likelihood levels off while Newton's steps stay about 1 long.
        found = np.isfinite(evaluate(joint, x, ROUGH_MODE if is_beta else 1e-8).value)
        if not is_beta and joint.last_step[0] > 0.1 and (found or np.abs(joint.eta).max() > 15):
            raise Unfittable("separated")
        if not found:
            raise Unfittable("not_converged")
    if design.reml:
        return Start(joint, x, bounds, np.zeros((len(x), len(x))), outcome.constant)

    # Under ML the joint mode gives the fixed effects their start and their block of the Hessian.
    model, p = model_with(joint=False), problem.fixed.width
    model.mode[:] = joint.mode[:random]
    root, hessian = np.triu(joint.factor.root[-p:, -p:]), np.zeros((len(x) + p, len(x) + p))
    hessian[-p:, -p:] = root.T @ root
    return Start(model, np.append(x, joint.mode[random:]), bounds, hessian, outcome.constant)


class _Outcome(NamedTuple):
    yes: np.ndarray
    no: np.ndarray
    constant: float
    # Under a model with an intercept alone:
    mean: float
    rho: float | None
    information: float  # about the intercept


def _beta_outcome(design: Design, rows: np.ndarray) -> _Outcome:
    y = design.outcome[rows]
    yes, no, mean = np.log(y), np.log1p(-y), y.mean()
    phi = max(mean * (1 - mean) / y.var() - 1, 0.1)
    trigamma = special.zeta(2, [mean * phi, (1 - mean) * phi]).sum()
    information = len(y) * (phi * mean * (1 - mean)) ** 2 * trigamma
    return _Outcome(yes, no, -yes.sum() - no.sum(), mean, -np.log(phi), information)


def _binomial_outcome(design: Design, problem: Problem, rows: np.ndarray) -> _Outcome:
    yes = design.outcome[rows]
    trials = np.ones(len(rows)) if design.trials is None else design.trials[rows]
    no, mean = trials - yes, yes.sum() / trials.sum()
    if any(_decides_outcome(code, yes, no) for code in problem.codes[: len(problem.terms)]):
        raise Unfittable("separated")
    constant = 0.0 if design.trials is None else _log_choose(yes, no)
    return _Outcome(yes, no, constant, mean, None, trials.sum() * mean * (1 - mean))


def _scales(problem: Problem, unit: np.ndarray, rho: float | None) -> tuple[np.ndarray, Bounds]:
    """The start and bounds of the variances and rho. A stand-in term is held at zero."""
    lower = np.zeros(len(unit))
    upper = np.full(len(unit), LARGEST_LOG_SCALE if problem.terms else 0.0)
    x = np.log1p(FIRST_VARIANCE / unit)
    if rho is not None:
        x = np.append(x, rho)
        lower, upper = np.append(lower, -LARGEST_LOG_SCALE), np.append(upper, LARGEST_LOG_SCALE)
    return x.clip(lower, upper), Bounds(lower, upper)


def _log_choose(yes: np.ndarray, no: np.ndarray) -> float:
    return -np.sum(np.log(yes + no + 1) + special.betaln(yes + 1, no + 1))


def _decides_outcome(code: np.ndarray, yes: np.ndarray, no: np.ndarray) -> bool:
    """Whether no level has both outcomes, so that the term's variance has no finite estimate."""
    return not np.any(np.bincount(code, yes) * np.bincount(code, no))
