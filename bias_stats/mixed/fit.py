"""One fit, from its rows to its estimates, their uncertainty and its status."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from bias_stats.mixed.columns import Coding
from bias_stats.mixed.design import Design, Problem, Problems
from bias_stats.mixed.estimation import find_optimum
from bias_stats.mixed.gaussian import Gaussian
from bias_stats.mixed.names import COUNTS, Status, Unfittable
from bias_stats.mixed.pieces import Dropped
from bias_stats.mixed.satterthwaite import Satterthwaite
from bias_stats.mixed.starts import Start, start_of

_NONE = np.empty(0)


@dataclass(frozen=True, kw_only=True)
class Fit:
    """Arrays follow the design's coefficients or random effects, with NaN for what is unknown."""

    status: Status
    n: int
    estimate: np.ndarray
    covariance: np.ndarray
    df: np.ndarray
    separated: np.ndarray  # the coefficients that are infinite
    # The same without NaN. A contrast of them is estimable if it is orthogonal to `undetermined`.
    solution: np.ndarray
    solution_covariance: np.ndarray
    undetermined: np.ndarray
    std_devs: np.ndarray
    correlations: np.ndarray
    dropped: dict[int, Dropped] = field(default_factory=dict)
    # The random effects that belong to a covariance matrix of less than full rank.
    collinear: tuple[int, ...] = ()
    dispersion: float = np.nan
    log_likelihood: float = np.nan
    parameters: int = 0
    iterations: int = 0
    satterthwaite: Satterthwaite | None = None
    # Only if rows were asked for: the positions used, in ascending order, and their values. Rows
    # that separation decides are not among them.
    rows: np.ndarray = field(default_factory=lambda: np.empty(0, np.intp))
    eta: np.ndarray = field(default_factory=_NONE.view)
    score: np.ndarray = field(default_factory=_NONE.view)
    weight: np.ndarray = field(default_factory=_NONE.view)
    effects: list[np.ndarray] = field(default_factory=list)  # each one's value at the row's level

    @property
    def std_error(self) -> np.ndarray:
        return np.sqrt(self.covariance.diagonal())


def fit(problems: Problems, rows: np.ndarray, keep_rows: bool = False) -> Fit:
    """Fit the model to those of `rows` that have all their values. Bad data gives a status."""
    design = problems.design
    rows = rows[design.pattern.take(rows) >= 0]
    try:
        with np.errstate(all="ignore"):
            return _fit(problems, rows, keep_rows)
    except Unfittable as reason:
        return unfitted(design, rows, reason.status, keep_rows)


def unfitted(design: Design, rows: np.ndarray, status: Status, keep_rows: bool) -> Fit:
    width, size = design.width, design.effects
    vector, matrix = np.full(width, np.nan), np.full((width, width), np.nan)
    result = Fit(
        status=status,
        n=len(rows),
        estimate=vector,
        covariance=matrix,
        df=vector,
        separated=np.zeros(width, bool),
        solution=vector,
        solution_covariance=matrix,
        undetermined=np.eye(width),
        std_devs=np.full(size, np.nan),
        correlations=np.full((size, size), np.nan),
    )
    if not keep_rows:
        return result
    eta, score, weight, *effects = np.full((3 + size, len(rows)), np.nan)
    return replace(result, rows=np.sort(rows), eta=eta, score=score, weight=weight, effects=effects)


def fittable_problem(problems: Problems, rows: np.ndarray) -> Problem:
    """The problem for these complete rows, unless it plainly has no estimate."""
    design = problems.design
    if len(rows) < (2 if design.trials is None else 1):
        raise Unfittable("not_estimable")
    if _is_constant(design, rows):
        raise Unfittable("constant")
    problem = problems.pose(rows)
    width = problem.matrix.fixed.width
    saturated = design.family in ("gaussian", "beta", "negative_binomial") and len(rows) <= width
    if saturated or problem.confounded or width == 0:
        raise Unfittable("not_estimable")
    return problem


def _fit(problems: Problems, rows: np.ndarray, keep_rows: bool) -> Fit:
    design, whole = problems.design, fittable_problem(problems, rows)
    start = start_of(design, whole, rows.take(whole.order), problems.in_bulk)
    problem, model, coding = start.problem, start.model, start.coding
    x, point, iterations, slopes, x_covariance, held = find_optimum(model, start.x)
    if isinstance(model, Gaussian):
        covariance, first, relative = point.covariance, 0, point.dispersion
        dispersion = np.sqrt(point.dispersion * start.unit)
        satterthwaite = Satterthwaite(slopes.covariance, x_covariance, model.residual_df)
    else:
        # As in glmmTMB, beta's covariance takes in the uncertainty of all that it moves with.
        covariance = point.covariance + slopes.beta.T @ x_covariance @ slopes.beta
        first, relative, satterthwaite = model.has_rho, 1.0, None
        dispersion = 1 / abs(x[0]) if first else 1.0
    cone = model.covariances.cone
    collinear = (
        effect
        for piece, (at, _) in zip(problem.pieces[cone.scalars :], cone.matrices, strict=True)
        if held[first:][at].any()
        for effect in piece.effects
    )
    spreads = [relative * sigma for sigma in model.covariances.matrices(x[first:])]
    found = Fit(
        status="singular" if held.any() else "ok",
        n=len(rows),
        **fixed_effects(coding, point.beta, covariance, satterthwaite, start.shift),
        **random_effects(design, problem, spreads),
        collinear=tuple(collinear),
        dispersion=float(dispersion),
        log_likelihood=float(start.constant - point.value),
        parameters=count_parameters(design, whole, coding),
        iterations=iterations,
    )
    return replace(found, **_by_row(design, start, x, found)) if keep_rows else found


def fixed_effects(
    coding: Coding,
    beta: np.ndarray,
    covariance: np.ndarray,
    satterthwaite: Satterthwaite | None,
    shift: float = 0.0,
) -> dict[str, Any]:
    """A `Fit`'s fields, from those of the columns that were fitted."""
    restore, blank = coding.restore, np.where(coding.aliased | coding.separated, np.nan, 0)
    solution, covariance = restore @ beta, restore @ covariance @ restore.T
    solution[0] += shift
    if satterthwaite:
        by_x = restore @ satterthwaite.covariance_by_x @ restore.T
        satterthwaite = satterthwaite._replace(covariance_by_x=by_x)
    return {
        "estimate": solution + blank,
        "covariance": covariance + blank + blank[:, None],
        "df": (satterthwaite.df(covariance) if satterthwaite else np.inf) + blank,
        "separated": coding.separated,
        "solution": solution,
        "solution_covariance": covariance,
        "undetermined": coding.undetermined,
        "satterthwaite": satterthwaite,
    }


def random_effects(design: Design, problem: Problem, spreads: list[np.ndarray]) -> dict[str, Any]:
    """A `Fit`'s fields, from each piece's covariance matrix."""
    std_devs, correlations = np.full(design.effects, np.nan), np.full((design.effects,) * 2, np.nan)
    for piece, spread in zip(problem.pieces, spreads, strict=True):
        if piece.together is None:
            std_devs[piece.effects[0]] = abs(spread.item()) ** 0.5 * piece.restore.item()
            continue
        spread = piece.restore @ spread @ piece.restore.T
        std_devs[piece.effects] = own = np.sqrt(np.maximum(spread.diagonal(), 0))
        scale = np.where(own > 0, own, np.nan)
        ratios = np.where(piece.together, spread / scale / scale[:, None], np.nan)
        correlations[np.ix_(piece.effects, piece.effects)] = ratios.clip(-1, 1)
    return {"std_devs": std_devs, "correlations": correlations, "dropped": problem.dropped}


def count_parameters(design: Design, problem: Problem, coding: Coding) -> int:
    """`problem` is that of all the rows: what separation decides is still part of the model."""
    covariances = sum(len(piece.z) * (len(piece.z) + 1) // 2 for piece in problem.pieces)
    return coding.rank + covariances + (design.family in ("gaussian", "beta", "negative_binomial"))


def _is_constant(design: Design, rows: np.ndarray) -> bool:
    y = design.outcome.take(rows)
    if design.family == "binomial":
        return not y.any() or bool(
            np.all(y == (1 if design.trials is None else design.trials[rows]))
        )
    if design.family in COUNTS and design.offset is not None:
        return not y.any()
    if design.family == "gaussian" and design.offset is not None:
        y -= design.offset[rows]
    low, high = y.min(), y.max()
    return high - low <= 1e-14 * max(abs(low), abs(high))


def _by_row(design: Design, start: Start, x: np.ndarray, found: Fit) -> dict[str, Any]:
    problem, rows = start.problem, start.rows
    eta, score, weight, of_pieces = start.model.by_row(x)
    if (source := start.source) is None:
        shown = rows.argsort(kind="stable")
        rows = rows.take(shown)
    else:
        # A rating has up to two rows in the model, and a category's row is no row of the table.
        score, weight = (np.bincount(source + 1, each)[source + 1] for each in (score, weight))
        shown = np.flatnonzero((source >= 0) & (np.diff(source, prepend=-1) != 0))
        shown = shown[rows[source[shown]].argsort(kind="stable")]
        rows = rows[source[shown]]
    effects = np.zeros((design.effects, len(shown)))
    for piece, values in zip(problem.pieces, of_pieces, strict=True):
        if found.std_devs[piece.effects].any():
            effects[piece.effects] = piece.restore @ values.take(shown, 1)
    offset, eta = 0.0 if design.offset is None else design.offset[rows], eta[shown]
    if design.family == "gaussian":
        eta += start.shift + offset
    if design.family == "ordinal":
        fixed, pattern = design.fixed, design.pattern[rows]
        beta = np.append(0, found.solution[design.categories - 1 :])
        z = [z for term in design.random for z in term.columns.take(pattern, 1)]
        eta = offset + (fixed.value[:, pattern] * beta[fixed.column[:, pattern]]).sum(axis=0)
        eta += sum(one * other for one, other in zip(z, effects, strict=True))
    by_row = {"rows": rows, "eta": eta, "score": score[shown], "weight": weight[shown]}
    return by_row | {"effects": list(effects)}
