"""A user's model as cases: each layer and each fusable chain, fed the values of a whole run."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path

from luci_interp.core import CheckError, InputError, LuciError, Model, Node, Trait
from luci_interp.golden.conformance.cases import Case, CaseData, DataSet
from luci_interp.golden.conformance.fusions import Fusions
from luci_interp.golden.conformance.leeway import Leeway
from luci_interp.golden.conformance.recording import Feed, Recording, Source, recording_of
from luci_interp.golden.data.fallback import retry_at_other_sizes
from luci_interp.golden.output.text import counted
from luci_interp.golden.runtimes.base import Settings
from luci_interp.golden.runtimes.interpreter import InterpreterSession
from luci_interp.loaders import load
from luci_interp.loaders.detect import format_of
from luci_interp.loaders.extract import Piece

_LONGEST_NAME = 150
# One run of such a node alone has no single right result.
_UNTESTABLE = Trait.RANDOM | Trait.READS_STATE | Trait.WRITES_STATE


@dataclass
class ModelCase(Case):
    # Its name in its own model, which another suite's case cannot displace.
    label: str
    source: Source
    nodes: tuple[int, ...]
    used_operators: list[str]
    is_generated = True

    def model(self) -> Model:
        return load(_piece_of(self.source, self.nodes).content)

    def data(self, model: Model, arithmetic: str | None) -> CaseData:
        trace = recording_of(self.source).trace
        inputs = [trace[tensor] for tensor in _piece_of(self.source, self.nodes).inputs]
        settings = Settings(arithmetic or model.arithmetic)
        expected = InterpreterSession(model, model.graph.outputs, settings).run(inputs)
        tolerance = Leeway(model, inputs, expected, settings).tolerance()
        profile = settings.arithmetic if format_of(model).declared_types_bind else None
        return CaseData([DataSet(inputs, expected)], tolerance, profile)

    def selector(self) -> list[str]:
        path = self.source.path
        # A bare `onnx` or `generated` would name the built-in suite.
        word = str(path) if len(path.parts) > 1 else f"./{path}"
        return [word, *self.source.feed.flags, "--filter", f"^{self.label}$"]

    def operators(self) -> list[str]:
        return self.used_operators


@lru_cache(maxsize=1)
def _piece_of(source: Source, indices: tuple[int, ...]) -> Piece:
    recording = recording_of(source)
    pieces, trace = recording.pieces, recording.trace
    nodes = [recording.model.nodes[index] for index in indices]
    outputs = pieces.leaving(nodes)
    ports = (tensor for tensor in (*pieces.operands(nodes), *outputs) if tensor in trace)
    return pieces.cut(nodes, outputs, {tensor: trace[tensor] for tensor in ports})


def model_cases(path: Path, feed: Feed, warn: Callable[[str], None]) -> list[Case]:
    """A model or a sample that cannot run is refused now."""
    model, samples = feed.open(path)
    notes: list[str] = []
    try:
        # Making each sample here gathers the warnings about them.
        sources = (Source(path, feed, number) for number, _ in enumerate(samples))
        cases = [case for source in sources for case in _cases_of(source, "", notes)]
    except CheckError as error:
        fallback = not feed.options.stored_sizes and retry_at_other_sizes(
            model, feed.inputs, feed.options, lambda fed: Recording(model, fed[0].values), error
        )
        if not fallback:
            raise
        warn(fallback.warning)
        return model_cases(path, replace(feed, options=fallback.options), warn)
    for note in dict.fromkeys([*samples.warnings, *(f"{path}: {note}" for note in notes)]):
        warn(note)
    if not cases:
        raise InputError(f"{path}: has no operator that can be made a case")
    return cases


def _cases_of(source: Source, prefix: str, notes: list[str]) -> Iterator[Case]:
    """Those of one graph, then of the subgraphs that it ran."""
    recording = recording_of(source)
    model, pieces = recording.model, recording.pieces
    computing = [unit for unit in pieces.units if unit[0] not in pieces.fixed]
    is_testable = {u: not u[0].has(_UNTESTABLE) and bool(pieces.leaving(u)) for u in computing}
    units = [unit for unit in computing if is_testable[unit]]
    if left := [unit[0] for unit in computing if not is_testable[unit]]:
        notes.append(
            f"no case is made of {counted(len(left), 'operator')} with random results, with "
            f"variables or with no result; the first is {left[0]}"
            + (f" in {prefix.rstrip('_')}" if prefix else "")
        )
    chains = [*([unit] for unit in units), *Fusions(pieces, units).chains()]
    for chain in sorted(chains, key=lambda chain: (chain[-1][0].index, len(chain))):
        nodes = [node for unit in chain for node in unit]
        label = prefix + _label(model, [unit[0] for unit in chain])
        label += f"_sample_{source.sample}" if source.sample else ""
        operators = list(dict.fromkeys(node.operator for node in pieces.completed(nodes)))
        yield ModelCase(label, label, source, tuple(node.index for node in nodes), operators)
    for index, body in recording.calls:
        inner, caller = replace(source, route=(*source.route, (index, body))), model.nodes[index]
        try:
            yield from _cases_of(inner, f"{prefix}{_label(model, [caller])}_{body}_", notes)
        except LuciError as error:
            notes.append(f"{caller} is a case only as a whole: {error.cause}")


def _label(model: Model, nodes: Sequence[Node]) -> str:
    """Such as `012_Conv` or `011-013_Pad-Conv-Relu`: fit for a folder, and for a filter."""
    digits = len(str(len(model.nodes) - 1))
    ends = dict.fromkeys(f"{node.index:0{digits}}" for node in (nodes[0], nodes[-1]))
    words = (re.sub(r"\W", "_", node.operator, flags=re.ASCII) for node in nodes)
    return f"{'-'.join(ends)}_{'-'.join(words)}"[:_LONGEST_NAME]
