"""Say what a window has shown, and make a case of it."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from luci_interp.core import Array, LuciError
from luci_interp.golden.compare.diagnosis import Excerpt, Reproducer
from luci_interp.golden.compare.slack import step_of
from luci_interp.golden.numerics.describe import describe_error, locate_error, unit_of
from luci_interp.golden.numerics.values import real_values, rms
from luci_interp.golden.report.neighbourhood import survey_one_graph
from luci_interp.golden.report.records import MOST_SUSPECTS, Evidence, Finding, Layer, Suspect
from luci_interp.golden.runtimes.base import BreakdownError
from luci_interp.golden.runtimes.command import WrongOutputError
from luci_interp.golden.runtimes.registry import INTERPRETER, choose_reference
from luci_interp.golden.runtimes.shipped import Shipped
from luci_interp.golden.shipped.bench import Bench, Trial
from luci_interp.loaders.detect import format_of


def finding_of(bench: Bench, trial: Trial) -> Finding:
    graph = bench.model.graph
    # A layer goes by its operator, not by the nodes that round its result.
    nodes = [unit[0] for unit in trial.units]
    if len(nodes) > MOST_SUSPECTS:
        caveat = (
            f"no window smaller than operators {nodes[0].index} to {nodes[-1].index} shows it: "
            "small errors add up, or the fault needs all of them"
        )
        return Finding([], [], None, _effect(bench, trial), caveat=caveat, blames="runtime")
    finding = Finding(
        [Suspect.of(node) for node in nodes],
        [node.name for node in nodes if node.name],
        None,
        _effect(bench, trial),
        caveat="no smaller window shows it, so the runtime may be fusing them"
        if nodes[1:]
        else None,
        blames="runtime",
        together=bool(nodes[1:]),
    )
    for tensor in list(trial.wrong)[:1]:
        ours, theirs = _real_pair(bench, trial, tensor)
        operands = bench.pieces.operands(trial.nodes) - {t for n in trial.nodes for t in n.writes}
        finding = replace(finding, neighbourhood=survey_one_graph(graph, nodes, operands, tensor))
        if not (found := trial.measures[tensor]).mismatch and ours.shape == theirs.shape:
            wrong = found.tolerance.ratios(theirs, ours) > 1
            location = locate_error(wrong, format_of(bench.model).channels_first)
            evidence = Evidence(graph.tensors[tensor].name, ours, theirs)
            finding = replace(finding, location=location, evidence=evidence)
    return finding


def _real_pair(bench: Bench, trial: Trial, tensor: int) -> tuple[Array, Array]:
    declared, theirs = bench.model.graph.tensors[tensor].type, np.asarray(trial.wrong[tensor])
    is_alike = theirs.shape == (ours := bench.array(tensor)).shape
    return real_values(ours, declared), real_values(theirs, declared) if is_alike else theirs


def _effect(bench: Bench, trial: Trial) -> str:
    if trial.breakdown:
        return trial.breakdown.cause
    graph, tensor = bench.model.graph, next(iter(trial.wrong))
    name, ours = graph.tensors[tensor].name, bench.array(tensor)
    if mismatch := trial.measures[tensor].mismatch:
        return f"'{name}' {mismatch}"
    theirs = np.asarray(trial.wrong[tensor]).reshape(ours.shape)
    return describe_error(name, theirs, ours, unit_of(graph, tensor, ours))


def reproducer_of(bench: Bench, trial: Trial) -> Reproducer | None:
    """It expects our values. A case has one step, so there is none for a fault of a later one."""
    if bench.comparison.reference.history:
        return None
    results = list(dict.fromkeys([*trial.wrong, *trial.measures])) or bench.results(trial.units)
    if not results:
        return None
    values = bench.values([*bench.pieces.operands(trial.nodes), *results])
    nodes = bench.pieces.completed(trial.nodes)
    excerpt = Excerpt(bench.model, nodes, values, results[0], tuple(results[1:]))
    # A window that breaks down has not been measured, so our own run stands in.
    measures = trial.measures or bench.run(trial.units, results, Shipped(INTERPRETER)).measures
    return Reproducer(
        excerpt,
        None,
        max((each.tolerance.rtol for each in measures.values()), default=0),
        max(
            (each.tolerance.atol / step_of(bench.model.graph, t) for t, each in measures.items()),
            default=0,
        ),
    )


def layers_of(bench: Bench, trial: Trial) -> Iterator[Layer]:
    """For a trial of layers that do not read each other."""
    graph = bench.model.graph
    for unit in trial.units:
        for tensor in (each for each in unit[-1].writes if each in trial.measures):
            found, info = trial.measures[tensor], graph.tensors[tensor]
            ours = real_values(bench.array(tensor), info.type)
            size = 1 if ours.dtype == object else rms(ours) or 1
            yield Layer(
                unit[0].index,
                unit[0].operator,
                info.name,
                info.name,
                "fail" if tensor in trial.wrong else "pass",
                None if found.sqnr_db is None else 10 ** (-found.sqnr_db / 20),
                found.tolerance.rtol + found.tolerance.atol / size,
            )


def second_opinion(bench: Bench, trial: Trial, timeout: float) -> str | None:
    """Which side the format's own runtime takes, where it is installed and runs the window."""
    try:
        judge = Shipped(choose_reference(bench.model, True, None, timeout))
    except LuciError:
        return None
    is_same = judge.name == bench.comparison.subject.runtime.name
    opinion = trial if is_same else bench.run(trial.units, list(trial.measures), judge)
    if _is_refusal(trial.breakdown) and _is_refusal(opinion.breakdown) and trial.breakdown:
        # Then it is the file that they will not have, and nothing has been computed wrongly.
        trial.breakdown.file, trial.breakdown.node = bench.model.name, trial.units[0][0]
        raise trial.breakdown
    if is_same:
        return None
    if opinion.fails:
        known = " docs/runtimes.md lists where that departs from the specification."
        return f"The first window fails in {judge.title}, too.{known if opinion.wrong else ''}"
    return (
        f"The first window agrees with luci-interp in {judge.title}." if opinion.measures else None
    )


def _is_refusal(error: LuciError | None) -> bool:
    return error is not None and not isinstance(error, BreakdownError | WrongOutputError)
