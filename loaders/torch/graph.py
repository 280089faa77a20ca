"""Turn one of torch's graphs, and the branches inside it, into ours."""

from __future__ import annotations

import operator
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import torch

from luci_interp.core import DataType, Graph, TensorInfo, TensorType, UnsupportedError
from luci_interp.core.graph import Origin
from luci_interp.kernels.control.control_flow import Body, If, IfParams
from luci_interp.kernels.movement.identity import Identity
from luci_interp.loaders.origins import origin_in
from luci_interp.loaders.torch.node import AtenNode, Held
from luci_interp.loaders.torch.registry import name_of, table
from luci_interp.loaders.torch.tensors import element_type, type_of
from luci_interp.loaders.translation import GraphDraft, KernelSpec

# The name of one of torch's nodes, and which of its results.
Place = tuple[str, int]


def origin_of(node: torch.fx.Node) -> Origin | None:
    stack = node.meta.get("nn_module_stack") or {}
    # torch gives the nodes that it adds itself a made-up module.
    paths = [path for path, _ in stack.values() if not path.startswith("_empty_nn_module_stack")]
    return origin_in(paths[-1] if paths else None, node.meta.get("stack_trace") or "")


class GraphReader:
    """Give each placeholder a value in `values`, then `read_nodes`, then `finish`."""

    def __init__(
        self, module: torch.fx.GraphModule, graphs: list[Graph | None], path: str = ""
    ) -> None:
        self._module, self._graphs = module, graphs
        self.position, self.draft = len(graphs), GraphDraft(path)
        graphs.append(None)
        self.values: dict[torch.fx.Node, Any] = {}
        # Where torch computes each of our tensors, if it does.
        self.places: dict[int, Place] = {}

    def add_tensor(self, info: TensorInfo, traced: object) -> Held:
        return _held(self.draft.add_tensor(info), traced)

    def read_nodes(self) -> list[Any]:
        """The values that the graph returns."""
        *nodes, end = self._module.graph.nodes
        for node in nodes:
            if node.op == "get_attr":
                self.values[node] = operator.attrgetter(node.target)(self._module)
            elif node.target is operator.getitem:
                self.values[node] = self.values[node.args[0]][node.args[1]]
            elif node.op != "placeholder":
                self.values[node] = self._read(node)
        return list(self._resolved(end.args[0]))

    def as_output(self, value: Held, name: str, others: Sequence[int]) -> int:
        """An output is the result of a node, and no other output."""
        info, index = self.draft.tensors[value.index], value.index
        if index not in self.places or index in others:
            index = AtenNode(self.draft, "output", name, None).emit(Identity, value).index
        self.draft.tensors[index] = TensorInfo(name, info.type)
        return index

    def finish(self, inputs: Sequence[int], outputs: Sequence[int]) -> None:
        self._graphs[self.position] = self.draft.finish(inputs, outputs)

    def _read(self, node: torch.fx.Node) -> Any:
        traced, name = node.meta.get("val"), name_of(node.target)
        is_list = isinstance(traced, list | tuple)
        parts = list(traced) if is_list else [traced]
        wanted = {user.args[1] for user in node.users if user.users} if is_list else {0}
        types = list(map(type_of, parts))
        site = AtenNode(self.draft, name, node.name, origin_of(node), types, wanted)
        nodes, tensors, graphs = len(self.draft.nodes), len(self.draft.tensors), len(self._graphs)
        try:
            results = self._translate(node, site)
        except UnsupportedError as error:
            del self.draft.nodes[nodes:], self.draft.tensors[tensors:], self._graphs[graphs:]
            results = self._refuse(node, site, error)
        self._label_steps(nodes)
        values: list[Held | None] = []
        for at, result in enumerate(results):
            if result and result.index >= tensors and result.index not in self.places:
                label = f"{node.name}[{at}]" if is_list else node.name
                self.draft.tensors[result.index] = TensorInfo(label, types[at])
                self.places[result.index] = node.name, at
            values.append(result and _held(result.index, parts[at]))
        return values if is_list else values[0]

    def _translate(self, node: torch.fx.Node, site: AtenNode) -> list[Held | None]:
        translator = (
            self._cond if site.operator == "higher_order.cond" else table().get(site.operator)
        )
        if translator is None:
            raise UnsupportedError(f"{site.operator} is not supported")
        given = translator(site, *self._resolved(_arguments(node)))
        found = list(given) if isinstance(given, list | tuple) else [given]
        results: list[Held | None] = []
        for at, declared in enumerate(site.results):
            result = found[at] if at < len(found) else None
            if declared and result is None and at in site.wanted:
                raise UnsupportedError(f"result {at} of {site.operator} is not supported")
            results.append(
                site.cast(result, declared.element_type) if declared and result else None
            )
        return results

    def _refuse(
        self, node: torch.fx.Node, site: AtenNode, error: UnsupportedError
    ) -> list[Held | None]:
        def translate() -> KernelSpec:
            raise error

        inputs = [each.index for each in _tensors_in(self._resolved(node.all_input_nodes))]
        results = [site.new_tensor(each.element_type) if each else None for each in site.results]
        outputs = [each.index for each in results if each]
        self.draft.add_node(site.operator, node.name, inputs, outputs, translate, site.origin)
        return results

    def _label_steps(self, first: int) -> None:
        """Of several steps for one node, each is called by its kernel too."""
        nodes = self.draft.nodes
        if nodes[first + 1 :]:
            nodes[first:] = [
                replace(each, operator=f"{each.operator}:{each.kernel.__name__}")
                for each in nodes[first:]
                if each.kernel
            ]

    def _cond(
        self, site: AtenNode, condition: Any, first: Any, second: Any, operands: Sequence[Any]
    ) -> list[Held]:
        test = site.typed(condition, DataType.BOOL)
        bodies = [self._branch(*each, operands) for each in ((first, "then"), (second, "else"))]
        types = [each.element_type for each in site.results if each]
        return site.emit_all(If, [test, *_tensors_in(operands)], IfParams(*bodies), types)

    def _branch(self, module: torch.fx.GraphModule, role: str, operands: Sequence[Any]) -> Body:
        path = f"{self.draft.path}/{len(self.draft.nodes)}.{role}".lstrip("/")
        reader = GraphReader(module, self._graphs, path)
        for node, given in zip(module.graph.find_nodes(op="placeholder"), operands):
            if isinstance(given, Held):
                given = reader.add_tensor(
                    TensorInfo(node.name, type_of(given.traced)), given.traced
                )
            reader.values[node] = given
        inputs = [each.index for each in _tensors_in(list(reader.values.values()))]
        results = reader.read_nodes()
        for node in reader.draft.nodes:
            if node.unsupported:
                raise UnsupportedError(f"in a branch, {node.unsupported}")
        if not all(isinstance(each, Held) for each in results):
            raise UnsupportedError("a branch that returns a plain number is not supported")
        reader.finish(inputs, [each.index for each in results])
        return Body(reader.position)

    def _resolved(self, argument: Any) -> Any:
        if isinstance(argument, list | tuple):
            return [self._resolved(each) for each in argument]
        if isinstance(argument, torch.fx.Node):
            return self.values[argument]
        return element_type(argument) if isinstance(argument, torch.dtype) else argument


def _held(index: int, traced: object) -> Held:
    declared = type_of(traced) or TensorType(DataType.FLOAT32, ())
    return Held(index, declared.element_type, traced, declared.shape or ())


def _arguments(node: torch.fx.Node) -> list[Any]:
    """In the schema's order, with its defaults."""
    schema = getattr(node.target, "_schema", None)
    rest = schema.arguments[len(node.args) :] if schema else ()
    return [*node.args, *(node.kwargs.get(each.name, each.default_value) for each in rest)]


def _tensors_in(values: Any) -> Iterator[Held]:
    for value in values:
        if isinstance(value, list | tuple):
            yield from _tensors_in(value)
        elif isinstance(value, Held):
            yield value
