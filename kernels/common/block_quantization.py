"""Circle's and TFLite's constants with a scale for each block of values."""

from __future__ import annotations

from functools import cached_property

import numpy as np

from luci_interp.core import AffineQuantization, Array, DataType, Shape, check
from luci_interp.core.tensor_type import format_shape

BLOCK_CODES = frozenset({DataType.INT2, DataType.INT4, DataType.INT8})


class BlockQuantization(AffineQuantization):
    """`broadcast` gives each value its own scale, so analyses can take it for any quantization.

    It may have millions of scales, which stay in the file's arrays unless `scale` is read.
    """

    def __init__(
        self, shape: Shape, block: Shape, scales: Array, zero_points: Array | None, is_by_size: bool
    ) -> None:
        check(
            len(block) == len(shape) and min(block, default=0) > 0,
            f"{format_shape(shape)} does not split into blocks of {format_shape(block)}",
        )
        counts = [-(-size // step) for size, step in zip(shape, block)]
        for role, given in (("scales", scales), ("zero points", zero_points)):
            check(
                given is None or given.size == np.prod(counts),
                f"its {format_shape(tuple(counts))} blocks do not match its {role}",
            )
        self.shape, self.block, self.scales = shape, block, scales.reshape(counts)

        self.zero_points = (
            zero_points.reshape(counts) if zero_points is not None and zero_points.any() else None
        )
        # The file gives only the blocks' length, for which LiteRT has kernels of their own.
        self.is_by_size = is_by_size
        object.__setattr__(self, "axis", len(shape) - 1)

    @cached_property
    def scale(self) -> tuple[float, ...]:
        return tuple(self.scales.astype(np.float32).ravel().tolist())

    @cached_property
    def zero_point(self) -> tuple[int, ...]:
        if self.zero_points is None:
            return (0,) * self.scales.size
        return tuple(self.zero_points.ravel().tolist())

    def broadcast(self, rank: int) -> tuple[Array, Array]:
        rows = np.arange(self.shape[0])
        scales = self._spread(self.scales, rows, np.dtype(np.float32))
        if self.zero_points is None:
            return scales, np.zeros([1] * rank, np.int64)
        return scales, self._spread(self.zero_points, rows, np.dtype(np.int64))

    def dequantize_rows(self, codes: Array, rows: Array, dtype: np.dtype[np.generic]) -> Array:
        """The real values at these places on the first axis."""
        real = codes[rows].astype(dtype)
        if self.zero_points is not None:
            real -= self._spread(self.zero_points, rows, dtype)
        real *= self._spread(self.scales, rows, dtype)
        return np.asarray(real)

    def _spread(self, by_block: Array, rows: Array, dtype: np.dtype[np.generic]) -> Array:
        values = by_block[rows // self.block[0]].astype(dtype)
        for axis, (size, step) in list(enumerate(zip(self.shape, self.block)))[1:]:
            values = values.repeat(min(step, size), axis)[(slice(None),) * axis + (slice(size),)]
        return np.asarray(values)

    def __eq__(self, other: object) -> bool:
        return (
            isinstance(other, BlockQuantization)
            and (self.shape, self.block, self.is_by_size)
            == (other.shape, other.block, other.is_by_size)
            and np.array_equal(self.scales, other.scales)
            and np.array_equal(np.asarray(self.zero_points), np.asarray(other.zero_points))
        )

    def __hash__(self) -> int:
        return hash((self.shape, self.block))

    def __repr__(self) -> str:
        return f"BlockQuantization({self})"

    def __str__(self) -> str:
        scales = self.scales.astype(np.float32)
        ends = f", {scales.min():.3g} to {scales.max():.3g}" if scales.size else ""
        return f"{scales.size} scales for blocks of {format_shape(self.block)}{ends}"
