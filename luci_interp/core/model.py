"""The immutable description of a model, shared by interpreters and sent to workers."""

from __future__ import annotations

import hashlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from luci_interp.core.graph import Graph, Node, TensorInfo


@dataclass(frozen=True)
class Signature:
    """An entry point of a circle or TFLite model, with its own names for the graph's tensors."""

    key: str
    graph: int
    inputs: Mapping[str, int]
    outputs: Mapping[str, int]


@dataclass(frozen=True, eq=False)
class Model:
    format: str
    graphs: tuple[Graph, ...] = field(repr=False)
    # The file, or the bytes, that it was read from. Of an object in memory, its fingerprint.
    origin: Path | bytes = field(repr=False)
    # Position of the graph that runs.
    entry: int = 0
    signatures: tuple[Signature, ...] = ()
    warnings: tuple[str, ...] = ()
    # The name of the profile that its format's own interpreter follows.
    arithmetic: str = "tflite"
    # What its format's own runtime runs, where that is an object in memory and not the file.
    native: Any = field(default=None, repr=False)
    # What to call it, if it is no file.
    label: str | None = None

    @property
    def name(self) -> str:
        return str(self.origin) if self.is_file else f"<{self.label or f'{self.format} model'}>"

    @property
    def is_file(self) -> bool:
        """Whether it is a file of the user's, and not an object or a temporary copy of one."""
        return isinstance(self.origin, Path) and self.label is None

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
