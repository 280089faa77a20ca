"""Activations that curve."""

from dataclasses import dataclass

import numpy as np

from luci_interp.core import Array
from luci_interp.kernels.elementwise import Computed, Unary
from luci_interp.kernels.special import gelu, sigmoid, tanh_gelu


class Sigmoid(Unary[None]):
    def compute(self, x: Array) -> Computed:
        return sigmoid(x)


class Tanh(Unary[None]):
    def compute(self, x: Array) -> Computed:
        return np.tanh(x)


class HardSwish(Unary[None]):
    def compute(self, x: Array) -> Computed:
        return x * np.clip(x + 3, 0, 6) / 6


@dataclass(frozen=True)
class GeluParams:
    approximate: bool = False


class Gelu(Unary[GeluParams]):
    def compute(self, x: Array) -> Computed:
        return tanh_gelu(x) if self.params.approximate else gelu(x)
