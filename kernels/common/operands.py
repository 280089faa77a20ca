"""Checks and readers that many kernels share."""

from __future__ import annotations

from collections.abc import Iterable
from functools import lru_cache
from typing import Any

import numpy as np

from luci_interp.core import Array, DataType, Kernel, Shape, Tensor, check
from luci_interp.core.arithmetic import LUCI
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


def read_int(tensor: Tensor, role: str) -> int:
    check(tensor.element_type.is_integer, f"{role} must be an integer, not {tensor.type}")
    return int(read_scalar(tensor, role))


def read_int_pairs(tensor: Tensor, count: int, role: str) -> list[tuple[int, int]]:
    """The rows (before, after) of a matrix of pads or crops."""
    check(tensor.element_type.is_integer, f"{role} must be integers, not {tensor.element_type}")
    check_shape(tensor, (count, 2), role)
    rows = tensor.data.tolist()
    check((tensor.data >= 0).all(), f"{role} {rows} must not be negative")
    return [(before, after) for before, after in rows]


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
    types = dict.fromkeys([t.element_type for t in tensors if not t.is_omitted])
    if len(types) > 1:
        fail(f"the operands must share a type, not be {' and '.join(map(str, types))}")


@lru_cache(maxsize=1024)
def broadcast_shapes(*shapes: Shape) -> Shape:
    try:
        return np.broadcast_shapes(*shapes)
    except ValueError:
        fail(f"shapes {' and '.join(map(format_shape, shapes))} do not broadcast")


def warn_if_rescaled(kernel: Kernel[Any], source: Tensor, result: Tensor) -> None:
    """Warn if an operator that copies quantized codes as they are changes what they mean."""
    before, after = source.quantization, result.quantization
    if before is None or after is None or before == after:
        return
    old, new = (set(zip(q.scale, q.zero_point)) for q in (before, after))
    # A slice of a tensor that is quantized by channel rightly keeps only some of the scales.
    if not (new <= old if source.shape != result.type.shape else new == old):
        kernel.context.warn(
            f"copies codes with {before} to a tensor with {after}, without rescaling"
        )


def resize_as_copy(
    kernel: Kernel[Any],
    source: Tensor,
    shape: Iterable[int | None],
    result: Tensor | None = None,
) -> None:
    """Promise a result, by default the first, that holds elements of `source` as they are."""
    result = result or kernel.output
    if source.quantization and source.quantization.is_per_channel:
        # The channels may move, so only the result's own declaration can say where they are.
        result.resize(shape, source.element_type)
    else:
        result.resize(shape, like=source)
    warn_if_rescaled(kernel, source, result)


def check_element(kernel: Kernel[Any], element: Tensor, role: str) -> None:
    """An operand is one value that goes into the result, already resized, as it is."""
    check(element.size == 1, f"{role} must be one value, not {element.type}")
    check_same_type(kernel.output, element)
    warn_if_rescaled(kernel, element, kernel.output)


def warn_if_luci(kernel: Kernel[Any], difference: str) -> None:
    """Under luci's profile, say that luci-interpreter departs from the format here."""
    if kernel.context.arithmetic == LUCI:
        kernel.context.warn(f"luci-interpreter would differ: it {difference}")


def zero_of(tensor: Tensor) -> Array:
    """The element that stands for nothing: zero, the zero point, false or the empty string."""
    if tensor.element_type is DataType.STRING:
        return np.array("", object)
    if tensor.is_quantized:
        return np.array(tensor.zero_point).astype(tensor.dtype)
    return np.zeros((), tensor.dtype)


def warn_if_zero_is_offset(kernel: Kernel[Any]) -> None:
    """Warn if an operator that fills with the code 0, as TFLite's does, misses the zero point."""
    quantization = kernel.output.quantization
    if quantization and any(quantization.zero_point):
        kernel.context.warn(f"fills with the code 0, which is not zero under {quantization}")


def replace_axis(shape: Shape, axis: int, *sizes: int) -> Shape:
    """The shape with one axis, counted from the front, replaced by any number of others."""
    return (*shape[:axis], *sizes, *shape[axis + 1 :])


def resolve_indices(indices: Array, size: int, from_end: bool = False) -> Array:
    """Indices into an axis, checked. With `from_end`, negative ones count from its end."""
    if indices.size == 0:
        return indices.astype(np.intp)
    least, greatest = int(indices.min()), int(indices.max())
    for index in (least, greatest):
        check(
            (-size if from_end else 0) <= index < size,
            f"index {index} is out of range for an axis of size {size}",
        )
    indices = indices.astype(np.intp, copy=False)
    return np.where(indices < 0, indices + size, indices) if least < 0 else indices


def widen(array: Array) -> Array:
    """Floats narrower than float32 as float32, so that a result is rounded only once."""
    is_narrow_float = array.itemsize < 4 and DataType.from_numpy(array.dtype).is_float
    return array.astype(np.float32) if is_narrow_float else array
