"""Tell an exact conversion from a lossy one, by the number formats that each model uses."""

from __future__ import annotations

import numpy as np

from luci_interp.core import AffineQuantization, DataType, Graph, Model, Node, TensorType
from luci_interp.golden import roles

HALVES = frozenset({DataType.FLOAT16, DataType.BFLOAT16})

# ONNX keeps quantization in operators, not in tensors.
_QUANTIZED_MARKS = ("Quantize", "Dequantize", "QLinear", "QGemm", "QAttention", "Integer", "NBits")


def quantizes_in_operators(model: Model) -> bool:
    operators = {node.operator for node in model.all_nodes()} if model.format == "onnx" else ()
    return any(mark in operator for operator in operators for mark in _QUANTIZED_MARKS)


def reductions_of(model: Model) -> set[DataType]:
    """The types, narrower than float32, in which the model holds real numbers."""
    declared = (info.type for graph in model.graphs for info in graph.tensors if info.type)
    found = {
        each.element_type for each in declared if each.is_quantized or each.element_type in HALVES
    }
    return found | (HALVES & {getattr(node.params, "to", None) for node in model.all_nodes()})


def is_reduced(model: Model) -> bool:
    return bool(reductions_of(model)) or quantizes_in_operators(model)


def is_lossy(source: Model, converted: Model) -> bool:
    """Two circle or TFLite models in the same types share one arithmetic, so they must be exact."""
    if quantizes_in_operators(source) or quantizes_in_operators(converted):
        return True
    return reductions_of(source) != reductions_of(converted)


def input_grid(graph: Graph, tensor: int) -> TensorType | None:
    """The type that an input is quantized to: its own, or the one that the first nodes give it."""
    reached = [tensor]
    for each in reached:
        declared = graph.tensors[each].type
        if declared and declared.is_quantized:
            return declared
        for node in graph.readers[each]:
            if node.operator == "QuantizeLinear" and node.reads[0] == each:
                return _grid_of(graph, node)
            if roles.has_role(node.kernel, roles.MOVES | roles.CONVERTS | {"Pad"}):
                reached += node.writes[:1]
    return graph.tensors[tensor].type


def _grid_of(graph: Graph, node: Node) -> TensorType | None:
    scale, *zero = (graph.tensors[operand].constant for operand in node.reads[1:])
    zero_point = zero[0] if zero else np.zeros((), np.uint8)
    if scale is None or zero_point is None or zero_point.dtype.kind not in "iu":
        return None
    quantization = AffineQuantization(scale, zero_point, node.params.axis)
    return TensorType(DataType.from_numpy(zero_point.dtype), None, quantization)
