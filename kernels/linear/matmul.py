"""Matrix products."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from luci_interp.core import Arity, Array, DataType, Shape, Trait, check
from luci_interp.core.data_type import FLOATS, INDICES, QUANTIZED
from luci_interp.core.tensor_type import format_shape
from luci_interp.kernels.common.operands import broadcast_shapes, check_rank, widen
from luci_interp.kernels.linear.linear import Linear
from luci_interp.kernels.linear.recipes import Accumulators, Hybrid, Recipe, Scaling

_PLAIN_TYPES = FLOATS | INDICES | {DataType.UINT32, DataType.UINT64}


@dataclass(frozen=True)
class MatMulParams:
    # These swap an operand's last two axes.
    transpose_a: bool = False
    transpose_b: bool = False
    # How a float A is quantized to meet a quantized B.
    asymmetric_inputs: bool = False


@dataclass(frozen=True)
class GemmParams(MatMulParams):
    alpha: float = 1.0
    beta: float = 1.0


Params = TypeVar("Params", bound=MatMulParams)


def product_shape(a: Shape, b: Shape) -> Shape:
    """The shape of `numpy.matmul`'s result."""
    check(a and b, "a matrix product does not take scalars")
    depth = b[-2] if len(b) > 1 else b[0]
    check(
        a[-1] == depth,
        f"cannot multiply {format_shape(a)} by {format_shape(b)}: {a[-1]} columns, {depth} rows",
    )
    return (*broadcast_shapes(a[:-2], b[:-2]), *a[-2:-1], *(b[-1:] if len(b) > 1 else ()))


def multiply_matrices(a: Array, b: Array) -> Array:
    """`numpy.matmul`, with one call of BLAS where a whole batch meets one matrix."""
    if a.ndim > 2 and b.ndim == 2:
        rows = a.reshape(math.prod(a.shape[:-1]), a.shape[-1])
        return np.asarray(rows @ b).reshape(*a.shape[:-1], b.shape[1])
    return np.asarray(np.matmul(a, b))


def _transposed(shape: Shape, transpose: bool) -> Shape:
    return (*shape[:-2], *shape[-2:][::-1]) if transpose else shape


class MatrixProduct(Linear[Params]):
    """A product of A and B, in which B plays the part of the weights."""

    def check_shapes(self) -> Shape:
        self.weight_axis = -2 if self.params.transpose_b else -1
        a, b = self.matrix_shapes()
        return product_shape(
            _transposed(a, self.params.transpose_a), _transposed(b, self.params.transpose_b)
        )

    def matrix_shapes(self) -> tuple[Shape, Shape]:
        return self.x.shape, self.weights.shape

    def arrange(self, x: Array) -> Array:
        return x.mT if self.params.transpose_a and x.ndim > 1 else x

    def sum_products(self, x: Array, weights: Array) -> Array:
        transposes = self.params.transpose_b and weights.ndim > 1
        return multiply_matrices(x, weights.mT if transposes else weights)


class MatMul(MatrixProduct[MatMulParams]):
    """Multiply the matrices in the last two axes; the axes before them broadcast."""

    takes = Arity(2)
    types = _PLAIN_TYPES | QUANTIZED
    bias_input = None
    traits = Trait.WEIGHS
    filter_axis = -1

    def check_shapes(self) -> Shape:
        if self.x.is_quantized or self.weights.is_quantized:
            check(min(self.x.rank, self.weights.rank) > 1, "quantized operands must be matrices")
        return super().check_shapes()

    def choose_recipe(self, shape: Shape) -> Recipe:
        declared = self.output.declared
        if self.x.element_type is DataType.INT8 and declared and declared.element_type in INDICES:
            self.check_type(self.weights, frozenset({DataType.INT8}), "weights")
            self.output.resize(shape, DataType.INT32)
            # TFLite multiplies the raw codes here, whatever their zero points.
            return Accumulators(self, np.array(0), np.array(0), DataType.INT32)
        return super().choose_recipe(shape)

    def hybrid_recipe(self, shape: Shape) -> Recipe:
        return Hybrid.where_defined(self, shape, self.params.asymmetric_inputs)

    def scaling(self) -> Scaling:
        return super().scaling()._replace(float32_product=False, luci_has_kernel=False)


class GeneralProduct(MatrixProduct[Params]):
    """B is one matrix, and an addend C broadcasts to the product."""

    broadcasts_bias = True

    def check_shapes(self) -> Shape:
        check_rank(self.weights, 2, "B")
        shape = super().check_shapes()
        if not self.bias.is_omitted:
            check(
                broadcast_shapes(self.bias.shape, shape) == shape,
                f"C {format_shape(self.bias.shape)} does not broadcast to {format_shape(shape)}",
            )
        return shape


class Gemm(GeneralProduct[GemmParams]):
    """alpha * A @ B + beta * C."""

    types = _PLAIN_TYPES
    traits = Trait.WEIGHS

    def compute(self, sums: Array) -> Array:
        sums = _times(sums, self.params.alpha)
        # As in BLAS, a beta of 0 leaves C unread, even if it is NaN.
        if self.bias.is_omitted or self.params.beta == 0:
            return sums
        return np.asarray(sums + _times(widen(self.bias.data), self.params.beta))


def _times(array: Array, factor: float) -> Array:
    if factor == 1:
        return array
    if array.dtype.kind in "iu" and factor.is_integer() and abs(factor) < 2**63:
        return np.asarray(array * np.array(int(factor)).astype(array.dtype))
    return array * factor
