"""Between torch's values and ours."""

from __future__ import annotations

from typing import Any

import numpy as np
import torch

from luci_interp.core import Array, DataType, InputError, TensorType, UnsupportedError
from luci_interp.core.scalar_type import data_type_of

_NUMBERS = (
    (bool | torch.SymBool, DataType.BOOL),
    (int | torch.SymInt, DataType.INT64),
    (float | torch.SymFloat, DataType.FLOAT64),
)


def element_type(dtype: torch.dtype) -> DataType:
    try:
        return data_type_of(dtype)
    except InputError:
        raise UnsupportedError(f"{dtype} is not supported") from None


def torch_type(kind: DataType) -> torch.dtype:
    return getattr(torch, kind.numpy.name)


def type_of(value: object) -> TensorType | None:
    """Of a tensor or a number, be it real or one that stands for any while torch traces."""
    if isinstance(value, torch.Tensor):
        return TensorType(element_type(value.dtype), tuple(map(axis_of, value.shape)))
    return next((TensorType(kind, ()) for cls, kind in _NUMBERS if isinstance(value, cls)), None)


def axis_of(size: Any) -> int | str:
    """A size, or the formula of an open one. Asking torch for its value would fix it."""
    if isinstance(size, int):
        return size
    formula = size.node.expr
    return int(formula) if formula.is_number else str(formula)


def to_torch(array: Array) -> torch.Tensor:
    """A copy, by way of its bytes, since torch reads no NumPy array of bfloat16 or float8."""
    tensor = torch.empty(array.shape, dtype=torch_type(DataType.from_numpy(array.dtype)))
    if array.size:
        tensor.view(-1).view(torch.uint8).numpy()[:] = np.frombuffer(array.tobytes(), np.uint8)
    return tensor
