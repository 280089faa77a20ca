"""Users' arrays as an input takes them: what is plainly meant is accepted, and nothing is lost."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from luci_interp.core import Array, DataType, InputError, Shape, TensorType, Value
from luci_interp.core.context import Limits
from luci_interp.core.data_type import BY_NUMPY
from luci_interp.core.feeds import as_array, copy_value
from luci_interp.core.tensor_type import format_shape
from luci_interp.golden.data.ports import Port
from luci_interp.golden.data.samples import Sample, Samples
from luci_interp.golden.data.stored import StoredArray, reading

_LARGE_BATCH = 64


@dataclass
class Fitter:
    limits: Limits
    # Warnings by their kind, so that a thousand files give one.
    notes: dict[str, str] = field(default_factory=dict)

    def warn(self, kind: str, message: str) -> None:
        self.notes.setdefault(kind, message)

    def column(self, port: Port, stored: StoredArray, name: str, is_stack: bool = False) -> Samples:
        """The samples in an array: itself if it fits the input, else its rows."""
        declared = port.type
        if not is_stack and (declared is None or _batched(declared, stored.shape) is not None):
            self._warn_of_large_batch(port, stored)
            return Samples(1, partial(self._row, port, stored, name, False))
        if not stored.shape or (declared and _batched(declared, stored.shape[1:]) is None):
            raise _wrong_shape(port, stored.shape, stored.label)
        if stored.shape[0] < 1:
            raise InputError(f"{stored.label}: holds no samples")
        # Samples of no bytes could be countless.
        self.limits.check_bytes(stored.shape[0], f"{stored.label}: counting the samples")
        return Samples(stored.shape[0], partial(self._row, port, stored, name, True))

    def _warn_of_large_batch(self, port: Port, stored: StoredArray) -> None:
        axes = port.type.shape or () if port.type else ()
        is_batch = len(axes) == len(stored.shape) > 1 and not isinstance(axes[0], int)
        if is_batch and stored.shape[0] > _LARGE_BATCH:
            single = "x".join(map(str, (1, *stored.shape[1:])))
            self.warn(
                "batch",
                f"{stored.label}: is run as one batch of {stored.shape[0]:,}; "
                f"--shape '{port.name}={single}' makes each row a sample",
            )

    def _row(
        self, port: Port, stored: StoredArray, name: str, is_stack: bool, index: int
    ) -> Sample:
        array = stored.read(self.limits, index if is_stack else None)
        suffix = f"[{index}]" if is_stack else ""
        return Sample(name + suffix, [self.value(port, array, stored.label + suffix)])

    def value(self, port: Port, given: Any, label: str) -> Value:
        """One sample's value for one input."""
        is_sequence = "sequence" in port.container
        if given is None and port.container.startswith("optional"):
            return None
        if given is None or (is_sequence and not isinstance(given, list | tuple)):
            found = "no value" if given is None else "a tensor"
            raise InputError(f"{label}: holds {found}, which does not suit {port}")
        if port.type is None and isinstance(given, list | tuple | Mapping):
            return copy_value(given)
        if is_sequence:
            return [self._array(port, item, label) for item in given]
        return self._array(port, given, label)

    def _array(self, port: Port, given: Any, label: str) -> Array:
        with reading(label, "array"):
            array = as_array(given)
        if port.type is None:
            return array
        shape = _batched(port.type, array.shape)
        if shape is None:
            raise _wrong_shape(port, array.shape, label)
        with np.errstate(all="ignore"):
            return self._typed(port, port.type, array.reshape(shape), label)

    def _typed(self, port: Port, declared: TensorType, array: Array, label: str) -> Array:
        found, wanted = BY_NUMPY.get(array.dtype), declared.element_type

        def refusal(cause: str) -> InputError:
            return InputError(f"{label}: {array.dtype} does not suit {port}: {cause}")

        if found is DataType.STRING and not all(isinstance(item, str) for item in array.flat):
            raise refusal("it holds Python objects")
        if found is wanted:
            # Any byte may come from a file, but NumPy's logic needs 0 and 1.
            return np.asarray(array.view(np.uint8) != 0) if found is DataType.BOOL else array
        # `numpy.save` writes bfloat16 and its like as nameless bytes.
        if wanted.numpy.kind == "V" and array.dtype == np.dtype(f"V{wanted.numpy.itemsize}"):
            return array.view(wanted.numpy)
        if found is None or DataType.STRING in (found, wanted):
            raise refusal("there is no conversion")
        if found.is_complex and not wanted.is_complex:
            raise refusal("the imaginary parts would be lost")
        if declared.is_quantized and found.is_float:
            return self._quantized(port, declared, array, label)
        if found.is_integer and found.bits <= 16 and declared.is_quantized:
            raise refusal(f"save codes as {wanted}, or real values as floats")
        if found.is_integer and found.bits <= 8 and wanted.is_float:
            raise refusal("pixels and codes need a scale; save the real values as floats")
        wide = np.complex128 if found.is_complex or wanted.is_complex else np.float64
        is_plain = array.dtype.kind != "V" and wanted.numpy.kind != "V"
        result = (array if is_plain else array.astype(wide)).astype(wanted.numpy)
        if (found.is_float or found.is_complex) and (wanted.is_float or wanted.is_complex):
            lost = np.isfinite(array) & ~np.isfinite(result)
        else:
            lost = result.astype(wide) != array.astype(wide)
            if is_plain and not wanted.is_complex:
                lost |= result.astype(array.dtype) != array
        if lost.any():
            raise refusal(f"{wanted} cannot hold the value {array[lost].flat[0]}")
        return result

    def _quantized(self, port: Port, declared: TensorType, reals: Array, label: str) -> Array:
        if np.isnan(reals).any():
            raise InputError(f"{label}: holds NaN, for which {port} has no code")
        assert declared.quantization is not None
        codes, (least, most) = (
            declared.quantization.quantize(reals),
            declared.element_type.integer_range,
        )
        if beyond := np.count_nonzero((codes < least - 1) | (codes > most + 1)):
            self.warn(
                f"clipping {port.position}",
                f"{label}: {beyond:,} of {reals.size:,} values are clipped to the range of "
                f"input '{port.name}' ({declared.quantization})",
            )
        return declared.nearest(reals)


def _batched(declared: TensorType, shape: Shape) -> Shape | None:
    """The shape, with a batch axis put in front if that is what it lacks."""
    return next((found for found in (shape, (1, *shape)) if declared.admits(found)), None)


def _wrong_shape(port: Port, shape: Shape, label: str) -> InputError:
    hint = ""
    if port.type is not None and len(shape) >= 3:
        a, b, c = shape[-3:]
        for order, moved in {"last": (b, c, a), "first": (c, a, b)}.items():
            if _batched(port.type, moved) or _batched(port.type, (*shape[:-3], *moved)):
                hint = f"; it would with its channels {order}"
    return InputError(f"{label}: the shape {format_shape(shape)} does not fit {port}{hint}")
