"""Give a model's Cast nodes a chip's rules."""

import re
from collections import defaultdict
from dataclasses import replace

from luci_interp.core import DataType, Graph, InputError, Model, Node
from luci_interp.kernels.elementwise.ascend import AscendCast, AscendCastParams, Soc, missing_cast
from luci_interp.kernels.elementwise.cast import Cast, CastLike


def with_casts(model: Model, rules: str) -> Model:
    """The model with its casts done as `rules`, "ascend" or "ascend:SOC", says.

    A cast that the chip lacks becomes unsupported. Where its types are known only at run time, it
    is refused then.
    """
    family, has_soc, name = rules.partition(":")
    if family != "ascend":
        raise InputError(f"casts must be ascend or ascend:SOC, not {rules!r}")
    soc = Soc.from_name(name) if has_soc else None
    inferred, standard = _onnx_facts(model) if model.format == "onnx" else ({}, set())

    def convert(graph: Graph) -> Graph:
        # The casts in the definition of a standard operator are not the model's own.
        if graph.is_inlined and standard.intersection(re.split(r"(?:^|/)\d+\.", graph.path)):
            return graph
        types = {} if graph.is_inlined else inferred
        return replace(graph, nodes=tuple(_on_ascend(n, graph, types, soc) for n in graph.nodes))

    return replace(model, graphs=tuple(map(convert, model.graphs)))


def _on_ascend(node: Node, graph: Graph, inferred: dict[str, DataType], soc: Soc | None) -> Node:
    if node.kernel not in (Cast, CastLike):
        return node

    def type_of(position: int) -> DataType | None:
        index = node.operands[position] if position < len(node.operands) else None
        if index is None:
            return None
        info = graph.tensors[index]
        return info.type.element_type if info.type else inferred.get(info.name)

    source, to = type_of(0), node.params.to or type_of(1)
    if source and to and source is not to and (reason := missing_cast(source, to, soc)):
        return replace(node, kernel=None, params=None, unsupported=reason)
    return replace(node, kernel=AscendCast, params=AscendCastParams(node.params.to, soc=soc))


def _onnx_facts(model: Model) -> tuple[dict[str, DataType], set[str]]:
    """Each tensor's element type by name, and the operators that are not the model's functions."""
    from luci_interp.loaders.onnx.graph import opsets_of
    from luci_interp.loaders.onnx.inference import constant_type, declared_types, infer
    from luci_interp.loaders.onnx.reader import proto_of
    from luci_interp.loaders.onnx.tensors import declared_info
    from luci_interp.loaders.onnx.walk import graphs_in, nodes_within

    proto = proto_of(model)
    inputs = {value.name: value.type for value in proto.graph.input}
    main = infer(proto.graph, inputs, opsets_of(proto.opset_import), proto.functions)
    inner = [graph for node in nodes_within(main.node) for graph in graphs_in(node.attribute)]
    found: dict[str, set[DataType]] = defaultdict(set)
    for graph in (main, *inner):
        constants = {tensor.name: constant_type(tensor) for tensor in graph.initializer}
        for name, declared in (declared_types(graph) | constants).items():
            if kind := declared_info(name, declared).type:
                found[name].add(kind.element_type)
    callers = (node for graph in model.graphs for node in graph.nodes)
    functions = {function.name for function in proto.functions}
    # Two branches may use one name for different tensors.
    types = {name: kinds.pop() for name, kinds in found.items() if len(kinds) == 1}
    return types, {node.operator for node in callers} - functions
