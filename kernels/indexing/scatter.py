"""Operators that write elements at their indices."""

import math
from dataclasses import dataclass
from enum import StrEnum
from typing import TypeVar

import numpy as np

from luci_interp.core import Arity, Array, DataType, Kernel, Shape, check
from luci_interp.core.data_type import BOOL, INDICES, NUMBERS
from luci_interp.core.domains import Index, IndexTuple
from luci_interp.kernels.common.operands import (
    check_element,
    check_same_type,
    check_shape,
    read_shape,
    resize_as_copy,
    warn_if_zero_is_offset,
    widen,
)
from luci_interp.kernels.indexing.gather import (
    addressed_shape,
    check_element_indices,
    element_coordinates,
    tuple_positions,
)


class ScatterReduction(StrEnum):
    """How the updates of one place combine with each other and with what was there."""

    NONE = "none"
    ADD = "add"
    MUL = "mul"
    MAX = "max"
    MIN = "min"
    MEAN = "mean"


_COMBINERS: dict[ScatterReduction, np.ufunc] = {
    ScatterReduction.ADD: np.add,
    ScatterReduction.MUL: np.multiply,
    ScatterReduction.MAX: np.maximum,
    ScatterReduction.MIN: np.minimum,
}
_COMPLEX = frozenset({DataType.COMPLEX64, DataType.COMPLEX128})
_REDUCIBLE = {
    ScatterReduction.ADD: NUMBERS | BOOL | _COMPLEX,
    ScatterReduction.MUL: NUMBERS | BOOL | _COMPLEX,
    ScatterReduction.MAX: NUMBERS | BOOL,
    ScatterReduction.MIN: NUMBERS | BOOL,
    ScatterReduction.MEAN: NUMBERS,
}


def scatter(x: Array, positions: Array, updates: Array, reduction: ScatterReduction) -> Array:
    """A copy of `x` with `updates[i]` reduced into `x[positions[i]]`, in order."""
    if reduction == ScatterReduction.MEAN:
        return _scatter_mean(x, positions, updates)
    if reduction == ScatterReduction.NONE:
        y = x.copy()
        y[positions] = updates
        return y
    y = widen(x).copy()
    _COMBINERS[reduction].at(y, positions, widen(updates))
    return y.astype(x.dtype, copy=False)


def _scatter_mean(x: Array, positions: Array, updates: Array) -> Array:
    is_integer = x.dtype.kind in "iu"
    # Only Python's integers hold every sum of 64-bit ones.
    wide = np.dtype(np.float64 if not is_integer else object if x.itemsize == 8 else np.int64)
    touched, slots, counts = np.unique(positions, return_inverse=True, return_counts=True)
    sums = x[touched].astype(wide)
    np.add.at(sums, slots, updates.astype(wide))
    divisors = (counts + 1).astype(wide).reshape(-1, *[1] * (x.ndim - 1))
    y = x.copy()
    y[touched] = sums // divisors if is_integer else sums / divisors
    return y


@dataclass(frozen=True)
class ScatterNDParams:
    reduction: ScatterReduction = ScatterReduction.NONE


@dataclass(frozen=True)
class ScatterElementsParams(ScatterNDParams):
    axis: int = 0


_Params = TypeVar("_Params", bound=ScatterNDParams)


class _Scatter(Kernel[_Params]):
    takes = Arity(3)

    def check_updates(self, shape: Shape) -> None:
        x, _, updates = self.inputs
        reduction = self.params.reduction
        check_same_type(x, updates)
        check_shape(updates, shape, "the updates")
        self.check_type(x, _REDUCIBLE.get(reduction), f"input to reduce by {reduction}")
        resize_as_copy(self, x, x.shape)

    def write_scattered(self, positions: Array, depth: int) -> None:
        """`positions` count through the first `depth` axes of the input."""
        x, _, updates = self.inputs
        reduction, positions = self.params.reduction, positions.ravel()
        rows = _as_rows(x.data, depth)
        if reduction == ScatterReduction.NONE and _has_repeats(positions, len(rows)):
            self.context.warn("updates one place twice; the last update stands, but need not")
        new_rows = updates.data.reshape(positions.size, *rows.shape[1:])
        self.output.write(scatter(rows, positions, new_rows, reduction).reshape(x.shape))


def _as_rows(x: Array, depth: int) -> Array:
    return x.reshape(math.prod(x.shape[:depth]), *x.shape[depth:])


def _has_repeats(positions: Array, size: int) -> bool:
    is_named = np.zeros(size, bool)
    is_named[positions] = True
    return int(np.count_nonzero(is_named)) < positions.size


class ScatterElements(_Scatter[ScatterElementsParams]):
    """Update an element for each index: on axis 0, y[indices[i, j], j] = updates[i, j]."""

    domains = {1: Index(table=0)}

    def configure(self) -> None:
        self._axis = check_element_indices(self, self.params.axis)
        self.check_updates(self.inputs[1].shape)

    def execute(self) -> None:
        x, indices, _ = self.inputs
        coordinates = element_coordinates(indices.data, x.shape, self._axis)
        self.write_scattered(np.asarray(np.ravel_multi_index(coordinates, x.shape)), x.rank)


class ScatterND(_Scatter[ScatterNDParams]):
    """Update an element or a slice for each tuple of indices: y[*indices[i]] = updates[i]."""

    domains = {1: IndexTuple(table=0)}

    def configure(self) -> None:
        x, indices, _ = self.inputs
        self.check_type(indices, INDICES, "indices")
        self.check_updates(addressed_shape(indices, x.shape))

    def execute(self) -> None:
        x, indices, _ = self.inputs
        positions = tuple_positions(indices.data, x.shape, from_end=True)
        self.write_scattered(positions, indices.shape[-1])


class ScatterIntoZeros(Kernel[None]):
    """Add updates to zeros of the given shape: y[*indices[i]] += updates[i]."""

    takes = Arity(3)
    types = NUMBERS | BOOL
    typed_input = 1

    def configure(self) -> None:
        indices, updates, shape = self.inputs
        self.check_type(indices, INDICES, "indices")
        self.check_type(updates, role="updates")
        sizes = read_shape(shape)
        check_shape(updates, addressed_shape(indices, sizes), "the updates")
        resize_as_copy(self, updates, sizes)
        warn_if_zero_is_offset(self)

    def execute(self) -> None:
        indices, updates, _ = self.inputs
        shape = self.output.shape
        zeros = _as_rows(np.zeros(shape, self.output.dtype), indices.shape[-1])
        positions = tuple_positions(indices.data, shape).ravel()
        rows = _as_rows(updates.data, indices.rank - 1)
        self.output.write(scatter(zeros, positions, rows, ScatterReduction.ADD).reshape(shape))


@dataclass(frozen=True)
class SparseToDenseParams:
    # Whether the indices are promised to be in order, with no repeats.
    validate_indices: bool = False


class SparseToDense(Kernel[SparseToDenseParams]):
    """A tensor of the default value, but for the given elements: y[*indices[i]] = values[i]."""

    takes = Arity(4)
    typed_input = 2

    def configure(self) -> None:
        indices, shape, values, default = self.inputs
        self.check_type(indices, INDICES, "indices")
        sizes = read_shape(shape)
        check(indices.rank <= 2, f"the indices must have rank 2 or less, not {indices.rank}")
        count, depth = self._tuples = (*indices.shape, 1, 1)[:2]
        check(depth == len(sizes), f"the indices address {depth} axes, but there are {len(sizes)}")
        if values.rank:
            check_shape(values, (count,), "the values")
        resize_as_copy(self, values, sizes)
        check_element(self, default, "the default")

    def execute(self) -> None:
        indices, _, values, default = self.inputs
        positions = tuple_positions(indices.data.reshape(self._tuples), self.output.shape)
        if self.params.validate_indices and (np.diff(positions) <= 0).any():
            self.context.warn("the indices repeat or are out of order, which TensorFlow refuses")
        y = np.full(self.output.size, default.data.reshape(()))
        y[positions] = values.data
        self.output.write(y.reshape(self.output.shape))
