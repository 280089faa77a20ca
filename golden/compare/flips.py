"""The one excuse for differing outputs: a choice that flipped between scores that agree."""

import itertools
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from typing import TypeAlias

import numpy as np

from luci_interp.core import Array, DataType, Graph, LuciError, Model, Node, Trait, Value
from luci_interp.golden.analysis.reductions import is_reduced, quantizes_in_operators
from luci_interp.golden.compare.checking import Precedents, compare_sample
from luci_interp.golden.compare.comparison import Comparison, SampleResult, Values
from luci_interp.golden.compare.same_graph import check_nodes
from luci_interp.golden.numerics.arrangement import ranked
from luci_interp.golden.numerics.tolerance import Tolerance
from luci_interp.golden.numerics.values import are_equal, difference, is_float
from luci_interp.golden.runtimes.interpreter import InterpreterSession, Written
from luci_interp.golden.runtimes.side import Side

_MOST_SCORES = 64

# A tensor of some graph; and that, with how many times it has got a value.
Spot: TypeAlias = tuple[Graph, int]
Occasion: TypeAlias = tuple[Spot, int]


def check_sample(
    comparison: Comparison, inputs: Sequence[Value], precedents: Precedents | None = None
) -> SampleResult:
    result = compare_sample(comparison, inputs, precedents)
    differing = [at for at, found in enumerate(result.measures) if not found.agrees]
    if not differing or comparison.is_lossy or result.breakdown:
        return result
    if not comparison.reference.runtime.can_run_again:
        excuse = _excuse_by_steps
    elif comparison.shares_graph and not comparison.backend:
        excuse = _excuse_by_nodes
    else:
        excuse = _excuse_by_scores
    # Without the runs that it takes, there is no excuse.
    with suppress(LuciError):
        excuse(comparison, inputs, result, differing)
    return result


def _is_choice(node: Node) -> bool:
    to = getattr(node.params, "to", None)
    return node.has(Trait.DECIDES) and not getattr(to, "is_float", False)


def _choices(model: Model) -> list[tuple[Graph, Node]]:
    graphs = dict.fromkeys((model.graph, *model.graphs))
    return [(graph, node) for graph in graphs for node in graph.nodes if _is_choice(node)]


class _Watcher:
    """Notes some tensors each time that they get a value, in whichever graph."""

    def __init__(self, wanted: Iterable[Spot], put_in: Mapping[Occasion, Value] | None = None):
        self._wanted, self._put_in = set(wanted), put_in or {}
        self._visits: Counter[Spot] = Counter()
        self.seen: dict[Occasion, Value] = {}

    def __call__(self, written: Written) -> None:
        spot = written.frame.graph, written.tensor
        if spot in self._wanted:
            self._visits[spot] += 1
            occasion = spot, self._visits[spot]
            if occasion in self._put_in:
                written.replace(self._put_in[occasion])
            self.seen[occasion] = written.value

    def over(self, session: InterpreterSession, inputs: Sequence[Value]) -> dict[Occasion, Value]:
        session.sample(inputs, self, self)
        return self.seen


def _results(choices: list[tuple[Graph, Node]]) -> dict[Spot, Node]:
    return {(graph, node.writes[0]): node for graph, node in choices}


def _flipped(a: Mapping[Occasion, Value], b: Mapping[Occasion, Value]) -> list[Spot]:
    return [each[0] for each in a if each in b and not are_equal([a[each]], [b[each]])]


def _excuse_by_nodes(
    comparison: Comparison, inputs: Sequence[Value], result: SampleResult, differing: list[int]
) -> None:
    """The graph is the same on both sides, so each node can be judged on the golden's values."""
    model = comparison.converted
    quantizes = quantizes_in_operators(model) or any(
        node.has(Trait.ENCODES) or _is_hybrid(graph, node)
        for graph in model.graphs
        for node in graph.nodes
    )
    decided = _results(_choices(model))
    if comparison.given or not (quantizes or _may_flip(comparison, inputs, decided)):
        return
    golden = _Watcher(decided)
    if check_nodes(comparison, inputs, golden).findings:
        return
    if quantizes:
        what = "a value on a rounding tie flipped a step"
    elif _flipped(_Watcher(decided).over(comparison.subject.interpret(), inputs), golden.seen):
        what = "a choice between near-equal scores flipped"
    else:
        return
    name = comparison.reference.runtime.name
    for at in differing:
        result.measures[at].excuse = f"{what} and spread; each node agrees when fed {name}'s values"


def _is_hybrid(graph: Graph, node: Node) -> bool:
    """A product of floats by codes, which rounds the floats to codes first."""
    types = [graph.tensors[tensor].type for tensor in node.operands[:2] if tensor is not None]
    return node.has(Trait.CONTRACTS) and [bool(t and t.is_quantized) for t in types] == [
        False,
        True,
    ]


def _excuse_by_steps(
    comparison: Comparison, inputs: Sequence[Value], result: SampleResult, differing: list[int]
) -> None:
    """For a dump of a quantized model, whose layers may each be a step off."""
    if not comparison.shares_graph or comparison.given or not is_reduced(comparison.converted):
        return
    if not check_nodes(comparison, inputs).findings:
        for at in differing:
            result.measures[at].excuse = "each layer is within a step, and those steps add up"


def _may_flip(comparison: Comparison, inputs: Sequence[Value], decided: Collection[Spot]) -> bool:
    """A quick look, which cannot see into subgraphs."""
    wanted = [tensor for graph, tensor in decided if graph is comparison.converted.graph]
    if not wanted or len(wanted) < len(decided):
        return bool(decided)
    sides = comparison.subject, comparison.reference
    return not are_equal(*(side.open(wanted).run(inputs) for side in sides))


def _excuse_by_scores(
    comparison: Comparison, inputs: Sequence[Value], result: SampleResult, differing: list[int]
) -> None:
    """Fed each side's scores, the source must give that side's outputs."""
    reference, feed = comparison.reference, comparison.pairing.converted_inputs(inputs)
    ours = _scores(reference, inputs)
    if not ours:
        return
    golden = _in_runtime(reference, inputs, ours)
    exact = _Watcher(spot for spot, _ in ours).over(reference.interpret((), True), inputs)
    converted = _scores(comparison.subject, feed)
    if comparison.backend:
        converted = _in_runtime(comparison.subject, feed, converted)
    candidates = list(converted.values())
    matches = {
        each: _agreeing(np.asarray(golden[each]), ours[each], exact.get(each), candidates)
        for each in ours
    }
    decided = _results(_choices(comparison.source))
    source = reference.interpret(t for target in comparison.targets for t in target.source.needs)
    on_golden, golden_choices = _run_with(source, inputs, golden, decided)
    agreeing = {each: match for each, match in matches.items() if match is not None}
    on_converted, converted_choices = _run_with(source, inputs, agreeing, decided)
    flipped = [decided[spot] for spot in _flipped(golden_choices, converted_choices)]
    if not flipped:
        return
    actual, expected = (
        comparison.sessions.tested.sample(feed),
        comparison.sessions.reference.sample(inputs),
    )
    for at in differing:
        target, tolerance = comparison.targets[at], result.measures[at].tolerance
        if comparison.measure(target, actual, on_converted, tolerance).agrees:
            views = target.source.view(on_golden), target.source.view(expected)
            if views[0].shape == views[1].shape and tolerance.excess(*views) <= 1:
                result.measures[
                    at
                ].excuse = f"the source's {flipped[0]} flips between scores within the tolerance"


def _scores(side: Side, inputs: Sequence[Value]) -> dict[Occasion, Value]:
    """The first of the floats that its choices go by."""
    spots = [(graph, t) for graph, node in _choices(side.model) for t in node.reads]
    seen = _Watcher(spots).over(side.interpret(), inputs) if spots else {}
    floats = (
        (((graph, tensor), visit), value)
        for ((graph, tensor), visit), value in seen.items()
        if tensor in graph.producers and isinstance(value, np.ndarray) and is_float(value)
    )
    return dict(itertools.islice(floats, _MOST_SCORES))


def _in_runtime(
    side: Side, inputs: Sequence[Value], ours: dict[Occasion, Value]
) -> dict[Occasion, Value]:
    """A runtime shows only the main graph's tensors. Ours must do for those in subgraphs."""
    main = side.model.graph
    shown = [tensor for (graph, tensor), _ in ours if graph is main]
    theirs = side.open(shown).sample(inputs) if shown else {}
    return ours | {((main, tensor), 1): value for tensor, value in theirs.items()}


def _agreeing(golden: Array, ours: Value, exact: Value, candidates: list[Value]) -> Array | None:
    """The converted model's version of these scores, if it has one that agrees."""
    if not is_float(golden) or np.shape(exact) != golden.shape or not golden.size:  # type: ignore[arg-type]
        return None
    noise = difference(np.asarray(ours), np.asarray(exact))
    tolerance = Tolerance.from_noise(np.asarray(exact), noise, DataType.from_numpy(golden.dtype))
    for candidate in candidates:
        if (
            isinstance(candidate, np.ndarray)
            and candidate.size == golden.size
            and is_float(candidate)
        ):
            found = ranked(golden, candidate)[0][1].undo(candidate).astype(golden.dtype)
            if tolerance.excess(found, golden) <= 1:
                return found
    return None


def _run_with(
    source: InterpreterSession,
    inputs: Sequence[Value],
    scores: Mapping[Occasion, Value],
    decided: Collection[Spot],
) -> tuple[Values, dict[Occasion, Value]]:
    """What the session is asked for, and the choices on the way."""
    watcher = _Watcher([*decided, *(spot for spot, _ in scores)], scores)
    values = source.sample(inputs, watcher, watcher)
    return values, {each: seen for each, seen in watcher.seen.items() if each[0] in decided}
