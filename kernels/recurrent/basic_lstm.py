"""The first form of TFLite's LSTM: one step, with all weights in one matrix."""

import numpy as np

from luci_interp.core import Arity, Array, DataType, Kernel, check
from luci_interp.kernels.common import fixed_point
from luci_interp.kernels.common.fixed_point import (
    doubling_high_multiply,
    rounding_shift_right,
    saturate,
)
from luci_interp.kernels.common.operands import check_rank, check_same_type, check_shape
from luci_interp.kernels.common.special import sigmoid
from luci_interp.kernels.recurrent import stateful
from luci_interp.kernels.recurrent.integer_lstm import (
    GATE_BITS,
    cell_integer_bits,
    logistic16,
    tanh16,
)

_STATE_BITS = 4
# Whatever the file says, input and output codes stand for [-1, 1).
_ZERO_POINT = 128


class BasicLSTM(Kernel[None]):
    """Takes x, the last output, weights, a bias and the cell state; gates are input, cell, forget,
    output. Gives the output, the cell state, x joined with the last output, and the gates' sums.
    """

    takes = Arity(5)
    gives = Arity(4)
    types = stateful.REAL | {DataType.UINT8}

    def configure(self) -> None:
        x, previous, weights, bias, state = self.inputs
        self.check_type(x)
        check_same_type(x, previous, weights)
        check_rank(x, 2)
        check_rank(previous, 2, "the last output")
        (batch, features), units = x.shape, previous.shape[1]
        check_shape(previous, (batch, units), "the last output")
        check_shape(weights, (4 * units, features + units), "the weights")
        check_shape(bias, (4 * units,), "the bias")
        check_shape(state, (batch, units), "the cell state")
        if x.element_type is DataType.UINT8:
            stateful.check_codes(self, bias, DataType.INT32, "a bias")
            stateful.check_codes(self, state, DataType.INT16, "a cell state")
            check(cell_integer_bits(state) == _STATE_BITS, "the cell state's scale must be 2**-11")
        else:
            check_same_type(x, bias, state)
        y, new_state, joined, sums = self.outputs
        y.resize((batch, units), like=x)
        new_state.resize((batch, units), like=state)
        joined.resize((batch, features + units), like=x)
        sums.resize((batch, 4 * units), state.element_type)

    def execute(self) -> None:
        x, previous, _, _, state = self.inputs
        joined = np.concatenate([x.data, previous.data], axis=1)
        step = self._integer_step if x.element_type is DataType.UINT8 else self._float_step
        h, c, sums = step(joined)
        for output, value in zip(self.outputs, (h, c, joined, sums)):
            output.write_rounded(value)
        stateful.store(previous, h)
        stateful.store(state, c)

    def _float_step(self, joined: Array) -> tuple[Array, Array, Array]:
        weights, bias, state = (tensor.data for tensor in self.inputs[2:])
        sums = joined @ weights.T + bias
        admit, news, keep, show = np.split(sums, 4, axis=1)
        c = sigmoid(admit) * np.tanh(news) + sigmoid(keep) * state
        return sigmoid(show) * np.tanh(c), c, sums

    def _integer_step(self, joined: Array) -> tuple[Array, Array, Array]:
        weights, bias, state = self.inputs[2:]
        offset = (joined.astype(np.int64) - _ZERO_POINT).sum(axis=1, keepdims=True)
        sums = stateful.weigh_codes(joined, _ZERO_POINT, weights) - offset * weights.zero_point
        ratio = fixed_point.quantize_multiplier(bias.scale * 2.0 ** (15 - GATE_BITS))
        sums = saturate(_rescale(sums + bias.data, ratio), DataType.INT16)
        admit, news, keep, show = np.split(sums, 4, axis=1)
        admitted = doubling_high_multiply(logistic16(admit), tanh16(news), 16)
        kept = doubling_high_multiply(logistic16(keep), state.data, 16)
        c = saturate(rounding_shift_right(admitted, _STATE_BITS) + kept, DataType.INT16)
        squashed = tanh16(fixed_point.saturating_shift_left(c, _STATE_BITS - GATE_BITS, 16))
        h = rounding_shift_right(doubling_high_multiply(logistic16(show), squashed, 16), 8)
        return saturate(h + _ZERO_POINT, DataType.UINT8), c, sums


def _rescale(sums: Array, ratio: fixed_point.Multiplier) -> Array:
    """LiteRT leaves this product to its matrix library, whose last shift rounds ties upward."""
    bits = np.maximum(-ratio.exponent, 0)
    unshifted = fixed_point.multiply(sums, ratio._replace(exponent=ratio.exponent + bits))
    return np.asarray((unshifted + ((1 << bits) >> 1)) >> bits)
