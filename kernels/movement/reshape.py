"""Operators that give the same elements, in the same order, another shape."""

import math
from abc import abstractmethod
from dataclasses import dataclass

from luci_interp.core import Arity, Kernel, Shape, Tensor, Trait, check
from luci_interp.core.domains import FIRST_AXIS, ResultShape
from luci_interp.core.kernel import Params
from luci_interp.kernels.common.operands import (
    read_ints,
    resize_as_copy,
    resolve_axes,
    resolve_axis,
)


def _channel_stride(x: Tensor) -> int | None:
    """How many elements in a row share a scale, if the tensor is quantized by channel."""
    axis = x.quantization.axis if x.quantization else None
    return None if axis is None else math.prod(x.shape[axis + 1 :])


class _Reshaping(Kernel[Params]):
    traits = Trait.RESHAPES

    @abstractmethod
    def new_shape(self, shape: Shape) -> Shape:
        """The result's shape, given the input's."""

    def configure(self) -> None:
        x = self.inputs[0]
        resize_as_copy(self, x, self.new_shape(x.shape))
        before, after = _channel_stride(x), _channel_stride(self.output)
        if before and after and before != after:
            self.context.warn("gives the quantized channels' scales to other elements")

    def execute(self) -> None:
        self.output.write(self.inputs[0].data.reshape(self.output.shape))


@dataclass(frozen=True)
class ReshapeParams:
    # Whether a size of 0 is meant as it stands. If not, it copies the input's size on that axis.
    allow_zero: bool = True


class Reshape(_Reshaping[ReshapeParams]):
    """Take the given shape, in which one size may be -1: whatever is left."""

    takes = Arity(2)
    domains = {1: ResultShape()}

    def new_shape(self, shape: Shape) -> Shape:
        asked = list(read_ints(self.inputs[1], "the shape"))
        check(min(asked, default=0) >= -1, f"the shape {asked} has a size below -1")
        check(asked.count(-1) <= 1, f"the shape {asked} leaves more than one size open")
        sizes = list(asked)
        if not self.params.allow_zero:
            check(0 not in asked[len(shape) :], f"the shape {asked} copies an axis that is absent")
            sizes = [size or shape[axis] for axis, size in enumerate(asked)]
        if -1 in sizes:
            # Where both shapes are empty, their other axes settle the open size.
            total = math.prod(filter(None, shape) if 0 in sizes else shape)
            sizes[sizes.index(-1)] = total // math.prod(size for size in sizes if size > 0)
        count = math.prod(shape)
        check(math.prod(sizes) == count, f"{count} elements do not fill the shape {asked}")
        return tuple(sizes)


@dataclass(frozen=True)
class FlattenParams:
    axis: int = 1


class Flatten(_Reshaping[FlattenParams]):
    """Make a matrix, with the axes before `axis` as rows: [2,3,4] at axis 1 gives [2,12]."""

    def new_shape(self, shape: Shape) -> Shape:
        axis, rank = self.params.axis, len(shape)
        check(-rank <= axis <= rank, f"axis {axis} is out of range for rank {rank}")
        return math.prod(shape[:axis]), math.prod(shape[axis:])


class Squeeze(_Reshaping[None]):
    """Remove the given axes of size 1, or all of them if the operand is omitted."""

    takes = Arity(1, optional=1)

    def new_shape(self, shape: Shape) -> Shape:
        if self.inputs[1].is_omitted:
            return tuple(size for size in shape if size != 1)
        axes = {resolve_axis(axis, len(shape)) for axis in read_ints(self.inputs[1], "the axes")}
        for axis in axes:
            check(shape[axis] == 1, f"axis {axis} has size {shape[axis]}, not 1")
        return tuple(size for axis, size in enumerate(shape) if axis not in axes)


class Unsqueeze(_Reshaping[None]):
    """Insert axes of size 1, at positions that count in the result."""

    takes = Arity(2)
    domains = {1: FIRST_AXIS}

    def new_shape(self, shape: Shape) -> Shape:
        given = read_ints(self.inputs[1], "the axes")
        sizes = list(shape)
        for axis in sorted(resolve_axes(given, len(shape) + len(given))):
            sizes.insert(axis, 1)
        return tuple(sizes)
