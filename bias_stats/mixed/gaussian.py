"""The Gaussian likelihood, with the fixed effects and the residual variance profiled out.

All weights are 1, so levels with the same number of rows n share d = n + λ_1. The rows are read
once, and each evaluation works on small matrices alone:

    S = within + Σ_n G_n λ_1 / (n d) + Λ_R,    G_n = Σ B_j B_j' over the levels of n rows.

The outcome y is treated as one more column of R. Variances are relative to the residual variance.
"""

from typing import NamedTuple

import numpy as np

from bias_stats.mixed import cholesky, schur
from bias_stats.mixed.compiled import kernel, subroutine
from bias_stats.mixed.layout import Layout, collect, transposed_times
from bias_stats.mixed.objective import Point, nowhere, variance_at, variance_slope
from bias_stats.mixed.sparse import (
    ONE,
    Index,
    Position,
    Sparse,
    add_pairs,
    add_product,
    add_square,
    add_transposed_product,
)


class Products(NamedTuple):
    """R's cross-products, which all outcomes share."""

    factor: schur.Factor  # at λ_1 = 0, so that its information is `within`
    size: np.ndarray  # the distinct n
    size_of: np.ndarray  # each level's place among them
    levels: np.ndarray  # how many levels have each
    between: Sparse  # a row for each n: G_n's upper triangle, flattened, with its diagonal halved


class Gaussian(NamedTuple):
    products: Products
    within_y: np.ndarray  # the last column of `within`
    between_y: np.ndarray  # and of each G_n
    term_start: np.ndarray
    unit: np.ndarray
    reml: bool
    residual_df: int
    mode: np.ndarray  # R's coefficients at the last evaluation


def products(layout: Layout) -> Products:
    rows = np.bincount(layout.row_level)
    count = np.bincount(rows)
    size = np.flatnonzero(count)
    size_of, factor = np.searchsorted(size, rows), schur.new_factor(layout)
    between = _between(layout, factor, np.argsort(size_of, kind="stable"), count[size])
    return Products(factor, size, size_of, count[size], between)


@kernel
def _between(
    layout: Layout, factor: schur.Factor, by_size: np.ndarray, count: np.ndarray
) -> Sparse:
    """Fill in the factor, and return the G_n."""
    schur.eliminate(layout, np.ones(len(layout.row_level)), 0.0, factor)
    width, constant, cross, half = layout.width, layout.constant, factor.cross, factor.root
    pairs = 0
    for j in range(layout.levels):
        touched = constant.start[j + 1] - constant.start[j] + cross.start[j + 1] - cross.start[j]
        pairs += int(np.int64(touched * touched))
    most = min(pairs, len(count) * width * width) + 1
    start, cell, value = np.zeros(len(count) + 1, Position), np.empty(most, Index), np.empty(most)
    at, done = Position(0), 0
    for g in range(len(count)):
        for j in by_size[done : done + count[g]]:
            add_square(half, factor.total[j] ** 2, constant, j)
            add_pairs(half, factor.total[j], constant, cross, j)
            add_square(half, 1.0, cross, j)
        for a in range(width):
            for b in range(a, width):
                cell[at] = a * width + b
                value[at] = half[a, a] / 2 if a == b else half[a, b] + half[b, a]
                half[a, b] = half[b, a] = 0
                if value[at] != 0:
                    at += ONE
        start[g + 1], done = at, done + count[g]
    return Sparse(start, cell, value, width * width)


@kernel
def outcome_products(
    layout: Layout, shared: Products, y: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """`within_y` and `between_y`."""
    width, total, cross, constant = (
        layout.width,
        shared.factor.total,
        shared.factor.cross,
        layout.constant,
    )
    sums, deviation = np.zeros(layout.levels), np.empty(len(y))
    collect(layout, y, sums)
    within, between = np.zeros(width + 1), np.zeros((len(shared.size), width + 1))
    for i in range(len(y)):
        deviation[i] = y[i] - sums[layout.row_level[i]] / total[layout.row_level[i]]
        within[width] += deviation[i] ** 2
    with_columns = transposed_times(layout, deviation)
    for a in range(width):
        within[a] = with_columns[layout.levels + a]
    for j in range(layout.levels):
        g = shared.size_of[j]
        for s in range(constant.start[j], constant.start[j + 1]):
            between[g, constant.column[s]] += total[j] * constant.value[s] * sums[j]
        for s in range(cross.start[j], cross.start[j + 1]):
            between[g, cross.column[s]] += cross.value[s] * sums[j]
        between[g, width] += sums[j] ** 2
    return within, between


@subroutine
def _information(model: Gaussian, precision: float) -> np.ndarray:
    """S without Λ_R."""
    size, within = model.products.size, model.products.factor.information
    y, share = len(within), np.empty(len(size))
    for g in range(len(size)):
        share[g] = precision / (size[g] * (size[g] + precision))
    half, result = np.zeros(y * y), np.empty((y + 1, y + 1))
    add_transposed_product(model.products.between, share, 1.0, half)
    for a in range(y):
        for b in range(y):
            result[a, b] = within[a, b] + half[a * y + b] + half[b * y + a]
    for a in range(y + 1):
        with_y = model.within_y[a]
        for g in range(len(size)):
            with_y += share[g] * model.between_y[g, a]
        result[a, y] = result[y, a] = with_y
    return result


@subroutine
def _first_term(
    model: Gaussian, precision: float, inverse: np.ndarray
) -> tuple[float, float, float]:
    """The first term's log det(v D), effective number of levels, and sum of squared effects."""
    _, size, _, count, between = model.products
    y, mode = len(model.mode), model.mode
    # A level's effect is B_j' (-mode, 1) / d, so the sum of squares is a trace with G_n as well.
    outer, flat_inverse = np.empty(y * y), np.empty(y * y)
    for a in range(y):
        for b in range(a, y):
            outer[a * y + b], flat_inverse[a * y + b] = mode[a] * mode[b], inverse[a, b]
    with_inverse, with_outer = np.zeros(len(size)), np.zeros(len(size))
    add_product(between, flat_inverse, 2.0, with_inverse)
    add_product(between, outer, 2.0, with_outer)

    log_det = effective = squares = 0.0
    for g in range(len(size)):
        for a in range(y):
            with_outer[g] -= 2 * mode[a] * model.between_y[g, a]
        d = size[g] + precision
        log_det += count[g] * np.log1p(size[g] / precision)
        effective += (count[g] * size[g] - precision / d * with_inverse[g]) / d
        squares += (with_outer[g] + model.between_y[g, y]) / (d * d)
    return log_det, effective, squares


@subroutine
def evaluate(model: Gaussian, x: np.ndarray, tolerance: float) -> Point:
    """f = (log det H + Σ q_k log v_k + ν + ν log(2π r² / ν)) / 2, which needs no tolerance."""
    terms, start, y = len(x), model.term_start, len(model.mode)
    random = start[terms] - start[1]
    precision = 1 / variance_at(x[0], model.unit[0])
    information = _information(model, precision)
    root, log_det = information.copy(), 0.0
    for k in range(1, terms):
        v = variance_at(x[k], model.unit[k])
        log_det += (start[k + 1] - start[k]) * np.log(v)
        for a in range(start[k] - start[1], start[k + 1] - start[1]):
            root[a, a] += 1 / v
    point = nowhere(terms, y - random)
    if not cholesky.factorise(root, y + 1):
        return point

    # The last pivot is the penalised residual sum of squares r².
    sigma2 = root[y, y] ** 2 / model.residual_df
    for a in range(y):
        model.mode[a] = information[a, y]
    cholesky.solve(root, model.mode)
    inverse = cholesky.inverse(root, y)
    for a in range(y - random):
        point.beta[a] = model.mode[random + a]
        for b in range(y - random):
            point.covariance[a, b] = sigma2 * inverse[random + a, random + b]

    integrated = y if model.reml else random
    if not model.reml:
        inverse = cholesky.inverse(root, random)
    first_log_det, effective, squares = _first_term(model, precision, inverse)
    log_det += first_log_det + cholesky.log_determinant(root, integrated)
    for k in range(terms):
        if k > 0:
            begin, end = start[k] - start[1], start[k + 1] - start[1]
            effective, squares = schur.effective_levels(inverse, information, begin, end), 0.0
            for a in range(begin, end):
                squares += model.mode[a] ** 2
        point.gradient[k], point.curvature[k] = variance_slope(
            x[k], model.unit[k], start[k + 1] - start[k], effective, squares / sigma2
        )
        # What the term explains comes out of the profiled residual variance.
        point.curvature[k] *= max(1 - effective / model.residual_df, 0.05)
    value = (log_det + model.residual_df * (1 + np.log(2 * np.pi * sigma2))) / 2
    return Point(value, point.gradient, point.curvature, point.beta, point.covariance, sigma2)
