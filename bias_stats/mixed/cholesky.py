"""LAPACK's Cholesky routines, in place, on the leading block of a symmetric matrix.

numba's own `np.linalg` raises on a matrix that is not positive definite and has no inverse from
a factor. The routines are bound by name, because a kernel that holds an address is not cached.
"""

import numpy as np
from llvmlite import binding
from numba import types
from numba.extending import get_cython_function_address

from bias_stats.mixed.compiled import subroutine


def _lapack(name: str, arguments: int) -> types.ExternalFunction:
    symbol = f"bias_stats_{name}"
    binding.add_symbol(symbol, get_cython_function_address("scipy.linalg.cython_lapack", name))
    return types.ExternalFunction(symbol, types.void(*[types.voidptr] * arguments))


_dpotrf, _dpotri, _dpotrs = _lapack("dpotrf", 5), _lapack("dpotri", 5), _lapack("dpotrs", 8)


@subroutine
def _integers(matrix: np.ndarray, size: int) -> tuple[np.ndarray, int, int, int, int, int]:
    """Fortran takes integers by address: the triangle, size, stride, a one, and the error code."""
    cells = np.empty(5, np.int32)
    cells[0], cells[1], cells[2], cells[3], cells[4] = ord("L"), size, max(len(matrix), 1), 1, 0
    at = int(np.intp(cells.ctypes.data))
    return cells, at, at + 4, at + 8, at + 12, at + 16


@subroutine
def factorise(matrix: np.ndarray, size: int) -> bool:
    """Overwrite the upper triangle with U, where U'U is the matrix. False if there is no U."""
    cells, triangle, order, stride, _, error = _integers(matrix, size)
    _dpotrf(triangle, order, matrix.ctypes.data, stride, error)
    return cells[4] == 0 and np.isfinite(log_determinant(matrix, size))


@subroutine
def log_determinant(factor: np.ndarray, size: int) -> float:
    total = 0.0
    for a in range(size):
        total += 2 * np.log(factor[a, a])
    return total


@subroutine
def solve(factor: np.ndarray, vector: np.ndarray) -> bool:
    """Overwrite the vector with the solution."""
    cells, triangle, order, stride, one, error = _integers(factor, len(vector))
    _dpotrs(triangle, order, one, factor.ctypes.data, stride, vector.ctypes.data, stride, error)
    return cells[4] == 0


@subroutine
def inverse(factor: np.ndarray, size: int) -> np.ndarray:
    """The inverse of the leading block, with zeros around it."""
    result = np.zeros(factor.shape)
    for a in range(size):
        for b in range(a, size):
            result[a, b] = factor[a, b]
    cells, triangle, order, stride, _, error = _integers(factor, size)
    _dpotri(triangle, order, result.ctypes.data, stride, error)
    for a in range(size):
        for b in range(a):
            result[a, b] = result[b, a] if cells[4] == 0 else np.nan
    return result
