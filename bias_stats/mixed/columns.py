"""The fixed effects' columns in one fit: gathered, centred, and checked for aliasing."""

from typing import NamedTuple

import numpy as np
from scipy import linalg

from bias_stats.mixed.kernels.products import Index, Patterns, add_squares

# A column is aliased if the ones before it explain all but this share of its sum of squares.
ALIASED = 1e-10
# What is smaller than this, beside the numbers that it came from, is rounding.
NOISE = 1e-7


class Coding(NamedTuple):
    """How the columns that are fitted relate to the design's coefficients."""

    restore: np.ndarray  # takes their coefficients to the design's, with zero for the aliased
    undetermined: np.ndarray  # its columns span the changes that the likelihood does not see
    aliased: np.ndarray
    separated: np.ndarray
    rank: int  # counting the separated


def renumber(code: np.ndarray, size: int) -> tuple[np.ndarray, np.ndarray]:
    """Number the codes that occur from zero, in their order, and list them."""
    if size > 8 * len(code):
        used, code = np.unique(code, return_inverse=True)
        return code, used
    occurs = np.zeros(size, bool)
    occurs[code] = True
    used = occurs.nonzero()[0]
    return (code if len(used) == size else (occurs.cumsum() - 1).take(code)), used


def gather(x: Patterns, pattern: np.ndarray, intercept: bool) -> tuple[Patterns, Coding]:
    """These rows of X, without the aliased columns.

    A column with no zeros is centred, or a year or a salary would be nearly the intercept again.
    """
    pattern, used = renumber(pattern, x.column.shape[1])
    column, value, restore = x.column.take(used, 1), x.value.take(used, 1), np.eye(x.width)
    for k in np.nonzero(value.all(axis=1))[0][1:] if intercept else ():
        if (column[k] == column[k, 0]).all():
            centre = value[k] @ np.bincount(pattern) / len(pattern)
            value[k] -= centre
            restore[0, column[k, 0]] = -centre
    x, kept, unseen = independent(Patterns(pattern.astype(Index), column, value, x.width))
    unseen = without_noise(restore, unseen)
    return x, Coding(restore[:, kept], unseen, ~kept, np.zeros(len(kept), bool), x.width)


def squares(x: Patterns) -> np.ndarray:
    """The upper triangle of X'X."""
    result = np.zeros((x.width, x.width))
    add_squares(x, np.ones(len(x.pattern)), np.empty(x.column.shape[1]), result)
    return result


def independent(x: Patterns) -> tuple[Patterns, np.ndarray, np.ndarray]:
    """X without its aliased columns, which columns those are not, and a basis of its null space."""
    products = squares(x)
    kept, root = independent_columns(products)
    if kept.all():
        return x, kept, np.empty((x.width, 0))
    both, unseen = products + np.triu(products, 1).T, np.eye(x.width)[:, ~kept]
    if kept.any():
        unseen[kept] = -linalg.cho_solve((root, False), both[kept][:, ~kept])
    share = np.abs(unseen) * np.sqrt(both.diagonal())[:, None]
    unseen[share < NOISE * share.max(axis=0)] = 0
    stays = kept[x.column]
    column = np.where(stays, (kept.cumsum() - 1)[x.column], 0).astype(Index)
    return Patterns(x.pattern, column, x.value * stays, len(root)), kept, unseen


def independent_columns(products: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The columns that R keeps, given their products' upper triangle, and their Cholesky factor."""
    size = len(products)
    root, failed = linalg.lapack.dpotrf(products) if size else (products, 0)
    if not failed and (kept := root.diagonal() ** 2 > ALIASED * products.diagonal()).all():
        return kept, root
    root, kept = np.zeros((size, size)), np.zeros(size, bool)
    for a in range(size):
        left = products[a, a:] - root[:a, a] @ root[:a, a:]
        if left[0] > ALIASED * products[a, a]:
            kept[a], root[a, a:] = True, left / np.sqrt(left[0])
    return kept, root[kept][:, kept]


def without_noise(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """The product, with zero where its terms cancel."""
    product = left @ right
    if product.size:
        product[np.abs(product) < NOISE * (np.abs(left) @ np.abs(right))] = 0
    return product


def is_spanned(x: Patterns, code: np.ndarray, levels: int, z: np.ndarray) -> bool:
    """Whether X can give every level a coefficient of its own for z."""
    cell = code * x.width + x.column[:, x.pattern]
    products = np.bincount(cell.ravel(), (x.value[:, x.pattern] * z).ravel(), levels * x.width)
    root, failed = linalg.lapack.dpotrf(squares(x))
    along, _ = linalg.lapack.dtrtrs(root, products.reshape(levels, -1).T, trans=1)
    return not failed and np.sum(along**2) > (1 - ALIASED) * (z @ z)


def dense(x: Patterns) -> np.ndarray:
    result = np.zeros((x.column.shape[1], x.width))
    for column, value in zip(x.column, x.value, strict=True):
        result[np.arange(len(result)), column] += value
    return result.take(x.pattern, 0)
