"""Turn one ONNX graph, and those inside its nodes, into ours."""

from __future__ import annotations

from collections.abc import Mapping
from functools import cache, partial

import onnx

from luci_interp.core import Graph, ModelError, UnsupportedError
from luci_interp.loaders.onnx import registry
from luci_interp.loaders.onnx.node import OnnxNode, Subgraph
from luci_interp.loaders.onnx.tensors import TensorReader, declared_info
from luci_interp.loaders.translation import GraphDraft, KernelSpec


def domain_of(proto: onnx.NodeProto | onnx.OperatorSetIdProto) -> str:
    return "" if proto.domain == "ai.onnx" else proto.domain


@cache
def find_schema(domain: str, operator: str, opset: int) -> onnx.defs.OpSchema | None:
    try:
        return onnx.defs.get_schema(operator, opset, domain)
    except (onnx.defs.SchemaError, TypeError):
        return None


class GraphReader:
    def __init__(
        self,
        graphs: list[Graph | None],
        opsets: Mapping[str, int],
        tensors: TensorReader,
        path: str = "",
        outer: GraphReader | None = None,
    ) -> None:
        self.graphs = graphs
        self.opsets = opsets
        self.tensors = tensors
        self.draft = GraphDraft(path)
        self._outer = outer
        self._positions: dict[str, int] = {}
        # Our position of each tensor that comes from the enclosing graph, by its position there.
        self._captures: dict[int, int] = {}

    def read(self, proto: onnx.GraphProto) -> int:
        """Add the graph to `graphs`, and return its position."""
        position = len(self.graphs)
        self.graphs.append(None)
        self._read_constants(proto)
        # An input that has an initializer is a weight with a default, which nobody feeds.
        fed = [value.name for value in proto.input if value.name not in self._positions]
        declared = {value.name: value.type for value in (*proto.value_info, *proto.output)}
        declared |= {value.name: value.type for value in proto.input}
        for name in (*fed, *(name for node in proto.node for name in node.output if name)):
            self._define(name, self.draft.add_tensor(declared_info(name, declared.get(name))))
        for node in proto.node:
            inputs = [self._resolve(name) if name else None for name in node.input]
            outputs = [self._positions[name] if name else None for name in node.output]
            translate = partial(self._translate, node, inputs)
            self.draft.add_node(node.op_type, node.name, inputs, outputs, translate)
        results = [self._resolve(value.name) for value in proto.output]
        arguments = [*(self._positions[name] for name in fed), *self._captures.values()]
        self.graphs[position] = self.draft.finish(arguments, results)
        return position

    def read_subgraph(self, proto: onnx.GraphProto, attribute: str) -> Subgraph:
        path = f"{self.draft.path}/{len(self.draft.nodes)}.{attribute}".lstrip("/")
        reader = GraphReader(self.graphs, self.opsets, self.tensors, path, self)
        return Subgraph(reader.read(proto), tuple(reader._captures))

    def _read_constants(self, proto: onnx.GraphProto) -> None:
        for dense in proto.initializer:
            self._define(dense.name, self.draft.add_constant(dense.name, self.tensors.read(dense)))
        for sparse in proto.sparse_initializer:
            name = sparse.values.name
            self._define(name, self.draft.add_constant(name, self.tensors.read_sparse(sparse)))

    def _define(self, name: str, position: int) -> None:
        if self._positions.setdefault(name, position) != position:
            raise ModelError(f"two tensors are named '{name}'")

    def _resolve(self, name: str) -> int:
        if name not in self._positions:
            if self._outer is None:
                raise ModelError(f"'{name}' is used, but nothing gives it a value")
            outer = self._outer._resolve(name)
            self._positions[name] = self.draft.add_tensor(declared_info(name, None))
            self._captures[outer] = self._positions[name]
        return self._positions[name]

    def _translate(self, proto: onnx.NodeProto, inputs: list[int | None]) -> KernelSpec:
        domain, operator = domain_of(proto), proto.op_type
        full_name = f"{domain}.{operator}" if domain else operator
        opset = self.opsets.get(domain, 1)
        translator = registry.find(domain, operator, opset)
        if translator is None:
            version = f" of opset {opset}" if (domain, operator) in registry.table() else ""
            raise UnsupportedError(f"{full_name}{version} is not supported")
        newest = registry.NEWEST_OPSETS.get(domain, opset)
        if opset > newest:
            raise UnsupportedError(f"opset {opset} is newer than {newest}, the last that we know")
        node = OnnxNode(proto, inputs, opset, find_schema(domain, operator, opset), self)
        spec = translator(node)
        if node.unread:
            raise UnsupportedError(
                f"attribute '{min(node.unread)}' of {full_name} is not supported"
            )
        return spec
