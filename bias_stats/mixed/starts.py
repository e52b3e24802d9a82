"""Each family's model, built from a problem, with the point that its search starts from."""

from typing import NamedTuple

import numpy as np
from scipy import special

from bias_stats.mixed import ordinal
from bias_stats.mixed.columns import Coding, independent, without_noise
from bias_stats.mixed.design import Design, Problem, pose_with
from bias_stats.mixed.gaussian import Gaussian, RowGaussian, SummedGaussian
from bias_stats.mixed.kernels.products import Patterns
from bias_stats.mixed.laplace import Laplace
from bias_stats.mixed.likelihoods import Beta, Binomial, Likelihood, NegativeBinomial, Poisson
from bias_stats.mixed.names import Unfittable


class Start(NamedTuple):
    # These two leave out the rows that separation decides.
    problem: Problem
    rows: np.ndarray
    model: Gaussian | Laplace
    x: np.ndarray
    coding: Coding
    constant: float  # the terms of the log-likelihood that the model leaves out
    source: np.ndarray | None = None  # the problem's row behind each of the model's, if they differ
    shift: float = 0.0  # what was taken off the outcome, for the intercept to get back
    unit: float = 1.0  # what the weights were divided by


def start_of(design: Design, problem: Problem, rows: np.ndarray, in_bulk: bool = False) -> Start:
    """`rows` are in the problem's order."""
    if design.family == "gaussian":
        return _gaussian_start(design, problem, rows)
    return _laplace_start(design, problem, rows, in_bulk)


def _gaussian_start(design: Design, problem: Problem, rows: np.ndarray) -> Start:
    y = design.outcome.take(rows)
    if design.offset is not None:
        y -= design.offset[rows]
    shift, constant, unit = y.sum() / len(y) if design.intercept else 0.0, 0.0, 1.0
    y -= shift
    model: Gaussian
    if design.weights is None and problem.sums:
        model = SummedGaussian(problem.matrix, y, problem.sums, design.reml)
    else:
        weights = np.ones(len(y)) if design.weights is None else design.weights[rows]
        weights /= (unit := weights.mean())
        model = RowGaussian(problem.matrix, y, weights, design.reml)
        constant = np.log(weights).sum() / 2
    return Start(
        problem, rows, model, model.covariances.first(), problem.coding, constant, None, shift, unit
    )


def _laplace_start(design: Design, problem: Problem, rows: np.ndarray, in_bulk: bool) -> Start:
    y, matrix, coding = design.outcome.take(rows), problem.matrix, problem.coding
    times = np.ones(len(y)) if design.weights is None else design.weights[rows]
    offset = np.zeros(len(y)) if design.offset is None else design.offset[rows]
    trials = None if design.trials is None else design.trials[rows]
    if design.family in ("binomial", "ordinal"):
        _refuse_deciding_term(problem, y if trials is None else y / trials, trials is not None)
    likelihood: Likelihood
    if design.family == "ordinal":
        expanded = ordinal.expand(matrix, coding, y, design.categories, times, offset)
        matrix, likelihood, offset, coding, beta, source = expanded
    else:
        likelihood, source = _likelihood(design.family, y, trials, times, offset), None
        beta = np.zeros(matrix.fixed.width)
        beta[0] = likelihood.intercept * design.intercept

    while True:
        model = Laplace(matrix, likelihood, offset, beta, in_bulk)
        x = model.first()
        if design.reml and not likelihood.can_separate:
            break
        runaway, found = model.separated_rows(x)
        if not (likelihood.can_separate and runaway.any()):
            break
        # In the limit these rows are certain, and the others tell all that can be known.
        stay = np.flatnonzero(~runaway)
        fixed, rest, unseen, kept = _separate(matrix.fixed, coding, stay)
        if kept.all() and found:
            break
        source = stay if source is None else source[stay]
        alive = np.unique(source[source >= 0])
        if not (design.survives_separation and len(alive)):
            raise Unfittable("separated")
        if len(alive) < len(rows):
            # The random terms too may have lost levels and slopes.
            fixed, rest, _, _ = _separate(problem.matrix.fixed, problem.coding, alive)
            return _start_again(
                design, pose_with(design, rows[alive], fixed, rest), rows[alive], coding, in_bulk
            )
        # Only one of a rating's two rows is certain. The start is the same, in the columns left.
        matrix, likelihood, offset = matrix.take(stay, fixed), likelihood.keep(stay), offset[stay]
        coding, beta = rest, (beta - unseen @ beta[~kept])[kept]
    if not design.reml:
        if not found:
            raise Unfittable("not_converged")
        x = np.append(x, model.leave_out_fixed())
    return Start(problem, rows, model, x, coding, likelihood.constant, source)


def _separate(
    x: Patterns, coding: Coding, stay: np.ndarray
) -> tuple[Patterns, Coding, np.ndarray, np.ndarray]:
    """X and its coding for the rows that stay, its null space there, and the columns kept."""
    x, kept, unseen = independent(x._replace(pattern=x.pattern[stay]))
    lost = without_noise(coding.restore, unseen)
    coding = coding._replace(
        restore=coding.restore[:, kept],
        undetermined=np.hstack([coding.undetermined, lost]),
        separated=(coding.separated | lost.any(axis=1)) & ~coding.aliased,
    )
    return x, coding, unseen, kept


def _start_again(
    design: Design, problem: Problem, rows: np.ndarray, before: Coding, in_bulk: bool
) -> Start:
    y, most = design.outcome[rows], 1 if design.trials is None else design.trials[rows]
    is_certain = {"ordinal": np.ptp(y) == 0, "binomial": (y == most).all()}.get(design.family)
    if problem.confounded or not problem.matrix.fixed.width or is_certain or not y.any():
        raise Unfittable("separated")
    start = _laplace_start(design, problem, rows[problem.order], in_bulk)
    # A threshold that only the separated rows reached is infinite too.
    separated = (start.coding.separated | start.coding.aliased) & ~before.aliased
    coding = start.coding._replace(aliased=before.aliased, separated=separated, rank=before.rank)
    return start._replace(coding=coding)


def _likelihood(
    family: str, y: np.ndarray, trials: np.ndarray | None, times: np.ndarray, offset: np.ndarray
) -> Likelihood:
    if family != "binomial":
        kinds = {"beta": Beta, "poisson": Poisson, "negative_binomial": NegativeBinomial}
        return kinds[family](y, times, offset)
    no = (1 if trials is None else trials) - y
    likelihood = Binomial(times * y, times * no, offset)
    if trials is not None:
        likelihood.constant = -times @ (np.log(trials + 1) + special.betaln(y + 1, no + 1))
    return likelihood


def _refuse_deciding_term(problem: Problem, outcome: np.ndarray, is_share: bool) -> None:
    """If each level of a term has only one outcome, the term's variance has no finite estimate."""
    if is_share and (outcome % 1).any():
        return
    for piece in problem.pieces:
        code, example = piece.code.take(problem.order), np.empty(piece.levels)
        example[code] = outcome
        if (example.take(code) == outcome).all():
            raise Unfittable("separated")
