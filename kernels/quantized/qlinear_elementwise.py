"""onnxruntime's elementwise operators on 8-bit codes, each followed by its scale and zero point."""

from __future__ import annotations

from abc import abstractmethod
from itertools import zip_longest
from typing import ClassVar

import numpy as np

from luci_interp.core import Arity, Array, Kernel, Shape, Trait
from luci_interp.core.data_type import BOOL, QUANTIZED_8
from luci_interp.core.kernel import Params
from luci_interp.kernels.common.float_form import ONE_OPERAND, TWO_OPERANDS, FloatForm
from luci_interp.kernels.common.lookup import all_codes, look_up
from luci_interp.kernels.common.operands import broadcast_shapes, check_same_type
from luci_interp.kernels.common.special import sigmoid
from luci_interp.kernels.elementwise.activations import Sigmoid
from luci_interp.kernels.elementwise.binary import Add, Mul
from luci_interp.kernels.elementwise.rectifiers import AlphaParams, LeakyRelu
from luci_interp.kernels.normalization.quantized_softmax import gaps_to_top, sum_in_order
from luci_interp.kernels.normalization.softmax import Softmax, SoftmaxParams
from luci_interp.kernels.quantized.qlinear_scaling import read_scaling
from luci_interp.kernels.quantized.quantize_linear import round_to_codes


class _QLinear(Kernel[Params]):
    """The last two inputs are the result's scale and zero point."""

    types = QUANTIZED_8
    # The positions of the inputs that hold codes.
    coded: ClassVar[tuple[int, ...]] = (0,)
    traits = Trait.GIVES_CODES

    def result_shape(self) -> Shape:
        return broadcast_shapes(*(self.inputs[at].shape for at in self.coded))

    def configure(self) -> None:
        codes = [self.inputs[at] for at in self.coded]
        self.check_type(codes[0])
        check_same_type(*codes, *(self.inputs[at + 2] for at in self.coded), self.inputs[-1])
        self.scalings = [read_scaling(self, at + 1) for at in self.coded]
        self.result = read_scaling(self, -2)
        self.output.resize(self.result_shape(), like=codes[0])

    def to_codes(self, steps: Array) -> Array:
        return round_to_codes(steps, self.result.zero_point, self.output.element_type)

    def real_values(self, operand: int) -> Array:
        """What every code of this operand stands for, as a table."""
        return self.scalings[operand].real(all_codes(self.output.element_type))


class _QLinearBinary(_QLinear[None]):
    takes = Arity(7, optional=1)
    coded = (0, 3)

    def execute(self) -> None:
        codes = self.compute(self.inputs[0].data, self.inputs[3].data)
        self.output.write(round_to_codes(codes, 0, self.output.element_type))

    @abstractmethod
    def compute(self, a: Array, b: Array) -> Array:
        """The codes before rounding. The order of the steps decides ties as onnxruntime does."""


def _multiply_add(a: Array, b: np.float32, c: Array | np.float32 | int) -> Array:
    """a * b + c with one rounding to float32."""
    return np.asarray(a * np.float64(b) + c, np.float32)


class QLinearAdd(_QLinearBinary):
    float_form = FloatForm(Add, TWO_OPERANDS, result_scale=6)

    def compute(self, a: Array, b: Array) -> Array:
        first, second = self.scalings
        # If the first operand is the one that repeats along a row, onnxruntime swaps the two.
        sizes = zip_longest(reversed(a.shape), reversed(b.shape), fillvalue=1)
        if next((size for size, other in sizes if size * other != 1), 1) == 1:
            a, b, first, second = b, a, second, first
        (a_scale, a_zero), (b_scale, b_zero) = first, second
        a_gain, b_gain = a_scale / self.result.scale, b_scale / self.result.scale
        offset = self.result.zero_point - _multiply_add(np.array(a_zero), a_gain, b_gain * b_zero)
        return _multiply_add(a, a_gain, _multiply_add(b, b_gain, offset))


class QLinearMul(_QLinearBinary):
    float_form = FloatForm(Mul, TWO_OPERANDS, result_scale=6)

    def compute(self, a: Array, b: Array) -> Array:
        first, second = self.scalings
        gain = first.scale * second.scale / self.result.scale
        return np.asarray(first.steps(a) * second.steps(b) * gain + self.result.zero_point)


class _QLinearUnary(_QLinear[Params]):
    takes = Arity(4, optional=1)

    def execute(self) -> None:
        table = self.to_codes(self.compute(self.real_values(0)) / self.result.scale)
        self.output.write(look_up(table, self.inputs[0].data))

    @abstractmethod
    def compute(self, x: Array) -> Array: ...


class QLinearSigmoid(_QLinearUnary[None]):
    float_form = FloatForm(Sigmoid, ONE_OPERAND, result_scale=3)

    def compute(self, x: Array) -> Array:
        return sigmoid(x.astype(np.float64)).astype(np.float32)


class QLinearLeakyRelu(_QLinearUnary[AlphaParams]):
    float_form = FloatForm(LeakyRelu, ONE_OPERAND, result_scale=3)

    def compute(self, x: Array) -> Array:
        return np.where(x < 0, x * self.params.alpha, x)


class QLinearSoftmax(_QLinear[SoftmaxParams]):
    takes = Arity(4, optional=1)
    float_form = FloatForm(Softmax, ONE_OPERAND, result_scale=3)

    def configure(self) -> None:
        super().configure()
        self._rows = self.params.rows(self.output.shape)

    def execute(self) -> None:
        codes = self.inputs[0].data
        if codes.size:
            table = np.exp(np.arange(256) * -float(self.scalings[0].scale)).astype(np.float32)
            powers = table[gaps_to_top(codes.reshape(self._rows).astype(np.int16))]
            # onnxruntime, which defines the operator, rounds 1 / scale down.
            codes = self.to_codes(powers * np.floor(1 / self.result.scale) / sum_in_order(powers))
        self.output.write(codes.reshape(self.output.shape))


class QLinearWhere(_QLinear[None]):
    takes = Arity(9)
    typed_input = 1
    coded = (1, 4)

    def result_shape(self) -> Shape:
        self.check_type(self.inputs[0], BOOL, "a condition")
        return broadcast_shapes(self.inputs[0].shape, super().result_shape())

    def execute(self) -> None:
        a, b = (
            look_up(self.to_codes(self.real_values(n) / self.result.scale), self.inputs[at].data)
            for n, at in enumerate(self.coded)
        )
        self.output.write(np.where(self.inputs[0].data, a, b))
