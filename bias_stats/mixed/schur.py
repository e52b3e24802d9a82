"""Solving with H = A'WA + Λ, whose first block is diagonal, through the small dense rest.

H = [ D   B ]      d_j = s_j + λ_1      S = R'WR - B' D^-1 B + Λ_R
    [ B'  . ]
"""

from typing import NamedTuple

import numpy as np

from bias_stats.mixed import cholesky
from bias_stats.mixed.compiled import subroutine
from bias_stats.mixed.layout import Index, Layout, level_sums
from bias_stats.mixed.special import log


class Factor(NamedTuple):
    total: np.ndarray  # s_j
    over_d: np.ndarray  # 1 / d_j
    cross: np.ndarray  # B, by slot
    information: np.ndarray  # S without Λ_R
    root: np.ndarray  # the Cholesky factor of S


@subroutine
def new_factor(layout: Layout) -> Factor:
    square = (layout.width, layout.width)
    return Factor(
        np.zeros(layout.levels),
        np.zeros(layout.levels),
        np.zeros(len(layout.slot_column)),
        np.zeros(square),
        np.zeros(square),
    )


@subroutine
def symmetrise(half: np.ndarray) -> None:
    """Complete a matrix in which each pair of columns was added on one side or the other."""
    for a in range(len(half)):
        for b in range(a):
            half[a, b] = half[b, a] = half[a, b] + half[b, a]


@subroutine
def eliminate(layout: Layout, weight: np.ndarray, precision: float, out: Factor) -> None:
    """Fill in all of `out` but its root, for the first term's precision λ_1."""
    total, over_d, cross, information, _ = out
    level_sums(layout, weight, total, cross)
    information[:] = 0
    column, value = layout.entry_column, layout.entry_value
    for e in range(len(value)):
        i = layout.entry_row[e]
        for f in range(Index(e), layout.entry_start[i + 1]):
            information[column[e], column[f]] += weight[i] * value[e] * value[f]
    column = layout.slot_column
    for j in range(layout.levels):
        over_d[j] = 1 / (total[j] + precision)
        for s in range(layout.slot_start[j], layout.slot_start[j + 1]):
            # A constant column's share of R'WR is added here too: c - s_j c / d_j = c λ_1 / d_j.
            constant = s < layout.slot_split[j]
            z = (layout.slot_constant[s] * precision if constant else -cross[s]) * over_d[j]
            for t in range(s, layout.slot_start[j + 1]):
                information[column[s], column[t]] += z * cross[t]
    symmetrise(information)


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
    result = vector.copy()
    rest = result[layout.levels :]
    for j in range(layout.levels):
        result[j] *= factor.over_d[j]
    for s in range(len(factor.cross)):
        rest[layout.slot_column[s]] -= factor.cross[s] * result[layout.slot_level[s]]
    cholesky.solve(factor.root, rest)
    for s in range(len(factor.cross)):
        j = layout.slot_level[s]
        result[j] -= factor.cross[s] * factor.over_d[j] * rest[layout.slot_column[s]]
    return result


@subroutine
def leverages(
    layout: Layout, factor: Factor, inverse: np.ndarray, precision: float
) -> tuple[np.ndarray, float]:
    """Each row's h_i = a_i' H^-1 a_i, and the first term's effective number of levels.

    With P = S^-1 and z_j = c_j - B_j / d_j, h_i = 1 / d_j + (z_j + e_i)' P (z_j + e_i).
    """
    total, over_d, cross, _, _ = factor
    column, constant = layout.slot_column, layout.slot_constant
    by_level, p_z = np.empty(layout.levels), np.empty(len(cross))
    effective = 0.0
    for j in range(layout.levels):
        begin, split, end = layout.slot_start[j], layout.slot_split[j], layout.slot_start[j + 1]
        shrink = precision * over_d[j]
        z_p_z = b_p_b = 0.0
        for s in range(begin, end):
            p_constant = p_varying = 0.0
            for t in range(begin, split):
                p_constant += inverse[column[s], column[t]] * constant[t]
            for t in range(split, end):
                p_varying += inverse[column[s], column[t]] * cross[t]
            p_z[s] = shrink * p_constant - over_d[j] * p_varying
            z_p_z += p_z[s] * (shrink * constant[s] if s < split else -over_d[j] * cross[s])
            b_p_b += cross[s] * (total[j] * p_constant + p_varying)
        by_level[j] = over_d[j] + z_p_z
        effective += over_d[j] * (total[j] - shrink * b_p_b)

    leverage = np.empty(len(layout.row_level))
    for i in range(len(leverage)):
        leverage[i] = by_level[layout.row_level[i]]
    column, value = layout.entry_column, layout.entry_value
    for e in range(len(value)):
        i = layout.entry_row[e]
        half = p_z[layout.entry_slot[e]] + inverse[column[e], column[e]] * value[e] / 2
        for f in range(Index(e + 1), layout.entry_start[i + 1]):
            half += inverse[column[e], column[f]] * value[f]
        leverage[i] += 2 * value[e] * half
    return leverage, effective


@subroutine
def effective_levels(inverse: np.ndarray, information: np.ndarray, begin: int, end: int) -> float:
    """The sum of 1 - λ P_aa over a term's columns, in a form that stays accurate as λ grows."""
    total = 0.0
    for a in range(begin, end):
        for b in range(len(inverse)):
            total += inverse[a, b] * information[a, b]
    return total
