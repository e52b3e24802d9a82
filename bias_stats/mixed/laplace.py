"""Laplace's approximation to the binomial and beta likelihoods, and its exact gradient.

    f = -Σ l_i + b'Λb / 2 + (Σ q_k log v_k + log det H) / 2,   at the mode b of the first two terms.

Under REML the fixed effects are part of b, with a flat prior. Under ML they are an offset.
"""

from typing import NamedTuple

import numpy as np

from bias_stats.mixed import cholesky, schur
from bias_stats.mixed.compiled import subroutine
from bias_stats.mixed.families import RowTerms, beta_terms, binomial_terms
from bias_stats.mixed.layout import Layout, times, transposed_times
from bias_stats.mixed.objective import Point, nowhere, variance_at, variance_slope

MOST_PASSES = 200


class Laplace(NamedTuple):
    layout: Layout
    outer: Layout  # the fixed effects that are in x, as R; none under REML
    is_beta: bool
    yes: np.ndarray  # events, or log(y)
    no: np.ndarray  # non-events, or log(1 - y)
    term_start: np.ndarray
    unit: np.ndarray
    # The last evaluation, from which the next one starts. x is NaN if there is none.
    x: np.ndarray
    mode: np.ndarray
    offset: np.ndarray
    eta: np.ndarray
    last_step: np.ndarray  # one number: the most that Newton's last step moved any eta
    rows: RowTerms
    factor: schur.Factor


@subroutine
def _precisions(model: Laplace, x: np.ndarray) -> np.ndarray:
    """The diagonal of Λ."""
    precision = np.zeros(len(model.mode))
    for k in range(len(model.unit)):
        precision[model.term_start[k] : model.term_start[k + 1]] = 1 / variance_at(
            x[k], model.unit[k]
        )
    return precision


@subroutine
def _move_to(model: Laplace, x: np.ndarray) -> None:
    """Set the offset, and move the mode by its derivative with respect to x."""
    terms, outer = len(model.unit), model.outer
    coefficients = np.zeros(outer.levels + outer.width)
    for a in range(outer.width):
        coefficients[outer.levels + a] = x[len(x) - outer.width + a]
    offset = times(outer, coefficients) if outer.width else model.offset
    if not np.isnan(model.x[0]):
        rows, change = model.rows, np.empty(len(offset))
        rho_change = x[terms] - model.x[terms] if model.is_beta else 0.0
        for i in range(len(offset)):
            offset_change = offset[i] - model.offset[i]
            change[i] = rows.score_by_rho[i] * rho_change - rows.weight[i] * offset_change
        pull = transposed_times(model.layout, change)
        for k in range(terms):
            old, new = variance_at(model.x[k], model.unit[k]), variance_at(x[k], model.unit[k])
            for a in range(model.term_start[k], model.term_start[k + 1]):
                pull[a] += model.mode[a] / old * (new - old) / max(old, new)
        _add(model.mode, 1.0, schur.solve(model.layout, model.factor, pull))
    eta = times(model.layout, model.mode)
    for i in range(len(eta)):
        model.offset[i], model.eta[i] = offset[i], offset[i] + eta[i]
    for k in range(len(x)):
        model.x[k] = x[k]


@subroutine
def _add(target: np.ndarray, multiple: float, source: np.ndarray) -> None:
    for a in range(len(target)):
        target[a] += multiple * source[a]


@subroutine
def _largest(vector: np.ndarray) -> float:
    largest = 0.0
    for a in range(len(vector)):
        largest = max(largest, abs(vector[a]))
    return largest


@subroutine
def _newton(
    model: Laplace, precision: np.ndarray, tolerance: float
) -> tuple[float, float, np.ndarray]:
    """Newton's method with step halving, until a step would gain less than the tolerance.

    Returns the penalised value (infinite on failure), Σ dl / d rho, and that last step's change in
    eta. The last step is applied to the mode and the value, but the rows are not read again.
    """
    layout, rows, mode, eta = model.layout, model.rows, model.mode, model.eta
    best, length, step, eta_step = np.inf, 0.0, mode, eta
    for _ in range(MOST_PASSES):
        if model.is_beta:
            density, by_rho = beta_terms(model.yes, model.no, eta, model.x[len(model.unit)], rows)
        else:
            density, by_rho = binomial_terms(model.yes, model.no, eta, rows), 0.0
        value = -density
        for a in range(len(mode)):
            value += precision[a] * mode[a] ** 2 / 2
        if not value < best + 1e-6:
            length /= 2
            if length < 1e-9:
                break
            _add(mode, -length, step)
            _add(eta, -length, eta_step)
            continue

        # Far from the mode, the beta family's observed weights can be negative.
        exact = schur.factorise(layout, rows.weight, precision, model.factor)
        if not exact and not schur.factorise(layout, rows.expected_weight, precision, model.factor):
            break
        if exact and tolerance == np.inf:
            return value, by_rho, np.zeros(len(eta))
        slope = transposed_times(layout, rows.score)
        for a in range(len(mode)):
            slope[a] -= precision[a] * mode[a]
        step = schur.solve(layout, model.factor, slope)
        eta_step = times(layout, step)
        decrement = 0.0
        for a in range(len(mode)):
            decrement += slope[a] * step[a]
        if exact and decrement < tolerance:
            _add(mode, 1.0, step)
            return value - decrement / 2, by_rho, eta_step
        best, length = value, min(1.0, (4 + _largest(eta)) / _largest(eta_step))
        _add(mode, length, step)
        _add(eta, length, eta_step)
    return np.inf, 0.0, eta_step


@subroutine
def evaluate(model: Laplace, x: np.ndarray, tolerance: float) -> Point:
    layout, rows, mode, start = model.layout, model.rows, model.mode, model.term_start
    terms, n = len(model.unit), len(model.eta)
    inner = len(mode) - start[terms]
    point = nowhere(len(x), inner + model.outer.width)

    _move_to(model, x)
    precision = _precisions(model, x)
    value, by_rho, eta_step = _newton(model, precision, tolerance)
    model.last_step[0] = _largest(eta_step)
    if not np.isfinite(value):
        model.x[0], mode[:] = np.nan, 0
        return point

    # log det H depends on the mode through the weights. One solve, the adjoint, carries that
    # dependence to every parameter at once.
    inverse = cholesky.inverse(model.factor.root, layout.width)
    leverage, effective = schur.leverages(layout, model.factor, inverse, precision[0])
    by_eta = np.empty(n)
    for i in range(n):
        by_eta[i] = leverage[i] * rows.weight_by_eta[i] / 2
        value += by_eta[i] * eta_step[i]
    adjoint = schur.solve(layout, model.factor, transposed_times(layout, by_eta))
    adjoint_eta = times(layout, adjoint)
    value += (schur.log_determinant(model.factor) - inner * np.log(2 * np.pi)) / 2

    all_effective = 0.0
    for k in range(terms):
        levels, squares = start[k + 1] - start[k], 0.0
        value -= levels * np.log(precision[start[k]]) / 2
        if k > 0:
            begin, end = start[k] - start[1], start[k + 1] - start[1]
            effective = schur.effective_levels(inverse, model.factor.information, begin, end)
        for a in range(start[k], start[k + 1]):
            squares += mode[a] * (mode[a] - 2 * adjoint[a])
        point.gradient[k], point.curvature[k] = variance_slope(
            x[k], model.unit[k], levels, effective, squares
        )
        all_effective += effective

    if model.is_beta:
        by_rho = -by_rho
        for i in range(n):
            by_rho += leverage[i] * rows.weight_by_rho[i] / 2
            by_rho += rows.score_by_rho[i] * (adjoint_eta[i] - eta_step[i])
        point.gradient[terms], point.curvature[terms] = by_rho, max(n - all_effective, 1.0) / 2

    if model.outer.width:
        for i in range(n):
            by_eta[i] -= rows.score[i] + rows.weight[i] * (adjoint_eta[i] - eta_step[i])
        by_beta = transposed_times(model.outer, by_eta)
        for a in range(model.outer.width):
            at = len(x) - model.outer.width + a
            point.gradient[at], point.beta[a] = by_beta[model.outer.levels + a], x[at]
    for a in range(inner):
        point.beta[a] = mode[start[terms] + a]
        for b in range(inner):
            point.covariance[a, b] = inverse[layout.width - inner + a, layout.width - inner + b]
    phi = np.exp(-x[terms]) if model.is_beta else 1.0
    return Point(value, point.gradient, point.curvature, point.beta, point.covariance, phi)
