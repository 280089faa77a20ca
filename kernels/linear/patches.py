"""Convolutions as matrix products of image patches, taken in blocks of bounded size."""

from __future__ import annotations

import itertools
import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import ClassVar

import numpy as np

from luci_interp.core import Array, Shape
from luci_interp.kernels.common.layout import Layout
from luci_interp.kernels.common.window import (
    Slide,
    interior,
    output_sizes,
    padded_shape,
    window_view,
)

# A small block stays in the cache, and its memory is reused without page faults. But BLAS packs
# the filters anew for each block, so many filters call for many patches.
BLOCK_BYTES = 1 << 17
PATCHES_PER_FILTER = 4
LARGEST_BLOCK_BYTES = 1 << 23
# NumPy's cost for starting an inner loop matters when the loop is shorter than this.
SHORT_LOOP = 256


def blocks(shape: Shape, patch_bytes: int, filters: int) -> Iterator[tuple[slice, ...]]:
    """Cover an array of patches with boxes, each of them one run in row-major order."""
    if 0 in shape:
        return
    patch_bytes = max(patch_bytes, 1)
    budget = min(max(BLOCK_BYTES, PATCHES_PER_FILTER * filters * patch_bytes), LARGEST_BLOCK_BYTES)
    most = max(1, budget // patch_bytes)
    cuts = []
    for axis, size in enumerate(shape):
        step = max(1, most // math.prod(shape[axis + 1 :]))
        count = -(-size // step)
        cuts.append([slice(size * i // count, size * (i + 1) // count) for i in range(count)])
    yield from itertools.product(*cuts)


class Convolver(ABC):
    """Sums of products over the windows of images of one shape.

    It works out its views and blocks once: on small images they cost more than the arithmetic.
    """

    first_axis: ClassVar[int] = 1

    def __init__(self, shape: Shape, outputs: int, groups: int, slides: Sequence[Slide]) -> None:
        self.slides, self.groups = slides, groups
        self.padded_shape = padded_shape(shape, slides, self.first_axis)
        self.interior = interior(slides, self.first_axis)
        layout = Layout.CHANNELS_LAST if self.first_axis == 1 else Layout.CHANNELS_FIRST
        batch, channels, _ = layout.split_shape(shape)
        self.result_shape = layout.join_shape(batch, outputs, output_sizes(slides))
        patch_size = channels * math.prod(slide.kernel for slide in slides)
        self.depth = patch_size // groups
        self._blocks = (batch, *output_sizes(slides)), 4 * patch_size, outputs // groups
        self._views: dict[tuple[str, int], tuple[Shape, Shape]] = {}

    @cached_property
    def boxes(self) -> list[tuple[slice, ...]]:
        return list(blocks(*self._blocks))

    def __call__(self, x: Array, filters: Array) -> Array:
        """`filters` is [output, input of its group, *taps], in any memory order."""
        if 0 in self.result_shape or filters.size == 0:
            return np.zeros(self.result_shape, x.dtype)
        if x.shape == self.padded_shape:
            padded = np.ascontiguousarray(x)
        else:
            padded = np.zeros(self.padded_shape, x.dtype)
            padded[self.interior] = x
        y = np.empty(self.result_shape, x.dtype)
        self.fill(y, padded, filters)
        return y

    @abstractmethod
    def fill(self, y: Array, padded: Array, filters: Array) -> None: ...

    def view(self, array: Array, make: Callable[[Array], Array]) -> Array:
        """`make(array)`, a view of a contiguous array, from the strides that it had last time."""
        key = make.__name__, array.itemsize
        if key not in self._views:
            made = make(array)
            self._views[key] = made.shape, made.strides
        shape, strides = self._views[key]
        return np.ndarray(shape, array.dtype, array, 0, strides)


class _Planes(Convolver):
    """Channels first: filters times a matrix with a patch in each column."""

    first_axis = 2

    def windows(self, padded: Array) -> Array:
        rank = len(self.slides)
        windows = window_view(padded, self.slides, 2)
        return windows.transpose(0, 1, *range(2 + rank, 2 + 2 * rank), *range(2, 2 + rank))

    def fill(self, y: Array, padded: Array, filters: Array) -> None:
        windows = self.view(padded, self.windows)
        matrices = filters.reshape(self.groups, -1, self.depth)
        every_tap = [slice(None)] * (1 + len(self.slides))
        for images, *box in self.boxes:
            patches = np.ascontiguousarray(windows[(images, *every_tap, *box)])
            patches = patches.reshape(len(patches), self.groups, self.depth, -1)
            target = y[(images, slice(None), *box)].reshape(len(patches), *matrices.shape[:2], -1)
            np.matmul(matrices, patches, out=target)


class _Pixels(Convolver):
    """Channels last: a matrix with a patch in each row, times the filters."""

    def windows(self, padded: Array) -> Array:
        rank = len(self.slides)
        windows = window_view(padded.reshape(*padded.shape[:-1], self.groups, -1), self.slides, 1)
        return windows.transpose(*range(rank + 2), *range(rank + 3, 2 * rank + 3), rank + 2)

    def fill(self, y: Array, padded: Array, filters: Array) -> None:
        windows, groups = self.view(padded, self.windows), self.groups
        matrices = filters.transpose(0, *range(2, filters.ndim), 1).reshape(groups, -1, self.depth)
        for box in self.boxes:
            patches = np.ascontiguousarray(windows[box]).reshape(-1, groups, self.depth)
            target = y[box].reshape(len(patches), groups, -1)
            np.matmul(patches.swapaxes(0, 1), matrices.mT, out=target.swapaxes(0, 1))


class _Pointwise(Convolver):
    """Channels last, one group, one tap and no stride: the pixels are the patches."""

    def fill(self, y: Array, padded: Array, filters: Array) -> None:
        matrix = filters.reshape(-1, self.depth)
        np.matmul(padded.reshape(-1, self.depth), matrix.T, out=y.reshape(-1, len(matrix)))


class _Depthwise(Convolver):
    """Channels last, two spatial axes. One product for each tap is too little for BLAS."""

    def windows(self, padded: Array) -> Array:
        """[batch, output row, row tap, column tap, output column, channel]"""
        return window_view(padded, self.slides, 1).transpose(0, 1, 4, 5, 2, 3)

    def fill(self, y: Array, padded: Array, filters: Array) -> None:
        if len(filters) > self.groups:
            padded = padded.repeat(len(filters) // self.groups, axis=-1)
        weights = filters.transpose(2, 3, 1, 0)
        if len(filters) >= SHORT_LOOP:
            windows = self.view(padded, self.windows)
            np.einsum("nhijwc,ijc->nhwc", windows, np.ascontiguousarray(weights[:, :, 0]), out=y)
            return
        # With few channels, NumPy's inner loop must run along a whole row of pixels.
        windows = self.view(padded, self.windows)
        weights = weights.repeat(y.shape[2], axis=2).reshape(*weights.shape[:2], -1)
        # Strided pixels are copied to form that row, so they go in bands that stay in the cache.
        is_strided = self.slides[1].stride > 1
        count = max(1, 2 * BLOCK_BYTES // weights.nbytes) if is_strided else y.shape[1]
        y_rows = y.reshape(*y.shape[:2], -1)
        for start in range(0, y.shape[1], count):
            band = windows[:, start : start + count]
            rows = band.reshape(*band.shape[:4], -1)
            np.einsum("nhijx,ijx->nhx", rows, weights, out=y_rows[:, start : start + count])


def plan_convolution(
    layout: Layout, shape: Shape, outputs: int, groups: int, slides: Sequence[Slide]
) -> Convolver:
    if layout == Layout.CHANNELS_FIRST:
        return _Planes(shape, outputs, groups, slides)
    if groups == 1 and all(slide.kernel == slide.stride == 1 for slide in slides):
        return _Pointwise(shape, outputs, groups, slides)
    is_depthwise = groups == shape[-1] > 1 and len(slides) == 2
    return (_Depthwise if is_depthwise else _Pixels)(shape, outputs, groups, slides)


def add_patches(image: Array, patches: Array, slides: Sequence[Slide]) -> None:
    """Add [batch, channel, *taps, *outputs] to the cells that those windows cover."""
    for overlaps in itertools.product(*map(_overlaps, slides)):
        taps, outputs, cells = zip(*overlaps)
        image[(..., *cells)] += patches[(..., *taps, *outputs)]


def _overlaps(slide: Slide) -> Iterator[tuple[int, slice, slice]]:
    """Each tap, the outputs for which it lies within the image, and the cells where it does."""
    for tap in range(slide.kernel):
        origin = tap * slide.dilation - slide.before
        first = max(0, -(origin // slide.stride))
        end = min(slide.outputs, (slide.size - 1 - origin) // slide.stride + 1)
        if first < end:
            start, stop = origin + first * slide.stride, origin + (end - 1) * slide.stride + 1
            yield tap, slice(first, end), slice(start, stop, slide.stride)


def convolve_transposed(x: Array, filters: Array, slides: Sequence[Slide], groups: int) -> Array:
    """Channels first. `filters` is [input, output of its group, *taps].

    `slides` are those of the forward convolution, whose image is our result.
    """
    channels = groups * filters.shape[1]
    y = np.zeros((len(x), channels, *(slide.size for slide in slides)), x.dtype)
    if y.size == 0 or filters.size == 0:
        return y
    matrices = filters.reshape(groups, len(filters) // groups, -1).mT
    patch_bytes = groups * filters[0].size * x.itemsize
    for images, *box in blocks((len(x), *x.shape[2:]), patch_bytes, len(filters)):
        part = np.ascontiguousarray(x[(images, slice(None), *box)])
        patches = matrices @ part.reshape(len(part), groups, len(filters) // groups, -1)
        patches = patches.reshape(len(part), channels, *filters.shape[2:], *part.shape[2:])
        moved = [
            slide._replace(before=slide.before - cut.start * slide.stride, outputs=size)
            for slide, cut, size in zip(slides, box, part.shape[2:])
        ]
        add_patches(y[images], patches, moved)
    return y
