"""From the measures of all samples to a verdict on each output."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace

import numpy as np

from luci_interp.core import Graph, LuciError, Model, Trait, Value
from luci_interp.golden.compare.comparison import Comparison, Target
from luci_interp.golden.compare.diagnosis import Diagnosis
from luci_interp.golden.numerics.measure import Total
from luci_interp.golden.numerics.values import are_equal
from luci_interp.golden.report.records import OutputResult, ToleranceUsed, Verdict
from luci_interp.golden.runtimes.interpreter import Written
from luci_interp.golden.verify.accuracy import Standing
from luci_interp.golden.verify.options import Question
from luci_interp.kernels.common.fused import Activation, fused_activation


@dataclass
class Judgement:
    standing: Standing
    outputs: list[OutputResult] = field(default_factory=list)
    scores: list[OutputResult] = field(default_factory=list)
    # Targets that clearly differ.
    failed: list[Target] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    # An output is not close enough, though nothing else is wrong with it.
    falls_short: bool = False
    # Nothing that was compared moves between samples.
    is_static: bool = False

    @property
    def fails(self) -> bool:
        return any(each.verdict == "fail" for each in self.outputs + self.scores)

    @property
    def doubt(self) -> str | None:
        doubtful = (each for each in self.outputs + self.scores if each.verdict == "inconclusive")
        return next((f"'{each.name}' {each.note}" for each in doubtful), None)

    def withhold_failures(self) -> None:
        self.outputs, self.scores = (
            [replace(r, verdict="inconclusive") if r.verdict == "fail" else r for r in results]
            for results in (self.outputs, self.scores)
        )


def judge(
    comparison: Comparison, totals: Sequence[Total], first_inputs: Sequence[Value], gates: Question
) -> Judgement:
    standing = Standing(comparison, totals, gates)
    judgement = Judgement(standing, warnings=list(standing.warnings))
    by_chance = _left_to_chance(comparison, first_inputs)
    for target, total in zip(comparison.targets, totals):
        result = _figures(comparison, target, total, standing)
        verdict, note = _decide(comparison, total, target.source.output in by_chance)
        # What chance or the reference has moved is no loss, unless the user's gate says so.
        is_answer = not (target.is_scores or target.link.is_cache)
        is_gated = is_answer and (verdict == "pass" or gates.bar.is_given)
        if verdict == "fail":
            judgement.failed.append(target)
        elif is_gated and (missed := standing.shortfall(target)):
            verdict, note, judgement.falls_short = "fail", missed, True
        result = replace(result, verdict=verdict, note=note, is_cache=target.link.is_cache)
        (judgement.scores if target.is_scores else judgement.outputs).append(result)
        judgement.warnings += _warnings(comparison, target, total, totals)
    paired = {link.source for link in comparison.pairing.outputs} | comparison.pairing.ignored
    for position, info in enumerate(comparison.source.outputs):
        if position not in paired:
            note = "has no counterpart in the converted model"
            judgement.outputs.append(OutputResult(info.name, "fail", note=note))
    judgement.is_static = bool(comparison.source.inputs and totals) and not any(
        total.varies for total in totals
    )
    return judgement


def _decide(comparison: Comparison, total: Total, is_by_chance: bool) -> tuple[Verdict, str | None]:
    worst, (elements, finite, unmatched) = total.worst or total.sum, total.sum.counts
    if is_by_chance and (total.failures or comparison.is_lossy):
        return (
            "inconclusive",
            "depends on random operators, which each runtime draws in its own way",
        )
    if worst.mismatch and not worst.excuse and total.gross_failures:
        return "fail", worst.mismatch
    if comparison.is_lossy:
        if unmatched and total.gross_failures:
            return "fail", f"has NaN or infinity on one side only, in {unmatched:,} values"
    elif total.clear_failures:
        return "fail", None
    if total.is_disputed:
        return "inconclusive", "agrees with luci-interp's run of the source, but not the golden's"
    if total.is_noisy and not comparison.is_lossy:
        return "inconclusive", "differs, but by no more than the source's own large rounding noise"
    if elements and not finite:
        return "inconclusive", "is all NaN or infinity on both sides"
    if is_by_chance:
        return "inconclusive", "depends on random operators, so agreeing shows nothing"
    return "pass", None


def _figures(
    comparison: Comparison, target: Target, total: Total, standing: Standing
) -> OutputResult:
    worst, ranked = total.worst or total.sum, [each for each in total.picks if each.classes > 1]
    rows, shared = sum(len(each.golden) for each in ranked), sum(each.shared for each in ranked)
    same_best = sum(int((each.golden == each.actual).sum()) for each in ranked)
    choices = standing.choices_of(target)
    top1 = choices.agreement if choices else same_best / rows if rows else None
    is_lossy, used = comparison.is_lossy, worst.tolerance
    return OutputResult(
        target.name,
        "pass",
        total.sum.max_abs_error,
        total.sum.cosine,
        total.sum.sqnr_db,
        None if is_lossy or worst.mismatch else ToleranceUsed(used.rtol, used.atol, used.basis),
        total.worst_name,
        0 if is_lossy else total.clear_failures,
        comparison.converted.graph.tensors[target.converted.output].name,
        worst.layout,
        top1 if is_lossy else None,
        shared / rows if rows and is_lossy else None,
    )


def _warnings(
    comparison: Comparison, target: Target, total: Total, totals: Sequence[Total]
) -> list[str]:
    warnings = [f"'{target.name}' differs, and is excused: {excuse}" for excuse in total.excuses]
    if target.is_scores:
        return warnings
    is_given = target.link.source in comparison.given
    if is_given and total.failures and total.worst and total.worst.tolerance.basis == "exact":
        warnings.append(f"'{target.name}' is not a float, so it must match whatever the tolerance")
    elements, finite, _ = total.sum.counts
    if 0 < finite < elements:
        warnings.append(
            f"{1 - finite / elements:.1%} of the golden's '{target.name}' is NaN or infinity"
        )
    moving = [each for each, other in zip(comparison.targets, totals) if other.varies]
    if moving and not (total.varies or target.link.is_cache):
        if any(each.link == target.link for each in moving):
            warnings.append(
                f"'{target.name}' is saturated: the verdict rests on the scores before it"
            )
        else:
            warnings.append(f"'{target.name}' is the same for every sample, so it shows little")
    return warnings


def _left_to_chance(comparison: Comparison, inputs: Sequence[Value]) -> set[int]:
    """The source's outputs that random operators reach, unless another seed changes nothing."""
    source = comparison.source
    reached = list(_after_random(source).intersection(source.graph.outputs))
    if reached:
        with suppress(LuciError):
            reference, settings = comparison.reference, comparison.settings
            reseeded = replace(reference, settings=replace(settings, seed=settings.seed + 1))
            # A node with a seed of its own ignores ours, so its draws are also moved about.
            a = reference.interpret(reached).sample(inputs)
            b = reseeded.interpret(reached).sample(inputs, _redraw)
            reached = [t for t in reached if not are_equal([a[t]], [b[t]])]
    return set(reached)


def _redraw(written: Written) -> None:
    node, array = written.node, written.array
    if node and node.has(Trait.RANDOM) and array is not None and not node.reads[1:]:
        written.replace(np.roll(array, 1) if array.size > 1 else array + np.ones_like(array))


def _after_random(model: Model) -> set[int]:
    def is_random(graph: Graph) -> bool:
        return any(node.has(Trait.RANDOM) for node in graph.nodes)

    in_bodies = any(is_random(graph) for graph in model.graphs if graph is not model.graph)
    reached: set[int] = set()
    for node, _ in model.graph.schedule:
        draws = bool(node.has(Trait.RANDOM))
        if draws or (in_bodies and node.has(Trait.CALLS)) or not reached.isdisjoint(node.reads):
            reached.update(node.writes)
    return reached


def is_saturated_over_agreeing_layers(comparison: Comparison, diagnosis: Diagnosis) -> bool:
    """Whether outputs that never move are explained by an activation, after layers that do."""
    graph = comparison.source.graph

    def is_saturated(tensor: int) -> bool:
        node = graph.producers.get(tensor)
        while node and node.reads and node.has(Trait.MOVES | Trait.CONVERTS):
            node = graph.producers.get(node.reads[0])
        is_fused = fused_activation(node and node.params) is not Activation.NONE
        return node is not None and (is_fused or node.has(Trait.SATURATES))

    outputs = {
        comparison.converted.graph.tensors[tensor].name
        for tensor in comparison.converted.graph.outputs
    }
    inner = [layer for layer in diagnosis.layers if layer.tensor not in outputs]
    inner = [layer for layer in inner if layer.path == comparison.converted.graph.path]
    agree = all(layer.verdict == "pass" for layer in diagnosis.layers)
    # All but the last operator or two must have been followed, not just the first few.
    reaches_end = (
        bool(inner) and max(layer.index for layer in inner) >= len(comparison.converted.nodes) - 4
    )
    return agree and reaches_end and all(map(is_saturated, graph.outputs))
