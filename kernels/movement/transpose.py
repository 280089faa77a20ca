"""Reordering a tensor's axes."""

from luci_interp.core import Arity, Kernel, Trait, check
from luci_interp.kernels.common.operands import read_ints, resize_as_copy, resolve_axes


class Transpose(Kernel[None]):
    """Make axis `permutation[i]` the result's axis i. Without a permutation, reverse the axes."""

    takes = Arity(1, optional=1)
    traits = Trait.MOVES

    def configure(self) -> None:
        x, permutation = self.inputs
        if permutation.is_omitted:
            order = tuple(reversed(range(x.rank)))
        else:
            order = read_ints(permutation, "the permutation")
        check(len(order) == x.rank, f"the permutation {list(order)} does not suit rank {x.rank}")
        self._order = resolve_axes(order, x.rank)
        resize_as_copy(self, x, (x.shape[axis] for axis in self._order))
        self._warn_if_channels_stray()

    def _warn_if_channels_stray(self) -> None:
        before, after = self.inputs[0].quantization, self.output.quantization
        if before and after and before.axis in self._order:
            moved = self._order.index(before.axis)
            if after.axis != moved:
                self.context.warn(
                    f"moves the quantized channels to axis {moved}, but the result has {after}"
                )

    def execute(self) -> None:
        self.output.write(self.inputs[0].data.transpose(self._order))
