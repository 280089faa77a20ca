"""Tell an exact conversion from a lossy one, by the number formats that each model uses."""

import numpy as np

from luci_interp.core import (
    AffineQuantization,
    Array,
    DataType,
    Graph,
    Model,
    TensorType,
    Trait,
)

HALVES = frozenset({DataType.FLOAT16, DataType.BFLOAT16})


def quantizes_in_operators(model: Model) -> bool:
    return any(node.has(Trait.CODED) for node in model.all_nodes())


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
            if node.has(Trait.ENCODES) and node.has(Trait.CODED) and node.reads[0] == each:
                given = [graph.tensors[operand].constant for operand in node.reads[1:]]
                is_fixed = all(array is not None for array in given)
                return operand_grid(node.params, node.params.axis, *given) if is_fixed else None
            if node.has(Trait.MOVES | Trait.CONVERTS | Trait.PADS):
                reached += node.writes[:1]
    return graph.tensors[tensor].type


def operand_grid(
    params: object, axis: int, scale: Array | None, zero: Array | None = None
) -> TensorType | None:
    """What an operator's scale and zero point say of its codes. None for blocks or float codes."""
    kind = DataType.UINT8 if zero is None else DataType.from_numpy(zero.dtype)
    if (
        scale is None
        or scale.ndim > 1
        or getattr(params, "block_size", None)
        or not kind.is_integer
    ):
        return None
    zero_point = 0 if zero is None else zero.astype(np.int64)
    return TensorType(kind, None, AffineQuantization(scale, zero_point, axis))
