"""Pools whose one window is the whole image."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from luci_interp.core import Array, Kernel, Shape, Trait, check
from luci_interp.core.data_type import FLOATS
from luci_interp.kernels.common.operands import widen
from luci_interp.kernels.reduction.reduction import mean

Params = TypeVar("Params")


@dataclass(frozen=True)
class GlobalLpPoolParams:
    p: float = 2


class _GlobalPool(Kernel[Params]):
    types = FLOATS

    def configure(self) -> None:
        x = self.inputs[0]
        self.check_type(x)
        check(x.rank >= 2, f"the input needs a batch and a channel axis, but has rank {x.rank}")
        self.output.resize(x.shape[:2] + (1,) * (x.rank - 2), like=x)

    def execute(self) -> None:
        x = widen(self.inputs[0].data)
        self.output.write_rounded(self.pool(x, tuple(range(2, x.ndim))))

    @abstractmethod
    def pool(self, x: Array, axes: Shape) -> Array: ...


class GlobalAveragePool(_GlobalPool[None]):
    traits = Trait.AVERAGES

    def pool(self, x: Array, axes: Shape) -> Array:
        return mean(x, axes)


class GlobalMaxPool(_GlobalPool[None]):
    traits = Trait.MONOTONE

    def pool(self, x: Array, axes: Shape) -> Array:
        return np.asarray(x.max(axes, keepdims=True, initial=-np.inf))


class GlobalLpPool(_GlobalPool[GlobalLpPoolParams]):
    def configure(self) -> None:
        check(self.params.p > 0, f"the norm's order {self.params.p} is not positive")
        super().configure()

    def pool(self, x: Array, axes: Shape) -> Array:
        p = self.params.p
        return np.asarray((np.abs(x) ** p).sum(axes, keepdims=True) ** (1 / p))
