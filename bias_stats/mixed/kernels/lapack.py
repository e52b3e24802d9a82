"""BLAS and LAPACK for kernels. Fortran's lower triangle is the upper one of a NumPy array.

numba's own `np.linalg` allocates, raises on a matrix that is not positive definite, and is slow to
compile. The routines are bound by name, because a kernel that holds an address is not cached.
"""

from typing import Any

import numpy as np
from llvmlite import binding, ir
from numba import types
from numba.core import cgutils
from numba.extending import get_cython_function_address, intrinsic

from bias_stats.mixed.kernels.compiled import subroutine

LOWER, PLAIN, TRANSPOSED = ord("L"), ord("N"), ord("T")


def _routine(library: str, name: str) -> Any:
    """Takes a tuple of Fortran's arguments, and passes each by address. Returns the last of them,
    which for LAPACK is the error code."""
    symbol = f"bias_stats_{name}"
    binding.add_symbol(symbol, get_cython_function_address(f"scipy.linalg.cython_{library}", name))

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        addresses, values = [], cgutils.unpack_tuple(builder, arguments[0])
        for kind, value in zip(signature.args[0], values, strict=True):
            if isinstance(kind, types.Array):
                cell = context.make_array(kind)(context, builder, value).data
            elif isinstance(kind, types.Integer):
                narrow = context.cast(builder, value, kind, types.int32)
                cell = cgutils.alloca_once_value(builder, narrow)
            else:
                cell = cgutils.alloca_once_value(builder, value)
            addresses.append(builder.bitcast(cell, cgutils.voidptr_t))
        shape = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t] * len(addresses))
        builder.call(cgutils.get_or_insert_function(builder.module, shape, symbol), addresses)
        return builder.load(cell)

    return intrinsic(lambda context, arguments: (types.int32(arguments), emit))


dpotrf, dpotri, dpotrs = (_routine("lapack", name) for name in ("dpotrf", "dpotri", "dpotrs"))
dsyrk, dgemm, dgemv = (_routine("blas", name) for name in ("dsyrk", "dgemm", "dgemv"))


@subroutine
def invert_leading(root: np.ndarray, size: int, out: np.ndarray) -> None:
    """From a Cholesky factor, the inverse of the leading block, with zeros around it."""
    for a in range(len(out)):
        for b in range(len(out)):
            out[a, b] = root[a, b] if a <= b < size else 0.0
    if size:
        dpotri((LOWER, size, out, len(out), 0))
    for a in range(size):
        for b in range(a):
            out[a, b] = out[b, a]
