"""Operators that find where values stand in an order."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import ClassVar

import numpy as np

from luci_interp.core import Arity, Array, DataType, Kernel, Trait, check
from luci_interp.core.data_type import BOOL, FLOATS, INDICES, NUMBERS
from luci_interp.core.domains import FIRST_AXIS, Count
from luci_interp.core.kernel import Bounds
from luci_interp.kernels.common.operands import (
    read_int,
    replace_axis,
    resize_as_copy,
    resolve_axis,
    widen,
)


def _check_index_type(index_type: DataType, size: int) -> None:
    check(
        index_type in INDICES | {DataType.INT16} and size - 1 <= index_type.integer_range[1],
        f"{index_type} cannot index an axis of size {size}",
    )


@dataclass(frozen=True)
class ArgExtremeParams:
    axis: int = 0
    keep_dims: bool = False
    select_last_index: bool = False
    output_type: DataType = DataType.INT64
    # As in PyTorch, the first NaN is both the greatest value and the least.
    nan_wins: bool = False


class _ArgExtreme(Kernel[ArgExtremeParams]):
    """A second operand, if there is one, gives the axis in place of the params."""

    takes = Arity(1, optional=1)
    types = NUMBERS | BOOL
    largest: ClassVar[bool]
    traits = Trait.PICKS
    domains = {1: FIRST_AXIS}

    def configure(self) -> None:
        x, given = self.inputs
        self.check_type(x)
        axis = self.params.axis if given.is_omitted else read_int(given, "the axis")
        self._axis = axis = resolve_axis(axis, x.rank)
        check(x.shape[axis] > 0, f"axis {axis} is empty")
        if x.quantization and x.quantization.is_per_channel and x.quantization.axis == axis:
            self.context.warn("compares the channels' codes as they are, without their scales")
        _check_index_type(self.params.output_type, x.shape[axis])
        kept = (1,) if self.params.keep_dims else ()
        self.output.resize(replace_axis(x.shape, axis, *kept), self.params.output_type)

    def execute(self) -> None:
        x = widen(self.inputs[0].data)
        positions = self._find(x)
        skips_nan = x.dtype.kind == "f" and not self.params.nan_wins
        if skips_nan and np.isnan(np.take_along_axis(x, positions, self._axis)).any():
            # Runtimes keep the best so far, so a NaN wins if it comes first, and never otherwise.
            is_nan = np.isnan(x)
            positions = self._find(np.where(is_nan, -np.inf if self.largest else np.inf, x))
            positions = np.where(is_nan.take([0], self._axis), 0, positions)
        self.output.write_rounded(positions.reshape(self.output.shape))

    def _find(self, x: Array) -> Array:
        find, axis = np.argmax if self.largest else np.argmin, self._axis
        if self.params.select_last_index:
            return np.asarray(x.shape[axis] - 1 - find(np.flip(x, axis), axis, keepdims=True))
        return np.asarray(find(x, axis, keepdims=True))

    @classmethod
    def result_bounds(cls, params: ArgExtremeParams, operands: Sequence[Array]) -> Bounds:
        return 0, operands[0].shape[int(operands[1].item()) if operands[1:] else params.axis] - 1


class ArgMax(_ArgExtreme):
    """The position of the greatest value along an axis."""

    largest = True


class ArgMin(_ArgExtreme):
    """The position of the least value along an axis."""

    largest = False


@dataclass(frozen=True)
class TopKParams:
    axis: int = -1
    largest: bool = True
    # The results are always sorted. This says whether the model may rely on that.
    sorted: bool = True
    index_type: DataType = DataType.INT64


class TopK(Kernel[TopKParams]):
    """The k greatest or least values along an axis, and their positions.

    Of equal values, the earlier comes first. NaN is greater than any number.
    """

    takes = Arity(2)
    gives = Arity(2)
    types = NUMBERS
    traits = Trait.RANKS
    domains = {1: Count(of=0, most=5)}

    def configure(self) -> None:
        x = self.inputs[0]
        self.check_type(x)
        axis = resolve_axis(self.params.axis, x.rank)
        self._k = k = read_int(self.inputs[1], "k")
        check(
            0 <= k <= x.shape[axis], f"cannot take {k} values from an axis of size {x.shape[axis]}"
        )
        _check_index_type(self.params.index_type, x.shape[axis])
        if not self.params.sorted and k > 1:
            self.context.warn("leaves the order of its results open, so runtimes may differ in it")
        shape = replace_axis(x.shape, axis, k)
        resize_as_copy(self, x, shape)
        self.outputs[1].resize(shape, self.params.index_type)

    def execute(self) -> None:
        axis = self.params.axis
        x = np.moveaxis(self.inputs[0].data, axis, -1)
        if self.params.largest:
            # Sorting the mirror image, and mirroring the result, keeps ties in order.
            mirrored = np.argsort(widen(x)[..., ::-1], kind="stable")
            order = x.shape[-1] - 1 - mirrored[..., ::-1][..., : self._k]
        else:
            order = np.argsort(widen(x), kind="stable")[..., : self._k]
        self.output.write(np.moveaxis(np.take_along_axis(x, order, -1), -1, axis))
        self.outputs[1].write_rounded(np.moveaxis(order, -1, axis))


@dataclass(frozen=True)
class BucketizeParams:
    boundaries: tuple[float, ...] = ()


class Bucketize(Kernel[BucketizeParams]):
    """For each value, how many boundaries it has reached: 0 10 put -5, 0, 12 in buckets 0, 1, 2."""

    types = FLOATS | INDICES

    def configure(self) -> None:
        (x,) = self.inputs
        self.check_type(x)
        check(
            all(a <= b for a, b in pairwise(self.params.boundaries)), "the boundaries must ascend"
        )
        self.output.resize(x.shape, DataType.INT32)

    def execute(self) -> None:
        x = widen(self.inputs[0].data)
        # The boundaries are float32, and TFLite rounds integers to that to compare them.
        values = x if x.dtype.kind == "f" else x.astype(np.float32)
        self.output.write_rounded(np.searchsorted(self.params.boundaries, values, "right"))
