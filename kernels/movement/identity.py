"""Operators that pass their input on."""

from luci_interp.core import Kernel, Trait
from luci_interp.kernels.common.operands import warn_if_rescaled


class Identity(Kernel[None]):
    """The input itself: a tensor, a sequence, a map or an optional."""

    traits = Trait.RESHAPES

    def configure(self) -> None:
        (x,) = self.inputs
        if x.holds_array:
            self.output.resize(x.shape, like=x)
            warn_if_rescaled(self, x, self.output)

    def execute(self) -> None:
        (x,) = self.inputs
        if x.holds_array:
            self.output.write(x.data)
        else:
            self.output.assign(x.value)
