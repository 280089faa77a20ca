"""Measuring in blocks gives what the formulas give on the whole."""

import numpy as np
import pytest

from luci_interp.core import DataType
from luci_interp.golden.numerics.blocks import blocks_of
from luci_interp.golden.numerics.measure import measure
from luci_interp.golden.numerics.tolerance import Tolerance
from luci_interp.golden.numerics.values import slice_maxima

SHAPES = [(), (0, 70_000), (100_001,), (3, 5, 9_001), (2, 40_000, 1), (7, 1, 33, 333)]


@pytest.mark.parametrize("shape", SHAPES)
def test_blocks_cover_each_element_once_in_order(shape):
    array = np.arange(np.prod(shape, dtype=int)).reshape(shape)
    parts = [array[block] for block in blocks_of(shape)]
    assert np.array_equal(np.concatenate([each.ravel() for each in parts]), array.ravel())
    assert {each.ndim for each in parts} == {len(shape)}


@pytest.mark.parametrize("shape", SHAPES[2:])
def test_figures_are_those_of_the_whole(rng, shape):
    golden = rng.standard_normal(shape, np.float32)
    actual = golden + rng.standard_normal(shape, np.float32) / 100
    golden.flat[[5, 70_000]] = actual.flat[[5, 70_000]] = np.nan, np.inf
    tolerance = Tolerance(1e-2, 1e-3, "given")
    found = measure(actual, golden, tolerance, tolerance)
    finite = np.isfinite(golden)
    g, error = np.float64(golden[finite]), np.abs(np.float64(actual[finite]) - golden[finite])
    assert found.excess == pytest.approx((error / (1e-3 + 1e-2 * np.abs(g))).max())
    assert found.sqnr_db == pytest.approx(10 * np.log10((g @ g) / (error @ error)))
    assert (found.max_abs_error, *found.counts) == (error.max(), golden.size, g.size, 0)
    assert found.furthest_row == np.nonzero(finite)[0][error.argmax()]


@pytest.mark.parametrize("axis", range(3))
def test_a_small_slice_keeps_its_own_tolerance_in_any_block(rng, axis):
    golden = rng.uniform(1, 2, (5, 300, 400))
    np.moveaxis(golden, axis, 0)[-1] *= 1e-6
    tolerance = Tolerance.from_noise(golden, golden * 1e-6, DataType.FLOAT32)
    actual = golden.copy()
    actual[-1, -1, -1] += 1e-6
    assert tolerance.atol > 1e-6
    assert measure(actual, golden, tolerance, tolerance).excess > 1
    assert tolerance.excess(actual, golden) == tolerance.ratios(actual, golden).max() > 1


def test_slice_maxima_are_those_over_the_other_axes(rng):
    array = rng.random((4, 1, 3, 5))
    expected = [array.max(axes, keepdims=True) for axes in ((1, 2, 3), (0, 1, 3), (0, 1, 2))]
    for found, right in zip(slice_maxima(array), expected, strict=True):
        np.testing.assert_array_equal(found, right, strict=True)
