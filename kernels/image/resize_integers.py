"""Interpolating integers, where each runtime's order of rounding shows in the result."""

from collections.abc import Sequence

import numpy as np

from luci_interp.core import Array, DataType
from luci_interp.kernels.common.fixed_point import round_half_away, rounding_shift_right, saturate
from luci_interp.kernels.image.resampling import Coordinates, Stretch, Taps, along

_FRACTION_BITS = 10
_ONE = 1 << _FRACTION_BITS
_FILTER_BITS = 22


def tflite_signed(x: Array, stretches: Sequence[Stretch], coordinates: Coordinates) -> Array:
    """Positions and weights are fixed-point numbers."""
    x = x.astype(np.int64)
    for stretch in stretches:
        source, target = stretch.ratio(coordinates)
        step = (source * _ONE + target // 2) // target
        positions = np.arange(stretch.outputs) * step
        if coordinates is Coordinates.HALF_PIXEL:
            positions += (step // 2) - _ONE // 2
        below, fraction = np.divmod(positions, _ONE)
        cells = stretch.clamp(np.stack([below, below + 1]))
        x = Taps(cells, np.stack([_ONE - fraction, fraction])).blend(x, stretch.axis)
    return rounding_shift_right(x, _FRACTION_BITS * len(stretches))


def tflite_unsigned(x: Array, stretches: Sequence[Stretch], coordinates: Coordinates) -> Array:
    """Corners are weighed in float32, one axis after the other, and the sum is rounded."""
    corners = [x.astype(np.float32)]
    for stretch in stretches:
        positions = stretch.positions(coordinates, np.float32, like_tflite=True)
        below, above = stretch.clamp(np.floor(positions)), stretch.clamp(np.ceil(positions))
        fraction = along(positions - below.astype(np.float32), stretch.axis, x.ndim)
        corners = [
            corner.take(cells, stretch.axis) * weight
            for cells, weight in ((below, 1 - fraction), (above, fraction))
            for corner in corners
        ]
    return np.asarray(np.floor(sum(corners) + 0.5))


def onnxruntime_linear(x: Array, stretches: Sequence[Stretch], coordinates: Coordinates) -> Array:
    """Each corner has one weight, and the sum is cut toward zero.

    Bytes with their channels last have fixed-point positions.
    """
    by_axis = {stretch.axis: stretch for stretch in stretches}
    is_channels_last = x.ndim == 4 and 1 in by_axis
    is_fixed_point = is_channels_last and x.itemsize == 1
    # Both of an image's axes count, since even one that keeps its size adds a rounding.
    for axis in (1, 2) if is_channels_last else range(x.ndim)[-2:]:
        by_axis.setdefault(axis, Stretch(axis, x.shape[axis], x.shape[axis], 1))
    real = np.float64 if is_fixed_point else np.float32
    corners = [(x.astype(real), np.ones((), real))]
    for axis, stretch in sorted(by_axis.items(), reverse=True):
        own = Coordinates.ASYMMETRIC if stretch.is_identity(coordinates) else coordinates
        positions = stretch.positions(own, np.float32, like_tflite=False).clip(0, stretch.size - 1)
        if is_fixed_point:
            positions = np.floor(positions * _ONE) / _ONE
        below = np.floor(positions)
        is_last = below == stretch.size - 1
        shares = np.where(is_last, 0.5, [below + 1 - positions, positions - below])
        corners = [
            (corner.take(cells, axis), weight * along(share, axis, x.ndim))
            for cells, share in zip(stretch.clamp(np.stack([below, below + 1])), shares)
            for corner, weight in corners
        ]
    return np.asarray(np.trunc(sum(corner * weight for corner, weight in corners)))


def filter_bytes(x: Array, taps: Taps, axis: int) -> Array:
    """One pass of antialiasing as in Pillow and onnxruntime: fixed-point weights, bytes again."""
    weights = round_half_away(taps.weights * (1 << _FILTER_BITS)).astype(np.int64)
    total = Taps(taps.cells, weights).blend(x.astype(np.int64), axis)
    rounded = (total + (1 << _FILTER_BITS - 1)) >> _FILTER_BITS
    return saturate(rounded, DataType.from_numpy(x.dtype))
