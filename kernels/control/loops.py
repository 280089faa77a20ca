"""Operators that run a subgraph many times."""

from collections.abc import Generator, Sequence
from dataclasses import dataclass
from itertools import count
from typing import Any

import numpy as np

from luci_interp.core import Arity, Array, DataType, Tensor, TensorType, Value, check
from luci_interp.core.context import Limits
from luci_interp.core.domains import Within
from luci_interp.core.errors import fail
from luci_interp.core.kernel import Call, Calls, ControlFlow
from luci_interp.kernels.common.operands import check_shape, read_ints, read_scalar, resolve_axis
from luci_interp.kernels.control.control_flow import (
    Body,
    assign_all,
    check_result_count,
    read_condition,
    values_of,
)
from luci_interp.kernels.control.sequence import read_sequence


class _ScanOutput:
    """Gathers one result from each trip, and stacks them once at the end."""

    def __init__(self, declared: TensorType | None, limits: Limits) -> None:
        self._declared = declared
        self._limits = limits
        self._slices: list[Array] = []

    def append(self, value: Value) -> None:
        if not isinstance(value, np.ndarray):
            fail("a scan output must be a tensor")
        first = self._slices[0] if self._slices else value
        if (value.dtype, value.shape) != (first.dtype, first.shape):
            fail(
                f"a scan output changes from {first.dtype}{list(first.shape)} "
                f"to {value.dtype}{list(value.shape)} in trip {len(self._slices)}"
            )
        # A view would keep all of a larger tensor alive for each trip.
        self._slices.append(value.copy())
        self._limits.check_bytes(len(self._slices) * value.nbytes, "a scan output")

    def stack(self) -> Array:
        if self._slices:
            return np.stack(self._slices)
        if self._declared is None:
            fail("there are no trips, and the body does not declare the type of a scan output")
        sizes = [axis if isinstance(axis, int) else 0 for axis in self._declared.shape or ()]
        return np.empty((0, *sizes), self._declared.element_type.numpy)


@dataclass(frozen=True)
class LoopParams:
    body: Body
    # One trip's share of each scan output, as far as it is known. It types a loop of no trips.
    scanned: tuple[TensorType | None, ...] = ()
    # For the rest of a loop whose earlier trips have run elsewhere.
    first_trip: int = 0


class Loop(ControlFlow[LoopParams]):
    """ONNX's loop: at most a given number of trips, while a condition holds, or both."""

    takes = Arity(2, variadic=True)
    gives = Arity(1, variadic=True)
    domains = {0: Within(2, 5)}

    def configure(self) -> None:
        (limit, _, *carried), _ = self.params.body.split(self.inputs)
        if not limit.is_omitted:
            self.check_type(limit, frozenset({DataType.INT64}), "a trip count")
        most = len(carried) + len(self.params.scanned)
        check(len(self.outputs) <= most, f"the body gives {most} outputs, not {len(self.outputs)}")

    def calls(self) -> Calls:
        (limit, condition, *initial), captures = self.params.body.split(self.inputs)
        carried, captured = values_of(initial), values_of(captures)
        scans = [_ScanOutput(kind, self.context.limits) for kind in self.params.scanned]
        proceed = np.array(True) if condition.is_omitted else condition.value
        first = self.params.first_trip
        end = None if limit.is_omitted else read_scalar(limit, "the trip count")
        for trip in count(first) if end is None else range(first, end):
            if not read_condition(proceed):
                if not condition.is_omitted:
                    break
                self.context.warn(
                    "the body's condition is false but is ignored, as the node has no condition "
                    "input; onnxruntime would stop the loop"
                )
            self.context.limits.check_trips(trip + 1)
            arguments = [np.array(trip, np.int64), proceed, *carried, *captured]
            results = yield Call(self.params.body.graph, arguments)
            check_result_count(results, 1 + len(carried) + len(scans))
            proceed, carried = results[0], results[1 : 1 + len(carried)]
            for scan, value in zip(scans, results[1 + len(carried) :]):
                scan.append(value)
        results = [*carried, *(scan.stack() for scan in scans)]
        assign_all(self.outputs, results[: len(self.outputs)])


@dataclass(frozen=True)
class WhileParams:
    condition: Body
    body: Body


class While(ControlFlow[WhileParams]):
    """Circle's loop: replace the operands by the body's results while the condition holds."""

    def configure(self) -> None:
        given, taken = len(self.outputs), len(self.inputs)
        check(given == taken, f"{taken} inputs need as many outputs, not {given}")

    def calls(self) -> Calls:
        carried = values_of(self.inputs)
        for trip in count(1):
            verdict = yield Call(self.params.condition.graph, carried)
            check_result_count(verdict, 1)
            if not read_condition(verdict[0]):
                break
            self.context.limits.check_trips(trip)
            carried = yield Call(self.params.body.graph, carried)
            check_result_count(carried, len(self.inputs))
        assign_all(self.outputs, carried)


@dataclass(frozen=True)
class ScanAxis:
    axis: int = 0
    reverse: bool = False


@dataclass(frozen=True)
class ScanParams:
    body: Body
    inputs: tuple[ScanAxis, ...]
    outputs: tuple[ScanAxis, ...] = ()
    # As in `LoopParams`.
    scanned: tuple[TensorType | None, ...] = ()
    first_trip: int = 0


class Scan(ControlFlow[ScanParams]):
    """Run the body on each slice of the last operands, carrying the first ones along as state."""

    takes = Arity(1, variadic=True)
    gives = Arity(1, variadic=True)

    def operands(self) -> Sequence[Tensor]:
        return self.params.body.split(self.inputs)[0]

    def configure(self) -> None:
        states = len(self.operands()) - len(self.params.inputs)
        check(
            states >= 0 and self.params.inputs,
            f"cannot scan {len(self.params.inputs)} of {len(self.operands())} inputs",
        )
        wanted = states + len(self.params.outputs)
        check(len(self.outputs) == wanted, f"needs {wanted} outputs, not {len(self.outputs)}")

    def calls(self) -> Calls:
        results = yield from self.scan([tensor.data for tensor in self.operands()])
        assign_all(self.outputs, results)

    def scan(self, operands: Sequence[Array]) -> Generator[Call, list[Value], list[Any]]:
        params = self.params
        captured = values_of(params.body.split(self.inputs)[1])
        states: list[Value] = list(operands[: -len(params.inputs)])
        sources = [
            np.moveaxis(x, resolve_axis(along.axis, x.ndim), 0)[:: -1 if along.reverse else 1]
            for x, along in zip(operands[len(states) :], params.inputs)
        ]
        lengths = [len(source) for source in sources]
        check(len(set(lengths)) == 1, f"the scanned axes differ in length: {lengths}")
        self.context.limits.check_trips(lengths[0])
        scans = [_ScanOutput(kind, self.context.limits) for kind in params.scanned]
        for trip in range(params.first_trip, lengths[0]):
            slices = [source[trip, ...] for source in sources]
            results = yield Call(params.body.graph, [*states, *slices, *captured])
            check_result_count(results, len(states) + len(scans))
            states = results[: len(states)]
            for scan, value in zip(scans, results[len(states) :]):
                scan.append(value)
        stacked = [
            np.moveaxis(y[:: -1 if along.reverse else 1], 0, resolve_axis(along.axis, y.ndim))
            for y, along in zip((scan.stack() for scan in scans), params.outputs)
        ]
        return [*states, *stacked]


class BatchedScan(Scan):
    """Opset 8's scan. Axis 0 is a batch, and the first operand may shorten each sequence."""

    takes = Arity(2, variadic=True)

    def operands(self) -> Sequence[Tensor]:
        return super().operands()[1:]

    def configure(self) -> None:
        super().configure()
        batches = {tensor.shape[:1] for tensor in self.operands()}
        check(len(batches) == 1 and () not in batches, "the inputs must share a batch axis")
        check(batches != {(0,)}, "the batch is empty")
        lengths = {tensor.shape[1:2] for tensor in self.operands()[-len(self.params.inputs) :]}
        check(len(lengths) == 1 and () not in lengths, "the inputs must share a sequence axis")
        if not self.inputs[0].is_omitted:
            check_shape(self.inputs[0], batches.pop(), "the sequence lengths")

    def calls(self) -> Calls:
        operands, given = [tensor.data for tensor in self.operands()], self.inputs[0]
        states = len(operands) - len(self.params.inputs)
        batch, longest = operands[-1].shape[:2]
        lengths = [longest] * batch if given.is_omitted else read_ints(given, "the lengths")
        rows = []
        for row, length in enumerate(lengths):
            check(0 <= length <= longest, f"sequence length {length} is outside 0 to {longest}")
            initial = [x[row, ...] for x in operands[:states]]
            results = yield from self.scan(
                [*initial, *(x[row, :length] for x in operands[states:])]
            )
            rows.append([*results[:states], *(_pad(y, longest) for y in results[states:])])
        assign_all(self.outputs, [np.stack(column) for column in zip(*rows)])


def _pad(sequence: Array, length: int) -> Array:
    filler = "" if sequence.dtype.hasobject else 0
    padded = np.full((length, *sequence.shape[1:]), filler, sequence.dtype)
    padded[: len(sequence)] = sequence
    return padded


class SequenceMap(ControlFlow[Body]):
    """Run the body on each item of the sequences. An operand that is a tensor serves every item."""

    takes = Arity(1, variadic=True)
    gives = Arity(1, variadic=True)

    def configure(self) -> None:
        length = len(read_sequence(self.inputs[0]))
        self.context.limits.check_trips(length)
        for tensor in self.params.split(self.inputs)[0]:
            if not tensor.holds_array:
                other = len(read_sequence(tensor))
                check(other == length, f"sequences of {length} and {other} items do not pair up")

    def calls(self) -> Calls:
        operands, captured = map(values_of, self.params.split(self.inputs))
        mapped: list[list[Value]] = [[] for _ in self.outputs]
        for at in range(len(read_sequence(self.inputs[0]))):
            items = [value[at] if isinstance(value, list) else value for value in operands]
            results = yield Call(self.params.graph, [*items, *captured])
            check_result_count(results, len(mapped))
            for sequence, result in zip(mapped, results):
                sequence.append(result)
        assign_all(self.outputs, mapped)
