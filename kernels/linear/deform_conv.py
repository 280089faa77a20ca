"""A convolution whose taps are moved by learned offsets."""

from __future__ import annotations

import itertools
import math
from dataclasses import dataclass

import numpy as np

from luci_interp.core import Arity, Array, Shape, check
from luci_interp.core.data_type import FLOATS
from luci_interp.kernels.common.layout import Layout
from luci_interp.kernels.common.operands import check_same_type, check_shape, widen
from luci_interp.kernels.common.window import output_sizes
from luci_interp.kernels.linear.convolution import Convolving, ConvParams


@dataclass(frozen=True)
class DeformConvParams(ConvParams):
    # The channels split into this many groups, each with offsets of its own.
    offset_groups: int = 1


class DeformConv(Convolving[DeformConvParams]):
    """Each tap reads the image at its place plus an offset, interpolated, and times a mask."""

    takes = Arity(3, 2)
    types = FLOATS
    bias_input = 3

    def check_shapes(self) -> Shape:
        x, weights, offsets, _, mask = self.inputs
        check(self.params.layout == Layout.CHANNELS_FIRST, "the channels must come first")
        shape = super().check_shapes()
        check_same_type(x, offsets, mask)
        groups = self.params.offset_groups
        check(
            groups > 0 and x.shape[1] % groups == 0,
            f"{x.shape[1]} channels do not split into {groups} offset groups",
        )
        taps = groups * math.prod(weights.shape[2:])
        check_shape(offsets, (shape[0], taps * len(self.slides), *shape[2:]), "the offsets")
        if not mask.is_omitted:
            check_shape(mask, (shape[0], taps, *shape[2:]), "the mask")
        return shape

    def sum_products(self, x: Array, weights: Array) -> Array:
        y = np.zeros(self.output.shape, x.dtype)
        if y.size == 0 or x.size == 0:
            return y
        _, _, offset_tensor, _, mask = self.inputs
        batch, outputs = len(x), output_sizes(self.slides)
        groups, kernel = x.shape[1] // weights.shape[1], weights.shape[2:]
        by_tap = (batch, self.params.offset_groups, *kernel)
        offsets = widen(offset_tensor.data).reshape(*by_tap, len(kernel), *outputs)
        masks = None if mask.is_omitted else widen(mask.data).reshape(*by_tap, 1, -1)
        for tap in np.ndindex(kernel):
            at = (slice(None), slice(None), *tap)
            grid = np.ix_(*(slide.cells()[:, t] for slide, t in zip(self.slides, tap)))
            places = [
                offsets[(*at, axis)] + cells.astype(x.dtype) for axis, cells in enumerate(grid)
            ]
            samples = _interpolate(x, [place.reshape(*by_tap[:2], 1, -1) for place in places])
            if masks is not None:
                samples *= masks[at]
            matrices = np.ascontiguousarray(weights[at]).reshape(groups, -1, weights.shape[1])
            y += (matrices @ samples.reshape(batch, groups, weights.shape[1], -1)).reshape(y.shape)
        return y


def _interpolate(x: Array, places: list[Array]) -> Array:
    """Read x at each axis's places [batch, offset group, 1, output]. Outside, it is zero."""
    sizes = x.shape[2:]
    pixels = x.reshape(*places[0].shape[:2], -1, math.prod(sizes))
    samples = np.zeros((*pixels.shape[:3], places[0].shape[3]), x.dtype)
    for corner in itertools.product((0, 1), repeat=len(sizes)):
        index = np.zeros(places[0].shape, np.int64)
        share, inside = np.ones_like(places[0]), np.ones(index.shape, bool)
        for place, step, size in zip(places, corner, sizes):
            cell = np.floor(place) + step
            inside &= (cell >= 0) & (cell < size)
            index = index * size + np.where(inside, cell, 0).astype(np.int64)
            share *= 1 - np.abs(place - cell)
        samples += np.where(inside, share * np.take_along_axis(pixels, index, axis=3), 0)
    return samples
