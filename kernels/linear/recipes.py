"""The number systems of linear operators: plain, fixed point, hybrid and weight-only."""

from __future__ import annotations

import weakref
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from luci_interp.core import Array, DataType, Shape, Tensor, check
from luci_interp.core.data_type import INDICES, QUANTIZED
from luci_interp.kernels.common.exact_sums import as_integers, largest_step, steps, weight_steps
from luci_interp.kernels.common.fused import activate, code_range
from luci_interp.kernels.common.hybrid import LARGEST_STEP, quantize_rows
from luci_interp.kernels.common.operands import check_same_type, widen
from luci_interp.kernels.common.rescaling import ByteShortcut, Rescaler, TwoRoundings
from luci_interp.kernels.linear.patches import SHORT_LOOP
from luci_interp.kernels.linear.weighted import Weighted

Rows: TypeAlias = list[tuple[str, str]]

_WEIGHT_TYPES = QUANTIZED | {DataType.INT2, DataType.INT4, DataType.UINT4}
# Accumulators that are rescaled at once: their 64-bit temporaries stay in the cache.
_RESCALED_AT_ONCE = 1 << 15
# NumPy broadcasts a row up to this long through a buffer, at half the speed.
_BUFFERED_ROW = 1 << 12


class Recipe(ABC):
    """Making one checks the operands' types and promises the result's."""

    def __init__(self, kernel: Weighted[Any]) -> None:
        # The kernel owns its recipe. A cycle would keep its tensors alive until a collection.
        self.kernel: Weighted[Any] = weakref.proxy(kernel)

    @abstractmethod
    def sums(self) -> Array:
        """The sums of products, in a fresh array."""

    @abstractmethod
    def finish(self, sums: Array) -> Array:
        """Add the bias and activate. May overwrite `sums`."""

    @abstractmethod
    def explain(self, sums: Array, position: tuple[int, ...]) -> Rows:
        """The steps from one sum to its result."""

    def along_channels(self, vector: Array) -> Array:
        """One value for each output channel, shaped to broadcast over the sums."""
        rank = self.kernel.output.rank
        return vector.reshape(-1, *[1] * (rank - 2 if self.kernel.channel_axis == 1 else 0))

    def bias(self) -> Array:
        """The bias, shaped to broadcast over the sums."""
        bias = widen(self.kernel.bias.data)
        return bias if self.kernel.broadcasts_bias else self.along_channels(bias)


def _weight_quantization(kernel: Weighted[Any]) -> tuple[Array, Array]:
    """Scales and zero points that broadcast over the weights."""
    weights = kernel.weights
    kernel.check_type(weights, _WEIGHT_TYPES, "quantized weights")
    quantization = weights.quantization
    if quantization is None or quantization.axis is None:
        return np.array(weights.scale, np.float32), np.array(weights.zero_point)
    axis = kernel.weight_axis % weights.rank
    check(
        quantization.axis == axis and len(quantization.scale) == weights.shape[axis],
        f"the weights need one scale, or {weights.shape[axis]} on axis {axis}, not {quantization}",
    )
    return quantization.broadcast(weights.rank)


class Plain(Recipe):
    """Floats, or integers that stand for themselves."""

    def __init__(self, kernel: Weighted[Any], shape: Shape) -> None:
        super().__init__(kernel)
        self.check_weights()
        check_same_type(kernel.x, kernel.bias)
        kernel.output.resize(shape, kernel.x.element_type)

    def check_weights(self) -> None:
        check_same_type(self.kernel.x, self.kernel.weights)

    def sums(self) -> Array:
        kernel = self.kernel
        return kernel.sum_products(kernel.arrange(widen(kernel.x.data)), widen(kernel.weights.data))

    def finish(self, sums: Array) -> Array:
        if not self.kernel.bias.is_omitted:
            sums += self.bias()
        return activate(sums, self.kernel.activation)

    def explain(self, sums: Array, position: tuple[int, ...]) -> Rows:
        kernel = self.kernel
        rows = [("sum", str(sums[position]))]
        if not kernel.bias.is_omitted:
            rows.append(("bias", str(np.broadcast_to(self.bias(), sums.shape)[position])))
        if kernel.activation is not None:
            rows.append(("activation", str(kernel.activation)))
        return rows


class WeightOnly(Plain):
    """Quantized weights are expanded to floats."""

    def check_weights(self) -> None:
        self.scale, self.zero_point = _weight_quantization(self.kernel)

    def sums(self) -> Array:
        kernel = self.kernel
        x = kernel.arrange(widen(kernel.x.data))
        weights = kernel.prepared(
            "weights", kernel.weights, lambda w: steps(w, self.zero_point, x.dtype) * self.scale
        )
        return kernel.sum_products(x, weights)


class Hybrid(WeightOnly):
    """Each row of a float input is quantized to 8 bits, and the integer sums are scaled back."""

    def __init__(
        self, kernel: Weighted[Any], shape: Shape, asymmetric: bool, row_rank: int
    ) -> None:
        super().__init__(kernel, shape)
        self.asymmetric, self.row_rank = asymmetric, row_rank

    @classmethod
    def where_defined(
        cls, kernel: Weighted[Any], shape: Shape, asymmetric: bool, row_rank: int = 1
    ) -> Recipe:
        """TFLite has hybrid kernels for narrow signed weights. Others mean what they expand to."""
        signed = (DataType.INT2, DataType.INT4, DataType.INT8)
        if kernel.weights.element_type in signed or _holds_signed_bytes(kernel.weights):
            return cls(kernel, shape, asymmetric, row_rank)
        return WeightOnly(kernel, shape)

    def sums(self) -> Array:
        kernel = self.kernel
        rows = quantize_rows(kernel.arrange(widen(kernel.x.data)), self.asymmetric, self.row_rank)
        weights = kernel.prepared("weights", kernel.weights, self._weight_steps)
        sums = kernel.sum_products(rows.steps.astype(weights.dtype, copy=False), weights)
        sums = sums.astype(rows.scale.dtype, copy=False)
        sums *= rows.scale * self.along_channels(self.scale)
        return sums

    def _weight_steps(self, stored: Array) -> Array:
        codes = stored.view(np.int8) if stored.dtype == np.uint8 else stored
        return weight_steps(codes, self.zero_point, self.kernel.weight_axis, LARGEST_STEP)


def _holds_signed_bytes(weights: Tensor) -> bool:
    """Before TFLite had int8, hybrid weights were signed bytes in a uint8 tensor with no offset."""
    quantization = weights.quantization
    is_symmetric = quantization is not None and not any(quantization.zero_point)
    return weights.element_type is DataType.UINT8 and is_symmetric


class Scaling(NamedTuple):
    """The choices in which quantized linear operators differ."""

    rescaler: type[Rescaler]
    accumulator: DataType
    # Whether s_x * s_w is rounded to float32 before the division by s_y.
    float32_product: bool
    # If not, TFLite's clamp applies under both profiles.
    luci_has_kernel: bool


class Accumulators(Recipe):
    """Exact sums of (x - z_x) * (w - z_w), which are the result as they stand."""

    def __init__(
        self, kernel: Weighted[Any], x_zero: Array, weight_zero: Array, accumulator: DataType
    ) -> None:
        super().__init__(kernel)
        self.x_zero, self.weight_zero, self.accumulator = x_zero, weight_zero, accumulator

    def sums(self) -> Array:
        kernel = self.kernel
        weights = kernel.prepared("weights", kernel.weights, self._weight_steps)
        x = kernel.arrange(steps(kernel.x.data, self.x_zero, weights.dtype))
        return kernel.sum_products(x, weights)

    def _weight_steps(self, stored: Array) -> Array:
        codes = self.kernel.weight_codes(stored)
        largest_x = largest_step(self.kernel.x.element_type, self.x_zero)
        return weight_steps(codes, self.weight_zero, self.kernel.weight_axis, largest_x)

    def finish(self, sums: Array) -> Array:
        return as_integers(sums, self.accumulator.numpy)

    def explain(self, sums: Array, position: tuple[int, ...]) -> Rows:
        return [("accumulator", str(int(sums[position])))]


def _pixels_in_a_row(pixels: int, channels: int) -> int:
    """A divisor of `pixels`: the least that makes a row too long to be buffered, if one does."""
    counts = np.arange(1, min(pixels, max(1, _RESCALED_AT_ONCE // channels)) + 1)
    divisors = counts[pixels % counts == 0]
    return int(divisors[divisors * channels > _BUFFERED_ROW].min(initial=divisors[-1]))


class FixedPoint(Accumulators):
    """y = clamp(z_y + (sum + bias) * s_x * s_w / s_y), as circle and TFLite round it."""

    def __init__(self, kernel: Weighted[Any], shape: Shape, scaling: Scaling) -> None:
        x, y = kernel.x, kernel.output
        kernel.check_type(x, QUANTIZED, "quantized input")
        check(kernel.channel_axis == -1, "quantized tensors must have their channels last")
        weight_scale, weight_zero = _weight_quantization(kernel)
        super().__init__(kernel, np.array(x.zero_point), weight_zero, scaling.accumulator)
        y.resize(shape, y.declared.element_type if y.declared else x.element_type)
        kernel.check_type(y, frozenset({x.element_type, DataType.INT16}), "a result")
        if not kernel.bias.is_omitted:
            bias_types = INDICES if x.element_type is DataType.INT16 else {DataType.INT32}
            kernel.check_type(kernel.bias, frozenset(bias_types), "a bias")
        product = (
            np.broadcast_to(weight_scale.ravel(), kernel.channels).astype(np.float64) * x.scale
        )
        self._warn_of_bias_scale(product)
        if scaling.float32_product:
            product = product.astype(np.float32).astype(np.float64)
        # Per-channel values are repeated along a row of pixels, which lengthens NumPy's loops.
        pixels = shape[-2] if len(shape) > 2 and shape[-1] < SHORT_LOOP else 1
        self.repeats = pixels if 0 < pixels * shape[-1] <= _BUFFERED_ROW else 1
        self.rescale = scaling.rescaler(np.tile(product / y.scale, self.repeats))
        arithmetic = kernel.context.arithmetic if scaling.luci_has_kernel else None
        self.low, self.high = code_range(kernel.activation, y, arithmetic)
        self.shortcut = self._find_shortcut()

    def _find_shortcut(self) -> ByteShortcut | None:
        y, bias = self.kernel.output, self.kernel.bias
        is_fixed = bias.is_constant or bias.is_omitted
        if not (is_fixed and isinstance(self.rescale, TwoRoundings) and y.dtype.itemsize == 1):
            return None
        channels = self.kernel.channels
        real, addend = self.rescale.real[:channels], self._bias()[:channels]
        shortcut = ByteShortcut(real, addend, y.zero_point, self.low, self.high)
        if not (y.size and shortcut.is_exact()):
            return None
        pixels = _pixels_in_a_row(y.size // channels, channels)
        if self.kernel.reserve(pixels * shortcut.nbytes):
            shortcut.repeat(pixels)
        return shortcut

    def _warn_of_bias_scale(self, product: Array) -> None:
        quantization = self.kernel.bias.quantization
        if quantization is None or len(quantization.scale) not in (1, product.size):
            return
        if not np.allclose(quantization.scale, product, rtol=0.02, atol=0):
            self.kernel.context.warn(
                "the bias's scale is not the input's times the weights', but is read as if it were"
            )

    def _bias(self) -> Array:
        kernel = self.kernel
        if kernel.bias.is_omitted:
            return np.zeros(self.rescale.real.size, self.accumulator.numpy)
        return kernel.prepared("bias", kernel.bias, lambda b: np.tile(b.ravel(), self.repeats))

    def finish(self, sums: Array) -> Array:
        dtype = self.kernel.output.dtype
        if sums.size == 0:
            return sums.astype(dtype)
        to_codes: Callable[[Array], Array]
        if self.shortcut and sums.dtype == np.float32:
            to_codes, rows = self.shortcut, sums.reshape(-1, self.shortcut.width)
        else:
            to_codes, rows = self._to_codes, sums.reshape(-1, self.rescale.real.size)
        count = -(-_RESCALED_AT_ONCE // rows.shape[1])
        if len(rows) <= count:
            return to_codes(rows).view(dtype)
        parts = [to_codes(rows[start : start + count]) for start in range(0, len(rows), count)]
        return np.concatenate(parts).view(dtype)

    def _to_codes(self, rows: Array) -> Array:
        y = self.kernel.output
        codes = self.rescale(super().finish(rows) + self._bias())
        codes += y.zero_point
        return codes.clip(self.low, self.high, out=codes).astype(y.dtype)

    def explain(self, sums: Array, position: tuple[int, ...]) -> Rows:
        channel, bias = position[-1], self._bias()
        totals = bias + super().finish(np.asarray(sums[position]))
        return [
            *super().explain(sums, position),
            ("bias", str(bias[channel])),
            ("multiplier", self.rescale.describe(channel)),
            ("before rounding", f"{totals[channel] * self.rescale.real[channel]:.6f}"),
            ("after rounding", str(int(self.rescale(totals)[channel]))),
            ("zero point", str(self.kernel.output.zero_point)),
            ("clamp", f"{self.low} to {self.high}"),
        ]
