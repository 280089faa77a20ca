"""ONNX's integer convolutions and matrix products, whose scales and zero points are operands."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from luci_interp.core import Arity, Array, DataType, Shape, Tensor, Trait, check
from luci_interp.core.data_type import FLOAT8S, FLOATS, QUANTIZED_8
from luci_interp.core.kernel import Params
from luci_interp.kernels.common.exact_sums import as_integers, steps, weight_steps
from luci_interp.kernels.common.float_form import TWO_OPERANDS, FloatForm
from luci_interp.kernels.common.hybrid import LARGEST_STEP
from luci_interp.kernels.common.operands import broadcast_shapes, check_same_type, widen
from luci_interp.kernels.elementwise.cast import CastParams, convert
from luci_interp.kernels.linear.convolution import Conv, Convolving, ConvParams
from luci_interp.kernels.linear.linear import Linear
from luci_interp.kernels.linear.matmul import (
    Gemm,
    GeneralProduct,
    MatMul,
    MatMulParams,
    MatrixProduct,
)
from luci_interp.kernels.linear.recipes import Recipe, Rows
from luci_interp.kernels.quantized.quantize_linear import quantize_dynamically, round_to_codes

_QLINEAR_ROLES = ("x", "x_scale", "x_zero", "w", "w_scale", "w_zero", "y_scale", "y_zero", "bias")


class _Coded(Linear[Params]):
    """The result is int32 without scales, float without one of its own, and else codes."""

    types = QUANTIZED_8
    # What each input is.
    roles: ClassVar[tuple[str, ...]]
    # Whether the bias is a float, added after scaling.
    has_float_bias: ClassVar[bool] = False
    traits = Trait.CODED

    def operand(self, role: str) -> Tensor:
        return self.inputs[self.roles.index(role)] if role in self.roles else Tensor.omitted()

    def has(self, role: str) -> bool:
        return not self.operand(role).is_omitted

    @property
    def weights(self) -> Tensor:
        return self.operand("w")

    @property
    def bias(self) -> Tensor:
        return self.operand("bias")

    @property
    def gain(self) -> float:
        return 1.0

    def choose_recipe(self, shape: Shape) -> Recipe:
        for position in range(self.takes.required):
            check(not self.inputs[position].is_omitted, f"input {position} must not be omitted")
        return _OperandScales(self, shape)

    def spread(self, role: str) -> Shape:
        """The shape in which a scale or zero point of several values broadcasts."""
        size = self.operand(role).size
        check(role.startswith("w"), f"{role} must be one value, not {size}")
        check(size == self.channels, f"{role} must have 1 or {self.channels} values, not {size}")
        # Zero points meet the weights, and scales the sums.
        if role == "w_zero":
            return (size, *[1] * (self.weights.rank - 1 - self.weight_axis % self.weights.rank))
        return (size, *[1] * (self.x.rank - 2 if self.channel_axis == 1 else 0))

    def read(self, role: str) -> Array:
        """A scale or zero point, ready to broadcast. One that is omitted reads as 0."""
        tensor = self.operand(role)
        if tensor.is_omitted:
            return np.array(0)
        return widen(tensor.data).reshape(() if tensor.size == 1 else self.spread(role))

    def input_codes(self) -> tuple[Array, Array, Array]:
        """The input's codes, scale and zero point."""
        return self.x.data, self.read("x_scale"), self.read("x_zero")


class _OperandScales(Recipe):
    """Rescales in float32, in the order of steps with which onnxruntime decides ties."""

    kernel: _Coded[Any]

    def __init__(self, kernel: _Coded[Any], shape: Shape) -> None:
        super().__init__(kernel)
        code_types = QUANTIZED_8 | (kernel.types & FLOAT8S)
        for role in kernel.roles:
            tensor = kernel.operand(role)
            if tensor.is_omitted or role in ("x", "bias"):
                continue
            kernel.check_type(tensor, FLOATS if role.endswith("scale") else code_types, role)
            if role != "w" and tensor.size != 1:
                kernel.spread(role)
        check_same_type(kernel.x, kernel.operand("x_zero"))
        check_same_type(kernel.weights, kernel.operand("w_zero"))
        check(
            kernel.has("y_scale") == kernel.has("y_zero"), "y_scale and y_zero must come together"
        )
        if kernel.has("bias"):
            bias_types = FLOATS if kernel.has_float_bias else frozenset({DataType.INT32})
            kernel.check_type(kernel.bias, bias_types, "a bias")
        typed = [kernel.operand(role) for role in ("y_zero", "w_scale") if kernel.has(role)]
        kernel.output.resize(shape, typed[0].element_type if typed else DataType.INT32)

    def sums(self) -> Array:
        kernel = self.kernel
        codes, self._x_scale, x_zero = kernel.input_codes()
        weight_zero = kernel.read("w_zero")
        if {kernel.x.element_type, kernel.weights.element_type} & FLOAT8S:
            x = kernel.arrange(steps(codes, x_zero, np.float64))
            return kernel.sum_products(x, steps(kernel.weights.data, weight_zero, np.float64))

        def prepare(stored: Array) -> Array:
            return weight_steps(stored, weight_zero, kernel.weight_axis, LARGEST_STEP)

        if kernel.operand("w_zero").is_constant or not kernel.has("w_zero"):
            weights = kernel.prepared("weights", kernel.weights, prepare)
        else:
            weights = prepare(kernel.weights.data)
        x = kernel.arrange(steps(codes, x_zero, weights.dtype))
        return as_integers(kernel.sum_products(x, weights), np.int32)

    def _multiplier(self) -> Array:
        kernel = self.kernel
        product = kernel.gain * self._x_scale * kernel.read("w_scale")
        return np.asarray(product / kernel.read("y_scale") if kernel.has("y_scale") else product)

    def _scaled(self, sums: Array) -> Array:
        kernel, multiplier = self.kernel, self._multiplier()
        if kernel.has("bias") and not kernel.has_float_bias:
            sums = sums + self.bias()
        scaled = np.asarray(sums.astype(multiplier.dtype) * multiplier).reshape(sums.shape)
        return scaled + self.bias() if kernel.has("bias") and kernel.has_float_bias else scaled

    def finish(self, sums: Array) -> Array:
        kernel, result_type = self.kernel, self.kernel.output.element_type
        if not kernel.has("w_scale"):
            return sums
        scaled = self._scaled(sums)
        if not kernel.has("y_scale"):
            return scaled
        if result_type.is_integer:
            return round_to_codes(scaled, kernel.read("y_zero"), result_type)
        return convert(np.asarray(scaled + kernel.read("y_zero")), result_type, CastParams())

    def explain(self, sums: Array, position: tuple[int, ...]) -> Rows:
        kernel = self.kernel
        values = {"accumulator": sums}
        if kernel.has("bias"):
            values["bias"] = self.bias()
        if kernel.has("w_scale"):
            values["multiplier"] = self._multiplier()
        if kernel.has("y_scale"):
            values["before rounding"] = self._scaled(sums)
            values["zero point"] = kernel.read("y_zero")
        return [(k, str(np.broadcast_to(v, sums.shape)[position])) for k, v in values.items()]


class ConvInteger(_Coded[ConvParams], Convolving[ConvParams]):
    """The int32 convolution of x - x_zero with w - w_zero."""

    takes = Arity(2, 2)
    roles = ("x", "w", "x_zero", "w_zero")
    float_form = FloatForm(Conv)


class QLinearConv(_Coded[ConvParams], Convolving[ConvParams]):
    """A convolution from 8-bit codes to 8-bit codes, with an int32 bias."""

    takes = Arity(8, 1)
    roles = _QLINEAR_ROLES
    traits = Trait.GIVES_CODES
    float_form = FloatForm(Conv, TWO_OPERANDS, result_scale=6, bias=8)


class _CodedMatMul(_Coded[MatMulParams], MatrixProduct[MatMulParams]):
    def spread(self, role: str) -> Shape:
        shape = self.operand(role).shape
        if role.startswith("y") or (role.startswith("w") and len(shape) == 1):
            return super().spread(role)
        matrix = (self.x if role.startswith("x") else self.weights).shape
        if role.startswith("x"):
            shape, full, what = (*shape, 1) if len(shape) == 1 else shape, (*matrix[:-1], 1), "row"
        else:
            full, what = (*matrix[:-2], 1, matrix[-1]), "column"
        check(broadcast_shapes(shape, full) == full, f"{role} must have one value for each {what}")
        return shape


class MatMulInteger(_CodedMatMul):
    """The int32 product of x - x_zero and w - w_zero."""

    takes = Arity(2, 2)
    roles = ("x", "w", "x_zero", "w_zero")
    float_form = FloatForm(MatMul)


class QLinearMatMul(_CodedMatMul):
    """A matrix product from codes to codes."""

    takes = Arity(8)
    types = QUANTIZED_8 | FLOAT8S
    roles = _QLINEAR_ROLES[:-1]
    traits = Trait.GIVES_CODES
    float_form = FloatForm(MatMul, TWO_OPERANDS, result_scale=6)


class MatMulIntegerToFloat(_CodedMatMul):
    """`MatMulInteger`, times both scales, plus a bias."""

    takes = Arity(4, 3)
    roles = ("x", "w", "x_scale", "w_scale", "x_zero", "w_zero", "bias")
    has_float_bias = True

    def spread(self, role: str) -> Shape:
        # The operator stands for a Mul by both scales, so a vector runs along the columns.
        if role == "x_scale" and self.operand(role).shape == (self.channels,):
            return (self.channels,)
        return super().spread(role)


class DynamicQuantizeMatMul(_CodedMatMul):
    """`DynamicQuantizeLinear` of the input, then `MatMulIntegerToFloat`."""

    takes = Arity(3, 2)
    types = FLOATS
    roles = ("x", "w", "w_scale", "w_zero", "bias")
    has_float_bias = True
    traits = Trait.ROUNDS_INSIDE

    def input_codes(self) -> tuple[Array, Array, Array]:
        return quantize_dynamically(widen(self.x.data))


@dataclass(frozen=True)
class QGemmParams(MatMulParams):
    alpha: float = 1.0


class QGemm(_Coded[QGemmParams], GeneralProduct[QGemmParams]):
    """alpha * (A @ B + C) on codes, with an int32 C."""

    takes = Arity(5, 4)
    roles = ("x", "x_scale", "x_zero", "w", "w_scale", "w_zero", "bias", "y_scale", "y_zero")
    traits = Trait.GIVES_CODES
    float_form = FloatForm(Gemm, TWO_OPERANDS, result_scale=7, bias=6)

    @property
    def gain(self) -> float:
        return self.params.alpha
