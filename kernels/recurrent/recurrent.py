"""Recurrent layers whose gates are stacked in one matrix, and whose state is an operand."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from enum import StrEnum
from typing import ClassVar, TypeAlias

import numpy as np

from luci_interp.core import Arity, Array, Kernel, Shape, Tensor, Trait, check
from luci_interp.core.data_type import FLOATS, INDICES
from luci_interp.core.domains import Count
from luci_interp.kernels.common.gates import GateActivation, GateFunction
from luci_interp.kernels.common.operands import check_rank, check_same_type, check_shape, widen

_SIGMOID, _TANH = GateActivation(GateFunction.SIGMOID), GateActivation(GateFunction.TANH)

# From one step's weighted input and the states, the new states. The first is the output.
Cell: TypeAlias = Callable[[Array, list[Array]], list[Array]]


class Direction(StrEnum):
    FORWARD = "forward"
    REVERSE = "reverse"
    BIDIRECTIONAL = "bidirectional"


@dataclass(frozen=True)
class RecurrentParams:
    direction: Direction = Direction.FORWARD
    batch_first: bool = False
    # None leaves it to the weights.
    hidden_size: int | None = None
    # Those of the first direction, then of the second. Empty stands for the usual ones.
    activations: tuple[GateActivation, ...] = ()
    # Bounds each gate before its activation; 0 sets no bound.
    clip: float = 0.0


class _Recurrent(Kernel[RecurrentParams]):
    """Takes x, weights, recurrent weights, biases, sequence lengths, then each initial state."""

    takes = Arity(3, optional=3)
    gives = Arity(0, optional=2)
    types = FLOATS
    gates: ClassVar[int]
    usual_activations: ClassVar[tuple[GateActivation, ...]]
    traits = Trait.APPROXIMATED
    domains = {4: Count(of=0, axes=(0,))}

    @abstractmethod
    def cell(self, direction: int) -> Cell: ...

    @property
    def directions(self) -> int:
        return 2 if self.params.direction == Direction.BIDIRECTIONAL else 1

    @property
    def initial_states(self) -> tuple[Tensor, ...]:
        return self.inputs[5 : 4 + len(self.outputs)]

    def configure(self) -> None:
        x, _, _, bias, lengths = self.inputs[:5]
        params, directions = self.params, self.directions
        self.check_type(x)
        check_same_type(x, bias, *self.initial_states)
        check_rank(x, 3)
        steps, batch = x.shape[1::-1] if params.batch_first else x.shape[:2]
        hidden = self.hidden = self.check_weights()
        check(
            params.hidden_size in (None, hidden),
            f"the weights are for {hidden} units, not {params.hidden_size}",
        )
        check(params.clip >= 0, f"the clip {params.clip} is negative")
        needed = directions * len(self.usual_activations)
        check(
            len(params.activations) in (0, needed),
            f"needs {needed} activations, not {len(params.activations)}",
        )
        if not bias.is_omitted:
            check_shape(bias, (directions, 2 * self.gates * hidden), "the biases")
        if not lengths.is_omitted:
            self.check_type(lengths, INDICES, "sequence lengths")
            check_shape(lengths, (batch,), "the sequence lengths")
        state = self._arranged((directions,), batch)
        self.output.resize(self._arranged((steps, directions), batch), like=x)
        for initial, final in zip(self.initial_states, self.outputs[1:]):
            if not initial.is_omitted:
                check_shape(initial, state, "an initial state")
            final.resize(state, like=x)

    def _arranged(self, outer: Shape, batch: int) -> Shape:
        axes = (batch, *outer) if self.params.batch_first else (*outer, batch)
        return (*axes, self.hidden)

    def check_weights(self) -> int:
        """The number of units."""
        x, weights, recurrent = self.inputs[:3]
        check_same_type(x, weights, recurrent)
        check_rank(recurrent, 3, "the recurrent weights")
        hidden = recurrent.shape[2]
        rows = (self.directions, self.gates * hidden)
        check_shape(weights, (*rows, x.shape[2]), "the weights")
        check_shape(recurrent, (*rows, hidden), "the recurrent weights")
        return hidden

    def weigher(self, position: int, direction: int) -> Callable[[Array], Array]:
        """Multiplies rows by the weights at this position of the inputs."""
        matrix = widen(self.inputs[position].data[direction]).T
        return lambda rows: rows @ matrix

    def activations(self, direction: int) -> tuple[GateActivation, ...]:
        count = len(self.usual_activations)
        given = self.params.activations[direction * count : (direction + 1) * count]
        return given or self.usual_activations

    def vectors(self, position: int, direction: int, count: int, size: int) -> Array:
        """One direction's biases or peepholes, as `count` rows."""
        tensor = self.inputs[position]
        if tensor.is_omitted:
            return np.zeros((count, size), np.float32)
        return widen(tensor.data[direction]).reshape(count, size)

    def biases(self, direction: int) -> Array:
        """The input's and the recurrence's."""
        return self.vectors(3, direction, 2, self.gates * self.hidden)

    def execute(self) -> None:
        x = self._time_first(self.inputs[0])
        steps, batch, _ = x.shape
        lengths = np.full(batch, steps) if self.inputs[4].is_omitted else self.inputs[4].data
        check(
            ((lengths >= 0) & (lengths <= steps)).all(),
            f"a sequence length is outside 0 to {steps}",
        )
        zeros = np.zeros((self.directions, batch, self.hidden), x.dtype)
        initial = [zeros if s.is_omitted else self._time_first(s) for s in self.initial_states]
        runs = [
            self._run(x, lengths, [state[direction] for state in initial], direction)
            for direction in range(self.directions)
        ]
        for output, parts in zip(self.outputs, zip(*runs)):
            joined = np.stack(parts, axis=-3)
            output.write_rounded(np.moveaxis(joined, -2, 0) if self.params.batch_first else joined)

    def _time_first(self, tensor: Tensor) -> Array:
        return widen(tensor.data.swapaxes(0, 1) if self.params.batch_first else tensor.data)

    def _run(self, x: Array, lengths: Array, states: list[Array], direction: int) -> list[Array]:
        """One direction's outputs and final states. All are zero past a sequence's end."""
        steps, batch, features = x.shape
        width = self.gates * self.hidden
        self.context.limits.check_bytes(steps * batch * width * x.itemsize, "the gates")
        is_reversed = direction == 1 or self.params.direction == Direction.REVERSE
        if is_reversed:
            x = _reverse(x, lengths)
        weighted = self.weigher(1, direction)(x.reshape(steps * batch, features))
        weighted = weighted.reshape(steps, batch, width)
        cell = self.cell(direction)
        y = np.zeros((steps, batch, self.hidden), x.dtype)
        finals = [np.zeros_like(state) for state in states]
        ends = set(lengths.tolist())
        shortest = min(ends, default=0)
        for step in range(max(ends, default=0)):
            states = cell(weighted[step], states)
            if step >= shortest:
                states = [np.where(lengths[:, None] > step, state, 0) for state in states]
            y[step] = states[0]
            if step + 1 in ends:
                for final, state in zip(finals, states):
                    np.copyto(final, state, where=lengths[:, None] == step + 1)
        return [_reverse(y, lengths) if is_reversed else y, *finals]


def _reverse(x: Array, lengths: Array) -> Array:
    """Reverse each sequence of [time, batch, feature], and leave its padding in place."""
    step = np.arange(len(x))[:, None]
    return x[np.where(step < lengths, lengths - 1 - step, step), np.arange(len(lengths))]


class RNN(_Recurrent):
    """h = f(W x + R h + b)."""

    gates = 1
    usual_activations = (_TANH,)

    def cell(self, direction: int) -> Cell:
        (activation,) = self.activations(direction)
        recur, bias = self.weigher(2, direction), self.biases(direction).sum(axis=0)
        return lambda x, states: [activation(x + recur(states[0]) + bias, self.params.clip)]


@dataclass(frozen=True)
class GRUParams(RecurrentParams):
    # The reset gate scales R h + b, and not h itself.
    linear_before_reset: bool = False


class GRU(_Recurrent):
    """A gated recurrent unit, with its gates in the order update, reset, candidate."""

    params: GRUParams
    gates = 3
    usual_activations = (_SIGMOID, _TANH)

    def cell(self, direction: int) -> Cell:
        gate, squash = self.activations(direction)
        input_bias, bias = self.biases(direction)
        recurrent = widen(self.inputs[2].data[direction]).T
        gates, last = np.s_[: 2 * self.hidden, 2 * self.hidden :]

        def step(x: Array, states: list[Array]) -> list[Array]:
            (h,), x = states, x + input_bias
            both = gate(x[:, gates] + h @ recurrent[:, gates] + bias[gates], self.params.clip)
            update, reset = both[:, : self.hidden], both[:, self.hidden :]
            if self.params.linear_before_reset:
                memory = reset * (h @ recurrent[:, last] + bias[last])
            else:
                memory = (reset * h) @ recurrent[:, last] + bias[last]
            return [update * h + (1 - update) * squash(x[:, last] + memory, self.params.clip)]

        return step


@dataclass(frozen=True)
class LSTMParams(RecurrentParams):
    # The forget gate is one minus the input gate.
    couples_gates: bool = False


class LSTM(_Recurrent):
    """Long short-term memory, with its gates in the order input, output, forget, cell."""

    params: LSTMParams
    takes = Arity(3, optional=5)
    gives = Arity(0, optional=3)
    gates = 4
    usual_activations = (_SIGMOID, _TANH, _TANH)

    def configure(self) -> None:
        super().configure()
        x, peepholes = self.inputs[0], self.inputs[7]
        if not peepholes.is_omitted:
            check_same_type(x, peepholes)
            check_shape(peepholes, (self.directions, 3 * self.hidden), "the peepholes")

    def cell(self, direction: int) -> Cell:
        gate, squash, squash_output = self.activations(direction)
        recur, bias = self.weigher(2, direction), self.biases(direction).sum(axis=0)
        peepholes = (
            None if self.inputs[7].is_omitted else self.vectors(7, direction, 3, self.hidden)
        )

        def opened(sums: Array, which: int, c: Array) -> Array:
            total = sums[:, which] if peepholes is None else sums[:, which] + peepholes[which] * c
            return gate(total, self.params.clip)

        def step(x: Array, states: list[Array]) -> list[Array]:
            h, c = states
            sums = (x + recur(h) + bias).reshape(len(h), 4, self.hidden)
            admit = opened(sums, 0, c)
            keep = 1 - admit if self.params.couples_gates else opened(sums, 2, c)
            c = keep * c + admit * squash(sums[:, 3], self.params.clip)
            return [opened(sums, 1, c) * squash_output(c), c]

        return step
