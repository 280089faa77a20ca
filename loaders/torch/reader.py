"""Read an exported program, from a .pt2 file or from memory."""

from __future__ import annotations

import hashlib
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch
from torch.export.graph_signature import ConstantArgument, InputKind, TensorArgument

from luci_interp.core import (
    Array,
    DataType,
    Graph,
    Model,
    ModelError,
    TensorInfo,
    TensorType,
    UnsupportedError,
)
from luci_interp.core.context import Limits
from luci_interp.core.feeds import as_array
from luci_interp.kernels.control import resources
from luci_interp.kernels.control.assumption import Assume, AssumeParams
from luci_interp.kernels.elementwise.logic import GreaterOrEqual, LessOrEqual
from luci_interp.loaders.torch import PT2, TRAINING_MODE
from luci_interp.loaders.torch.calls import Call, output_names
from luci_interp.loaders.torch.graph import GraphReader
from luci_interp.loaders.torch.node import AtenNode, Held, KernelClass
from luci_interp.loaders.torch.quiet import in_one_line, quietly
from luci_interp.loaders.torch.registry import name_of, table
from luci_interp.loaders.torch.running import stored_tensors, updates_of, user_results
from luci_interp.loaders.torch.saving import load_program
from luci_interp.loaders.torch.source import Source
from luci_interp.loaders.torch.tensors import type_of
from luci_interp.loaders.translation import KernelSpec


def read_pt2(content: memoryview, origin: Path | bytes, limits: Limits | None) -> Model:
    try:
        program = load_program(content)
    # Unpickling may raise anything.
    except Exception as error:
        cause = in_one_line(error.__cause__ or error)
        raise ModelError(f"torch {torch.__version__} cannot read it: {cause}") from error
    return read_program(program, origin)


def read_program(
    program: torch.export.ExportedProgram, origin: Path | bytes | None = None
) -> Model:
    try:
        core = decomposed(program)
    except Exception as error:
        raise UnsupportedError(f"torch cannot decompose it: {in_one_line(error)}") from error
    model = ProgramReader(core).read(program, keeps_ranges=True)
    warnings = (TRAINING_MODE,) if _was_training(program) else ()
    stored = stored_tensors(core).values()
    return replace(
        model,
        origin=origin or fingerprint(core.graph_module.code, stored),
        warnings=warnings,
        label=None if isinstance(origin, Path) else "exported program",
    )


def decomposed(program: torch.export.ExportedProgram) -> torch.export.ExportedProgram:
    """Without writes in place, and with torch's own definition of each operator that we lack."""
    with quietly():
        rules = torch.export.default_decompositions()
        for operator in [each for each in rules if name_of(each) in table()]:
            del rules[operator]
        return program.run_decompositions(rules)


def fingerprint(text: str, tensors: Iterable[Any]) -> bytes:
    digest = hashlib.sha256(text.encode())
    for tensor in tensors:
        digest.update(as_array(tensor).tobytes() if isinstance(tensor, torch.Tensor) else b"")
    return digest.digest()


def _was_training(program: torch.export.ExportedProgram) -> bool:
    """Only dropout and batch normalization show it."""
    return any(
        value is True and argument.name in ("train", "training")
        for node in program.graph.nodes
        if hasattr(node.target, "_schema")
        and name_of(node.target) != "aten._native_batch_norm_legit.no_stats"
        for argument, value in zip(node.target._schema.arguments, node.args)
    )


class ProgramReader:
    def __init__(self, core: torch.export.ExportedProgram) -> None:
        self._core = core
        self._graphs: list[Graph | None] = []
        self._reader = GraphReader(core.graph_module, self._graphs)
        self._draft = self._reader.draft
        self._placeholders = {node.name: node for node in core.graph.find_nodes(op="placeholder")}

    def read(self, definition: Any, keeps_ranges: bool) -> Model:
        """`definition` is what torch runs for the outputs. The model has no origin yet."""
        core, reader = self._core, self._reader
        call, inputs = self._read_inputs()
        if keeps_ranges:
            self._assume_ranges(inputs)
        handles = self._read_stored()
        results = reader.read_nodes()
        for at, name in updates_of(core).items():
            self._store(name, handles[name], results[at])
        values = user_results(core, results)
        kept = [at for at, value in enumerate(values) if isinstance(value, Held)]
        outputs: list[int] = []
        for at, name in zip(kept, output_names(core.call_spec.out_spec, kept)):
            outputs.append(reader.as_output(values[at], name, outputs))
        reader.finish([each.index for each in inputs], outputs)
        graphs = tuple(graph for graph in self._graphs if graph)
        return Model(
            PT2.name, graphs, b"", native=Source(definition, call, kept, core, reader.places)
        )

    def _read_inputs(self) -> tuple[Call, list[Held]]:
        core = self._core
        specs = core.graph_signature.input_specs
        leaves = [spec.arg for spec in specs if spec.kind is InputKind.USER_INPUT]
        constants = {at: x.value for at, x in enumerate(leaves) if isinstance(x, ConstantArgument)}
        numbers = {at for at, x in enumerate(leaves) if not isinstance(x, TensorArgument)}
        structure = core.call_spec.in_spec
        count, keywords = structure.child(0).num_children, structure.child(1).context
        positional = core.module_call_graph[0].signature.forward_arg_names or ()
        names = [*positional[:count], *(f"args_{at}" for at in range(len(positional), count))]
        call = Call([*names, *keywords], structure, constants, frozenset(numbers - set(constants)))
        inputs = []
        for at, value in constants.items():
            self._reader.values[self._placeholders[leaves[at].name]] = value
        for at, name in zip(call.fed, call.input_names):
            node = self._placeholders[leaves[at].name]
            traced = node.meta["val"]
            info = TensorInfo(name, type_of(traced), stored_shape=_example_shape(traced))
            self._reader.values[node] = self._reader.add_tensor(info, traced)
            inputs.append(self._reader.values[node])
        return call, inputs

    def _assume_ranges(self, inputs: Iterable[Held]) -> None:
        """Outside them, the program may have taken another branch."""
        ranges = {str(symbol): each for symbol, each in self._core.range_constraints.items()}
        for x in inputs:
            name = self._draft.tensors[x.index].name
            site = AtenNode(self._draft, "range", f"range of {name}", None)
            for axis, symbol in enumerate(x.shape):
                allowed = ranges.pop(symbol, None) if isinstance(symbol, str) else None
                for kernel, words, bound in _bounds(allowed) if allowed else ():
                    operands = (site.typed(n, DataType.INT64) for n in (site.size(x, axis), bound))
                    holds = site.emit(kernel, *operands, to=DataType.BOOL)
                    complaint = f"it was exported for {words} {bound} on axis {axis} of '{name}'"
                    site.emit_all(Assume, [holds], AssumeParams(complaint), [])

    def _read_stored(self) -> Mapping[str, int]:
        """The handle of each that the program changes."""
        changed, handles = set(updates_of(self._core).values()), {}
        stored, arrays = stored_tensors(self._core), dict[int, Array]()
        for spec in self._core.graph_signature.input_specs:
            if spec.kind is InputKind.USER_INPUT:
                continue
            node, tensor = self._placeholders[spec.arg.name], stored.get(spec.arg.name)
            # Objects and tokens serve only operators that we do not map.
            value = None
            if isinstance(tensor, torch.Tensor):
                if id(tensor) not in arrays:
                    arrays[id(tensor)] = as_array(tensor)
                info = TensorInfo(spec.target, type_of(tensor), arrays[id(tensor)])
                value = self._reader.add_tensor(info, node.meta["val"])
            if value and node.name in changed:
                handles[node.name], value = self._read_buffer(spec.target, value)
                self._reader.places[value.index] = node.name, 0
            self._reader.values[node] = value
        return handles

    def _read_buffer(self, name: str, initial: Held) -> tuple[int, Held]:
        draft = self._draft
        handle = draft.add_tensor(TensorInfo(f"handle of {name}"))
        spec = KernelSpec(resources.VarHandle, resources.VarHandleParams(name))
        draft.add_node("buffer", name, [], [handle], lambda: spec)
        declared = TensorType(initial.type, initial.shape)
        info = TensorInfo(f"current {name}", declared, stored_shape=_example_shape(initial.traced))
        value = self._reader.add_tensor(info, initial.traced)
        read = KernelSpec(resources.ReadBuffer)
        draft.add_node("read buffer", name, [handle, initial.index], [value.index], lambda: read)
        return handle, value

    def _store(self, placeholder: str, handle: int, value: Held) -> None:
        name = self._draft.tensors[handle].name.removeprefix("handle of ")
        current = self._reader.values[self._placeholders[placeholder]]
        origin = next((n.origin for n in self._draft.nodes if value.index in n.outputs), None)
        kept = AtenNode(self._draft, "write buffer", name, origin).cast(value, current.type)
        write = KernelSpec(resources.AssignVariable)
        self._draft.add_node("write buffer", name, [handle, kept.index], [], lambda: write, origin)


def _bounds(allowed: Any) -> Iterator[tuple[KernelClass, str, int]]:
    # torch writes 2 for an axis that may have any size.
    if allowed.lower > 2:
        yield GreaterOrEqual, "at least", int(allowed.lower)
    if allowed.upper.is_Integer:
        yield LessOrEqual, "at most", int(allowed.upper)


def _example_shape(traced: Any) -> tuple[int, ...] | None:
    sizes = [s if isinstance(s, int) else s.node.hint for s in getattr(traced, "shape", ())]
    return None if None in sizes else tuple(map(int, sizes))
