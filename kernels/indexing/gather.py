"""Operators that pick elements by their indices."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from luci_interp.core import Arity, Array, DataType, Kernel, Shape, Tensor, Trait, check
from luci_interp.core.data_type import INDICES
from luci_interp.core.domains import Index, IndexTuple
from luci_interp.kernels.common.operands import (
    check_rank,
    replace_axis,
    resize_as_copy,
    resolve_axis,
    resolve_indices,
    warn_if_luci,
)

# Beside ONNX's two types of index, TFLite's gathers take int16.
_GATHER_INDICES = INDICES | {DataType.INT16}


def _check_batches(x: Tensor, indices: Tensor, count: int) -> None:
    ours, theirs = list(x.shape[:count]), list(indices.shape[:count])
    check(ours == theirs, f"the input has batch axes {ours}, but the indices have {theirs}")


@dataclass(frozen=True)
class GatherParams:
    axis: int = 0
    batch_dims: int = 0
    # Whether negative indices count from the end, as in ONNX. In circle they are errors.
    negative_indices: bool = True


class Gather(Kernel[GatherParams]):
    """Replace an axis by the entries that the indices name; each batch has its own indices."""

    takes = Arity(2)
    traits = Trait.COPIES
    domains = {1: Index(table=0)}

    def configure(self) -> None:
        x, indices = self.inputs
        self.check_type(indices, _GATHER_INDICES, "indices")
        axis, batches = resolve_axis(self.params.axis, x.rank), self.params.batch_dims
        batches += indices.rank if batches < 0 else 0
        check(
            0 <= batches <= min(axis, indices.rank),
            f"{self.params.batch_dims} batch axes do not suit axis {axis} "
            f"and indices of rank {indices.rank}",
        )
        _check_batches(x, indices, batches)
        if batches:
            warn_if_luci(self, "ignores batch_dims")
        self._axis, self._batches = axis, batches
        resize_as_copy(self, x, replace_axis(x.shape, axis, *indices.shape[batches:]))

    def execute(self) -> None:
        x, axis, batches = self.inputs[0].stored, self._axis, self._batches
        indices = resolve_indices(self.inputs[1].data, x.shape[axis], self.params.negative_indices)
        if batches == 0:
            # One index as a vector, since NumPy would unwrap a single string.
            y = x.take(np.atleast_1d(indices), axis)
        else:
            count = math.prod(x.shape[:batches])
            rows = indices.reshape(count, math.prod(indices.shape[batches:]))
            tables = np.moveaxis(x.reshape(count, *x.shape[batches:]), axis - batches + 1, 1)
            y = np.moveaxis(tables[np.arange(count)[:, None], rows], 1, axis - batches + 1)
        self.output.write(y.reshape(self.output.shape))


def check_element_indices(kernel: Kernel[Any], axis: int) -> int:
    """Check a second operand that has an index along `axis` for each element; resolve the axis."""
    x, indices = kernel.inputs[:2]
    kernel.check_type(indices, INDICES, "indices")
    check_rank(indices, x.rank, "the indices")
    axis = resolve_axis(axis, x.rank)
    for other, (size, count) in enumerate(zip(x.shape, indices.shape)):
        check(
            other == axis or count <= size,
            f"the indices have size {count} on axis {other}, where the input has {size}",
        )
    return axis


def element_coordinates(indices: Array, shape: Shape, axis: int) -> tuple[Array, ...]:
    """Each index's own coordinates, but for `axis`, where its value stands."""
    coordinates: list[Array] = list(np.indices(indices.shape, sparse=True))
    coordinates[axis] = resolve_indices(indices, shape[axis], from_end=True)
    return tuple(coordinates)


@dataclass(frozen=True)
class GatherElementsParams:
    axis: int = 0


class GatherElements(Kernel[GatherElementsParams]):
    """Pick an element for each index: on axis 0, y[i, j] = x[indices[i, j], j]."""

    takes = Arity(2)
    domains = {1: Index(table=0)}

    def configure(self) -> None:
        x, indices = self.inputs
        self._axis = check_element_indices(self, self.params.axis)
        resize_as_copy(self, x, indices.shape)

    def execute(self) -> None:
        x, indices = self.inputs
        self.output.write(x.data[element_coordinates(indices.data, x.shape, self._axis)])


def addressed_shape(indices: Tensor, shape: Shape, batches: int = 0) -> Shape:
    """The shape of what the tuples along the indices' last axis address in a tensor."""
    check(indices.rank > batches, f"the indices must have rank {batches + 1} or more")
    depth = batches + indices.shape[-1]
    check(depth <= len(shape), f"the indices address {depth} axes, but there are {len(shape)}")
    return (*indices.shape[:-1], *shape[depth:])


def tuple_positions(indices: Array, shape: Shape, from_end: bool = False) -> Array:
    """For each tuple along the indices' last axis, its row-major position in the leading axes."""
    positions = np.zeros(indices.shape[:-1], np.intp)
    for axis in range(indices.shape[-1]):
        positions *= shape[axis]
        positions += resolve_indices(indices[..., axis], shape[axis], from_end)
    return positions


@dataclass(frozen=True)
class GatherNDParams:
    batch_dims: int = 0
    negative_indices: bool = True


class GatherND(Kernel[GatherNDParams]):
    """Pick an element or a slice for each tuple of indices: y[i] = x[*indices[i]]."""

    takes = Arity(2)
    domains = {1: IndexTuple(table=0)}

    def configure(self) -> None:
        x, indices = self.inputs
        batches = self.params.batch_dims
        self.check_type(indices, _GATHER_INDICES, "indices")
        check(0 <= batches < x.rank, f"{batches} batch axes do not suit rank {x.rank}")
        shape = addressed_shape(indices, x.shape, batches)
        _check_batches(x, indices, batches)
        resize_as_copy(self, x, shape)

    def execute(self) -> None:
        x, indices = self.inputs
        batches = self.params.batch_dims
        depth = batches + indices.shape[-1]
        positions = tuple_positions(indices.data, x.shape[batches:], self.params.negative_indices)
        count = math.prod(x.shape[:batches])
        rows = positions.reshape(count, math.prod(positions.shape[batches:]))
        tables = x.data.reshape(count, math.prod(x.shape[batches:depth]), *x.shape[depth:])
        self.output.write(tables[np.arange(count)[:, None], rows].reshape(self.output.shape))
