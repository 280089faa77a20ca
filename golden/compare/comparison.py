"""Run both sides on one sample, and measure each output and the scores behind it."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from luci_interp.core import Array, DataType, LuciError, Model, UnsupportedError, Value
from luci_interp.golden.analysis.pairing import (
    Link,
    Order,
    Pairing,
    find_layout,
    in_source_layout,
    is_identity,
    layout_name,
)
from luci_interp.golden.analysis.reductions import quantizes_in_operators
from luci_interp.golden.analysis.scores import Scores, find_scores, keeps_order
from luci_interp.golden.compare.noise import Jitter
from luci_interp.golden.numerics.measure import Measure, measure, mismatch
from luci_interp.golden.numerics.tolerance import Tolerance
from luci_interp.golden.numerics.values import difference, flatten, is_float, real_values
from luci_interp.golden.runtimes.base import Oracle
from luci_interp.golden.runtimes.interpreter import Meddler, Ours
from luci_interp.golden.runtimes.registry import Golden
from luci_interp.golden.runtimes.settings import Settings

Values = Mapping[int, Value]

# One run shows a small tensor's noise only by luck, so it gets more of them.
_NOISE_RUNS_SMALL, _NOISE_RUNS_LARGE, _SMALL = 12, 2, 1000
# No further run could widen a tolerance by this much.
_HOPELESS_EXCESS = 1e4


class Side(NamedTuple):
    """One model's end of a target."""

    model: Model
    output: int
    scores: Scores | None

    @property
    def needs(self) -> list[int]:
        return [self.output, *(self.scores.needs if self.scores else ())]

    def view(self, values: Values) -> Array:
        if self.scores:
            return self.scores.view(values)
        return real_values(
            flatten(values[self.output])[1], self.model.graph.tensors[self.output].type
        )


class Target(NamedTuple):
    """An output, or the scores behind it, that the verdict rests on."""

    name: str
    link: Link
    source: Side
    converted: Side

    @property
    def is_scores(self) -> bool:
        return self.source.scores is not None


@dataclass
class SampleResult:
    # One for each target.
    measures: list[Measure]
    warnings: list[str] = field(default_factory=list)
    # Our run of the source does not give the golden's values.
    disputes_golden: bool = False
    # Positions of the converted model's graphs that have run so far.
    graphs_run: frozenset[int] = frozenset()


class _Runtimes:
    """What a worker opens once and keeps."""

    def __init__(self, comparison: Comparison) -> None:
        self._comparison = comparison
        self._wanted = _unique(t for target in comparison.targets for t in target.source.needs)
        wanted = _unique(t for target in comparison.targets for t in target.converted.needs)
        self.converted = Ours(comparison.converted, comparison.settings, wanted)
        self.golden = comparison.golden.open(self._wanted)

    @cached_property
    def source(self) -> Ours:
        return Ours(self._comparison.source, self._comparison.settings, self._wanted)

    @cached_property
    def source_in_float64(self) -> Ours:
        return Ours(self._comparison.source, self._comparison.settings, self._wanted, True)


class Comparison:
    """All that is fixed before the first sample. It can be sent to a worker."""

    def __init__(self, pairing: Pairing, golden: Golden, mode: str) -> None:
        self.pairing, self.golden, self.mode = pairing, golden, mode
        self.source, self.converted = pairing.source, pairing.converted
        self.settings: Settings = golden.settings
        self.score_targets = list(self._score_targets())
        self.targets = [*self._output_targets(), *(() if mode == "lossy" else self.score_targets)]

    def __getstate__(self) -> dict[str, object]:
        return {key: value for key, value in vars(self).items() if key != "runtimes"}

    @cached_property
    def runtimes(self) -> _Runtimes:
        return _Runtimes(self)

    def _output_targets(self) -> Iterator[Target]:
        for link in self.pairing.outputs:
            ours = Side(self.source, self.source.graph.outputs[link.source], None)
            theirs = Side(self.converted, self.converted.graph.outputs[link.converted], None)
            if self.golden.has(ours.output):
                name = self.source.graph.tensors[ours.output].name or f"output {link.source}"
                yield Target(name, link, ours, theirs)

    def _score_targets(self) -> Iterator[Target]:
        for name, link, ours, theirs in self._output_targets():
            a, b = (find_scores(side.model.graph, side.output) for side in (ours, theirs))
            if a and b and a.kind == b.kind and all(map(self.golden.has, a.needs)):
                label = f"{name} before {a.squash.operator}"
                yield Target(label, link, ours._replace(scores=a), theirs._replace(scores=b))

    def check(self, inputs: Sequence[Value]) -> SampleResult:
        runtimes = self.runtimes
        actual = run(runtimes.converted, self.pairing.converted_inputs(inputs))
        golden = run(runtimes.golden, inputs)
        result = SampleResult([], runtimes.converted.warnings)
        noise = _Noise(self, inputs, golden, result)
        for target in self.targets:
            found = self.measure(target, actual, golden, noise.tolerance(target))
            # Noise only grows with more runs, so stopping at agreement gives the same verdict.
            while (
                self.mode != "lossy"
                and found.excess > 1
                and not found.mismatch
                and noise.run_again(target, found.excess)
            ):
                found = self.measure(target, actual, golden, noise.tolerance(target))
            result.measures.append(found)
        if self.mode != "runtime" and not all(found.agrees for found in result.measures):
            result.disputes_golden = noise.disputes_golden()
        if result.disputes_golden and self.mode == "exact":
            for target, found in zip(self.targets, result.measures):
                ours = self.measure(target, actual, noise.first_run, found.tolerance)
                found.is_disputed = ours.agrees and not found.agrees
        result.graphs_run = runtimes.converted.graphs_run
        return result

    def measure(self, target: Target, actual: Values, golden: Values, own: Tolerance) -> Measure:
        ours, theirs = golden[target.source.output], actual[target.converted.output]
        order: Order | None = ()
        if isinstance(ours, np.ndarray) and isinstance(theirs, np.ndarray):
            order = find_layout(ours.shape, theirs.shape, target.link.is_forced)
        elif flatten(ours)[0] != flatten(theirs)[0]:
            order = None
        if order is None:
            return mismatch(f"is {flatten(theirs)[0]}, but the golden is {flatten(ours)[0]}")
        expected = target.source.view(golden)
        found = in_source_layout(target.converted.view(actual), order)
        if found.shape != expected.shape:
            return mismatch(f"has {found.size} scores, but the golden has {expected.size}")
        if expected.size and _kind(found) != _kind(expected):
            return mismatch(f"holds {found.dtype}, but the golden holds {expected.dtype}")
        position = target.link.source
        given = self.settings.rtol.get(position), self.settings.atol.get(position)
        is_yours = is_float(expected) and not target.is_scores
        result = measure(found, expected, own.overridden(*given) if is_yours else own, own)
        result.layout = None if is_identity(order) else layout_name(order)
        if target.source.scores and not result.agrees:
            if target.source.scores.is_picked_from and keeps_order(found, expected):
                result.excuse = "a softmax or a factor before the argmax cannot change its choice"
            elif given != (None, None) and is_float(flatten(ours)[1]):
                result.excuse = "the given tolerance is for the output alone"
        return result


class _Noise:
    """The source's own rounding noise on one sample: our run of it against our float64 run."""

    def __init__(
        self, comparison: Comparison, inputs: Sequence[Value], golden: Values, result: SampleResult
    ) -> None:
        self._comparison, self._inputs, self._golden = comparison, inputs, golden
        self._runs: list[Values] = []
        self._exact: Values | None = None
        if comparison.mode == "lossy" and quantizes_in_operators(comparison.source):
            return
        try:
            self._runs.append(run(comparison.runtimes.source, inputs))
            self._exact = run(comparison.runtimes.source_in_float64, inputs)
        except LuciError as error:
            reason = "unsupported" if isinstance(error, UnsupportedError) else "refused"
            result.warnings.append(
                f"the tolerance is a fixed one, as the source is {reason}: {error}"
            )
        else:
            result.warnings += [
                f"in the source, {text}"
                for text in comparison.runtimes.source.warnings
                if comparison.mode == "exact"
            ]

    @property
    def first_run(self) -> Values:
        return self._runs[0]

    def tolerance(self, target: Target) -> Tolerance:
        side = target.source
        stored = flatten(self._golden[side.scores.tensor if side.scores else side.output])[1]
        if not is_float(stored):
            return Tolerance()
        element_type = self._element_type(target, stored)
        # A float64 source shows nothing of what float32 does to it.
        if self._exact is None or element_type.numpy != stored.dtype:
            return Tolerance.fixed(side.view(self._golden), element_type)
        exact = side.view(self._exact)
        views = [side.view(values) for values in self._runs]
        errors = [np.abs(difference(view, exact)) for view in views if view.shape == exact.shape]
        if not errors:
            return Tolerance.fixed(side.view(self._golden), element_type)
        # A squashed output may be tiny, but runtimes approximate it on the scale of 1.
        is_squashed = not side.scores and find_scores(side.model.graph, side.output) is not None
        return Tolerance.from_noise(exact, np.max(errors, axis=0), element_type, float(is_squashed))

    def _element_type(self, target: Target, stored: Array) -> DataType:
        """The narrower of the two sides': TFLite has next to no float64."""
        declared = target.converted.model.graph.tensors[target.converted.output].type
        ours = DataType.from_numpy(stored.dtype)
        is_single = declared is not None and declared.element_type is DataType.FLOAT32
        return DataType.FLOAT32 if is_single and ours is DataType.FLOAT64 else ours

    def run_again(self, target: Target, excess: float = 0) -> bool:
        """Take another look at the noise, with other runtimes' errors put in, if one is due."""
        size = flatten(self._golden[target.source.output])[1].size
        most = _NOISE_RUNS_SMALL if size < _SMALL else _NOISE_RUNS_LARGE
        if self._exact is None or len(self._runs) > (most if excess < _HOPELESS_EXCESS else 1):
            return False
        self._runs.append(self._runs[0])
        # A disturbed run may take a path that the model cannot follow.
        with suppress(LuciError):
            jitter = Jitter(len(self._runs))
            self._runs[-1] = run(self._comparison.runtimes.source, self._inputs, jitter)
        return True

    def disputes_golden(self) -> bool:
        for target in self._comparison.targets if self._runs else ():
            ours, golden = target.source.view(self._runs[0]), target.source.view(self._golden)
            if ours.shape != golden.shape:
                return True
            while self.tolerance(target).uncapped().excess(ours, golden) > 1:
                if not self.run_again(target):
                    return True
        return False


def run(oracle: Oracle, inputs: Sequence[Value], meddle: Meddler | None = None) -> dict[int, Value]:
    values = oracle.run(inputs, meddle) if isinstance(oracle, Ours) else oracle.run(inputs)
    return dict(zip(oracle.wanted, values))


def _unique(tensors: Iterable[int]) -> list[int]:
    return list(dict.fromkeys(tensors))


def _kind(array: Array) -> str:
    """Widths may differ: converters narrow int64 to int32."""
    kind = DataType.from_numpy(array.dtype)
    return (
        "float"
        if kind.is_float
        else "integer"
        if kind.is_integer
        else kind.name.rstrip("0123456789")
    )
