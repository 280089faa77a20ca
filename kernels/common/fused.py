"""The activation that circle and TFLite fuse into an operator."""

from __future__ import annotations

from enum import StrEnum
from functools import cache
from typing import Any

import numpy as np

from luci_interp.core import Array, DataType, Tensor, check
from luci_interp.core.arithmetic import Arithmetic
from luci_interp.kernels.common.fixed_point import round_half_away


class Activation(StrEnum):
    """A kernel's params hold None in its place where the format has no such thing (ONNX)."""

    NONE = "none"
    RELU = "relu"
    RELU_N1_TO_1 = "relu_n1_to_1"
    RELU6 = "relu6"
    TANH = "tanh"

    @property
    def bounds(self) -> tuple[float | None, float | None]:
        check(self is not Activation.TANH, "this operator cannot fuse the activation TANH")
        return _BOUNDS[self]


_BOUNDS: dict[Activation, tuple[float | None, float | None]] = {
    Activation.NONE: (None, None),
    Activation.RELU: (0, None),
    Activation.RELU_N1_TO_1: (-1, 1),
    Activation.RELU6: (0, 6),
}


def activate(fresh: Array, activation: Activation | None) -> Array:
    """Clamp unquantized values, in place: the array must be the kernel's own.

    An open side stops at the largest float32, as in luci and TFLite, so even NONE removes infinity.
    """
    if activation is None:
        return fresh
    fresh = np.asarray(fresh)
    low, high = _bounds_within(fresh.dtype, activation)
    return fresh.clip(low, high, out=fresh, casting="unsafe")


@cache
def _bounds_within(dtype: np.dtype[Any], activation: Activation) -> tuple[float, float]:
    low, high = activation.bounds
    least: float
    most: float
    if dtype.kind in "iu":
        least, most = DataType.from_numpy(dtype).integer_range
    else:
        most = float(np.finfo(np.promote_types(dtype, np.float32)).max)
        least = -most
    return least if low is None else max(low, least), most if high is None else high


def code_range(
    activation: Activation | None, output: Tensor, arithmetic: Arithmetic | None
) -> tuple[int, int]:
    """The least and greatest code of a quantized result.

    Pass no `arithmetic` where luci has no kernel for the type, so that TFLite's range applies.
    """
    least, most = output.element_type.integer_range
    low, high = codes_between(*(activation or Activation.NONE).bounds, output)
    if arithmetic and arithmetic.symmetric_clamp and least < 0:
        return max(low, -most), high
    return low, high


def codes_between(low: float | None, high: float | None, output: Tensor) -> tuple[int, int]:
    """The codes of two real bounds, within the type's range. None leaves a side open."""
    least, most = output.element_type.integer_range

    def code(bound: float) -> int:
        steps = round_half_away(np.float32(bound) / np.float32(output.scale))
        return output.zero_point + int(np.clip(steps, -(2**31), 2**31))

    return (
        least if low is None else max(least, code(low)),
        most if high is None else min(most, code(high)),
    )


def fused_activation(params: object) -> Activation:
    """The one that a kernel with these params applies to its result."""
    named = getattr(params, "activation", None)
    return named if isinstance(named, Activation) else Activation.NONE
