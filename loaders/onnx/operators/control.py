from luci_interp.core import ModelError
from luci_interp.kernels.control import loops, sequence
from luci_interp.kernels.control.control_flow import If, IfParams
from luci_interp.loaders.onnx.node import OnnxNode
from luci_interp.loaders.onnx.registry import maps, maps_plainly
from luci_interp.loaders.translation import KernelSpec


@maps("If")
def if_(node: OnnxNode) -> KernelSpec:
    first, second = node.graph("then_branch"), node.graph("else_branch")
    operands = [node.input(0), *first.captures, *second.captures]
    return KernelSpec(If, IfParams(first.body, second.body), operands)


@maps("Loop")
def loop(node: OnnxNode) -> KernelSpec:
    graph, carried = node.graph("body"), node.inputs[2:]
    params = loops.LoopParams(graph.body, graph.output_types(1 + len(carried)))
    return KernelSpec(loops.Loop, params, [node.input(0), node.input(1), *carried, *graph.captures])


@maps("Scan", since=8)
def batched_scan(node: OnnxNode) -> KernelSpec:
    graph, count = node.graph("body"), _scan_input_count(node)
    scanned = graph.output_types(len(node.inputs) - 1 - count)
    inputs = tuple(loops.ScanAxis(0, bool(way)) for way in _one_each(node, "directions", count))
    params = loops.ScanParams(graph.body, inputs, (loops.ScanAxis(),) * len(scanned), scanned)
    return KernelSpec(loops.BatchedScan, params, [*node.inputs, *graph.captures])


@maps("Scan", since=9)
def scan(node: OnnxNode) -> KernelSpec:
    graph, count = node.graph("body"), _scan_input_count(node)
    scanned = graph.output_types(len(node.inputs) - count)
    inputs, outputs = _scan_axes(node, "input", count), _scan_axes(node, "output", len(scanned))
    params = loops.ScanParams(graph.body, inputs, outputs, scanned)
    return KernelSpec(loops.Scan, params, [*node.inputs, *graph.captures])


def _scan_input_count(node: OnnxNode) -> int:
    count = node.int("num_scan_inputs")
    if not 0 < count <= len(node.inputs):
        raise ModelError(f"cannot scan {count} of {len(node.inputs)} inputs")
    return count


def _scan_axes(node: OnnxNode, side: str, count: int) -> tuple[loops.ScanAxis, ...]:
    axes = _one_each(node, f"scan_{side}_axes", count)
    directions = _one_each(node, f"scan_{side}_directions", count)
    return tuple(loops.ScanAxis(axis, bool(way)) for axis, way in zip(axes, directions))


def _one_each(node: OnnxNode, name: str, count: int) -> tuple[int, ...]:
    values = node.ints(name, (0,) * count)
    if len(values) != count:
        raise ModelError(f"attribute '{name}' needs {count} values, not {len(values)}")
    return values


@maps("SequenceMap", since=17)
def sequence_map(node: OnnxNode) -> KernelSpec:
    graph = node.graph("body")
    return KernelSpec(loops.SequenceMap, graph.body, [*node.inputs, *graph.captures])


maps_plainly(
    {
        "SequenceAt": sequence.SequenceAt,
        "SequenceConstruct": sequence.SequenceConstruct,
        "SequenceErase": sequence.SequenceErase,
        "SequenceInsert": sequence.SequenceInsert,
        "SequenceLength": sequence.SequenceLength,
    },
    since=11,
)
maps_plainly(
    {
        "OptionalGetElement": sequence.OptionalGetElement,
        "OptionalHasElement": sequence.OptionalHasElement,
    },
    since=15,
)


@maps("SequenceEmpty", since=11)
def sequence_empty(node: OnnxNode) -> KernelSpec:
    node.ignore("dtype")
    return KernelSpec(sequence.SequenceEmpty)


@maps("SplitToSequence", since=11)
def split_to_sequence(node: OnnxNode) -> KernelSpec:
    params = sequence.SplitToSequenceParams(node.int("axis"), node.flag("keepdims"))
    return KernelSpec(sequence.SplitToSequence, params)


@maps("ConcatFromSequence", since=11)
def concat_from_sequence(node: OnnxNode) -> KernelSpec:
    params = sequence.ConcatFromSequenceParams(node.int("axis"), node.flag("new_axis"))
    return KernelSpec(sequence.ConcatFromSequence, params)


@maps("Optional", since=15)
def optional(node: OnnxNode) -> KernelSpec:
    node.ignore("type")
    return KernelSpec(sequence.Optional)
