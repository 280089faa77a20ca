"""Pooling to a given size, with windows that may differ in length and overlap."""

from abc import abstractmethod

import numpy as np

from luci_interp.core import Arity, Array, Kernel, Trait, check
from luci_interp.core.data_type import FLOATS
from luci_interp.kernels.common.operands import read_shape, widen


class _AdaptivePool(Kernel[None]):
    """Bring the last axes to the given sizes: of m results, the i-th pools the cells
    from floor(i n / m) up to ceil((i + 1) n / m)."""

    takes = Arity(2)
    types = FLOATS

    def configure(self) -> None:
        x, sizes = self.inputs
        self.check_type(x)
        wanted = read_shape(sizes)
        self._first = first = x.rank - len(wanted)
        check(first >= 0, f"{len(wanted)} sizes do not suit rank {x.rank}")
        check(all(x.shape[first:]), "an empty axis cannot be pooled")
        self.output.resize((*x.shape[:first], *wanted), like=x)

    def execute(self) -> None:
        y = widen(self.inputs[0].data)
        for axis in range(self._first, y.ndim):
            size, count = y.shape[axis], self.output.shape[axis]
            steps = np.arange(count)[:, None]
            starts, ends = steps * size // max(count, 1), -(-(steps + 1) * size // max(count, 1))
            cells = starts + np.arange((ends - starts).max(initial=0))
            taps = np.moveaxis(y, axis, -1)[..., np.minimum(cells, size - 1)]
            y = np.moveaxis(self.pool(taps, cells < ends), -1, axis)
        self.output.write_rounded(y)

    @abstractmethod
    def pool(self, taps: Array, is_inside: Array) -> Array: ...


class AdaptiveAveragePool(_AdaptivePool):
    traits = Trait.BLENDS | Trait.MONOTONE

    def pool(self, taps: Array, is_inside: Array) -> Array:
        return np.asarray(taps.sum(-1, where=is_inside) / is_inside.sum(-1, dtype=taps.dtype))


class AdaptiveMaxPool(_AdaptivePool):
    traits = Trait.SELECTS

    def pool(self, taps: Array, is_inside: Array) -> Array:
        return np.asarray(taps.max(-1, where=is_inside, initial=-np.inf))
