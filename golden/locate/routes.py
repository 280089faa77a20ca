"""Align two models along the routes that a sample takes through their branches and loops."""

import copy
import itertools
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from luci_interp.core import Graph, LuciError, Model, Node, Value
from luci_interp.golden.align.route import Route, can_unroll, chooses, route_of
from luci_interp.golden.align.unrolled import Copy
from luci_interp.golden.align.unrolling import unroll
from luci_interp.golden.analysis.reductions import rounds_inside
from luci_interp.golden.compare.comparison import Comparison
from luci_interp.golden.compare.diagnosis import Diagnosis
from luci_interp.golden.data import DataOptions
from luci_interp.golden.locate.alignment import Alignment
from luci_interp.golden.locate.conditions import wrong_condition
from luci_interp.golden.locate.originals import in_file_terms
from luci_interp.golden.locate.patience import Patience
from luci_interp.golden.numerics.values import are_equal, is_float
from luci_interp.golden.report.records import Finding
from luci_interp.golden.runtimes.registry import INTERPRETER
from luci_interp.golden.runtimes.side import Side

Sample = Sequence[Value]

_MOST_TRIED = 8
# How far to go from one sample towards another, for a second that stays on the first's route.
_SHARES = (1, 1 / 2, 1 / 8, 1 / 64, 1 / 1024)


class Routes(NamedTuple):
    reference: Route = ()
    subject: Route = ()


class Aligned(NamedTuple):
    diagnosis: Diagnosis
    alignment: Alignment


class Router:
    """Models without subgraphs are aligned as they are."""

    def __init__(
        self,
        comparison: Comparison,
        trusts_interpreter: bool = True,
        data: DataOptions | None = None,
        patience: Patience | None = None,
    ) -> None:
        self._comparison, self._trusts_interpreter = comparison, trusts_interpreter
        self._data, self._patience = data, patience
        # The source's inner tensors can only come from our own run of it.
        models = comparison.source, comparison.converted
        self.unrolls = trusts_interpreter and any(map(can_unroll, models))
        self._covered: set[Graph] = {comparison.converted.graph}

    def routes(self, sample: Sample) -> Routes | None:
        """None if the models stay whole."""
        comparison = self._comparison
        if self.unrolls:
            with suppress(LuciError):
                feed = comparison.pairing.converted_inputs(sample)
                source = _route(comparison.reference, sample)
                return Routes(source, _route(comparison.subject, feed))
        return None

    def has_covered(self, graph: int) -> bool:
        """Whether aligning another sample would show no more of this graph of the subject."""
        return not self.unrolls or self._comparison.converted.graphs[graph] in self._covered

    def align(
        self,
        pair: Sequence[Sample],
        diagnose: Callable[[Alignment], Diagnosis],
        others: Iterable[Sample] = (),
    ) -> Aligned:
        """Along the first sample's routes. One of the others may stand in for the second."""
        routes = self.routes(pair[0])
        samples = pair if routes is None else (pair[0], self._second(pair, others, routes))

        def attempt(taken: Routes | None) -> Aligned:
            comparison = self._comparison if taken is None else _unrolled(self._comparison, taken)
            alignment = Alignment(
                comparison, samples, self._trusts_interpreter, self._data, self._patience
            )
            diagnosis = diagnose(alignment)
            diagnosis.notes += alignment.patience.notes if diagnosis.findings else []
            return Aligned(diagnosis, alignment)

        found = attempt(routes)
        has_faults = found.alignment.faults and not found.diagnosis.is_interrupted
        if routes and routes.reference != routes.subject and has_faults:
            # Past a wrong turn nothing agrees, though nothing there need be wrong.
            with suppress(LuciError):
                led = attempt(routes._replace(subject=routes.reference))
                if len(led.alignment.faults) < len(found.alignment.faults):
                    _add_condition(led, found.diagnosis)
                    found = led
        nodes = found.alignment.comparison.converted.nodes
        self._covered.update(node.visit.graph for node in nodes if isinstance(node, Copy))
        _doubt_what_stayed_whole(found)
        return found._replace(diagnosis=in_file_terms(found.diagnosis, found.alignment.comparison))

    def _second(self, pair: Sequence[Sample], others: Iterable[Sample], routes: Routes) -> Sample:
        """If no other sample takes the same routes, the given one is made to follow them."""
        first, second = pair
        tried = itertools.islice(others, _MOST_TRIED)
        candidates = itertools.chain(
            [second],
            (each for each in tried if _shapes(each) == _shapes(first)),
            (_towards(first, second, share) for share in _SHARES),
        )
        distinct = (each for each in candidates if not are_equal(each, first))
        return next((each for each in distinct if self.routes(each) == routes), second)


def _route(side: Side, inputs: Sample) -> Route:
    if not any(chooses(node) for graph in side.model.graphs for node in graph.nodes):
        return ()
    return route_of(side.model, side.interpret().events(inputs))


def _unrolled(comparison: Comparison, routes: Routes) -> Comparison:
    pairing = copy.copy(comparison.pairing)
    pairing.source, pairing.converted = (
        unroll(model, route) if can_unroll(model) else model
        for model, route in zip((comparison.source, comparison.converted), routes)
    )
    reference = replace(comparison.reference, model=pairing.source, runtime=INTERPRETER)
    return replace(comparison, pairing=pairing, reference=reference)


def _shapes(sample: Sample) -> list[object]:
    return [getattr(value, "shape", None) for value in sample]


def _towards(first: Sample, second: Sample, share: float) -> list[Value]:
    """Single flags and counts stay as they are."""

    def moved(a: Value, b: Value) -> Value:
        if not (isinstance(a, np.ndarray) and isinstance(b, np.ndarray) and a.shape == b.shape):
            return a
        if is_float(a):
            return np.asarray((1 - share) * a + share * b).astype(a.dtype)
        kept = max(1, min(int((1 - share) * a.size), a.size - 1))
        return np.where(np.arange(a.size).reshape(a.shape) < kept, a, b)

    return list(map(moved, first, second))


def _add_condition(led: Aligned, unled: Diagnosis) -> None:
    """`led` is the converted model made to take the source's route."""
    diagnosis, alignment = led
    findings = diagnosis.findings if unled.findings else diagnosis.differences
    finding = wrong_condition(alignment.walk)
    if finding is None:
        return
    if not (alignment.faults or alignment.comparison.is_lossy):
        # With no fault, these are only the layers that agree least well.
        findings.clear()
    if not any(finding.suspects[0] in each.suspects for each in findings):
        findings.append(finding)
        findings.sort(key=_position)
        diagnosis.reproducer = None if findings[0] is finding else diagnosis.reproducer


def _position(finding: Finding) -> int:
    return finding.suspects[0].index if finding.suspects else -1


def _doubt_what_stayed_whole(found: Aligned) -> None:
    """The float twin cannot take the rounding out of a subgraph that was not unrolled."""
    diagnosis, comparison = found.diagnosis, found.alignment.comparison
    if not (comparison.is_lossy and diagnosis.findings):
        return
    theirs, ours = _rounding_callers(comparison.source), _rounding_callers(comparison.converted)
    end = 0 if theirs else ours[0].index if ours else len(comparison.converted.nodes)
    sure = [f for f in diagnosis.findings if all(each.index < end for each in f.suspects)]
    if len(sure) < len(diagnosis.findings):
        diagnosis.findings = sure
        diagnosis.reproducer = diagnosis.reproducer if sure else None
        diagnosis.layers = [layer for layer in diagnosis.layers if layer.index < end]
        diagnosis.doubt = f"the layers inside {(theirs or ours)[0]} could not be judged one by one"


def _rounding_callers(model: Model) -> list[Node]:
    return [node for node in model.nodes if rounds_inside(model, node)]
