"""Let torch compute the operators of a source that we do not map, so that it can still be run.

Only the trusted side of two models gets these. What is judged is never computed by torch.
"""

import re
from dataclasses import dataclass, replace
from operator import attrgetter
from typing import Any

import torch
from torch.utils import _pytree as pytree

from luci_interp.core import Arity, Kernel, Model, Node
from luci_interp.core.errors import fail
from luci_interp.core.feeds import as_array
from luci_interp.golden.output.text import listed
from luci_interp.loaders.torch.quiet import in_one_line, quietly
from luci_interp.loaders.torch.running import as_reference
from luci_interp.loaders.torch.tensors import to_torch


@dataclass(frozen=True)
class _Operand:
    position: int
    is_number: bool


@dataclass(frozen=True, eq=False)
class _Call:
    # Such as "aten.cummax.default".
    operator: str
    # The positional and the keyword arguments, with an `_Operand` for each that is computed.
    arguments: Any


class _InTorch(Kernel[_Call]):
    takes = gives = Arity(0, variadic=True)

    def configure(self) -> None:
        """Only running it tells the results' shapes."""

    def execute(self) -> None:
        def value_of(operand: _Operand) -> Any:
            tensor = to_torch(self.inputs[operand.position].data)
            return tensor.item() if operand.is_number else tensor

        args, kwargs = pytree.tree_map_only(_Operand, value_of, self.params.arguments)
        try:
            with quietly(), as_reference(self.context.seed):
                results = attrgetter(self.params.operator)(torch.ops)(*args, **kwargs)
        except Exception as error:
            fail(f"torch refuses it: {in_one_line(error)}")
        given = (each for each in pytree.tree_leaves(results) if each is not None)
        for output, result in zip(self.outputs, given):
            output.assign(as_array(result))


class _RandomInTorch(_InTorch):
    is_random = True


def with_torch_values(model: Model) -> Model:
    if not (model.unsupported and model.native.core):
        return model
    calls = {each.name: each for each in model.native.core.graph.nodes}
    nodes = tuple(n if n.kernel else _in_torch(n, calls[n.name]) for n in model.nodes)
    names = sorted({new.operator for new, old in zip(nodes, model.nodes) if new is not old})
    warnings = [f"torch's own values stand in for {listed(names, 4)}, which we do not map"]
    return replace(
        model,
        graphs=(replace(model.graph, nodes=nodes), *model.graphs[1:]),
        warnings=(*model.warnings, *(warnings if names else ())),
    )


def _in_torch(node: Node, call: torch.fx.Node) -> Node:
    """An operator stays as it is if it takes graphs or objects, or asks how memory is laid out."""
    fed, reads_memory = call.all_input_nodes, re.search("stride|storage|contiguous", node.operator)
    if reads_memory or not hasattr(call.target, "_schema") or len(fed) != len(node.inputs):
        return node
    arguments = torch.fx.map_arg(
        (call.args, call.kwargs),
        lambda each: _Operand(fed.index(each), not isinstance(each.meta["val"], torch.Tensor)),
    )
    is_random = torch.Tag.nondeterministic_seeded in call.target.tags
    kernel = _RandomInTorch if is_random else _InTorch
    return replace(node, kernel=kernel, params=_Call(str(call.target), arguments), unsupported=None)
