"""The integer primitives of TFLite's and luci's quantized kernels. They live here alone.

Arguments are integers or integer arrays that broadcast together; results are int64 arrays.
"""

from __future__ import annotations

import math
from functools import cache, partial
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from luci_interp.core import Array, DataType, check

INT32_MIN, INT32_MAX = DataType.INT32.integer_range


class Multiplier(NamedTuple):
    """A real number as mantissa * 2**(exponent - 31): one, or one for each channel."""

    mantissa: Array
    exponent: Array


def round_half_away(x: ArrayLike) -> Array:
    """C's `round`, in the float type of `x`. Adding a half first would be wrong just below one."""
    x = np.asarray(x)
    whole = np.trunc(x)
    return np.asarray(whole + np.copysign(np.abs(x - whole) >= 0.5, x).astype(whole.dtype))


def saturate(x: ArrayLike, element_type: DataType) -> Array:
    """Clamp whole numbers to an integer type's range and convert them to it."""
    return np.asarray(np.clip(x, *element_type.integer_range)).astype(element_type.numpy)


def quantize_multiplier(real: ArrayLike) -> Multiplier:
    real = np.asarray(real, np.float64)
    check(np.isfinite(real).all(), "the scales give a multiplier that is not finite")
    fraction, exponent = np.frexp(real)
    mantissa = round_half_away(fraction * 2.0**31).astype(np.int64)
    carries = mantissa == 1 << 31
    mantissa, exponent = np.where(carries, mantissa >> 1, mantissa), exponent + carries
    vanishes = exponent < -31
    return Multiplier(
        np.where(vanishes, 0, mantissa), np.where(vanishes, 0, exponent).astype(np.int64)
    )


def doubling_high_multiply(a: ArrayLike, b: ArrayLike, width: int = 32) -> Array:
    """a * b / 2**(width - 1) for signed values of that width, ties upward, saturating."""
    product = np.multiply(a, b, dtype=np.int64)
    return np.asarray(np.minimum((product + (1 << (width - 2))) >> (width - 1), _one(width)))


def rounding_shift_right(x: ArrayLike, bits: ArrayLike) -> Array:
    """x / 2**bits, ties away from zero."""
    x, bits = np.asarray(x, np.int64), np.asarray(bits, np.int64)
    half = (1 << bits) >> 1
    return np.asarray((x + half - ((x < 0) & (bits > 0))) >> bits)


def wrap_int32(x: ArrayLike) -> Array:
    """What is left of a value in C's int32."""
    return np.asarray(x).astype(np.int32).astype(np.int64)


def multiply(x: ArrayLike, multiplier: Multiplier) -> Array:
    """x * multiplier for int32 values, with TFLite's two roundings."""
    mantissa, exponent = multiplier
    if np.any(exponent > 0):
        x = wrap_int32(np.asarray(x, np.int64) << np.maximum(exponent, 0))
    return rounding_shift_right(doubling_high_multiply(x, mantissa), np.maximum(-exponent, 0))


def narrow_mantissa(multiplier: Multiplier) -> Array:
    """The mantissa rounded to 16 bits."""
    return np.asarray(np.minimum((multiplier.mantissa + (1 << 15)) >> 16, 32767))


def multiply_wide(x: ArrayLike, multiplier: Multiplier) -> Array:
    """x * multiplier for the 48-bit accumulators of int16 kernels, with one rounding."""
    check(np.all(multiplier.exponent < 15), "the scales give a multiplier of 2**14 or more")
    bits = 15 - multiplier.exponent
    product = np.multiply(x, narrow_mantissa(multiplier), dtype=np.int64)
    return np.asarray((product + (1 << (bits - 1))) >> bits)


def bit_length(x: ArrayLike) -> Array:
    """How many bits a value from 0 to 2**53 takes."""
    return np.asarray(np.frexp(np.asarray(x, np.float64))[1], np.int64)


def saturating_shift_left(x: ArrayLike, bits: ArrayLike, width: int = 32) -> Array:
    limit = 1 << (width - 1)
    shifted = np.asarray(x, np.int64) << np.asarray(bits)
    return np.asarray(np.minimum(np.maximum(shifted, -limit), limit - 1))


# The functions below reproduce gemmlowp's to the bit. A value is a signed word of `width` bits,
# 16 or 32. With i integer bits, the word w stands for w / 2**(width - 1 - i). A "fraction" has no
# integer bits, and its greatest word stands in for 1.


@cache
def _constant(real: float, integer_bits: int, width: int) -> np.int64:
    return np.int64(rounding_shift_right(round(real * 2 ** (31 - integer_bits)), 32 - width))


def _one(width: int) -> int:
    return (1 << (width - 1)) - 1


def _exp_of_last_quarter(x: Array, width: int) -> Array:
    """exp of a fraction in [-1/4, 0): four terms of the series about -1/8."""
    times = partial(doubling_high_multiply, width=width)
    t = x + _constant(1 / 8, 0, width)
    square = times(t, t)
    higher = rounding_shift_right(times(square, square), 2) + times(square, t)
    series = t + rounding_shift_right(times(higher, _constant(1 / 3, 0, width)) + square, 1)
    centre = _constant(math.exp(-1 / 8), 0, width)
    return np.asarray(np.minimum(centre + times(centre, series), _one(width)))


def exp_of_negative(x: ArrayLike, integer_bits: int, width: int = 32) -> Array:
    """exp(x) as a fraction, for x <= 0."""
    x = np.asarray(x, np.int64)
    quarter = 1 << (width - 3 - integer_bits)
    rest = x % quarter - quarter
    quarters = (rest - x) // quarter
    y = _exp_of_last_quarter(rest << integer_bits, width)
    for bit in range(min(integer_bits + 2, 7)):
        factor = _constant(math.exp(-(2**bit) / 4), 0, width)
        y = np.where(quarters >> bit & 1, doubling_high_multiply(y, factor, width), y)
    return np.select([x == 0, x < -128 * quarter], [_one(width), 0], y)


def _two_over_one_plus(x: ArrayLike, width: int) -> Array:
    """2 / (1 + x) with two integer bits, for a fraction x >= 0: three Newton steps."""
    times = partial(doubling_high_multiply, width=width)
    half_sum = (np.asarray(x, np.int64) + _one(width) + 1) >> 1
    y = _constant(48 / 17, 2, width) + times(half_sum, _constant(-32 / 17, 2, width))
    for _ in range(3):
        error = _constant(1, 2, width) - times(half_sum, y)
        y = y + saturating_shift_left(times(y, error), 2, width)
    return np.asarray(y)


def one_over_one_plus(x: ArrayLike, width: int = 32) -> Array:
    """1 / (1 + x) as a fraction, for a fraction x >= 0."""
    return saturating_shift_left(_two_over_one_plus(x, width), 1, width)


def reciprocal(x: ArrayLike, integer_bits: int) -> tuple[Array, Array]:
    """A fraction f and a shift n with 1 / x = f / 2**n, for an int32 x > 0."""
    spare = 32 - bit_length(x)
    return one_over_one_plus((np.asarray(x, np.int64) << spare) - (1 << 31)), integer_bits - spare


def logistic(x: ArrayLike, integer_bits: int, width: int = 32) -> Array:
    """1 / (1 + exp(-x)) as a fraction."""
    x = np.asarray(x, np.int64)
    upper = one_over_one_plus(exp_of_negative(-np.abs(x), integer_bits, width), width)
    return np.select([x > 0, x < 0], [upper, _one(width) - upper], _constant(0.5, 0, width))


def tanh(x: ArrayLike, integer_bits: int, width: int = 32) -> Array:
    """tanh(x) as a fraction."""
    x = np.asarray(x, np.int64)
    # One more integer bit doubles what the word stands for.
    power = exp_of_negative(-np.abs(x), integer_bits + 1, width)
    magnitude = _two_over_one_plus(power, width) - _constant(1, 2, width)
    return np.asarray(np.sign(x) * saturating_shift_left(magnitude, 2, width))


def log(x: ArrayLike, integer_bits: int, result_bits: int) -> Array:
    """ln(x) with `result_bits` integer bits, for an int32 x >= 1."""
    times, fraction = doubling_high_multiply, partial(_constant, integer_bits=0, width=32)
    x, root = np.asarray(x, np.int64), 2**0.25
    # x = r * 2**(quarters / 4) / root, by whichever of two splits brings r nearer to 1 / root.
    spare, spare_reduced = 31 - bit_length(x), 31 - bit_length(times(x, fraction(0.5**0.5)))
    r = np.minimum(
        saturating_shift_left(times(x << spare, fraction(0.5**0.5)), 1),
        saturating_shift_left(x, spare_reduced),
    )
    quarters = 4 * integer_bits - np.minimum(4 * spare + 3, 4 * spare_reduced + 1)
    # A rational function gives ln(r * root).
    mean, gap = (r + fraction(1 / root) + 1) >> 1, 2 * (r - fraction(1 / root))
    square = times(gap, gap)
    above = times(gap, r) + times(times(gap, square), fraction(11 / 240 * root))
    below = times(mean, fraction(2 / root - root) + gap + times(fraction(root / 20), square))
    below = below + times(fraction(root / 4), gap)
    # The sum keeps one bit of headroom.
    whole = times(saturating_shift_left(quarters, 28 - result_bits), fraction(math.log(2)))
    part = times(rounding_shift_right(above, result_bits + 1), one_over_one_plus(below))
    return saturating_shift_left(whole + part, 1)


def inverse_sqrt_multiplier(x: ArrayLike) -> Multiplier:
    """1 / sqrt(x) for an int32 x >= 0, where 0 counts as 1: five Newton steps from 1."""
    times, x = doubling_high_multiply, np.asarray(x, np.int64)
    # Powers of 4 bring x into [2**27, 2**29).
    pairs = (29 - bit_length(x)) // 2
    scaled = (x << 2 * np.maximum(pairs, 0)) >> 2 * np.maximum(-pairs, 0)
    half = rounding_shift_right(scaled >> 1, 1)
    y = np.asarray(_constant(1, 3, 32))
    for _ in range(5):
        cube = saturating_shift_left(times(times(y, y), y), 6)
        y = saturating_shift_left(times(_constant(1.5, 3, 32), y) - times(half, cube), 3)
    mantissa = times(y, _constant(0.5**0.5, 0, 32)) << np.maximum(pairs - 11, 0)
    return Multiplier(np.where(x > 1, mantissa, INT32_MAX), np.minimum(pairs - 11, 0))
