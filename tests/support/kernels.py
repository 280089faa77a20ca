"""Run a kernel alone, and compare results."""

import numpy as np

from luci_interp import DataType, Tensor


def run_kernel(kernel, *inputs, params=None, outputs=None, context=None):
    """The first result. Inputs are arrays, tensors or None; `outputs` lists declared types."""
    operands = [x if x is None or isinstance(x, Tensor) else Tensor.from_array(x) for x in inputs]
    declared = outputs or [None] * max(1, kernel.gives.required)
    results = [Tensor(f"y{at}", kind) for at, kind in enumerate(declared)]
    instance = kernel(operands, results, params, context)
    with np.errstate(all="ignore"):
        instance.configure()
        instance.execute()
    return results[0].value


def assert_agrees(actual, expected, rtol=1e-4, floor=1e-5):
    """Integers exactly; floats within `rtol`, plus `floor` of the tensor's largest value."""
    if not isinstance(expected, np.ndarray):
        assert type(actual) is type(expected)
        if isinstance(expected, list):
            for ours, theirs in zip(actual, expected, strict=True):
                assert_agrees(ours, theirs, rtol, floor)
        elif expected is not None:
            assert actual.keys() == expected.keys()
            for key, value in expected.items():
                assert_agrees(np.asarray(float(actual[key])), np.asarray(float(value)), rtol, floor)
        return
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
    kind = DataType.from_numpy(expected.dtype)
    if not (kind.is_float or kind.is_complex):
        np.testing.assert_array_equal(actual, expected)
        return
    wide = np.complex128 if kind.is_complex else np.float64
    actual, expected = actual.astype(wide), expected.astype(wide)
    largest = np.abs(expected[np.isfinite(expected)]).max(initial=0)
    np.testing.assert_allclose(actual, expected, rtol=rtol, atol=floor * largest)


def random_array(rng, shape, dtype=np.float32):
    """Normal floats, or integers over the type's range, at most 16 bits of it."""
    kind = DataType.from_numpy(dtype)
    if kind is DataType.BOOL:
        return np.asarray(rng.random(shape) < 0.5)
    if kind.is_integer:
        low, high = kind.integer_range
        return rng.integers(max(low, -32768), min(high, 32767), shape, endpoint=True).astype(dtype)
    return np.asarray(rng.standard_normal(shape)).astype(dtype)
