"""One evaluation of Laplace's approximation: the mode, the value and the gradient's parts."""

import numpy as np

from bias_stats.mixed.kernels import families, schur
from bias_stats.mixed.kernels.compiled import glue, kernel
from bias_stats.mixed.kernels.families import Outcome, RowTerms
from bias_stats.mixed.kernels.products import (
    Patterns,
    add_product,
    add_transposed_product,
    clear,
    combine,
    dot,
)
from bias_stats.mixed.kernels.system import System, factorise, invert, scale, solve, times

MOST_PASSES = 200
# The rows of `by_row`.
ETA, ETA_STEP, LEVERAGE, MOVED, OFFSET, WORKING = range(ROOM := 6)
# Up to this relative change in Λ, the last factor of H serves to predict the mode.
NEAR = 0.05


@kernel
def _replace(old: np.ndarray, new: np.ndarray) -> float:
    """Returns the largest relative change. `old` has one more element, NaN until the first call."""
    largest = 0.0 if old[len(new)] == 0 else np.inf
    for a in range(len(new)):
        if new[a] != old[a]:
            largest = max(largest, abs(new[a] - old[a]) / abs(old[a]))
        old[a] = new[a]
    old[len(new)] = 0.0
    return largest


@kernel
def _largest(vector: np.ndarray) -> float:
    largest = 0.0
    for a in range(len(vector)):
        largest = max(largest, abs(vector[a]))
    return largest


@kernel
def _less_product(
    out: np.ndarray, first: np.ndarray, multiple: float, one: np.ndarray, other: np.ndarray
) -> None:
    for i in range(len(out)):
        out[i] = first[i] - multiple * one[i] * other[i]


@kernel
def evaluate(
    system: System,
    outcome: Outcome,
    rows: RowTerms,
    fixed: Patterns,
    given_offset: np.ndarray,
    by_row: np.ndarray,
    by_pattern: np.ndarray,
    mode: np.ndarray,
    last_roots: np.ndarray,
    moments: np.ndarray,
    by_beta: np.ndarray,
    roots: np.ndarray,
    beta: np.ndarray,
    rho: float,
    rho_change: float,
    is_warm: bool,
    tolerance: float,
    settled: float,
) -> tuple[float, float]:
    """Returns f, infinite on failure, and df / d rho. Fills in `moments` and `by_beta`.

    `last_roots` is the Λ that `system` has. If `is_warm`, `rows` are those of an eta near the last
    mode, and otherwise `mode` is a start. If `settled` is not zero, only the mode is sought, until
    no eta moves that far.
    """
    eta, eta_step, offset, working = by_row[ETA], by_row[ETA_STEP], by_row[OFFSET], by_row[WORKING]
    leverage, moved, step = by_row[LEVERAGE], by_row[MOVED], system.step
    u = mode[: system.split + system.entries.penalised]
    combine(offset, given_offset, 0.0, given_offset)
    if len(beta):
        add_product(fixed, beta, by_pattern, offset)
    change = _replace(last_roots, roots)
    if change:
        scale(system, roots)

    # One step with the last rows' terms predicts the mode.
    weight, is_near = rows.weight, change < NEAR
    if is_warm and not is_near and not abs(factorise(system, weight)) < np.inf:
        weight = rows.expected_weight
        if not abs(factorise(system, weight)) < np.inf:
            return np.inf, 0.0
    if is_warm and (change == 0 or not is_near):
        # With H's own factor, the step from zero ends where the step from the last mode would.
        clear(mode)
        clear(moved)
    else:
        times(system, mode, moved)
    combine(moved, moved, 1.0, offset)
    if is_warm:
        combine(eta, moved, -1.0, eta)
        _less_product(working, rows.score, 1.0, weight, eta)
        if rho_change:
            combine(working, working, rho_change, rows.score_by_rho)
        solve(system, working, u, eta_step)
        combine(mode, mode, 1.0, step)
    else:
        clear(eta_step)
    combine(eta, moved, 1.0, eta_step)

    value, by_rho = _newton(system, outcome, rows, mode, eta, eta_step, rho, tolerance, settled)
    if settled or not value < np.inf:
        return value, 0.0

    # log det H depends on the mode through the weights. One solve, the adjoint, carries that
    # dependence to every parameter at once.
    invert(system, len(system.root))
    schur.leverages(system.entries, system.varying, system.inverse, system.by_pattern, leverage)
    clear(working)
    _less_product(working, working, -0.5, leverage, rows.weight_by_eta)
    solve(system, working, u[:0], moved)
    value += dot(working, eta_step)
    combine(moved, moved, -1.0, eta_step)
    combine(step, mode, -2.0, step)
    schur.moments(system.pieces, system.inverse, system.effective, mode, step, moments)
    if outcome.kind != families.BINOMIAL:
        by_rho = dot(leverage, rows.weight_by_rho) / 2 + dot(rows.score_by_rho, moved) - by_rho
    if len(beta):
        combine(working, working, -1.0, rows.score)
        _less_product(working, working, 1.0, rows.weight, moved)
        add_transposed_product(fixed, working, by_pattern, by_beta)
    return value, by_rho


@glue
def _newton(
    system: System,
    outcome: Outcome,
    rows: RowTerms,
    mode: np.ndarray,
    eta: np.ndarray,
    eta_step: np.ndarray,
    rho: float,
    tolerance: float,
    settled: float,
) -> tuple[float, float]:
    """Newton's method with step halving, until a step would gain less than the tolerance.

    Returns f and Σ dl / d rho. The last step is applied to the mode and the value, but the rows are
    not read again.
    """
    u, best, length = mode[: system.split + system.entries.penalised], np.inf, 0.0
    for _ in range(MOST_PASSES):
        density, by_rho = families.terms(outcome, eta, rho, rows)
        value = dot(u, u) / 2 - density
        if not value < best + 1e-6 + 1e-13 * abs(best):
            length = length / 2
            if length < 1e-9:
                break
            combine(mode, mode, -length, system.step)
            combine(eta, eta, -length, eta_step)
            continue
        # Far from the mode, the beta family's observed weights can be negative.
        log_det = factorise(system, rows.weight)
        exact = abs(log_det) < np.inf
        if not (exact or abs(factorise(system, rows.expected_weight)) < np.inf):
            break
        decrement = solve(system, rows.score, u, eta_step)
        is_done = exact and decrement < tolerance
        longest = 0.0 if is_done else _largest(eta_step)
        if is_done or longest < settled:
            combine(mode, mode, 1.0, system.step)
            return value + ((log_det if exact else 0.0) - decrement) / 2, by_rho
        best, length = value, 1.0 if longest < 4 else min(1.0, (4 + _largest(eta)) / longest)
        combine(mode, mode, length, system.step)
        combine(eta, eta, length, eta_step)
    return np.inf, 0.0
