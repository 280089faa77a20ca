"""Operators that pool each region of interest of an image to one fixed size."""

import math
from dataclasses import dataclass
from enum import StrEnum
from typing import TypeVar

import numpy as np

from luci_interp.core import Arity, Array, Kernel, Trait, check
from luci_interp.core.data_type import FLOATS, INDICES
from luci_interp.kernels.common.fixed_point import round_half_away
from luci_interp.kernels.common.operands import (
    check_rank,
    check_same_type,
    check_shape,
    resolve_indices,
    widen,
)
from luci_interp.kernels.image.resampling import Taps, linear_taps


class RoiMode(StrEnum):
    AVERAGE = "avg"
    MAX = "max"


@dataclass(frozen=True)
class RoiPoolParams:
    # The height and width of each result.
    bins: tuple[int, ...] = (1, 1)
    # From the regions' units to the image's cells.
    spatial_scale: float = 1


@dataclass(frozen=True)
class RoiAlignParams(RoiPoolParams):
    mode: RoiMode = RoiMode.AVERAGE
    # Samples along each side of a bin. Zero takes about one for each cell.
    sampling_ratio: int = 0
    # Shift the regions by half a cell. Otherwise each is at least one cell wide and high.
    half_pixel: bool = True


Params = TypeVar("Params", bound=RoiPoolParams)


class _RoiPool(Kernel[Params]):
    types = FLOATS

    def configure_regions(self, columns: int) -> None:
        x, regions = self.inputs[:2]
        bins = self.params.bins
        self.check_type(x)
        check_same_type(x, regions)
        check_rank(x, 4)
        check(all(x.shape[2:]), "the image has no cells to pool")
        check_shape(regions, (*regions.shape[:1], columns), "the regions")
        check_rank(regions, 2, "the regions")
        check(len(bins) == 2 and min(bins) > 0, f"{list(bins)} is no positive height and width")
        self.output.resize((regions.shape[0], x.shape[1], *bins), like=x)

    def corners(self) -> Array:
        """Each region's left, top, right and bottom, in cells."""
        corners = widen(self.inputs[1].data)[:, -4:] * self.params.spatial_scale
        check(np.isfinite(corners).all(), "the regions must be finite")
        return corners


class MaxRoiPool(_RoiPool[RoiPoolParams]):
    """The maximum of each bin, or zero if it is empty. A region starts with its image's index."""

    takes = Arity(2)

    def configure(self) -> None:
        self.configure_regions(columns=5)

    def execute(self) -> None:
        x, regions = (widen(tensor.data) for tensor in self.inputs)
        images = resolve_indices(regions[:, 0].astype(np.int64), len(x))
        y = np.zeros(self.output.shape, x.dtype)
        # Bins must not change with the precision, so they are always found in float32.
        corners = round_half_away(self.corners().astype(np.float32))
        for pooled, image, (left, top, right, bottom) in zip(y, images, corners):
            rows, has_rows = self._pool_axis(x[image].swapaxes(0, 1), top, bottom, 0)
            columns, has_columns = self._pool_axis(rows.T, left, right, 1)
            np.copyto(pooled, columns.transpose(1, 2, 0), where=np.outer(has_rows, has_columns))
        self.output.write_rounded(y)

    def _pool_axis(self, x: Array, first: Array, last: Array, side: int) -> tuple[Array, Array]:
        """The maxima of the bins along the first axis, and which bins hold any cell."""
        bins = self.params.bins[side]
        edges = np.arange(bins + 1, dtype=np.float32) * (np.maximum(last - first + 1, 1) / bins)
        bounds = np.stack([np.floor(edges[:-1]), np.ceil(edges[1:])]) + first
        starts, ends = np.clip(bounds, 0, len(x)).astype(np.intp)
        maxima = [x[start:end].max(0, initial=-np.inf) for start, end in zip(starts, ends)]
        return np.stack(maxima), ends > starts


class RoiAlign(_RoiPool[RoiAlignParams]):
    """Pool bilinear samples of each bin. Takes the images, the regions and each one's image.

    As in every ONNX runtime, `max` is over the four weighted corners of each sample, not its sum.
    """

    takes = Arity(3)
    traits = Trait.RESAMPLES

    def configure(self) -> None:
        self.configure_regions(columns=4)
        _, regions, images = self.inputs
        self.check_type(images, INDICES, "batch indices")
        check_shape(images, regions.shape[:1], "the batch indices")
        ratio = self.params.sampling_ratio
        check(ratio >= 0, f"the sampling ratio {ratio} is negative")

    def execute(self) -> None:
        x = widen(self.inputs[0].data)
        images = resolve_indices(self.inputs[2].data, len(x))
        corners = self.corners() - (0.5 if self.params.half_pixel else 0)
        y = np.zeros(self.output.shape, x.dtype)
        for pooled, image, (left, top, right, bottom) in zip(y, images, corners):
            rows, columns = self._taps(top, bottom, 0), self._taps(left, right, 1)
            if rows.cells.size and columns.cells.size:
                pooled[...] = self._pool(x[image], rows, columns)
        self.output.write_rounded(y)

    def _taps(self, start: Array, end: Array, side: int) -> Taps:
        """Shaped [2, bins, samples]. A sample more than a cell outside has no weight."""
        params, size = self.params, self.inputs[0].shape[2 + side]
        bins = params.bins[side]
        step = (end - start if params.half_pixel else np.maximum(end - start, 1)) / bins
        check(np.isfinite(step), "the regions must be finite")
        samples = params.sampling_ratio or max(math.ceil(step), 0)
        self.context.limits.check_bytes(32 * bins * samples, "a region's samples")
        offsets = (np.arange(samples, dtype=step.dtype) + 0.5) * step / samples
        positions = np.add.outer(start + np.arange(bins, dtype=step.dtype) * step, offsets)
        cells, weights = linear_taps(np.clip(positions, 0, size - 1))
        is_near = (positions >= -1) & (positions <= size)
        return Taps(np.minimum(cells, size - 1).astype(np.intp), weights * is_near)

    def _pool(self, image: Array, rows: Taps, columns: Taps) -> Array:
        count = len(image) * rows.cells.size * max(columns.cells.size, image.shape[2])
        self.context.limits.check_bytes(count * image.itemsize, "a region's samples")
        terms = image[:, rows.cells][..., columns.cells]
        terms *= np.multiply.outer(rows.weights, columns.weights)
        taps_and_samples = (1, 3, 4, 6)
        if self.params.mode is RoiMode.MAX:
            return np.asarray(terms.max(taps_and_samples))
        return np.asarray(terms.sum(taps_and_samples) / (terms.shape[3] * terms.shape[6]))
