"""Operators that join tensors."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from luci_interp.core import Arity, Array, DataType, Kernel, Shape, Tensor, Trait, check
from luci_interp.core.data_type import FLOATS, QUANTIZED_8
from luci_interp.core.tensor_type import format_shape
from luci_interp.kernels.common.fixed_point import round_half_away, saturate
from luci_interp.kernels.common.float_form import FloatForm
from luci_interp.kernels.common.fused import Activation, activate, code_range
from luci_interp.kernels.common.operands import (
    check_same_type,
    check_shape,
    replace_axis,
    resize_as_copy,
    resolve_axis,
    warn_if_luci,
    warn_if_rescaled,
)


def _joined_shape(parts: Sequence[Tensor], axis: int) -> Shape:
    first = parts[0]
    axis = resolve_axis(axis, first.rank)
    for part in parts:
        check(
            part.rank == first.rank
            and replace_axis(part.shape, axis) == replace_axis(first.shape, axis),
            f"shapes {format_shape(first.shape)} and {format_shape(part.shape)} "
            f"may differ only on axis {axis}",
        )
    return replace_axis(first.shape, axis, sum(part.shape[axis] for part in parts))


@dataclass(frozen=True)
class ConcatParams:
    axis: int = 0
    activation: Activation | None = None


class Concat(Kernel[ConcatParams]):
    """Join tensors along an axis. Of quantized types, only uint8 is rescaled to the result."""

    takes = Arity(1, variadic=True)
    traits = Trait.JOINS

    def configure(self) -> None:
        check_same_type(*self.inputs)
        self.output.resize(_joined_shape(self.inputs, self.params.axis), like=self.inputs[0])
        for x in self.inputs:
            if not self._needs_rescaling(x):
                warn_if_rescaled(self, x, self.output)
        if self._activates:
            warn_if_luci(self, "refuses a fused activation here")

    def execute(self) -> None:
        parts = [self._rescaled(x) if self._needs_rescaling(x) else x.data for x in self.inputs]
        y = np.concatenate(parts, self.params.axis)
        if self._activates and self.output.is_quantized:
            y = y.clip(*code_range(self.params.activation, self.output, None))
        elif self._activates:
            y = activate(y, self.params.activation)
        self.output.write(y)

    @property
    def _activates(self) -> bool:
        # Unlike arithmetic operators, this one lets infinity through a fused NONE.
        return self.params.activation not in (None, Activation.NONE)

    def _needs_rescaling(self, x: Tensor) -> bool:
        ours, theirs = x.quantization, self.output.quantization
        if x.element_type is not DataType.UINT8 or ours is None or theirs is None:
            return False
        return ours != theirs and not ours.is_per_channel

    def _rescaled(self, x: Tensor) -> Array:
        ratio = np.float32(x.scale) * (np.float32(1) / np.float32(self.output.scale))
        steps = round_half_away(x.data * ratio + np.float32(-x.zero_point) * ratio)
        return saturate(steps + self.output.zero_point, DataType.UINT8)


@dataclass(frozen=True)
class QLinearConcatParams:
    axis: int = 0


class QLinearConcat(Kernel[QLinearConcatParams]):
    """Requantize tensors and join them.

    The operands are the result's scale and zero point, then each input with its own two.
    """

    takes = Arity(5, variadic=True)
    types = QUANTIZED_8
    typed_input = 2
    traits = Trait.GIVES_CODES
    float_form = FloatForm(Concat, slice(2, None, 3), result_scale=0)

    def configure(self) -> None:
        count = len(self.inputs)
        check(count % 3 == 2, f"{count} operands are not two and then three for each input")
        parts, scales, zero_points = self.inputs[2::3], self.inputs[::3], self.inputs[1::3]
        self.check_type(parts[0])
        check_same_type(*parts, *zero_points)
        for scale, zero_point in zip(scales, zero_points):
            self.check_type(scale, FLOATS, "a scale")
            check(scale.size == zero_point.size == 1, "a scale or zero point must be one value")
        self.output.resize(_joined_shape(parts, self.params.axis), parts[0].element_type)

    def execute(self) -> None:
        parts = map(self._requantized, self.inputs[2::3], self.inputs[3::3], self.inputs[4::3])
        self.output.write(np.concatenate(list(parts), self.params.axis))

    def _requantized(self, x: Tensor, scale: Tensor, zero_point: Tensor) -> Array:
        new_scale, new_zero_point = (operand.data.reshape(()) for operand in self.inputs[:2])
        real = (x.data.astype(scale.dtype) - zero_point.data.item()) * scale.data.reshape(())
        return saturate(np.rint(real / new_scale) + new_zero_point, x.element_type)


@dataclass(frozen=True)
class PackParams:
    axis: int = 0


class Pack(Kernel[PackParams]):
    """Stack tensors of one shape along a new axis."""

    takes = Arity(1, variadic=True)
    traits = Trait.JOINS

    def configure(self) -> None:
        first, *others = self.inputs
        check_same_type(*self.inputs)
        axis = resolve_axis(self.params.axis, first.rank + 1)
        resize_as_copy(self, first, (*first.shape[:axis], len(self.inputs), *first.shape[axis:]))
        for x in others:
            check_shape(x, first.shape, "every input")
            warn_if_rescaled(self, x, self.output)

    def execute(self) -> None:
        self.output.write(np.stack([x.data for x in self.inputs], self.params.axis))
