"""The one excuse for differing outputs: a choice that flipped between scores that agree."""

from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from luci_interp.core import Array, DataType, Graph, LuciError, Node, Trait, Value
from luci_interp.golden.analysis.reductions import quantizes_in_operators
from luci_interp.golden.compare.comparison import Comparison, SampleResult, Values
from luci_interp.golden.compare.same_graph import check_nodes
from luci_interp.golden.numerics.arrangement import ranked
from luci_interp.golden.numerics.tolerance import Tolerance
from luci_interp.golden.numerics.values import are_equal, difference, is_float
from luci_interp.golden.runtimes.interpreter import InterpreterSession, Written

_MOST_CHOICES = 32


def check_sample(comparison: Comparison, inputs: Sequence[Value]) -> SampleResult:
    result = comparison.check(inputs)
    differing = [at for at, found in enumerate(result.measures) if not found.agrees]
    if not differing or comparison.is_lossy or not comparison.reference.runtime.can_run_again:
        return result
    if comparison.shares_graph:
        _excuse_by_nodes(comparison, inputs, result, differing)
    else:
        # Without a run of the source, there is no excuse.
        with suppress(LuciError):
            _excuse_by_scores(comparison, inputs, result, differing)
    return result


def _choices(graph: Graph) -> list[Node]:
    return [
        node
        for node in graph.nodes
        if node.has(Trait.DECIDES)
        and not getattr(getattr(node.params, "to", None), "is_float", False)
    ]


def _excuse_by_nodes(
    comparison: Comparison, inputs: Sequence[Value], result: SampleResult, differing: list[int]
) -> None:
    """The graph is the same on both sides, so each node can be judged on the golden's values."""
    model = comparison.converted
    quantizes = quantizes_in_operators(model) or any(
        node.has(Trait.ENCODES) for node in model.nodes
    )
    if comparison.given or not (quantizes or _flips_here(comparison, inputs)):
        return
    if not check_nodes(comparison, inputs).findings:
        name = comparison.reference.runtime.name
        what = (
            "a value on a rounding tie flipped a step"
            if quantizes
            else "a choice between near-equal scores flipped"
        )
        for at in differing:
            result.measures[
                at
            ].excuse = f"{what} and spread; each node agrees when fed {name}'s values"


def _flips_here(comparison: Comparison, inputs: Sequence[Value]) -> bool:
    wanted = [node.writes[0] for node in _choices(comparison.source.graph)]
    if not wanted:
        return False
    return not are_equal(
        *(side.open(wanted).run(inputs) for side in (comparison.subject, comparison.reference))
    )


def _excuse_by_scores(
    comparison: Comparison, inputs: Sequence[Value], result: SampleResult, differing: list[int]
) -> None:
    """Fed each side's scores, the source must give that side's outputs."""
    choices = _choices(comparison.source.graph)[:_MOST_CHOICES]
    scores = _scores(comparison.source.graph, choices)
    if not scores:
        return
    reference, feed = comparison.reference, comparison.pairing.converted_inputs(inputs)
    golden = reference.open(scores).sample(inputs)
    converted_graph = comparison.converted.graph
    theirs = _scores(converted_graph, _choices(converted_graph)[:_MOST_CHOICES])
    candidates = comparison.subject.interpret(theirs).run(feed)
    ours, exact = (reference.interpret(scores, wide).sample(inputs) for wide in (False, True))
    matches = {t: _agreeing(np.asarray(golden[t]), ours[t], exact[t], candidates) for t in scores}
    decided = [node.writes[0] for node in choices]
    needs = [tensor for target in comparison.targets for tensor in target.source.needs]
    source = reference.interpret([*needs, *decided])
    on_golden = _run_with(source, inputs, golden)
    on_converted = _run_with(
        source, inputs, {t: each for t, each in matches.items() if each is not None}
    )
    flipped = [
        node
        for node in choices
        if not are_equal([on_golden[node.writes[0]]], [on_converted[node.writes[0]]])
    ]
    if not flipped:
        return
    actual, expected = (
        comparison.sessions.subject.sample(feed),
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


def _scores(graph: Graph, choices: list[Node]) -> list[int]:
    return list(dict.fromkeys(t for node in choices for t in node.reads if t in graph.producers))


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


def _run_with(source: InterpreterSession, inputs: Sequence[Value], scores: Values) -> Values:
    def put_in(written: Written) -> None:
        if written.tensor in scores:
            written.replace(scores[written.tensor])

    return source.sample(inputs, put_in)
