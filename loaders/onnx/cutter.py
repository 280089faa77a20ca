"""Write a piece of an ONNX model."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from functools import cached_property

import onnx
from onnx import helper, numpy_helper

from luci_interp.core import Array, Graph, Model, Node, TensorType, UnsupportedError
from luci_interp.loaders.cut import Cut
from luci_interp.loaders.onnx.external_data import embed_external_data
from luci_interp.loaders.onnx.functions import bind
from luci_interp.loaders.onnx.graph import domain_of, opsets_of
from luci_interp.loaders.onnx.inference import declared_types, infer
from luci_interp.loaders.onnx.node import FunctionKey
from luci_interp.loaders.onnx.reader import proto_of
from luci_interp.loaders.onnx.tensors import stored_size
from luci_interp.loaders.onnx.walk import external_tensors, graphs_in, names_read, nodes_within

# Before it, each initializer had to be an input too.
_IR_WITH_PLAIN_INITIALIZERS = 4


def _has_rank(kind: onnx.TypeProto | None) -> bool:
    return kind is not None and kind.tensor_type.HasField("shape")


def _key(proto: onnx.NodeProto | onnx.FunctionProto, name: str) -> FunctionKey:
    return domain_of(proto), name, proto.overload


class OnnxCutter:
    def __init__(self, model: Model) -> None:
        self._model = model
        self._proto = proto_of(model)
        self._declared = declared_types(self._proto.graph)
        # The first of a name is the file's; constants that mappings add come later.
        tensors = reversed(list(enumerate(model.graph.tensors)))
        self._positions = {info.name: index for index, info in tensors}

    def reads(self, node: Node) -> Iterable[int]:
        # Nothing has checked the subgraphs of an unsupported node, whose names may dangle.
        names = names_read(self._proto.graph.node[node.index])
        return [self._positions[name] for name in names if name in self._positions]

    def write(self, cut: Cut) -> bytes:
        whole = self._proto.graph
        nodes = [whole.node[node.index] for node in cut.nodes]
        read = {name for node in nodes for name in names_read(node)}
        inner = {name for node in nodes for name in node.output}
        inner -= {cut.graph.tensors[index].name for index in cut.outputs}
        graph = onnx.GraphProto(
            name=whole.name or "piece",
            node=nodes,
            input=[self._port(cut, index, is_input=True) for index in cut.inputs],
            output=[self._port(cut, index, is_input=False) for index in cut.outputs],
            initializer=[dense for dense in whole.initializer if dense.name in read],
            sparse_initializer=[s for s in whole.sparse_initializer if s.values.name in read],
            value_info=[value for value in whole.value_info if value.name in inner],
        )
        return self._file(graph, self._proto.opset_import)

    def write_body(
        self,
        caller: Node,
        body: Graph,
        constants: Mapping[int, Array],
        types: Mapping[int, TensorType],
    ) -> tuple[bytes, tuple[int, ...]]:
        graph, imports = self._body(self._proto.graph.node[caller.index], body)
        declared = declared_types(graph)
        inputs = tuple(tensor for tensor in body.inputs if tensor not in constants)
        names = {body.tensors[tensor].name for tensor in body.inputs}
        stale = [value for value in graph.value_info if value.name in names]
        for value in stale:
            graph.value_info.remove(value)
        graph.ClearField("input")
        for tensor in inputs:
            name = body.tensors[tensor].name
            kind = declared.get(name) or self._declared.get(name) or self._inferred.get(name)
            if seen := types.get(tensor):
                code = helper.np_dtype_to_tensor_dtype(seen.element_type.numpy)
                kind = helper.make_tensor_type_proto(code, seen.shape)
            graph.input.append(onnx.ValueInfoProto(name=name, type=kind))
        graph.initializer.extend(
            numpy_helper.from_array(array, body.tensors[tensor].name)
            for tensor, array in constants.items()
        )
        return self._file(graph, imports), inputs

    def _body(
        self, call: onnx.NodeProto, body: Graph
    ) -> tuple[onnx.GraphProto, Iterable[onnx.OperatorSetIdProto]]:
        imports = self._proto.opset_import
        for function in self._proto.functions:
            if _key(function, function.name) == _key(call, call.op_type):
                by_domain = {domain_of(e): e for e in (*imports, *function.opset_import)}
                return bind(function, call), by_domain.values()
        attribute = body.path.rpartition(".")[2]
        return next(entry.g for entry in call.attribute if entry.name == attribute), imports

    def _file(self, graph: onnx.GraphProto, imports: Iterable[onnx.OperatorSetIdProto]) -> bytes:
        nodes = list(graph.node)
        functions = self._functions_called(nodes)
        every_node = nodes_within([*nodes, *(node for f in functions for node in f.node)])
        domains = {"", *map(domain_of, every_node)}
        piece = onnx.ModelProto(
            ir_version=max(self._proto.ir_version, _IR_WITH_PLAIN_INITIALIZERS),
            producer_name="luci-interp",
            opset_import=[e for e in imports if domain_of(e) in domains],
            graph=graph,
            functions=functions,
        )
        self._embed_external_data(piece)
        return piece.SerializeToString()

    def _port(self, cut: Cut, index: int, is_input: bool) -> onnx.ValueInfoProto:
        name = cut.graph.tensors[index].name
        seen = cut.seen_types.get(index)
        # A run that gave only the rank says less than inference may.
        if seen and (seen.is_static or not _has_rank(self._inferred.get(name))):
            code = helper.np_dtype_to_tensor_dtype(seen.element_type.numpy)
            return helper.make_tensor_value_info(name, code, seen.shape)
        kind = self._declared.get(name)
        if kind is None or (
            kind.HasField("tensor_type") and not kind.tensor_type.HasField("shape")
        ):
            kind = self._inferred.get(name, kind)
        if kind is None and is_input:
            raise UnsupportedError(
                f"'{name}' would be an input, but its type is neither declared nor can be inferred"
            )
        return onnx.ValueInfoProto(name=name, type=kind)

    @cached_property
    def _inferred(self) -> dict[str, onnx.TypeProto]:
        proto = self._proto
        inputs = {value.name: self._declared.get(value.name) for value in proto.graph.input}
        opsets = opsets_of(proto.opset_import)
        return declared_types(infer(proto.graph, inputs, opsets, proto.functions))

    def _functions_called(self, nodes: list[onnx.NodeProto]) -> list[onnx.FunctionProto]:
        functions = {_key(f, f.name): f for f in self._proto.functions}
        uncalled, waiting = dict(functions), list(nodes_within(nodes))
        while waiting:
            node = waiting.pop()
            if function := uncalled.pop(_key(node, node.op_type), None):
                defaults = (n for graph in graphs_in(function.attribute_proto) for n in graph.node)
                waiting += nodes_within([*function.node, *defaults])
        return [function for key, function in functions.items() if key not in uncalled]

    def _embed_external_data(self, piece: onnx.ModelProto) -> None:
        size = sum(map(stored_size, external_tensors(piece)))
        if size + piece.ByteSize() > onnx.checker.MAXIMUM_PROTOBUF:
            raise UnsupportedError(
                f"the piece's weights take {size:,} bytes, more than one ONNX file can hold"
            )
        embed_external_data(piece, self._model.origin)
