"""Turn one ONNX graph, and those inside its nodes, into ours."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cache, cached_property, partial

import onnx

from luci_interp.core import Graph, LuciError, ModelError, TensorType, UnsupportedError
from luci_interp.core.graph import Origin
from luci_interp.kernels.control.control_flow import Body, FunctionCall, RandomFunctionCall
from luci_interp.loaders.custom import STANDARD_DOMAINS
from luci_interp.loaders.onnx import registry
from luci_interp.loaders.onnx.functions import bind, standard_function
from luci_interp.loaders.onnx.inference import constant_type, declared_types, infer
from luci_interp.loaders.onnx.node import FunctionKey, OnnxNode, Subgraph
from luci_interp.loaders.onnx.tensors import TensorReader, declared_info
from luci_interp.loaders.origins import origin_of_export
from luci_interp.loaders.translation import GraphDraft, KernelSpec

# Each call gets its own copy of a function's body, so a small file could ask for very many.
_MOST_GRAPHS = 50_000


def domain_of(proto: onnx.NodeProto | onnx.OperatorSetIdProto | onnx.FunctionProto) -> str:
    return "" if proto.domain == "ai.onnx" else proto.domain


def opsets_of(imports: Iterable[onnx.OperatorSetIdProto]) -> dict[str, int]:
    return {domain_of(entry): entry.version for entry in imports}


def _origin_of(proto: onnx.NodeProto) -> Origin | None:
    notes = proto.metadata_props
    return origin_of_export({note.key: note.value for note in notes}) if notes else None


@cache
def find_schema(domain: str, operator: str, opset: int) -> onnx.defs.OpSchema | None:
    try:
        return onnx.defs.get_schema(operator, opset, domain)
    except (onnx.defs.SchemaError, TypeError):
        return None


@dataclass(frozen=True)
class Scope:
    """What a graph shares with its subgraphs."""

    opsets: Mapping[str, int]
    tensors: TensorReader
    functions: Mapping[FunctionKey, onnx.FunctionProto]
    # All the model's graphs so far. One that is still being read is None.
    graphs: list[Graph | None] = field(default_factory=list)
    # The functions whose bodies enclose the graph.
    calls: tuple[FunctionKey, ...] = ()


class GraphReader:
    """Reads the main graph; a subgraph, which has an `outer` one; or a function's body."""

    def __init__(
        self, proto: onnx.GraphProto, scope: Scope, path: str = "", outer: GraphReader | None = None
    ) -> None:
        self.proto = proto
        self.scope = scope
        self.tensors, self.opsets = scope.tensors, scope.opsets
        self.draft = GraphDraft(path)
        self._outer = outer
        self._declared = declared_types(proto)
        self._positions: dict[str, int] = {}
        # Our position of each tensor that comes from the enclosing graph, by its position there.
        self._captures: dict[int, int] = {}

    def read(self) -> int:
        """Add the graph to the scope's, and return its position."""
        graphs = self.scope.graphs
        position = len(graphs)
        if position >= _MOST_GRAPHS:
            raise ModelError(f"expands to more than {_MOST_GRAPHS:,} subgraphs")
        graphs.append(None)
        try:
            graphs[position] = self._read_graph()
        except UnsupportedError:
            # Loading goes on without the node that holds this graph.
            del graphs[position:]
            raise
        return position

    def read_subgraph(self, proto: onnx.GraphProto, attribute: str) -> Subgraph:
        reader = _SubgraphReader(proto, self, attribute)
        return Subgraph(reader.read(), tuple(reader._captures), reader)

    def call(self, key: FunctionKey, function: onnx.FunctionProto, call: onnx.NodeProto) -> int:
        """Read a function's body for the current node, and return its position."""
        if key in self.scope.calls:
            raise ModelError(f"function {key[1]} calls itself")
        opsets = {**self.scope.opsets, **opsets_of(function.opset_import)}
        scope = replace(self.scope, opsets=opsets, calls=(*self.scope.calls, key))
        body = bind(function, call)
        try:
            return _BodyReader(body, scope, self, dict(zip(function.input, call.input))).read()
        except LuciError as error:
            # The user knows only the node that makes the call.
            if error.node is not None:
                error.args = (f"{error.node.operator} in its body: {error.cause}",)
            error.node = None
            raise

    def type_of(self, name: str) -> onnx.TypeProto | None:
        """A value's type as declared, or else as inferred."""
        if name in self._declared:
            return self._declared[name]
        if name in self._inferred_types:
            return self._inferred_types[name]
        return self._outer.type_of(name) if self._outer else None

    def tensor_type_of(self, name: str) -> TensorType | None:
        declared = declared_info(name, self.type_of(name)).type
        if declared is None or declared.shape is None:
            return declared_info(name, self._inferred_types.get(name)).type or declared
        return declared

    def path_to(self, part: str) -> str:
        """The path of a graph inside the current node."""
        return f"{self.draft.path}/{len(self.draft.nodes)}.{part}".lstrip("/")

    @cached_property
    def inferred(self) -> onnx.GraphProto:
        inputs = {value.name: self._input_type(value.name) for value in self.proto.input}
        return infer(self.proto, inputs, self.scope.opsets, self.scope.functions.values())

    @cached_property
    def _inferred_types(self) -> dict[str, onnx.TypeProto]:
        constants = {tensor.name: constant_type(tensor) for tensor in self.proto.initializer}
        return declared_types(self.inferred) | constants

    def _input_type(self, name: str) -> onnx.TypeProto | None:
        return self._declared.get(name)

    def _read_graph(self) -> Graph:
        proto = self.proto
        self._read_constants()
        # An input that has an initializer is a weight with a default, which nobody feeds.
        fed = [value.name for value in proto.input if value.name not in self._positions]
        for name in (*fed, *(name for node in proto.node for name in node.output if name)):
            self._define(name, self.draft.add_tensor(declared_info(name, self._declared.get(name))))
        for node in proto.node:
            inputs = [self.resolve(name) if name else None for name in node.input]
            outputs = [self._positions[name] if name else None for name in node.output]
            translate = partial(self._translate, node, inputs)
            self.draft.add_node(
                node.op_type, node.name, inputs, outputs, translate, _origin_of(node)
            )
            if self.scope.calls and (reason := self.draft.nodes[-1].unsupported):
                raise UnsupportedError(reason)
        results = [self.resolve(value.name) for value in proto.output]
        arguments = [*(self._positions[name] for name in fed), *self._captures.values()]
        return self.draft.finish(arguments, results, inlined=bool(self.scope.calls))

    def _read_constants(self) -> None:
        for dense in self.proto.initializer:
            self._define(dense.name, self.draft.add_constant(dense.name, self.tensors.read(dense)))
        for sparse in self.proto.sparse_initializer:
            name = sparse.values.name
            self._define(name, self.draft.add_constant(name, self.tensors.read_sparse(sparse)))

    def _define(self, name: str, position: int) -> None:
        if self._positions.setdefault(name, position) != position:
            raise ModelError(f"two tensors are named '{name}'")

    def resolve(self, name: str) -> int:
        if name not in self._positions:
            if self._outer is None:
                raise ModelError(f"'{name}' is used, but nothing gives it a value")
            outer = self._outer.resolve(name)
            self._positions[name] = self.draft.add_tensor(declared_info(name, None))
            self._captures[outer] = self._positions[name]
        return self._positions[name]

    def _translate(self, proto: onnx.NodeProto, inputs: list[int | None]) -> KernelSpec:
        domain, operator = domain_of(proto), proto.op_type
        full_name = f"{domain}.{operator}" if domain else operator
        opset = self.scope.opsets.get(domain, 1)
        key = (domain, operator, proto.overload)
        if key in self.scope.functions:
            return self._translate_call(key, self.scope.functions[key], proto, inputs)
        newest = registry.NEWEST_OPSETS.get(domain, opset)
        if opset > newest:
            raise UnsupportedError(f"opset {opset} is newer than {newest}, the last that we know")
        if not domain and opset > onnx.defs.onnx_opset_version():
            # Its schemas would give an older version's defaults and definition.
            raise UnsupportedError(f"opset {opset} needs a newer onnx than {onnx.__version__}")
        schema = find_schema(domain, operator, opset)
        translator = registry.find(domain, operator, opset)
        if translator is None:
            if function := schema and standard_function(schema, proto, opset, self.type_of):
                return self._translate_call(key, function, proto, inputs)
            version = f" of opset {opset}" if (domain, operator) in registry.table() else ""
            way_out = "" if domain in STANDARD_DOMAINS else " (give it a kernel with --plugin)"
            raise UnsupportedError(f"{full_name}{version} is not supported{way_out}")
        node = OnnxNode(proto, inputs, opset, schema, self)
        spec = translator(node)
        if node.unread:
            raise UnsupportedError(
                f"attribute '{min(node.unread)}' of {full_name} is not supported"
            )
        return spec

    def _translate_call(
        self,
        key: FunctionKey,
        function: onnx.FunctionProto,
        proto: onnx.NodeProto,
        inputs: list[int | None],
    ) -> KernelSpec:
        try:
            position = self.call(key, function, proto)
        except UnsupportedError as error:
            raise UnsupportedError(f"in the body of {proto.op_type}, {error.cause}") from error
        nodes = (node for graph in self.scope.graphs[position:] if graph for node in graph.nodes)
        is_random = any(node.kernel and node.kernel.is_random for node in nodes)
        kernel = RandomFunctionCall if is_random else FunctionCall
        body = Body(position, is_definition=key not in self.scope.functions)
        return KernelSpec(kernel, body, [i for i in inputs if i is not None])


class _SubgraphReader(GraphReader):
    def __init__(self, proto: onnx.GraphProto, outer: GraphReader, attribute: str) -> None:
        super().__init__(proto, outer.scope, outer.path_to(attribute), outer)
        self._place = outer, len(outer.draft.nodes), attribute

    @cached_property
    def inferred(self) -> onnx.GraphProto:
        outer, node, name = self._place
        return next(entry.g for entry in outer.inferred.node[node].attribute if entry.name == name)


class _BodyReader(GraphReader):
    def __init__(
        self, proto: onnx.GraphProto, scope: Scope, caller: GraphReader, actual: Mapping[str, str]
    ) -> None:
        super().__init__(proto, scope, caller.path_to(proto.name))
        self._caller = caller
        # The caller's name for each input.
        self._actual = actual

    def _input_type(self, name: str) -> onnx.TypeProto | None:
        return self._caller.type_of(self._actual[name])
