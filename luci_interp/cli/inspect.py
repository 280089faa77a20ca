"""List a model's inputs, outputs, operators and quantization, and all that cannot run."""

import argparse
from collections import Counter, defaultdict
from collections.abc import Sequence

from luci_interp.cli.model_options import add_model_options, load_model, print_warnings
from luci_interp.core import DataType, Graph, Model, Node, TensorInfo
from luci_interp.golden.output.text import counted, printable, table
from luci_interp.loaders.detect import format_of


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help="an ONNX, circle, TFLite or .pt2 file")
    add_model_options(parser, runs=False)


def run(arguments: argparse.Namespace) -> int:
    model = load_model(arguments.model, arguments)
    graphs = [graph for graph in model.graphs if not graph.is_inlined]
    operators = Counter(node.operator for node in model.all_nodes())
    subgraphs = f" in {len(graphs)} graphs" if len(graphs) > 1 else ""
    sections = [
        f"{printable(model.name)}: {format_of(model).title}, "
        f"{counted(operators.total(), 'operator')}{subgraphs}",
        _ports("input", model, model.graph.inputs),
        _ports("output", model, model.graph.outputs),
        _signatures(model),
        _table([[name, f"{n:,}"] for name, n in operators.most_common()], ["operator", "count"]),
        _tensors(graphs),
        _obstacles(model),
    ]
    print("\n\n".join(section for section in sections if section))
    print_warnings(model.warnings)
    return 0


def _table(rows: Sequence[Sequence[object]], headers: Sequence[str]) -> str:
    """Without the columns that are empty."""
    used = [at for at in range(len(headers)) if at == 0 or any(row[at] for row in rows)]
    kept = [[row[at] for at in used] for row in rows]
    return table(kept, [headers[at] for at in used]) if rows else ""


def _ports(side: str, model: Model, tensors: Sequence[int]) -> str:
    rows = []
    for tensor in tensors:
        info = model.graph.tensors[tensor]
        aliases = ", ".join(dict.fromkeys(model.names_of(tensor)[1:]))
        quantization = info.type and info.type.quantization
        rows.append([info.name, info.container or info.type or "?", quantization, aliases])
    return _table(rows, [side, "type", "quantization", "in signature"])


def _signatures(model: Model) -> str:
    rows = [[s.key, ", ".join(s.inputs), ", ".join(s.outputs)] for s in model.signatures]
    return _table(rows, ["signature", "inputs", "outputs"])


def _tensors(graphs: Sequence[Graph]) -> str:
    groups: dict[tuple[str, str], list[TensorInfo]] = defaultdict(list)
    for graph in graphs:
        # Loaders add constants of their own, for attributes that later versions made inputs.
        named = {i for node in graph.nodes for i in (*node.inputs, *node.outputs) if i is not None}
        for info in (graph.tensors[i] for i in sorted(named.union(graph.inputs))):
            if kind := _element_type(info):
                found = info.type and info.type.quantization
                scheme = "per channel" if found and found.is_per_channel else "per tensor"
                groups[str(kind), scheme if found else ""].append(info)
    rows = []
    for (name, scheme), infos in sorted(groups.items()):
        sizes = [info.constant.nbytes for info in infos if info.constant is not None]
        rows.append([name, scheme, *(f"{n:,}" for n in (len(infos), len(sizes), sum(sizes)))])
    return _table(rows, ["type", "quantization", "tensors", "constants", "constants' bytes"])


def _element_type(info: TensorInfo) -> DataType | None:
    if info.constant is not None:
        return DataType.from_numpy(info.constant.dtype)
    return info.type.element_type if info.type else None


def _obstacles(model: Model) -> str:
    found: dict[tuple[str, str], list[str]] = defaultdict(list)
    for graph in model.graphs:
        for node in graph.nodes:
            # A call of a function that cannot run is listed itself.
            if (reason := _obstacle(graph, node)) and (node.kernel or not graph.is_inlined):
                place = f"{node.index} in {node.path}" if node.path else str(node.index)
                found[node.operator, reason].append(place)
    if not found:
        return "Every operator is supported."
    rows = [[operator, reason, ", ".join(places)] for (operator, reason), places in found.items()]
    heading = f"Cannot run {counted(sum(map(len, found.values())), 'operator')}:"
    return f"{heading}\n{table(rows, ['operator', 'reason', 'at'])}"


def _obstacle(graph: Graph, node: Node) -> str | None:
    if node.kernel is None:
        return node.unsupported
    operand = next(iter(node.operands[node.kernel.typed_input :]), None)
    kind = None if operand is None else _element_type(graph.tensors[operand])
    return None if kind is None or kind in node.kernel.types else f"does not take {kind}"
