"""Operators that repeat a tensor."""

import numpy as np

from luci_interp.core import Arity, Kernel, Trait, check
from luci_interp.core.domains import ResultShape, Within
from luci_interp.kernels.common.operands import (
    broadcast_shapes,
    read_ints,
    read_shape,
    resize_as_copy,
)


class BroadcastTo(Kernel[None]):
    """Repeat the input along its axes of size 1 until it has the given shape."""

    takes = Arity(2)
    traits = Trait.COPIES
    domains = {1: ResultShape(like=0)}

    def configure(self) -> None:
        x, shape = self.inputs
        target = read_shape(shape)
        check(x.rank <= len(target), f"input of rank {x.rank} cannot shrink to {target}")
        for size, wanted in zip(reversed(x.shape), reversed(target)):
            check(size in (1, wanted), f"axis of size {size} cannot broadcast to {wanted}")
        resize_as_copy(self, x, target)

    def execute(self) -> None:
        self.output.write(np.broadcast_to(self.inputs[0].data, self.output.shape))


class Expand(BroadcastTo):
    """Broadcast the input and the given shape against each other: [3,1] and [1,4] give [3,4]."""

    def configure(self) -> None:
        x, shape = self.inputs
        self.output.resize(broadcast_shapes(x.shape, read_shape(shape)), like=x)


class Tile(Kernel[None]):
    """Repeat the whole input along each axis: 1 2, twice, gives 1 2 1 2."""

    takes = Arity(2)
    traits = Trait.COPIES
    domains = {1: Within(1, 2)}

    def configure(self) -> None:
        x = self.inputs[0]
        self._repeats = repeats = read_ints(self.inputs[1], "the repeats")
        check(len(repeats) == x.rank, f"{len(repeats)} repeats do not suit rank {x.rank}")
        check(min(repeats, default=0) >= 0, f"the repeats {list(repeats)} must not be negative")
        resize_as_copy(self, x, (size * count for size, count in zip(x.shape, repeats)))

    def execute(self) -> None:
        self.output.write(np.tile(self.inputs[0].data, self._repeats))
