"""Repairs to how numbers are held and rounded."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import ml_dtypes
import numpy as np

from luci_interp.core import Array, DataType, LuciError, Trait, Value
from luci_interp.core.executor import Executor
from luci_interp.golden.align.lanes import SAMPLES
from luci_interp.golden.align.operation import Operand, Operation
from luci_interp.golden.align.region import Stretch
from luci_interp.golden.locate.repairs.base import RESTORES, Repair, Repairs, saying
from luci_interp.golden.locate.repairs.borrowed import Borrowed
from luci_interp.golden.locate.repairs.composite import Composite
from luci_interp.golden.numerics.arrangement import Arrangement
from luci_interp.golden.numerics.values import as_float64, is_float, largest
from luci_interp.kernels.elementwise.binary import BinaryParams, Div, FloorDiv
from luci_interp.kernels.elementwise.cast import Cast


class _Overflow(NamedTuple):
    position: int
    tensor: int
    kind: DataType
    what: str


@dataclass(frozen=True)
class _Widened:
    """Some operations, computed in 64 bits. Their results keep the types that they had."""

    operations: Sequence[Operation]
    executor: Executor
    dtypes: Sequence[np.dtype[np.generic]]

    def values(self, entries: Mapping[int, Value], draw: int = 0) -> dict[int, Value]:
        values = {tensor: _wide(value) for tensor, value in entries.items()}
        for operation in self.operations:
            values |= zip(operation.writes, operation.evaluate(self.executor, values, draw))
        return values

    def results(self, values: Mapping[int, Value]) -> list[Value]:
        results = self.operations[-1].writes
        return [np.asarray(values[t]).astype(dtype) for t, dtype in zip(results, self.dtypes)]

    def __call__(self, _: Executor, entries: Mapping[int, Value], draw: int) -> list[Value]:
        return self.results(self.values(entries, draw))


@dataclass(frozen=True)
class _Patched:
    """For values beyond float64: the source's formula, only where the overflow reaches."""

    widened: _Widened
    overflow: _Overflow
    borrowed: Borrowed
    layout: Arrangement

    def __call__(self, _: Executor, entries: Mapping[int, Value], draw: int) -> list[Value]:
        values = self.widened.values(entries, draw)
        first, *rest = self.widened.results(values)
        ours, theirs = np.asarray(first), self.borrowed.run(entries, {})
        reached = ~np.isfinite(ours)
        beyond = _is_beyond(np.asarray(values[self.overflow.tensor]), self.overflow.kind)
        if beyond.shape == ours.shape:
            reached |= beyond
        return [
            np.where(reached, self.layout.apply_at_any_size(theirs), ours).astype(ours.dtype),
            *rest,
        ]


class ArithmeticRepairs(Repairs):
    def divisions(self, at: int) -> Iterator[Repair]:
        operation = self.walk.operations[at]
        if operation.kernel is Div and self.operand(operation, 0).dtype.kind == "i":
            cause = f"the division truncates towards zero, where rounding down {RESTORES}"
            yield saying(cause, replace(operation, kernel=FloorDiv, params=None))
        if operation.kernel is FloorDiv and self.operand(operation, 0).dtype.kind == "i":
            cause = f"the division rounds down, where truncating towards zero {RESTORES}"
            yield saying(cause, replace(operation, kernel=Div, params=BinaryParams()))
        if operation.kernel is Cast and operation.params.to.is_integer:
            floors = operation.params.floor
            ways = ("truncates towards zero", "rounding down"), ("rounds down", "truncating")
            cause = "the cast {}, where {} ".format(*ways[floors]) + RESTORES
            params = replace(operation.params, floor=not floors)
            yield saying(cause, replace(operation, params=params))

    def overflows(self, at: int) -> Iterator[Repair]:
        """Proposed where the values are small again, and blamed where they outgrow their type."""
        walk, breach = self.walk, self.breach
        last = walk.operations[at]
        ends = {breach.witness: breach.witness_anchor, breach.tensor: breach.counterpart}
        end = next((tensor for tensor in last.writes if tensor in ends), None)
        if end is None or not walk.dtypes.keys() >= set(last.writes):
            return
        stretch = Stretch.of(walk.program, walk.stretch(end), end, walk.operations)
        if any(each.has(Trait.CODED | Trait.CALLS) for each in stretch.operations):
            return
        widened = _Widened(
            list(map(_widened, stretch.operations)),
            walk.program.precise_executor,
            [walk.dtypes[tensor] for tensor in last.writes],
        )
        found = self._first_overflow(stretch, widened)
        if found is None:
            return
        blamed, what = found.position, f"an overflow: {found.what}"
        constants = [each for step in stretch.operations for each in step.constants.values()]
        operands: tuple[Operand, ...] = (*stretch.entries, *constants)
        mended = Composite.of(last, operands, widened)
        yield saying(f"{what}; computing in 64 bits {RESTORES}", mended)._replace(blamed=blamed)
        anchor = ends[end]
        if found.kind.is_float and anchor and (borrowed := Borrowed.of(walk, at, anchor.source)):
            patched = _Patched(widened, found, borrowed, anchor.arrangement)
            mended = Composite.of(last, (*operands, *borrowed.needs), patched)
            cause = f"{what}; the source's formula for just those values {RESTORES}"
            yield saying(cause, mended)._replace(blamed=blamed)

    def _first_overflow(self, stretch: Stretch, widened: _Widened) -> _Overflow | None:
        for lane in range(SAMPLES):
            try:
                values = widened.values({t: self.walk.lanes(t)[lane] for t in stretch.entries})
            except LuciError:
                return None
            for at, operation in stretch.by_position.items():
                for tensor in self.walk.dtypes.keys() & operation.writes:
                    kind = DataType.from_numpy(self.walk.dtypes[tensor])
                    if not (kind.is_float or kind.is_integer):
                        continue
                    wide = np.asarray(values[tensor])
                    if kind.is_float and _is_unbounded(operation, values, wide):
                        return _Overflow(at, tensor, kind, f"its result is too large for {kind}")
                    if beyond := largest(as_float64(wide)[_is_beyond(wide, kind)]):
                        what = f"its result reaches {beyond:.3g}, which {kind} cannot hold"
                        return _Overflow(at, tensor, kind, what)
        return None


def _is_unbounded(operation: Operation, values: Mapping[int, Value], result: Array) -> bool:
    """Whether finite operands give infinity, and not by leaving a domain as in a log of zero."""
    if getattr(operation.kernel, "domains", None) or not np.isinf(result).any():
        return False
    constants = (each.array for each in operation.constants.values())
    operands = (*(np.asarray(values[tensor]) for tensor in operation.reads), *constants)
    return all(np.isfinite(each).all() for each in operands if is_float(each))


def _is_beyond(wide: Array, kind: DataType) -> Array:
    most = float(ml_dtypes.finfo(kind.numpy).max) if kind.is_float else 0
    low, high = (-most, most) if kind.is_float else kind.integer_range
    return np.asarray((wide < low) | (wide > high))


def _wide(value: Value) -> Value:
    if not isinstance(value, np.ndarray):
        return value
    kind = DataType.from_numpy(value.dtype)
    if kind.is_float or (kind.is_integer and kind.bits < 64):
        return value.astype(np.float64 if kind.is_float else np.int64)
    return value


def _widened(operation: Operation) -> Operation:
    for position, constant in operation.constants.items():
        wide = replace(constant, array=np.asarray(_wide(constant.array)))
        operation = operation.with_operand(position, wide)
    if operation.kernel is Cast and operation.params.to.is_integer:
        operation = replace(operation, params=replace(operation.params, to=DataType.INT64))
    return replace(operation, declared={})
