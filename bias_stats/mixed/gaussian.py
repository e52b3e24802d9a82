"""The Gaussian likelihood, with the fixed effects and the residual variance profiled out.

All weights are 1, so levels with the same number of rows n share d = n + λ_1. With y as R's last
column, the rows are read once, and each evaluation works on small matrices alone:

    S = within + Σ_n G_n λ_1 / (n d) + Λ_R,    G_n = Σ B_j B_j' over the levels of n rows.

Variances here are relative to the residual variance.
"""

from typing import NamedTuple

import numpy as np

from bias_stats.mixed import cholesky, schur
from bias_stats.mixed.compiled import kernel, subroutine
from bias_stats.mixed.layout import Index, Layout, Sparse
from bias_stats.mixed.objective import Point, nowhere, variance_at, variance_slope


class Gaussian(NamedTuple):
    within: np.ndarray  # cross-products of R about each level's mean
    between: Sparse  # a row for each n: G_n's upper triangle, flattened, with its diagonal halved
    size: np.ndarray  # n
    count: np.ndarray  # how many levels have that size
    term_start: np.ndarray
    unit: np.ndarray
    reml: bool
    residual_df: int
    mode: np.ndarray  # the coefficients of R at the last evaluation


@kernel
def summarise(layout: Layout) -> tuple[np.ndarray, Sparse, np.ndarray, np.ndarray]:
    """`within`, `between`, `size` and `count`."""
    n, width = len(layout.row_level), layout.width
    factor = schur.new_factor(layout)
    schur.eliminate(layout, np.ones(n), 0.0, factor)

    # Chain together the levels of each size.
    head, following = np.full(n + 1, -1), np.empty(layout.levels, np.int64)
    sizes = pairs = 0
    for j in range(layout.levels):
        rows = int(factor.total[j])
        sizes += head[rows] < 0
        following[j], head[rows] = head[rows], j
        pairs += np.int64(layout.slot_start[j + 1] - layout.slot_start[j]) ** 2

    most = min(pairs, sizes * width * width)
    start, cell, value = np.zeros(sizes + 1, Index), np.empty(most, Index), np.empty(most)
    size, count = np.zeros(sizes), np.zeros(sizes)
    gram, column, cross = factor.root, layout.slot_column, factor.cross
    g = at = 0
    for rows in range(n + 1):
        j = head[rows]
        if j < 0:
            continue
        while j >= 0:
            for s in range(layout.slot_start[j], layout.slot_start[j + 1]):
                for t in range(s, layout.slot_start[j + 1]):
                    gram[column[s], column[t]] += cross[s] * cross[t]
            count[g] += 1
            j = following[j]
        for a in range(width):
            for b in range(a, width):
                product = gram[a, a] / 2 if a == b else gram[a, b] + gram[b, a]
                gram[a, b] = gram[b, a] = 0
                if product != 0:
                    cell[at], value[at] = a * width + b, product
                    at += 1
        size[g], start[g + 1] = rows, at
        g += 1
    return factor.information, Sparse(start, cell[:at], value[:at], width * width), size, count


@subroutine
def _information(model: Gaussian, precision: float) -> np.ndarray:
    """S without Λ_R."""
    between, width = model.between, len(model.within)
    half = np.zeros(width * width)
    for g in range(len(model.size)):
        share = precision / (model.size[g] * (model.size[g] + precision))
        for e in range(between.start[g], between.start[g + 1]):
            half[between.column[e]] += share * between.value[e]
    result = model.within.copy()
    for a in range(width):
        for b in range(width):
            result[a, b] += half[a * width + b] + half[b * width + a]
    return result


@subroutine
def _first_term(
    model: Gaussian, precision: float, inverse: np.ndarray
) -> tuple[float, float, float]:
    """The first term's log det(v D), effective number of levels, and sum of squared effects."""
    between, width = model.between, len(inverse)
    # A level's effect is B_j' (-mode, 1) / d, so its square is a trace with this outer product.
    outer, flat_inverse = np.empty(width * width), inverse.reshape(width * width)
    for a in range(width):
        for b in range(a, width):
            outer[a * width + b] = model.mode[a] * model.mode[b]
    log_det = effective = squares = 0.0
    for g in range(len(model.size)):
        with_inverse = with_outer = 0.0
        for e in range(between.start[g], between.start[g + 1]):
            with_inverse += 2 * between.value[e] * flat_inverse[between.column[e]]
            with_outer += 2 * between.value[e] * outer[between.column[e]]
        d = model.size[g] + precision
        log_det += model.count[g] * np.log1p(model.size[g] / precision)
        effective += (model.count[g] * model.size[g] - precision / d * with_inverse) / d
        squares += with_outer / (d * d)
    return log_det, effective, squares


@subroutine
def evaluate(model: Gaussian, x: np.ndarray, tolerance: float) -> Point:
    """f = (log det H + Σ q_k log v_k + ν + ν log(2π r² / ν)) / 2, which needs no tolerance."""
    terms, start, y = len(x), model.term_start, len(model.within) - 1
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
    model.mode[y] = -1
    cholesky.solve(root, model.mode[:y])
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
