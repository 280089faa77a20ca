"""Checks and readers that many kernels share."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import numpy as np

from luci_interp.core import Array, DataType, Kernel, Shape, Tensor, check
from luci_interp.core.errors import fail
from luci_interp.core.tensor_type import format_shape


def read_ints(tensor: Tensor, role: str) -> tuple[int, ...]:
    """The values of a scalar or vector of integers."""
    check(
        tensor.element_type.is_integer and tensor.rank <= 1,
        f"{role} must be a vector of integers, not {tensor.type}",
    )
    return tuple(tensor.data.ravel().tolist())


def read_shape(tensor: Tensor) -> Shape:
    shape = read_ints(tensor, "the shape")
    check(min(shape, default=0) >= 0, f"the shape {format_shape(shape)} has a negative size")
    return shape


def read_scalar(tensor: Tensor, role: str) -> Any:
    """The only element, as a Python number."""
    check(tensor.size == 1, f"{role} must be one value, not {tensor.type}")
    return tensor.data.item()


def resolve_axis(axis: int, rank: int) -> int:
    """Count an axis from the front."""
    check(-rank <= axis < rank, f"axis {axis} is out of range for rank {rank}")
    return axis % rank


def resolve_axes(axes: Iterable[int], rank: int) -> tuple[int, ...]:
    resolved = tuple(resolve_axis(axis, rank) for axis in axes)
    check(len(set(resolved)) == len(resolved), f"axes {list(resolved)} name an axis twice")
    return resolved


def check_rank(tensor: Tensor, rank: int, role: str = "the input") -> None:
    check(tensor.rank == rank, f"{role} must have rank {rank}, not {tensor.rank}")


def check_shape(tensor: Tensor, shape: Shape, role: str) -> None:
    check(
        tensor.shape == shape,
        f"{role} must have shape {format_shape(shape)}, not {format_shape(tensor.shape)}",
    )


def check_same_type(*tensors: Tensor) -> None:
    """Those that are not omitted share an element type."""
    types = dict.fromkeys(str(t.element_type) for t in tensors if not t.is_omitted)
    check(len(types) <= 1, f"the operands must share a type, not be {' and '.join(types)}")


def broadcast_shapes(*shapes: Shape) -> Shape:
    try:
        return np.broadcast_shapes(*shapes)
    except ValueError:
        fail(f"shapes {' and '.join(map(format_shape, shapes))} do not broadcast")


def warn_if_rescaled(kernel: Kernel[Any], source: Tensor, result: Tensor) -> None:
    """Warn if an operator that copies quantized codes as they are changes what they mean."""
    before, after = source.quantization, result.quantization
    if before and after and (before.scale, before.zero_point) != (after.scale, after.zero_point):
        kernel.context.warn(
            f"copies codes with {before} to a tensor with {after}, without rescaling"
        )


def widen(array: Array) -> Array:
    """Floats narrower than float32 as float32, so that a result is rounded only once."""
    is_narrow_float = array.itemsize < 4 and DataType.from_numpy(array.dtype).is_float
    return array.astype(np.float32) if is_narrow_float else array
