"""Operators that overwrite a box of a tensor, such as a cache of keys and values."""

from dataclasses import dataclass
from enum import StrEnum

import numpy as np

from luci_interp.core import Arity, Kernel, check
from luci_interp.core.data_type import INDICES
from luci_interp.core.kernel import Params
from luci_interp.kernels.common.operands import (
    check_rank,
    check_same_type,
    check_shape,
    replace_axis,
    resize_as_copy,
    resolve_axis,
    resolve_indices,
    warn_if_rescaled,
)


class _Update(Kernel[Params]):
    def configure(self) -> None:
        x, update, starts = self.inputs
        check_same_type(x, update)
        check_rank(update, x.rank, "the update")
        for size, new in zip(x.shape, update.shape):
            check(new <= size, f"an update of size {new} does not fit an axis of size {size}")
        if not starts.is_omitted:
            self.check_type(starts, INDICES, "indices")
        resize_as_copy(self, x, x.shape)
        warn_if_rescaled(self, update, self.output)


class DynamicUpdateSlice(_Update[None]):
    """Overwrite the box at the given starts, which are first clamped so that it fits."""

    takes = Arity(3)

    def configure(self) -> None:
        super().configure()
        check_shape(self.inputs[2], (self.inputs[0].rank,), "the starts")

    def execute(self) -> None:
        x, update, starts = self.inputs
        corner = np.clip(starts.data, 0, np.subtract(x.shape, update.shape))
        y = x.data.copy()
        y[tuple(slice(at, at + size) for at, size in zip(corner, update.shape))] = update.data
        self.output.write(y)


class CacheMode(StrEnum):
    LINEAR = "linear"
    CIRCULAR = "circular"


@dataclass(frozen=True)
class TensorScatterParams:
    axis: int = -2
    mode: CacheMode = CacheMode.LINEAR


class TensorScatter(_Update[TensorScatterParams]):
    """Write the update along `axis`, from a start that each member of the batch has for itself."""

    takes = Arity(2, optional=1)

    def configure(self) -> None:
        super().configure()
        cache, update, starts = self.inputs
        self._axis = axis = resolve_axis(self.params.axis, cache.rank)
        check(axis != 0, "the sequence cannot be on axis 0, which is the batch")
        check_shape(update, replace_axis(cache.shape, axis, update.shape[axis]), "the update")
        if not starts.is_omitted:
            check_shape(starts, cache.shape[:1], "the write indices")

    def execute(self) -> None:
        cache, update, starts = self.inputs
        axis, length = self._axis, cache.shape[self._axis]
        first = 0 if starts.is_omitted else starts.data[:, None]
        check(np.all(first >= 0), "a write index is negative")
        positions = first + np.arange(update.shape[axis])
        if self.params.mode == CacheMode.CIRCULAR:
            positions %= length
        y = cache.data.copy()
        places = np.arange(len(y))[:, None], resolve_indices(positions, length)
        np.moveaxis(y, axis, 1)[places] = np.moveaxis(update.data, axis, 1)
        self.output.write(y)
