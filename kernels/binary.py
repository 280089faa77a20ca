"""Arithmetic on two values."""

from dataclasses import dataclass

import numpy as np

from luci_interp.core import Array
from luci_interp.core.data_type import NUMBERS
from luci_interp.kernels.elementwise import Binary, Computed
from luci_interp.kernels.fused import Activation, activate
from luci_interp.kernels.operands import widen


@dataclass(frozen=True)
class BinaryParams:
    activation: Activation | None = None


class _Fused(Binary[BinaryParams]):
    plain_types = NUMBERS

    def execute(self) -> None:
        a, b = self.inputs
        result = self.compute(widen(a.data), widen(b.data))
        self.output.write_rounded(activate(result, self.params.activation))


class Add(_Fused):
    def compute(self, a: Array, b: Array) -> Computed:
        return a + b


class Sub(_Fused):
    def compute(self, a: Array, b: Array) -> Computed:
        return a - b


class Mul(_Fused):
    def compute(self, a: Array, b: Array) -> Computed:
        return a * b


class Div(_Fused):
    def compute(self, a: Array, b: Array) -> Computed:
        return a / b if a.dtype.kind == "f" else (a - np.fmod(a, b)) // b


class Pow(Binary[None]):
    plain_types = NUMBERS

    def check_operands(self) -> None:
        self.check_type(self.inputs[0])

    def compute(self, a: Array, b: Array) -> Computed:
        return a ** (b.item() if b.size == 1 and b.ndim <= a.ndim else b)


class SquaredDifference(Binary[None]):
    def compute(self, a: Array, b: Array) -> Computed:
        return np.square(a - b)
