"""The body that a function has for one call: the model's own, or a standard operator's."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import onnx
from onnx import AttributeProto, FunctionProto, GraphProto, NodeProto, TypeProto

from luci_interp.core import ModelError, UnsupportedError


def standard_function(
    schema: onnx.defs.OpSchema,
    call: NodeProto,
    opset: int,
    type_of: Callable[[str], TypeProto | None],
) -> FunctionProto | None:
    """The standard's definition of an operator by others, if it has one."""
    # onnx's stubs lack the parts of a schema that concern functions.
    known: Any = schema
    if version := _nearest(known.function_opset_versions, opset):
        content = known.get_function_with_opset_version(version)
    elif version := _nearest(known.context_dependent_function_opset_versions, opset):
        types = [(name and type_of(name)) or TypeProto() for name in call.input]
        try:
            content = known.get_context_dependent_function_with_opset_version(
                version, call.SerializeToString(), [t.SerializeToString() for t in types]
            )
        except (RuntimeError, ValueError, onnx.shape_inference.InferenceError) as error:
            raise UnsupportedError(f"{call.op_type} has no definition here: {error}") from error
    else:
        return None
    function = FunctionProto.FromString(content)
    if not function.node:
        raise UnsupportedError(f"{call.op_type} has no definition for what is known of its inputs")
    for name in (attribute.name for attribute in call.attribute):
        if name not in schema.attributes:
            raise UnsupportedError(f"attribute '{name}' of {call.op_type} is not supported")
    for name, attribute in schema.attributes.items():
        if attribute.default_value.type:
            function.attribute_proto.append(attribute.default_value)
            function.attribute_proto[-1].name = name
    return function


def _nearest(versions: Sequence[int], opset: int) -> int:
    """A body in a later opset's terms serves too: it defines the same version of the operator."""
    return max((v for v in versions if v <= opset), default=min(versions, default=0))


def bind(function: FunctionProto, call: NodeProto) -> GraphProto:
    """The body as a graph with the call's attributes, and only the operands that the call has."""
    for side, formal, actual in (
        ("inputs", function.input, call.input),
        ("outputs", function.output, call.output),
    ):
        if len(actual) > len(formal):
            raise ModelError(f"the function has {len(formal)} {side}, not {len(actual)}")
    inputs, outputs = _given(function.input, call.input), _given(function.output, call.output)
    graph = GraphProto(name=function.name, node=function.node)
    graph.input.extend(onnx.ValueInfoProto(name=name) for name in inputs)
    graph.output.extend(onnx.ValueInfoProto(name=name) for name in outputs)
    attributes = {entry.name: entry for entry in (*function.attribute_proto, *call.attribute)}
    _substitute(graph.node, attributes, set(function.input) - set(inputs))
    return graph


def _given(formal: Sequence[str], actual: Sequence[str]) -> list[str]:
    return [name for name, given in zip(formal, actual) if given]


def _substitute(
    nodes: Iterable[NodeProto], attributes: Mapping[str, AttributeProto], omitted: set[str]
) -> None:
    for node in nodes:
        node.input[:] = ["" if name in omitted else name for name in node.input]
        for position in reversed(range(len(node.attribute))):
            attribute = node.attribute[position]
            if attribute.ref_attr_name in attributes:
                name = attribute.name
                attribute.CopyFrom(attributes[attribute.ref_attr_name])
                attribute.name = name
            elif attribute.ref_attr_name:
                del node.attribute[position]
            elif attribute.HasField("g"):
                shadowed = {value.name for value in attribute.g.input}
                _substitute(attribute.g.node, attributes, omitted - shadowed)
