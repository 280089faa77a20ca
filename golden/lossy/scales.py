"""Scales and zero points that contradict the rest of the file, or the source's outputs.

Such a tensor still reads back what was written to it, so the float twin cannot show the fault.
"""

from collections.abc import Callable, Iterator

import numpy as np

from luci_interp.core import Graph, Node, TensorType, Trait
from luci_interp.golden.align.twin import Twin
from luci_interp.golden.analysis.reductions import are_same_grid
from luci_interp.golden.compare.comparison import Comparison
from luci_interp.golden.lossy.inherited import Inheritance
from luci_interp.golden.report.records import Finding, Suspect
from luci_interp.kernels.common.fused import Activation, fused_activation

_SCALE_SLACK = 0.02
_CODE_SLACK = 2
# Quantizers have their own habits. Only a rule that most of the file keeps can be broken.
_MOST_EXCEPTIONS = 0.34

# Whether a result keeps a rule, or None if the rule does not apply to it.
Rule = Callable[[Graph, Node, TensorType], bool | None]


def contradictions(graph: Graph, inherited: Inheritance) -> Iterator[Finding]:
    for node in _exceptions(graph, _spans_recorded_range, inherited):
        low, high = graph.tensors[node.writes[0]].recorded_range or (0, 0)
        yield _finding(
            graph, node, f"does not span the range that the file records, {low:.4g} to {high:.4g}"
        )
    for node in _exceptions(graph, _starts_at_zero, inherited):
        yield _finding(
            graph, node, "spends codes on negative values, which its activation never gives"
        )
    for node in graph.nodes:
        if node not in inherited.nodes and (ratio := _bias_scale_ratio(graph, node)) is not None:
            # The weights are right, or the twin would have shown it. That leaves the input.
            producer = graph.producers.get(node.reads[0])
            description = (
                f"the bias of {node} was quantized for an input whose scale is {ratio:.4g} times "
                f"the one that '{graph.tensors[node.reads[0]].name}' has"
            )
            yield Finding(
                [Suspect.of(each) for each in (producer, node) if each], [], None, description
            )


def rescaled_outputs(
    comparison: Comparison, twin: Twin, inherited: Inheritance
) -> Iterator[Finding]:
    """Bare codes carry no scale, so a user reads them on the source's, unless all was redone."""
    graph = twin.graph
    changed = {twin.grids[t].quantization for t in twin.grids.keys() - inherited.ranges}
    for target in comparison.targets if len(changed) < 2 else ():
        ours, theirs, output = target.converted.grid, target.source.grid, target.converted.output
        declared = graph.tensors[output].type
        is_bare = not (declared and declared.is_quantized)
        if ours and theirs and is_bare and not are_same_grid(ours, theirs):
            node = graph.producers[output]
            while not node.has(Trait.CODED):
                node = graph.producers[node.reads[0]]
            description = (
                f"the codes of '{target.name}' have {ours.quantization}, "
                f"but the source's have {theirs.quantization}"
            )
            yield Finding([Suspect.of(node)], [], None, description)


def _finding(graph: Graph, node: Node, problem: str) -> Finding:
    info = graph.tensors[node.writes[0]]
    quantization = info.type.quantization if info.type else None
    return Finding([Suspect.of(node)], [], None, f"'{info.name}', with {quantization}, {problem}")


def _exceptions(graph: Graph, rule: Rule, inherited: Inheritance) -> list[Node]:
    verdicts = {}
    for node in graph.nodes:
        declared = graph.tensors[node.writes[0]].type if node.writes else None
        if declared and declared.quantization and _is_own(graph, node, declared):
            verdicts[node] = rule(graph, node, declared)
    broken = [node for node, keeps in verdicts.items() if keeps is False]
    judged = sum(keeps is not None for keeps in verdicts.values())
    own = [node for node in broken if node.writes[0] not in inherited.ranges]
    return own if len(broken) <= _MOST_EXCEPTIONS * judged else []


def _is_own(graph: Graph, node: Node, declared: TensorType) -> bool:
    """Whether the range was chosen for this tensor: not fixed, nor taken from another."""
    merging = [reader for reader in graph.readers[node.writes[0]] if len(reader.reads) > 1]
    others = {*node.reads, *(t for reader in merging for t in reader.reads)} - {node.writes[0]}
    others |= {t for reader in merging if reader.has(Trait.JOINS) for t in reader.writes}
    types = (graph.tensors[tensor].type for tensor in others)
    is_shared = any(each and each.quantization == declared.quantization for each in types)
    return not is_shared and not node.has(Trait.SQUASHES)


def _ends(declared: TensorType) -> tuple[float, float, float]:
    """The least and greatest real value, and the step."""
    low, high = declared.element_type.integer_range
    quantization = declared.quantization
    scale, zero_point = (
        (quantization.scale[0], quantization.zero_point[0]) if quantization else (1, 0)
    )
    return scale * (low - zero_point), scale * (high - zero_point), scale


def _spans_recorded_range(graph: Graph, node: Node, declared: TensorType) -> bool | None:
    recorded = graph.tensors[node.writes[0]].recorded_range
    if recorded is None:
        return None
    low, high, step = _ends(declared)
    slack = _CODE_SLACK * step + _SCALE_SLACK * (high - low)
    return abs(low - min(recorded[0], 0)) <= slack and abs(high - max(recorded[1], 0)) <= slack


def _starts_at_zero(graph: Graph, node: Node, declared: TensorType) -> bool | None:
    if fused_activation(node.params) not in (Activation.RELU, Activation.RELU6):
        return None
    low, _, step = _ends(declared)
    return low >= -_CODE_SLACK * step


def _bias_scale_ratio(graph: Graph, node: Node) -> float | None:
    """How far a bias's scale is from the input's times the weights', which kernels assume."""
    if not node.has(Trait.WEIGHS):
        return None
    types = [None if tensor is None else graph.tensors[tensor].type for tensor in node.operands[:3]]
    scales = [np.array(each.quantization.scale) for each in types if each and each.quantization]
    if len(scales) < 3 or len({each.size for each in scales} - {1}) > 1:
        return None
    x, weights, bias = scales
    with np.errstate(all="ignore"):
        # Quantizers tamper with the scales of channels that are all but dead.
        ratio = float(np.median(bias / (x * weights)))
    return ratio if abs(ratio - 1) > _SCALE_SLACK and ratio > 0 else None
