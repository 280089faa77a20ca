"""Operators that cut a tensor into several."""

from dataclasses import dataclass
from itertools import accumulate

import numpy as np

from luci_interp.core import Arity, Kernel, Trait, check
from luci_interp.kernels.common.operands import (
    read_int,
    read_ints,
    replace_axis,
    resize_as_copy,
    resolve_axis,
)


@dataclass(frozen=True)
class SplitParams:
    # Without sizes, whether the last part may be smaller than the others.
    uneven: bool = False
    # Whether one size may be -1: whatever is left.
    open_size: bool = False


class Split(Kernel[SplitParams]):
    """Cut the input along an axis. The operands are the input, the axis and the parts' sizes."""

    takes = Arity(2, optional=1)
    gives = Arity(1, variadic=True)
    traits = Trait.SLICES

    def configure(self) -> None:
        x, axis, sizes = self.inputs
        self._axis = resolve_axis(read_int(axis, "the axis"), x.rank)
        total = x.shape[self._axis]
        parts = self._equal_parts(total) if sizes.is_omitted else self._given_parts(total)
        self._cuts = list(accumulate(parts[:-1]))
        for output, size in zip(self.outputs, parts):
            resize_as_copy(self, x, replace_axis(x.shape, self._axis, size), output)

    def _equal_parts(self, total: int) -> list[int]:
        count = len(self.outputs)
        size = -(-total // count)
        last = total - size * (count - 1)
        check(
            last == size or (self.params.uneven and last >= 0),
            f"an axis of size {total} does not split into {count} equal parts",
        )
        return [size] * (count - 1) + [last]

    def _given_parts(self, total: int) -> list[int]:
        asked, count = list(read_ints(self.inputs[2], "the sizes")), len(self.outputs)
        check(len(asked) == count, f"{len(asked)} sizes do not pair with {count} outputs")
        parts = list(asked)
        if self.params.open_size and -1 in parts:
            parts[parts.index(-1)] += total - sum(parts)
        check(
            min(parts) >= 0 and sum(parts) == total,
            f"the sizes {asked} do not make up an axis of size {total}",
        )
        return parts

    def execute(self) -> None:
        for output, part in zip(
            self.outputs, np.split(self.inputs[0].data, self._cuts, self._axis)
        ):
            output.write(part)


@dataclass(frozen=True)
class UnpackParams:
    axis: int = 0


class Unpack(Kernel[UnpackParams]):
    """Take an axis apart, with a result for each position on it."""

    gives = Arity(1, variadic=True)
    traits = Trait.COPIES

    def configure(self) -> None:
        (x,), count = self.inputs, len(self.outputs)
        axis = resolve_axis(self.params.axis, x.rank)
        check(
            x.shape[axis] == count, f"an axis of size {x.shape[axis]} does not give {count} outputs"
        )
        for output in self.outputs:
            resize_as_copy(self, x, replace_axis(x.shape, axis), output)

    def execute(self) -> None:
        parts = np.moveaxis(self.inputs[0].data, self.params.axis, 0)
        for position, output in enumerate(self.outputs):
            output.write(parts[position, ...])
