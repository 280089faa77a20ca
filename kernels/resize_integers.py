"""Bilinear resizing of integers, where each runtime's order of rounding shows in the result."""

from collections.abc import Sequence

import numpy as np

from luci_interp.core import Array
from luci_interp.kernels.fixed_point import rounding_shift_right
from luci_interp.kernels.resampling import Coordinates, Stretch, Taps, along

_FRACTION_BITS = 10
_ONE = 1 << _FRACTION_BITS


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


def onnxruntime_truncated(
    x: Array, stretches: Sequence[Stretch], coordinates: Coordinates
) -> Array:
    """Each corner has one float32 weight, and the sum is cut toward zero."""
    corners = [(x.astype(np.float32), np.ones((), np.float32))]
    for stretch in reversed(stretches):
        positions = stretch.positions(coordinates, np.float32, like_tflite=False)
        positions = np.clip(positions, 0, stretch.size - 1)
        below = np.floor(positions)
        is_last = below == stretch.size - 1
        weights = np.where(is_last, 0.5, [below + 1 - positions, positions - below])
        corners = [
            (corner.take(cells, stretch.axis), weight * along(share, stretch.axis, x.ndim))
            for cells, share in zip(stretch.clamp(np.stack([below, below + 1])), weights)
            for corner, weight in corners
        ]
    return np.asarray(np.trunc(sum(corner * weight for corner, weight in corners)))
