"""Kernels for a float twin that holds integers unrounded: as so many steps of some scale."""

import numpy as np

from luci_interp.core import Arity, Kernel, Trait
from luci_interp.kernels.quantized.quantize_linear import DequantizeLinear, quantize_dynamically


class UnroundedSteps(Kernel[None]):
    """DynamicQuantizeLinear without its rounding, and with the zero point taken off."""

    gives = Arity(3)

    def configure(self) -> None:
        x = self.inputs[0]
        for output, shape in zip(self.outputs, (x.shape, (), ())):
            output.resize(shape, like=x)

    def execute(self) -> None:
        x = self.inputs[0].data
        scale = quantize_dynamically(x.astype(np.float32))[1]
        for output, value in zip(self.outputs, (x / scale, scale, np.zeros(()))):
            output.write_rounded(value)


class DequantizeSteps(DequantizeLinear):
    types = Kernel.types

    def configure(self) -> None:
        self.check_operands()
        self.output.resize(self.inputs[0].shape, like=self.inputs[0])


class ScaledProduct(Kernel[None]):
    """(x @ w) times two scales, plus a bias. The operands are x, w, the bias and the scales."""

    takes = Arity(5)
    traits = Trait.CONTRACTS

    def configure(self) -> None:
        self.output.resize(None, like=self.inputs[0])

    def execute(self) -> None:
        x, w, bias, x_scale, w_scale = (0 if t.is_omitted else t.data for t in self.inputs)
        self.output.write_rounded(np.matmul(x, w) * x_scale * w_scale + bias)
