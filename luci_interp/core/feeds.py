"""Users' values on their way into and out of a model. Each is copied, so nothing is shared."""

from __future__ import annotations

import sys
from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np

from luci_interp.core.data_type import FLOATS, DataType
from luci_interp.core.errors import InputError
from luci_interp.core.graph import TensorInfo
from luci_interp.core.model import Model
from luci_interp.core.packing import unpack
from luci_interp.core.scalar_type import data_type_of
from luci_interp.core.tensor_type import AffineQuantization, Array, Value, format_shape

# One value for each input: by name, or in the graph's order.
Feed: TypeAlias = Mapping[str, Any] | Sequence[Any]


def find_port(model: Model, key: str | int, side: str) -> int:
    """The position of an "input" or an "output" that is given by name or position."""
    ports = model.graph.inputs if side == "input" else model.graph.outputs
    if isinstance(key, str):
        own = [at for at, tensor in enumerate(ports) if model.names_of(tensor)[0] == key]
        found = own or [at for at, tensor in enumerate(ports) if key in model.names_of(tensor)]
        if len({ports[at] for at in found}) > 1:
            raise refusal(model, f"{len(found)} {side}s are named '{key}'; give a position")
        if found:
            return found[0]
    elif 0 <= key < len(ports):
        return int(key)
    names = ", ".join(f"'{model.graph.tensors[tensor].name}'" for tensor in ports) or "none"
    raise refusal(model, f"there is no {side} {key!r}; the model has {names}")


def in_input_order(model: Model, feed: Feed) -> list[Any]:
    count = len(model.graph.inputs)
    if isinstance(feed, Mapping):
        given = {find_port(model, key, "input"): value for key, value in feed.items()}
        if len(given) < len(feed):
            raise refusal(model, "an input is given twice, under two names")
        for position in range(count):
            if position not in given:
                raise refusal(model, f"input '{model.inputs[position].name}' is not given")
        return [given[position] for position in range(count)]
    values = list(feed) if isinstance(feed, Sequence) else [feed]
    if len(values) != count:
        raise refusal(model, f"the model takes {count} input(s), not {len(values)}")
    return values


def accept_input(model: Model, position: int, given: Any, in_float64: bool = False) -> Value:
    """A copy of the value, if it has the type and shape of this input."""
    info = model.graph.tensors[model.graph.inputs[position]]
    if info.type is None:
        return copy_value(given)
    array = _as_declared(given, info)
    wanted = info.type.element_type
    is_wider = in_float64 and wanted in FLOATS and array.dtype == np.float64
    if (array.dtype != wanted.numpy and not is_wider) or not info.type.admits(array.shape):
        found = f"{array.dtype}{format_shape(array.shape)}"
        raise refusal(model, f"input '{info.name}' must be {info.type}, not {found}")
    return array


def _as_declared(given: Any, info: TensorInfo) -> Array:
    try:
        array = as_array(given)
    except ValueError as error:
        raise InputError(f"input '{info.name}' is not an array: {error}") from error
    _check_torch_scale(given, info)
    # Python's own numbers carry no type, so they take the input's if they fit it.
    if info.type and isinstance(given, int | float | list | tuple) and array.dtype.kind in "if":
        wanted = info.type.element_type
        with np.errstate(all="ignore"):
            typed = array.astype(wanted.numpy)
        if wanted.is_float or (wanted is not DataType.STRING and np.array_equal(typed, array)):
            return typed
    return array


def as_array(given: Any) -> Array:
    """A fresh array in this machine's byte order, with text as Python strings."""
    array = _from_torch(given) if _is_torch(given) else np.asarray(given)
    if array.dtype.kind == "S":
        array = np.char.decode(array, "utf-8", "surrogateescape")
    if array.dtype.kind in "UT":
        return array.astype(object)
    native = array.dtype if array.dtype.isnative else array.dtype.newbyteorder("=")
    return np.array(array, native, order="C")


def _is_torch(given: Any) -> bool:
    # Whoever holds such a tensor has imported torch already.
    return isinstance(given, getattr(sys.modules.get("torch"), "Tensor", ()))


def _from_torch(tensor: Any) -> Array:
    """By way of its bytes, since torch has no NumPy form of bfloat16, float8 or quantized types."""
    element_type, shape = data_type_of(tensor.dtype), tuple(tensor.shape)
    tensor = tensor.detach().cpu()
    plain = tensor.int_repr() if tensor.is_quantized else tensor.to_dense()
    flat = plain.resolve_conj().resolve_neg().reshape(-1)
    # A fresh copy has the stride of 1 that a view as bytes needs, even with under two elements.
    octets = flat.new_empty(flat.shape).copy_(flat).view(sys.modules["torch"].uint8)
    return unpack(octets.numpy(), element_type, shape)


def _check_torch_scale(given: Any, info: TensorInfo) -> None:
    """A quantized torch tensor gives its codes, which must mean what the input's do."""
    wanted = info.type and info.type.quantization
    if not (wanted and _is_torch(given) and given.is_quantized):
        return
    if "channel" in str(given.qscheme()):
        scales, zero_points = given.q_per_channel_scales(), given.q_per_channel_zero_points()
        own = AffineQuantization(scales, zero_points, given.q_per_channel_axis())
    else:
        own = AffineQuantization(given.q_scale(), given.q_zero_point())
    if own != wanted:
        raise InputError(f"input '{info.name}' must be quantized with {wanted}, not {own}")


def copy_value(value: Any) -> Value:
    if value is None:
        return None
    if isinstance(value, list | tuple):
        return [copy_value(item) for item in value]
    return dict(value) if isinstance(value, Mapping) else as_array(value)


def refusal(model: Model, cause: str) -> InputError:
    error = InputError(cause)
    error.file = model.name
    return error
