"""Have torch.export trace a copy of a module along the path that an example takes."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import torch
import torch._functorch.config
import torch.fx.experimental._config
from torch.utils import _pytree as pytree

from luci_interp.core import UnsupportedError, Value
from luci_interp.loaders.torch.assumptions import Axis
from luci_interp.loaders.torch.calls import Call
from luci_interp.loaders.torch.quiet import in_one_line, quietly
from luci_interp.loaders.torch.reader import decomposed
from luci_interp.loaders.torch.running import as_reference, copy_of

# Older releases follow a branch on values without leaving a check of it in the graph.
_CHECKS_BRANCHES = torch.__version__ >= "2.13"


def export(
    module: torch.nn.Module, call: Call, example: Sequence[Value], axes: Sequence[Axis]
) -> tuple[Any, Any]:
    """The program, and the same in our operators.

    If need be, it fixes the branches on values that the example takes, and then its sizes too.
    """
    attempts = ((tuple(axes), False), (tuple(axes), _CHECKS_BRANCHES), ((), _CHECKS_BRANCHES))
    for opened, follows_values in dict.fromkeys(attempts):
        try:
            program = _export(module, call, example, opened, follows_values)
            return program, decomposed(program)
        # It runs the user's code.
        except Exception as error:
            cause = in_one_line(error)
    raise UnsupportedError(f"torch.export cannot trace it: {cause}")


def _export(
    module: torch.nn.Module,
    call: Call,
    example: Sequence[Value],
    axes: Sequence[Axis],
    follows_values: bool,
) -> torch.export.ExportedProgram:
    leaves, shapes = call.leaves(example), torch.export.ShapesCollection()
    for at in {at for at, _ in axes}:
        own = {axis: torch.export.Dim.AUTO for each, axis in axes if each == at}
        shapes[leaves[call.fed[at]]] = own
    args, kwargs = pytree.tree_unflatten(leaves, call.structure)
    traced = copy_of(module, shares_parameters=True)
    traced.register_forward_hook(_without_objects)
    if follows_values:
        _supply_parameters(traced)
    with (
        quietly(),
        as_reference(0),
        # Or an axis of size 1 would stay 1.
        torch.fx.experimental._config.patch(backed_size_oblivious=True),
        torch._functorch.config.patch(fake_tensor_propagate_real_tensors=follows_values),
    ):
        program = torch.export.export(
            traced, args, kwargs, dynamic_shapes=shapes if axes else None, strict=False
        )
        _restore_buffers(program, module)
    return program


def _without_objects(_module: object, _arguments: object, results: Any) -> Any:
    """torch.export refuses a result that it cannot take apart, such as transformers' caches."""
    plain = (torch.Tensor, torch.SymInt, torch.SymFloat, torch.SymBool, int, float, type(None))
    return pytree.tree_map(lambda leaf: leaf if isinstance(leaf, plain) else 0, results)


def _supply_parameters(module: torch.nn.Module) -> None:
    """Tracing that follows real values leaves those of parameters uninitialized."""
    named = module.named_parameters(remove_duplicate=False)
    values = {name: each.detach().clone() for name, each in named}

    def supply(traced: torch.nn.Module, _arguments: object) -> None:
        for name, stand_in in traced.named_parameters(remove_duplicate=False):
            stand_in.real_tensor = values[name]

    module.register_forward_pre_hook(supply)


def _restore_buffers(program: torch.export.ExportedProgram, module: torch.nn.Module) -> None:
    """Tracing that follows real values has changed them as a call would."""
    stored = {**program.state_dict, **program.constants}
    for name, buffer in module.named_buffers():
        if name in stored and stored[name].shape == buffer.shape:
            stored[name].copy_(buffer)
