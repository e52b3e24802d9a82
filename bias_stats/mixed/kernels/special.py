"""exp, log and the gamma function's family, without branches or calls, so that loops vectorise.

A call to the C library's versions keeps a loop scalar, and these are most of a beta fit's work.
"""

import math
from typing import Any

import numpy as np
from numba import types
from numba.extending import intrinsic

from bias_stats.mixed.kernels.compiled import inlined

LOG_2 = math.log(2)
HALF_LOG_2_PI = math.log(2 * math.pi) / 2
_MANTISSA_BITS = 52
_BITS_OF_ROOT_HALF = int(np.float64(math.sqrt(0.5)).view(np.int64))

_EXP_SERIES = tuple(1 / math.factorial(k) for k in range(14))
_ATANH_SERIES = tuple(1 / (2 * k + 1) for k in range(10))

# Stirling's series and its derivatives (Abramowitz and Stegun 6.1.40, 6.3.18, 6.4.12, 6.4.13).
_BERNOULLI = {2: 1 / 6, 4: -1 / 30, 6: 1 / 42, 8: -1 / 30, 10: 5 / 66, 12: -691 / 2730}
_LOG_GAMMA_SERIES = tuple(b / (k * (k - 1)) for k, b in _BERNOULLI.items())
_DIGAMMA_SERIES = tuple(b / k for k, b in _BERNOULLI.items())
_TRIGAMMA_SERIES = tuple(_BERNOULLI.values())
_TETRAGAMMA_SERIES = tuple(b * (k + 1) for k, b in _BERNOULLI.items())


def _reinterpret(source: Any, target: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.bitcast(arguments[0], context.get_value_type(target))

    return intrinsic(lambda context, value: (target(source), emit))


_to_bits = _reinterpret(types.float64, types.int64)
_from_bits = _reinterpret(types.int64, types.float64)


@inlined
def _polynomial(x: float, coefficients: tuple[float, ...]) -> float:
    """Horner's rule on the even and the odd powers apart, which halves the chain of waits."""
    even, odd = coefficients[-2], coefficients[-1]
    for k in range(len(coefficients) - 4, -1, -2):
        even = even * (x * x) + coefficients[k]
        odd = odd * (x * x) + coefficients[k + 1]
    return even + x * odd


@inlined
def exp(x: float) -> float:
    """For |x| < 700: 2^k exp(r), with |r| at most log(2) / 2."""
    k = np.floor(x * (1 / LOG_2) + 0.5)
    power_of_two = _from_bits((np.int64(np.int32(k)) + 1023) << _MANTISSA_BITS)
    return power_of_two * _polynomial(x - k * LOG_2, _EXP_SERIES)


@inlined
def log(x: float) -> float:
    """For positive x = 2^k m, with m near 1: k log(2) + 2 atanh((m - 1) / (m + 1))."""
    k = (_to_bits(x) - _BITS_OF_ROOT_HALF) >> _MANTISSA_BITS
    m = _from_bits(_to_bits(x) - (k << _MANTISSA_BITS))
    s = (m - 1) / (m + 1)
    return np.int32(k) * LOG_2 + 2 * s * _polynomial(s * s, _ATANH_SERIES)


@inlined
def log1p(x: float) -> float:
    """log(1 + x) for x from 0 up, accurate where x is small."""
    s = x / (2 + x)
    return 2 * s * _polynomial(s * s, _ATANH_SERIES) if x < 0.4 else log(1 + x)


@inlined
def log_gamma_and_derivatives(x: float) -> tuple[float, float, float, float]:
    """log Γ(x), digamma, trigamma and tetragamma, for 1e-100 < x < 1e30.

    Γ(x) = Γ(x + 8) / P, where Stirling's series is accurate at x + 8 and P = x (x + 1) … (x + 7).
    Its factors pair up into P = t (t + 6) (t + 10) (t + 12), with t = x (x + 7).
    """
    z, t, dt = x + 8, x * (x + 7), 2 * x + 7
    low, high = t * (t + 6), (t + 10) * (t + 12)
    product = low * high
    shared = 1 / (product * z)
    over_z, over_low, over_high = shared * product, shared * z * high, shared * z * low
    r0, r1, r2, r3 = over_low * (t + 6), over_low * t, over_high * (t + 12), over_high * (t + 10)
    sum1 = r0 + r1 + r2 + r3
    sum2 = r0 * r0 + r1 * r1 + r2 * r2 + r3 * r3
    sum3 = r0 * r0 * r0 + r1 * r1 * r1 + r2 * r2 * r2 + r3 * r3 * r3

    log_z, u = log(z), over_z * over_z
    log_gamma = (z - 0.5) * log_z - z + HALF_LOG_2_PI + over_z * _polynomial(u, _LOG_GAMMA_SERIES)
    digamma = log_z - over_z / 2 - u * _polynomial(u, _DIGAMMA_SERIES)
    trigamma = over_z + u / 2 + u * over_z * _polynomial(u, _TRIGAMMA_SERIES)
    tetragamma = -u * (1 + over_z + u * _polynomial(u, _TETRAGAMMA_SERIES))
    return (
        log_gamma - log(product),
        digamma - dt * sum1,
        trigamma - 2 * sum1 + dt * dt * sum2,
        tetragamma + 6 * dt * sum2 - 2 * dt * dt * dt * sum3,
    )
