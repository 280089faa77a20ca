"""Values of any kind as arrays that can be compared."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from luci_interp.core import Array, DataType, TensorType, Value
from luci_interp.core.data_type import FLOAT8S
from luci_interp.core.tensor_type import format_shape


def is_float(array: Array) -> bool:
    kind = DataType.from_numpy(array.dtype)
    return kind.is_float or kind.is_complex


def as_float64(array: Array) -> Array:
    """Complex numbers get a last axis of two parts."""
    if DataType.from_numpy(array.dtype).is_complex:
        wide = array.astype(np.complex128)
        return np.stack([wide.real, wide.imag], -1)
    return array.astype(np.float64, copy=False)


def real_values(array: Array, declared: TensorType | None) -> Array:
    """What the codes of a quantized tensor stand for; any other tensor as it is."""
    if declared is None or declared.quantization is None:
        return array
    if is_float(array) and DataType.from_numpy(array.dtype) not in FLOAT8S:
        return array
    return declared.quantization.dequantize(array)


def flatten(value: Value) -> tuple[str, Array]:
    """A description of a sequence's, map's or optional's structure, and all its elements."""
    if isinstance(value, np.ndarray):
        return format_shape(value.shape), value
    if value is None:
        return "an empty optional", np.empty(0)
    if isinstance(value, dict):
        keys = sorted(value)
        items: list[Any] = [value[key] for key in keys]
        elements = np.array(items, object if items and isinstance(items[0], str) else np.float32)
        return f"a map of {keys}", elements.ravel()
    parts = [flatten(item) for item in value]
    elements = np.concatenate([part.ravel() for _, part in parts]) if parts else np.empty(0)
    return f"a sequence of ({', '.join(structure for structure, _ in parts)})", elements


def rms(array: Array) -> float:
    """The root mean square of the finite elements."""
    flat = as_float64(np.asarray(array)).ravel()
    with np.errstate(all="ignore"):
        total = float(flat @ flat)
        if not np.isfinite(total):
            flat = flat[np.isfinite(flat)]
            total = float(flat @ flat)
    return float(np.sqrt(total / max(flat.size, 1)))


def as_native_float(array: Array) -> Array:
    """Like `as_float64`, but float32 stays, for what needs no more precision."""
    return array if array.dtype == np.float32 else as_float64(array)


def largest(array: Array) -> float:
    """The greatest finite magnitude."""
    if array.dtype.kind == "f" and array.size:
        plain = max(float(array.max()), -float(array.min()))
        if math.isfinite(plain):
            return abs(plain)
    return float(np.max(np.abs(array), initial=0, where=np.isfinite(array)))


def difference(actual: Array, golden: Array) -> Array:
    """actual - golden. NaN and infinity give 0 if both have them alike, and else infinity."""
    actual, golden = as_native_float(actual), as_native_float(golden)
    with np.errstate(all="ignore"):
        error = np.asarray(np.subtract(actual, golden, dtype=np.float64))
    if not np.isfinite(error).all():
        alike = (actual == golden) | (np.isnan(actual) & np.isnan(golden))
        error = np.where(np.isfinite(error), error, np.where(alike, 0, np.inf))
    return error


def relative_error(actual: Array, golden: Array) -> float:
    error = difference(actual, golden)
    if not np.isfinite(error).all():
        return float("inf")
    return rms(error) / (rms(golden) or 1)


def slice_maxima(magnitude: Array) -> list[Array]:
    """For each axis whose slices have several elements: their maxima, shaped to broadcast."""
    found, rest = [], magnitude
    for axis, size in enumerate(magnitude.shape):
        if 1 < size < magnitude.size:
            later = tuple(range(axis + 1, magnitude.ndim))
            found.append(rest.max(later, keepdims=True))
            # The later axes need only what is left without this one.
            rest = rest.max(axis, keepdims=True)
    return found


def are_equal(first: Sequence[Value], second: Sequence[Value]) -> bool:
    return all(np.array_equal(flatten(a)[1], flatten(b)[1]) for a, b in zip(first, second))
