"""Python's subscripts with arrays, such as x[:, rows, columns] and x[mask]."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from luci_interp.core import Arity, DataType, Kernel, Shape, Tensor, Trait, check
from luci_interp.core.data_type import BOOL, INTEGERS
from luci_interp.core.domains import Index
from luci_interp.kernels.common.operands import (
    broadcast_shapes,
    check_same_type,
    check_shape,
    resize_as_copy,
    resolve_indices,
    widen,
)


def _subscript(kernel: Kernel[Any], shape: Shape, indices: Sequence[Tensor]) -> tuple[Any, ...]:
    """An omitted index takes its axis whole, and a mask takes as many axes as it has."""
    parts: list[Any] = []
    for index in indices:
        axis = len(parts)
        check(axis < len(shape), f"there are too many indices for rank {len(shape)}")
        if index.is_omitted:
            parts.append(slice(None))
        elif index.element_type is DataType.BOOL:
            check(index.rank > 0, "a mask needs an axis")
            check_shape(index, shape[axis : axis + index.rank], "the mask")
            parts += np.nonzero(index.data)
        else:
            kernel.check_type(index, INTEGERS, "indices")
            parts.append(resolve_indices(index.data, shape[axis], from_end=True))
    broadcast_shapes(*(part.shape for part in parts if isinstance(part, np.ndarray)))
    return (*parts, ...)


class Subscript(Kernel[None]):
    """x[indices], by NumPy's rules."""

    takes = Arity(2, variadic=True)
    traits = Trait.COPIES
    domains = {axis + 1: Index(table=0, axis=axis) for axis in range(4)}

    def configure(self) -> None:
        x = self.inputs[0]
        self.output.resize(None, like=x)

    def execute(self) -> None:
        x, *indices = self.inputs
        self.output.write(x.data[_subscript(self, x.shape, indices)])


@dataclass(frozen=True)
class SubscriptUpdateParams:
    # Add to what is there, once for each time that a place is named.
    accumulate: bool = False


class SubscriptUpdate(Kernel[SubscriptUpdateParams]):
    """A copy of x with x[indices] = values. The operands are x, the values and the indices."""

    takes = Arity(3, variadic=True)
    domains = {axis + 2: Index(table=0, axis=axis) for axis in range(4)}

    def configure(self) -> None:
        x, values = self.inputs[:2]
        check_same_type(x, values)
        resize_as_copy(self, x, x.shape)

    def execute(self) -> None:
        x, values, *indices = self.inputs
        subscript, y = _subscript(self, x.shape, indices), widen(x.data).copy()
        shape = np.broadcast_to(False, x.shape)[subscript].shape
        spread = broadcast_shapes(shape, values.shape)
        check(
            math.prod(spread) == math.prod(shape),
            f"values of shape {list(values.shape)} do not fill {list(shape)}",
        )
        updates = np.broadcast_to(widen(values.data), spread).reshape(shape)
        if self.params.accumulate:
            np.add.at(y, subscript, updates)
        else:
            y[subscript] = updates
        self.output.write_rounded(y)


class MaskedScatter(Kernel[None]):
    """Fill the places where the mask holds with the third operand's first elements, in order."""

    takes = Arity(3)

    def configure(self) -> None:
        x, mask, source = self.inputs
        self.check_type(mask, BOOL, "a mask")
        check_same_type(x, source)
        resize_as_copy(self, x, broadcast_shapes(x.shape, mask.shape))

    def execute(self) -> None:
        x, mask = (np.broadcast_to(each.data, self.output.shape) for each in self.inputs[:2])
        source, count = self.inputs[2], int(mask.sum())
        check(count <= source.size, f"{source.size} elements do not fill {count} places")
        y = x.copy()
        y[mask] = source.data.ravel()[:count]
        self.output.write(y)
