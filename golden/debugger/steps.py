"""Take the debugger to a step of a decode loop."""

from typing import NamedTuple

from luci_interp.core import InputError, Model, Value
from luci_interp.golden.analysis.pairing import Pairing
from luci_interp.golden.compare.comparison import Comparison
from luci_interp.golden.data import Sample, Samples
from luci_interp.golden.decoding.episode import Episode
from luci_interp.golden.decoding.faults import finder_for, step_name
from luci_interp.golden.probe.base import Base
from luci_interp.golden.runtimes.base import Settings
from luci_interp.golden.runtimes.side import Side
from luci_interp.golden.verify.options import Question
from luci_interp.golden.verify.preparation import Prepared, entered, sampled


class AtStep(NamedTuple):
    # With the step as its only sample.
    prepared: Prepared
    # The graph that the step runs, and its inputs.
    model: Model
    inputs: list[Value]


def alone_at_step(model: Model, question: Question, step: int) -> AtStep:
    """The model chooses its own tokens."""
    model = entered(model, question)
    settings = Settings(question.arithmetic or model.arithmetic, question.seed, question.limits)
    pairing = Pairing(model, model, carry=question.carry)
    return at_step(sampled(Comparison(pairing, Side(model, settings), True), question), step)


def at_step(prepared: Prepared, step: int) -> AtStep:
    """Of a prompt's several runs: the first that differs, or else the last."""
    comparison, script, question = prepared.comparison, prepared.script, prepared.question
    if script is None:
        raise InputError(
            f"{comparison.converted.name}: --step needs a model that carries a cache; "
            "name that with --carry OUTPUT=INPUT"
        )
    if not 0 <= step <= script.steps:
        raise InputError(f"there is no step {step}; they go from 0 to {script.steps}: see --steps")
    episode = Episode(comparison, script)
    finder = finder_for(Base(comparison, prepared.samples, (), question, question, False), episode)
    for turn in episode.turns():
        if turn.step == step and (turn.ends_step or turn.breakdown or finder.is_faulty(turn)):
            break
    else:
        why = episode.cut_short or f"the model cannot run step {turn.step}: {turn.breakdown}"
        raise InputError(f"step {step} is not reached, as {why}")
    focus, run = finder.focus(turn), turn.subject.run
    if focus is None:
        raise InputError(f"the models cannot be aligned at step {step}: leave out --against")
    samples = Samples(1, [Sample(step_name(step), focus.inputs)].__getitem__)
    there, pairing = Prepared(focus.comparison, samples, question), focus.comparison.pairing
    is_whole = pairing.converted is run.entry.model
    return AtStep(
        there, run.entry.model, pairing.converted_inputs(focus.inputs) if is_whole else run.inputs
    )
