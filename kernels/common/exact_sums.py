"""Sums of integer products through BLAS, in a float type that is wide enough to be exact.

A float holds every integer up to 2**24 (float32) or 2**53 (float64). In whatever order BLAS adds,
no partial sum exceeds max|x| * sum|w|, so below that bound nothing is ever rounded.
"""

from __future__ import annotations

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from luci_interp.core import Array, DataType


def largest_step(element_type: DataType, zero_point: ArrayLike) -> int:
    """The most that a code of this type can differ from a zero point."""
    ends = np.subtract.outer(element_type.integer_range, zero_point, dtype=np.int64)
    return int(np.abs(ends).max(initial=0))


def steps(codes: Array, zero_point: ArrayLike, dtype: DTypeLike) -> Array:
    """codes - zero_point, as a fresh array of the type in which the products are summed."""
    result = codes.astype(dtype)
    offset = np.asarray(zero_point, dtype)
    if offset.ndim or offset:
        result -= offset
    return result


def weight_steps(codes: Array, zero_point: ArrayLike, channel_axis: int, largest_x: int) -> Array:
    """The weights' steps, in the narrowest type that keeps each channel's sum exact."""
    weights = steps(codes, zero_point, np.float32)
    others = tuple(axis for axis in range(codes.ndim) if axis != channel_axis % codes.ndim)
    bound = largest_x * float(np.abs(weights).sum(others, np.float64).max(initial=0))
    if bound < 2**24:
        return weights
    return steps(codes, zero_point, np.float64 if bound < 2**53 else np.int64)


def as_integers(sums: Array, dtype: DTypeLike) -> Array:
    """Exact sums in an accumulator of this type, which wraps as in C."""
    if sums.dtype == np.float64:
        sums = sums.astype(np.int64)
    return sums.astype(dtype, order="C", copy=False)
