"""Where the debugger finds an operator."""

from luci_interp.core import Model, Node
from luci_interp.golden.output.text import printable
from luci_interp.kernels.control.control_flow import bodies_of


def address_of(node: Node) -> str:
    return f"{printable(node.path)}:{node.index}" if node.path else str(node.index)


def stop_for(model: Model, node: Node) -> Node:
    """The node itself or, since a function runs as one step, the call that leads to it."""
    at, graph = next(each for each in enumerate(model.graphs) if node in each[1].nodes)
    if not graph.is_inlined:
        return node
    nodes = (each for other in model.graphs for each in other.nodes)
    return stop_for(model, next(n for n in nodes if any(b.graph == at for b in bodies_of(n))))
