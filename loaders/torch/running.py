"""Have torch run a source, on copies, so that nothing of the caller's changes."""

from __future__ import annotations

import copy
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import torch
from torch.export.graph_signature import InputKind, OutputKind
from torch.utils import _pytree as pytree

from luci_interp.loaders.torch.calls import Arguments
from luci_interp.loaders.torch.quiet import quietly


def copy_of(module: torch.nn.Module, shares_parameters: bool = False) -> torch.nn.Module:
    # deepcopy refuses a tensor that was computed from a parameter, as weight_norm keeps.
    held = (
        value
        for part in module.modules()
        for value in (*vars(part).values(), *part._buffers.values())
    )
    tensors = (each for each in held if isinstance(each, torch.Tensor))
    known = {id(each): each.detach().clone() for each in tensors if not each.is_leaf}
    if shares_parameters:
        known |= {id(each): each for each in module.parameters()}
    with quietly():
        return copy.deepcopy(module, known)


@contextmanager
def as_reference(seed: int) -> Iterator[None]:
    """With torch's plain kernels, no gradients, and random numbers apart from the caller's."""
    onednn, attention = torch.backends.mkldnn, torch.backends.mha
    had_onednn, had_fast_path = onednn.enabled, attention.get_fastpath_enabled()
    try:
        # oneDNN gets some dilated 16-bit convolutions wrong, and nn.TransformerEncoder's fast path
        # gives zeros at padded positions.
        onednn.enabled = False
        attention.set_fastpath_enabled(False)
        with torch.no_grad(), torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(seed)
            yield
    finally:
        onednn.enabled = had_onednn
        attention.set_fastpath_enabled(had_fast_path)


def results_of(module: torch.nn.Module, arguments: Arguments, seed: int = 0) -> list[Any]:
    """The leaves of one call's result. They are copies, as the next call may write to them."""
    with as_reference(seed):
        leaves = pytree.tree_leaves(module(*arguments[0], **arguments[1]))
    return [each.clone() if isinstance(each, torch.Tensor) else each for each in leaves]


def stored_tensors(program: torch.export.ExportedProgram) -> dict[str, Any]:
    """The parameters, buffers and constants, by their placeholders' names."""
    stored = {**program.state_dict, **program.constants}
    specs = program.graph_signature.input_specs
    return {spec.arg.name: stored[spec.target] for spec in specs if spec.target in stored}


def updates_of(program: torch.export.ExportedProgram) -> dict[int, str]:
    """For each result that is a stored tensor's next value, that tensor's placeholder."""
    signature = program.graph_signature
    names = {spec.target: spec.arg.name for spec in signature.input_specs if spec.target}
    return {
        at: names[spec.target]
        for at, spec in enumerate(signature.output_specs)
        if spec.kind is not OutputKind.USER_INPUT_MUTATION and spec.target in names
    }


def user_results(program: torch.export.ExportedProgram, results: Sequence[Any]) -> list[Any]:
    specs = program.graph_signature.output_specs
    return [each for each, spec in zip(results, specs) if spec.kind is OutputKind.USER_OUTPUT]


class GraphRun:
    """A functional program, node by node. It carries the buffers from one step to the next."""

    def __init__(self, program: torch.export.ExportedProgram) -> None:
        self._program, self._stored = program, stored_tensors(program)
        # The last node that a step began, and the values of those that it was asked to keep.
        self.node: torch.fx.Node | None = None
        self.values: dict[str, Any] = {}

    def step(self, leaves: Sequence[Any], kept: Collection[str] = (), seed: int = 0) -> list[Any]:
        program, given = self._program, iter(leaves)
        arguments = [
            next(given) if spec.kind is InputKind.USER_INPUT else self._stored.get(spec.arg.name)
            for spec in program.graph_signature.input_specs
        ]
        interpreter = torch.fx.Interpreter(program.graph_module)
        interpreter.extra_traceback = False
        run_node: Callable[[torch.fx.Node], Any] = interpreter.run_node

        def watch(node: torch.fx.Node) -> Any:
            self.node = node
            value = run_node(node)
            if node.name in kept:
                self.values[node.name] = value
            return value

        interpreter.run_node, self.values = watch, {}
        with as_reference(seed):
            results = interpreter.run(*arguments, enable_io_processing=False)
        self._stored |= {name: results[at] for at, name in updates_of(program).items()}
        return user_results(program, results)
