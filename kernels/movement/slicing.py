"""Operators that cut a box out of a tensor."""

from abc import abstractmethod
from dataclasses import dataclass

import numpy as np

from luci_interp.core import Arity, Kernel, Trait, check
from luci_interp.core.kernel import Params
from luci_interp.kernels.common.operands import (
    read_ints,
    resize_as_copy,
    resolve_axes,
    warn_if_luci,
)

# For each axis a range, or one position, which drops the axis. None inserts an axis.
_Index = list[slice | int | None]


class _Slicing(Kernel[Params]):
    traits = Trait.SLICES

    @abstractmethod
    def index(self) -> _Index:
        """What to take, as NumPy's subscript."""

    def configure(self) -> None:
        x = self.inputs[0]
        # The ellipsis keeps a single element an array.
        self._index = (*self.index(), ...)
        resize_as_copy(self, x, np.broadcast_to(False, x.shape)[self._index].shape)

    def execute(self) -> None:
        self.output.write(self.inputs[0].data[self._index])


@dataclass(frozen=True)
class SliceParams:
    # Whether the third operand holds sizes, -1 meaning the rest, in place of ends.
    by_size: bool = False


class Slice(_Slicing[SliceParams]):
    """Take from starts to ends, on the given axes and in the given steps."""

    takes = Arity(3, optional=2)

    def index(self) -> _Index:
        x, *operands = self.inputs
        starts = read_ints(operands[0], "the starts")
        ends = read_ints(operands[1], "the sizes" if self.params.by_size else "the ends")
        count = len(starts)
        axes = range(count) if operands[2].is_omitted else read_ints(operands[2], "the axes")
        steps = (1,) * count if operands[3].is_omitted else read_ints(operands[3], "the steps")
        check(
            count == len(ends) == len(axes) == len(steps),
            f"{count} starts do not pair with {len(ends)} ends, {len(axes)} axes "
            f"and {len(steps)} steps",
        )
        check(0 not in steps, "a step is 0")
        if self.params.by_size:
            check(count == x.rank, f"{count} starts do not suit rank {x.rank}")
        cut = _cut_by_size if self.params.by_size else _cut_to_end
        index: _Index = [slice(None)] * x.rank
        for axis, start, end, step in zip(resolve_axes(axes, x.rank), starts, ends, steps):
            index[axis] = slice(*cut(start, end, x.shape[axis]), step)
        return index


def _cut_to_end(start: int, end: int, size: int) -> tuple[int, int]:
    # Going backwards from before the axis, ONNX takes the first element, where Python takes none.
    return max(start, -size), end


def _cut_by_size(start: int, count: int, size: int) -> tuple[int, int]:
    end = size if count == -1 else start + count
    check(0 <= start <= end <= size, f"{count} elements from {start} leave an axis of size {size}")
    return start, end


@dataclass(frozen=True)
class StridedSliceParams:
    """Bit i of each mask belongs to entry i of the begins, ends and strides."""

    begin_mask: int = 0
    end_mask: int = 0
    ellipsis_mask: int = 0
    new_axis_mask: int = 0
    shrink_axis_mask: int = 0
    # Whether the ends count from the begins.
    offset: bool = False


class StridedSlice(_Slicing[StridedSliceParams]):
    """Python's subscripts, such as x[1, ..., None, ::-2], spelt as three vectors and masks."""

    takes = Arity(4)

    def index(self) -> _Index:
        x, params = self.inputs[0], self.params
        roles = ("the begins", "the ends", "the strides")
        begins, ends, strides = map(read_ints, self.inputs[1:], roles)
        count = len(begins)
        check(
            count == len(ends) == len(strides),
            f"{count} begins do not pair with {len(ends)} ends and {len(strides)} strides",
        )
        ellipses = _set_bits(params.ellipsis_mask, count)
        new_axes = _set_bits(params.new_axis_mask, count) - ellipses
        check(len(ellipses) <= 1, "the ellipsis mask has more than one bit set")
        named = count - len(ellipses) - len(new_axes)
        check(named <= x.rank, f"{named} axes are sliced, but the input has rank {x.rank}")
        if ellipses or new_axes:
            warn_if_luci(self, "refuses the ellipsis and new-axis masks")
        index: _Index = []
        for entry, bounds in enumerate(zip(begins, ends, strides)):
            if entry in ellipses:
                index += [slice(None)] * (x.rank - named)
            elif entry in new_axes:
                index.append(None)
            else:
                index.append(self._cut(entry, x.shape[len(index) - index.count(None)], *bounds))
        return index

    def _cut(self, entry: int, size: int, begin: int, end: int, stride: int) -> slice | int:
        params, bit = self.params, 1 << entry
        check(stride != 0, "a stride is 0")
        start = None if params.begin_mask & bit else begin
        if params.shrink_axis_mask & bit:
            position = (0 if stride > 0 else -1) if start is None else start
            check(-size <= position < size, f"index {position} leaves an axis of size {size}")
            return position
        stop = end
        if params.offset:
            stop += slice(start, None, stride).indices(size)[0]
            # Past the front is not a position that counts from the back.
            stop -= size if stop < 0 else 0
        cut = slice(start, None if params.end_mask & bit else stop, stride)
        if params.offset and len(range(size)[cut]) != len(range(0, end, stride)):
            self.context.warn(f"the offset {end} is not the slice's extent, so runtimes may differ")
        return cut


def _set_bits(mask: int, count: int) -> set[int]:
    return {bit for bit in range(count) if mask >> bit & 1}
