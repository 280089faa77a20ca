"""Operators that join tensors."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from luci_interp.core import Arity, Array, DataType, Kernel, Shape, Tensor, check
from luci_interp.core.tensor_type import format_shape
from luci_interp.kernels.fixed_point import round_half_away, saturate
from luci_interp.kernels.operands import (
    check_same_type,
    replace_axis,
    resolve_axis,
)


@dataclass(frozen=True)
class ConcatParams:
    axis: int = 0


def _joined_shape(parts: Sequence[Tensor], axis: int) -> Shape:
    first = parts[0]
    check_same_type(*parts)
    axis = resolve_axis(axis, first.rank)
    for part in parts:
        check(
            part.rank == first.rank
            and replace_axis(part.shape, axis) == replace_axis(first.shape, axis),
            f"shapes {format_shape(first.shape)} and {format_shape(part.shape)} "
            f"may differ only on axis {axis}",
        )
    return replace_axis(first.shape, axis, sum(part.shape[axis] for part in parts))


class Concat(Kernel[ConcatParams]):
    """Join tensors along an axis. Of quantized types, only uint8 is rescaled to the result."""

    takes = Arity(1, variadic=True)

    def configure(self) -> None:
        self.output.resize(_joined_shape(self.inputs, self.params.axis), like=self.inputs[0])

    def execute(self) -> None:
        parts = [self._rescaled(x) if self._needs_rescaling(x) else x.data for x in self.inputs]
        self.output.write(np.concatenate(parts, self.params.axis))

    def _needs_rescaling(self, x: Tensor) -> bool:
        is_uint8 = x.element_type is DataType.UINT8
        return is_uint8 and x.is_quantized and x.quantization != self.output.quantization

    def _rescaled(self, x: Tensor) -> Array:
        ratio = np.float32(x.scale) * (np.float32(1) / np.float32(self.output.scale))
        steps = round_half_away(x.data * ratio + np.float32(-x.zero_point) * ratio)
        return saturate(steps + self.output.zero_point, DataType.UINT8)
