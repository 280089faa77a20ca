"""Align a converted model with its source, and name each fault in turn."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from luci_interp.core import Array, LuciError, Node, Trait, Value
from luci_interp.golden.align import lanes as lanes_of
from luci_interp.golden.align.matching import Anchor, LossyMatcher, Matcher
from luci_interp.golden.align.program import Program
from luci_interp.golden.align.source_run import SourceRun
from luci_interp.golden.align.surroundings import around_tensor
from luci_interp.golden.align.twin import Twin
from luci_interp.golden.align.walk import Goal, Walk
from luci_interp.golden.compare.comparison import Comparison, Target
from luci_interp.golden.compare.diagnosis import Reproducer
from luci_interp.golden.locate.excerpts import reproducer_for
from luci_interp.golden.locate.frontier import Breach, Frontier
from luci_interp.golden.locate.trials import Trials, ranked_suspects
from luci_interp.golden.numerics.describe import describe_error, locate_error
from luci_interp.golden.numerics.values import difference, real_values, rms
from luci_interp.golden.report.records import MOST_SUSPECTS, Evidence, Finding, Suspect
from luci_interp.loaders.detect import format_of

_MOST_FINDINGS = 8
_TRIAL_BYTES = 32 << 20
_SWAPPED = "the outputs are swapped"


@dataclass(frozen=True)
class Fault:
    finding: Finding
    tensor: int
    counterpart: Anchor | None


class Alignment:
    """`samples` are two sets of inputs for the source, of the same shapes."""

    def __init__(
        self, comparison: Comparison, samples: Sequence[Sequence[Value]], trusts_interpreter: bool
    ) -> None:
        self.comparison, self.samples = comparison, samples
        source, converted, settings = comparison.source, comparison.converted, comparison.settings
        self.feeds = [comparison.pairing.converted_inputs(sample) for sample in samples]
        golden = None if trusts_interpreter else comparison.reference
        matcher: Matcher
        if comparison.is_lossy:
            program: Program
            program = twin = Twin(converted, settings)
            source_twin = Twin(source, settings, is_source=True)
            feeds = [twin.real_inputs(feed) for feed in self.feeds]
            # The source gets what the converted model's inputs hold once rounded.
            real = [source_twin.real_inputs(sample) for sample in samples]
            for sample, feed in zip(real, feeds):
                comparison.pairing.carry_back(feed, sample)
            matcher = LossyMatcher(SourceRun(source_twin, real, golden), program.grids)
        else:
            program = Program(converted, settings)
            matcher = Matcher(SourceRun(Program(source, settings), samples, golden))
            feeds = self.feeds
        inputs = dict(zip(program.graph.inputs, map(list, zip(*feeds))))
        goals = {
            target.converted.output: Goal(target.source.output, target.link.reading)
            for target in reversed(comparison.targets)
            if target.source.output in matcher.reference.shapes
        }
        self.walk = Walk(program, matcher, inputs, goals)
        self.walk.advance()
        self.faults: list[Fault] = []
        self.reproducer: Reproducer | None = None

    def find_faults(
        self, failed: Collection[Target], pairs: Mapping[int, int] | None = None
    ) -> None:
        """Go from fault to fault, mending each or putting the source's value in after it.

        Besides the outputs, the failed scores must agree, and so must these pairs of tensors.
        """
        walk = self.walk
        scores = {
            target.converted.scores.tensor: target.source.scores.tensor
            for target in failed
            if target.converted.scores and target.source.scores
        } | dict(pairs or {})
        given_up: set[int] = set()
        while len(self.faults) < _MOST_FINDINGS:
            wanted = (*walk.goals, *scores)
            seeds = [
                t
                for t in wanted
                if t in walk.program.producer and t not in {*walk.anchors, *given_up}
            ]
            if not seeds:
                break
            breach = Frontier(walk, seeds).first_breach(scores)
            resume = self._explain(breach)
            if resume is not None:
                try:
                    walk.advance(resume)
                except LuciError:
                    # The repair suits the witness but not the rest, so it proves nothing.
                    last = self.faults[-1]
                    self.faults[-1] = replace(last, finding=replace(last.finding, cause=None))
                    break
            elif breach.tensor in seeds:
                given_up.add(breach.tensor)
            else:
                break
        self.faults.sort(key=lambda fault: fault.finding.suspects[0].index)

    def _explain(self, breach: Breach) -> int | None:
        """Record the fault, and say where to walk on from, if there is a way past it."""
        walk = self.walk
        swap = self._swapped_output(breach)
        with walk.program.bounded(max(_TRIAL_BYTES, 8 * walk.largest_bytes)):
            repaired = None if swap else Trials(walk, breach).find_repair()
        order = ranked_suspects(walk, breach)
        if repaired:
            # Of several transpositions in a row, mending any one will do.
            run = walk.program.upstream(walk.operations[repaired[0]].writes[:1], walk.is_only_moved)
            order = (
                [*reversed(run), *order]
                if walk.operations[repaired[0]].has(Trait.MOVES)
                else [repaired[0], *order]
            )
        finding = self._finding(breach, order, swap or (repaired[1].cause() if repaired else None))
        finding = around_tensor(walk, finding, breach.tensor, breach.counterpart, breach.lost)
        # One dropped step breaks each of its readers, which is no second fault.
        if not any(self._repeats(finding, fault.finding) for fault in self.faults):
            self.faults.append(Fault(finding, breach.tensor, breach.counterpart))
        if not swap and len(self.faults) == 1 and self.reproducer is None:
            self.reproducer = reproducer_for(walk, breach, repaired[0] if repaired else None)
        if repaired:
            walk.operations[repaired[0]] = repaired[1].operation
            walk.mended.add(repaired[0])
            return repaired[0]
        if breach.counterpart is None:
            return None
        walk.pins[breach.tensor] = breach.counterpart
        return walk.program.producer[breach.tensor]

    def _repeats(self, new: Finding, old: Finding) -> bool:
        if all((each.cause or "").startswith(_SWAPPED) for each in (new, old)):
            return True
        is_unexplained = new.cause is None and old.cause is None
        return (
            is_unexplained
            and bool(new.source_nodes)
            and new.source_nodes[:1] == old.source_nodes[:1]
        )

    def _swapped_output(self, breach: Breach) -> str | None:
        walk = self.walk
        arrays = lanes_of.numbers(walk.lanes(breach.tensor))
        if breach.tensor not in walk.goals or arrays is None:
            return None
        found = walk.matcher.find(breach.tensor, arrays, len(walk.reference.program.operations))
        found = found or walk.matcher.find(breach.tensor, arrays, walk.near[breach.tensor])
        source, goal = walk.reference.program, walk.goals[breach.tensor].source
        if found is None:
            return None
        family = walk.reference.family
        ours, wanted = walk.program.name(breach.tensor), source.name(goal)
        for other in source.graph.outputs:
            if family.get(other) == family[found.source] != family.get(goal):
                return (
                    f"{_SWAPPED}: '{ours}' agrees with the source's "
                    f"'{source.name(other)}', not with '{wanted}'"
                )
        if family.get(goal) == family[found.source] and breach.counterpart is None:
            return f"'{ours}' has the values of '{wanted}' in another shape or axis order"
        return None

    def _finding(self, breach: Breach, order: list[int], cause: str | None) -> Finding:
        walk, source = self.walk, self.walk.reference.program
        nodes: list[Node] = []
        for operation in (walk.operations[at] for at in dict.fromkeys(order)):
            nodes.append(operation.node)
        makers = [
            node
            for at in order
            for each in walk.operations[at].constants.values()
            for node in each.makers
        ]
        suspects = [Suspect.of(node) for node in dict.fromkeys(nodes + makers)][:MOST_SUSPECTS]
        lost = [source.operations[at].node for at in breach.lost][:MOST_SUSPECTS]
        names = [node.name or f"{node.index} {node.operator}" for node in lost]
        finding = Finding(suspects, names, cause, "no later tensor has a counterpart in the source")
        arrays = lanes_of.numbers(walk.lanes(breach.tensor))
        anchor = breach.counterpart
        if arrays is None or anchor is None:
            goal = walk.goals.get(breach.tensor)
            if arrays is None or goal is None:
                return finding
            golden = walk.reference.array(goal.source)
            return replace(
                finding, description=describe_error(source.name(goal.source), arrays[0], golden)
            )
        actual, golden = self._worse_sample(breach.tensor, arrays, anchor)
        name = source.name(anchor.source)
        error = np.abs(difference(actual, golden))
        wrong = error > min(
            max(4 * anchor.allowed * rms(golden), 1e-3 * error.max()), error.max() / 2
        )
        return replace(
            finding,
            description=describe_error(name, actual, golden),
            location=locate_error(wrong | np.isinf(error), format_of(source.model).channels_first),
            evidence=Evidence(name, golden, actual),
        )

    def _worse_sample(
        self, tensor: int, arrays: list[Array], anchor: Anchor
    ) -> tuple[Array, Array]:
        """Both sides as real values in the source's layout."""
        program, reference = self.walk.program, self.walk.reference
        pairs = [
            (
                anchor.arrangement.undo(real_values(arrays[lane], program.declared.get(tensor))),
                real_values(
                    reference.array(anchor.source, lane),
                    reference.program.declared.get(anchor.source),
                ),
            )
            for lane in range(lanes_of.SAMPLES)
        ]
        return max(pairs, key=lambda pair: float(np.abs(difference(*pair)).max()))
