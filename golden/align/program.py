"""A model's entry graph as operations, with all that does not depend on the inputs folded."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager, suppress
from dataclasses import replace
from functools import cached_property

import numpy as np

from luci_interp.core import Array, LuciError, Model, TensorInfo, TensorType, Trait, Value
from luci_interp.core.executor import Executor
from luci_interp.golden.align.operation import Constant, Operand, Operation
from luci_interp.golden.runtimes.base import Settings
from luci_interp.kernels.movement.identity import Identity
from luci_interp.loaders.detect import format_of


class Program:
    def __init__(self, model: Model, settings: Settings, in_float64: bool = False) -> None:
        self.model, self.graph = model, model.graph
        self.settings, self.executor = settings, settings.new_executor(model, in_float64)
        # What each rounded tensor is stored as. Only a float twin has any.
        self.grids: dict[int, TensorType] = {}
        tensors = dict(enumerate(self.graph.tensors))
        self.declared = {
            index: self.declare(index, info.type)
            for index, info in tensors.items()
            if info.type and format_of(model).declared_types_bind
        }
        self.constants = {
            index: self.constant(info)
            for index, info in tensors.items()
            if info.constant is not None or info.is_variable
        }
        self.operations: list[Operation] = []
        for node, _ in self.graph.schedule:
            operands = tuple(map(self._operand, node.operands))
            plain = Operation(node, node.kernel, node.params, operands, self.declared)
            operation = self.translate(plain)
            if not (node.has(Trait.ASSUMES) or self._fold(operation)):
                self.operations.append(operation)
        # Positions in `operations`.
        self.producer = {t: at for at, each in enumerate(self.operations) for t in each.writes}
        self.readers: dict[int, list[int]] = defaultdict(list)
        for at, operation in enumerate(self.operations):
            for tensor in operation.reads:
                self.readers[tensor].append(at)

    @cached_property
    def precise_executor(self) -> Executor:
        return self.settings.new_executor(self.model, in_float64=True)

    def bounded(self, tensor_bytes: int) -> AbstractContextManager[None]:
        """For trials, whose wrong shapes can broadcast to anything."""
        return self.executor.context.bounded(tensor_bytes)

    # A float twin overrides these four.

    def activated(self, tensor: int, lanes: list[Value]) -> list[Value]:
        return lanes

    def declare(self, tensor: int, declared: TensorType) -> TensorType:
        return declared

    def constant(self, info: TensorInfo) -> Constant:
        quantization = info.type.quantization if info.type else None
        if info.constant is not None:
            return Constant(info.constant, quantization)
        dtype = info.type.element_type.numpy if info.type else np.dtype(np.float32)
        zero = quantization.zero_point[0] if quantization else 0
        return Constant(np.full(info.stored_shape or (), zero, dtype), quantization)

    def translate(self, operation: Operation) -> Operation:
        return operation

    def name(self, tensor: int) -> str:
        return self.graph.tensors[tensor].name or f"tensor {tensor}"

    def upstream(self, tensors: Iterable[int], goes_on: Callable[[int], bool]) -> list[int]:
        """In order, the operations behind the tensors, as far back as `goes_on` admits tensors."""
        found: set[int] = set()
        pending = list(tensors)
        while pending:
            at = self.producer.get(pending.pop())
            if at is not None and at not in found:
                found.add(at)
                pending += filter(goes_on, self.operations[at].reads)
        return sorted(found)

    def _operand(self, tensor: int | None) -> Operand:
        return None if tensor is None else self.constants.get(tensor, tensor)

    def _fold(self, operation: Operation) -> bool:
        kernel, constants = operation.kernel, operation.constants
        if operation.reads or not constants or kernel is None or kernel.is_random:
            return False
        # An output has a goal to meet, even in a branch that makes it a constant.
        if any(tensor in self.graph.outputs for tensor in operation.writes):
            return False
        first = constants.get(0)
        if operation.rounds and not (first and operation.has(Trait.MOVES | Trait.CONVERTS)):
            return False
        with suppress(LuciError):
            results = operation.evaluate(self.executor, {})
            arrays = [result for result in results if isinstance(result, np.ndarray)]
            if not arrays or len(arrays) < len(results):
                return False
            makers = (
                *(node for each in constants.values() for node in each.makers),
                operation.node,
            )
            for tensor, array in zip(operation.writes, arrays):
                declared = self.declared.get(tensor)
                quantization = declared.quantization if declared else None
                self.constants[tensor] = Constant(array, quantization, None, makers[-3:])
            if first and first.step is not None:
                self._carry_step(operation, first, first.step)
            return True
        return False

    def _carry_step(self, operation: Operation, first: Constant, step: Array) -> None:
        if step.size > 1 and not (operation.has(Trait.CONVERTS) or operation.kernel is Identity):
            steps = Constant(np.broadcast_to(step, first.array.shape))
            step = np.asarray(operation.with_operand(0, steps).evaluate(self.executor, {})[0])
        result = operation.writes[0]
        self.constants[result] = replace(
            self.constants[result], step=step.squeeze() if step.size == 1 else step, grid=first.grid
        )
