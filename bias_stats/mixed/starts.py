"""Each family's model, built from a problem, with the point that its search starts from."""

from typing import NamedTuple

import numpy as np
from scipy import special

from bias_stats.mixed import gaussian, laplace
from bias_stats.mixed.design import Design, Problem
from bias_stats.mixed.families import RowTerms
from bias_stats.mixed.layout import Index, Layout, Sparse, arrange, join
from bias_stats.mixed.optimiser import ROUGH_MODE, Bounds, Model, evaluate

LARGEST_LOG_SCALE = np.log(1e12)
_NO_COLUMN = np.empty(0)


class Start(NamedTuple):
    model: Model
    layout: Layout
    x: np.ndarray
    bounds: Bounds
    fixed_hessian: np.ndarray
    constant: float  # the terms of the log-likelihood that hold no parameter


class Unfittable(Exception):
    """The problem has no estimate. The message is the fit's status."""


def gaussian_start(design: Design, problem: Problem, centred: np.ndarray) -> Start:
    layout = _layout(problem, problem.fixed, centred)
    n, levels = len(centred), np.diff(problem.term_start)
    model = gaussian.Gaussian(
        *gaussian.summarise(layout),
        term_start=problem.term_start,
        unit=levels / n,
        reml=design.reml,
        residual_df=n - design.reml * problem.fixed.width,
        mode=np.zeros(layout.width),
    )
    x, bounds = _scales(problem, model.unit, 0.25, rho=None)
    return Start(model, layout, x, bounds, np.zeros((len(x), len(x))), 0.0)


def laplace_start(design: Design, problem: Problem) -> Start:
    y, is_beta, rho = design.outcome[problem.rows], design.family == "beta", None
    if is_beta:
        yes, no, mean = np.log(y), np.log1p(-y), y.mean()
        constant = -yes.sum() - no.sum()
        phi = max(mean * (1 - mean) / y.var() - 1, 0.1)
        rho = -np.log(phi)
        trigamma = special.zeta(2, [mean * phi, (1 - mean) * phi]).sum()
        information = len(y) * (phi * mean * (1 - mean)) ** 2 * trigamma
    else:
        trials = np.ones(len(y)) if design.trials is None else design.trials[problem.rows]
        yes, no, mean = y, trials - y, y.sum() / trials.sum()
        constant = 0.0 if design.trials is None else _log_choose(yes, no)
        information = trials.sum() * mean * (1 - mean)
        if any(_decides_outcome(code, yes, no) for code in problem.codes[: len(problem.terms)]):
            raise Unfittable("separated")

    unit = np.diff(problem.term_start) / information
    x, bounds = _scales(problem, unit, 0.25, rho)
    nothing = Sparse(np.zeros(len(y) + 1, Index), np.empty(0, Index), _NO_COLUMN, 0)

    def model_with(inner: Sparse, outer: Sparse) -> laplace.Laplace:
        layout, n = _layout(problem, inner, _NO_COLUMN), len(y)
        rows = np.zeros((len(RowTerms._fields), n))
        terms = RowTerms(*rows)
        return laplace.Laplace(
            layout,
            arrange(problem.codes[0], outer),
            is_beta,
            yes,
            no,
            problem.term_start,
            unit,
            x=np.full(len(x) + outer.width, np.nan),
            mode=np.zeros(layout.levels + layout.width),
            offset=np.zeros(n),
            eta=np.zeros(n),
            rows=terms if is_beta else terms._replace(expected_weight=terms.weight),
            factor=laplace.new_factor(layout),
        )

    joint, random = model_with(problem.fixed, nothing), problem.term_start[-1]
    if design.intercept:
        joint.mode[random] = special.logit(mean)
    if not is_beta:
        # Under separation the likelihood levels off while Newton's steps stay about 1 long.
        found, last_step = laplace.joint_mode(joint, x, 1e-8)
        if last_step > 0.1 and (found or np.abs(joint.eta).max() > 15):
            raise Unfittable("separated")
    if design.reml:
        return Start(joint, joint.layout, x, bounds, np.zeros((len(x), len(x))), constant)

    # Under ML the joint mode gives the fixed effects their start and their block of the Hessian.
    point = evaluate(joint, x, ROUGH_MODE)
    if not np.isfinite(point.value):
        raise Unfittable("not_converged")
    model = model_with(nothing, problem.fixed)
    model.mode[:] = joint.mode[:random]
    hessian = np.zeros((len(model.x), len(model.x)))
    hessian[len(x) :, len(x) :] = np.linalg.inv(point.covariance)
    return Start(model, model.layout, np.append(x, point.beta), bounds, hessian, constant)


def _layout(problem: Problem, fixed: Sparse, last: np.ndarray) -> Layout:
    return arrange(problem.codes[0], join(problem.codes, problem.term_start, fixed, last))


def _scales(
    problem: Problem, unit: np.ndarray, variance: float, rho: float | None
) -> tuple[np.ndarray, Bounds]:
    """The start and bounds of the variances and rho. A stand-in term is held at zero."""
    lower, upper = np.zeros(len(unit)), np.full(len(unit), LARGEST_LOG_SCALE * bool(problem.terms))
    x = np.log1p(variance / unit)
    if rho is not None:
        x = np.append(x, rho)
        lower, upper = np.append(lower, -LARGEST_LOG_SCALE), np.append(upper, LARGEST_LOG_SCALE)
    return x.clip(lower, upper), Bounds(lower, upper)


def _log_choose(yes: np.ndarray, no: np.ndarray) -> float:
    return -np.sum(np.log(yes + no + 1) + special.betaln(yes + 1, no + 1))


def _decides_outcome(code: np.ndarray, yes: np.ndarray, no: np.ndarray) -> bool:
    """Whether no level has both outcomes, so that the term's variance has no finite estimate."""
    return not np.any(np.bincount(code, yes) * np.bincount(code, no))
