"""The fast forms of requantization give the bits of the plain one."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from luci_interp.kernels.common import fixed_point
from luci_interp.kernels.common.rescaling import ByteShortcut, TwoRoundings

INT32 = st.integers(-(2**31), 2**31 - 1)
# Round fractions make exact ties common.
FRACTIONS = st.sampled_from([0.5, 0.625, 0.75]) | st.floats(0.5, 1, exclude_max=True)


@given(st.lists(INT32 | st.integers(-99, 99), min_size=1), FRACTIONS, st.integers(-33, 3))
def test_two_roundings_in_one_shift(sums, fraction, exponent):
    rescale, sums = TwoRoundings(np.ldexp([fraction], exponent)), np.array(sums, np.int32)
    np.testing.assert_array_equal(rescale(sums), fixed_point.multiply(sums, rescale.multiplier))


@pytest.mark.parametrize("clamp", [(-128, 127), (-127, 127), (5, 90), (0, 255)])
def test_the_byte_shortcut_around_every_step(rng, clamp):
    zero_point, taken = 5, 0
    for exponent in range(-33, 1):
        real = np.ldexp([0.5, 0.75, *rng.uniform(0.5, 1, 6)], exponent)
        bias = (rng.uniform(-99, 99, 8) / real).clip(-(2**30), 2**30).astype(np.int32)
        shortcut = ByteShortcut(real, bias, zero_point, *clamp)
        if not shortcut.is_exact():
            continue
        taken += 1
        ties = np.rint((np.arange(-260, 260)[:, None] + 0.5) / real) - bias
        sums = np.concatenate([ties + step for step in range(-3, 4)]).clip(-(2**24), 2**24)
        steps = fixed_point.multiply(sums.astype(int) + bias, fixed_point.quantize_multiplier(real))
        expected = np.clip(steps + zero_point, *clamp).astype(np.uint8)
        np.testing.assert_array_equal(shortcut(sums.astype(np.float32)), expected)
    assert taken > 30


@pytest.mark.parametrize(("real", "bias"), [(1.5, 0), (0.001, 2**31 - 1)])
def test_the_byte_shortcut_declines_sums_that_may_wrap(real, bias):
    assert not ByteShortcut(np.array([real]), np.int32([bias]), 0, -128, 127).is_exact()
