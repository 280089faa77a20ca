"""TFLite's plain recurrent layers, with float or 8-bit weights."""

from typing import NamedTuple

import numpy as np

from luci_interp.core import Arity, Array, Kernel, Tensor, check
from luci_interp.kernels.common.operands import check_rank, check_same_type
from luci_interp.kernels.recurrent import stateful
from luci_interp.kernels.recurrent.stateful import SequenceParams, check_weights, weigh


class _Layer(NamedTuple):
    x: Tensor
    extra: Tensor
    weights: Tensor
    recurrent: Tensor
    bias: Tensor
    state: Tensor
    extra_weights: Tensor


class UnidirectionalSequenceRNN(Kernel[SequenceParams]):
    """h = activation(W x + R h + b) for each step. An input of rank 2 is a single step."""

    takes = Arity(5)
    types = stateful.REAL

    def layers(self) -> list[_Layer]:
        x, weights, recurrent, bias, state = self.inputs
        return [_Layer(x, Tensor.omitted(), weights, recurrent, bias, state, Tensor.omitted())]

    def configure(self) -> None:
        self.check_type(self.inputs[0])
        stateful.resize_outputs(self, [self._check(layer) for layer in self.layers()])

    def _check(self, layer: _Layer) -> int:
        _, batch, features = stateful.sequence_shape(layer.x, self.params.time_major)
        check_rank(layer.weights, 2, "the weights")
        units = layer.weights.shape[0]
        check_weights(self, layer.weights, (units, features), "the weights")
        check_weights(self, layer.recurrent, (units, units), "the recurrent weights")
        stateful.check_floats(layer.x, layer.bias, (units,), "the bias")
        check_same_type(layer.x, layer.state)
        stateful.check_state(layer.state, batch, units, "the state")
        check(
            layer.extra.is_omitted == layer.extra_weights.is_omitted,
            "the auxiliary input and its weights must come together",
        )
        if not layer.extra.is_omitted:
            shape = (units, layer.extra.shape[-1])
            check_weights(self, layer.extra_weights, shape, "the auxiliary weights")
        return units

    def execute(self) -> None:
        runs = [self._run(layer, bool(backward)) for backward, layer in enumerate(self.layers())]
        stateful.write_outputs(self, runs)

    def _run(self, layer: _Layer, backward: bool) -> Array:
        time_major, asymmetric = self.params.time_major, self.params.asymmetric_inputs
        sums = layer.bias.data
        for x, weights in ((layer.x, layer.weights), (layer.extra, layer.extra_weights)):
            if not x.is_omitted:
                sums = sums + weigh(stateful.by_step(x, time_major, backward), weights, asymmetric)
        h, y = layer.state.data.reshape(sums.shape[1:]), np.empty_like(sums)
        for step, weighted in enumerate(sums):
            total = weighted + weigh(h, layer.recurrent, asymmetric)
            y[step] = h = stateful.squash(total, self.params.activation)
        stateful.store(layer.state, h)
        return y


class BidirectionalSequenceRNN(UnidirectionalSequenceRNN):
    """One layer forward and one backward, with an optional auxiliary input."""

    takes = Arity(9, optional=3)
    gives = Arity(1, optional=1)

    def configure(self) -> None:
        super().configure()
        if self.params.time_major and self.inputs[1].is_quantized:
            self.context.warn(
                "LiteRT would run this time-major sequence once for each of its steps"
            )
        if not self.params.time_major and self.layers()[1].x is not self.inputs[0]:
            self.context.warn("LiteRT would feed the forward input to the backward direction too")

    def layers(self) -> list[_Layer]:
        inputs = self.inputs
        forward, backward = stateful.route_inputs(inputs[0], inputs[9], inputs[10])
        return [
            _Layer._make((*forward, *inputs[1:5], inputs[10])),
            _Layer._make((*backward, *inputs[5:9], inputs[11])),
        ]
