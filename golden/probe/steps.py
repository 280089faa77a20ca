"""Run a model that keeps state for several steps."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

from luci_interp.core import LuciError, Value
from luci_interp.golden.analysis.pairing import Pairing
from luci_interp.golden.compare.checking import compare_sample
from luci_interp.golden.compare.comparison import Comparison
from luci_interp.golden.data.cursor import in_a_row
from luci_interp.golden.data.second_sample import second_sample
from luci_interp.golden.numerics.values import are_equal
from luci_interp.golden.probe.base import Base, Focus, Latent, Witness
from luci_interp.golden.probe.referee import Referee, faulty_layers
from luci_interp.golden.probe.state import Exposed, keeps_state, stateful_nodes
from luci_interp.golden.report.records import MOST_SUSPECTS, Finding, Suspect
from luci_interp.golden.runtimes.side import Side

# Each replays all the steps before it.
_MOST_CONFIRMED = 4


class StepSurvey:
    def __init__(self, base: Base, referee: Referee, count: int) -> None:
        self._base, self._referee, self._comparison = base, referee, base.comparison
        is_stateful = keeps_state(base.comparison.source) or keeps_state(base.comparison.converted)
        steps = range(count if is_stateful else 1)
        entry = base.comparison.pairing.text.source
        samples = (base.samples[step % len(base.samples)].values for step in steps)
        self._episode = list(in_a_row(entry, samples))
        # How many steps have been compared.
        self.count = 1
        self.latent: list[Latent] = []

    def run(self) -> Witness | None:
        if len(self._episode) == 1:
            return None
        # Samples of several shapes may not be able to follow one another.
        with suppress(LuciError):
            if not keeps_state(self._comparison.source):
                self._look_for_leftovers()
                return None
            for step in list(self._differing_steps())[:_MOST_CONFIRMED]:
                if witness := self._confirmed(step):
                    return replace(witness, step=step + 1)
        return None

    def _differing_steps(self) -> Iterator[int]:
        comparison = self._comparison
        subject, reference = comparison.sessions.tested, comparison.sessions.reference
        subject.reset()
        reference.reset()
        for step, inputs in enumerate(self._episode):
            golden = dict(zip(reference.wanted, reference.run(inputs)))
            self.count = step + 1
            try:
                actual = subject.run(comparison.pairing.converted_inputs(inputs))
            except LuciError:
                yield step
                return
            if step and self._referee.differ(dict(zip(subject.wanted, actual)), golden):
                yield step

    def _confirmed(self, step: int) -> Witness | None:
        *history, inputs = self._episode[: step + 1]
        later = replace(
            self._comparison, reference=replace(self._comparison.reference, history=history)
        )
        description = f"step {step + 1} of a run that keeps its state"
        if later.is_lossy:
            findings = next(filter(None, map(self._faults, self._exposed(step))), None)
            if findings is None:
                return None
            return Witness(
                description,
                [*history, inputs],
                later,
                compare_sample(later, inputs),
                None,
                findings,
            )
        witness = self._referee.confirm(description, inputs, later)
        if witness is None or later.shares_graph:
            return witness
        failing = (
            each
            for each in self._exposed(step)
            if compare_sample(each.comparison, each.inputs).clearly_fails
        )
        effect = "the outputs agree on the first step, but not on the state that it leaves"
        return replace(witness, focus=next(failing, None), findings=[self._finding(effect)])

    def _exposed(self, last: int) -> Iterator[Focus]:
        """Each step with its state as inputs and outputs, if the two models' states pair up."""
        comparison = self._comparison
        source, converted = map(Exposed.of, (comparison.source, comparison.converted))
        shapes = [
            [each.model.graph.tensors[t].stored_shape for t in each.holders]
            for each in (source, converted)
        ]
        if shapes[0] != shapes[1] or len(source.model.outputs) != len(converted.model.outputs):
            return
        pairing = Pairing(source.model, converted.model, comparison.pairing.channels_last)
        exposed = Comparison(pairing, Side(source.model, comparison.settings))
        for step, inputs in enumerate(self._episode[: last + 1]):
            side = replace(comparison.reference, history=self._episode[:step])
            yield Focus(exposed, source.inputs_at(side, inputs))

    def _faults(self, focus: Focus) -> list[Finding]:
        base, (comparison, inputs) = self._base, focus
        second = second_sample(
            comparison.source, inputs, base.samples[:0], replace(base.data, range={}), True
        )
        return faulty_layers(comparison, [inputs, second])

    def _look_for_leftovers(self) -> None:
        """The source has no state, so each step should give what a fresh run does."""
        subject, pairing = self._comparison.sessions.subject, self._comparison.pairing
        feeds: list[list[Value]] = [pairing.converted_inputs(inputs) for inputs in self._episode]
        subject.reset()
        carried = [subject.run(feed) for feed in feeds]
        self.count = len(feeds)
        for step, (feed, results) in enumerate(zip(feeds, carried)):
            if not are_equal(results, list(subject.sample(feed).values())):
                effect = (
                    f"it keeps state between runs and the source has none, so run {step + 1} "
                    "differs: reset the state before each run"
                )
                self.latent.append(Latent(self._finding(effect), self._episode[: step + 1]))
                return

    def _finding(self, effect: str) -> Finding:
        nodes = stateful_nodes(self._comparison.converted)[:MOST_SUSPECTS]
        return Finding(list(map(Suspect.of, nodes)), [], None, effect)
