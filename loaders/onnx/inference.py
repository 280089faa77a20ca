"""Types that a file leaves out, from onnx's inference. Few nodes need them before they run."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping

import onnx
from onnx import GraphProto, TypeProto, helper

# Inference reads the values of shapes and axes, but needs only the types of weights.
_LARGEST_CONSTANT_READ = 256


def declared_types(graph: GraphProto) -> dict[str, TypeProto]:
    values = (*graph.value_info, *graph.output, *graph.input)
    return {value.name: value.type for value in values if value.type.WhichOneof("value")}


def constant_type(tensor: onnx.TensorProto) -> TypeProto:
    return helper.make_tensor_type_proto(tensor.data_type, tensor.dims)


def infer(
    graph: GraphProto,
    inputs: Mapping[str, TypeProto | None],
    opsets: Mapping[str, int],
    functions: Iterable[onnx.FunctionProto],
) -> GraphProto:
    """The graph with all the types that can be inferred, its subgraphs' included."""
    light = GraphProto(node=graph.node, output=graph.output, value_info=graph.value_info)
    types = dict(inputs)
    for tensor in graph.initializer:
        types[tensor.name] = constant_type(tensor)
        if math.prod(tensor.dims) <= _LARGEST_CONSTANT_READ and not tensor.external_data:
            light.initializer.append(tensor)
    light.input.extend(onnx.ValueInfoProto(name=name, type=kind) for name, kind in types.items())
    imports = [helper.make_opsetid(domain, version) for domain, version in opsets.items()]
    model = helper.make_model(light, opset_imports=imports, functions=functions)
    try:
        return onnx.shape_inference.infer_shapes(model).graph
    except (onnx.shape_inference.InferenceError, onnx.checker.ValidationError, ValueError):
        # The kernels will say what is wrong with the model, and where.
        return light
