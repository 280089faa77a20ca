"""The partial inverse of a max pool."""

from dataclasses import dataclass, field

import numpy as np

from luci_interp.core import Arity, Kernel, Shape, check
from luci_interp.core.data_type import FLOATS, INDICES
from luci_interp.core.tensor_type import format_shape
from luci_interp.kernels.common.operands import check_shape, read_shape, resolve_indices
from luci_interp.kernels.common.window import Window, check_kernel


@dataclass(frozen=True)
class MaxUnpoolParams:
    kernel_shape: tuple[int, ...]
    window: Window = field(default_factory=Window)


class MaxUnpool(Kernel[MaxUnpoolParams]):
    """Put each value at its index in the flattened output, and zeros elsewhere."""

    takes = Arity(2, optional=1)
    types = FLOATS

    def configure(self) -> None:
        x, indices, wanted = self.inputs
        self.check_type(x)
        self.check_type(indices, INDICES, "indices")
        check_shape(indices, x.shape, "the indices")
        check_kernel(self.params.kernel_shape, x.rank - 2)
        shape = self._shape_before_pooling() if wanted.is_omitted else read_shape(wanted)
        check(
            len(shape) == x.rank and shape[:2] == x.shape[:2] and min(shape) >= 0,
            f"{format_shape(x.shape)} cannot be unpooled to {format_shape(shape)}",
        )
        self.output.resize(shape, like=x)

    def _shape_before_pooling(self) -> Shape:
        shape, kernel = self.inputs[0].shape, self.params.kernel_shape
        axes = zip(shape[2:], kernel, self.params.window.steps(len(kernel)))
        sizes = ((size - 1) * stride + taps - sum(pads) for size, taps, (stride, _, pads) in axes)
        return (*shape[:2], *sizes)

    def execute(self) -> None:
        x, indices, _ = self.inputs
        y = np.zeros(self.output.shape, x.dtype)
        y.put(resolve_indices(indices.data, y.size), x.data)
        self.output.write(y)
