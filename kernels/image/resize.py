"""Resizing by interpolation: ONNX's Resize and Upsample, and both of circle's operators."""

import math
from dataclasses import dataclass
from enum import StrEnum

import numpy as np

from luci_interp.core import Arity, Array, Kernel, Shape, Tensor, Trait, check
from luci_interp.core.data_type import ANY_TYPE, FLOATS, NUMBERS
from luci_interp.core.domains import ResultShape
from luci_interp.kernels.common.fixed_point import round_half_away, saturate
from luci_interp.kernels.common.operands import (
    check_shape,
    read_shape,
    resolve_axes,
    warn_if_luci,
    warn_if_rescaled,
    widen,
)
from luci_interp.kernels.image import resize_integers
from luci_interp.kernels.image.resampling import (
    Coordinates,
    Interpolation,
    NearestRounding,
    Stretch,
    Taps,
    along,
    cubic_taps,
    linear_taps,
)

_ONNXRUNTIME_TIE_SLACK = 1e-6
_WITHOUT_CENTERS = {
    Coordinates.TF_HALF_PIXEL_FOR_NN: Coordinates.ASYMMETRIC,
    Coordinates.HALF_PIXEL_ALIGN_CORNERS: Coordinates.ALIGN_CORNERS,
}


class AspectRatio(StrEnum):
    """Whether the sizes are exact, or bound an image that keeps its proportions."""

    STRETCH = "stretch"
    NOT_LARGER = "not_larger"
    NOT_SMALLER = "not_smaller"


@dataclass(frozen=True)
class ResizeParams:
    mode: Interpolation = Interpolation.NEAREST
    coordinates: Coordinates = Coordinates.HALF_PIXEL
    nearest_rounding: NearestRounding = NearestRounding.ROUND_PREFER_FLOOR
    # Those that the region, scales and sizes are for. None means all.
    axes: tuple[int, ...] | None = None
    aspect_ratio: AspectRatio = AspectRatio.STRETCH
    antialias: bool = False
    cubic_coefficient: float = -0.75
    # Drop taps outside the input, instead of repeating its edge.
    exclude_outside: bool = False
    # For positions that a crop puts outside the input.
    extrapolation_value: float = 0
    # Round positions and integer results as TFLite does, not as onnxruntime does.
    like_tflite: bool = False
    # Round sizes and nearest cells as PyTorch does.
    like_torch: bool = False


class Resize(Kernel[ResizeParams]):
    """Takes the data, a region to crop to, and either scales or sizes."""

    takes = Arity(1, optional=3)
    traits = Trait.RESAMPLES
    domains = {3: ResultShape(like=0)}

    def configure(self) -> None:
        x, region, scales, sizes = self.inputs
        params = self.params
        self.check_type(x, ANY_TYPE if params.mode is Interpolation.NEAREST else NUMBERS)
        axes = resolve_axes(range(x.rank) if params.axes is None else params.axes, x.rank)
        check(_is_given(scales) != _is_given(sizes), "needs either scales or sizes, and not both")
        stretches = self._by_scales(axes) if _is_given(scales) else self._by_sizes(axes)
        if params.coordinates is Coordinates.TF_CROP_AND_RESIZE and _is_given(region):
            check_shape(region, (2 * len(axes),), "the region")
            bounds = region.data.astype(np.float64).reshape(2, -1).T
            check(np.isfinite(bounds).all(), "the region must be finite")
            stretches = [s._replace(region=tuple(b.tolist())) for s, b in zip(stretches, bounds)]
        shape = list(x.shape)
        for stretch in stretches:
            check(stretch.size or not stretch.outputs, f"empty axis {stretch.axis} cannot grow")
            shape[stretch.axis] = stretch.outputs
        self.stretches = sorted(s for s in stretches if not s.is_identity(params.coordinates))
        self.output.resize(shape, like=x)
        warn_if_rescaled(self, x, self.output)

    def _by_scales(self, axes: Shape) -> list[Stretch]:
        x, _, scales, _ = self.inputs
        self.check_type(scales, FLOATS, "scales")
        check_shape(scales, (len(axes),), "the scales")
        # Shapes must not change with the precision, so they are always found in one type.
        real = np.float64 if self.params.like_torch else np.float32
        factors: Array = scales.data.astype(real)
        lengths = factors * np.array([x.shape[axis] for axis in axes], real)
        is_valid = (factors > 0) & np.isfinite(lengths)
        check(is_valid.all(), f"the scales {factors.tolist()} must be positive and finite")
        return [
            Stretch(axis, x.shape[axis], int(length), scale)
            for axis, scale, length in zip(axes, factors.tolist(), lengths.tolist())
        ]

    def _by_sizes(self, axes: Shape) -> list[Stretch]:
        x, _, _, sizes = self.inputs
        check_shape(sizes, (len(axes),), "the sizes")
        stretches = [
            Stretch(axis, x.shape[axis], size, size / max(x.shape[axis], 1))
            for axis, size in zip(axes, read_shape(sizes))
        ]
        if self.params.aspect_ratio is AspectRatio.STRETCH:
            return stretches
        choose = min if self.params.aspect_ratio is AspectRatio.NOT_LARGER else max
        scale = choose(stretch.scale for stretch in stretches)
        return [s._replace(outputs=int(scale * s.size + 0.5), scale=scale) for s in stretches]

    def execute(self) -> None:
        x, y = self.inputs[0].data, self.output
        if not y.size:
            y.write(np.empty(y.shape, y.dtype))
        elif self.params.mode is Interpolation.NEAREST:
            for stretch in self._cheapest_first():
                x = x.take(self._nearest_cells(stretch), stretch.axis)
            y.write(self._extrapolate(x))
        elif y.element_type.is_float:
            y.write_rounded(self._extrapolate(self._interpolate(widen(x))))
        else:
            y.write(saturate(self._extrapolate(self._interpolate_integers(x)), y.element_type))

    def _cheapest_first(self) -> list[Stretch]:
        """Shrink before growing; and inner axes, the slow ones to gather, while they are few."""
        return sorted(self.stretches, key=lambda s: (s.outputs > s.size, -s.axis))

    def _positions(self, stretch: Stretch, is_double: bool = False) -> Array:
        real = np.float64 if is_double else np.float32
        return stretch.positions(self.params.coordinates, real, self.params.like_tflite)

    def _nearest_cells(self, stretch: Stretch) -> Array:
        params = self.params
        if params.like_torch:
            steps = np.arange(stretch.outputs, dtype=np.float32) * np.float32(1 / stretch.scale)
            return stretch.clamp(np.floor(steps))
        slack = 0 if params.like_tflite else _ONNXRUNTIME_TIE_SLACK
        cells = stretch.nearest(self._positions(stretch), params.nearest_rounding, slack)
        if not (params.like_tflite and self.context.arithmetic.fixed_point_nearest):
            return cells
        if params.coordinates is Coordinates.ASYMMETRIC and self.output.dtype == np.uint8:
            step = (stretch.size << 16) // stretch.outputs + 1
            return stretch.clamp(np.arange(stretch.outputs) * step >> 16)
        if without_centers := _WITHOUT_CENTERS.get(params.coordinates):
            in_luci = stretch.positions(without_centers, np.float32, like_tflite=True)
            if (stretch.nearest(in_luci, params.nearest_rounding) != cells).any():
                warn_if_luci(self, "ignores half_pixel_centers")
        return cells

    def _interpolate(self, x: Array) -> Array:
        for stretch in self._cheapest_first():
            x = self._taps(stretch, x.dtype == np.float64).blend(x, stretch.axis)
        return x

    def _taps(self, stretch: Stretch, is_double: bool) -> Taps:
        params, positions = self.params, self._positions(stretch, is_double)
        width = max(1, 1 / stretch.scale) if params.antialias else 1
        self.context.limits.check_bytes(4 * math.ceil(width) * positions.nbytes, "the filter")
        if params.mode is Interpolation.LINEAR:
            cells, weights = linear_taps(positions, width)
        else:
            cells, weights = cubic_taps(positions, params.cubic_coefficient, width)
        if params.exclude_outside:
            weights = weights * ((cells >= 0) & (cells < stretch.size))
        if params.exclude_outside or params.antialias:
            totals = weights.sum(0)
            weights = weights / np.where(totals == 0, 1, totals)
        return Taps(stretch.clamp(cells), weights)

    def _interpolate_integers(self, x: Array) -> Array:
        params = self.params
        if params.antialias and x.itemsize == 1:
            for stretch in reversed(self.stretches):
                x = resize_integers.filter_bytes(x, self._taps(stretch, False), stretch.axis)
            return x
        if params.mode is Interpolation.CUBIC or params.antialias or x.itemsize > 4:
            return round_half_away(self._interpolate(x.astype(np.float64)))
        corners = 2 ** len(self.stretches)
        self.context.limits.check_bytes(4 * corners * self.output.size, "the corners")
        if not params.like_tflite:
            return resize_integers.onnxruntime_linear(x, self.stretches, params.coordinates)
        if x.dtype == np.uint8:
            return resize_integers.tflite_unsigned(x, self.stretches, params.coordinates)
        return resize_integers.tflite_signed(x, self.stretches, params.coordinates)

    def _extrapolate(self, y: Array) -> Array:
        if self.params.coordinates is Coordinates.TF_CROP_AND_RESIZE:
            filler = np.array(self.params.extrapolation_value).astype(y.dtype)
            for stretch in self.stretches:
                positions = self._positions(stretch)
                is_outside = (positions < 0) | (positions > stretch.size - 1)
                y = np.where(along(is_outside, stretch.axis, y.ndim), filler, y)
        return y


def _is_given(operand: Tensor) -> bool:
    """Opset 11 cannot omit an operand, and passes an empty one instead."""
    return not operand.is_omitted and operand.size > 0
