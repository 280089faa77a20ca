from typing import Any

import onnx
from onnx import helper

from luci_interp.core import ModelError, UnsupportedError
from luci_interp.kernels.training.gradient import DERIVATIVES, Gradient, GradientParams, Operation
from luci_interp.loaders.onnx.node import OnnxNode
from luci_interp.loaders.onnx.registry import TRAINING, maps
from luci_interp.loaders.translation import KernelSpec

# Before these opsets the operators broadcast or flatten in ways that the derivatives do not know.
_OLDEST_OPSET = 7
_OLDEST_SOFTMAX_OPSET = 13


@maps("Gradient", domain=TRAINING)
def gradient(node: OnnxNode) -> KernelSpec:
    variables, y = node.texts("xs"), node.text("y")
    given = [*variables, *node.texts("zs", ())]
    if len(given) != len(node.inputs) or node.output_count > len(variables):
        raise ModelError("needs an input for each of xs and zs, and at most an output for each x")
    forward, others = _ancestors(node.reader.proto, y, given)
    varying, path = set(variables), []
    for step in forward:
        if varying.intersection(step.input) and step.op_type not in ("Shape", "Size"):
            _check_derivable(step, node.reader.opsets.get("", 1))
            varying.update(step.output)
            path.append(step)
    used = (name for step in path for name in (*step.input, *step.output) if name)
    results = {name: at for at, name in enumerate(dict.fromkeys([*variables, y, *used]))}
    function = helper.make_function(TRAINING, "y", [*given, *others], list(results), forward, [])
    call = helper.make_node("y", [*node.proto.input, *others], list(results))
    graph = node.reader.call((TRAINING, f"gradient of {y}", ""), function, call)
    operations = tuple(
        Operation(
            step.op_type,
            tuple(results[name] for name in step.input if name),
            results[step.output[0]],
            tuple((attribute.name, _plain(attribute)) for attribute in step.attribute),
        )
        for step in path
    )
    operands = [*node.inputs, *map(node.reader.resolve, others)]
    return KernelSpec(Gradient, GradientParams(graph, results[y], operations), operands)


def _ancestors(
    graph: onnx.GraphProto, y: str, given: list[str]
) -> tuple[list[onnx.NodeProto], list[str]]:
    """The nodes that compute y from the given tensors, in order, and what else they read."""
    wanted, nodes = {y}.difference(given), []
    for step in reversed(graph.node):
        if wanted.intersection(step.output):
            if any(attribute.HasField("g") for attribute in step.attribute):
                raise UnsupportedError(f"the gradient through {step.op_type} is not supported")
            nodes.append(step)
            wanted.difference_update(step.output)
            wanted.update(name for name in step.input if name and name not in given)
    if any(wanted.intersection(step.output) for step in graph.node):
        raise ModelError("the nodes that compute y are out of order")
    return nodes[::-1], sorted(wanted)


def _check_derivable(step: onnx.NodeProto, opset: int) -> None:
    if step.domain not in ("", "ai.onnx") or step.op_type not in DERIVATIVES:
        raise UnsupportedError(f"the gradient through {step.op_type} is not supported")
    if opset < (_OLDEST_SOFTMAX_OPSET if step.op_type.endswith("Softmax") else _OLDEST_OPSET):
        raise UnsupportedError(
            f"the gradient through {step.op_type} of opset {opset} is not supported"
        )


def _plain(attribute: onnx.AttributeProto) -> Any:
    value = helper.get_attribute_value(attribute)
    return tuple(value) if isinstance(value, list) else value
