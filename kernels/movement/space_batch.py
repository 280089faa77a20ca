"""Operators that trade blocks of pixels for members of the batch."""

import math
from itertools import chain

from luci_interp.core import Arity, Kernel, Trait, check
from luci_interp.kernels.common.operands import read_int_pairs, read_ints, resize_as_copy, zero_of
from luci_interp.kernels.movement.pad import crop, pad_with, padded_shape


class _BatchShuffle(Kernel[None]):
    takes = Arity(3)
    traits = Trait.MONOTONE

    def read_blocks(self, borders_role: str) -> None:
        """Set `_blocks` for the spatial axes, and `_borders` for all axes."""
        x, blocks, borders = self.inputs
        self._blocks = read_ints(blocks, "the block shape")
        count = len(self._blocks)
        check(0 < count < x.rank, f"blocks of rank {count} do not suit an input of rank {x.rank}")
        check(min(self._blocks) > 0, f"the block shape {list(self._blocks)} must be positive")
        spatial = read_int_pairs(borders, count, borders_role)
        self._borders = [(0, 0), *spatial, *[(0, 0)] * (x.rank - count - 1)]


class SpaceToBatchND(_BatchShuffle):
    """Pad, then give each position in a block its own batch: [1,4,6,1] by 2x2 gives [4,2,3,1]."""

    def configure(self) -> None:
        x = self.inputs[0]
        self.read_blocks("the pads")
        batch, *sizes = padded_shape(x.shape, self._borders)
        for axis, block in enumerate(self._blocks):
            check(sizes[axis] % block == 0, f"padded size {sizes[axis]} is no multiple of {block}")
            sizes[axis] //= block
        resize_as_copy(self, x, (batch * math.prod(self._blocks), *sizes))

    def execute(self) -> None:
        x = pad_with(self.inputs[0].data, self._borders, zero_of(self.output))
        shape, count = self.output.shape, len(self._blocks)
        pairs = chain.from_iterable(zip(shape[1:], self._blocks))
        # [batch, row, row in block, column, column in block, the rest]
        blocks = x.reshape(len(x), *pairs, math.prod(shape[count + 1 :]))
        order = (*range(2, 2 * count + 1, 2), 0, *range(1, 2 * count + 2, 2))
        self.output.write(blocks.transpose(order).reshape(shape))


class BatchToSpaceND(_BatchShuffle):
    """The inverse of `SpaceToBatchND`: interleave members of the batch, then crop."""

    def configure(self) -> None:
        x = self.inputs[0]
        self.read_blocks("the crops")
        batch, *sizes = x.shape
        area = math.prod(self._blocks)
        check(batch % area == 0, f"a batch of {batch} does not fill blocks of {area}")
        for axis, block in enumerate(self._blocks):
            sizes[axis] *= block
        self._uncropped = (batch // area, *sizes)
        self._crops = [(-before, -after) for before, after in self._borders]
        shape = padded_shape(self._uncropped, self._crops)
        check(min(shape) >= 0, "the crops take more than there is")
        resize_as_copy(self, x, shape)

    def execute(self) -> None:
        x, count = self.inputs[0].data, len(self._blocks)
        # [row in block, column in block, batch, row, column, the rest]
        blocks = x.reshape(*self._blocks, self._uncropped[0], *x.shape[1:])
        pairs = chain.from_iterable((count + 1 + axis, axis) for axis in range(count))
        y = blocks.transpose(count, *pairs, *range(2 * count + 1, blocks.ndim))
        self.output.write(crop(y.reshape(self._uncropped), self._crops))
