"""Restate int8 weights as uint8, which means the same with the zero point moved along.

On x86 without VNNI, onnxruntime multiplies uint8 by int8 in 16 bits that saturate. Its products of
uint8 by uint8 are exact.
"""

from __future__ import annotations

import numpy as np
import onnx

from luci_interp.core import Array, Graph, Node

# The positions of the weights, of their zero point, and of the input's zero point if it is fixed.
_PRODUCTS = {
    "QLinearConv": (3, 5, 2),
    "QLinearMatMul": (3, 5, 2),
    "QGemm": (3, 5, 2),
    "MatMulInteger": (1, 3, 2),
    "MatMulIntegerToFloat": (1, 5, 4),
    "DynamicQuantizeMatMul": (1, 3, None),
    "QAttention": (1, 7, 6),
}


def make_weights_unsigned(proto: onnx.ModelProto, graph: Graph) -> None:
    """Change the proto in place. `graph` is its main graph, loaded."""
    for node, stored in zip(graph.nodes, proto.graph.node):
        if node.operator not in _PRODUCTS:
            continue
        weights_at, zero_at, input_zero_at = _PRODUCTS[node.operator]
        weights, zero = (_constant(graph, node, at) for at in (weights_at, zero_at))
        if zero is None and _tensor(node, zero_at) is None:
            zero = np.zeros((), np.int8)
        input_zero = _constant(graph, node, input_zero_at)
        is_signed_input = input_zero is not None and input_zero.dtype == np.int8
        declared = graph.tensors[node.reads[0]].type
        is_signed_input |= declared is not None and declared.element_type.numpy == np.int8
        if weights is None or zero is None or weights.dtype != np.int8 or is_signed_input:
            continue
        stored.input.extend([""] * (zero_at + 1 - len(stored.input)))
        for at, codes in ((weights_at, weights), (zero_at, zero)):
            stored.input[at] = f"unsigned operand {at} of node {node.index}"
            moved = np.asarray(codes.view(np.uint8) ^ np.uint8(128))
            proto.graph.initializer.append(onnx.numpy_helper.from_array(moved, stored.input[at]))


def _tensor(node: Node, position: int | None) -> int | None:
    return node.inputs[position] if position is not None and position < len(node.inputs) else None


def _constant(graph: Graph, node: Node, position: int | None) -> Array | None:
    tensor = _tensor(node, position)
    return None if tensor is None else graph.tensors[tensor].constant
