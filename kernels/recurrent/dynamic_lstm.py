"""onnxruntime's LSTM with 8-bit weights."""

from collections.abc import Callable

import numpy as np

from luci_interp.core import Arity, Array, DataType, Tensor, Trait, check
from luci_interp.core.data_type import QUANTIZED_8
from luci_interp.kernels.common.exact_sums import steps
from luci_interp.kernels.common.operands import check_rank, check_same_type, check_shape
from luci_interp.kernels.quantized.quantize_linear import quantize_dynamically
from luci_interp.kernels.recurrent.recurrent import LSTM


class DynamicQuantizeLSTM(LSTM):
    """Quantizes the whole input once, and the hidden state at every step, each by its own range.

    The weights are transposed, and their scales and zero points follow `LSTM`'s inputs.
    """

    takes = Arity(12)
    types = frozenset({DataType.FLOAT32, DataType.FLOAT64})
    traits = Trait.ROUNDS_INSIDE

    def _quantized(self, position: int) -> tuple[Tensor, Tensor, Tensor]:
        return self.inputs[position], self.inputs[6 + 2 * position], self.inputs[7 + 2 * position]

    def check_weights(self) -> int:
        x, _, recurrent = self.inputs[:3]
        check_rank(recurrent, 3, "the recurrent weights")
        hidden, directions = recurrent.shape[1], self.directions
        for position, rows in ((1, x.shape[2]), (2, hidden)):
            weights, scale, zero_point = self._quantized(position)
            self.check_type(weights, QUANTIZED_8, "weights")
            check_same_type(weights, zero_point)
            check_same_type(x, scale)
            check_shape(weights, (directions, rows, 4 * hidden), "the weights")
            check(
                {scale.shape, zero_point.shape} <= {(directions,), (directions, 4 * hidden)},
                "the weights take a scale and zero point for each direction or for each column",
            )
        return hidden

    def weigher(self, position: int, direction: int) -> Callable[[Array], Array]:
        codes, scale, zero_point = (tensor.data[direction] for tensor in self._quantized(position))
        # float64 holds every sum of such products exactly.
        matrix = steps(codes, zero_point, np.float64)

        def weigh(rows: Array) -> Array:
            row_codes, row_scale, row_zero_point = quantize_dynamically(rows)
            sums = steps(row_codes, row_zero_point, np.float64) @ matrix
            return np.asarray(sums.astype(rows.dtype) * (row_scale * scale))

        return weigh
