"""What is compared: the two sides, and each output and the scores behind it."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from luci_interp.core import (
    Array,
    CheckError,
    DataType,
    Model,
    Shape,
    TensorType,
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
)
from luci_interp.golden.analysis.scores import InnerScores, Scores, find_scores, keeps_order
from luci_interp.golden.numerics.measure import Measure, measure, mismatch
from luci_interp.golden.numerics.tolerance import Tolerance
from luci_interp.golden.numerics.values import are_equal, flatten, is_float, real_values
from luci_interp.golden.runtimes.base import RunError, Runtime, Session, Settings
from luci_interp.golden.runtimes.interpreter import InterpreterSession
from luci_interp.golden.runtimes.registry import INTERPRETER
from luci_interp.golden.runtimes.side import Side

Values = Mapping[int, Value]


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


class Precedent(NamedTuple):
    tolerance: Tolerance
    # Of the golden that it was measured for.
    shape: Shape
    sizes: Array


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
    # By target: the tolerance that the source's noise gave, for a later sample to go by.
    precedents: dict[int, Precedent] = field(default_factory=dict)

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
        self._ahead: tuple[Sequence[Value], Values] | None = None

    def run_ahead(self, inputs: Sequence[Value]) -> None:
        """Try the reference on a sample, and keep the results for `golden`."""
        self._ahead = inputs, self.reference.sample(inputs)

    def golden(self, inputs: Sequence[Value]) -> Values:
        ahead, self._ahead = self._ahead, None
        if ahead and are_equal(ahead[0], inputs):
            return ahead[1]
        return self.reference.sample(inputs)

    @cached_property
    def tested(self) -> Session:
        """The converted model in the subject's runtime. `subject` is always our run of it."""
        is_ours = self._subject.runtime is INTERPRETER
        return self.subject if is_ours else self._subject.open(self.subject.wanted)

    @cached_property
    def source(self) -> InterpreterSession:
        if isinstance(self.reference, InterpreterSession):
            return self.reference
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
    def weight_bytes(self) -> int:
        infos = (info for graph in self.source.graphs for info in graph.tensors)
        return sum(info.constant.nbytes for info in infos if info.constant is not None)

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

    def measure(
        self,
        target: Target,
        actual: Values,
        golden: Values,
        own: Tolerance,
        expected: Array | None = None,
    ) -> Measure:
        """`expected` is the golden's view, if it is at hand."""
        reference, subject = golden[target.source.output], actual[target.converted.output]
        order: Order | None = ()
        if isinstance(reference, np.ndarray) and isinstance(subject, np.ndarray):
            order = find_layout(reference.shape, subject.shape, target.link.reading)
        elif flatten(reference)[0] != flatten(subject)[0]:
            order = None
        if order is None:
            return mismatch(f"is {flatten(subject)[0]}, but the golden is {flatten(reference)[0]}")
        expected = target.source.view(golden) if expected is None else expected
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
