"""What belongs to one interpreter, and so is shared by its kernels."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from typing import Any

import numpy as np

from luci_interp.core.arithmetic import TFLITE, Arithmetic
from luci_interp.core.errors import LimitError, Site


@dataclass(frozen=True)
class Limits:
    """Bounds on what a model may ask for, well above what real models do."""

    tensor_bytes: int = 8 << 30
    loop_trips: int = 1_000_000
    nesting: int = 32

    def check_bytes(self, count: int, what: str) -> None:
        if count > self.tensor_bytes:
            raise LimitError(
                f"{what} takes {count:,} bytes, over the limit of {self.tensor_bytes:,} "
                "(raise it with --max-tensor-bytes)"
            )

    def check_trips(self, count: int) -> None:
        if count > self.loop_trips:
            raise LimitError(
                f"the loop goes over the limit of {self.loop_trips:,} trips "
                "(raise it with --max-loop-trips)"
            )

    def check_nesting(self, depth: int) -> None:
        if depth > self.nesting:
            raise LimitError(
                f"subgraphs nest deeper than the limit of {self.nesting} "
                "(raise it with --max-nesting)"
            )


class Concern(Enum):
    # Legal, but probably not what was meant.
    SUSPECT = auto()
    # The node met values for which runtimes promise no result.
    UNDEFINED = auto()


@dataclass(frozen=True)
class Caution:
    text: str
    kind: Concern
    node: Site | None = field(compare=False)


@dataclass
class Context:
    arithmetic: Arithmetic = TFLITE
    seed: int = 0
    limits: Limits = field(default_factory=Limits)
    # Outlives a run, until `reset`: resource variables, hash tables, random streams.
    state: dict[Any, Any] = field(default_factory=dict)
    # Bytes that kernels may still spend on keeping prepared weights.
    cache_budget: int = 256 << 20
    node: Site | None = None
    # A dict keeps them in order and says each once.
    warnings: dict[Caution, None] = field(default_factory=dict)

    @property
    def random(self) -> np.random.Generator:
        if "random" not in self.state:
            self.state["random"] = np.random.default_rng(self.seed)
        generator: np.random.Generator = self.state["random"]
        return generator

    def warn(self, message: str, kind: Concern = Concern.SUSPECT) -> None:
        text = f"{self.node}: {message}" if self.node else message
        self.warnings[Caution(text, kind, self.node)] = None

    def warn_of_operator(self, message: str) -> None:
        """Once for all its nodes, of which a large model may have hundreds."""
        text = f"{self.node.operator}: {message}" if self.node else message
        self.warnings[Caution(text, Concern.SUSPECT, None)] = None

    def reset(self) -> None:
        self.state.clear()

    @contextmanager
    def bounded(self, tensor_bytes: int) -> Iterator[None]:
        """Lower the limit on one tensor for a while."""
        limits = self.limits
        self.limits = replace(limits, tensor_bytes=min(limits.tensor_bytes, tensor_bytes))
        try:
            yield
        finally:
            self.limits = limits
