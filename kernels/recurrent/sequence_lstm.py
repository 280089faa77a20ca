"""TFLite's LSTM layers: coupled gates, peepholes, layer normalization, projection and clips."""

import numpy as np

from luci_interp.core import Arity, Array, DataType, Kernel, Tensor, check
from luci_interp.kernels.common.gates import clipped
from luci_interp.kernels.common.operands import check_same_type
from luci_interp.kernels.common.special import sigmoid
from luci_interp.kernels.recurrent import stateful
from luci_interp.kernels.recurrent.integer_lstm import IntegerCell, check_integer_layer
from luci_interp.kernels.recurrent.lstm_layer import LSTMLayer, SequenceLSTMParams

_NORM_EPSILON = 1e-8


class _FloatCell:
    def __init__(self, layer: LSTMLayer, params: SequenceLSTMParams) -> None:
        self.layer, self.params = layer, params

    def _weigh(self, rows: Array, weights: Tensor) -> Array:
        if weights.rank == 1:
            return np.asarray(rows * stateful.real_values(weights))
        return stateful.weigh(rows, weights, self.params.asymmetric_inputs)

    def weigh_inputs(self, name: str, backward: bool) -> Array:
        """What the gate gets from the inputs, at every step."""
        layer, gate = self.layer, self.layer.gates[name]
        sums = gate.bias.data if gate.norm.is_omitted else np.zeros_like(gate.bias.data)
        for x, weights in ((layer.x, gate.weights), (layer.extra, gate.extra_weights)):
            if not x.is_omitted:
                rows = stateful.by_step(x, self.params.time_major, backward)
                sums = sums + self._weigh(rows, weights)
        return sums

    def _gate(self, name: str, sums: dict[str, Array], h: Array, c: Array) -> Array:
        gate = self.layer.gates[name]
        total = sums[name] + self._weigh(h, gate.recurrent)
        if not gate.peephole.is_omitted:
            total += self._weigh(c, gate.peephole)
        if not gate.norm.is_omitted:
            total -= total.mean(axis=1, keepdims=True)
            total *= 1 / np.sqrt((total * total).mean(axis=1, keepdims=True) + _NORM_EPSILON)
            total = total * gate.norm.data + gate.bias.data
        return stateful.squash(total, self.params.activation) if name == "cell" else sigmoid(total)

    def step(self, sums: dict[str, Array], h: Array, c: Array) -> tuple[Array, Array]:
        layer, params = self.layer, self.params
        keep = self._gate("forget", sums, h, c)
        admit = self._gate("input", sums, h, c) if "input" in sums else 1 - keep
        c = clipped(keep * c + admit * self._gate("cell", sums, h, c), params.cell_clip)
        h = self._gate("output", sums, h, c) * stateful.squash(c, params.activation)
        if not layer.projection.is_omitted:
            bias = 0 if layer.projection_bias.is_omitted else layer.projection_bias.data
            h = clipped(self._weigh(h, layer.projection) + bias, params.projection_clip)
        return h, c


class UnidirectionalSequenceLSTM(Kernel[SequenceLSTMParams]):
    """An LSTM in floats, with 8-bit weights, or all in integers. Input of rank 2 is one step."""

    takes = Arity(20, optional=4)
    types = stateful.REAL | {DataType.INT8}

    def layers(self) -> list[LSTMLayer]:
        inputs = self.inputs
        return [LSTMLayer((inputs[0], Tensor.omitted()), inputs[1:18], inputs[18:20], inputs[20:])]

    def configure(self) -> None:
        params, layers = self.params, self.layers()
        self.check_type(self.inputs[0])
        check(min(params.cell_clip, params.projection_clip) >= 0, "a clip is negative")
        for layer in layers:
            layer.check_shapes(params.time_major)
        stateful.resize_outputs(self, [layer.outputs for layer in layers])
        for layer in layers:
            if layer.x.element_type is DataType.INT8:
                check_integer_layer(self, layer)
            else:
                self._check_float_layer(layer)

    def _check_float_layer(self, layer: LSTMLayer) -> None:
        states = (layer.output_state, layer.cell_state)
        check_same_type(layer.x, *states, *layer.operands("bias", "norm"), layer.projection_bias)
        matrices = layer.operands("weights", "recurrent", "peephole", "extra_weights")
        for weights in (*matrices, layer.projection):
            if not weights.is_omitted:
                stateful.check_weights(self, weights, weights.shape, "weights")

    def execute(self) -> None:
        runs = [self._run(layer, bool(backward)) for backward, layer in enumerate(self.layers())]
        stateful.write_outputs(self, runs)

    def _run(self, layer: LSTMLayer, backward: bool) -> Array:
        steps, batch, _ = stateful.sequence_shape(layer.x, self.params.time_major)
        self.context.limits.check_bytes(steps * batch * layer.cells * 8, "a gate")
        cell: IntegerCell | _FloatCell
        if layer.x.element_type is DataType.INT8:
            cell = IntegerCell(layer, self.params, self.output)
        else:
            cell = _FloatCell(layer, self.params)
        sums = {name: cell.weigh_inputs(name, backward) for name in layer.gates}
        h = layer.output_state.data.reshape(batch, layer.outputs)
        c = layer.cell_state.data.reshape(batch, layer.cells)
        y = np.empty((steps, batch, layer.outputs), layer.x.dtype)
        for step in range(steps):
            h, c = cell.step({name: values[step] for name, values in sums.items()}, h, c)
            y[step] = h
        stateful.store(layer.output_state, h)
        stateful.store(layer.cell_state, c)
        return y


class BidirectionalSequenceLSTM(UnidirectionalSequenceLSTM):
    """One LSTM forward and one backward, with an optional auxiliary input."""

    takes = Arity(39, optional=9)
    gives = Arity(1, optional=1)
    types = stateful.REAL

    def configure(self) -> None:
        super().configure()
        if self.params.merges_outputs and not self.params.time_major and self.output.shape[0] > 1:
            self.context.warn("LiteRT would misplace the state of all sequences but the first")

    def layers(self) -> list[LSTMLayer]:
        inputs = self.inputs
        forward, backward = stateful.route_inputs(inputs[0], inputs[39], inputs[41])
        return [
            LSTMLayer(forward, inputs[1:18], inputs[35:37], extra_weights=inputs[40:44]),
            LSTMLayer(backward, inputs[18:35], inputs[37:39], extra_weights=inputs[44:48]),
        ]
