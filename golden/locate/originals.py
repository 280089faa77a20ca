"""From what was found in unrolled models back to the operators of their files."""

from contextlib import suppress
from dataclasses import replace

from luci_interp.core import LuciError, Model, Node, Value
from luci_interp.golden.align.unrolled import Copy, Unrolled, Visit, original_of
from luci_interp.golden.compare.comparison import Comparison
from luci_interp.golden.compare.diagnosis import (
    Diagnosis,
    Excerpt,
    Reproducer,
    distinct_findings,
    merged_layers,
)
from luci_interp.golden.report.records import Finding, Suspect
from luci_interp.golden.runtimes.base import Settings
from luci_interp.kernels.movement.identity import Identity
from luci_interp.loaders.lift import Lifted, stored_value


def in_file_terms(diagnosis: Diagnosis, comparison: Comparison) -> Diagnosis:
    """The trips of a loop, which have the same operators, become one."""
    nodes = comparison.converted.nodes
    if not any(isinstance(model, Unrolled) for model in (comparison.source, comparison.converted)):
        return diagnosis

    def restored(findings: list[Finding]) -> list[Finding]:
        return distinct_findings(_finding(each, nodes) for each in findings)

    layers = merged_layers(
        replace(layer, index=original_of(nodes[layer.index]).index, path=nodes[layer.index].path)
        for layer in diagnosis.layers
        if layer.verdict != "pass" or not getattr(nodes[layer.index], "is_joint", False)
    )
    result = replace(
        diagnosis,
        findings=restored(diagnosis.findings),
        differences=restored(diagnosis.differences),
        layers=layers,
        reproducer=None,
    )
    if diagnosis.reproducer and diagnosis.findings and diagnosis.findings[0].suspects:
        suspect = nodes[diagnosis.findings[0].suspects[0].index]
        result.reproducer = _reproducer(diagnosis.reproducer, suspect, comparison.settings)
    return result


def _finding(finding: Finding, nodes: tuple[Node, ...]) -> Finding:
    # A call that only hands a value over comes after whatever computed it.
    ranked = sorted((nodes[each.index] for each in finding.suspects), key=_hands_over)
    suspects = (Suspect.of(original_of(node)) for node in ranked)
    return replace(
        finding,
        suspects=list(dict.fromkeys(suspects)),
        source_nodes=list(dict.fromkeys(finding.source_nodes)),
    )


def _reproducer(reproducer: Reproducer, suspect: Node, settings: Settings) -> Reproducer | None:
    """None unless the suspect and the result that shows its fault lie in one run of one graph."""
    converted = source = None
    with suppress(LuciError):
        converted = _excerpt(reproducer.converted, settings, suspect)
        source = reproducer.source and _excerpt(reproducer.source, settings)
    return replace(reproducer, converted=converted, source=source) if converted else None


def _excerpt(excerpt: Excerpt, settings: Settings, suspect: Node | None = None) -> Excerpt | None:
    """The part of it that lies in the result's graph."""
    model, copies = excerpt.model, [node for node in excerpt.nodes if isinstance(node, Copy)]
    if not isinstance(model, Unrolled):
        return excerpt
    producers = {tensor: each for each in copies for tensor in each.writes}
    result = excerpt.result
    while result in producers and _hands_over(producers[result]):
        copies.remove(producers[result])
        result = producers[result].reads[0]
    if result not in producers or producers[result].is_joint:
        return None
    visit = producers[result].visit
    kept = [each for each in copies if each.visit is visit and not each.is_joint]
    before = [each for each in copies if each not in kept]
    inner = {tensor for each in kept if each.inputs for tensor in each.writes}
    if suspect in before or any(not inner.isdisjoint(each.reads) for each in before):
        return None
    known, executor = dict(excerpt.values), settings.new_executor(model)
    expected = known.pop(excerpt.result)
    for node in (each for each in copies if inner.isdisjoint(each.writes)):
        results = executor.evaluate(node, known)
        known |= zip(node.writes, (each.value for each in results if not each.is_omitted))
    known[result] = expected
    lifted = _lifted(model, visit)
    values: dict[int, Value] = {}
    for tensor, own in lifted.tensors.items():
        flat = visit.tensors[tensor]
        if (value := known.get(flat, model.graph.tensors[flat].constant)) is not None:
            values[own] = value
    nodes = [lifted.model.nodes[each.original.index] for each in kept]
    last = producers[result]
    own_result = lifted.tensors[last.original.writes[last.writes.index(result)]]
    return Excerpt(lifted.model, nodes, values, own_result)


def _hands_over(node: Node) -> bool:
    return isinstance(node, Copy) and node.is_joint and node.kernel is Identity


def _lifted(model: Unrolled, visit: Visit) -> Lifted:
    whole: Model = model.whole
    if visit.caller is None:
        return Lifted.main(whole)
    caller, outer = visit.caller
    stored = ((t, stored_value(model.graph, visit.tensors[t])) for t in visit.graph.inputs)
    constants = {tensor: array for tensor, array in stored if array is not None}
    return _lifted(model, outer).enter(caller, whole.graphs.index(visit.graph), constants, {})
