"""The parts of a report that say what was compared with what."""

import math
from collections.abc import Iterator
from typing import NamedTuple

from luci_interp.core import Model
from luci_interp.golden.analysis.bar import MOST_DIVERGENCE, REASSURING_DIVERGENCE
from luci_interp.golden.analysis.choice import FEWEST_CHOICES
from luci_interp.golden.compare.comparison import Comparison
from luci_interp.golden.compare.diagnosis import Diagnosis
from luci_interp.golden.numerics.describe import holds_codes
from luci_interp.golden.output.shares import percent
from luci_interp.golden.output.text import counted
from luci_interp.golden.report.records import FileRecord, OutputResult, Verdict
from luci_interp.golden.runtimes.dump import Dump
from luci_interp.golden.runtimes.pieces import Pieces
from luci_interp.golden.runtimes.registry import RUNTIMES
from luci_interp.golden.runtimes.versions import installed_version
from luci_interp.golden.verify.accuracy import Standing
from luci_interp.golden.verify.outputs import Judgement
from luci_interp.loaders.detect import format_of


class Steps(NamedTuple):
    """Of a decode loop: how many ran, and the output that has their figures."""

    number: int = 0
    logits: OutputResult | None = None

    @property
    def counted(self) -> str:
        return f", {counted(self.number, 'step')}" if self.number else ""

    @property
    def divergence(self) -> float:
        return (self.logits and self.logits.kl_divergence) or 0

    @property
    def is_poor(self) -> bool:
        return self.divergence > MOST_DIVERGENCE


def mode_of(comparison: Comparison) -> str:
    return "runtime" if comparison.shares_graph else "lossy" if comparison.is_lossy else "exact"


def headline(
    comparison: Comparison,
    count: int,
    verdict: Verdict,
    doubt: str | None,
    standing: Standing | None,
    steps: Steps,
) -> str:
    samples, runtime = counted(count, "sample") + steps.counted, comparison.reference.runtime
    relation = {"pass": "matches", "fail": "differs from", "inconclusive": "against"}[verdict]
    if backend := comparison.backend:
        how = f"judged by layer; {samples}" if comparison.is_coarse else samples
        text = f"{comparison.source.name} in {backend.title} {relation} luci-interp ({how})"
    elif comparison.shares_graph:
        other = runtime.path if isinstance(runtime, Dump) else runtime.title
        text = f"{comparison.source.name} in luci-interp {relation} {other} ({samples})"
    elif comparison.is_lossy and standing:
        text = _lossy_headline(comparison, count, verdict, standing, steps)
        doubt = doubt or _what_would_tell(standing, steps)
    else:
        how = f"{'lossy; ' * comparison.is_lossy}{runtime.title}; {samples}"
        text = f"{comparison.converted.name} {relation} {comparison.source.name} ({how})"
    return f"{text}: {doubt}" if doubt else text


def _lossy_headline(
    comparison: Comparison, count: int, verdict: Verdict, standing: Standing, steps: Steps
) -> str:
    is_rough = standing.is_in_doubt or steps.divergence > REASSURING_DIVERGENCE
    is_poor = steps.is_poor if steps.logits else standing.is_poor
    closeness = "is roughly like" if is_rough else "is close to"
    if is_poor:
        closeness = "has no faulty layer, but is far from"
    relation = {"pass": closeness, "fail": "differs from", "inconclusive": "against"}[verdict]
    sqnr, choices, accuracy = standing.worst_sqnr_db, standing.choices, standing.accuracy
    figures = []
    if sqnr is not None:
        figures.append(f"SQNR {sqnr:.1f} dB" if math.isfinite(sqnr) else "the same outputs")
    if steps.logits:
        figures.append(f"KL divergence {steps.divergence:.2g}")
        figures.append(f"same top token in {percent(steps.logits.same_top_token or 0)}")
    elif choices:
        figures.append(f"same top choice in {percent(choices.agreement)}")
    if accuracy:
        figures.append(f"accuracy {percent(accuracy.converted)} from {percent(accuracy.source)}")
    # Each row of a batch is a choice of its own.
    count = len(choices.source) if choices and standing.is_real else count
    samples = counted(count, "sample" if standing.is_real else "generated sample")
    return (
        f"{comparison.converted.name} {relation} {comparison.source.name}"
        f"{': ' * bool(figures)}{', '.join(figures)} "
        f"(lossy; {comparison.reference.runtime.title}; {samples}{steps.counted})"
    )


def _what_would_tell(standing: Standing, steps: Steps) -> str | None:
    if not (standing.is_in_doubt or steps.is_poor):
        return None
    if steps.logits:
        return (
            None if standing.is_real else "give a real text, with --prompt, to judge its accuracy"
        )
    if standing.is_real:
        return f"it takes {FEWEST_CHOICES} samples to judge its choices"
    return "give real inputs, with --inputs, to judge its accuracy"


def notes(comparison: Comparison, judgement: Judgement, diagnosis: Diagnosis) -> list[str]:
    notes = list(comparison.pairing.notes)
    notes += [
        f"Output '{each.name}' is read from the converted model {each.layout}."
        for each in judgement.outputs
        if each.layout
    ]
    notes += _units(comparison)
    if diagnosis.layers:
        total = operators_in_reach(comparison, diagnosis)
        compared = len({(layer.path, layer.index) for layer in diagnosis.layers})
        if comparison.backend:
            layers = counted(len(Pieces(comparison.source).units), "layer")
            notes.append(f"{compared} of {layers} also ran alone, fed luci-interp's values.")
        else:
            notes.append(
                f"{compared} of {counted(total, 'operator')} had a counterpart to compare with."
            )
    return notes + diagnosis.notes


def _units(comparison: Comparison) -> Iterator[str]:
    for target in comparison.targets:
        graph, output = comparison.converted.graph, target.converted.output
        declared = graph.tensors[output].type
        if target.is_scores or not (declared and declared.element_type.is_integer):
            continue
        if declared.is_quantized:
            yield f"The errors of '{target.name}' are in real values, not in codes."
        elif holds_codes(graph, output):
            yield f"The errors of '{target.name}' are in codes."


def operators_in_reach(comparison: Comparison, diagnosis: Diagnosis) -> int:
    """Those of the main graph, and of each subgraph in which a layer was compared."""
    model = comparison.converted
    paths = {model.graph.path, *(layer.path for layer in diagnosis.layers)}
    return sum(len(graph.nodes) for graph in model.graphs if graph.path in paths)


def file_record(model: Model) -> FileRecord:
    return FileRecord(model.name, model.format, model.sha256)


def versions(comparison: Comparison) -> dict[str, str]:
    models, package = (
        (comparison.source, comparison.converted),
        RUNTIMES.get(comparison.reference.runtime.name),
    )
    names = [
        "luci-interp",
        "numpy",
        *(name for each in models for name in format_of(each).packages),
    ]
    names += [package.distribution] if package else []
    backend = comparison.backend
    return {name: installed_version(name) for name in names} | (
        {backend.name: backend.version()} if backend else {}
    )
