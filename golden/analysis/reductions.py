"""Tell an exact conversion from a lossy one, by the number formats that each model uses."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from luci_interp.core import (
    AffineQuantization,
    Array,
    DataType,
    Graph,
    Model,
    Node,
    TensorType,
    Trait,
)
from luci_interp.core.data_type import FLOAT8S
from luci_interp.kernels.common.float_form import FloatForm
from luci_interp.kernels.control.control_flow import bodies_of
from luci_interp.kernels.reduction.pooling import MaxPool

HALVES = frozenset({DataType.FLOAT16, DataType.BFLOAT16})
NARROW_FLOATS = HALVES | FLOAT8S

# Converters compute a scale anew, or pass it through text.
_SCALE_SLACK = 1e-6


def _own_nodes(model: Model) -> Iterator[Node]:
    """Those of its functions too, but not those by which the standard defines an operator."""
    callers = (node for graph in model.graphs for node in graph.nodes if node.has(Trait.CALLS))
    bodies = (body for node in callers for body in bodies_of(node))
    standard = {body.graph for body in bodies if body.is_definition}
    return (n for at, graph in enumerate(model.graphs) if at not in standard for n in graph.nodes)


def quantizes_in_operators(model: Model) -> bool:
    return any(node.has(Trait.CODED) for node in _own_nodes(model))


def reductions_of(model: Model) -> set[DataType]:
    """The types, narrower than float32, in which the model holds real numbers."""
    declared = (info.type for graph in model.graphs for info in graph.tensors if info.type)
    found = {
        each.element_type
        for each in declared
        if each.is_quantized or each.element_type in NARROW_FLOATS
    }
    targets = {getattr(node.params, "to", None) for node in _own_nodes(model)}
    return found | (NARROW_FLOATS & targets)


def is_reduced(model: Model) -> bool:
    return bool(reductions_of(model)) or quantizes_in_operators(model)


def rounds_inside(model: Model, node: Node) -> bool:
    """Whether the node runs a subgraph that holds real numbers in a narrow type."""
    callers, reached = [node], set()
    for caller in callers:
        for body in bodies_of(caller):
            if not body.is_definition and body.graph not in reached:
                reached.add(body.graph)
                callers += model.graphs[body.graph].nodes
    return any(is_reduced(replace(model, graphs=(model.graphs[at],))) for at in reached)


def is_lossy(source: Model, converted: Model) -> bool:
    """Circle and TFLite models of one calibration share one arithmetic, so they must be exact."""
    if quantizes_in_operators(source) or quantizes_in_operators(converted):
        return True
    types = reductions_of(source)
    if types != reductions_of(converted) or types & FLOAT8S:
        return True
    return bool(types) and _is_recalibrated(source, converted)


def _is_recalibrated(source: Model, converted: Model) -> bool:
    """Another calibration moves several ranges, or all that it can. A lone change is a fault."""
    known = set(_ranges(source, of_results=False))
    results = set(_ranges(converted, of_results=True))
    changed = set(_ranges(converted, of_results=False)) - known
    return len(changed) > 1 or (bool(results) and results <= changed)


def _ranges(model: Model, of_results: bool) -> Iterator[AffineQuantization]:
    """Those that a quantizer chooses, or just those of them that it finds by running the model."""
    for graph in model.graphs:
        for tensor, info in enumerate(graph.tensors):
            node, declared = graph.producers.get(tensor), info.type
            # A bias's scale follows from others.
            if declared and declared.quantization and declared.element_type.bits <= 16:
                is_computed = node and not node.has(Trait.COPIES | Trait.ENCODES | Trait.SQUASHES)
                if is_computed or not of_results:
                    yield declared.quantization


def are_same_grid(first: TensorType | None, second: TensorType | None) -> bool:
    """Whether they hold the same real values, as uint8 and int8 may. None does not round."""
    if first is None or second is None:
        return first is second
    a, b = first.quantization, second.quantization
    if a is None or b is None:
        return a is b and first.element_type is second.element_type
    if len(a.scale) != len(b.scale) or first.element_type.bits != second.element_type.bits:
        return False
    ours, theirs = (
        np.subtract.outer(each.element_type.finite_range, quantization.zero_point)
        for each, quantization in ((first, a), (second, b))
    )
    return np.array_equal(ours, theirs) and np.allclose(a.scale, b.scale, _SCALE_SLACK, 0)


def output_grids(
    source: Model, ours: int, converted: Model, theirs: int
) -> tuple[TensorType | None, TensorType | None]:
    """Of a pair of outputs. Beside plain integers, codes are plain integers too."""
    outputs = (source.graph, ours), (converted.graph, theirs)
    first, second = grids = [_output_grid(*each) for each in outputs]
    types = [graph.tensors[t].type for (graph, t), grid in zip(outputs, grids) if grid is None]
    are_plain = any(each and each.element_type.is_integer for each in types)
    return (None, None) if are_plain else (first, second)


def _output_grid(graph: Graph, tensor: int) -> TensorType | None:
    """What an output's codes stand for: by its own type, or by the operator that gave them."""
    declared, node = graph.tensors[tensor].type, graph.producers.get(tensor)
    if declared and declared.is_quantized:
        return declared
    is_direct = True
    while node and node.reads and not node.has(Trait.CODED):
        if not (node.has(Trait.COPIES | Trait.PADS | Trait.SELECTS) or node.kernel is MaxPool):
            return None
        node, is_direct = graph.producers.get(node.reads[0]), False
    if node is None or not node.has(Trait.GIVES_CODES):
        return None
    form: FloatForm | None = getattr(node.kernel, "float_form", None)
    if not (form or node.has(Trait.ENCODES)):
        return None
    given = [t for t in node.operands[form.result_scale if form else 1 :][:2] if t is not None]
    arrays = [graph.tensors[each].constant for each in given]
    if not arrays or any(array is None for array in arrays):
        return None
    grid = operand_grid(node.params, getattr(node.params, "axis", 1), *arrays)
    is_moved = not is_direct and grid and grid.quantization and grid.quantization.is_per_channel
    return None if is_moved else grid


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


def grid_as_operand(graph: Graph, tensor: int) -> TensorType | None:
    """What an operator from codes to codes, such as QLinearAdd, takes the tensor for."""
    reached = [tensor]
    for each in reached:
        for node in graph.readers[each]:
            form: FloatForm | None = getattr(node.kernel, "float_form", None)
            coded = range(len(node.operands))[form.coded] if form and form.coded else ()
            for at in (at for at in coded if node.operands[at] == each):
                given = (graph.tensors[t] for t in node.operands[at + 1 : at + 3] if t is not None)
                return operand_grid(node.params, -1, *(info.constant for info in given))
            if node.has(Trait.COPIES) and node.reads[0] == each:
                reached += node.writes
    return None


def operand_grid(
    params: object, axis: int, scale: Array | None, zero: Array | None = None
) -> TensorType | None:
    """What an operator's scale and zero point say of its codes. None for blocks."""
    unsaid = getattr(params, "output_type", None)
    default = unsaid if unsaid and (unsaid.is_integer or unsaid in FLOAT8S) else DataType.UINT8
    kind = default if zero is None else DataType.from_numpy(zero.dtype)
    if (
        scale is None
        or scale.ndim > 1
        or getattr(params, "block_size", None)
        or not (kind.is_integer or kind in FLOAT8S)
    ):
        return None
    zero_point = 0 if zero is None else zero.astype(np.int64)
    return TensorType(kind, None, AffineQuantization(scale, zero_point, axis))
