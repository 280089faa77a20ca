"""The operands of one direction of TFLite's LSTM, and their rules."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from luci_interp.core import Shape, Tensor, check
from luci_interp.kernels.common.operands import check_rank, check_shape
from luci_interp.kernels.recurrent.stateful import SequenceParams, check_state, sequence_shape

GATES = ("input", "forget", "cell", "output")


@dataclass(frozen=True)
class SequenceLSTMParams(SequenceParams):
    # Bounds on the cell state and on the projected output; 0 sets none.
    cell_clip: float = 0.0
    projection_clip: float = 0.0
    # For integers: the scale of each gate before its normalization, then of the hidden value.
    inner_scales: tuple[float, ...] = ()
    hidden_zero_point: int = 0


class Gate(NamedTuple):
    weights: Tensor
    recurrent: Tensor
    peephole: Tensor
    bias: Tensor
    norm: Tensor
    extra_weights: Tensor


class LSTMLayer:
    """Without an input gate, one minus the forget gate takes its place."""

    def __init__(
        self,
        inputs: tuple[Tensor, Tensor],
        weights: Sequence[Tensor],
        states: Sequence[Tensor],
        norms: Sequence[Tensor] = (),
        extra_weights: Sequence[Tensor] = (),
    ) -> None:
        """`weights` are the 17 operands from the input gate's weights to the projection's bias."""
        none = [Tensor.omitted()] * len(GATES)
        peepholes = (weights[8], weights[9], none[0], weights[10])
        columns = (weights[:4], weights[4:8], peepholes, weights[11:15], norms, extra_weights)
        self.x, self.extra = inputs
        self.all_gates = dict(zip(GATES, map(Gate, *(column or none for column in columns))))
        self.gates = {
            name: g
            for name, g in self.all_gates.items()
            if name != "input" or not g.weights.is_omitted
        }
        self.projection, self.projection_bias = weights[15:]
        self.output_state, self.cell_state = states

    @property
    def cells(self) -> int:
        return self.gates["output"].weights.shape[0]

    @property
    def outputs(self) -> int:
        return self.cells if self.projection.is_omitted else self.projection.shape[0]

    def operands(self, *fields: str) -> Iterator[Tensor]:
        """These fields of each gate, where present."""
        tensors = (getattr(gate, field) for gate in self.gates.values() for field in fields)
        return (tensor for tensor in tensors if not tensor.is_omitted)

    def check_shapes(self, time_major: bool) -> None:
        _, batch, features = sequence_shape(self.x, time_major)
        last = self.gates["output"]
        check_rank(last.weights, 2, "the output gate's weights")
        if not self.projection.is_omitted:
            check_rank(self.projection, 2, "the projection")
            check_shape(self.projection, (self.outputs, self.cells), "the projection")
        if not self.projection_bias.is_omitted:
            check(not self.projection.is_omitted, "there is a projection bias but no projection")
            check_shape(self.projection_bias, (self.outputs,), "the projection's bias")
        check(
            "input" in self.gates or self.all_gates["input"].recurrent.is_omitted,
            "the input gate has recurrent weights but none for the input",
        )
        vector = (self.cells,)
        is_diagonal = last.recurrent.rank == 1 and self.outputs == self.cells
        for name, gate in self.gates.items():
            shapes: dict[str, Shape | None] = {
                "weights": (self.cells, features),
                "recurrent weights": vector if is_diagonal else (self.cells, self.outputs),
                "peephole": None if name == "cell" or last.peephole.is_omitted else vector,
                "bias": vector,
                "normalization": None if last.norm.is_omitted else vector,
                "auxiliary weights": None
                if self.extra.is_omitted
                else (self.cells, self.extra.shape[-1]),
            }
            for tensor, (role, shape) in zip(gate, shapes.items()):
                verb = "cannot have" if shape is None else "lacks"
                check(tensor.is_omitted == (shape is None), f"the {name} gate {verb} its {role}")
                if shape is not None:
                    check_shape(tensor, shape, f"the {name} gate's {role}")
        check_state(self.output_state, batch, self.outputs, "the output state")
        check_state(self.cell_state, batch, self.cells, "the cell state")
