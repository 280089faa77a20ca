"""Convolutions as matrix products of image patches, taken in blocks of bounded size."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator, Sequence

import numpy as np

from luci_interp.core import Array, Shape
from luci_interp.kernels.layout import Layout
from luci_interp.kernels.window import Slide, output_sizes, pad_image, window_view

# Patches stay in the cache, unless that leaves too few to repay BLAS for packing the weights.
BLOCK_BYTES = 1 << 19
FEWEST_PATCHES = 512
LARGEST_BLOCK_BYTES = 1 << 23
# NumPy's cost for starting an inner loop matters when the loop is shorter than this.
SHORT_LOOP = 256


def blocks(shape: Shape, item_bytes: int) -> Iterator[tuple[slice, ...]]:
    """Cover an array of such items with boxes, each of them one run in row-major order."""
    if 0 in shape:
        return
    item_bytes = max(item_bytes, 1)
    budget = min(max(BLOCK_BYTES, FEWEST_PATCHES * item_bytes), LARGEST_BLOCK_BYTES)
    most = max(1, budget // item_bytes)
    cuts = []
    for axis, size in enumerate(shape):
        step = max(1, most // math.prod(shape[axis + 1 :]))
        count = -(-size // step)
        cuts.append([slice(size * i // count, size * (i + 1) // count) for i in range(count)])
    yield from itertools.product(*cuts)


def convolve(x: Array, filters: Array, slides: Sequence[Slide], layout: Layout) -> Array:
    """Sums of products. `filters` is [output, input of its group, *taps], in any memory order."""
    batch, channels, _ = layout.split_shape(x.shape)
    shape = layout.join_shape(batch, len(filters), output_sizes(slides))
    if 0 in shape or filters.size == 0:
        return np.zeros(shape, x.dtype)
    y = np.empty(shape, x.dtype)
    groups = channels // filters.shape[1]
    if layout == Layout.CHANNELS_FIRST:
        _convolve_planes(pad_image(x, slides, 2), filters, slides, groups, y)
    elif groups == channels > 1:
        _convolve_depthwise(pad_image(x, slides, 1), filters, slides, y)
    else:
        _convolve_pixels(pad_image(x, slides, 1), filters, slides, groups, y)
    return y


def _convolve_planes(
    padded: Array, filters: Array, slides: Sequence[Slide], groups: int, y: Array
) -> None:
    rank, depth = len(slides), filters[0].size
    windows = window_view(padded, slides, 2)
    windows = windows.transpose(0, 1, *range(2 + rank, 2 + 2 * rank), *range(2, 2 + rank))
    matrices = filters.reshape(groups, -1, depth)
    for images, *box in blocks((len(y), *y.shape[2:]), groups * depth * y.itemsize):
        patches = np.ascontiguousarray(windows[(images, ..., *box)])
        target = y[(images, slice(None), *box)].reshape(len(patches), *matrices.shape[:2], -1)
        np.matmul(matrices, patches.reshape(len(patches), groups, depth, -1), out=target)


def _convolve_pixels(
    padded: Array, filters: Array, slides: Sequence[Slide], groups: int, y: Array
) -> None:
    rank, depth = len(slides), filters[0].size
    windows = window_view(padded.reshape(*padded.shape[:-1], groups, -1), slides, 1)
    windows = windows.transpose(*range(rank + 2), *range(rank + 3, 2 * rank + 3), rank + 2)
    matrices = filters.transpose(0, *range(2, rank + 2), 1).reshape(groups, -1, depth)
    for box in blocks(y.shape[:-1], groups * depth * y.itemsize):
        patches = np.ascontiguousarray(windows[box]).reshape(-1, groups, depth)
        target = y[box].reshape(len(patches), groups, -1)
        np.matmul(patches.swapaxes(0, 1), matrices.mT, out=target.swapaxes(0, 1))


def _convolve_depthwise(padded: Array, filters: Array, slides: Sequence[Slide], y: Array) -> None:
    """One product for each tap is too little for BLAS, so this runs along whole rows of pixels."""
    *outer, last = slides
    multiplier = len(filters) // padded.shape[-1]
    if multiplier > 1:
        padded = np.repeat(padded, multiplier, axis=-1)
    # [batch, *outer cells, tap, pixel, channel] and [*taps, pixel, channel]
    rows = window_view(padded, [last], len(slides))
    rows = rows.transpose(*range(len(slides)), -1, -3, -2)
    weights = filters[:, 0].transpose(*range(1, len(slides) + 1), 0)[..., None, :]
    if len(filters) < SHORT_LOOP:
        rows = rows.reshape(*rows.shape[:-2], 1, -1)
        weights = weights.repeat(last.outputs, axis=-2).reshape(*weights.shape[:-1], -1)
        y = y.reshape(*y.shape[:-2], 1, -1)
    cells, taps = "hijklm"[: len(outer)], "opqrst"[: len(outer)]
    formula = f"n{cells}uxc{taps},{taps}uxc->n{cells}xc"
    np.einsum(formula, window_view(rows, outer, 1), np.ascontiguousarray(weights), out=y)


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
    for images, *box in blocks((len(x), *x.shape[2:]), groups * filters[0].size * x.itemsize):
        part = np.ascontiguousarray(x[(images, slice(None), *box)])
        patches = matrices @ part.reshape(len(part), groups, len(filters) // groups, -1)
        patches = patches.reshape(len(part), channels, *filters.shape[2:], *part.shape[2:])
        moved = [
            slide._replace(before=slide.before - cut.start * slide.stride, outputs=size)
            for slide, cut, size in zip(slides, box, part.shape[2:])
        ]
        add_patches(y[images], patches, moved)
    return y
