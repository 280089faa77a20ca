"""Between a module's nested arguments and results, and a model's flat inputs and outputs."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch.utils import _pytree as pytree

from luci_interp.core import InputError, Value
from luci_interp.loaders.torch.tensors import to_torch

Arguments = tuple[tuple[Any, ...], dict[str, Any]]


def listed_samples(inputs: Any) -> Sequence[Any] | None:
    """None unless they are samples in memory."""
    if isinstance(inputs, Mapping | np.ndarray | torch.Tensor):
        inputs = [inputs]
    if not isinstance(inputs, list | tuple):
        return None
    leaves = [pytree.tree_leaves(dict(s) if isinstance(s, Mapping) else s) for s in inputs]
    has_arrays = any(isinstance(x, np.ndarray | torch.Tensor) for each in leaves for x in each)
    return inputs if has_arrays else None


def arguments_of(sample: Any) -> Arguments:
    """A sample lists the arguments, or names them, or is torch's pair of the two, or is the one."""
    if isinstance(sample, Mapping):
        return (), dict(sample)
    if type(sample) not in (list, tuple):
        return (sample,), {}
    if type(sample) is tuple and [type(part) for part in sample] == [tuple, dict]:
        return sample[0], sample[1]
    return tuple(sample), {}


@dataclass(frozen=True)
class Call:
    """How the arguments nest, and which of their leaves are the model's inputs."""

    # Of the positional arguments, and then of those by keyword.
    names: Sequence[str]
    structure: pytree.TreeSpec
    # By leaf: the values that are built into the graph, such as flags and None.
    constants: Mapping[int, Any]
    # The leaves that are inputs, and yet plain numbers.
    numbers: frozenset[int] = frozenset()

    @property
    def fed(self) -> list[int]:
        return [at for at in range(self.structure.num_leaves) if at not in self.constants]

    @property
    def input_names(self) -> list[str]:
        args, kwargs = pytree.tree_unflatten(range(self.structure.num_leaves), self.structure)
        names = {
            leaf: "_".join([name, *map(_key_text, path)])
            for name, value in zip(self.names, (*args, *kwargs.values()))
            for path, leaf in pytree.tree_leaves_with_path(value)
        }
        return [names[leaf] for leaf in self.fed]

    def leaves(self, inputs: Sequence[Value]) -> list[Any]:
        given = {at: to_torch(np.asarray(value)) for at, value in zip(self.fed, inputs)}
        given |= {at: given[at].item() for at in self.numbers} | dict(self.constants)
        return [given[at] for at in sorted(given)]

    def arguments(self, inputs: Sequence[Value]) -> Arguments:
        args, kwargs = pytree.tree_unflatten(self.leaves(inputs), self.structure)
        return args, kwargs

    def flat_samples(self, inputs: Any) -> Any:
        """Paths stay as they are."""
        samples = listed_samples(inputs)
        return inputs if samples is None else list(map(self.flatten, samples))

    def flatten(self, sample: Any) -> Any:
        """Its inputs in order. One that does not nest as the arguments do may be flat already."""
        args, kwargs = arguments_of(sample)
        given = dict(zip(self.names, args)) | kwargs
        if len(args) > len(self.names) or given.keys() != set(self.names):
            return sample
        count = self.structure.child(0).num_children
        values = [given[name] for name in self.names]
        try:
            leaves = self.structure.flatten_up_to(
                (tuple(values[:count]), dict(zip(self.names[count:], values[count:])))
            )
        except ValueError as error:
            raise InputError(f"a sample does not nest as the example does: {error}") from None
        for at, constant in self.constants.items():
            if isinstance(leaves[at], np.ndarray | torch.Tensor) or leaves[at] != constant:
                raise InputError(
                    f"an argument that is no tensor is built into the graph as {constant!r}, "
                    "so every sample must give that"
                )
        return [leaves[at] for at in self.fed]


def output_names(structure: pytree.TreeSpec, kept: Sequence[int]) -> list[str]:
    """By their keys, if they lie in a dict, and else by their numbers.

    torch's own names are left alone: another export may give the same ones to other results.
    """
    results = pytree.tree_unflatten(range(structure.num_leaves), structure)
    paths = {leaf: path for path, leaf in pytree.tree_leaves_with_path(results)}
    return [
        "_".join(map(_key_text, paths[leaf]))
        if paths.get(leaf) and not isinstance(paths[leaf][0], pytree.SequenceKey)
        else f"output.{number}"
        for number, leaf in enumerate(kept)
    ]


def _key_text(key: Any) -> str:
    return str(
        next((getattr(key, name) for name in ("idx", "key", "name") if hasattr(key, name)), key)
    )
