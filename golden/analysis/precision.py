"""Which float types a model computes in."""

from collections.abc import Set

from luci_interp.core import DataType, Graph, Model, Trait


def held_in(graph: Graph, types: Set[DataType]) -> set[int]:
    """The tensors of these float types. Where the file names none, the operands' type goes on."""
    declared = {at: info.type.element_type for at, info in enumerate(graph.tensors) if info.type}
    held = {tensor for tensor, kind in declared.items() if kind in types}
    for node, _ in graph.schedule:
        if to := getattr(node.params, "to", None):
            gives = to in types
        else:
            gives = not held.isdisjoint(node.reads) and not node.has(Trait.MEASURES | Trait.PICKS)
        held.update(tensor for tensor in node.writes if gives and tensor not in declared)
    return held


def computes_in_float64(model: Model) -> bool:
    """Inputs and outputs that are only cast from it or to it do not count."""
    for graph in model.graphs:
        doubles = held_in(graph, {DataType.FLOAT64})
        computing = (node for node in graph.nodes if not node.has(Trait.CONVERTS | Trait.MOVES))
        if doubles and any(not doubles.isdisjoint(node.reads) for node in computing):
            return True
    return False
