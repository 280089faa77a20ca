"""A constant that should follow the size of an open axis, as tracing leaves behind."""

import itertools
import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cache

import numpy as np

from luci_interp.core import Array, Value
from luci_interp.core.executor import Executor
from luci_interp.golden.align.operation import Operation
from luci_interp.golden.align.walk import Walk
from luci_interp.golden.locate.frontier import Breach
from luci_interp.golden.locate.repairs.base import RESTORES, Repair, Repairs, saying, shown
from luci_interp.golden.locate.repairs.composite import Composite
from luci_interp.golden.locate.repairs.constants import axes_name
from luci_interp.golden.numerics.values import is_float

_SMALL_OPERAND, _MOST_MEASURED = 6, 6
# What models make of a size, by how to say it.
_FORMS: dict[str, Callable[[int], float]] = {
    "{}": lambda size: size,
    "{} less 1": lambda size: size - 1,
    "1 over {}": lambda size: 1 / size,
    "the root of {}": math.sqrt,
    "1 over the root of {}": lambda size: size**-0.5,
}
_WHOLE_FORMS = 2


@dataclass(frozen=True)
class _Measured:
    """An operation, one element of whose constant is worked out from a tensor's sizes."""

    operation: Operation
    position: int
    element: int
    tensor: int
    axes: tuple[int, ...]
    form: str

    def constant(self, measured: Value) -> Array:
        shape = np.asarray(measured).shape
        array = self.operation.constants[self.position].array.copy()
        array.flat[self.element] = _FORMS[self.form](math.prod(shape[at] for at in self.axes))
        return array

    def __call__(self, executor: Executor, values: Mapping[int, Value], draw: int) -> list[Value]:
        mended = self.operation.with_array(self.position, self.constant(values[self.tensor]))
        return mended.evaluate(executor, values, draw)


class SizeRepairs(Repairs):
    def __init__(self, walk: Walk, breach: Breach, open_axes: Callable[[int], list[int]]) -> None:
        super().__init__(walk, breach)
        self._open_axes = cache(open_axes)

    def baked_sizes(self, at: int) -> Iterator[Repair]:
        operation = self.walk.operations[at]
        for position, constant in operation.constants.items():
            old = constant.array
            is_whole = old.dtype.kind == "i" and constant.quantization is None
            if not (old.size <= _SMALL_OPERAND if is_whole else is_float(old) and old.size == 1):
                continue
            forms = list(_FORMS)[: _WHOLE_FORMS if is_whole else None]
            for (tensor, axes), element, form in itertools.product(
                self._sizes_before(at), range(old.size), forms
            ):
                measured = _Measured(operation, position, element, tensor, axes, form)
                fixed = measured.constant(self.walk.lanes(tensor)[0])
                now = fixed.flat[element].item()
                if old.flat[element] < 0:
                    continue
                size = f"the size of {axes_name(axes)} of '{self.walk.program.name(tensor)}'"
                cause = (
                    f"a size is baked in as the constant {shown(old.flat[element].item())}, where "
                    f"{form.format(size)} (here {shown(now)}) {RESTORES}"
                )
                mended = Composite.of(operation, (*operation.operands, tensor), measured)
                yield saying(cause, mended)._replace(unless=operation.with_array(position, fixed))

    def _sizes_before(self, at: int) -> Iterator[tuple[int, tuple[int, ...]]]:
        """Open axes, alone and multiplied, of the nearest tensors and of the model's inputs."""
        walk = self.walk
        near = sorted({at, *self.breach.inside, *self.breach.before}, reverse=True)
        reads = [t for each in near if each <= at for t in walk.operations[each].reads]
        tensors = dict.fromkeys([*reads[:_MOST_MEASURED], *walk.program.graph.inputs])
        for tensor in tensors:
            value = walk.lanes(tensor)[0]
            if isinstance(value, np.ndarray) and value.size:
                axes = self._open_axes(tensor)
                for count in range(1, len(axes) + 1):
                    yield from ((tensor, each) for each in itertools.combinations(axes, count))
