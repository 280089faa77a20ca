"""Decide whether a turn shows a fault, and give the comparison in which it can be located."""

import bisect
import itertools
import math
from abc import ABC, abstractmethod
from contextlib import suppress
from dataclasses import replace
from functools import cached_property

from luci_interp.core import LuciError, Node, Trait, Value
from luci_interp.golden.compare.flips import check_sample
from luci_interp.golden.compare.slack import is_hybrid
from luci_interp.golden.data import Sample, Samples
from luci_interp.golden.data.cursor import Cursor, Entry, Run
from luci_interp.golden.decoding.episode import Episode, Turn
from luci_interp.golden.decoding.one_token import of_one_token
from luci_interp.golden.numerics.values import difference, rms
from luci_interp.golden.probe.base import Base, Focus, Witness
from luci_interp.golden.probe.referee import Referee
from luci_interp.golden.report.records import Finding, Suspect
from luci_interp.kernels.common.expansion import Expandable

# A model that rounds its activations differs from itself about as much as from its source.
_WORSE_IN_STEPS = 3
# Times the samples' tolerance, for a turn whose own rounding noise cannot be measured.
_FAR_BEYOND_THE_SAMPLES = 20


class UnlocatedError(Exception):
    """A turn clearly differs, and no comparison shows where."""

    def __init__(self, turn: Turn, prefill: str | None = None) -> None:
        """`prefill` is the signature without which it would agree."""
        error, where = turn.breakdown, step_name(turn.step)
        suspects = [Suspect.of(error.node)] if error and isinstance(error.node, Node) else []
        caveat: str | None = "the models keep unlike caches, and cannot be aligned at this step"
        effect = f"the logits differ at {where}"
        if error:
            effect = f"the source runs {where}, but {error.node or 'this'} cannot: {error.cause}"
            caveat = None
        elif prefill:
            caveat = f"they agree if the signature '{prefill}' is left out, so the fault is in that"
        self.finding = Finding(suspects, [], None, effect, caveat=caveat, step=turn.step)


def step_name(step: int) -> str:
    return f"step {step}" if step else "step 0, the prompt"


class Finder(ABC):
    def __init__(self, base: Base, episode: Episode) -> None:
        self._base, self._episode, self._referee = base, episode, Referee(base)
        # What could not be judged, or differs and is no fault.
        self.warnings = self._referee.warnings

    @abstractmethod
    def look(self, turn: Turn) -> Witness | None:
        """At each turn, in their order, until one gives a witness."""

    def finish(self) -> Witness | None:
        return None

    def focus(self, turn: Turn) -> Focus | None:
        """The turn as a sample of some comparison, whether or not it differs."""
        if turn.comparison and (self._counts_cache or turn.comparison.shares_graph):
            return Focus(turn.comparison, turn.reference.run.inputs)
        return self._of_one_token(turn.reference.run, turn) or self._at_once(turn)

    def is_faulty(self, turn: Turn) -> bool:
        return self._confirm(self.focus(turn), turn) is not None

    def _is_prefill(self, turn: Turn) -> bool:
        return turn.comparison is not None and turn.comparison is not self._episode.whole

    @property
    def _counts_cache(self) -> bool:
        return self._base.comparison.pairing.compares_cache

    def _confirm(self, focus: Focus | None, turn: Turn) -> Witness | None:
        if focus is None:
            return None
        (comparison, inputs), description = focus, step_name(turn.step)
        if comparison.given and not comparison.is_lossy:
            # The user's tolerance holds at every step, with no margin.
            result = check_sample(comparison, inputs)
            found = Witness(description, [inputs], comparison, result, focus)
            return replace(found, step=turn.step) if result.clearly_fails else None
        referee = self._referee
        if comparison is not self._base.comparison:
            samples = Samples(1, [Sample("", inputs)].__getitem__)
            referee = Referee(
                replace(self._base, comparison=comparison, samples=samples, totals=())
            )
        witness = referee.confirm(description, inputs, is_like_a_sample=True)
        self.warnings |= referee.warnings
        return witness and replace(witness, step=turn.step)

    def _at_once(self, turn: Turn) -> Focus | None:
        """The whole text so far as one first step."""
        comparison = self._base.comparison
        run = self._whole_text(comparison.pairing.text.source, self._episode.script.start, turn)
        is_taken = run and comparison.pairing.text.width in (None, run.place.width)
        return Focus(comparison, run.inputs) if run and is_taken else None

    def _whole_text(self, entry: Entry, start: list[Value], turn: Turn) -> Run | None:
        if turn.text is None or not entry.takes(turn.text.shape[1]):
            return None
        return Cursor(entry, start).run(entry, turn.text)

    def _of_one_token(self, reference: Run, turn: Turn) -> Focus | None:
        with suppress(LuciError):
            found = of_one_token(reference, turn.subject.run, turn.room, self._base.comparison)
            return found and Focus(*found)
        return None


class ExactFinder(Finder):
    """A turn that looks like the samples is right. Any other is checked as a sample would be."""

    def look(self, turn: Turn) -> Witness | None:
        is_new_graph = self._is_prefill(turn) and self._counts_cache
        if not (turn.breakdown or is_new_graph or self._differs(turn)):
            return None
        if turn.comparison and self._counts_cache:
            witness = self._confirm(self.focus(turn), turn)
            if turn.breakdown and not witness:
                raise UnlocatedError(turn)
            return witness and self._on_the_whole_text(witness, turn)
        origin = self._origin if self._origin and (self._origin.step or 0) <= turn.step else None
        if self._base.comparison.shares_graph:
            return origin and replace(origin, description=step_name(turn.step), step=turn.step)
        if witness := self._confirm(self._at_once(turn), turn):
            return witness
        alone = self._of_one_token(turn.reference.run, turn)
        if alone is None or alone.comparison.source.unsupported:
            return self._unlocated(turn)
        witness = self._confirm(alone, turn)
        if witness and origin:
            return replace(witness, focus=origin.focus, origin=origin.step)
        if witness and (prefill := self._episode.used_prefill):
            return replace(witness, focus=self._without_prefill(turn, prefill).focus)
        return witness

    def _on_the_whole_text(self, witness: Witness, turn: Turn) -> Witness:
        """If that shows it too. One token sees all others, so a mask there seems to do nothing."""
        is_pair = turn.step and not witness.comparison.shares_graph
        whole = self._confirm(self._at_once(turn), turn) if is_pair else None
        return replace(witness, focus=whole.focus) if whole and not turn.breakdown else witness

    def _without_prefill(self, turn: Turn, prefill: str) -> Witness:
        """A wrong cache would put the blame on its reader, so the text goes in token by token."""
        script = replace(self._episode.script, prompt=turn.text, steps=0, uses_prefill=False)
        episode = Episode(self._base.comparison, script)
        finder = ExactFinder(self._base, episode)
        witness = next(filter(None, map(finder.look, episode.turns())), None)
        if witness is None:
            raise UnlocatedError(turn, prefill)
        return witness

    @cached_property
    def _origin(self) -> Witness | None:
        """Where the cache does not count: the first turn that fails if it does."""
        episode = Episode(self._episode.whole, self._episode.script)
        turns = episode.turns() if self._base.comparison.pairing.text.shares_cache else ()
        for turn in turns:
            focus = Focus(turn.comparison, turn.reference.run.inputs) if turn.comparison else None
            if witness := self._confirm(focus, turn):
                return replace(witness, origin=turn.step)
        return None

    def _differs(self, turn: Turn) -> bool:
        if turn.comparison is self._episode.whole:
            return self._referee.differ(turn.subject.results, turn.reference.results)
        return self._logits_excess(turn) > 1

    def _logits_excess(self, turn: Turn) -> float:
        golden, actual = turn.reference.logits, turn.subject.logits
        logits = self._base.comparison.pairing.text.source.roles.logits
        for target, total in zip(self._base.comparison.targets, self._base.totals):
            if target.link.source == logits and golden is not None and actual is not None:
                tolerance = replace((total.worst or total.sum).tolerance, by_slice=())
                is_alike = golden.shape == actual.shape
                return tolerance.excess(actual, golden) if is_alike else math.inf
        return 0

    def _unlocated(self, turn: Turn) -> Witness | None:
        if turn.breakdown or self._logits_excess(turn) > _FAR_BEYOND_THE_SAMPLES:
            raise UnlocatedError(turn)
        return None


class LossyFinder(Finder):
    """Rounding hides a fault at the outputs, so the layers are compared: on the last turn, which
    has the most behind it, and on the one that is furthest off.
    """

    def __init__(self, base: Base, episode: Episode) -> None:
        super().__init__(base, episode)
        self._count = 0
        self._last: Turn | None = None
        self._worst: tuple[float, int, Turn] | None = None

    def look(self, turn: Turn) -> Witness | None:
        self._count, self._last = self._count + 1, turn
        if self._is_prefill(turn) or turn.breakdown or not math.isfinite(_error(turn)):
            witness = self._check(turn)
            if turn.breakdown and not witness:
                raise UnlocatedError(turn)
            return witness
        if self._worst is None or _error(turn) > self._worst[0]:
            self._worst = _error(turn), self._count, turn
        return None

    def finish(self) -> Witness | None:
        chosen = [(self._count, self._last)] if self._last else []
        if self._worst and self._last and self._worst[0] > 2 * _error(self._last):
            chosen.append(self._worst[1:])
        for count, turn in chosen:
            if witness := self._check(turn):
                return self._earliest(count, witness)
        return None

    def _earliest(self, count: int, witness: Witness) -> Witness:
        """By bisection, as a fault that a turn shows is in the later ones too."""
        found = {count - 1: witness}

        def fails(at: int) -> bool:
            turn = next(itertools.islice(self._episode.turns(), at, None))
            if earlier := self._check(turn):
                found[at] = earlier
            return at in found

        bisect.bisect_left(range(count - 1), True, key=fails)
        return found[min(found)]

    def _check(self, turn: Turn) -> Witness | None:
        if turn.comparison:
            return self._confirm(Focus(turn.comparison, turn.reference.run.inputs), turn)
        return self._confirm(self._at_once(turn), turn) or self._against_itself(turn)

    def _against_itself(self, turn: Turn) -> Witness | None:
        """Where the source has no such cache: step by step, it must give what it does at once."""
        comparison, script = self._base.comparison, self._episode.script
        entry, actual = comparison.pairing.text.converted, turn.subject.logits
        whole = self._whole_text(entry, comparison.pairing.converted_inputs(script.start), turn)
        if whole is None:
            self.warnings[
                "the layers are compared on a first token only, as the source has no such cache: "
                "later steps are judged by their KL divergence"
            ] = None
            return None
        if _rounds_activations(entry):
            golden = turn.reference.logits
            at_once = whole.logits(comparison.sessions.subject.sample(whole.inputs))
            if golden is None or actual is None or at_once is None:
                return None
            if rms(difference(actual, golden)) <= _WORSE_IN_STEPS * rms(
                difference(at_once, golden)
            ):
                return None
            raise UnlocatedError(turn)
        return self._confirm(self._of_one_token(whole, turn), turn)


def _rounds_activations(entry: Entry) -> bool:
    """As against its weights alone. Then a token's result may depend on those fed with it."""
    model = entry.model
    cache = (model.inputs[at].type for at in entry.roles.carried)
    return any(each and each.element_type.is_integer for each in cache) or any(
        node.has(Trait.ENCODES | Trait.GIVES_CODES)
        or (is_hybrid(graph, node) and not issubclass(node.kernel or object, Expandable))
        for graph in model.graphs
        for node in graph.nodes
    )


def _error(turn: Turn) -> float:
    golden, actual = turn.reference.logits, turn.subject.logits
    if golden is None or actual is None or golden.shape != actual.shape:
        return 0
    return rms(difference(actual, golden))


def finder_for(base: Base, episode: Episode) -> Finder:
    return (LossyFinder if base.comparison.is_lossy else ExactFinder)(base, episode)
