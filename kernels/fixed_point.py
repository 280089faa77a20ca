"""The integer primitives of TFLite's and luci's quantized kernels. They live here alone.

Arguments are integers or integer arrays that broadcast together; results are int64 arrays.
"""

from __future__ import annotations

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


def doubling_high_multiply(a: ArrayLike, b: ArrayLike) -> Array:
    """a * b / 2**31 for int32 values, ties upward, saturating."""
    product = np.multiply(a, b, dtype=np.int64)
    return np.asarray(np.minimum((product + (1 << 30)) >> 31, INT32_MAX))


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
