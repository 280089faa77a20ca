"""Choose the two-dimensional view of a tensor that shows a fault."""

import math
from dataclasses import dataclass

import numpy as np

from luci_interp.core import Array
from luci_interp.golden.output.text import counted

# Few enough that a cell is two pixels wide in the narrowest picture.
MOST_CELLS = 96
_LONGEST_ROW = 32


@dataclass(frozen=True)
class View:
    """Which element of a tensor each cell of a picture shows: a flat index, or -1 for none."""

    cells: Array
    caption: str

    def of(self, tensor: Array) -> Array:
        """A cell that has no element repeats the first."""
        return np.asarray(tensor.flat[np.where(self.cells < 0, self.cells[0, 0], self.cells)])


def channel_axis(rank: int, channels_first: bool) -> int | None:
    """Only images have one for certain."""
    return None if rank < 4 else 1 if channels_first else rank - 1


class Planes:
    """A tensor as a stack of planes. `weight` says how much each element deserves to be seen."""

    def __init__(self, weight: Array, channels_first: bool) -> None:
        self._weight, self._shape = weight, weight.shape
        self._channel = channel_axis(weight.ndim, channels_first)
        long = [axis for axis, size in enumerate(weight.shape) if size > 1]
        spatial = [axis for axis in long if axis not in (0, self._channel)]
        self._drawn = (spatial if len(spatial) >= 2 else long)[-2:]
        self._stacked = [axis for axis in range(weight.ndim) if axis not in self._drawn]
        self._starts, self._within = self._offsets(self._stacked), self._offsets(self._drawn)
        self.count = self._starts.size
        self._weights = weight.transpose(self._stacked + self._drawn).reshape(self.count, -1)

    def worst(self) -> View:
        """The plane that holds the weightiest element."""
        start = self._starts[self._weights.max(axis=1).argmax()]
        place = np.unravel_index(start, self._shape)
        index = [":" if axis in self._drawn else str(at) for axis, at in enumerate(place)]
        cells, layout = self._arrange(start + self._within)
        if self.count == 1:
            return View(cells, f"The whole tensor{layout}.")
        chosen = f"[{','.join(index)}], the worst of {counted(self.count, self._noun)}"
        return View(cells, f"The slice {chosen}{layout}.")

    def overlaid(self) -> View:
        """At each position, the weightiest element of any plane."""
        cells, _ = self._arrange(self._starts[self._weights.argmax(axis=0)] + self._within)
        return View(cells, f"Largest over all {self._noun}s")

    @property
    def _noun(self) -> str:
        varying = [axis for axis in self._stacked if self._shape[axis] > 1]
        return "channel" if varying == [self._channel] else "plane"

    def _offsets(self, axes: list[int]) -> Array:
        """The flat index of each position along these axes, with the other axes at 0."""
        offsets = np.zeros(1, np.intp)
        for axis in axes:
            stride = math.prod(self._shape[axis + 1 :])
            offsets = np.add.outer(offsets, stride * np.arange(self._shape[axis])).ravel()
        return offsets

    def _arrange(self, elements: Array) -> tuple[Array, str]:
        """Lay one plane's elements out in rows, and say how."""
        if len(self._drawn) == 2:
            down, across = self._drawn
            width, layout = self._shape[across], f"; axis {down} runs down and axis {across} across"
        else:
            width = min(elements.size, max(_LONGEST_ROW, math.isqrt(elements.size)))
            layout = f", in rows of {width:,}" if width < elements.size else ""
        grid = np.pad(elements, (0, -elements.size % width), constant_values=-1).reshape(-1, width)
        tall, wide = (math.ceil(size / MOST_CELLS) for size in grid.shape)
        if tall * wide == 1:
            return grid, layout
        layout += f". A cell shows the worst of a block of {tall} by {wide} elements"
        return self._shrink(grid, tall, wide), layout

    def _shrink(self, grid: Array, tall: int, wide: int) -> Array:
        """Keep each block's weightiest element: an average would hide one that is wrong alone."""
        padding = ((0, -grid.shape[0] % tall), (0, -grid.shape[1] % wide))
        grid = np.pad(grid, padding, constant_values=-1)
        rows, columns = grid.shape[0] // tall, grid.shape[1] // wide
        blocks = grid.reshape(rows, tall, columns, wide).swapaxes(1, 2).reshape(rows, columns, -1)
        weights = np.where(blocks < 0, -1, self._weight.flat[blocks])
        return np.take_along_axis(blocks, weights.argmax(axis=2, keepdims=True), axis=2)[..., 0]
