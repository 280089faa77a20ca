"""Write a piece of a circle or TFLite model."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

from luci_interp.core import Array, Graph, Model, ModelError, Node, TensorType, UnsupportedError
from luci_interp.loaders.circle.builder import make, serialize
from luci_interp.loaders.circle.constants import custom_options
from luci_interp.loaders.circle.records import has_quant_spec
from luci_interp.loaders.circle.schema import (
    binding,
    ints,
    text,
)
from luci_interp.loaders.circle.storage import BlockDetails, Storage
from luci_interp.loaders.cut import Cut
from luci_interp.loaders.files import content_of

# The options that name subgraphs, and those that list them.
_SUBGRAPH_FIELDS = (
    "subgraph",
    "bodySubgraphIndex",
    "comparatorSubgraphIndex",
    "condSubgraphIndex",
    "decompositionSubgraphIndex",
    "elseSubgraphIndex",
    "initSubgraphIndex",
    "thenSubgraphIndex",
    "updateComputationSubgraphIndex",
)
_SUBGRAPH_LISTS = ("branchSubgraphIndices", "calledComputations")


class _Renumbering:
    """Gives old positions new ones, in the order in which they are first asked for."""

    def __init__(self, first: int = 0) -> None:
        # It may grow while it is being read.
        self.old: list[int] = []
        self._new: dict[int, int] = {}
        self._first = first

    def __call__(self, old: int) -> int:
        if old not in self._new:
            self._new[old] = self._first + len(self.old)
            self.old.append(old)
        return self._new[old]


class CircleCutter:
    def __init__(self, model: Model) -> None:
        self._model = model
        self._content = content_of(model.origin)
        self._root = binding("Model").GetRootAs(self._content, 0)
        self._storage = Storage(self._content, model.origin)
        self._codes = _Renumbering()
        # The piece's buffer 0 is the empty one, and its subgraph 0 the cut.
        self._buffers = _Renumbering(first=1)
        self._subgraphs = _Renumbering(first=1)

    def reads(self, node: Node) -> Iterable[int]:
        return [index for index in node.inputs if index is not None]

    def write_body(
        self,
        caller: Node,
        body: Graph,
        constants: Mapping[int, Array],
        types: Mapping[int, TensorType],
    ) -> tuple[bytes, tuple[int, ...]]:
        """A subgraph declares its inputs, and takes constants as it does any other value."""
        if any(info.is_variable or info.type is None for info in body.tensors):
            raise UnsupportedError(f"{body.path} has state, so it cannot run alone")
        return self.write(Cut(body, body.nodes, body.inputs, body.outputs, {})), body.inputs

    def write(self, cut: Cut) -> bytes:
        position = self._model.graphs.index(cut.graph)
        main = self._graph(position, cut.nodes, cut.inputs, cut.outputs)
        for old, new in zip((*cut.inputs, *cut.outputs), (*main.inputs, *main.outputs)):
            if seen := cut.seen_types.get(old):
                main.tensors[new].shape, main.tensors[new].shapeSignature = seen.shape, None
                main.tensors[new].hasRank |= seen.shape == ()
        subgraphs = [main, *map(self._whole_graph, self._subgraphs.old)]
        piece = make(
            "Model",
            version=self._root.Version(),
            description="luci-interp",
            operatorCodes=[
                binding("OperatorCodeT").InitFromObj(self._root.OperatorCodes(old))
                for old in self._codes.old
            ],
            subgraphs=subgraphs,
            buffers=[
                make("Buffer"),
                *(make("Buffer", data=self._storage.buffers[i]) for i in self._buffers.old),
            ],
        )
        return serialize(piece, self._model.format)

    def _whole_graph(self, position: int) -> Any:
        if not 0 <= position < len(self._model.graphs):
            raise ModelError(f"there is no subgraph {position}")
        graph, view = self._model.graphs[position], self._root.Subgraphs(position)
        # The file's ports: a signature may have put the graph's in another order.
        inputs = [view.Inputs(at) for at in range(view.InputsLength())]
        outputs = [view.Outputs(at) for at in range(view.OutputsLength())]
        return self._graph(position, graph.nodes, inputs, outputs)

    def _graph(
        self, position: int, nodes: Iterable[Node], inputs: Iterable[int], outputs: Iterable[int]
    ) -> Any:
        view, tensors = self._root.Subgraphs(position), _Renumbering()
        graph = make("SubGraph", name=view.Name(), inputs=list(map(tensors, inputs)))
        graph.operators = [self._operator(view.Operators(node.index), tensors) for node in nodes]
        graph.outputs = list(map(tensors, outputs))
        infos = self._model.graphs[position].tensors
        graph.tensors = [
            self._tensor(view.Tensors(old), infos[old].constant is not None, tensors)
            for old in tensors.old
        ]
        return graph

    def _operator(self, view: Any, tensors: _Renumbering) -> Any:
        operator = binding("OperatorT").InitFromObj(view)
        options = operator.builtinOptions or operator.builtinOptions2
        has_options = (operator.builtinOptionsType and view.BuiltinOptions()) or (
            operator.builtinOptions2Type and view.BuiltinOptions2()
        )
        if has_quant_spec(view) or (has_options and options is None):
            raise UnsupportedError("an operator has options that we cannot copy")
        operator.opcodeIndex = self._codes(operator.opcodeIndex)
        for field in ("inputs", "outputs", "intermediates"):
            if (indices := getattr(operator, field)) is not None:
                setattr(operator, field, [-1 if i == -1 else tensors(i) for i in ints(indices)])
        for field, value in vars(options).items() if options else ():
            if field in _SUBGRAPH_FIELDS:
                setattr(options, field, self._subgraphs(value))
            elif field in _SUBGRAPH_LISTS:
                setattr(options, field, list(map(self._subgraphs, ints(value))))
        operator.customOptions = custom_options(operator, self._content)
        operator.largeCustomOptionsOffset = operator.largeCustomOptionsSize = 0
        operator.debugMetadataIndex = -1
        return operator

    def _tensor(self, view: Any, is_constant: bool, tensors: _Renumbering) -> Any:
        tensor = self._storage.correct(binding("TensorT").InitFromObj(view), view)
        stored = tensor.quantization
        if stored is not None and isinstance(blocks := stored.details, BlockDetails):
            zero_points = -1 if blocks.zero_points < 0 else tensors(blocks.zero_points)
            stored.details = replace(blocks, scales=tensors(blocks.scales), zero_points=zero_points)
        elif stored is not None and stored.detailsType and self._model.format == "tflite":
            raise UnsupportedError(f"tensor '{text(tensor.name)}' has fields that we cannot copy")
        has_buffer = is_constant and tensor.buffer < len(self._storage.buffers)
        tensor.buffer = self._buffers(tensor.buffer) if has_buffer else 0
        return tensor
