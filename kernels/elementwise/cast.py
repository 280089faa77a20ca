"""Conversions between element types."""

from __future__ import annotations

from dataclasses import dataclass
from enum import StrEnum
from typing import Any

import numpy as np

from luci_interp.core import Arity, Array, DataType, Kernel, Trait, check
from luci_interp.core.data_type import ANY_TYPE, FLOAT8S
from luci_interp.core.errors import UnsupportedTypeError, fail
from luci_interp.kernels.common.operands import widen


class PowerRounding(StrEnum):
    """How a value becomes the power of two that float8e8m0 holds."""

    UP = "up"
    DOWN = "down"
    NEAREST = "nearest"


class Overflow(StrEnum):
    """What becomes of a value beyond the range of the result's type."""

    # Integers wrap around and floats become infinite. From float to integer it is undefined.
    NATIVE = "native"
    # The same, but from float to integer it is clamped, NaN counting as infinity: LiteRT's way.
    CLAMP_FLOATS = "clamp_floats"
    # Every finite value is clamped. For an integer type so is infinity, and NaN becomes 0.
    SATURATE = "saturate"


@dataclass(frozen=True)
class CastParams:
    # None for `CastLike`, whose second input gives the type.
    to: DataType | None = None
    # Beyond a float8 type's range lies its last finite value, and not infinity or NaN.
    saturate: bool = True
    power_rounding: PowerRounding = PowerRounding.UP
    overflow: Overflow = Overflow.NATIVE
    # Floats become integers by rounding down, and not towards zero.
    floor: bool = False


class Cast(Kernel[CastParams]):
    """To a float type, values round to the nearest even. Quantized codes are cast as they are."""

    traits = Trait.CONVERTS | Trait.DECIDES
    turning_points = ()

    def target(self) -> DataType:
        if self.params.to is None:
            fail("the type to cast to is not given")
        return self.params.to

    def configure(self) -> None:
        x, to = self.inputs[0], self.target()
        if DataType.STRING in (x.element_type, to) and (x.element_type.is_complex or to.is_complex):
            fail(f"there is no cast from {x.element_type} to {to}", UnsupportedTypeError)
        self.output.resize(x.shape, to)

    def execute(self) -> None:
        self.output.write(convert(self.inputs[0].data, self.output.element_type, self.params))


class CastLike(Cast):
    """Cast to the type of the second input."""

    takes = Arity(2)

    def target(self) -> DataType:
        return self.inputs[1].element_type


def convert(x: Array, to: DataType, params: CastParams) -> Array:
    source = DataType.from_numpy(x.dtype)
    if source is to and to not in FLOAT8S:
        return x
    x = _to_native(x, source)
    if to is DataType.STRING:
        return np.asarray(np.frompyfunc(_format, 1, 1)(x), object)
    if source is DataType.STRING:
        x = _parse(x, to)
    elif source.is_complex and not to.is_complex and to is not DataType.BOOL:
        x = x.real
    if to is DataType.FLOAT8E8M0:
        return _to_power_of_two(x, params)
    if to.is_integer:
        return _to_integer(x, to, params)
    if to.is_float and to.bits <= 8:
        x = x if x.dtype.kind == "f" else x.astype(np.float32)
        x = np.clip(x, *to.finite_range) if params.saturate or to not in FLOAT8S else x
    elif to.is_float and params.overflow == Overflow.SATURATE:
        x = np.where(np.isinf(x), x, np.clip(x.astype(np.float64), *to.finite_range))
    elif to is DataType.COMPLEX32:
        x = x.astype(np.complex64)
    return np.asarray(x).astype(to.numpy)


def _to_integer(x: Array, to: DataType, params: CastParams) -> Array:
    least, most = to.integer_range
    if x.dtype.kind in "iu" and params.overflow == Overflow.SATURATE:
        x = np.clip(x, least, most)
    elif x.dtype.kind == "f":
        x = np.floor(x) if params.floor else np.trunc(x)
        # A float holds the power of two `most + 1` exactly, but may not hold `most`.
        fits = (x >= least) & (x < float(most + 1))
        if params.overflow != Overflow.NATIVE:
            is_high = x > 0 if params.overflow == Overflow.SATURATE else ~(x <= 0)
            beyond = np.where(is_high, to.numpy.type(most), (x < 0) * to.numpy.type(least))
            return np.where(fits, x.astype(to.numpy), beyond).astype(to.numpy)
        if to.bits < 8:
            # The standard leaves a float out of range undefined, and its own cases expect 0.
            x = np.where(fits, x, 0)
    return np.asarray(x.astype(np.int8) if to.bits < 8 else x).astype(to.numpy)


def _to_native(x: Array, source: DataType) -> Array:
    """The same values in a type of NumPy's own, which converts to every other."""
    if source.is_integer and source.bits < 8:
        return x.astype(np.int8)
    return x.astype(np.complex64) if source is DataType.COMPLEX32 else widen(x)


def _to_power_of_two(x: Array, params: CastParams) -> Array:
    magnitude = np.abs(x.astype(np.float64))
    least, most = DataType.FLOAT8E8M0.finite_range
    bounded = np.clip(magnitude, least, most)
    fraction, exponent = np.frexp(bounded)
    rounds_up = {
        PowerRounding.UP: fraction > 0.5,
        PowerRounding.DOWN: False,
        PowerRounding.NEAREST: fraction >= 0.75,
    }[params.power_rounding]
    is_nan = np.isnan(magnitude) if params.saturate else bounded != magnitude
    codes = np.where(is_nan, 255, exponent + rounds_up + 126)
    return codes.astype(np.uint8).view(DataType.FLOAT8E8M0.numpy)


def _format(number: float) -> str:
    if isinstance(number, int):
        return str(int(number))
    text = f"{number:.8g}"
    return {"nan": "NaN", "inf": "INF", "-inf": "-INF"}.get(text, text)


def _parse(texts: Array, to: DataType) -> Array:
    def parse(text: str) -> Any:
        try:
            if not to.is_integer:
                return float(text)
            # Going through a float would lose the last digits of a long integer.
            return int(text if text.strip().lstrip("+-").isdigit() else float(text)) % 2**64
        except (ValueError, OverflowError):
            fail(f"the text {text!r} is not a value of {to}")

    return np.asarray(np.frompyfunc(parse, 1, 1)(texts), np.uint64 if to.is_integer else np.float64)


@dataclass(frozen=True)
class BitCastParams:
    to: DataType
    # The widths may differ: a last axis then holds the narrow elements of each wide one.
    regroup: bool = False


class BitCast(Kernel[BitCastParams]):
    """The same bits as another type."""

    types = ANY_TYPE - {DataType.STRING}

    def configure(self) -> None:
        x, to = self.inputs[0], self.params.to
        self.check_type(x)
        self._source = source = self._stored_type()
        shape = x.shape
        if source.bits != to.bits:
            check(
                self.params.regroup and min(source.bits, to.bits) >= 8,
                f"{source} has {source.bits} bits, but {to} has {to.bits}",
            )
            if source.bits > to.bits:
                shape = (*shape, source.bits // to.bits)
            else:
                parts = to.bits // source.bits
                check(shape[-1:] == (parts,), f"{to} needs a last axis of {parts} {source}")
                shape = shape[:-1]
        self.output.resize(shape, to)

    def _stored_type(self) -> DataType:
        """The input's type in the model, which a run in float64 hides."""
        x, bits = self.inputs[0], self.params.to.bits
        if not x.is_widened:
            return x.element_type
        if x.declared:
            return x.declared.element_type
        if bits not in (32, 64):
            fail("in a float64 run, the input's own type must be declared", UnsupportedTypeError)
        return DataType.FLOAT32 if bits == 32 else DataType.FLOAT64

    def execute(self) -> None:
        flat = self.inputs[0].data.astype(self._source.numpy, copy=False).ravel()
        self.output.write_rounded(flat.view(self.params.to.numpy).reshape(self.output.shape))
