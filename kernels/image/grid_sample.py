"""Sampling an image at given points, and the points of an affine map.

A point's coordinates run from -1 to 1 across the image, the last spatial axis first.
"""

import itertools
import math
from dataclasses import dataclass
from enum import StrEnum

import numpy as np

from luci_interp.core import Arity, Array, Kernel, Trait, check
from luci_interp.core.data_type import ANY_TYPE, FLOATS, NUMBERS
from luci_interp.kernels.common.fixed_point import saturate
from luci_interp.kernels.common.operands import check_rank, check_shape, read_shape, widen, zero_of
from luci_interp.kernels.image.resampling import Interpolation, Taps, cubic_taps, linear_taps


class GridPadding(StrEnum):
    ZEROS = "zeros"
    BORDER = "border"
    REFLECTION = "reflection"


@dataclass(frozen=True)
class GridSampleParams:
    mode: Interpolation = Interpolation.LINEAR
    padding: GridPadding = GridPadding.ZEROS
    # Whether -1 and 1 are the centres of the outermost cells, or their edges.
    align_corners: bool = False


class GridSample(Kernel[GridSampleParams]):
    takes = Arity(2)
    traits = Trait.RESAMPLES

    def configure(self) -> None:
        x, grid = self.inputs
        self.check_type(x, ANY_TYPE if self.params.mode is Interpolation.NEAREST else NUMBERS)
        self.check_type(grid, FLOATS, "a grid")
        check(x.rank >= 3, f"the input must have at least rank 3, not {x.rank}")
        check_rank(grid, x.rank, "the grid")
        check_shape(grid, (x.shape[0], *grid.shape[1:-1], x.rank - 2), "the grid")
        check(all(x.shape[2:]), "the image has no cells to sample")
        self.output.resize(x.shape[:2] + grid.shape[1:-1], like=x)

    def execute(self) -> None:
        x, grid = (widen(tensor.data) for tensor in self.inputs)
        sizes = x.shape[2:]
        # One row for each pixel, and a last one of zeros for the outside.
        pixels = np.moveaxis(x, 1, -1).reshape(len(x) * math.prod(sizes), x.shape[1])
        pixels = np.vstack([pixels, np.full(x.shape[1], zero_of(self.inputs[0]), x.dtype)])
        axes = [self._taps(grid[..., -1 - axis], size) for axis, size in enumerate(sizes)]
        images = np.arange(len(x)).reshape(-1, *[1] * len(sizes))

        def gather(cells: tuple[Array, ...]) -> Array:
            rows = np.ravel_multi_index((images, *cells), (len(x), *sizes), mode="clip")
            return pixels[np.where(np.min(cells, axis=0) < 0, -1, rows)]

        if not self.output.size:
            y = np.moveaxis(np.empty(self.output.shape, x.dtype), 1, -1)
        elif self.params.mode is Interpolation.NEAREST:
            y = gather(tuple(taps.cells[0] for taps in axes))
        else:
            corners = (zip(*corner) for corner in itertools.product(*(zip(*t) for t in axes)))
            terms = (gather(cells) * np.prod(weights, 0)[..., None] for cells, weights in corners)
            y = np.asarray(sum(terms))
            if x.dtype.kind in "iu":
                y = saturate(np.trunc(y), self.output.element_type)
        self.output.write_rounded(np.moveaxis(y, -1, 1))

    def _taps(self, coordinates: Array, size: int) -> Taps:
        """A cell of -1 stands for the zeros outside."""
        params = self.params
        if params.align_corners:
            positions = (coordinates + 1) / 2 * (size - 1)
        else:
            positions = ((coordinates + 1) * size - 1) / 2
        if params.padding is not GridPadding.REFLECTION:
            # Further out nothing changes, and infinity would give weights of NaN.
            positions = np.clip(positions, -3, size + 2)
        if params.mode is Interpolation.NEAREST:
            cells, weights = np.rint(positions)[None], np.ones(1)
        else:
            taps = linear_taps if params.mode is Interpolation.LINEAR else cubic_taps
            cells, weights = taps(positions)
        return Taps(np.nan_to_num(self._pad(cells, size), nan=-1).astype(np.intp), weights)

    def _pad(self, cells: Array, size: int) -> Array:
        if self.params.padding is GridPadding.ZEROS:
            return np.where((cells >= 0) & (cells < size), cells, -1)
        if self.params.padding is GridPadding.BORDER or size == 1:
            return np.asarray(np.clip(cells, 0, size - 1))
        # A mirror on the edge repeats the outermost cell; one on its centre does not.
        repeats = int(not self.params.align_corners)
        period = 2 * (size - 1 + repeats)
        cells = cells % period
        return np.where(cells < size, cells, period - repeats - cells)


@dataclass(frozen=True)
class AffineGridParams:
    align_corners: bool = False


class AffineGrid(Kernel[AffineGridParams]):
    """Where each matrix takes the cells of an image of the given shape."""

    takes = Arity(2)
    types = FLOATS

    def configure(self) -> None:
        theta, image_shape = self.inputs
        self.check_type(theta)
        shape = read_shape(image_shape)
        check(len(shape) in (4, 5), f"the image must have rank 4 or 5, not {len(shape)}")
        rank = len(shape) - 2
        check_shape(theta, (shape[0], rank, rank + 1), "theta")
        self.output.resize((shape[0], *shape[2:], rank), like=theta)

    def execute(self) -> None:
        theta = widen(self.inputs[0].data)
        axes = [self._centres(size) for size in self.output.shape[1:-1]]
        coordinates = np.meshgrid(*axes, indexing="ij")[::-1]
        points = np.stack([*coordinates, np.ones_like(coordinates[0])], axis=-1)
        self.output.write_rounded(np.einsum("nij,...j->n...i", theta, points, optimize=True))

    def _centres(self, size: int) -> Array:
        if self.params.align_corners:
            return np.linspace(-1, 1, size)
        return (2 * np.arange(size) + 1) / size - 1
