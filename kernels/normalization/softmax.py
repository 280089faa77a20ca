"""Scores along an axis as probabilities."""

import math
from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from luci_interp.core import Array, DataType, Kernel, Trait, check
from luci_interp.core.data_type import FLOATS, QUANTIZED, QUANTIZED_8
from luci_interp.core.kernel import Bounds
from luci_interp.kernels.common.fixed_point import saturate
from luci_interp.kernels.common.operands import resolve_axis, widen
from luci_interp.kernels.common.special import softmax
from luci_interp.kernels.normalization import quantized_softmax as recipes


@dataclass(frozen=True)
class SoftmaxParams:
    axis: int = -1
    # The axes from `axis` on count as one, as in ONNX before opset 13.
    flatten: bool = False
    # A factor on the scores.
    beta: float = 1.0

    def rows(self, shape: tuple[int, ...]) -> tuple[int, int, int]:
        """The shape as three axes, of which the middle one holds the scores that compete."""
        start = resolve_axis(self.axis, len(shape))
        end = len(shape) if self.flatten else start + 1
        return math.prod(shape[:start]), math.prod(shape[start:end]), math.prod(shape[end:])


class _Rowwise(Kernel[SoftmaxParams]):
    types = FLOATS

    def configure(self) -> None:
        x = self.inputs[0]
        self.check_type(x)
        self._rows = self.params.rows(x.shape)
        self.output.resize(x.shape, self.result_type())
        if x.element_type.is_integer:
            check(
                min(x.scale, self.output.scale, self.params.beta) > 0,
                "the scales and beta must be positive",
            )

    def result_type(self) -> DataType:
        return self.inputs[0].element_type

    def execute(self) -> None:
        x = self.inputs[0]
        rows = widen(x.data).reshape(self._rows)
        if rows.size and x.is_quantized:
            rows = saturate(self.compute_codes(rows.astype(np.int64)), self.output.element_type)
        elif rows.size:
            rows = self.compute(rows if self.params.beta == 1 else rows * self.params.beta)
        self.output.write_rounded(rows.reshape(x.shape))

    @abstractmethod
    def compute(self, rows: Array) -> Array: ...

    def compute_codes(self, rows: Array) -> Array:
        """The integer recipe, which a kernel with integer `types` must have."""
        raise NotImplementedError

    def warn_unless_declared(self, scale: float, zero_point: int) -> None:
        """For a recipe that fixes the result's quantization by itself."""
        y = self.output
        if not math.isclose(y.scale, scale, rel_tol=1e-3) or y.zero_point != zero_point:
            self.context.warn(
                f"writes codes with scale {scale:.6g}, zero point {zero_point} "
                f"to a tensor with {y.quantization}"
            )


class Softmax(_Rowwise):
    types = FLOATS | QUANTIZED
    traits = Trait.NORMALIZES

    def result_type(self) -> DataType:
        kind, declared = self.inputs[0].element_type, self.output.declared
        widens = kind in QUANTIZED_8 and declared and declared.element_type is DataType.INT16
        return DataType.INT16 if widens else kind

    def compute(self, rows: Array) -> Array:
        return softmax(rows, 1)

    def compute_codes(self, rows: Array) -> Array:
        x, y, beta = self.inputs[0], self.output, self.params.beta
        if x.element_type is DataType.INT16:
            self.warn_unless_declared(2**-15, 0)
            return recipes.int16_softmax(rows, x.scale * beta)
        if self.context.arithmetic.table_softmax and y.element_type is x.element_type:
            return recipes.table_softmax(rows, x.scale, beta, y.scale) + y.zero_point
        bits, least = y.element_type.bits, y.element_type.integer_range[0]
        self.warn_unless_declared(2**-bits, least)
        return recipes.fixed_point_softmax(rows, x.scale * beta, bits) + least

    @classmethod
    def result_bounds(cls, params: SoftmaxParams, operands: Sequence[Array]) -> Bounds:
        return 0, 1


class LogSoftmax(_Rowwise):
    types = FLOATS | QUANTIZED_8
    traits = Trait.NORMALIZES | Trait.APPROXIMATED

    def compute(self, rows: Array) -> Array:
        gaps = rows - rows.max(1, keepdims=True)
        # Leaving the winner's 1 out of the sum keeps a log-probability near 0 from rounding to it.
        wins = gaps == 0
        rest = (np.exp(gaps) - wins).sum(1, keepdims=True)
        rest += wins.sum(1, keepdims=True) - 1
        return np.asarray(gaps - np.log1p(rest))

    def compute_codes(self, rows: Array) -> Array:
        y, scale = self.output, self.inputs[0].scale * self.params.beta
        if self.context.arithmetic.table_softmax and y.element_type is DataType.UINT8:
            return recipes.table_log_softmax(rows, scale, y.scale) + y.zero_point
        most = y.element_type.integer_range[1]
        self.warn_unless_declared(1 / 16, most)
        return recipes.fixed_point_log_softmax(rows, scale) + most

    @classmethod
    def result_bounds(cls, params: SoftmaxParams, operands: Sequence[Array]) -> Bounds:
        return -np.inf, 0


class Hardmax(_Rowwise):
    """1 for the first greatest score, and 0 for the others."""

    traits = Trait.RANKS

    def compute(self, rows: Array) -> Array:
        return np.asarray(np.arange(rows.shape[1])[:, None] == rows.argmax(1, keepdims=True))
