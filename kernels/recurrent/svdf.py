"""A layer over a sliding history, factored into filters over features and filters over time."""

from dataclasses import dataclass

import numpy as np

from luci_interp.core import Arity, Array, DataType, Kernel, check
from luci_interp.kernels.common.fixed_point import multiply, saturate, wrap_int32
from luci_interp.kernels.common.fused import Activation, code_range
from luci_interp.kernels.common.operands import check_rank, check_same_type, check_shape
from luci_interp.kernels.recurrent import stateful


@dataclass(frozen=True)
class SVDFParams:
    # How many filters add up to one output.
    rank: int = 1
    activation: Activation = Activation.NONE
    asymmetric_inputs: bool = False


class SVDF(Kernel[SVDFParams]):
    """Push each feature filter's result into its history, then filter the histories over time."""

    takes = Arity(5)
    types = stateful.REAL | {DataType.INT8}

    def configure(self) -> None:
        x, features, times, bias, state = self.inputs
        rank = self.params.rank
        self.check_type(x)
        check_rank(x, 2)
        check_rank(times, 2, "the time weights")
        filters, memory = times.shape
        check(rank > 0 and filters % rank == 0, f"{filters} filters do not form groups of {rank}")
        check(memory > 0, "the time weights are empty")
        check_shape(features, (filters, x.shape[1]), "the feature weights")
        if not bias.is_omitted:
            check_shape(bias, (filters // rank,), "the bias")
        stateful.check_state(state, x.shape[0], filters * memory, "the state")
        self.output.resize((x.shape[0], filters // rank), x.element_type)
        if x.element_type is DataType.INT8:
            self._check_integers()
        else:
            check_same_type(x, bias, state)
            for weights in (features, times):
                stateful.check_weights(self, weights, weights.shape, "weights")

    def _check_integers(self) -> None:
        _, features, times, bias, state = self.inputs
        stateful.check_codes(self, features, DataType.INT8, "feature weights")
        stateful.check_codes(self, bias, DataType.INT32, "a bias")
        self.check_type(state, frozenset({DataType.INT8, DataType.INT16}), "a state")
        check_same_type(times, state)
        activation = self.params.activation
        if code_range(activation, self.output, None) != DataType.INT8.integer_range:
            self.context.warn(f"as in TFLite and luci, integer SVDF leaves out its {activation}")

    def execute(self) -> None:
        is_integer = self.inputs[0].element_type is DataType.INT8
        self.output.write_rounded(self._in_integers() if is_integer else self._in_floats())

    def _in_floats(self) -> Array:
        x, features, times, _, _ = self.inputs
        history = self._push(stateful.weigh(x.data, features, self.params.asymmetric_inputs))
        sums = self._sum(history * stateful.real_values(times))
        return stateful.squash(sums, self.params.activation)

    def _in_integers(self) -> Array:
        x, features, times, _, state = self.inputs
        to_state = stateful.rescaling(x.scale, features.scale, state.scale)
        newest = multiply(stateful.weigh_codes(x.data, x.zero_point, features), to_state)
        history = self._push(saturate(newest + state.zero_point, state.element_type))
        sums = wrap_int32(self._sum((history.astype(np.int64) - state.zero_point) * times.data))
        to_output = stateful.rescaling(state.scale, times.scale, self.output.scale)
        return saturate(multiply(sums, to_output) + self.output.zero_point, DataType.INT8)

    def _push(self, newest: Array) -> Array:
        """The new state, as [batch, filter, time]."""
        times, state = self.inputs[2], self.inputs[4]
        older = state.data.reshape(len(newest), *times.shape)[..., 1:]
        history = np.concatenate([older, newest[..., None]], axis=-1)
        stateful.store(state, history)
        return history

    def _sum(self, products: Array) -> Array:
        bias = self.inputs[3]
        sums: Array = products.sum(axis=-1).reshape(*self.output.shape, self.params.rank).sum(-1)
        return sums if bias.is_omitted else sums + bias.data
