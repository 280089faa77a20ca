"""Operators that keep as many elements as the data decides."""

from dataclasses import dataclass

import numpy as np

from luci_interp.core import Arity, Array, DataType, Kernel, Tensor, check
from luci_interp.core.data_type import BOOL, INDICES
from luci_interp.kernels.common.operands import (
    check_rank,
    resize_as_copy,
    resolve_axis,
    resolve_indices,
    widen,
)


def _open_shape(x: Tensor, axis: int | None) -> tuple[int | None, ...]:
    """The input's shape with the axis left open. With no axis, the input counts as a vector."""
    if axis is None:
        return (None,)
    axis = resolve_axis(axis, x.rank)
    return (*x.shape[:axis], None, *x.shape[axis + 1 :])


def _along(x: Tensor, axis: int | None) -> tuple[Array, int]:
    return (x.data.ravel(), 0) if axis is None else (x.data, axis)


@dataclass(frozen=True)
class CompressParams:
    axis: int | None = None


class Compress(Kernel[CompressParams]):
    """Keep the slices where the condition holds. Past its end, it does not."""

    takes = Arity(2)

    def configure(self) -> None:
        x, condition = self.inputs
        self.check_type(condition, BOOL, "a condition")
        check_rank(condition, 1, "the condition")
        resize_as_copy(self, x, _open_shape(x, self.params.axis))

    def execute(self) -> None:
        x, axis = _along(self.inputs[0], self.params.axis)
        kept = resolve_indices(np.flatnonzero(self.inputs[1].data), x.shape[axis])
        self.output.write(x.take(kept, axis))


@dataclass(frozen=True)
class NonZeroParams:
    # Circle has a row for each element found, ONNX a row for each axis.
    row_per_element: bool = False


class NonZero(Kernel[NonZeroParams]):
    """The coordinates of the elements that are not zero, false or empty, in row-major order."""

    def configure(self) -> None:
        (x,) = self.inputs
        if x.quantization and any(x.quantization.zero_point):
            self.context.warn(f"looks for the code 0, which is not zero under {x.quantization}")
        shape = (None, x.rank) if self.params.row_per_element else (x.rank, None)
        self.output.resize(shape, DataType.INT64)

    def execute(self) -> None:
        found = np.argwhere(self.inputs[0].data.astype(bool))
        self.output.write_rounded(found if self.params.row_per_element else found.T)


@dataclass(frozen=True)
class UniqueParams:
    axis: int | None = None
    # If not, the values come in the order in which they first appear.
    sorted: bool = True
    # Circle's form, whose only results are the values and the inverse.
    inverse_only: bool = False
    index_type: DataType = DataType.INT64


class Unique(Kernel[UniqueParams]):
    """The distinct elements or slices, their first positions, the inverse and their counts.

    The inverse says, for each element or slice of the input, which of the distinct ones it is.
    """

    gives = Arity(1, optional=3)

    def configure(self) -> None:
        (x,), index_type = self.inputs, self.params.index_type
        check(index_type in INDICES, f"the indices must be int32 or int64, not {index_type}")
        resize_as_copy(self, x, _open_shape(x, self.params.axis))
        for output in self.outputs[1:]:
            output.resize((None,), index_type)

    def execute(self) -> None:
        x, axis = _along(self.inputs[0], self.params.axis)
        _, first, inverse, counts = np.unique(
            _sort_keys(np.moveaxis(x, axis, 0)),
            return_index=True,
            return_inverse=True,
            return_counts=True,
        )
        if not self.params.sorted:
            order = np.argsort(first)
            first, inverse, counts = first[order], np.argsort(order)[inverse], counts[order]
        self.output.write(x.take(first, axis))
        results = (inverse,) if self.params.inverse_only else (first, inverse, counts)
        for output, result in zip(self.outputs[1:], results):
            output.write_rounded(result)


def _sort_keys(slices: Array) -> Array:
    """A vector that sorts and compares as the slices do."""
    if slices.ndim == 1:
        return widen(slices)
    if slices.size == 0:
        return np.zeros(len(slices))
    # NumPy finds distinct rows of numbers only, so each element is replaced by its rank.
    ranks = np.unique(widen(slices), return_inverse=True)[1].reshape(len(slices), -1)
    return np.unique(ranks, return_inverse=True, axis=0)[1].ravel()
