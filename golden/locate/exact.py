"""Look at the layers of an exact conversion."""

from collections.abc import Collection

from luci_interp.golden.compare.comparison import Target
from luci_interp.golden.compare.diagnosis import Diagnosis
from luci_interp.golden.locate.alignment import Alignment
from luci_interp.golden.locate.layers import tabulate_layers
from luci_interp.golden.locate.passing import passing_differences
from luci_interp.golden.report.records import MOST_SUSPECTS, Finding, Layer, Suspect


def diagnose_exact(alignment: Alignment, failed: Collection[Target]) -> Diagnosis:
    try:
        alignment.find_faults(failed)
    except KeyboardInterrupt:
        alignment.settle_for_less()
        if not (failed and alignment.faults):
            raise
        return Diagnosis([fault.finding for fault in alignment.faults], is_interrupted=True)
    layers = tabulate_layers(alignment, "fail" if failed else "warning")
    findings = [fault.finding for fault in alignment.faults]
    diagnosis = Diagnosis(layers=list(layers.values()))
    program = alignment.walk.program
    if failed:
        diagnosis.findings = findings or _worst_layers(alignment, layers)
        diagnosis.reproducer = alignment.reproducer
        return diagnosis
    diagnosis.differences = findings
    for ours, theirs, _ in passing_differences(alignment.walk):
        node, name = program.graph.producers[ours], alignment.walk.reference.program.name(theirs)
        diagnosis.warnings.append(f"{node} differs from the source's '{name}', to no effect later")
        diagnosis.layers.append(
            Layer(node.index, node.operator, program.name(ours), name, "warning")
        )
    diagnosis.layers.sort(key=lambda layer: layer.index)
    return diagnosis


def _worst_layers(alignment: Alignment, layers: dict[int, Layer]) -> list[Finding]:
    """When every layer agrees alone and yet the outputs do not."""
    walk = alignment.walk
    ranked = sorted(layers, key=lambda tensor: -walk.anchors[tensor].excess)[:3]
    if not ranked:
        return []
    nodes = dict.fromkeys(walk.operations[at].node for each in ranked for at in walk.stretch(each))
    suspects = [Suspect.of(node) for node in nodes][:MOST_SUSPECTS]
    description = "the difference could not be placed; these layers agree least well"
    return [Finding(suspects, [], None, description)]
