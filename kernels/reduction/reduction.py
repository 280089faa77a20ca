"""Operators that fold some axes of a tensor into one value."""

import math
from abc import abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from luci_interp.core import Arity, Array, DataType, Kernel, Shape, Tensor, Trait, check
from luci_interp.core.data_type import BOOL, NUMBERS, QUANTIZED, Types
from luci_interp.core.domains import POSITIVE
from luci_interp.core.errors import UnsupportedTypeError, fail
from luci_interp.kernels.common import fixed_point
from luci_interp.kernels.common.fixed_point import Multiplier, quantize_multiplier, round_half_away
from luci_interp.kernels.common.operands import read_ints, resolve_axis, warn_if_rescaled, widen


@dataclass(frozen=True)
class ReduceParams:
    keep_dims: bool = False
    # Otherwise an omitted or empty list of axes stands for all of them.
    noop_with_empty_axes: bool = True


def reduced_shape(shape: Shape, axes: Shape, keep_dims: bool) -> Shape:
    kept = (axis for axis in range(len(shape)) if keep_dims or axis not in axes)
    return tuple(1 if axis in axes else shape[axis] for axis in kept)


def mean(x: Array, axes: Shape) -> Array:
    """Keeps the axes. Unlike `np.mean`, it gives NaN for no values without a warning."""
    return np.asarray(x.sum(axes, keepdims=True) / math.prod(x.shape[axis] for axis in axes))


def _divide_toward_zero(total: Array, count: int) -> Array:
    return np.asarray((total - np.fmod(total, count)) // count)


def lowest(dtype: np.dtype[np.generic]) -> float:
    """The value that loses every comparison for the maximum."""
    kind = DataType.from_numpy(dtype)
    return -math.inf if kind.is_float else kind.integer_range[0] if kind.is_integer else False


def refuse_quantized(kernel: Kernel[Any], x: Tensor) -> None:
    if x.is_quantized:
        fail(
            f"{type(kernel).__name__} does not take quantized {x.element_type}",
            UnsupportedTypeError,
        )


class Reduction(Kernel[ReduceParams]):
    """Takes the data and the axes, which may repeat."""

    takes = Arity(1, optional=1)
    types = NUMBERS
    quantized_types: ClassVar[Types] = frozenset()
    traits = Trait.REDUCES

    def configure(self) -> None:
        x, axes = self.inputs
        self.check_type(x)
        if x.element_type not in self.quantized_types:
            refuse_quantized(self, x)
        named = () if axes.is_omitted else read_ints(axes, "the axes")
        if not (named or self.params.noop_with_empty_axes) or x.rank == 0:
            named = tuple(range(x.rank))
        self.axes = tuple(sorted({resolve_axis(axis, x.rank) for axis in named}))
        self.count = math.prod(x.shape[axis] for axis in self.axes)
        self.output.resize(reduced_shape(x.shape, self.axes, self.params.keep_dims), like=x)

    def execute(self) -> None:
        x = self.inputs[0]
        if x.is_quantized:
            y = fixed_point.saturate(self.reduce_codes(x.data), self.output.element_type)
        else:
            y = self.reduce(widen(x.data))
        self.output.write_rounded(np.reshape(y, self.output.shape))

    @abstractmethod
    def reduce(self, x: Array) -> Array:
        """The formula, with or without the reduced axes."""

    def reduce_codes(self, codes: Array) -> Array:
        """The output's codes before they saturate, for `quantized_types`."""
        return self.reduce(codes)

    def sum(self, x: Array) -> Array:
        return np.asarray(x.sum(self.axes))


class ReduceSum(Reduction):
    quantized_types = QUANTIZED
    traits = Trait.MONOTONE

    def reduce(self, x: Array) -> Array:
        return self.sum(x)

    def reduce_codes(self, codes: Array) -> Array:
        x, y = self.inputs[0], self.output
        total = codes.sum(self.axes, np.int64) - self.count * x.zero_point
        return fixed_point.multiply(total, self.multiplier()) + y.zero_point

    def multiplier(self) -> Multiplier:
        return quantize_multiplier(self.inputs[0].scale / self.output.scale)


class ReduceMean(ReduceSum):
    """The mean of plain integers rounds toward zero."""

    traits = Trait.AVERAGES

    def configure(self) -> None:
        super().configure()
        check(
            self.count or self.output.element_type.is_float or not self.output.size,
            "the mean of no integers is undefined",
        )

    def reduce(self, x: Array) -> Array:
        if x.dtype.kind == "f":
            return mean(x, self.axes)
        return _divide_toward_zero(self.sum(x), max(self.count, 1))

    def reduce_codes(self, codes: Array) -> Array:
        if self.context.arithmetic.luci_mean:
            if codes.dtype == np.uint8:
                return self._luci_uint8(codes)
            is_global_pool = codes.ndim == 4 and self.axes == (1, 2) and self.params.keep_dims
            if codes.dtype == np.int16 and is_global_pool:
                return self._luci_int16(codes)
        return super().reduce_codes(codes)

    def multiplier(self) -> Multiplier:
        """The sum's multiplier over the count, with as many of its bits as fit."""
        mantissa, exponent = super().multiplier()
        count = max(self.count, 1)
        shift = min(count.bit_length() - 1, 32, 31 + int(exponent))
        return Multiplier((mantissa << shift) // count, exponent - shift)

    def _luci_uint8(self, codes: Array) -> Array:
        x, y = self.inputs[0], self.output
        ratio = np.float32(x.scale) / np.float32(y.scale)
        average = self.sum(codes).astype(np.float32) / np.float32(self.count)
        return round_half_away(average * ratio - np.float32(x.zero_point) * ratio) + y.zero_point

    def _luci_int16(self, codes: Array) -> Array:
        total = fixed_point.multiply(self.sum(codes), super().multiplier())
        return np.clip(round_half_away(total / self.count), -32767, 32767)


class ReduceProd(Reduction):
    quantized_types = frozenset({DataType.INT8, DataType.INT16})

    def reduce(self, x: Array) -> Array:
        return np.asarray(x.prod(self.axes))

    def reduce_codes(self, codes: Array) -> Array:
        """Each factor brings an equal share of the rescaling, and is rounded in its turn."""
        x, y = self.inputs[0], self.output
        check(self.count, "the product of no quantized values is undefined")
        share = quantize_multiplier(x.scale / y.scale ** (1 / self.count))
        in_front = np.moveaxis(codes, self.axes, range(len(self.axes)))
        product, *factors = in_front.reshape(self.count, y.size).astype(np.int64) - x.zero_point
        for factor in (*factors, np.ones_like(product)):
            product = fixed_point.wrap_int32(fixed_point.multiply_wide(product * factor, share))
        return np.asarray(product + y.zero_point)


class _Extreme(Reduction):
    types = NUMBERS | BOOL
    quantized_types = QUANTIZED
    traits = Trait.SELECTS

    def configure(self) -> None:
        super().configure()
        warn_if_rescaled(self, self.inputs[0], self.output)


class ReduceMax(_Extreme):
    def reduce(self, x: Array) -> Array:
        return np.asarray(x.max(self.axes, initial=lowest(x.dtype)))


class ReduceMin(_Extreme):
    def reduce(self, x: Array) -> Array:
        kind = DataType.from_numpy(x.dtype)
        highest = math.inf if kind.is_float else kind.integer_range[1] if kind.is_integer else True
        return np.asarray(x.min(self.axes, initial=highest))


class ReduceAny(ReduceMax):
    types = BOOL


class ReduceAll(ReduceMin):
    types = BOOL


class ReduceL1(Reduction):
    def reduce(self, x: Array) -> Array:
        return self.sum(np.abs(x))


class ReduceSumSquare(Reduction):
    def reduce(self, x: Array) -> Array:
        return self.sum(np.square(x))


class ReduceL2(Reduction):
    def reduce(self, x: Array) -> Array:
        return np.asarray(np.sqrt(self.sum(np.square(_as_float(x)))))


class ReduceLogSum(Reduction):
    domains = {0: POSITIVE}

    def reduce(self, x: Array) -> Array:
        return np.asarray(np.log(self.sum(_as_float(x))))


class ReduceLogSumExp(Reduction):
    def reduce(self, x: Array) -> Array:
        x = _as_float(x)
        peak = x.max(self.axes, keepdims=True, initial=-np.inf)
        # An infinite peak would leave infinity minus infinity.
        peak = np.where(np.isfinite(peak), peak, 0)
        return np.asarray(np.log(np.exp(x - peak).sum(self.axes, keepdims=True)) + peak)


def _as_float(x: Array) -> Array:
    return x if x.dtype.kind == "f" else x.astype(np.float64)
