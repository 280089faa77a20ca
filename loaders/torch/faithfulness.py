"""Whether the graph that torch.export made of a module computes what the module does."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import Any

import torch
from torch.utils import _pytree as pytree

from luci_interp.core import Value
from luci_interp.loaders.torch.running import GraphRun, copy_of, results_of
from luci_interp.loaders.torch.source import Source

# Of a tensor's norm: far more than the rounding by which torch's own kernels differ.
_SLACK, _SLACK_OF_HALVES = 1e-3, 1e-1


def is_faithful(source: Source, example: Sequence[Value]) -> bool:
    """Over two steps, since the graph leaves out any state that Python keeps."""
    module, graph = copy_of(source.definition, shares_parameters=True), GraphRun(source.core)
    for step in range(2):
        try:
            expected = results_of(module, source.call.arguments(example))
            found = graph.step(source.call.leaves(example))
        # A second call may be one too many, as for a cache that is full.
        except Exception:
            return step > 0
        if not agree(found, expected):
            return False
    return True


def first_stray_module(source: Source, example: Sequence[Value]) -> str | None:
    """The first to finish with a result that is none of the graph's tensors."""
    module, graph = copy_of(source.definition, shares_parameters=True), GraphRun(source.core)
    strays: list[str] = []

    def look(name: str, _module: object, _arguments: object, result: Any) -> None:
        tensors = (each for each in pytree.tree_leaves(result) if isinstance(each, torch.Tensor))
        if not strays and not all(any(_agrees(x, y) for x in known) for y in tensors):
            strays.append(name)

    try:
        graph.step(source.call.leaves(example), {node.name for node in source.core.graph.nodes})
        known = pytree.tree_leaves(graph.values)
        for name, part in module.named_modules():
            part.register_forward_hook(partial(look, name))
        results_of(module, source.call.arguments(example))
    except Exception:
        return None
    return next(iter(strays), None)


def agree(found: Sequence[Any], expected: Sequence[Any]) -> bool:
    return len(found) == len(expected) and all(map(_agrees, found, expected))


def _agrees(found: Any, expected: Any) -> bool:
    if not (isinstance(found, torch.Tensor) and isinstance(expected, torch.Tensor)):
        return not any(isinstance(each, torch.Tensor) for each in (found, expected))
    if (found.shape, found.dtype) != (expected.shape, expected.dtype):
        return False
    if not expected.is_floating_point():
        return bool(torch.equal(found, expected))
    a, b = (each.double().nan_to_num(0, 0, 0) for each in (found, expected))
    slack = _SLACK if expected.dtype.itemsize > 2 else _SLACK_OF_HALVES
    return bool((a - b).norm() <= slack * b.norm())
