"""Casts as Huawei's Ascend chips do them: the reference for TBE's `cast_to`."""

from __future__ import annotations

import re
import warnings
from dataclasses import dataclass
from enum import StrEnum
from typing import Any

import numpy as np

from luci_interp.core import Arity, Array, DataType, InputError, Tensor
from luci_interp.core.errors import UnsupportedTypeError, fail
from luci_interp.core.feeds import as_array
from luci_interp.core.scalar_type import data_type_of
from luci_interp.kernels.elementwise.cast import Cast, CastParams, Overflow, convert


class Soc(StrEnum):
    INFERENCE = "Atlas inference"
    TRAINING = "Atlas training"
    A2_200I_500 = "Atlas 200I/500 A2"
    A2 = "Atlas A2"
    A3 = "Atlas A3"

    @classmethod
    def from_name(cls, name: str) -> Soc:
        """Case, punctuation and the word "Atlas" do not matter."""

        def plain(text: str) -> str:
            return re.sub(r"[\W_]", "", text.lower()).removeprefix("atlas")

        for soc in cls:
            if plain(soc) == plain(name):
                return soc
        raise InputError(f"the SoC must be one of {', '.join(cls)}, not {name!r}")


_CASTS: dict[tuple[Soc, ...], dict[str, str]] = {
    tuple(Soc): {
        "float32": "float16 int8 uint8",
        "float16": "float32 int8 uint8 int32",
        "int8": "float16 uint8",
        "int32": "float16 int8 uint8",
        "int64": "float16",
    },
    (Soc.INFERENCE,): {
        "uint8": "int8 float16",
        "int16": "int8 uint8 float16",
        "float32": "int32",
        "int32": "float32 int64",
        "int64": "int32",
    },
    (Soc.A2, Soc.A3): {"float16": "complex32", "float32": "complex64"},
}


def missing_cast(source: DataType, to: DataType, soc: Soc | None) -> str | None:
    """Why the SoC, or with None every SoC, cannot do this cast. None if it can."""
    able = [
        chip
        for chips, casts in _CASTS.items()
        for chip in chips
        if str(to) in casts.get(str(source), "").split()
    ]
    if soc in able or (able and soc is None):
        return None
    others = f" (only {' and '.join(able)} can)" if able else ""
    return f"{soc or 'Ascend'} cannot cast {source} to {to}{others}"


@dataclass(frozen=True)
class AscendCastParams(CastParams):
    overflow: Overflow = Overflow.SATURATE
    floor: bool = True
    soc: Soc | None = None


class AscendCast(Cast):
    """A cast that rounds down and saturates, and warns where the model's own would differ.

    A second input gives the type, as for `CastLike`.
    """

    takes = Arity(1, optional=1)
    params: AscendCastParams

    def target(self) -> DataType:
        return self.params.to or self.inputs[1].element_type

    def configure(self) -> None:
        x, to = self.inputs[0], self.target()
        # A run in float64 hides which float the model has.
        is_hidden = x.is_widened or (self.params.to is None and self.inputs[1].is_widened)
        if x.element_type is not to and not is_hidden:
            refuse_missing_cast(x.element_type, to, self.params.soc)
        super().configure()

    def execute(self) -> None:
        super().execute()
        x, y = self.inputs[0].data, self.output
        native = convert(x, y.element_type, CastParams())
        changed = np.flatnonzero((y.data != native) & (native == native))
        if changed.size:
            at = changed[0]
            self.context.warn(
                f"Ascend's cast to {y.element_type} rounds down and saturates, which changes "
                f"{changed.size} of {y.size} values: "
                f"{x.flat[at]!s} becomes {y.data.flat[at]!s}, not {native.flat[at]!s}"
            )


def refuse_missing_cast(source: DataType, to: DataType, soc: Soc | None) -> None:
    if reason := missing_cast(source, to, soc):
        fail(reason, UnsupportedTypeError)


def cast_to(
    data: Any,
    dtype: object,
    f1628IntegerFlag: bool = True,  # noqa: N803  # TBE's own spelling
    soc: str | None = None,
) -> Array:
    """Cast an array as an Ascend chip does. To an integer type it rounds down; overflow saturates.

    The flag promises that the data has no fractional part, and a broken promise gives a warning.
    Without a `soc`, every cast that some SoC has is allowed.
    """
    x, to = Tensor.from_array(as_array(data)), data_type_of(dtype)
    chip = None if soc is None else Soc.from_name(soc)
    refuse_missing_cast(x.element_type, to, chip)
    kernel = Cast([x], [Tensor()], AscendCastParams(to))
    with np.errstate(all="ignore"):
        kernel.configure()
        kernel.execute()
        has_fraction = x.element_type.is_float and (x.data % 1 > 0).any()
    if f1628IntegerFlag and to.is_integer and has_fraction:
        message = "f1628IntegerFlag promises whole numbers, but the data has a fractional part"
        warnings.warn(message, stacklevel=2)
    return kernel.output.data.copy()
