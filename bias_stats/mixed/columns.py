"""The fixed effects' columns in one fit: gathered, centred, and checked for aliasing."""

import numpy as np

from bias_stats.mixed.compiled import kernel, subroutine
from bias_stats.mixed.sparse import ONE, Index, Position, Sparse, add_square

# A column is aliased if the ones before it explain all but this share of its sum of squares.
ALIASED = 1e-10


@kernel
def gather(patterns: Sparse, pattern: np.ndarray, intercept: bool) -> tuple[Sparse, np.ndarray]:
    """These rows of X, and what was taken off each column.

    A column with no zeros is centred, or a year or a salary would be nearly the intercept again.
    """
    n, start = len(pattern), np.zeros(len(pattern) + 1, Position)
    for i in range(n):
        start[i + 1] = start[i] + patterns.start[pattern[i] + 1] - patterns.start[pattern[i]]
    column, value = np.empty(np.int64(start[n]), Index), np.empty(np.int64(start[n]))
    filled, centres = np.zeros(patterns.width, np.int64), np.zeros(patterns.width)
    at = Position(0)
    for i in range(n):
        for e in range(patterns.start[pattern[i]], patterns.start[pattern[i] + 1]):
            column[at], value[at] = patterns.column[e], patterns.value[e]
            filled[patterns.column[e]] += 1
            centres[patterns.column[e]] += patterns.value[e]
            at += ONE
    centred = False
    for a in range(patterns.width):
        centres[a] = centres[a] / n if intercept and a > 0 and filled[a] == n else 0.0
        centred |= centres[a] != 0
    if centred:
        for e in range(len(value)):
            value[e] -= centres[column[e]]
    return Sparse(start, column, value, patterns.width), centres


@kernel
def independent_columns(fixed: Sparse) -> tuple[np.ndarray, np.ndarray]:
    """The lower Cholesky factor of X'X, passing over aliased columns as R does, and those kept."""
    root, kept = np.zeros((fixed.width, fixed.width)), np.zeros(fixed.width, np.bool_)
    for i in range(len(fixed.start) - 1):
        add_square(root, 1.0, fixed, i)
    for a in range(fixed.width):
        for b in range(a):
            root[a, b] = root[b, a]
        squares = root[a, a]
        left = squares - _forward_substitute(root, root[a, :a])
        kept[a] = left > ALIASED * squares
        root[a, a] = np.sqrt(left) if kept[a] else np.inf
    return root, kept


@subroutine
def _forward_substitute(root: np.ndarray, products: np.ndarray) -> float:
    """Turn a column's products with X into its coordinates; return what X explains of it."""
    explained = 0.0
    for a in range(len(products)):
        for b in range(a):
            products[a] -= root[a, b] * products[b]
        products[a] /= root[a, a]
        explained += products[a] ** 2
    return explained


@kernel
def is_spanned(code: np.ndarray, levels: int, fixed: Sparse, root: np.ndarray) -> bool:
    products = np.zeros((levels, fixed.width))
    for i in range(len(code)):
        for e in range(fixed.start[i], fixed.start[i + 1]):
            products[code[i], fixed.column[e]] += fixed.value[e]
    explained = 0.0
    for j in range(levels):
        explained += _forward_substitute(root, products[j])
    return explained > (1 - ALIASED) * len(code)


def keep_columns(matrix: Sparse, kept: np.ndarray) -> Sparse:
    stays = kept[matrix.column]
    start = np.append(0, np.cumsum(stays))[matrix.start].astype(Position)
    column = (np.cumsum(kept) - 1)[matrix.column[stays]].astype(Index)
    return Sparse(start, column, matrix.value[stays], int(kept.sum()))
