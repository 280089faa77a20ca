"""Restate what onnxruntime's operators leave to the runtime, so that results can be compared."""

import itertools
from typing import Any

import numpy as np
from onnx import ModelProto, NodeProto, TensorProto, helper, numpy_helper

from luci_interp.loaders.onnx.registry import MICROSOFT
from luci_interp.loaders.onnx.walk import graphs_in, nodes_within


def with_definite_results(model: ModelProto) -> ModelProto:
    """Changes the model in place: no input is rounded to int8, and no cache holds stray memory."""
    nodes = list(nodes_within(model.graph.node))
    for node in (node for node in nodes if node.domain == MICROSOFT):
        for attribute in node.attribute:
            if attribute.name == "accuracy_level":
                attribute.i = 0
    for graph in (model.graph, *(inner for node in nodes for inner in graphs_in(node.attribute))):
        for at in reversed(range(len(graph.node))):
            for added in reversed(_clearing_unused_rows(graph.node[at])):
                graph.node.insert(at + 1, added)
    return model


def _clearing_unused_rows(node: NodeProto) -> list[NodeProto]:
    """The nodes to follow a GroupQueryAttention with a sliding cache, whose results they take."""
    options = {attribute.name: attribute.i for attribute in node.attribute}
    is_attention = (node.domain, node.op_type) == (MICROSOFT, "GroupQueryAttention")
    if not (is_attention and options.get("sliding_window_cache") == 1 and len(node.input) > 5):
        return []
    added: list[NodeProto] = []
    names = (f"{node.output[0]}:clearing_{at}" for at in itertools.count())

    def add(operator: str, *inputs: str, **attributes: Any) -> str:
        added.append(helper.make_node(operator, inputs, [next(names)], **attributes))
        return added[-1].output[0]

    def constant(value: int | list[int]) -> str:
        return add("Constant", value=numpy_helper.from_array(np.array(value, np.int64)))

    zero, one = constant(0), constant(1)
    capacity = add("Gather", add("Shape", node.input[3]), constant(2))
    last = add("Cast", node.input[5], to=TensorProto.INT64)
    length = add("Add", add("Reshape", last, constant([-1, 1, 1, 1])), one)
    # A full cache drops `spare` + 1 rows at once.
    spare = add("Sub", capacity, constant(options.get("local_window_size", 0)))
    batch = add("Add", spare, one)
    excess = add("Max", add("Sub", length, capacity), zero)
    filled = add("Sub", length, add("Mul", add("Div", add("Add", excess, spare), batch), batch))
    rows = add("Reshape", add("Range", zero, capacity, one), constant([-1, 1]))
    is_filled = add("Less", rows, filled)
    for at, result in enumerate(node.output[1:3], 1):
        if result:
            node.output[at] = raw = next(names)
            add("Where", is_filled, raw, add("CastLike", zero, raw))
            added[-1].output[0] = result
    return added
