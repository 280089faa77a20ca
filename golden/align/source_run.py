"""The source's run, indexed so that a tensor's counterpart is found without trying them all."""

import bisect
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property

import numpy as np

from luci_interp.core import Array, DataType, Shape, TensorInfo, Trait, Value
from luci_interp.core.executor import Executor
from luci_interp.golden.align import lanes as lanes_of
from luci_interp.golden.align.lanes import SAMPLES, Lanes
from luci_interp.golden.align.program import Program
from luci_interp.golden.numerics.tolerance import Tolerance
from luci_interp.golden.numerics.trace import Trace
from luci_interp.golden.numerics.values import as_float64, difference, is_float
from luci_interp.golden.output.text import progress
from luci_interp.golden.runtimes.side import Side

# Counterparts are looked for among this many tensors of one size, around the last that was found.
_BEHIND, _AHEAD = 64, 192
_PROPOSALS = 8
# A tensor of up to this size is cheaper to keep than to measure in case it is needed.
_KEPT = 256


def fingerprint(arrays: Sequence[Array]) -> Array:
    """Figures that no arrangement changes: three of the values, one of their movement."""
    with np.errstate(all="ignore"):
        first, second = (as_float64(array).ravel() for array in arrays[:SAMPLES])
        movement = first - second
        if not np.isfinite(movement).all():
            first, movement = (np.nan_to_num(x, posinf=0, neginf=0) for x in (first, movement))
        size = np.abs(first).sum()
        return np.array(
            [size, size + first.sum() / 2, np.sqrt(first @ first), np.abs(movement).sum()]
        )


class SourceRun:
    def __init__(self, program: Program, samples: Sequence[Sequence[Value]], golden: Side | None):
        """The values come from `golden` if there is one, else from our own run of the program."""
        self.program = program
        self._trace = Trace()
        self._tolerances: dict[int, Tolerance] = {}
        # Of the tensors that hold numbers.
        self.shapes: dict[int, Shape] = {}
        self.dtypes: dict[int, np.dtype[np.generic]] = {}
        self.varying: set[int] = set()
        self._by_size: dict[int, list[int]] = defaultdict(list)
        inputs = dict(zip(program.graph.inputs, map(list, zip(*samples))))
        prints = {}
        run = self._ask(golden, inputs) if golden else self._run(inputs, program.executor)
        count = len(inputs) + len(program.producer)
        for tensor, lanes in progress(run, count, " tensors", "running the source"):
            for lane, value in enumerate(lanes):
                self._trace[tensor, lane] = value
            if arrays := lanes_of.numbers(lanes):
                self.shapes[tensor], self.dtypes[tensor] = arrays[0].shape, arrays[0].dtype
                if lanes_of.varies(arrays):
                    self.varying.add(tensor)
                    self._by_size[arrays[0].size].append(tensor)
                    prints[tensor] = fingerprint(arrays)
        self._prints = {
            size: np.array([prints[t] for t in each]) for size, each in self._by_size.items()
        }
        # It goes only as far as a tolerance is asked for.
        self._precise = iter(()) if golden else self._run(inputs, program.precise_executor)
        self._exact: dict[int, list[Array]] = {}
        self._reached = -2
        # Tensors that only rearrange one another's elements share a family.
        self.family = {tensor: tensor for tensor in self.varying}
        for operation in program.operations:
            if operation.has(Trait.MOVES) and operation.reads and operation.writes:
                self.family[operation.writes[0]] = self.family.get(operation.reads[0], -1)

    def position(self, tensor: int) -> int:
        return self.program.producer.get(tensor, -1)

    def next_visit(self, tensor: int, near: int) -> int:
        """The same result of the same operator, the first time that it runs from `near` on."""
        alike = self._visits.get((self.program.graph.tensors[tensor], self.shapes[tensor]), ())
        return next((each for each in alike if self.position(each) >= near), tensor)

    @cached_property
    def _visits(self) -> dict[tuple[TensorInfo, Shape], list[int]]:
        visits = defaultdict(list)
        for tensor in (each for each in self.program.producer if each in self.varying):
            visits[self.program.graph.tensors[tensor], self.shapes[tensor]].append(tensor)
        return visits

    def values(self, tensor: int) -> Lanes:
        if tensor in self.program.constants:
            return [self.program.constants[tensor].array] * SAMPLES
        return [self._trace[tensor, lane] for lane in range(SAMPLES)]

    def array(self, tensor: int, lane: int = 0) -> Array:
        return np.asarray(self._trace[tensor, lane])

    def tolerance(self, tensor: int) -> Tolerance:
        while self._reached <= self.position(tensor) and self._advance():
            pass
        if exact := self._exact.pop(tensor, None):
            self._measure_noise(tensor, exact)
        if tensor not in self._tolerances:
            array = self.array(tensor)
            fixed = Tolerance.fixed(array, DataType.from_numpy(array.dtype))
            self._tolerances[tensor] = fixed if is_float(array) else Tolerance()
        return self._tolerances[tensor]

    def of_size(self, size: int, near: int) -> list[int]:
        """Varying tensors of this size, from a little before the position `near` onward."""
        return self._by_size[size][self._window(size, near)]

    def proposals(self, arrays: Sequence[Array], near: int, slack: float) -> list[int]:
        """Tensors whose fingerprint is within `slack` of this one, likeliest first."""
        size = arrays[0].size
        if size not in self._prints:
            return []
        window = self._window(size, near)
        ours, theirs = self._prints[size][window], fingerprint(arrays)
        with np.errstate(all="ignore"):
            gaps = np.fmax(np.abs(ours - theirs) / (ours + theirs), 0)
        close = np.flatnonzero(np.maximum(np.maximum(gaps[:, 0], gaps[:, 1]), gaps[:, 2]) <= slack)
        tensors = self._by_size[size][window]

        def rank(tensor: int, gap: float) -> tuple[float, bool, bool, int, int]:
            ahead = self.position(tensor) - near
            return gap, ahead < 0, self.shapes[tensor] != arrays[0].shape, abs(ahead), tensor

        found = map(rank, [tensors[at] for at in close], gaps[close].sum(1).round(4).tolist())
        return [each[-1] for each in sorted(found, key=lambda each: each[:-1])[:_PROPOSALS]]

    def _window(self, size: int, near: int) -> slice:
        start = bisect.bisect_left(self._by_size[size], near, key=self.position)
        return slice(max(0, start - _BEHIND), start + _AHEAD)

    def _run(self, inputs: Mapping[int, Lanes], executor: Executor) -> Iterator[tuple[int, Lanes]]:
        live = dict(inputs)
        yield from inputs.items()
        for at, operation in enumerate(self.program.operations):
            results = lanes_of.evaluate(operation, executor, live, SAMPLES)
            yield from results.items()
            live |= results
            for tensor in (*operation.reads, *operation.writes):
                if max(self.program.readers[tensor], default=at) == at:
                    del live[tensor]

    def _ask(self, golden: Side, inputs: Mapping[int, Lanes]) -> Iterator[tuple[int, Lanes]]:
        yield from inputs.items()
        wanted = [tensor for tensor in self.program.producer if golden.shows(tensor)]
        session = golden.open(wanted)
        runs = [session.sample([each[lane] for each in inputs.values()]) for lane in range(SAMPLES)]
        yield from ((tensor, [run[tensor] for run in runs]) for tensor in wanted)

    def _advance(self) -> bool:
        tensor, lanes = next(self._precise, (None, []))
        if tensor is None:
            return False
        self._reached, exact = self.position(tensor), lanes_of.numbers(lanes)
        if exact and exact[0].size > _KEPT:
            self._measure_noise(tensor, exact)
        elif exact:
            self._exact[tensor] = exact
        return True

    def _measure_noise(self, tensor: int, exact: list[Array]) -> None:
        ours = lanes_of.numbers(self.values(tensor))
        if ours and is_float(ours[0]) and exact[0].shape == ours[0].shape:
            both, kind = np.array(exact), DataType.from_numpy(ours[0].dtype)
            noise = difference(np.array(ours), both)
            self._tolerances[tensor] = Tolerance.from_noise(both, noise, kind).for_one_layer()
