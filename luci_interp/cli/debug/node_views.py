"""How a stop, the stack and the list of operators are shown."""

import textwrap
from collections.abc import Iterator, Sequence
from dataclasses import fields, is_dataclass

import numpy as np

from luci_interp.cli.debug.references import Mention, aliases_of, short_name
from luci_interp.core import CheckError, Graph, LuciError, Model, Node, Tensor
from luci_interp.golden.analysis.addresses import address_of, stop_for
from luci_interp.golden.debugger.counterparts import Counterparts
from luci_interp.golden.debugger.replay import Place, is_bypassed
from luci_interp.golden.debugger.session import DebugSession, Scope, Stop
from luci_interp.golden.output.text import counted, printable, table
from luci_interp.golden.report.records import Finding
from luci_interp.golden.report.text import origin_lines
from luci_interp.kernels.control.control_flow import Body

_WIDTH = 98
_MOST_PORTS = 12
_LONGEST_OPTION = 60


def title(graph: Graph, node: Node) -> str:
    name = f" '{short_name(graph, node.name)}'" if node.name else ""
    return f"{node.index} {node.operator}{name}"


def _placed(scope: Scope) -> str:
    if scope.node is None:
        return "the end of the run"
    if not scope.graph.path:
        return title(scope.graph, scope.node)
    return f"{title(scope.graph, scope.node)} in {scope.graph.path}, trip {scope.trip}"


def stop_lines(
    session: DebugSession, golden: Counterparts | None, is_whole: bool = False
) -> Iterator[str]:
    stop = session.stop
    scope, node = stop.scope, stop.scope.node
    if stop.is_interrupted:
        yield "Interrupted."
    if stop.breakpoint:
        yield f"Breakpoint {stop.breakpoint.number} {stop.breakpoint}"
    yield f"> {_placed(scope)}"
    options = " ".join(_options(node.params)) if node else ""
    yield from (f"  {line}" for line in textwrap.wrap(options, _WIDTH, break_on_hyphens=False))
    rows = list(_port_rows(scope, golden))
    shown = rows if is_whole or len(rows) <= _MOST_PORTS else [*rows[: _MOST_PORTS - 2], rows[-1]]
    yield from (f"  {line}".rstrip() for line in table(shown).splitlines())
    if len(shown) < len(rows):
        yield f"  and {len(rows) - len(shown)} more: `args` lists all"
    if node is None:
        return
    if is_bypassed(session.edits, Place(node, scope.visit)):
        yield "It will be skipped, as its results are set."
    elif stop.failure or node.kernel is None:
        yield from _failure_lines(stop.failure, node)
    if golden is not None:
        yield from _suspicion_lines(session.model, node, golden.diagnosis.findings)


def _options(params: object) -> Iterator[str]:
    """Those that have a value, with the fields of a window or the like among the others."""
    if isinstance(params, Body):
        return
    if not is_dataclass(params):
        yield "" if params is None else _option(params)
        return
    for name, value in ((each.name, getattr(params, each.name)) for each in fields(params)):
        if is_dataclass(value):
            yield from _options(value)
        elif value is not None and not (isinstance(value, tuple) and not value):
            yield f"{name}={_option(value)}"


def _option(value: object) -> str:
    if isinstance(value, tuple):
        text = f"({','.join(map(_option, value[:_LONGEST_OPTION]))})"
    else:
        text = f"{value:.7g}" if isinstance(value, float) else printable(value)
    return text if len(text) <= _LONGEST_OPTION else f"{text[:_LONGEST_OPTION]}..."


def _port_rows(scope: Scope, golden: Counterparts | None) -> Iterator[list[str]]:
    aliases = aliases_of(scope)
    for label, tensor in _ports(scope):
        if tensor is None:
            continue
        letters = "Y" if label.startswith("out") else "XWB"
        letter = next((each for each in letters if aliases.get(each) == tensor), "")
        kind, *remarks = _facts(scope, tensor)
        if golden is not None and golden.is_aligned and (name := golden.name_of(scope, tensor)):
            short = short_name(golden.source.graph, name)
            is_namesake = name == scope.graph.tensors[tensor].name
            remarks.append("golden" if is_namesake else f"golden '{short}'")
        yield [label, letter, str(Mention(scope, tensor)), kind, "; ".join(remarks)]


def _ports(scope: Scope) -> Iterator[tuple[str, int | None]]:
    node = scope.node
    if node is not None:
        yield from ((f"in{at}", tensor) for at, tensor in enumerate(node.inputs))
        # Attributes that the kernel takes as tensors, and what a subgraph captures.
        yield from (("also", tensor) for tensor in node.reads if tensor not in node.inputs)
    yield from ((f"out{at}", tensor) for at, tensor in enumerate((node or scope.graph).outputs))


def _facts(scope: Scope, index: int) -> Iterator[str]:
    """The type, then remarks."""
    info = scope.graph.tensors[index]
    tensor = scope.live.get(index)
    yield tensor.describe() if tensor else str(info.type or info.container or "?")
    if info.constant is not None or info.is_variable:
        yield "state" if info.is_variable else "constant"
    if tensor and _is_like_an_option(tensor):
        yield "= " + "".join(np.array2string(tensor.data, separator=",").split())
    if quantization := (tensor.quantization if tensor else info.type and info.type.quantization):
        yield str(quantization)


def _is_like_an_option(tensor: Tensor) -> bool:
    """Axes, pads, a trip count or a bound."""
    if not tensor.holds_array or tensor.is_quantized:
        return False
    return tensor.size <= {"i": 8, "u": 8, "b": 8, "f": 1}.get(tensor.dtype.kind, -1)


def _failure_lines(error: LuciError | None, node: Node) -> Iterator[str]:
    place = f" (checked at {error.raised_at})" if isinstance(error, CheckError) else ""
    yield f"It cannot run: {error.cause if error else node.unsupported}{place}"
    if node.writes:
        results = "Y" if len(node.outputs) == 1 else "each result"
        yield f"To go past it, `set` {results}{' or mend an operand' if node.kernel else ''}."


def _suspicion_lines(model: Model, node: Node, findings: Sequence[Finding]) -> Iterator[str]:
    for number, finding in enumerate(findings, 1):
        stops = [stop_for(model, suspect.node_in(model)) for suspect in finding.suspects]
        if stops[:1] == [node]:
            first = finding.suspects[0]
            inside = "" if first.path == node.path else f", at its operator {first.label}"
            yield f"Fault {number}{inside}: {finding.cause or finding.description}."
            yield from map(printable, origin_lines(finding))
            yield "`diff` shows its effect, and `set Y golden` takes that out of this run."
        elif node in stops and not finding.cause:
            yield f"It is a suspect of fault {number}, after operator {address_of(stops[0])}."


def greeting(session: DebugSession, sample: str, golden: Counterparts | None) -> Iterator[str]:
    model = session.model
    size = counted(len(model.nodes), "operator")
    yield f"{model.name}: {size}, on {sample}. `help` lists the commands."
    if golden is None or golden.obstacle:
        return
    places = [
        each.suspects[0].label if each.suspects else each.description
        for each in golden.diagnosis.findings
    ]
    if places:
        found = f"{counted(len(places), 'fault')}, at {', '.join(places)}"
        caveat = ", though the outputs agree on this sample" if golden.outputs_agree else ""
    else:
        found = "no faulty operator was found"
        caveat = ", but the outputs differ" if golden.outputs_agree is False else ""
    yield f"Against {golden.label}: {found}{caveat}."


def stack_lines(stop: Stop) -> list[str]:
    return [f"{'>' if scope is stop.scope else ' '} {_placed(scope)}" for scope in stop.scopes]


def list_lines(session: DebugSession, nodes: Sequence[Node]) -> list[str]:
    scope = session.stop.scope
    rows = [
        [
            node.index,
            ("B" if session.breakpoints.at(node) else "") + ("->" if node is scope.node else ""),
            node.operator + ("" if node.kernel else " (unsupported)"),
            _positions(node.inputs),
            "=> " + _results(scope.graph, node),
        ]
        for node in nodes
    ]
    return [line.rstrip() for line in table(rows).splitlines()]


def _positions(tensors: Sequence[int | None]) -> str:
    words = ["-" if tensor is None else f"#{tensor}" for tensor in tensors]
    return " ".join(words if len(words) <= 5 else [*words[:4], "..."])


def _results(graph: Graph, node: Node) -> str:
    if len(node.writes) != 1:
        return _positions(node.outputs)
    info = graph.tensors[node.writes[0]]
    return f"#{node.writes[0]} '{short_name(graph, info.name)}' {info.type or ''}"
