"""Where each cell of a resized axis comes from, and with what weights."""

from __future__ import annotations

import math
from collections.abc import Callable
from enum import StrEnum
from typing import Any, NamedTuple

import numpy as np

from luci_interp.core import Array


class Interpolation(StrEnum):
    NEAREST = "nearest"
    LINEAR = "linear"
    CUBIC = "cubic"


class Coordinates(StrEnum):
    """Where output cell i lies in the input, for a scale s from n cells to m."""

    HALF_PIXEL = "half_pixel"  # (i + ½) / s - ½
    ASYMMETRIC = "asymmetric"  # i / s
    ALIGN_CORNERS = "align_corners"  # i (n - 1) / (m - 1)
    TF_HALF_PIXEL_FOR_NN = "tf_half_pixel_for_nn"  # (i + ½) / s
    PYTORCH_HALF_PIXEL = "pytorch_half_pixel"  # half_pixel, but 0 if m = 1
    HALF_PIXEL_SYMMETRIC = "half_pixel_symmetric"  # half_pixel, centred if n s is not whole
    TF_CROP_AND_RESIZE = "tf_crop_and_resize"  # align_corners within a region
    HALF_PIXEL_ALIGN_CORNERS = "half_pixel_align_corners"  # (i + ½) (n - 1) / (m - 1)


class NearestRounding(StrEnum):
    ROUND_PREFER_FLOOR = "round_prefer_floor"
    ROUND_PREFER_CEIL = "round_prefer_ceil"
    FLOOR = "floor"
    CEIL = "ceil"
    # Before opset 11.
    CEIL_IF_SHRINKING = "ceil_if_shrinking"


_FROM_CORNERS = (Coordinates.ALIGN_CORNERS, Coordinates.HALF_PIXEL_ALIGN_CORNERS)
_CENTRED = (
    Coordinates.HALF_PIXEL,
    Coordinates.PYTORCH_HALF_PIXEL,
    Coordinates.HALF_PIXEL_SYMMETRIC,
)
_HALF_A_CELL_ON = (
    *_CENTRED,
    Coordinates.TF_HALF_PIXEL_FOR_NN,
    Coordinates.HALF_PIXEL_ALIGN_CORNERS,
)


class Stretch(NamedTuple):
    """How one axis changes."""

    axis: int
    size: int
    outputs: int
    scale: float
    # The part to crop to, as fractions of the axis.
    region: tuple[float, float] = (0, 1)

    def is_identity(self, coordinates: Coordinates) -> bool:
        keeps_size = self.scale == 1 and self.size == self.outputs and self.region == (0, 1)
        return keeps_size and coordinates is not Coordinates.HALF_PIXEL_ALIGN_CORNERS

    def ratio(self, coordinates: Coordinates) -> tuple[int, int]:
        """The input cells that match so many output cells."""
        if coordinates in _FROM_CORNERS and self.outputs > 1:
            return self.size - 1, self.outputs - 1
        return self.size, self.outputs

    def positions(
        self, coordinates: Coordinates, real: type[np.floating[Any]], like_tflite: bool
    ) -> Array:
        """Each step rounds to `real`, since the last bit decides between two nearest cells."""
        cells = np.arange(self.outputs, dtype=real)
        if coordinates is Coordinates.TF_CROP_AND_RESIZE:
            return self._cropped(cells)
        if coordinates is Coordinates.PYTORCH_HALF_PIXEL and self.outputs == 1:
            return cells
        if coordinates in _HALF_A_CELL_ON:
            cells += 0.5
        if coordinates is Coordinates.HALF_PIXEL_SYMMETRIC:
            scale = real(self.scale)
            offset = self.size / 2 * (1 - self.outputs / (scale * self.size))
            return np.asarray(offset + cells.astype(np.float64) / scale - 0.5, real)
        if like_tflite:
            source, target = self.ratio(coordinates)
            cells *= real(source) / real(target)
        elif coordinates not in _FROM_CORNERS:
            cells /= real(self.scale)
        elif self.outputs > 1:
            cells = cells * real(self.size - 1) / real(self.outputs - 1)
        return cells - 0.5 if coordinates in _CENTRED else cells

    def _cropped(self, cells: Array) -> Array:
        start, end = np.array(self.region, cells.dtype)
        last = self.size - 1
        if self.outputs == 1:
            return np.asarray(cells + (start + end) / 2 * last)
        return np.asarray(start * last + cells * (end - start) * last / (self.outputs - 1))

    def clamp(self, cells: Array) -> Array:
        return np.asarray(np.clip(cells, 0, self.size - 1).astype(np.intp))

    def nearest(self, positions: Array, rounding: NearestRounding, slack: float = 0) -> Array:
        """A position within `slack` of the middle between two cells is a tie."""
        below = np.floor(positions)
        fraction = positions - below
        goes_up = {
            NearestRounding.ROUND_PREFER_FLOOR: fraction > 0.5 + slack,
            NearestRounding.ROUND_PREFER_CEIL: fraction >= 0.5 - slack,
            NearestRounding.FLOOR: False,
            NearestRounding.CEIL: fraction > 0,
            NearestRounding.CEIL_IF_SHRINKING: (fraction > 0) & (self.scale < 1),
        }
        return self.clamp(below + goes_up[rounding])


class Taps(NamedTuple):
    """The cells that make each position, and their weights. The first axis counts the taps."""

    cells: Array
    weights: Array

    def blend(self, x: Array, axis: int) -> Array:
        """Resample one axis. The cells must be integers within it."""

        def term(tap: int) -> Array:
            values: Array = x.take(self.cells[tap], axis)
            values *= along(self.weights[tap], axis, x.ndim)
            return values

        total = term(0)
        for tap in range(1, len(self.cells)):
            total += term(tap)
        return total


def along(vector: Array, axis: int, rank: int) -> Array:
    """A vector, shaped to broadcast along this axis."""
    return vector.reshape(-1, *[1] * (rank - axis - 1))


def linear_taps(positions: Array, width: float = 1) -> Taps:
    """A `width` above 1 stretches the filter, against aliasing."""
    return _filter_taps(positions, 1, width, lambda distance: np.maximum(1 - distance, 0))


def cubic_taps(positions: Array, a: float = -0.75, width: float = 1) -> Taps:
    """Keys's cubic convolution, whose slope at a distance of 1 is `a`."""

    def weigh(d: Array) -> Array:
        near = (d - 1) * ((a + 2) * d * d - d - 1)
        far = a * (d - 1) * (d - 2) ** 2
        return np.where(d <= 1, near, np.where(d < 2, far, 0))

    return _filter_taps(positions, 2, width, weigh)


def _filter_taps(
    positions: Array, radius: int, width: float, weigh: Callable[[Array], Array]
) -> Taps:
    reach = math.ceil(radius * width)
    offsets = np.arange(1 - reach, reach + 1, dtype=positions.dtype)
    cells = np.add.outer(offsets, np.floor(positions))
    return Taps(cells, weigh(np.abs(cells - positions) / width))
