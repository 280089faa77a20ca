"""Each primitive against its definition in Python's exact arithmetic."""

import math
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from luci_interp.kernels.common import fixed_point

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


@given(st.integers(0, 2**53))
def test_bit_length(x):
    assert fixed_point.bit_length(x) == x.bit_length()


@given(int32s, st.integers(0, 31))
def test_saturating_shift_left(x, bits):
    assert fixed_point.saturating_shift_left(x, bits) == max(-(2**31), min(x << bits, 2**31 - 1))


@given(st.integers(-(2**15), 2**15 - 1), st.integers(-(2**15), 2**15 - 1))
@example(-(2**15), -(2**15))
def test_doubling_high_multiply_of_16_bits(a, b):
    expected = min((a * b + 2**14) // 2**15, 2**15 - 1)
    assert fixed_point.doubling_high_multiply(a, b, 16) == expected


# The rest approximate, so each has a bound here. The kernels' tests hold their last bits to LiteRT.


@given(st.integers(1, 2**31 - 1), st.integers(0, 31))
def test_reciprocal(x, integer_bits):
    fraction, shift = map(int, fixed_point.reciprocal(x, integer_bits))
    product = (
        Fraction(fraction, 2**31) / Fraction(2) ** shift * Fraction(x, 2 ** (31 - integer_bits))
    )
    assert abs(product - 1) < Fraction(1, 2**27)


@given(st.integers(1, 2**31 - 1))
@example(2)
@example(2**29)
def test_inverse_sqrt_multiplier(x):
    mantissa, exponent = map(int, fixed_point.inverse_sqrt_multiplier(x))
    assert abs(Fraction(mantissa, 2 ** (31 - exponent)) ** 2 * x - 1) < 1e-3


@given(st.integers(2**19, 2**31 - 1))
def test_log(x):
    assert abs(fixed_point.log(x, 12, 5) / 2**26 - math.log(x / 2**19)) < 1e-6


@pytest.mark.parametrize(("width", "bound"), [(16, 6e-4), (32, 3e-7)])
@pytest.mark.parametrize("integer_bits", range(7))
def test_exp_logistic_and_tanh(rng, width, bound, integer_bits):
    one = 2 ** (width - 1)
    x = np.append(rng.integers(-one, one, 2000), [-one, -1, 0, 1, one - 1])
    real = x / one * 2**integer_bits
    for ours, exact in [
        (fixed_point.exp_of_negative(-abs(x), integer_bits, width), np.exp(-abs(real))),
        (fixed_point.logistic(x, integer_bits, width), 1 / (1 + np.exp(-real))),
        (fixed_point.tanh(x, integer_bits, width), np.tanh(real)),
    ]:
        np.testing.assert_allclose(ours / one, exact, rtol=0, atol=bound)
