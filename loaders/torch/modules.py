"""Read a module, by exporting a copy of it on an example."""

from __future__ import annotations

import inspect
import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import torch
from torch.utils import _pytree as pytree

from luci_interp.core import (
    Array,
    DataType,
    InputError,
    Model,
    TensorInfo,
    TensorType,
    Trait,
    UnsupportedError,
    Value,
)
from luci_interp.core.feeds import as_array
from luci_interp.core.graph import Origin
from luci_interp.core.tensor_type import OpenShape
from luci_interp.loaders.torch import PT2, TRAINING_MODE
from luci_interp.loaders.torch.assumptions import Axis, OpenAxes, departure, size_assumptions
from luci_interp.loaders.torch.calls import Call, arguments_of, listed_samples, output_names
from luci_interp.loaders.torch.exporting import export
from luci_interp.loaders.torch.faithfulness import agree, first_stray_module, is_faithful
from luci_interp.loaders.torch.quiet import in_one_line
from luci_interp.loaders.torch.reader import ProgramReader, fingerprint
from luci_interp.loaders.torch.running import as_reference, copy_of, results_of
from luci_interp.loaders.torch.source import Source
from luci_interp.loaders.torch.tensors import element_type, to_torch, type_of
from luci_interp.loaders.translation import GraphDraft, KernelSpec


def read_module(module: torch.nn.Module, inputs: Any) -> Model:
    reader = ModuleReader(module, inputs)
    return reader.read(reader.example, reader.varying_axes)


class ModuleReader:
    def __init__(self, module: torch.nn.Module, inputs: Any) -> None:
        self._label = type(module).__name__
        samples = listed_samples(inputs)
        if not samples:
            raise self._refusal("a module needs example inputs in memory, such as inputs=[[x]]")
        try:
            self._module = copy_of(module).cpu()
        except Exception as error:
            raise self._refusal(f"it cannot be copied: {in_one_line(error)}") from error
        self._call = self._call_of(samples[0])
        flat = [self._call.flatten(each) for each in samples]
        self.example = [self._as_input(each) for each in flat[0]]
        # One that does not nest as the example does is refused when it is read.
        self._samples = [
            each for each in flat if isinstance(each, list) and len(each) == len(self.example)
        ]
        shapes = [[tuple(np.shape(x)) for x in each] for each in self._samples]
        self.varying_axes: OpenAxes = {
            (at, axis): None
            for other in shapes
            for at, (ours, theirs) in enumerate(zip(shapes[0], other))
            for axis, (a, b) in enumerate(zip(ours, theirs))
            if a != b
        }
        self._origin = fingerprint(repr(self._module), self._module.state_dict().values())
        self._warnings = (TRAINING_MODE,) if _is_training(module) else ()

    def read(self, example: Sequence[Value], open_axes: OpenAxes) -> Model:
        """Where torch.export fails, or changes the results, the module is one opaque operator."""
        axes = sorted(open_axes)
        try:
            program, core = export(self._module, self._call, example, axes)
            model = ProgramReader(core).read(self._module, keeps_ranges=False)
        except UnsupportedError as error:
            return self.outline(example, open_axes, error.cause)
        is_random = any(node.has(Trait.RANDOM) for node in model.all_nodes())
        if not (is_random or is_faithful(model.native, example)):
            stray = first_stray_module(model.native, example)
            where = f", from '{stray}' on" if stray else ""
            reason = f"the graph from torch.export gives other results than the module{where}"
            return self.outline(example, open_axes, reason, Origin(stray))
        model.native.assumptions = list(size_assumptions(program, model, axes))
        model.native.holds_for_samples = not any(
            departure(model, list(map(self._as_input, each))) is not None for each in self._samples
        )
        return self._finished(model, example, open_axes)

    def outline(
        self,
        example: Sequence[Value],
        open_axes: OpenAxes,
        reason: str = "",
        origin: Origin | None = None,
    ) -> Model:
        """Its inputs and outputs, with one operator between them that only torch can run."""

        def refuse() -> KernelSpec:
            raise UnsupportedError(reason)

        module, draft = copy_of(self._module, shares_parameters=True), GraphDraft("")
        args, kwargs = self._call.arguments(example)
        try:
            with as_reference(0):
                leaves, structure = pytree.tree_flatten(module(*args, **kwargs))
        except Exception as error:
            raise self._refusal(f"it cannot run on the example: {in_one_line(error)}") from error
        kept = [at for at, leaf in enumerate(leaves) if isinstance(leaf, torch.Tensor)]
        first = [leaves[at].clone() for at in kept]
        inputs = [
            draft.add_tensor(TensorInfo(name, type_of(to_torch(np.asarray(value)))))
            for name, value in zip(self._call.input_names, example)
        ]
        outputs = [
            draft.add_tensor(
                TensorInfo(name, TensorType(element_type(y.dtype), _shape(y, open_axes)))
            )
            for name, y in zip(output_names(structure, kept), first)
        ]
        is_stateful = reason and not self._repeats(module, example, kept, first)
        state = [_state_in(draft)] if is_stateful else []
        draft.add_node("module", self._label, [*inputs, *state], outputs, refuse, origin)
        source = Source(self._module, self._call, kept)
        model = Model(PT2.name, (draft.finish(inputs, outputs),), b"", native=source)
        return self._finished(model, example, open_axes)

    def _repeats(
        self, module: torch.nn.Module, example: Sequence[Value], kept: list[int], first: list[Any]
    ) -> bool:
        """Whether a second call gives the same results."""
        try:
            second = results_of(module, self._call.arguments(example))
            return agree([second[at] for at in kept], first)
        except Exception:
            return False

    def _finished(self, model: Model, example: Sequence[Value], axes: OpenAxes) -> Model:
        tensors = list(model.graph.tensors)
        for tensor, value, shape in zip(model.graph.inputs, example, _opened(model, axes)):
            info = tensors[tensor]
            declared = info.type and replace(info.type, shape=shape)
            tensors[tensor] = replace(info, type=declared, stored_shape=np.asarray(value).shape)
        graphs = (replace(model.graph, tensors=tuple(tensors)), *model.graphs[1:])
        return replace(
            model, graphs=graphs, origin=self._origin, warnings=self._warnings, label=self._label
        )

    def _call_of(self, sample: Any) -> Call:
        args, kwargs = arguments_of(sample)
        try:
            signature = inspect.signature(self._module.forward)
        # TorchScript's methods have none.
        except ValueError:
            signature = inspect.signature(lambda *args, **kwargs: None)
        try:
            bound = signature.bind(*args, **kwargs).arguments
        except TypeError as error:
            raise self._refusal(
                f"the example does not suit forward ({error}): inputs is a list of samples, "
                "each a list or a dict of arguments, such as [[x, mask]]"
            ) from None
        order = [*bound, *kwargs]
        kwargs = {name: kwargs[name] for name in sorted(kwargs, key=order.index)}
        leaves, structure = pytree.tree_flatten((args, kwargs))
        constants = {
            at: leaf
            for at, leaf in enumerate(leaves)
            if not isinstance(leaf, np.ndarray | torch.Tensor)
        }
        names = list(_positional_names(signature, len(args)))[: len(args)]
        return Call([*names, *kwargs], structure, constants)

    def _as_input(self, value: Any) -> Array:
        """NumPy's floats are float64 unless somebody has thought of it."""
        array = as_array(value)
        if isinstance(value, np.ndarray) and array.dtype == np.float64:
            floats = (each.dtype for each in self._module.parameters() if each.is_floating_point())
            return array.astype(element_type(next(floats, torch.float32)).numpy)
        return array

    def _refusal(self, cause: str) -> InputError:
        return InputError(f"<{self._label}>: {cause}")


def _opened(model: Model, axes: OpenAxes) -> list[OpenShape]:
    """The inputs' shapes. The module takes other sizes even where its graph has fixed them.

    Axes share a name if torch has found them equal, or if they were given one.
    """
    sizes = {
        (at, axis): f"size{size}_{axis}" if (at, axis) in axes and isinstance(size, int) else size
        for at, info in enumerate(model.inputs)
        for axis, size in enumerate((info.type and info.type.shape) or ())
    }
    firsts: dict[str, Axis] = {}
    for axis, name in axes.items():
        if name and (own := str(sizes[axis])).isidentifier():
            rename = partial(re.sub, rf"\b{own}\b", str(sizes[firsts.setdefault(name, axis)]))
            sizes = {
                k: rename(size) if isinstance(size, str) else size for k, size in sizes.items()
            }
    return [
        tuple(size for (each, _), size in sizes.items() if each == at)
        for at in range(len(model.inputs))
    ]


def _positional_names(signature: inspect.Signature, count: int) -> Iterator[str]:
    for name, parameter in signature.parameters.items():
        is_many = parameter.kind is parameter.VAR_POSITIONAL
        yield from (f"{name}_{at}" for at in range(count)) if is_many else [name]


def _is_training(module: torch.nn.Module) -> bool:
    """A module made from a graph has its mode built in, and may refuse to change it."""
    return not isinstance(module, torch.fx.GraphModule) and any(
        part.training for part in module.modules()
    )


def _shape(tensor: torch.Tensor, open_axes: Collection[Axis]) -> tuple[int | None, ...]:
    return tuple(None if open_axes else size for size in tensor.shape)


def _state_in(draft: GraphDraft) -> int:
    """Stands for whatever the module keeps between calls."""
    return draft.add_tensor(TensorInfo("state", TensorType(DataType.BOOL, ()), is_variable=True))
