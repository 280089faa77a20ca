"""One model against a runtime or a dump: judge each node alone, fed the golden's own values."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from luci_interp.core import Array, DataType, Model, Node, Trait, Value
from luci_interp.golden.analysis.pairing import find_layout, in_source_layout
from luci_interp.golden.compare.comparison import Comparison
from luci_interp.golden.compare.diagnosis import Diagnosis, Excerpt, Reproducer
from luci_interp.golden.compare.dump_layout import turn_cubes
from luci_interp.golden.compare.noise import runtime_error
from luci_interp.golden.numerics.describe import describe_error, locate_error, unit_of
from luci_interp.golden.numerics.tolerance import NOISE_MULTIPLE, Tolerance
from luci_interp.golden.numerics.trace import Trace
from luci_interp.golden.numerics.values import (
    as_float64,
    difference,
    is_float,
    largest,
    relative_error,
    rms,
)
from luci_interp.golden.report.neighbourhood import survey_one_graph
from luci_interp.golden.report.records import (
    MOST_SUSPECTS,
    Evidence,
    Finding,
    Layer,
    Suspect,
    guess_among,
)
from luci_interp.golden.runtimes.interpreter import InterpreterSession, Written
from luci_interp.golden.runtimes.side import Side
from luci_interp.loaders.detect import format_of

_BYTES_PER_RUN = 256 << 20
_MOST_FINDINGS = 8
# The share of a quantized result that may sit on a rounding tie.
_TIE_SHARE = 0.005
_LEAST_SHARE = 2.0**-19


def check_nodes(comparison: Comparison, inputs: Sequence[Value]) -> Diagnosis:
    """The subject's model is the reference's own, or that with other casts."""
    subject, reference = comparison.subject, comparison.reference
    plain, alone, exact = (subject.interpret((), wide) for wide in (False, False, True))
    trace = _golden_trace(plain, reference, inputs)
    if not reference.runtime.can_run_again:
        turn_cubes(trace, plain.writes(inputs))
    judge = _Judge(subject.model, reference, trace, inputs)
    for together in zip(plain.writes(inputs), alone.writes(inputs), exact.writes(inputs)):
        judge.see(*together)
    return judge.diagnosis


def _golden_trace(subject: InterpreterSession, reference: Side, inputs: Sequence[Value]) -> Trace:
    trace = Trace()
    for wanted in _batches(subject, reference, inputs):
        for tensor, value in zip(wanted, reference.open(wanted).run(inputs)):
            trace[tensor] = value
    return trace


def _batches(
    subject: InterpreterSession, reference: Side, inputs: Sequence[Value]
) -> Iterator[list[int]]:
    """A runtime holds all that it is asked for at once, so a large model takes several runs."""
    batch: list[int] = []
    size = 0
    for written in subject.writes(inputs):
        array = written.array
        if written.node and array is not None and array.size and reference.shows(written.tensor):
            batch.append(written.tensor)
            size += array.nbytes
        if size > _BYTES_PER_RUN:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


class _Judge:
    def __init__(
        self, model: Model, reference: Side, trace: Trace, inputs: Sequence[Value]
    ) -> None:
        self._model, self._runtime, self._trace = model, reference.runtime.name, trace
        self._inputs = dict(zip(model.graph.inputs, inputs))
        self._errors: dict[int, float] = {}
        self._agreeing: set[int] = set()
        # For a tensor that the golden lacks: the nodes since the last that it has.
        self._unchecked: dict[int, list[Node]] = {}
        self.diagnosis = Diagnosis()

    def see(self, plain: Written, alone: Written, exact: Written) -> None:
        node, tensor, actual = alone.node, alone.tensor, alone.array
        if node is None:
            return
        inherited = max((self._errors.get(each, 0.0) for each in node.reads), default=0.0)
        self._errors[tensor] = inherited
        behind = [node, *(each for read in node.reads for each in self._unchecked.get(read, ()))]
        if tensor not in self._trace or actual is None:
            self._unchecked[tensor] = list(dict.fromkeys(behind))[:MOST_SUSPECTS]
            return
        expected = _like(actual, np.asarray(self._trace[tensor]))
        if not (node.has(Trait.RANDOM)) and actual.dtype != object:
            if plain.array is not None and plain.array.shape == expected.shape:
                self._errors[tensor] = relative_error(plain.array, expected)
            self._judge(
                alone, actual, expected, exact.array, list(dict.fromkeys(behind)), inherited
            )
        if expected.shape == actual.shape and expected.dtype == actual.dtype:
            alone.replace(expected)
            exact.replace(expected)

    def _judge(
        self,
        written: Written,
        actual: Array,
        expected: Array,
        exact: Array | None,
        nodes: list[Node],
        inherited: float,
    ) -> None:
        node, name = nodes[0], self._model.graph.tensors[written.tensor].name
        tolerance = self._tolerance(written, actual, exact)
        fits = actual.shape == expected.shape and actual.dtype == expected.dtype
        wrong = tolerance.ratios(actual, expected) > 1 if fits else np.ones(1, bool)
        agrees = not wrong.any() or (fits and self._are_ties(written, actual, expected, wrong))
        own = relative_error(actual, expected) if fits else None
        allowed = tolerance.rtol + tolerance.atol / (rms(expected) or 1)
        verdict, diagnosis = "pass" if agrees else "fail", self.diagnosis
        diagnosis.layers.append(
            Layer(
                node.index,
                node.operator,
                name,
                name,
                verdict,
                own,
                allowed,
                inherited,
                self._errors[written.tensor],
            )
        )
        if agrees:
            self._agreeing.add(written.tensor)
        if agrees or len(diagnosis.findings) == _MOST_FINDINGS:
            return
        if not diagnosis.findings:
            diagnosis.reproducer = self._reproducer(nodes, written.tensor, expected, tolerance)
        unit = unit_of(self._model.graph, written.tensor, actual)
        description = describe_error(name, actual, expected, unit)
        if fits and exact is not None and is_float(actual) and exact.shape == actual.shape:
            description = f"{self._arbitration(actual, expected, exact)}; {description}"
        suspects = [Suspect.of(each) for each in nodes[:MOST_SUSPECTS]]
        around = survey_one_graph(self._model.graph, nodes, self._agreeing, written.tensor)
        finding = Finding(suspects, [node.name or name], None, description, neighbourhood=around)
        finding = self._qualified(finding, nodes)
        if fits:
            location = locate_error(wrong, format_of(self._model).channels_first)
            finding = replace(finding, location=location, evidence=Evidence(name, expected, actual))
        diagnosis.findings.append(finding)

    def _qualified(self, finding: Finding, nodes: list[Node]) -> Finding:
        """Nothing tells the nodes between two of the golden's tensors apart."""
        graph = self._model.graph
        shown = (t for t in graph.producers if t in self._trace and t not in graph.outputs)
        if nodes[1:] and next(shown, None) is None:
            caveat = (
                "only the outputs are known, so any operator may be at fault; add inner tensors "
                "to the dump, under the model's names for them, to locate it"
            )
            return replace(finding, suspects=[], source_nodes=[], caveat=caveat)
        return replace(finding, caveat=guess_among(finding.suspects[1:]))

    def _tolerance(self, written: Written, actual: Array, exact: Array | None) -> Tolerance:
        kind = DataType.from_numpy(actual.dtype)
        if not is_float(actual):
            return Tolerance()
        if exact is None or exact.shape != actual.shape:
            return Tolerance.fixed(actual, kind)
        noise, theirs = np.abs(difference(actual, exact)), runtime_error(written)
        tolerance = Tolerance.from_noise(exact, noise if theirs is None else noise + theirs, kind)
        # A few elements show the noise only by luck, and a sum's follows its terms, not its result.
        scale = largest(as_float64(actual))
        if written.node and written.node.has(Trait.REDUCES | Trait.WEIGHS):
            scale = max(
                scale, rms(written.frame.tensor(written.node.operands[0]).data) / NOISE_MULTIPLE
            )
        return replace(
            tolerance,
            atol=max(tolerance.uncapped_atol, min(tolerance.rtol, _LEAST_SHARE) * scale),
            by_slice=(),
        )

    def _are_ties(self, written: Written, actual: Array, expected: Array, wrong: Array) -> bool:
        """ONNX rescales in floats and leaves their order open. Circle and TFLite are exact."""
        if is_float(actual) or not (written.node and written.node.has(Trait.GIVES_CODES)):
            return False
        are_few = wrong.sum() <= max(1, _TIE_SHARE * wrong.size)
        return bool(are_few) and largest(difference(actual, expected)) <= 1

    def _arbitration(self, actual: Array, expected: Array, exact: Array) -> str:
        ours, theirs = (relative_error(side, exact) for side in (actual, expected))
        if 4 * ours < theirs:
            return f"float64 agrees with luci-interp, not with {self._runtime}"
        if 4 * theirs < ours:
            return f"float64 agrees with {self._runtime}, not with luci-interp"
        return "float64 agrees with neither side"

    def _reproducer(
        self, nodes: list[Node], result: int, expected: Array, tolerance: Tolerance
    ) -> Reproducer | None:
        graph = self._model.graph
        inner = {tensor for node in nodes for tensor in node.writes}
        values: dict[int, Value] = {result: expected}
        for tensor in (each for node in nodes for each in node.reads if each not in inner):
            if tensor in self._trace or tensor in self._inputs:
                values[tensor] = (
                    self._inputs[tensor] if tensor in self._inputs else self._trace[tensor]
                )
            elif tensor in graph.producers:
                return None
        excerpt = Excerpt(self._model, sorted(nodes, key=lambda node: node.index), values, result)
        return Reproducer(excerpt, None, tolerance.rtol, tolerance.atol)


def _like(actual: Array, stored: Array) -> Array:
    """A dump may hold floats of another width, or channels in another place."""
    order = find_layout(actual.shape, stored.shape)
    stored = stored if order is None else in_source_layout(stored, order)
    kinds = [DataType.from_numpy(array.dtype) for array in (actual, stored)]
    is_alike = all(kind.is_float for kind in kinds) or (
        all(kind.is_integer for kind in kinds)
        and np.array_equal(stored.astype(actual.dtype), stored)
    )
    return stored.astype(actual.dtype, copy=False) if is_alike else stored
