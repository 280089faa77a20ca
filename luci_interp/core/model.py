"""The immutable description of a model, shared by interpreters and sent to workers."""

from __future__ import annotations

import hashlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

from luci_interp.core.kernel import Kernel
from luci_interp.core.schedule import Schedule, plan
from luci_interp.core.tensor_type import Array, Shape, TensorType

Format = Literal["onnx", "circle", "tflite"]


@dataclass(frozen=True, eq=False)
class TensorInfo:
    """What the file says of one tensor. Names may repeat, so graphs refer to it by position."""

    name: str
    # None if the file does not say, or if this is not a plain tensor.
    type: TensorType | None = None
    constant: Array | None = field(default=None, repr=False)
    # Recurrent state, which its reader overwrites.
    is_variable: bool = False
    # Circle stores a sample size even for an axis that is open.
    stored_shape: Shape | None = None
    # How a sequence, map or optional is declared, such as "sequence of float32[?]".
    container: str | None = None
    # The least and greatest value seen in calibration, if a circle or TFLite file records them.
    recorded_range: tuple[float, float] | None = None


@dataclass(frozen=True, eq=False)
class Node:
    index: int
    # The path of its graph: empty for the main graph.
    path: str
    operator: str
    name: str
    # Positions in the graph's tensors, in the file's order. None is an omitted one.
    inputs: tuple[int | None, ...]
    outputs: tuple[int | None, ...]
    # The inputs as the kernel takes them: reordered, or with attributes turned into constants.
    operands: tuple[int | None, ...]
    kernel: type[Kernel[Any]] | None = None
    params: Any = None
    # Why there is no kernel.
    unsupported: str | None = None

    @cached_property
    def reads(self) -> tuple[int, ...]:
        """Each tensor that the node reads, once."""
        return tuple(dict.fromkeys(i for i in (*self.inputs, *self.operands) if i is not None))

    @cached_property
    def writes(self) -> tuple[int, ...]:
        return tuple(i for i in self.outputs if i is not None)

    def __str__(self) -> str:
        label = f"operator {self.index} {self.operator}"
        return f"{label} in {self.path}" if self.path else label


@dataclass(frozen=True, eq=False)
class Graph:
    path: str
    tensors: tuple[TensorInfo, ...] = field(repr=False)
    nodes: tuple[Node, ...] = field(repr=False)
    inputs: tuple[int, ...]
    outputs: tuple[int, ...]
    # A function's body, whose nodes are not steps of their own for the user.
    is_inlined: bool = False
    schedule: Schedule = field(init=False, repr=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "schedule", plan(self))

    @cached_property
    def producers(self) -> Mapping[int, Node]:
        return {tensor: node for node in self.nodes for tensor in node.writes}

    @cached_property
    def readers(self) -> Mapping[int, list[Node]]:
        readers: dict[int, list[Node]] = {tensor: [] for tensor in range(len(self.tensors))}
        for node in self.nodes:
            for tensor in node.reads:
                readers[tensor].append(node)
        return readers


@dataclass(frozen=True)
class Signature:
    """An entry point of a circle or TFLite model, with its own names for the graph's tensors."""

    key: str
    graph: int
    inputs: Mapping[str, int]
    outputs: Mapping[str, int]


@dataclass(frozen=True, eq=False)
class Model:
    format: Format
    graphs: tuple[Graph, ...] = field(repr=False)
    # The file, or the bytes, that it was read from.
    origin: Path | bytes = field(repr=False)
    # Position of the graph that runs.
    entry: int = 0
    signatures: tuple[Signature, ...] = ()
    warnings: tuple[str, ...] = ()

    @property
    def name(self) -> str:
        return str(self.origin) if isinstance(self.origin, Path) else f"<{self.format} model>"

    @property
    def graph(self) -> Graph:
        return self.graphs[self.entry]

    @property
    def inputs(self) -> list[TensorInfo]:
        return [self.graph.tensors[i] for i in self.graph.inputs]

    @property
    def outputs(self) -> list[TensorInfo]:
        return [self.graph.tensors[i] for i in self.graph.outputs]

    @property
    def nodes(self) -> tuple[Node, ...]:
        """The nodes of the graph that runs."""
        return self.graph.nodes

    def all_nodes(self) -> Iterator[Node]:
        """The nodes of the file, subgraphs included."""
        return (node for graph in self.graphs if not graph.is_inlined for node in graph.nodes)

    @property
    def unsupported(self) -> list[Node]:
        return [node for node in self.all_nodes() if node.kernel is None]

    def names_of(self, tensor: int) -> list[str]:
        """An input's or output's own name, then those that signatures give it."""
        return [self.graph.tensors[tensor].name] + [
            name
            for signature in self.signatures
            if signature.graph == self.entry
            for name, index in (*signature.inputs.items(), *signature.outputs.items())
            if index == tensor
        ]

    @cached_property
    def sha256(self) -> str:
        if isinstance(self.origin, bytes):
            return hashlib.sha256(self.origin).hexdigest()
        with self.origin.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
