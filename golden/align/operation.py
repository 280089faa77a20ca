"""A node cut loose from its graph, so that it can be run alone and altered."""

from __future__ import annotations

import copy
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np

from luci_interp.core import (
    AffineQuantization,
    Array,
    DataType,
    Graph,
    Kernel,
    Node,
    TensorInfo,
    TensorType,
    Trait,
    Value,
)
from luci_interp.core.binding import is_builtin
from luci_interp.core.executor import Executor
from luci_interp.core.frame import Frame
from luci_interp.core.traits import has_trait

_SMALL = 1 << 14


@dataclass(frozen=True, eq=False)
class Constant:
    array: Array
    quantization: AffineQuantization | None = None
    # Where the values were rounded for storage: the distance between those that can be stored.
    step: Array | None = None
    # The nodes that computed it from other constants.
    makers: tuple[Node, ...] = ()
    # It is no rounding of the source's, so rounding excuses none of its effect.
    is_suspect: bool = False
    # For a float twin's weights: the codes that the file holds them in.
    grid: TensorType | None = None


# A tensor's position in the graph, a constant, or an omitted operand.
Operand: TypeAlias = int | Constant | None
Transform: TypeAlias = Callable[[Array], Array]


@dataclass(frozen=True, eq=False)
class Operation:
    node: Node
    kernel: type[Kernel[Any]] | None
    params: Any
    operands: tuple[Operand, ...]
    # The types to declare for the graph's tensors, where kernels need them.
    declared: Mapping[int, TensorType]
    # Applied to the operand at a position, and to the first result.
    before: tuple[int, Transform] | None = None
    after: Transform | None = None
    # For a kernel that rounds inside: the step of that rounding, given the first result.
    inner_step: Transform | None = None
    # By position: from what a float twin holds to what the kernel takes, such as codes.
    recoding: Mapping[int, Transform] = field(default_factory=dict)

    @cached_property
    def reads(self) -> tuple[int, ...]:
        return tuple(dict.fromkeys(each for each in self.operands if isinstance(each, int)))

    @property
    def writes(self) -> tuple[int, ...]:
        return self.node.writes

    @cached_property
    def constants(self) -> dict[int, Constant]:
        """By position among the operands."""
        return {at: each for at, each in enumerate(self.operands) if isinstance(each, Constant)}

    @cached_property
    def rounds(self) -> bool:
        steps = [constant.step for constant in self.constants.values()]
        return any(step is not None for step in (*steps, self.inner_step))

    def has(self, trait: Trait) -> bool:
        return has_trait(self.kernel, trait)

    def with_operand(self, position: int, operand: Operand) -> Operation:
        operands = [*self.operands, *[None] * (position + 1 - len(self.operands))]
        operands[position] = operand
        return replace(self, operands=tuple(operands))

    def with_array(self, position: int, array: Array) -> Operation:
        """With other values in a constant operand, or in an omitted one."""
        old = self.constants.get(position)
        if old is None:
            return self.with_operand(position, Constant(array))
        fits = old.step is None or old.array.shape == array.shape
        step = old.step if fits else np.max(np.asarray(old.step))
        array = array.astype(old.array.dtype, copy=False)
        return self.with_operand(position, replace(old, array=array, step=step, is_suspect=False))

    def evaluate(
        self, executor: Executor, values: Mapping[int, Value], draw: int = 0
    ) -> list[Value]:
        """A value for each of `writes`. Each `draw` above 0 rounds the constants in a new way."""
        return self.evaluate_all(executor, [values], draw)[0]

    def evaluate_all(
        self, executor: Executor, samples: Sequence[Mapping[int, Value]], draw: int = 0
    ) -> list[list[Value]]:
        """For each sample. They share the draw, which costs far more than a product with it."""
        if not draw:
            return [self._evaluate(executor, values, {}, None) for values in samples]
        random = np.random.default_rng((draw, self.node.index))
        rounded = {
            position: _dithered(constant.array, constant.step, random)
            for position, constant in self.constants.items()
            if constant.step is not None and not constant.is_suspect
        }
        own = (copy.deepcopy(random) if self.inner_step else None for _ in samples)
        return [self._evaluate(executor, each, rounded, r) for each, r in zip(samples, own)]

    def _evaluate(
        self,
        executor: Executor,
        values: Mapping[int, Value],
        rounded: Mapping[int, Value],
        random: np.random.Generator | None,
    ) -> list[Value]:
        given = {at: values[each] for at, each in enumerate(self.operands) if isinstance(each, int)}
        for position in self.recoding.keys() & given.keys() if self.recoding else ():
            given[position] = self.recoding[position](np.asarray(given[position]))
        if self.before:
            given[self.before[0]] = self.before[1](np.asarray(given[self.before[0]]))
        results = self._run(executor, {**given, **rounded})
        if self.after:
            results[0] = np.asarray(self.after(np.asarray(results[0])))
        if random and self.inner_step:
            first = np.asarray(results[0])
            results[0] = _dithered(first, self.inner_step(first), random)
        return results

    def _run(self, executor: Executor, given: Mapping[int, Value]) -> list[Value]:
        graph = self._graph
        frame = self._frames.pop(executor, None) or executor.frame_apart(graph)
        tensors = executor.evaluate_in(frame, graph.nodes[0], given)
        results = [tensor.value for tensor in tensors if not tensor.is_omitted]
        # Setting up costs more than computing a small result. For a large one it holds memory.
        is_small = all(isinstance(each, np.ndarray) and each.size <= _SMALL for each in results)
        if is_small and self.kernel and is_builtin(self.kernel):
            frame.restore()
            # A recurrent kernel overwrites its state, which is a constant here.
            for at, constant in self.constants.items():
                frame.tensor(at).assign(constant.array)
            self._frames[executor] = frame
        return results

    @cached_property
    def _frames(self) -> dict[Executor, Frame]:
        return {}

    @cached_property
    def _graph(self) -> Graph:
        tensors = [self._info(each) for each in (*self.operands, *self.node.outputs)]
        count = len(self.operands)
        operands = tuple(None if each is None else at for at, each in enumerate(self.operands))
        outputs = tuple(
            None if each is None else count + at for at, each in enumerate(self.node.outputs)
        )
        node = replace(
            self.node,
            inputs=operands,
            operands=operands,
            outputs=outputs,
            kernel=self.kernel,
            params=self.params,
        )
        inputs = tuple(at for at, each in enumerate(self.operands) if isinstance(each, int))
        return Graph("", tuple(tensors), (node,), inputs, node.writes)

    def _info(self, operand: Operand) -> TensorInfo:
        if not isinstance(operand, Constant):
            return TensorInfo("", None if operand is None else self.declared.get(operand))
        array = operand.array
        declared = TensorType(DataType.from_numpy(array.dtype), array.shape, operand.quantization)
        return TensorInfo("", declared, array)


def _dithered(array: Array, step: Array, random: np.random.Generator) -> Array:
    """Each value half a step up or down: the most that rounding can have done."""
    signs = random.integers(0, 2, array.shape, np.int8) - np.float32(0.5)
    if array.ndim and array.dtype == step.dtype == signs.dtype and step.size <= array.size:
        # A language model's largest weights leave no room for copies.
        signs *= step
        return np.asarray(np.add(signs, array, out=signs))
    return np.asarray(array + signs * step).astype(array.dtype)
