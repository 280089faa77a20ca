"""Find what lies inside ONNX nodes: subgraphs, tensors, and names from the graph outside."""

from collections.abc import Iterable, Iterator

from onnx import AttributeProto, GraphProto, ModelProto, NodeProto, TensorProto


def graphs_in(attributes: Iterable[AttributeProto]) -> Iterator[GraphProto]:
    for attribute in attributes:
        if attribute.HasField("g"):
            yield attribute.g
        yield from attribute.graphs


def nodes_within(nodes: Iterable[NodeProto]) -> Iterator[NodeProto]:
    """The nodes, and those of their subgraphs at any depth."""
    waiting = list(nodes)
    while waiting:
        node = waiting.pop()
        yield node
        waiting += (inner for graph in graphs_in(node.attribute) for inner in graph.node)


def names_read(node: NodeProto) -> Iterator[str]:
    """Its operands, then the names that its subgraphs take from outside."""
    yield from filter(None, node.input)
    for graph in graphs_in(node.attribute):
        own = {value.name for value in graph.input} | {dense.name for dense in graph.initializer}
        own.update(sparse.values.name for sparse in graph.sparse_initializer)
        own.update(name for inner in graph.node for name in inner.output)
        used = [name for inner in graph.node for name in names_read(inner)]
        yield from (name for name in (*used, *(v.name for v in graph.output)) if name not in own)


def external_tensors(model: ModelProto) -> Iterator[TensorProto]:
    """The constants, wherever they stand, whose data is in another file."""
    return (tensor for tensor in tensors_in(model) if tensor.data_location == TensorProto.EXTERNAL)


def tensors_in(model: ModelProto) -> list[TensorProto]:
    """Those of its graphs and functions, and an empty one for each attribute of another kind."""
    bodies = [node for function in model.functions for node in function.node]
    attributes = [a for node in nodes_within([*model.graph.node, *bodies]) for a in node.attribute]
    attributes += (default for function in model.functions for default in function.attribute_proto)
    graphs = [model.graph, *graphs_in(attributes)]
    dense = [tensor for graph in graphs for tensor in graph.initializer]
    dense += (tensor for a in attributes for tensor in (a.t, *a.tensors))
    sparse = [tensor for graph in graphs for tensor in graph.sparse_initializer]
    sparse += (tensor for a in attributes for tensor in (a.sparse_tensor, *a.sparse_tensors))
    dense += (part for tensor in sparse for part in (tensor.values, tensor.indices))
    return dense
