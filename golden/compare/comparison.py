"""Run both sides on one sample, and measure each output and the scores behind it."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from luci_interp.core import (
    Array,
    CheckError,
    DataType,
    LuciError,
    Model,
    TensorType,
    UnsupportedError,
    Value,
)
from luci_interp.core.context import Caution
from luci_interp.golden.analysis.pairing import (
    Link,
    Order,
    Pairing,
    find_layout,
    in_source_layout,
    is_identity,
    layout_name,
)
from luci_interp.golden.analysis.precision import computes_in_float64
from luci_interp.golden.analysis.reductions import (
    is_lossy,
    is_reduced,
    output_grids,
    quantizes_in_operators,
)
from luci_interp.golden.analysis.scores import InnerScores, Scores, find_scores, keeps_order
from luci_interp.golden.compare.noise import Jitter, keep_casts
from luci_interp.golden.compare.slack import Slack, rounds_to_codes, step_of
from luci_interp.golden.numerics.measure import Measure, measure, mismatch
from luci_interp.golden.numerics.tolerance import Tolerance
from luci_interp.golden.numerics.values import difference, flatten, is_float, largest, real_values
from luci_interp.golden.runtimes.base import DeclinedError, RunError, Runtime, Session, Settings
from luci_interp.golden.runtimes.interpreter import InterpreterSession
from luci_interp.golden.runtimes.registry import INTERPRETER
from luci_interp.golden.runtimes.side import Side

Values = Mapping[int, Value]

# One run shows a small tensor's noise only by luck, so it gets more of them.
_NOISE_RUNS_SMALL, _NOISE_RUNS_LARGE, _SMALL = 12, 2, 1000
# No further run could widen a tolerance by this much.
_HOPELESS_EXCESS = 1e4
# The largest error of codes has short tails, so it needs less margin than that of floats.
_SLACK_MULTIPLE = 3
# An error of 1e-3 of the norm.
_LEAST_DECIBELS_OF_A_REWRITE = 60


class Outlet(NamedTuple):
    """One model's end of a target."""

    model: Model
    output: int
    scores: Scores | None
    # What its codes stand for, where its declared type does not say.
    grid: TensorType | None = None

    @property
    def needs(self) -> list[int]:
        return [self.output, *(self.scores.needs if self.scores else ())]

    def view(self, values: Values) -> Array:
        if self.scores:
            return self.scores.view(values)
        stored = flatten(values[self.output])[1]
        return real_values(stored, self.grid or self.model.graph.tensors[self.output].type)


class Target(NamedTuple):
    """An output, or the scores behind it, that the verdict rests on."""

    name: str
    link: Link
    source: Outlet
    converted: Outlet
    # The user's rtol and atol for the output.
    given: tuple[float | None, float | None] = (None, None)

    @property
    def is_scores(self) -> bool:
        return self.source.scores is not None


@dataclass
class SampleResult:
    # One for each target.
    measures: list[Measure]
    # From the subject's run, and then from the comparison.
    cautions: list[Caution]
    warnings: list[str] = field(default_factory=list)
    # Our run of the source does not give the golden's values.
    disputes_golden: bool = False
    # Positions of the converted model's graphs that have run so far.
    graphs_run: frozenset[int] = frozenset()
    # Why the subject could not run on a sample that the reference takes.
    breakdown: CheckError | RunError | None = None

    @property
    def clearly_fails(self) -> bool:
        return any(found.is_clear_failure for found in self.measures)


class _Sessions:
    """What a worker opens once and keeps."""

    def __init__(self, comparison: Comparison) -> None:
        self._reference, self._subject = comparison.reference, comparison.subject
        targets = comparison.targets
        self.subject = self._subject.interpret(t for each in targets for t in each.converted.needs)
        self.reference = self._reference.open(t for each in targets for t in each.source.needs)

    @cached_property
    def tested(self) -> Session:
        """The converted model in the subject's runtime. `subject` is always our run of it."""
        is_ours = self._subject.runtime is INTERPRETER
        return self.subject if is_ours else self._subject.open(self.subject.wanted)

    @cached_property
    def source(self) -> InterpreterSession:
        return self._reference.interpret(self.reference.wanted)

    @cached_property
    def source_in_float64(self) -> InterpreterSession:
        return self._reference.interpret(self.reference.wanted, in_float64=True)

    @cached_property
    def subject_in_float64(self) -> InterpreterSession:
        return self._subject.interpret(self.subject.wanted, in_float64=True)


@dataclass(frozen=True)
class Comparison:
    """All that is fixed before the first sample. It can be sent to a worker."""

    pairing: Pairing
    reference: Side
    # Both sides run one file, so it is the runtimes that are compared.
    shares_graph: bool = False
    # The user's rtol and atol, by the position of the source's output.
    given: Mapping[int, tuple[float | None, float | None]] = field(default_factory=dict)
    # Scores inside the graphs, which only aligning them can pair.
    inner_targets: Sequence[Target] = ()
    # What runs the subject, if our interpreter does not. That is then the reference.
    backend: Runtime | None = None

    def __getstate__(self) -> dict[str, object]:
        return {key: value for key, value in vars(self).items() if key != "sessions"}

    @property
    def source(self) -> Model:
        return self.pairing.source

    @property
    def converted(self) -> Model:
        return self.pairing.converted

    @property
    def settings(self) -> Settings:
        return self.reference.settings

    @property
    def subject(self) -> Side:
        history = [self.pairing.converted_inputs(each) for each in self.reference.history]
        return Side(self.converted, self.settings, self.backend or INTERPRETER, history)

    @property
    def other_side(self) -> Side:
        """The one that our run of the converted model is set against."""
        return self.subject if self.backend else self.reference

    @cached_property
    def is_coarse(self) -> bool:
        """The backend may rightly differ by more than float32's rounding, so layers count too."""
        if self.backend is None:
            return False
        return is_reduced(self.converted) or self.backend.precision() is not DataType.FLOAT32

    @cached_property
    def is_lossy(self) -> bool:
        """Then no tolerance on the outputs tells right from wrong, and the layers must."""
        return not self.shares_graph and is_lossy(self.source, self.converted)

    @property
    def rests_on_layers(self) -> bool:
        """Whether a faulty layer fails though the outputs are within what rounding may do."""
        is_dump = self.shares_graph and not self.reference.runtime.can_run_again
        is_loose = self.is_coarse or (is_dump and is_reduced(self.converted))
        return self.is_lossy or not self.targets or (is_loose and not self.given)

    @cached_property
    def drops_float64(self) -> bool:
        return computes_in_float64(self.source) and not computes_in_float64(self.converted)

    @cached_property
    def sessions(self) -> _Sessions:
        return _Sessions(self)

    @cached_property
    def targets(self) -> list[Target]:
        scores = [] if self.is_lossy else [*self.score_targets, *self.inner_targets]
        return [*self._output_targets(), *scores]

    @cached_property
    def score_targets(self) -> list[Target]:
        found = []
        for name, link, source, converted, given in self._output_targets():
            a, b = (find_scores(each.model.graph, each.output) for each in (source, converted))
            if (
                a
                and b
                and a.squash.kernel is b.squash.kernel
                and all(map(self.reference.shows, a.needs))
                and all(map(self.subject.shows, b.needs))
            ):
                outlets = source._replace(scores=a), converted._replace(scores=b)
                found.append(Target(f"{name} before {a.squash.operator}", link, *outlets, given))
        return found

    def _output_targets(self) -> Iterator[Target]:
        for link in self.pairing.outputs:
            source = Outlet(self.source, self.source.graph.outputs[link.source], None)
            converted = Outlet(self.converted, self.converted.graph.outputs[link.converted], None)
            if self.is_lossy:
                a, b = output_grids(self.source, source.output, self.converted, converted.output)
                source, converted = source._replace(grid=a), converted._replace(grid=b)
            if self.reference.shows(source.output):
                name = self.source.graph.tensors[source.output].name or f"output {link.source}"
                yield Target(
                    name, link, source, converted, self.given.get(link.source, (None, None))
                )

    def check(self, inputs: Sequence[Value]) -> SampleResult:
        sessions = self.sessions
        try:
            actual = sessions.tested.sample(self.pairing.converted_inputs(inputs))
        except DeclinedError:
            raise
        except (CheckError, RunError) as error:
            return self._broken_down(inputs, error)
        golden = sessions.reference.sample(inputs)
        result = SampleResult([], [])
        noise = (_CoarseNoise if self.is_coarse else _Noise)(self, inputs, golden, result)
        ours = sessions.source if self.backend else sessions.subject
        result.cautions, result.graphs_run = ours.cautions, ours.graphs_run
        for target in self.targets:
            found = self.measure(target, actual, golden, noise.tolerance(target))
            # Noise only grows with more runs, so stopping at agreement gives the same verdict.
            while (
                not self.is_lossy
                and found.excess > 1
                and not found.mismatch
                and noise.run_again(target, found.excess)
            ):
                found = self.measure(target, actual, golden, noise.tolerance(target))
            result.measures.append(found)
        if not self.shares_graph and not all(found.agrees for found in result.measures):
            result.disputes_golden = noise.disputes_golden()
        if result.disputes_golden and not self.is_lossy:
            for target, found in zip(self.targets, result.measures):
                by_source = self.measure(target, actual, noise.first_run, found.tolerance)
                found.is_disputed = by_source.agrees and not found.agrees
        if self.is_lossy and any(found.mismatch or found.counts[2] for found in result.measures):
            with suppress(LuciError):
                self._note_disputed_non_finite(inputs, actual, result)
        if result.clearly_fails and not (self.is_lossy or self.shares_graph):
            with suppress(LuciError):
                self._note_noisier(inputs, result)
        return result

    def _broken_down(self, inputs: Sequence[Value], error: CheckError | RunError) -> SampleResult:
        """The subject's fault, if both our interpreter and the reference run the source."""
        try:
            self.sessions.source.sample(inputs)
            self.sessions.reference.sample(inputs)
        except LuciError:
            raise error from None
        who = "the runtime breaks down" if self.backend else "the converted model cannot run"
        measures = [mismatch(f"is not computed, as {who}") for _ in self.targets]
        return SampleResult(measures, [], breakdown=error)

    def _note_disputed_non_finite(
        self, inputs: Sequence[Value], actual: Values, result: SampleResult
    ) -> None:
        """Runtimes treat NaN each in its own way, which is not the conversion's doing."""
        ours = self.sessions.source.sample(inputs)
        for target, found in zip(self.targets, result.measures):
            by_source = self.measure(target, actual, ours, found.tolerance)
            if (found.mismatch or found.counts[2]) and not (
                by_source.mismatch or by_source.counts[2]
            ):
                found.is_disputed = True

    def _note_noisier(self, inputs: Sequence[Value], result: SampleResult) -> None:
        """A finite difference that float64 takes away is rounding, however large it is."""
        feed, sessions = self.pairing.converted_inputs(inputs), self.sessions
        actual = sessions.subject_in_float64.sample(feed, keep_casts, keep_casts)
        golden = sessions.source_in_float64.sample(inputs, keep_casts, keep_casts)
        for target, found in zip(self.targets, result.measures):
            if not found.is_clear_failure or found.mismatch or found.counts[2]:
                continue
            found.is_rounding = self.measure(target, actual, golden, found.tolerance).excess <= 1
            is_slight = (found.sqnr_db or 0) >= _LEAST_DECIBELS_OF_A_REWRITE
            if found.is_rounding and is_slight and found.tolerance.basis != "given":
                found.excuse = "the conversion rounds more than its source, and agrees in float64"

    def measure(self, target: Target, actual: Values, golden: Values, own: Tolerance) -> Measure:
        reference, subject = golden[target.source.output], actual[target.converted.output]
        order: Order | None = ()
        if isinstance(reference, np.ndarray) and isinstance(subject, np.ndarray):
            order = find_layout(reference.shape, subject.shape, target.link.reading)
        elif flatten(reference)[0] != flatten(subject)[0]:
            order = None
        if order is None:
            return mismatch(f"is {flatten(subject)[0]}, but the golden is {flatten(reference)[0]}")
        expected = target.source.view(golden)
        order = () if isinstance(target.source.scores, InnerScores) else order
        found = in_source_layout(target.converted.view(actual), order)
        if found.shape != expected.shape:
            return mismatch(f"has {found.size} scores, but the golden has {expected.size}")
        if expected.size and _kind(found) != _kind(expected):
            return mismatch(f"holds {found.dtype}, but the golden holds {expected.dtype}")
        given, is_yours = target.given, is_float(expected) and not target.is_scores
        result = measure(found, expected, own.overridden(*given) if is_yours else own, own)
        result.layout = None if is_identity(order) else layout_name(order)
        if target.source.scores and not result.agrees:
            if target.source.scores.is_picked_from and keeps_order(found, expected):
                result.excuse = "a softmax or a factor before the argmax cannot change its choice"
            elif given != (None, None) and is_float(flatten(reference)[1]):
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
        if comparison.is_lossy and quantizes_in_operators(comparison.source):
            return
        try:
            self._runs.append(comparison.sessions.source.sample(inputs))
            self._exact = comparison.sessions.source_in_float64.sample(inputs)
        except LuciError as error:
            reason = "unsupported" if isinstance(error, UnsupportedError) else "refused"
            result.warnings.append(
                f"the tolerance is a fixed one, as the source is {reason}: {error}"
            )
        else:
            if not (comparison.is_lossy or comparison.shares_graph):
                cautions = comparison.sessions.source.cautions
                result.warnings += [f"in the source, {each.text}" for each in cautions]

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
        found = Tolerance.from_noise(
            exact, np.max(errors, axis=0), element_type, float(is_squashed)
        )
        return found.for_rewritten_kernels(exact) if self._comparison.backend else found

    def _element_type(self, target: Target, stored: Array) -> DataType:
        """The narrower of the two sides': TFLite has next to no float64."""
        declared = target.converted.model.graph.tensors[target.converted.output].type
        ours = DataType.from_numpy(stored.dtype)
        is_single = declared is not None and declared.element_type is DataType.FLOAT32
        is_narrowed = ours is DataType.FLOAT64 and (is_single or self._comparison.drops_float64)
        return DataType.FLOAT32 if is_narrowed else ours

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
            self._runs[-1] = self._comparison.sessions.source.sample(self._inputs, jitter, jitter)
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


class _CoarseNoise(_Noise):
    """With how far the outputs move when each layer is off by what its runtime may do to it."""

    def __init__(
        self, comparison: Comparison, inputs: Sequence[Value], golden: Values, result: SampleResult
    ) -> None:
        super().__init__(comparison, inputs, golden, result)
        self._precision = comparison.subject.runtime.precision()
        self._disturbed: list[Values] = []
        self._disturb()

    def tolerance(self, target: Target) -> Tolerance:
        side, graph = target.source, target.source.model.graph
        tensor = side.scores.tensor if side.scores else side.output
        expected, producer = side.view(self._golden), graph.producers.get(tensor)
        if expected.dtype == object:
            return Tolerance()
        views = (
            view for run in self._disturbed if (view := side.view(run)).shape == expected.shape
        )
        noise = np.max([np.abs(difference(view, expected)) for view in (expected, *views)], axis=0)
        if is_float(flatten(self._golden[tensor])[1]):
            own, kind = super().tolerance(target).uncapped(), self._precision
            if not noise.any():
                return own
            coarse = Tolerance.from_noise(expected, noise, kind).uncapped()
            return Tolerance(max(own.rtol, coarse.rtol), max(own.atol, coarse.atol), "model")
        steps = bool(producer and rounds_to_codes(graph, producer, tensor)) * (
            2 if side.scores else 1
        )
        atol = steps * step_of(graph, tensor) * (1 + 1e-6) + _SLACK_MULTIPLE * largest(noise)
        return Tolerance(0, atol, "model") if atol else Tolerance()

    def run_again(self, target: Target, excess: float = 0) -> bool:
        if is_due := super().run_again(target, excess):
            self._disturb()
        return is_due

    def _disturb(self) -> None:
        spared = self._comparison.source.graph.outputs
        slack = Slack(len(self._runs), self._precision, spared)
        with suppress(LuciError):
            self._disturbed.append(
                self._comparison.sessions.source.sample(self._inputs, slack, slack)
            )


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
