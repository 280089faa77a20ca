"""A model opened for editing, the same for every format."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from luci_interp.core import Array

# A tensor: its index in circle, its name in ONNX.
Handle = Any
Change = Callable[[Array], Array]


@dataclass(eq=False)
class Op:
    kind: str
    inputs: list[Handle | None]
    outputs: list[Handle]
    options: dict[str, Any] = field(default_factory=dict)
    # The file's own record, for the fields that no edit touches.
    native: Any = None

    @property
    def output(self) -> Handle:
        return self.outputs[0]


class Graph(ABC):
    """Operators in file order. `shapes` holds those of the unedited model's computed tensors."""

    format: str
    ops: list[Op]
    outputs: list[Handle]
    shapes: dict[Handle, tuple[int, ...]]
    # What each computed tensor held on a few samples. Only hidden faults need it.
    values: dict[Handle, list[Array]]

    @abstractmethod
    def constant(self, tensor: Handle | None) -> Array | None: ...

    @abstractmethod
    def add_constant(self, value: Array, like: Handle | None = None) -> Handle: ...

    @abstractmethod
    def add_tensor(self, like: Handle) -> Handle: ...

    @abstractmethod
    def is_quantized(self, tensor: Handle) -> bool: ...

    @abstractmethod
    def requantize(self, op: Op, slot: int, scale: Change, zero_point: Change) -> None:
        """Change the quantization with which `op` reads one operand."""

    @abstractmethod
    def transposition(self, order: Sequence[int]) -> Op:
        """An operator whose first input and whose output are still to be connected."""

    @abstractmethod
    def scramble(self, rng: np.random.Generator) -> None:
        """Give everything a meaningless name, and store the tensors in another order."""

    @abstractmethod
    def to_bytes(self) -> bytes: ...

    def spell(self, circle: str, onnx: str) -> str:
        return onnx if self.format == "onnx" else circle

    def unary(self, circle: str, onnx: str, *operands: Array) -> Op:
        return Op(self.spell(circle, onnx), [None, *map(self.add_constant, operands)], [])

    def reshaping(self, shape: Sequence[int]) -> Op:
        return self.unary("RESHAPE", "Reshape", np.array(shape, self.spell("int32", "int64")))

    def writer(self, tensor: Handle) -> Op | None:
        return next((op for op in self.ops if tensor in op.outputs), None)

    def readers(self, tensor: Handle) -> list[Op]:
        return [op for op in self.ops if tensor in op.inputs]

    def operand(self, op: Op, slot: int) -> Array | None:
        return self.constant(op.inputs[slot]) if slot < len(op.inputs) else None

    def set_operand(self, op: Op, slot: int, value: Array) -> None:
        """Other operators that share the constant keep the old one."""
        value = np.asarray(value).astype(self.operand(op, slot).dtype)
        op.inputs[slot] = self.add_constant(value, like=op.inputs[slot])

    def insert_after(self, op: Op, new: Op) -> Op:
        between = self.add_tensor(like=op.output)
        new.inputs[0], new.outputs = between, [op.output]
        op.outputs[0] = between
        self.ops.insert(self.ops.index(op) + 1, new)
        return new

    def insert_before(self, op: Op, new: Op) -> Op:
        new.inputs[0], new.outputs = op.inputs[0], [self.add_tensor(like=op.inputs[0])]
        op.inputs[0] = new.output
        self.ops.insert(self.ops.index(op), new)
        return new

    def replace(self, op: Op, new: Op) -> Op:
        new.inputs[0], new.outputs = op.inputs[0], op.outputs
        self.ops[self.ops.index(op)] = new
        return new

    def remove(self, op: Op, slot: int = 0) -> list[Op]:
        """Pass one operand straight on, and return the operators on both sides of the gap."""
        kept, readers = op.inputs[slot], self.readers(op.output)
        self.ops.remove(op)
        if op.output in self.outputs:
            self.exchange(kept, op.output)
            kept = op.output
        else:
            for reader in readers:
                reader.inputs = [kept if each == op.output else each for each in reader.inputs]
        return [*filter(None, [self.writer(kept)]), *readers]

    def prune(self) -> None:
        """Drop the operators whose results nothing reads any more."""
        needed = set(self.outputs)
        for op in self.ops[::-1]:
            if op.outputs and needed.isdisjoint(op.outputs):
                self.ops.remove(op)
            else:
                needed.update(self.reads(op))

    def reads(self, op: Op) -> list[Handle | None]:
        return op.inputs

    def exchange(self, first: Handle, second: Handle) -> None:
        other = {first: second, second: first}
        for op in self.ops:
            op.inputs = [other.get(each, each) for each in op.inputs]
            op.outputs = [other.get(each, each) for each in op.outputs]

    def sort(self, pick: Callable[[list[Op]], Op]) -> None:
        """Order the operators so that they can run, with `pick` choosing among the ready ones."""
        waiting, self.ops = self.ops, []
        while waiting:
            pending = {tensor for op in waiting for tensor in op.outputs}
            self.ops.append(pick([op for op in waiting if pending.isdisjoint(op.inputs)]))
            waiting.remove(self.ops[-1])
