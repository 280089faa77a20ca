"""Circle's GRU, which runs on the kernel for ONNX's."""

from dataclasses import dataclass

import numpy as np

from luci_interp.core import Arity, Kernel, Tensor, check
from luci_interp.core.data_type import FLOATS
from luci_interp.kernels.common.operands import check_rank, check_same_type, check_shape
from luci_interp.kernels.recurrent.recurrent import GRU, GRUParams


@dataclass(frozen=True)
class CircleGRUParams:
    time_major: bool = True
    # Every step's output, and not only the last.
    returns_sequences: bool = False


class CircleGRU(Kernel[CircleGRUParams]):
    """Takes x, the input's weights and bias, the recurrence's weights and bias, and the state."""

    takes = Arity(6)
    types = FLOATS

    def configure(self) -> None:
        x, weights, bias, recurrent, recurrent_bias, state = self.inputs
        self.check_type(x)
        check_same_type(*self.inputs)
        check_rank(x, 3)
        check_rank(state, 2, "the state")
        batch, hidden = state.shape
        # ONE writes [time, 1, feature] without setting the option, so the shape has a say.
        self._batch_first = (
            not self.params.time_major and x.shape[0] == batch and x.shape[:2] != (1, 1)
        )
        check(
            self._batch_first or x.shape[1] == batch,
            f"the input {x.type} does not hold the state's batch of {batch}",
        )
        check_shape(weights, (3 * hidden, x.shape[2]), "the weights")
        check_shape(recurrent, (3 * hidden, hidden), "the recurrent weights")
        for vector in (bias, recurrent_bias):
            if not vector.is_omitted:
                check_shape(vector, (3 * hidden,), "a bias")
        sequences = self.params.returns_sequences
        if self.context.arithmetic.name == "luci" and (sequences or self._batch_first):
            self.context.warn("luci would read the input time first and give only the last step")
        self.output.resize((*x.shape[:2], hidden) if sequences else state.shape, like=x)

    def execute(self) -> None:
        x, weights, bias, recurrent, recurrent_bias, state = self.inputs
        zeros = np.zeros(weights.shape[0], x.dtype)
        biases = np.concatenate([zeros if b.is_omitted else b.data for b in (bias, recurrent_bias)])
        stacked = [Tensor.from_array(a[None]) for a in (weights.data, recurrent.data, biases)]
        initial = Tensor.from_array(np.expand_dims(state.data, int(self._batch_first)))
        sequence, last = Tensor(), Tensor()
        params = GRUParams(batch_first=self._batch_first, linear_before_reset=True)
        gru = GRU([x, *stacked, None, initial], [sequence, last], params, self.context)
        gru.configure()
        gru.execute()
        result = sequence if self.params.returns_sequences else last
        self.output.write(result.data.reshape(self.output.shape))
