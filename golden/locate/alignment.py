"""Align a converted model with its source, and name each fault in turn."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from weakref import WeakKeyDictionary

from luci_interp.core import LuciError, Value
from luci_interp.golden.align import lanes as lanes_of
from luci_interp.golden.align.matching import Anchor, LossyMatcher, Matcher
from luci_interp.golden.align.program import Program
from luci_interp.golden.align.source_run import SourceRun
from luci_interp.golden.align.surroundings import around_tensor
from luci_interp.golden.align.twin import Twin
from luci_interp.golden.align.walk import Goal, Walk
from luci_interp.golden.analysis.pairing import Pairing
from luci_interp.golden.compare.comparison import Comparison, Target
from luci_interp.golden.compare.diagnosis import Reproducer
from luci_interp.golden.data import DataOptions
from luci_interp.golden.data.held_out import HeldOut
from luci_interp.golden.locate.excerpts import reproducer_for
from luci_interp.golden.locate.findings import explained_finding, unexplained_finding
from luci_interp.golden.locate.frontier import Breach, Frontier
from luci_interp.golden.locate.interface import open_axes
from luci_interp.golden.locate.patience import DEFAULT_SEARCH_TIME, Patience
from luci_interp.golden.locate.recheck import Recheck
from luci_interp.golden.locate.trials import Success, Trials
from luci_interp.golden.report.records import Finding

_MOST_FINDINGS, _MOST_SEARCHES = 8, 3
_TRIAL_BYTES = 32 << 20
# A share of a tensor's norm. So small a fault comes after the others, wherever it stands.
_SLIGHT = 1e-5
_SWAPPED = "the outputs are swapped"
# A twin holds all its weights as floats, so the alignments of one pair of models share it.
_TWINS: WeakKeyDictionary[Pairing, tuple[Twin, Twin]] = WeakKeyDictionary()


@dataclass(frozen=True)
class Fault:
    finding: Finding
    tensor: int
    counterpart: Anchor | None
    # The positions of the operations that compute it from the last anchors.
    inside: Sequence[int]

    @property
    def is_slight(self) -> bool:
        return self.counterpart is not None and self.counterpart.error < _SLIGHT


@dataclass(frozen=True)
class _Claim:
    """A repair that has yet to be checked at the outputs."""

    success: Success
    breach: Breach
    fault: Fault
    # What to say if the check fails.
    unexplained: Finding


def _programs_of(comparison: Comparison) -> tuple[Program, Program]:
    source, converted, settings = comparison.source, comparison.converted, comparison.settings
    if not comparison.is_lossy:
        return Program(source, settings), Program(converted, settings)
    twins = _TWINS.get(comparison.pairing)
    if twins is None or twins[0].settings != settings:
        twins = Twin(source, settings, is_source=True), Twin(converted, settings)
        _TWINS[comparison.pairing] = twins
    return twins


class Alignment:
    """`samples` are two sets of inputs for the source, of the same shapes.

    `data` says how to generate more, on which causes are checked.
    """

    def __init__(
        self,
        comparison: Comparison,
        samples: Sequence[Sequence[Value]],
        trusts_interpreter: bool,
        data: DataOptions | None = None,
        patience: Patience | None = None,
    ) -> None:
        self.patience = patience or Patience(DEFAULT_SEARCH_TIME)
        self.comparison, self.samples = comparison, samples
        source, settings = comparison.source, comparison.settings
        self.feeds = [comparison.pairing.converted_inputs(sample) for sample in samples]
        self._golden = None if trusts_interpreter else comparison.reference
        self._programs = _programs_of(comparison)
        self.walk = self._start(samples)
        self.walk.advance()
        data = data or DataOptions(seed=settings.seed)
        self.held_out = HeldOut(source, samples, data, open_axes(comparison.pairing))
        self.recheck = Recheck(self.walk, self.held_out, self._start)
        self.faults: list[Fault] = []
        self.reproducer: Reproducer | None = None
        self._claims: list[_Claim] = []
        self._refuted: set[tuple[int, str]] = set()
        # The fault whose cause is being looked for.
        self._pending: Fault | None = None

    def _start(self, samples: Sequence[Sequence[Value]]) -> Walk:
        comparison, (source, program) = self.comparison, self._programs
        feeds = [comparison.pairing.converted_inputs(sample) for sample in samples]
        matcher: Matcher
        if isinstance(source, Twin) and isinstance(program, Twin):
            feeds = [program.real_inputs(feed) for feed in feeds]
            # The source gets what the converted model's inputs hold once rounded.
            real = [source.real_inputs(sample) for sample in samples]
            for sample, feed in zip(real, feeds):
                comparison.pairing.carry_back(feed, sample)
            matcher = LossyMatcher(SourceRun(source, real, self._golden), program.grids)
        else:
            matcher = Matcher(SourceRun(source, samples, self._golden))
        inputs = dict(zip(program.graph.inputs, map(list, zip(*feeds))))
        goals = {
            target.converted.output: Goal(target.source.output, target.link.reading)
            for target in reversed(comparison.targets)
            if target.source.output in matcher.reference.shapes
        }
        return Walk(program, matcher, inputs, goals)

    def find_faults(
        self, failed: Collection[Target], pairs: Mapping[int, int] | None = None
    ) -> None:
        """Name the faults. A cause stays only if the outputs bear it out on other samples.

        Besides the outputs, the failed scores must agree, and so must these pairs of tensors.
        """
        scores = {
            target.converted.scores.tensor: target.source.scores.tensor
            for target in failed
            if target.converted.scores and target.source.scores
        } | dict(pairs or {})
        unmended = list(self.walk.operations)
        for searches_left in reversed(range(_MOST_SEARCHES)):
            is_sound = self._search(scores)
            false = self._false_claims(scores) if is_sound else self._claims[-1:]
            if not (false and searches_left and self.patience.lasts()):
                break
            self._refuted.update(claim.success.claim for claim in false)
            self.faults, self._claims, self.reproducer = [], [], None
            self.walk.restart(unmended)
        self._withdraw(false)

    def settle_for_less(self) -> None:
        """After an interruption: the faults that were located, with no unchecked cause."""
        self.faults += filter(None, [self._pending])
        self._withdraw(self._claims)

    def _withdraw(self, claims: Sequence[_Claim]) -> None:
        for claim in claims:
            self.faults = [
                replace(each, finding=claim.unexplained) if each is claim.fault else each
                for each in self.faults
            ]
        self._claims, self._pending = [], None
        self.faults.sort(key=lambda fault: (fault.is_slight, fault.finding.suspects[0].index))

    def _search(self, scores: dict[int, int]) -> bool:
        """Go from fault to fault, mending each or putting the source's value in after it.

        False if the last repair suits its witness, but leaves a model that cannot run.
        """
        walk = self.walk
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
            # A lossy model's verdict may rest on a later fault, and a cause on the walk past it.
            is_enough = self.patience.ran_out and not (self.comparison.is_lossy or self._claims)
            if is_enough and not all(fault.is_slight for fault in self.faults):
                break
            if resume is not None:
                try:
                    walk.advance(resume)
                except LuciError:
                    return resume not in walk.mended
            elif breach.tensor in seeds:
                given_up.add(breach.tensor)
            else:
                break
        return True

    def _false_claims(self, scores: Collection[int]) -> list[_Claim]:
        recheck, claims = self.recheck, self._claims
        if not claims or recheck.restores_outputs(scores):
            return []
        witnesses = {claim.breach.witness for claim in claims}
        # With the source's values in for the other faults, each claim stands alone.
        false = [
            claim
            for claim in claims
            if claims[1:]
            and not recheck.restores_outputs(scores, witnesses - {claim.breach.witness})
        ]
        return false or claims

    def _explain(self, breach: Breach) -> int | None:
        """Record the fault, and say where to walk on from, if there is a way past it."""
        walk = self.walk
        if self._is_echo(breach):
            return self._pin(breach)
        seen = self._misplaced_output(breach)
        swap = seen is not None and seen.startswith(_SWAPPED)
        finding = unexplained_finding(walk, breach)
        self._pending = Fault(finding, breach.tensor, breach.counterpart, breach.inside)
        with walk.program.bounded(max(_TRIAL_BYTES, 8 * walk.largest_bytes)):
            trials = Trials(walk, breach, self.recheck, self._refuted, self.patience)
            success = None if swap else trials.find_repair()
            equals = trials.equals(success) if success else []
        self._pending = None
        if seen:
            finding = replace(finding, cause=seen, caveat=None if swap else finding.caveat)
        unexplained = finding
        if success:
            finding = explained_finding(walk, breach, unexplained, success, equals)
        finding, unexplained = (
            around_tensor(walk, each, breach.tensor, breach.counterpart, breach.lost)
            for each in (finding, unexplained)
        )
        # One dropped step breaks each of its readers, which is no second fault.
        if not any(self._repeats(finding, fault.finding) for fault in self.faults):
            self.faults.append(Fault(finding, breach.tensor, breach.counterpart, breach.inside))
        *earlier, latest = self.faults
        comes_first = latest.tensor == breach.tensor and all(
            each.is_slight and not latest.is_slight for each in earlier
        )
        if (success or not seen) and (comes_first or not (earlier or self.reproducer)):
            self.reproducer = reproducer_for(walk, breach, success.position if success else None)
        if success:
            self._claims.append(_Claim(success, breach, self.faults[-1], unexplained))
            walk.mend(success.position, success.repair.operation)
            return success.position
        return self._pin(breach)

    def _pin(self, breach: Breach) -> int | None:
        if breach.counterpart is None:
            return None
        self.walk.pins[breach.tensor] = breach.counterpart
        return self.walk.program.producer[breach.tensor]

    def _is_echo(self, breach: Breach) -> bool:
        """Whether an unexplained fault may flow into it. A repair could only make up for that."""
        walk = self.walk
        inside = {walk.operations[at].node.index for at in breach.inside}
        following = {at for at in breach.inside if walk.varying & {*walk.operations[at].writes}}
        return any(
            each.finding.suspects[0].index in inside
            or not (each.is_slight or following.isdisjoint(each.inside))
            for each in self.faults
            if each.finding.cause is None
        )

    def _repeats(self, new: Finding, old: Finding) -> bool:
        if all((each.cause or "").startswith(_SWAPPED) for each in (new, old)):
            return True
        is_unexplained = new.cause is None and old.cause is None
        return (
            is_unexplained
            and bool(new.source_nodes)
            and new.source_nodes[:1] == old.source_nodes[:1]
        )

    def _misplaced_output(self, breach: Breach) -> str | None:
        walk = self.walk
        arrays = lanes_of.numbers(walk.lanes(breach.tensor))
        if breach.tensor not in walk.goals or arrays is None:
            return None
        found = walk.matcher.find(breach.tensor, arrays, len(walk.reference.program.operations))
        found = found or walk.matcher.find(breach.tensor, arrays, walk.near[breach.tensor])
        source, goal = walk.reference.program, walk.goals[breach.tensor].source
        if found is None:
            return None
        before = {t: each for t, each in walk.anchors.items() if t != breach.tensor}
        if not self.recheck.agrees(walk.operations, {breach.tensor: found}, before):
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
