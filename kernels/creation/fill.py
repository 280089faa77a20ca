"""Operators that make a tensor from a few values."""

import math
from dataclasses import dataclass

import numpy as np

from luci_interp.core import Arity, DataType, Kernel, Trait, check
from luci_interp.core.data_type import FLOATS, NUMBERS, SIGNED
from luci_interp.core.domains import Below, ResultShape, Within
from luci_interp.kernels.common.operands import (
    check_element,
    check_same_type,
    check_shape,
    read_scalar,
    read_shape,
    resize_as_copy,
    resolve_axis,
    zero_of,
)


class Fill(Kernel[None]):
    """A tensor of the given shape, with one value everywhere."""

    takes = Arity(2)
    typed_input = 1
    domains = {0: ResultShape()}

    def configure(self) -> None:
        shape, value = self.inputs
        resize_as_copy(self, value, read_shape(shape))
        check_element(self, value, "the value")

    def execute(self) -> None:
        self.output.write(np.full(self.output.shape, self.inputs[1].data.reshape(())))


class ZerosLike(Kernel[None]):
    """Zeros of the input's shape and type."""

    traits = Trait.MEASURES

    def configure(self) -> None:
        (x,) = self.inputs
        self.output.resize(x.shape, like=x)

    def execute(self) -> None:
        self.output.write(np.full(self.output.shape, zero_of(self.output)))


@dataclass(frozen=True)
class RangeParams:
    # TensorFlow's way: add the step again and again, and refuse one that leads away from the limit.
    stepwise: bool = False
    # What float16 and bfloat16 compute in.
    stash_type: DataType = DataType.FLOAT32


class Range(Kernel[RangeParams]):
    """Count from a start up to a limit, in steps: 3, 9 and 3 give 3 6."""

    takes = Arity(3)
    types = FLOATS | SIGNED
    domains = {0: Within(0, 2), 1: Within(5, 9), 2: Within(1, 2)}

    def configure(self) -> None:
        first = self.inputs[0]
        self.check_type(first)
        check_same_type(*self.inputs)
        check(not first.is_quantized, "cannot count in quantized values")
        start, limit, step = map(read_scalar, self.inputs, ("the start", "the limit", "the step"))
        check(step != 0, "the step is 0")
        if first.element_type.is_integer:
            count = -((start - limit) // step)
        else:
            # A step such as 0.1 can give one more element in float64 than in float32.
            real = first.dtype.type if self.params.stepwise else float
            steps = (real(limit) - real(start)) / real(step)
            check(math.isfinite(steps), f"cannot count from {start} to {limit} in steps of {step}")
            count = math.ceil(steps)
        if self.params.stepwise:
            check(
                (limit - start) * step >= 0, f"steps of {step} lead from {start} away from {limit}"
            )
        self.output.resize((max(count, 0),), first.element_type)

    def execute(self) -> None:
        kind, count = self.output.element_type, self.output.size
        dtype = (self.params.stash_type if kind.is_float and kind.bits < 32 else kind).numpy
        start, _, step = (operand.data.reshape(()).astype(dtype) for operand in self.inputs)
        if self.params.stepwise:
            terms = np.full(count, step)
            terms[:1] = start
            self.output.write_rounded(np.cumsum(terms, dtype=dtype))
        else:
            self.output.write_rounded(start + np.arange(count).astype(dtype) * step)


@dataclass(frozen=True)
class OneHotParams:
    axis: int = -1
    # Whether negative indices count from the end. If not, they are out of range: all is off.
    negative_indices: bool = True


class OneHot(Kernel[OneHotParams]):
    """Give each index a new axis that is on at that position: 1, at depth 3, gives off on off.

    After the indices and the depth come ONNX's vector (off, on), or circle's scalars on and off.
    """

    takes = Arity(3, optional=1)
    typed_input = 2
    domains = {0: Below(limit=1)}

    def configure(self) -> None:
        indices, depth, values, off = self.inputs
        self.check_type(indices, NUMBERS, "indices")
        self.check_type(depth, NUMBERS, "a depth")
        size = read_scalar(depth, "the depth")
        check(0 <= size < math.inf, f"the depth is {size}")
        self._axis = axis = resolve_axis(self.params.axis, indices.rank + 1)
        resize_as_copy(self, values, (*indices.shape[:axis], int(size), *indices.shape[axis:]))
        if off.is_omitted:
            check_shape(values, (2,), "the values")
        else:
            check_element(self, values, "the on value")
            check_element(self, off, "the off value")

    def execute(self) -> None:
        indices, _, values, off = self.inputs
        pair = values.data if off.is_omitted else np.append(off.data, values.data)
        axis, depth = self._axis, self.output.shape[self._axis]
        positions = np.expand_dims(indices.data.astype(np.int64), axis)
        if self.params.negative_indices and indices.dtype.kind != "u":
            positions = np.where(positions < 0, positions + depth, positions)
        classes = np.arange(depth).reshape(depth, *[1] * (indices.rank - axis))
        self.output.write(np.where(positions == classes, pair[1, ...], pair[0, ...]))
