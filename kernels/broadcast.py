"""Operators that repeat a tensor along its axes of size 1."""

import numpy as np

from luci_interp.core import Arity, Kernel, check
from luci_interp.kernels.operands import broadcast_shapes, read_shape, warn_if_rescaled


class BroadcastTo(Kernel[None]):
    """Repeat the input along its axes of size 1 until it has the given shape."""

    takes = Arity(2)

    def configure(self) -> None:
        x, shape = self.inputs
        target = read_shape(shape)
        check(x.rank <= len(target), f"input of rank {x.rank} cannot shrink to {target}")
        for size, wanted in zip(reversed(x.shape), reversed(target)):
            check(size in (1, wanted), f"axis of size {size} cannot broadcast to {wanted}")
        self.output.resize(target, like=x)
        warn_if_rescaled(self, x, self.output)

    def execute(self) -> None:
        self.output.write(np.broadcast_to(self.inputs[0].data, self.output.shape))


class Expand(BroadcastTo):
    """Broadcast the input and the given shape against each other: [3,1] and [1,4] give [3,4]."""

    def configure(self) -> None:
        x, shape = self.inputs
        self.output.resize(broadcast_shapes(x.shape, read_shape(shape)), like=x)
