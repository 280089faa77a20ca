"""One model against a runtime or a dump: judge each node alone, fed the golden's own values."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from luci_interp.core import Array, DataType, LuciError, Node, Trait, Value
from luci_interp.golden.analysis.pairing import find_layout, in_source_layout
from luci_interp.golden.compare.bodies import GraphPair, carry_out
from luci_interp.golden.compare.comparison import Comparison
from luci_interp.golden.compare.diagnosis import Diagnosis, Excerpt, Reproducer, merged_layers
from luci_interp.golden.compare.noise import runtime_error
from luci_interp.golden.compare.slack import hybrid_share, rounds_to_codes
from luci_interp.golden.numerics.describe import describe_error, holds_codes, locate_error, unit_of
from luci_interp.golden.numerics.tolerance import NOISE_MULTIPLE, Tolerance
from luci_interp.golden.numerics.trace import Trace
from luci_interp.golden.numerics.values import (
    as_float64,
    difference,
    is_float,
    largest,
    real_values,
    relative_error,
    rms,
)
from luci_interp.golden.output.text import progress
from luci_interp.golden.report.neighbourhood import survey_one_graph
from luci_interp.golden.report.records import (
    MOST_FINDINGS,
    MOST_SUSPECTS,
    Evidence,
    Finding,
    Layer,
    Suspect,
    guess_among,
)
from luci_interp.golden.runtimes.interpreter import InterpreterSession, Meddler, Written
from luci_interp.kernels.control.control_flow import bodies_of
from luci_interp.loaders.detect import format_of
from luci_interp.loaders.lift import Lifted

_BYTES_PER_RUN = 256 << 20
# The share of a quantized result that may sit on a rounding tie.
_TIE_SHARE = 0.005
_LEAST_SHARE = 2.0**-19
# With more between two tensors of a dump, a step for each is too loose to pass on.
_MOST_LAYERS_BETWEEN = 3


def check_nodes(
    comparison: Comparison, inputs: Sequence[Value], watch: Meddler | None = None
) -> Diagnosis:
    """The subject's model is the reference's own, or that with other casts.

    `watch` sees each result, in any graph, once it holds the golden's value.
    """
    reference = comparison.reference
    # A device's kernels may be optimized ones, unless the user's tolerance says otherwise.
    tally = _Tally(allows_steps=not (reference.runtime.can_run_again or comparison.given))
    pair = GraphPair(comparison.subject, reference, Lifted.main(reference.model))
    _Judge(pair, inputs, tally, watch).run()
    return tally.diagnosis()


class _Fault(NamedTuple):
    size: float
    finding: Finding
    reproducer: Reproducer | None


@dataclass
class _Tally:
    allows_steps: bool
    layers: list[Layer] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    # The largest, in falling order.
    faults: list[_Fault] = field(default_factory=list)
    faulty: set[Suspect] = field(default_factory=set)
    # How many layers differ, but within their steps.
    stepped: int = 0
    doubt: str | None = None

    def note_steps(self, name: str, layers: int) -> None:
        self.stepped += 1
        if layers > _MOST_LAYERS_BETWEEN:
            self.doubt = (
                f"'{name}' differs by no more than {layers} layers may round, which could hide a "
                "fault: dump the tensors between them too, or say --atol 0"
            )

    def add(self, fault: _Fault) -> None:
        self.faults = sorted([*self.faults, fault], key=lambda each: -each.size)[:MOST_FINDINGS]

    def diagnosis(self) -> Diagnosis:
        found = Diagnosis(
            [each.finding for each in self.faults], merged_layers(self.layers), self.warnings
        )
        found.doubt = self.doubt
        found.reproducer = next((each.reproducer for each in self.faults), None)
        found.more_findings = len(self.faulty) - len(self.faults)
        if self.faults[1:]:
            found.notes.append("The faults are listed by size, the largest first.")
        if self.stepped:
            found.notes.append(
                f"Optimized kernels round in their own way, so a step is allowed for each layer: "
                f"{self.stepped} used it. --atol 0 allows none."
            )
        return found


def _golden_trace(subject: InterpreterSession, pair: GraphPair, inputs: Sequence[Value]) -> Trace:
    trace = Trace()
    for wanted in _batches(subject, pair, inputs):
        for tensor, value in zip(wanted, pair.golden(wanted, inputs)):
            trace[tensor] = value
    return trace


def _batches(
    subject: InterpreterSession, pair: GraphPair, inputs: Sequence[Value]
) -> Iterator[list[int]]:
    """A runtime holds all that it is asked for at once, so a large model takes several runs."""
    batch: list[int] = []
    size = 0
    for written in subject.writes(inputs):
        array = written.array
        if written.node and array is not None and array.size and pair.shows(written.tensor):
            batch.append(written.tensor)
            size += array.nbytes
        if size > _BYTES_PER_RUN:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


class _Judge:
    """Of one run of one graph."""

    def __init__(
        self, pair: GraphPair, inputs: Sequence[Value], tally: _Tally, watch: Meddler | None
    ) -> None:
        self._pair, self._feed, self._tally, self._watch = pair, inputs, tally, watch
        self._model, self._runtime = pair.subject.model, pair.reference.runtime.name
        self._plain = pair.subject.interpret()
        self._trace = _golden_trace(self._plain, pair, inputs)
        self._inputs = dict(zip(self._model.graph.inputs, inputs))
        self._errors: dict[int, float] = {}
        self._agreeing: set[int] = set()
        # For a tensor that the golden lacks: the nodes since the last that it has.
        self._unchecked: dict[int, list[Node]] = {}
        # For such a tensor: how many layers have rounded it, and how much a hybrid one may have.
        self._slack: dict[int, tuple[int, float]] = {}
        # What the latest calling node gives when its subgraphs give the golden's values.
        self._called: dict[int, Value] = {}

    def run(self) -> list[Value]:
        """The graph's outputs: the golden's, as far as it has them."""
        graph, subject = self._model.graph, self._pair.subject
        results: dict[int, Value] = {t: graph.tensors[t].constant for t in graph.outputs}
        sessions = self._plain, subject.interpret(), subject.interpret((), in_float64=True)
        writes = zip(*(each.writes(self._feed) for each in sessions))
        count = len(graph.inputs) + len(graph.producers)
        for plain, alone, exact in progress(writes, count, " tensors", "comparing layers"):
            self._see(plain, alone, exact)
            if self._watch:
                self._watch(alone)
            if alone.tensor in results:
                results[alone.tensor] = alone.value
        return [results[tensor] for tensor in graph.outputs]

    def _see(self, plain: Written, alone: Written, exact: Written) -> None:
        node, tensor, actual = alone.node, alone.tensor, alone.array
        if node is None:
            return
        if tensor == node.writes[0] and node.has(Trait.CALLS):
            self._called = self._look_inside(node, alone)
        inherited = max((self._errors.get(each, 0.0) for each in node.reads), default=0.0)
        self._errors[tensor] = inherited
        behind = [node, *(each for read in node.reads for each in self._unchecked.get(read, ()))]
        if self._tally.allows_steps:
            self._add_slack(node, alone)
        if tensor not in self._trace or actual is None:
            self._unchecked[tensor] = list(dict.fromkeys(behind))[:MOST_SUSPECTS]
            return
        expected, precise = _like(actual, np.asarray(self._trace[tensor])), exact.array
        if not (node.has(Trait.RANDOM)) and actual.dtype != object:
            if plain.array is not None and plain.array.shape == expected.shape:
                self._errors[tensor] = relative_error(plain.array, expected)
            if _is_close(called := self._called.get(tensor), expected):
                actual, precise = np.asarray(called), None
            self._judge(alone, actual, expected, precise, list(dict.fromkeys(behind)), inherited)
        if expected.shape == actual.shape and expected.dtype == actual.dtype:
            alone.replace(expected)
            exact.replace(expected)
        self._slack.pop(tensor, None)

    def _add_slack(self, node: Node, written: Written) -> None:
        steps, shares = zip((0, 0.0), *(self._slack.get(each, (0, 0.0)) for each in node.reads))
        rounds = rounds_to_codes(self._model.graph, node, written.tensor)
        share = hybrid_share(node, written.frame)
        self._slack[written.tensor] = max(steps) + rounds, math.hypot(max(shares), share)

    def _with_slack(self, tolerance: Tolerance, written: Written, actual: Array) -> Tolerance:
        """For the layers since the last of the dump's tensors."""
        (steps, share), node = self._slack.get(written.tensor, (0, 0.0)), written.node
        if not is_float(actual):
            is_code = written.frame.tensor(written.tensor).quantization or holds_codes(
                self._model.graph, written.tensor
            )
            return Tolerance(0, steps, "model") if steps and is_code else tolerance
        atol = NOISE_MULTIPLE / 2 * share * largest(as_float64(actual))
        if steps and node and node.has(Trait.DECODES):
            codes, *others = (written.frame.tensor(each) for each in node.reads)
            scale = np.array(codes.quantization.scale) if codes.quantization else others[0].data
            atol += steps * largest(as_float64(scale))
        return replace(tolerance, atol=tolerance.atol + atol)

    def _look_inside(self, node: Node, written: Written) -> dict[int, Value]:
        is_standard = any(body.is_definition for body in bodies_of(node))
        if is_standard or not self._pair.reference.runtime.can_run_again:
            return {}

        def run_body(pair: GraphPair, inputs: Sequence[Value]) -> list[Value]:
            return _Judge(pair, inputs, self._tally, self._watch).run()

        try:
            return carry_out(self._pair, node, written.frame, run_body)
        except LuciError as error:
            self._tally.warnings.append(f"{node} is judged as a whole: {error.cause}")
            return {}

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
        strict = self._tolerance(written, actual, exact)
        tolerance, tally = self._with_slack(strict, written, actual), self._tally
        fits = actual.shape == expected.shape and actual.dtype == expected.dtype
        wrong = tolerance.ratios(actual, expected) > 1 if fits else np.ones(1, bool)
        agrees = not wrong.any() or (fits and self._are_ties(written, actual, expected, wrong))
        own = relative_error(actual, expected) if fits else None
        allowed = tolerance.rtol + tolerance.atol / (rms(expected) or 1)
        verdict = "pass" if agrees else "fail"
        tally.layers.append(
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
                path=node.path,
            )
        )
        if agrees:
            self._agreeing.add(written.tensor)
            if tolerance != strict and strict.excess(actual, expected) > 1:
                tally.note_steps(name, self._slack[written.tensor][0])
            return
        if Suspect.of(node) in tally.faulty:
            return
        tally.faulty.add(Suspect.of(node))
        unit = unit_of(self._model.graph, written.tensor, actual)
        description = describe_error(name, actual, expected, unit)
        if fits and exact is not None and is_float(actual) and exact.shape == actual.shape:
            description = f"{self._arbitration(actual, expected, exact)}; {description}"
        suspects = [Suspect.of(each) for each in nodes[:MOST_SUSPECTS]]
        around = survey_one_graph(self._model.graph, nodes, self._agreeing, written.tensor)
        finding = Finding(
            suspects, [node.name or name], None, description, neighbourhood=around, blames="runtime"
        )
        finding = self._qualified(finding, nodes)
        if fits:
            location = locate_error(wrong, format_of(self._model).channels_first)
            finding = replace(finding, location=location, evidence=Evidence(name, expected, actual))
        # A runtime is trusted, but a dump is what is on trial.
        right = expected if self._pair.reference.runtime.can_run_again else actual
        declared = self._model.graph.tensors[written.tensor].type
        size = (
            relative_error(*(real_values(each, declared) for each in (expected, actual)))
            if fits
            else math.inf
        )
        tally.add(_Fault(size, finding, self._reproducer(nodes, written.tensor, right, tolerance)))

    def _qualified(self, finding: Finding, nodes: list[Node]) -> Finding:
        """Nothing tells the nodes between two of the golden's tensors apart."""
        graph = self._model.graph
        shown = (t for t in graph.producers if t in self._trace and t not in graph.outputs)
        if nodes[1:] and next(shown, None) is None:
            caveat = (
                "only the outputs are known, so any operator may be at fault; add inner tensors "
                "to the dump to locate it"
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
        lifted = self._pair.lifted
        excerpt = Excerpt(
            lifted.model,
            [lifted.model.nodes[index] for index in sorted(node.index for node in nodes)],
            {lifted.tensors[tensor]: value for tensor, value in values.items()},
            lifted.tensors[result],
        )
        return Reproducer(excerpt, None, tolerance.rtol, tolerance.atol)


def _is_close(value: Value, expected: Array) -> bool:
    if not isinstance(value, np.ndarray) or (value.shape, value.dtype) != (
        expected.shape,
        expected.dtype,
    ):
        return False
    kind = DataType.from_numpy(value.dtype)
    tolerance = Tolerance.fixed(value, kind) if is_float(value) else Tolerance()
    return tolerance.excess(value, expected) <= 1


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
