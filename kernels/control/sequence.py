"""ONNX's sequences, which are lists, and optionals, which are None when empty."""

from dataclasses import dataclass
from itertools import accumulate
from typing import cast

import numpy as np

from luci_interp.core import Arity, Array, DataType, Kernel, Tensor, Trait, Value, check
from luci_interp.core.data_type import INDICES
from luci_interp.core.domains import Within
from luci_interp.kernels.common.operands import (
    check_same_type,
    read_ints,
    read_scalar,
    resolve_axis,
)


def read_sequence(tensor: Tensor) -> list[Array]:
    check(isinstance(tensor.value, list), f"expected a sequence, not {tensor.describe()}")
    return cast(list[Array], tensor.value)


class SequenceConstruct(Kernel[None]):
    """A sequence of the operands."""

    takes = Arity(0, variadic=True)

    def configure(self) -> None:
        check_same_type(*self.inputs)

    def execute(self) -> None:
        self.output.assign([tensor.data for tensor in self.inputs])


class SequenceEmpty(SequenceConstruct):
    """A sequence of nothing."""

    takes = Arity(0)


class SequenceLength(Kernel[None]):
    """The number of items."""

    def configure(self) -> None:
        self.output.resize((), DataType.INT64)

    def execute(self) -> None:
        self.output.write(np.int64(len(read_sequence(self.inputs[0]))))


class _AtPosition(Kernel[None]):
    """The first operand is a sequence, and the last a position in it."""

    def configure(self) -> None:
        if not self.inputs[-1].is_omitted:
            self.check_type(self.inputs[-1], INDICES, "a position")

    def locate(self, past_end: int = 0) -> tuple[list[Array], int]:
        """The sequence, and the position from its front: the last allowed, if omitted."""
        items, given = read_sequence(self.inputs[0]), self.inputs[-1]
        last = len(items) - 1 + past_end
        position = last if given.is_omitted else read_scalar(given, "the position")
        check(
            -len(items) <= position <= last,
            f"position {position} is outside a sequence of {len(items)}",
        )
        return items, position + len(items) if position < 0 else position


class SequenceAt(_AtPosition):
    """The item at a position."""

    takes = Arity(2)
    domains = {1: Within(0, 2)}

    def execute(self) -> None:
        items, position = self.locate()
        self.output.assign(items[position])


class SequenceErase(_AtPosition):
    """The sequence without the item at a position, by default the last."""

    takes = Arity(1, optional=1)
    domains = {1: Within(0, 2)}

    def execute(self) -> None:
        items, position = self.locate()
        self.output.assign([*items[:position], *items[position + 1 :]])


class SequenceInsert(_AtPosition):
    """The sequence with a tensor put in at a position, by default the end."""

    takes = Arity(2, optional=1)
    typed_input = 1
    domains = {2: Within(0, 2)}

    def execute(self) -> None:
        items, position = self.locate(past_end=1)
        item = self.inputs[1].data
        held = items[0].dtype if items else item.dtype
        check(held == item.dtype, f"a sequence of {held} cannot take {item.dtype}")
        longer: list[Value] = [*items]
        longer.insert(position, item)
        self.output.assign(longer)


@dataclass(frozen=True)
class SplitToSequenceParams:
    axis: int = 0
    # Matters only when no lengths are given.
    keep_dims: bool = True


class SplitToSequence(Kernel[SplitToSequenceParams]):
    """Cut a tensor along an axis: into the given lengths, or parts of one length, by default 1."""

    takes = Arity(1, optional=1)

    def configure(self) -> None:
        x, split = self.inputs
        self.axis = resolve_axis(self.params.axis, x.rank)
        size = x.shape[self.axis]
        lengths = (1,) if split.is_omitted else read_ints(split, "the lengths")
        if split.is_omitted or split.rank == 0:
            check(lengths[0] > 0, f"the length {lengths[0]} is not positive")
            self.ends = [min(start + lengths[0], size) for start in range(0, size, lengths[0])]
        else:
            check(
                min(lengths, default=0) >= 0 and sum(lengths) == size,
                f"lengths {list(lengths)} do not make up an axis of size {size}",
            )
            self.ends = list(accumulate(lengths))

    def execute(self) -> None:
        x, split = self.inputs
        parts = np.split(x.data, self.ends, self.axis)[:-1]
        squeezes = split.is_omitted and not self.params.keep_dims
        self.output.assign([part.squeeze(self.axis) if squeezes else part for part in parts])


@dataclass(frozen=True)
class ConcatFromSequenceParams:
    axis: int
    new_axis: bool = False


class ConcatFromSequence(Kernel[ConcatFromSequenceParams]):
    """Join the items along an axis of theirs, or stack them along a new one."""

    def configure(self) -> None:
        items = read_sequence(self.inputs[0])
        check(items, "the sequence is empty")
        first = items[0]
        axis = self.axis = resolve_axis(self.params.axis, first.ndim + self.params.new_axis)
        parts = [np.expand_dims(x, axis) for x in items] if self.params.new_axis else items
        before, after = parts[0].shape[:axis], parts[0].shape[axis + 1 :]
        for item, part in zip(items, parts):
            check(
                (item.dtype, item.ndim) == (first.dtype, first.ndim)
                and (part.shape[:axis], part.shape[axis + 1 :]) == (before, after),
                f"{first.dtype}{list(first.shape)} and {item.dtype}{list(item.shape)} "
                f"do not join along axis {axis}",
            )
        size = sum(part.shape[axis] for part in parts)
        self.output.resize((*before, size, *after), DataType.from_numpy(first.dtype))

    def execute(self) -> None:
        join = np.stack if self.params.new_axis else np.concatenate
        self.output.write(join(read_sequence(self.inputs[0]), self.axis))


class Optional(Kernel[None]):
    """An optional that holds the operand, or is empty without one."""

    takes = Arity(0, optional=1)

    def configure(self) -> None:
        """Any value may be optional."""

    def execute(self) -> None:
        self.output.assign(None if self.inputs[0].is_omitted else self.inputs[0].value)


class OptionalGetElement(Optional):
    """What an optional holds."""

    takes = Arity(1)

    def execute(self) -> None:
        check(self.inputs[0].value is not None, "the optional is empty")
        super().execute()


class OptionalHasElement(Kernel[None]):
    """Whether the operand is given and is not an empty optional."""

    takes = Arity(0, optional=1)
    traits = Trait.MEASURES

    def configure(self) -> None:
        self.output.resize((), DataType.BOOL)

    def execute(self) -> None:
        x = self.inputs[0]
        self.output.write(np.bool_(not x.is_omitted and x.value is not None))
