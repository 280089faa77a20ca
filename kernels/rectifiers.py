"""Activations made of straight pieces."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from luci_interp.core import Arity, Array, check
from luci_interp.core.data_type import FLOATS, NUMBERS, SIGNED
from luci_interp.kernels.elementwise import Computed, Elementwise, Unary
from luci_interp.kernels.fused import Activation
from luci_interp.kernels.operands import widen


class Relu(Unary[None]):
    plain_types = FLOATS | SIGNED
    activation: ClassVar[Activation] = Activation.RELU

    def compute(self, x: Array) -> Computed:
        return np.clip(x, *self.activation.bounds)


class Relu6(Relu):
    activation = Activation.RELU6


class Clip(Elementwise[None]):
    """min(max(x, low), high), so that `high` wins if the bounds cross."""

    takes = Arity(1, optional=2)
    plain_types = NUMBERS

    def configure(self) -> None:
        self.check_operands()
        for bound in self.inputs[1:]:
            if not bound.is_omitted:
                check(bound.size == 1, f"a bound must be one value, not {bound.type}")
        self.resize_output(self.inputs[0].shape)

    def execute(self) -> None:
        x, *bounds = (None if t.is_omitted else widen(t.data) for t in self.inputs)
        low, high = (None if bound is None else bound.reshape(()) for bound in bounds)
        self.output.write_rounded(np.clip(np.asarray(x), low, high))


@dataclass(frozen=True)
class LeakyReluParams:
    alpha: float = 0.01


class LeakyRelu(Unary[LeakyReluParams]):
    def compute(self, x: Array) -> Computed:
        return np.maximum(x, 0) + self.params.alpha * np.minimum(x, 0)
