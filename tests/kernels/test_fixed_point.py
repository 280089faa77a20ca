"""Each primitive against its definition in Python's exact arithmetic."""

import math
from fractions import Fraction

import numpy as np
from hypothesis import example, given
from hypothesis import strategies as st

from luci_interp.kernels import fixed_point

int32s = st.integers(-(2**31), 2**31 - 1)
reals = st.floats(2.0**-40, 100)


def half_away(x):
    return int(math.copysign(1, x)) * math.floor(abs(x) + Fraction(1, 2))


def exact_multiplier(real):
    fraction, exponent = math.frexp(real)
    mantissa = half_away(Fraction(fraction) * 2**31)
    if mantissa == 2**31:
        mantissa, exponent = 2**30, exponent + 1
    return (0, 0) if exponent < -31 else (mantissa, exponent)


@given(st.floats(-1e9, 1e9, width=32))
@example(float(np.nextafter(np.float32(0.5), np.float32(0))))
@example(-2.5)
def test_round_half_away(x):
    assert fixed_point.round_half_away(np.float32(x)) == half_away(Fraction(x))


@given(reals)
@example(1 - 2.0**-40)
@example(0.0)
def test_quantize_multiplier(real):
    assert fixed_point.quantize_multiplier(real) == exact_multiplier(real)


@given(int32s, int32s)
@example(-(2**31), -(2**31))
@example(-1, 2**30)
def test_doubling_high_multiply(a, b):
    assert fixed_point.doubling_high_multiply(a, b) == min((a * b + 2**30) // 2**31, 2**31 - 1)


@given(int32s, st.integers(0, 31))
@example(-3, 1)
@example(-1, 0)
def test_rounding_shift_right(x, bits):
    assert fixed_point.rounding_shift_right(x, bits) == half_away(Fraction(x, 2**bits))


@given(st.integers(-(2**23), 2**23), reals)
def test_multiply(x, real):
    mantissa, exponent = exact_multiplier(real)
    high = (x * 2 ** max(exponent, 0) * mantissa + 2**30) // 2**31
    expected = half_away(Fraction(high, 2 ** max(-exponent, 0)))
    assert fixed_point.multiply(x, fixed_point.quantize_multiplier(real)) == expected


@given(st.integers(-(2**47) + 1, 2**47 - 1), reals)
def test_multiply_wide(x, real):
    mantissa, exponent = exact_multiplier(real)
    narrow = min((mantissa + 2**15) // 2**16, 32767)
    expected = (x * narrow + 2 ** (14 - exponent)) // 2 ** (15 - exponent)
    assert fixed_point.multiply_wide(x, fixed_point.quantize_multiplier(real)) == expected
