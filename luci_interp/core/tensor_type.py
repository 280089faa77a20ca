"""What a tensor holds, without its data."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from luci_interp.core.data_type import FLOAT8S, DataType
from luci_interp.core.errors import check

Array: TypeAlias = NDArray[Any]
Shape: TypeAlias = tuple[int, ...]
# An axis is a size, or is left open: by name (ONNX's "batch") or as None.
OpenShape: TypeAlias = tuple[int | str | None, ...]
# Beside arrays, ONNX has sequences (lists), maps (dicts) and empty optionals (None).
Value: TypeAlias = Array | list["Value"] | dict[Any, Any] | None

_PLAIN = {int}


@dataclass(frozen=True, init=False)
class AffineQuantization:
    """real = scale * (code - zero_point), per tensor, or per channel along `axis`."""

    scale: tuple[float, ...]
    zero_point: tuple[int, ...]
    axis: int | None

    def __init__(self, scale: ArrayLike, zero_point: ArrayLike, axis: int | None = None) -> None:
        # Every format stores scales as float32, and the integer recipes depend on those bits.
        scales = np.asarray(scale, np.float32).ravel()
        zero_points = np.asarray(zero_point, np.int64).ravel()
        check(
            scales.size > 0 and zero_points.size in (1, scales.size),
            f"quantization has {scales.size} scales but {zero_points.size} zero points",
        )
        check(scales.size == 1 or axis is not None, "quantization by channel needs an axis")
        zero_points = np.broadcast_to(zero_points, scales.shape)
        object.__setattr__(self, "scale", tuple(scales.tolist()))
        object.__setattr__(self, "zero_point", tuple(zero_points.tolist()))
        object.__setattr__(self, "axis", axis if scales.size > 1 else None)

    @property
    def is_per_channel(self) -> bool:
        return self.axis is not None

    def broadcast(self, rank: int) -> tuple[Array, Array]:
        """Scales (float32) and zero points (int64), shaped to broadcast over a tensor."""
        shape = [1] * rank
        if self.axis is not None:
            shape[self.axis] = -1
        return (
            np.array(self.scale, np.float32).reshape(shape),
            np.array(self.zero_point, np.int64).reshape(shape),
        )

    def dequantize(self, codes: Array) -> Array:
        """The real values that the codes stand for, in float64."""
        scale, zero_point = self.broadcast(codes.ndim)
        return np.asarray((codes.astype(np.float64) - zero_point) * scale)

    def quantize(self, reals: Array) -> Array:
        """The nearest codes, in float64 and unbounded. Ties go away from zero, as in TFLite."""
        scale, zero_point = self.broadcast(reals.ndim)
        with np.errstate(over="ignore"):
            steps = (reals.astype(np.float32) / scale).astype(np.float64)
        return np.asarray(np.trunc(steps + np.copysign(0.5, steps)) + zero_point)

    def __str__(self) -> str:
        if self.axis is None:
            return f"scale {self.scale[0]:.6g}, zero point {self.zero_point[0]}"
        return (
            f"{len(self.scale)} scales on axis {self.axis}, "
            f"{min(self.scale):.3g} to {max(self.scale):.3g}"
        )


@dataclass(frozen=True)
class TensorType:
    """An element type and a shape. A shape of None leaves even the rank open."""

    element_type: DataType
    shape: OpenShape | None
    quantization: AffineQuantization | None = None

    def __post_init__(self) -> None:
        shape = self.shape
        if shape is not None and (type(shape) is not tuple or set(map(type, shape)) != _PLAIN):
            axes = tuple(a if a is None or isinstance(a, str) else int(a) for a in shape)
            object.__setattr__(self, "shape", axes)

    @property
    def is_quantized(self) -> bool:
        return self.quantization is not None

    @property
    def is_static(self) -> bool:
        return self.shape is not None and all(isinstance(axis, int) for axis in self.shape)

    def with_quantization(self, quantization: AffineQuantization | None) -> TensorType:
        return replace(self, quantization=quantization)

    def admits(self, shape: Shape) -> bool:
        """Whether an array of this shape fits, open axes fitting any size."""
        if self.shape is None or self.shape == shape:
            return True
        return len(shape) == len(self.shape) and all(
            not isinstance(axis, int) or axis == size for axis, size in zip(self.shape, shape)
        )

    def nearest(self, reals: Array) -> Array:
        """The nearest values that a tensor of this type can hold."""
        with np.errstate(over="ignore"):
            if self.element_type in FLOAT8S:
                scale = self.quantization.broadcast(reals.ndim)[0] if self.quantization else 1
                reals = np.clip(reals.astype(np.float64) / scale, *self.element_type.finite_range)
            elif self.quantization is not None:
                codes = self.quantization.quantize(np.nan_to_num(reals))
                reals = np.clip(codes, *self.element_type.integer_range)
            return np.asarray(reals).astype(self.element_type.numpy, copy=False)

    def __str__(self) -> str:
        return f"{self.element_type}{format_shape(self.shape)}"


def format_shape(shape: OpenShape | None) -> str:
    if shape is None:
        return "[...]"
    return f"[{','.join('?' if axis is None else str(axis) for axis in shape)}]"
