"""TFLite's integer LSTM: 8-bit input, weights and output around 16-bit gates and cell state."""

import math
from functools import cache

import numpy as np

from luci_interp.core import Array, DataType, Kernel, Tensor, UnsupportedError, check
from luci_interp.kernels.common import fixed_point
from luci_interp.kernels.common.fixed_point import (
    Multiplier,
    multiply,
    quantize_multiplier,
    rounding_shift_right,
    saturate,
    wrap_int32,
)
from luci_interp.kernels.common.fused import Activation
from luci_interp.kernels.common.gates import clipped
from luci_interp.kernels.recurrent.lstm_layer import GATES, Gate, LSTMLayer, SequenceLSTMParams
from luci_interp.kernels.recurrent.stateful import by_step, check_codes, rescaling, weigh_codes

# Gates reach their activation with this many integer bits, and leave it with none.
GATE_BITS = 3
_WORD_BITS = 15
_ONE = 2**_WORD_BITS - 1


@cache
def _table(is_tanh: bool, integer_bits: int) -> Array:
    words = np.arange(1 << 16).astype(np.int16)
    return (fixed_point.tanh if is_tanh else fixed_point.logistic)(words, integer_bits, 16)


def logistic16(words: Array) -> Array:
    return np.asarray(_table(False, GATE_BITS)[words])


def tanh16(words: Array, integer_bits: int = GATE_BITS) -> Array:
    return np.asarray(_table(True, integer_bits)[words])


def cell_integer_bits(state: Tensor) -> int:
    exponent = math.log2(state.scale) if 0 < state.scale < math.inf else 0.0
    bits = _WORD_BITS + round(exponent)
    check(
        abs(exponent - round(exponent)) < 1e-3 and 0 <= bits <= 6,
        f"the cell state's scale must be a power of two from 2**-15 to 2**-9, not {state.scale:g}",
    )
    return bits


def check_integer_layer(kernel: Kernel[SequenceLSTMParams], layer: LSTMLayer) -> None:
    for tensor in (*layer.operands("weights", "recurrent"), layer.projection, layer.output_state):
        check_codes(kernel, tensor, DataType.INT8, "weights or output state")
    for tensor in (*layer.operands("peephole", "norm"), layer.cell_state):
        check_codes(kernel, tensor, DataType.INT16, "peepholes, normalization or cell state")
    for tensor in (*layer.operands("bias"), layer.projection_bias):
        check_codes(kernel, tensor, DataType.INT32, "a bias")
    last, scales = layer.gates["output"], kernel.params.inner_scales
    check(last.recurrent.rank == 2, "integer recurrent weights cannot be diagonal")
    cell_integer_bits(layer.cell_state)
    check(len(scales) == len(GATES) + 1, f"needs 5 intermediate tensors, not {len(scales)}")
    used = [] if last.norm.is_omitted else [scales[GATES.index(name)] for name in layer.gates]
    check(min([*used, scales[-1]]) > 0, "an intermediate tensor has no scale")
    if kernel.params.activation != Activation.TANH:
        kernel.context.warn(f"an integer LSTM applies tanh, not {kernel.params.activation}")
    if not last.peephole.is_omitted and layer.outputs != layer.cells:
        if layer.outputs > layer.cells:
            raise UnsupportedError("integer peepholes with more outputs than cells are undefined")
        kernel.context.warn(
            f"as in TFLite, peepholes are laid over rows of {layer.outputs} outputs, "
            f"not of {layer.cells} cells"
        )


class IntegerCell:
    def __init__(self, layer: LSTMLayer, params: SequenceLSTMParams, output: Tensor) -> None:
        self.layer, self.params = layer, params
        self._cell_bits = cell_integer_bits(layer.cell_state)
        self._cell_clip = _clip_code(params.cell_clip, layer.cell_state)
        self._projection_clip = _clip_code(params.projection_clip, output)
        self._hidden = quantize_multiplier(np.float32(2.0**-30 / params.inner_scales[-1]))
        self._recurrent = {
            name: rescaling(gate.recurrent.scale, layer.output_state.scale, self._scale(name))
            for name, gate in layer.gates.items()
        }

    def _scale(self, name: str) -> float:
        if self.layer.gates[name].norm.is_omitted:
            return 2.0 ** (GATE_BITS - _WORD_BITS)
        return self.params.inner_scales[GATES.index(name)]

    def weigh_inputs(self, name: str, backward: bool) -> Array:
        """What the gate gets from the input, at every step."""
        x, gate = self.layer.x, self.layer.gates[name]
        sums = weigh_codes(by_step(x, self.params.time_major, backward), x.zero_point, gate.weights)
        if gate.norm.is_omitted:
            sums = wrap_int32(sums + gate.bias.data)
        ratio = rescaling(gate.weights.scale, x.scale, self._scale(name))
        return saturate(multiply(sums, ratio), DataType.INT16)

    def _gate(self, name: str, sums: dict[str, Array], h: Array, c: Array) -> Array:
        gate = self.layer.gates[name]
        memory = weigh_codes(h, self.layer.output_state.zero_point, gate.recurrent)
        total = saturate(sums[name] + multiply(memory, self._recurrent[name]), DataType.INT16)
        if not gate.peephole.is_omitted:
            total = saturate(total + self._peek(name, c), DataType.INT16)
        if not gate.norm.is_omitted:
            total = _normalize(total.astype(np.int64), gate)
        return tanh16(total) if name == "cell" else logistic16(total)

    def _peek(self, name: str, c: Array) -> Array:
        """TFLite takes the rows of the cell state to be as long as those of the output."""
        peephole, width = self.layer.gates[name].peephole, self.layer.outputs
        # With the batch first, it runs one sequence at a time.
        batch = len(c) if self.params.time_major else 1
        ratio = rescaling(2.0 ** (self._cell_bits - _WORD_BITS), peephole.scale, self._scale(name))
        weights = np.zeros(batch * self.layer.cells, np.int64)
        weights[: batch * width] = np.tile(peephole.data[:width], batch)
        return multiply(weights.reshape(batch, self.layer.cells) * c, ratio)

    def step(self, sums: dict[str, Array], h: Array, c: Array) -> tuple[Array, Array]:
        keep = self._gate("forget", sums, h, c)
        admit = self._gate("input", sums, h, c) if "input" in sums else _ONE - keep
        news = admit * self._gate("cell", sums, h, c)
        kept = rounding_shift_right(keep * c, _WORD_BITS)
        c = kept + rounding_shift_right(news, _WORD_BITS + self._cell_bits)
        c = clipped(saturate(c, DataType.INT16), self._cell_clip)
        hidden = self._gate("output", sums, h, c) * tanh16(c, self._cell_bits)
        return self._project(multiply(hidden, self._hidden)), c

    def _project(self, hidden: Array) -> Array:
        layer, zero_point = self.layer, self.params.hidden_zero_point
        if layer.projection.is_omitted:
            return saturate(hidden + zero_point, DataType.INT8)
        # On this path TFLite negates the zero point, which shows only in what saturates.
        codes = saturate(hidden - zero_point, DataType.INT8)
        sums = weigh_codes(codes, -zero_point, layer.projection)
        if not layer.projection_bias.is_omitted:
            sums = wrap_int32(sums + layer.projection_bias.data)
        state = layer.output_state
        ratio = rescaling(layer.projection.scale, self.params.inner_scales[-1], state.scale)
        h = saturate(multiply(sums, ratio) + state.zero_point, DataType.INT8)
        return clipped(h, self._projection_clip)


def _clip_code(clip: float, tensor: Tensor) -> int:
    if not clip:
        return 0
    return int(saturate(np.trunc(np.float32(clip) / np.float32(tensor.scale)), tensor.element_type))


def _divide_toward_zero(x: Array, divisor: int) -> Array:
    return np.asarray(np.sign(x) * (np.abs(x) // divisor))


def _normalize(x: Array, gate: Gate) -> Array:
    """Layer normalization, with ten extra bits for the mean and for the normalized values."""
    count = max(1, x.shape[1])
    mean = _divide_toward_zero(x.sum(axis=1, keepdims=True) << 10, count)
    mean_square = (x * x).sum(axis=1, keepdims=True) * (2**20 // count)
    variance = (mean_square - mean * mean) >> 20
    stand_in = max(1, int(10000 * np.float32(gate.norm.scale)))
    inverse = fixed_point.inverse_sqrt_multiplier(np.where(variance < 1, stand_in, variance))
    scaled = wrap_int32(multiply((x << 10) - mean, inverse) * gate.norm.data + gate.bias.data)
    mantissa, exponent = quantize_multiplier(gate.norm.scale)
    to_gate = Multiplier(mantissa, exponent + _WORD_BITS - GATE_BITS)
    return saturate(multiply(rounding_shift_right(scaled, 10), to_gate), DataType.INT16)
