"""Convolutions and matrix products into which onnxruntime's optimizer has fused a neighbour."""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np

from luci_interp.core import Arity, Array, Shape, check
from luci_interp.core.data_type import FLOATS
from luci_interp.kernels.common.gates import GateActivation
from luci_interp.kernels.common.operands import check_same_type, check_shape, widen
from luci_interp.kernels.linear.convolution import Convolving, ConvParams
from luci_interp.kernels.linear.matmul import Gemm, GemmParams, MatMulParams, MatrixProduct


@dataclass(frozen=True)
class Epilogue:
    """gain * function(x), then clipped to the bounds."""

    function: GateActivation | None = None
    gain: float = 1.0
    bounds: tuple[float, float] | None = None

    def __call__(self, x: Array) -> Array:
        if self.function is not None:
            x = self.function(x)
        if self.gain != 1:
            x = x * self.gain
        return x if self.bounds is None else np.clip(x, *self.bounds)


@dataclass(frozen=True)
class FusedConvParams(ConvParams):
    epilogue: Epilogue = field(default_factory=Epilogue)


class FusedConv(Convolving[FusedConvParams]):
    """A convolution, plus an optional fourth input, then an activation."""

    takes = Arity(2, 2)
    types = FLOATS

    def check_shapes(self) -> Shape:
        shape, addend = super().check_shapes(), self.inputs[3]
        check_same_type(self.x, addend)
        if not addend.is_omitted:
            check_shape(addend, shape, "the addend Z")
        return shape

    def compute(self, sums: Array) -> Array:
        y, addend = super().compute(sums), self.inputs[3]
        if not addend.is_omitted:
            y += widen(addend.data)
        return self.params.epilogue(y)


@dataclass(frozen=True)
class FusedGemmParams(GemmParams):
    epilogue: Epilogue = field(default_factory=Epilogue)


class FusedGemm(Gemm):
    """`Gemm`, then an activation."""

    types = FLOATS
    params: FusedGemmParams

    def compute(self, sums: Array) -> Array:
        return self.params.epilogue(super().compute(sums))


@dataclass(frozen=True)
class FusedMatMulParams(MatMulParams):
    alpha: float = 1.0
    # These move an operand's first axis to the place of the rows, before any transposition.
    rotate_a: bool = False
    rotate_b: bool = False


class FusedMatMul(MatrixProduct[FusedMatMulParams]):
    """alpha * A @ B, with the operands' axes reordered."""

    takes = Arity(2)
    types = FLOATS
    bias_input = None

    def matrix_shapes(self) -> tuple[Shape, Shape]:
        a, b = super().matrix_shapes()
        if self.params.rotate_a or self.params.rotate_b:
            check(len(a) == len(b) > 2, "to transpose batches, A and B need one rank above 2")
        return (
            (*a[1:-1], a[0], a[-1]) if self.params.rotate_a else a,
            (*b[1:-1], b[0], b[-1]) if self.params.rotate_b else b,
        )

    def arrange(self, x: Array) -> Array:
        return super().arrange(np.moveaxis(x, 0, -2) if self.params.rotate_a else x)

    def sum_products(self, x: Array, weights: Array) -> Array:
        weights = np.moveaxis(weights, 0, -2) if self.params.rotate_b else weights
        return super().sum_products(x, weights)

    def compute(self, sums: Array) -> Array:
        return sums if self.params.alpha == 1 else sums * self.params.alpha
