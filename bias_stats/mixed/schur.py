"""Solving with H = A'WA + Λ, whose first block is diagonal, through the small dense rest.

Level j has the weight s_j = Σ w_i and the cross-products B_j = s_j c_j + g_j, with g_j = Σ w_i e_i:

    H = [ D   B ]      d_j = s_j + λ_1      S = R'WR - B' D^-1 B + Λ_R
        [ B'  . ]
"""

from typing import NamedTuple

import numpy as np

from bias_stats.mixed import cholesky
from bias_stats.mixed.compiled import subroutine
from bias_stats.mixed.layout import Layout, collect, spread
from bias_stats.mixed.sparse import (
    Sparse,
    add_pairs,
    add_product,
    add_square,
    add_transposed_product,
    quadratic,
    row_times,
)
from bias_stats.mixed.special import log


class Factor(NamedTuple):
    total: np.ndarray  # s_j
    over_d: np.ndarray  # 1 / d_j
    cross: Sparse  # g_j, by slot
    information: np.ndarray  # S without Λ_R
    root: np.ndarray  # the Cholesky factor of S


def new_factor(layout: Layout) -> Factor:
    slots = np.zeros(len(layout.slot_column))
    cross = Sparse(layout.slot_start, layout.slot_column, slots, layout.width)
    total, over_d = np.zeros((2, layout.levels))
    return Factor(total, over_d, cross, *np.zeros((2, layout.width, layout.width)))


@subroutine
def eliminate(layout: Layout, weight: np.ndarray, precision: float, out: Factor) -> None:
    """Fill in all of `out` but its root, for the first term's precision λ_1.

    S - Λ_R = Σ w_i e_i e_i' + Σ (λ_1 s_j c_j c_j' + λ_1 (c_j g_j' + g_j c_j') - g_j g_j') / d_j
    """
    total, over_d, cross, half, _ = out
    g, row, slot, value = cross.value, layout.entry_row, layout.entry_slot, layout.entry_value
    total[:], g[:], half[:] = 0, 0, 0
    by_kind = collect(layout, weight, total)
    for e in range(len(value)):
        g[slot[e]] += value[e] * weight[row[e]]
    for k in range(len(by_kind)):
        add_square(half, by_kind[k], layout.kinds, k)
    for j in range(layout.levels):
        over_d[j] = 1 / (total[j] + precision)
        add_square(half, precision * total[j] * over_d[j], layout.constant, j)
        add_pairs(half, precision * over_d[j], layout.constant, cross, j)
        add_square(half, -over_d[j], cross, j)
    for a in range(layout.width):
        for b in range(a):
            half[a, b] = half[b, a] = half[a, b] + half[b, a]


@subroutine
def factorise(layout: Layout, weight: np.ndarray, precision: np.ndarray, out: Factor) -> bool:
    """Factorise H into `out`. False if H is not positive definite."""
    eliminate(layout, weight, precision[0], out)
    for j in range(layout.levels):
        if not out.over_d[j] > 0:
            return False
    for a in range(layout.width):
        for b in range(layout.width):
            out.root[a, b] = out.information[a, b]
        out.root[a, a] += precision[layout.levels + a]
    return cholesky.factorise(out.root, layout.width)


@subroutine
def log_determinant(factor: Factor) -> float:
    total = cholesky.log_determinant(factor.root, len(factor.root))
    for j in range(len(factor.over_d)):
        total -= log(factor.over_d[j])
    return total


@subroutine
def solve(layout: Layout, factor: Factor, vector: np.ndarray) -> np.ndarray:
    """H^-1 times the vector."""
    total, over_d, cross, _, root = factor
    result, by_constant = vector.copy(), np.empty(layout.levels)
    first, rest = result[: layout.levels], result[layout.levels :]
    for j in range(layout.levels):
        first[j] *= over_d[j]
        by_constant[j] = first[j] * total[j]
    add_transposed_product(layout.constant, by_constant, -1.0, rest)
    add_transposed_product(cross, first, -1.0, rest)
    cholesky.solve(root, rest)

    by_constant[:], first[:] = 0, 0
    add_product(layout.constant, rest, -1.0, by_constant)
    add_product(cross, rest, -1.0, first)
    for j in range(layout.levels):
        first[j] = (vector[j] + total[j] * by_constant[j] + first[j]) * over_d[j]
    return result


@subroutine
def leverages(
    layout: Layout, factor: Factor, inverse: np.ndarray, precision: float
) -> tuple[np.ndarray, float]:
    """Each row's h_i = a_i' H^-1 a_i, and the first term's effective number of levels.

    With P = S^-1 and z_j = (λ_1 c_j - g_j) / d_j, h_i = 1 / d_j + (z_j + e_i)' P (z_j + e_i).
    """
    total, over_d, cross, _, _ = factor
    constant, (start, column, g, _) = layout.constant, cross
    by_level, p_z, effective = np.empty(layout.levels), np.empty(len(g)), 0.0
    for j in range(layout.levels):
        c_p_c, c_p_g, g_p_g = quadratic(inverse, constant, j), 0.0, 0.0
        for s in range(start[j], start[j + 1]):
            p_c, p_g = (
                row_times(inverse, column[s], constant, j),
                row_times(inverse, column[s], cross, j),
            )
            p_z[s] = (precision * p_c - p_g) * over_d[j]
            c_p_g += g[s] * p_c
            g_p_g += g[s] * p_g
        z_p_z = (precision * (precision * c_p_c - 2 * c_p_g) + g_p_g) * over_d[j] ** 2
        b_p_b = total[j] * (total[j] * c_p_c + 2 * c_p_g) + g_p_g
        by_level[j] = over_d[j] + z_p_z
        effective += (total[j] - precision * over_d[j] * b_p_b) * over_d[j]

    by_kind = np.empty(len(layout.kinds.start) - 1)
    for k in range(len(by_kind)):
        by_kind[k] = quadratic(inverse, layout.kinds, k)
    leverage = spread(layout, by_level, by_kind)
    row, slot, value = layout.entry_row, layout.entry_slot, layout.entry_value
    for e in range(len(value)):
        leverage[row[e]] += 2 * value[e] * p_z[slot[e]]
    return leverage, effective


@subroutine
def effective_levels(inverse: np.ndarray, information: np.ndarray, begin: int, end: int) -> float:
    """The sum of 1 - λ P_aa over a term's columns, in a form that stays accurate as λ grows."""
    total = 0.0
    for a in range(begin, end):
        for b in range(len(inverse)):
            total += inverse[a, b] * information[a, b]
    return total
