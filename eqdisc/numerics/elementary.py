"""exp, log, sin and tanh without branches or library calls, so that loops over them use vectors.

Each reduces its argument to a short interval and sums a series there, to a few units of rounding.
"""

import math
from typing import Any

import numpy as np
from numba import types
from numba.extending import intrinsic

from eqdisc.numerics.jit import inlined

MAX_ANGLE = 1e6
"""Beyond this, `wave` loses digits."""

# Adding this rounds to a whole number, which can then be read from the low bits.
_ROUNDER = 1.5 * 2.0**52
# ln 2 and pi/2 in pieces with trailing zero bits, so that whole multiples of them are exact.
_LN2 = (0.6931471803691238, 1.9082149292705877e-10)
_HALF_PI = (1.5707963267341256, 6.077100506303966e-11, 2.0222662487959506e-21)
_SQRT_HALF_BITS = int(np.float64(math.sqrt(0.5)).view(np.int64))

_EXPM1_SERIES = tuple(1 / math.factorial(k) for k in range(2, 13))
_ATANH_SERIES = tuple(2 / k for k in range(3, 25, 2))
_SIN_SERIES = tuple((-1) ** (k // 2) / math.factorial(k) for k in range(3, 25, 2))


def _bit_cast(source: Any, target: Any) -> Any:
    def generate(context: Any, builder: Any, _: Any, args: Any) -> Any:
        return builder.bitcast(args[0], context.get_value_type(target))

    return intrinsic(lambda typing_context, value: (target(source), generate))


_bits = _bit_cast(types.float64, types.int64)
_from_bits = _bit_cast(types.int64, types.float64)


@inlined
def _polynomial(c: tuple[float, ...], x: float) -> float:
    """Eleven terms by Estrin's scheme, whose short chains of products run side by side."""
    x2 = x * x
    x4 = x2 * x2
    low = (c[0] + c[1] * x) + x2 * (c[2] + c[3] * x)
    middle = (c[4] + c[5] * x) + x2 * (c[6] + c[7] * x)
    return low + x4 * (middle + x4 * ((c[8] + c[9] * x) + x2 * c[10]))


@inlined
def _split_exp(x: float) -> tuple[int, float]:
    """(k, m) with exp(x) = 2**k * (1 + m)."""
    shifted = x * (1 / math.log(2)) + _ROUNDER
    k = shifted - _ROUNDER
    r = x - k * _LN2[0] - k * _LN2[1]
    return _bits(shifted) - _bits(_ROUNDER), r + r * r * _polynomial(_EXPM1_SERIES, r)


@inlined
def exp(x: float) -> float:
    x = 710.0 if x > 710.0 else x
    x = -746.0 if x < -746.0 else x
    k, m = _split_exp(x)
    half = k >> 1  # 2**k is applied in two steps, since it may not itself be a float
    return (1 + m) * _from_bits((half + 1023) << 52) * _from_bits((k - half + 1023) << 52)


@inlined
def tanh(x: float) -> float:
    k, m = _split_exp(40.0 if abs(x) > 20.0 else 2 * abs(x))
    scale = _from_bits((k + 1023) << 52)
    grown = scale * m + (scale - 1)
    return math.copysign(grown / (grown + 2), x)


@inlined
def log(x: float) -> float:
    subnormal = x < 2.3e-308
    bits = _bits(x * 2.0**54 if subnormal else x)
    exponent = (bits - _SQRT_HALF_BITS) >> 52
    mantissa = _from_bits(bits - (exponent << 52))
    k = _from_bits(_bits(_ROUNDER) + exponent) - _ROUNDER - (54.0 if subnormal else 0.0)
    s = (mantissa - 1) / (mantissa + 1)
    value = k * _LN2[0] + (2 * s + (s * s * s * _polynomial(_ATANH_SERIES, s * s) + k * _LN2[1]))
    value = value if x < math.inf else x
    value = math.nan if x < 0 else value
    return -math.inf if x == 0 else value


@inlined
def wave(x: float, quarter_turns: float) -> float:
    """sin(x + quarter_turns*pi/2), for whole `quarter_turns` and |x| up to MAX_ANGLE."""
    shifted = (x * (1 / math.pi) + 0.5 * quarter_turns) + _ROUNDER
    k = 2 * (shifted - _ROUNDER) - quarter_turns
    r = x - k * _HALF_PI[0] - k * _HALF_PI[1] - k * _HALF_PI[2]
    value = r + r * r * r * _polynomial(_SIN_SERIES, r * r)
    return _from_bits(_bits(value) ^ (_bits(shifted) << 63))
