"""What the front ends share: a mapping's result, and the graph that is built from those."""

import importlib
import pkgutil
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeAlias

import numpy as np

from luci_interp.core import (
    Array,
    DataType,
    Graph,
    Kernel,
    LuciError,
    ModelError,
    Node,
    TensorInfo,
    TensorType,
    UnsupportedError,
)
from luci_interp.core.graph import Origin

# A tensor's position in the graph, an omitted operand, or a constant to add to the graph.
Operand: TypeAlias = int | Array | None


@dataclass(frozen=True)
class KernelSpec:
    """How a node runs. `operands` defaults to the node's own inputs."""

    kernel: type[Kernel[Any]]
    params: Any = None
    operands: Sequence[Operand] | None = None


def check_text(*names: object) -> None:
    """Protobuf hands over a name that is not UTF-8 as bytes, which nothing after us expects."""
    for name in names:
        if isinstance(name, bytes):
            raise ModelError(f"is damaged: the name {name!r} is not UTF-8 text")


class GraphDraft:
    def __init__(self, path: str) -> None:
        self.path = path
        self.tensors: list[TensorInfo] = []
        self.nodes: list[Node] = []
        # Why a tensor cannot be read, by position. Its users become unsupported nodes.
        self.unreadable: dict[int, str] = {}

    def add_tensor(self, info: TensorInfo) -> int:
        check_text(info.name)
        if info.constant is not None:
            info.constant.flags.writeable = False
        self.tensors.append(info)
        return len(self.tensors) - 1

    def add_constant(self, name: str, array: Array) -> int:
        declared = TensorType(DataType.from_numpy(array.dtype), array.shape)
        return self.add_tensor(TensorInfo(name, declared, array))

    def add_unreadable(self, name: str, reason: str, is_constant: bool) -> int:
        index = self.add_tensor(TensorInfo(name, None, np.empty(0) if is_constant else None))
        self.unreadable[index] = f"tensor '{name}': {reason}"
        return index

    def add_node(
        self,
        operator: str,
        name: str,
        inputs: Sequence[int | None],
        outputs: Sequence[int | None],
        translate: Callable[[], KernelSpec],
        origin: Origin | None = None,
    ) -> None:
        """Add a node. If `translate` raises `UnsupportedError`, it is added without a kernel."""
        check_text(operator, name)
        own = tuple(inputs)
        node = partial(
            Node, len(self.nodes), self.path, operator, name, own, tuple(outputs), origin=origin
        )
        try:
            for index in (*inputs, *outputs) if self.unreadable else ():
                if index in self.unreadable:
                    raise UnsupportedError(self.unreadable[index])
            spec = translate()
            label = name or operator
            operands = own if spec.operands is None else self._operands(label, spec.operands)
            self.nodes.append(node(operands, spec.kernel, spec.params))
        except UnsupportedError as error:
            self.nodes.append(node(own, unsupported=error.cause))
        except LuciError as error:
            error.node = error.node or node(own)
            raise
        except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError) as error:
            damage = ModelError(f"could not be read: {type(error).__name__}: {error}")
            damage.node = node(own)
            raise damage from error

    def _operands(self, label: str, operands: Sequence[Operand]) -> tuple[int | None, ...]:
        return tuple(
            self.add_constant(f"{label}:{position}", operand)
            if isinstance(operand, np.ndarray)
            else operand
            for position, operand in enumerate(operands)
        )

    def finish(self, inputs: Sequence[int], outputs: Sequence[int], inlined: bool = False) -> Graph:
        for index in outputs:
            if index in self.unreadable and self.tensors[index].constant is not None:
                raise UnsupportedError(self.unreadable[index])
        tensors, nodes = tuple(self.tensors), tuple(self.nodes)
        return Graph(self.path, tensors, nodes, tuple(inputs), tuple(outputs), inlined)


def import_mappings(package: str) -> None:
    """Import each module of the package, whose decorators then fill the format's table."""
    for module in pkgutil.iter_modules(importlib.import_module(package).__path__):
        importlib.import_module(f"{package}.{module.name}")
