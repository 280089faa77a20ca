"""A step as a function of its newest token alone, with all that came before held fixed.

Two decoders whose caches are unlike then take the same input, and each has its own cache, so they
can be compared and aligned as any two models are.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from luci_interp.core import (
    Array,
    DataType,
    Graph,
    Kernel,
    Model,
    Node,
    Shape,
    TensorInfo,
    TensorType,
    Value,
)
from luci_interp.golden.analysis.pairing import Pairing
from luci_interp.golden.compare.comparison import Comparison
from luci_interp.golden.data.cursor import Run
from luci_interp.golden.numerics.values import is_float
from luci_interp.golden.runtimes.base import Settings
from luci_interp.golden.runtimes.side import Side
from luci_interp.kernels.movement.concat import Concat, ConcatParams
from luci_interp.kernels.movement.reshape import Reshape, ReshapeParams
from luci_interp.kernels.movement.slicing import Slice, SliceParams


class _WithItself(Comparison):
    """Both sides are one file, whose weights are rounded alike."""

    is_lossy = False


def of_one_token(
    reference: Run, subject: Run, room: int | None, like: Comparison
) -> tuple[Comparison, list[Value]] | None:
    """With the token. None unless both give logits, and the subject was fed that one token."""
    (model, roles), settings = (subject.entry.model, subject.entry.roles), like.settings
    if subject.place.width != 1 or roles.logits is None or reference.entry.roles.logits is None:
        return None
    graph = replace(model.graph, outputs=(model.graph.outputs[roles.logits],))
    converted = _entering(model, graph)
    (logits,) = Side(converted, settings).interpret(graph.outputs).run(subject.inputs)
    view = _SourceView(reference, settings, None if roles.growing else room)
    source = view.model(np.asarray(logits).shape)
    held = {at: value for at, value in enumerate(subject.inputs) if at != roles.tokens}
    given = like.given.get(reference.entry.roles.logits)
    pairing = Pairing(source, converted, held=held)
    kind = _WithItself if reference.entry.model is model else Comparison
    return kind(pairing, Side(source, settings), given={0: given} if given else {}), [view.token]


def _entering(model: Model, graph: Graph) -> Model:
    graphs = list(model.graphs)
    graphs[model.entry] = graph
    return replace(model, graphs=tuple(graphs))


class _SourceView:
    """The source's run, with each tensor also as a step of the converted model would hold it."""

    def __init__(self, run: Run, settings: Settings, room: int | None) -> None:
        self._run, self._settings, self._room, self._model = run, settings, room, run.entry.model
        graph, roles = self._model.graph, run.entry.roles
        self._tensors, self._nodes = list(graph.tensors), list(graph.nodes)
        assert roles.tokens is not None
        assert roles.logits is not None
        self._text, self._logits = graph.inputs[roles.tokens], graph.outputs[roles.logits]
        for tensor, value in zip(graph.inputs, run.inputs):
            if tensor != self._text:
                self._tensors[tensor] = replace(graph.tensors[tensor], constant=np.asarray(value))
        tokens, real = np.asarray(run.inputs[roles.tokens]), run.place.real
        self._axis = min(1, tokens.ndim - 1)
        self._before, self.token, self._after = np.split(tokens, [real - 1, real], self._axis)

    def model(self, logits_shape: Shape) -> Model:
        info = self._tensors[self._text]
        self._tensors.append(TensorInfo(info.name, _type_of(self.token)))
        token = len(self._tensors) - 1
        parts = (self._constant(self._before), token, self._constant(self._after))
        self._append(Concat, ConcatParams(self._axis), parts, self._text)
        newest = self._add_views()
        logits = self._add(Reshape, ReshapeParams(), newest, np.array(logits_shape))
        graph = replace(
            self._model.graph,
            tensors=tuple(self._tensors),
            nodes=tuple(self._nodes),
            inputs=(token,),
            outputs=(logits,),
        )
        return _entering(self._model, graph)

    def _add_views(self) -> int:
        """The newest token's part, on any axis that is as long as the text. Gives the logits'."""
        (_, width, real), logits = self._run.place, self._logits
        for written in Side(self._model, self._settings).interpret().writes(self._run.inputs):
            array, tensor = written.array, written.tensor
            if written.node is None or array is None or not is_float(array):
                continue
            self._add_filled(tensor, array)
            for axis in (at for at, size in enumerate(array.shape) if size == width > 1):
                bounds = (np.array([each]) for each in (real - 1, real, axis))
                part = self._add(Slice, SliceParams(), tensor, *bounds)
                self._add_filled(part, array.take([0], axis))
                logits = part if tensor == self._logits and axis == array.ndim - 2 else logits
        return logits

    def _add_filled(self, tensor: int, like: Array) -> None:
        """With zeros after the text, as in a cache of a fixed size."""
        length = self._run.place.past + self._run.place.real
        axes = [axis for axis, size in enumerate(like.shape) if size == length > 1]
        if self._room and self._room > length and len(axes) == 1:
            rest = [self._room - n if at in axes else n for at, n in enumerate(like.shape)]
            zeros = np.broadcast_to(np.zeros((), like.dtype), rest)
            self._add(Concat, ConcatParams(axes[0]), tensor, zeros)

    def _constant(self, value: Array) -> int:
        self._tensors.append(TensorInfo("", _type_of(value), value))
        return len(self._tensors) - 1

    def _add(self, kernel: type[Kernel[Any]], params: Any, tensor: int, *constants: Array) -> int:
        """The result goes by the name of the tensor that it is made from."""
        info, operands = self._tensors[tensor], (tensor, *map(self._constant, constants))
        self._tensors.append(TensorInfo(info.name, info.type and replace(info.type, shape=None)))
        self._append(kernel, params, operands, len(self._tensors) - 1)
        return len(self._tensors) - 1

    def _append(
        self, kernel: type[Kernel[Any]], params: Any, reads: tuple[int, ...], result: int
    ) -> None:
        maker = self._model.graph.producers.get(reads[0])
        name, index = maker.name if maker else "", len(self._nodes)
        node = Node(index, "", kernel.__name__, name, reads, (result,), reads, kernel, params)
        self._nodes.append(replace(node, origin=maker.origin if maker else None))


def _type_of(array: Array) -> TensorType:
    return TensorType(DataType.from_numpy(array.dtype), array.shape)
