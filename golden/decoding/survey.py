"""The decode loop of a verification: figures for each step, and the first fault."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from luci_interp.core import Array
from luci_interp.golden.data.cursor import Entry
from luci_interp.golden.decoding.episode import Episode, Turn
from luci_interp.golden.decoding.faults import UnlocatedError, finder_for
from luci_interp.golden.decoding.script import Script, drawn_tokens, vocabulary_of
from luci_interp.golden.numerics.values import as_float64, difference, largest
from luci_interp.golden.output.text import counted, progress
from luci_interp.golden.probe.base import Base, Witness
from luci_interp.golden.report.records import Finding, StepResult

# A wider one costs as much as many steps.
_WIDEST_PREFILL = 256


@dataclass
class Decoded:
    # Those that gave logits.
    steps: list[StepResult] = field(default_factory=list)
    # How many ran after the prompt.
    count: int = 0
    witness: Witness | None = None
    # A step that differs where no comparison can place the fault.
    unlocated: Finding | None = None
    # The signature that the fault is in, if it took another prompt than the script's to reach it.
    other_prefill: str | None = None
    # The positions of the converted model's graphs that ran.
    graphs_run: frozenset[int] = frozenset()
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


def decode(base: Base, script: Script, seeks_faults: bool, is_count_given: bool) -> Decoded:
    """It goes on after a fault, so that the figures show how that spreads."""
    episode, found = Episode(base.comparison, script), Decoded()
    if cut_short := _play(base, episode, found, seeks_faults):
        said = f"{found.count} of {counted(script.steps, 'step')} ran, as {cut_short}"
        is_notable = is_count_given or not found.count
        found.warnings += [said] * is_notable
        found.notes += [f"{said}."] * (not is_notable)
    if found.count and not (found.steps or base.comparison.pairing.compares_cache):
        found.warnings.append("the later steps are unchecked, as no output that counts has logits")
    for key, entry in episode.idle_prefills.items():
        if seeks_faults and not (found.witness or found.unlocated):
            _try_prefill(base, script, key, entry, found)
    return found


def _play(base: Base, episode: Episode, found: Decoded, seeks_faults: bool) -> str | None:
    """Gives the reason why it ended early, if it did."""
    finder = finder_for(base, episode)

    def seek(look: Callable[[], Witness | None]) -> None:
        if seeks_faults and not (found.witness or found.unlocated):
            try:
                found.witness = look()
            except UnlocatedError as error:
                found.unlocated = error.finding

    for turn in progress(episode.turns(), episode.script.steps + 1, "step"):
        if turn.ends_step and not turn.breakdown:
            found.count = turn.step
            found.steps += filter(None, [_figures(turn, episode.script)])
        seek(partial(finder.look, turn))
    cut_short = episode.cut_short
    seek(finder.finish)
    found.warnings += finder.warnings
    found.graphs_run = episode.graphs_run
    return cut_short


def _try_prefill(base: Base, script: Script, key: str, entry: Entry, found: Decoded) -> None:
    """On a prompt of its own size, which is the one that it is chosen for."""
    width, other = entry.width or 0, Decoded()
    if script.prompt is not None and 0 < width <= _WIDEST_PREFILL:
        vocabulary = vocabulary_of(base.comparison.pairing.text.source)
        prompt = drawn_tokens(script.prompt, width, vocabulary, (script.seed, width, 2))
        episode = Episode(base.comparison, replace(script, prompt=prompt, steps=0))
        _play(base, episode, other, True)
        if key not in episode.idle_prefills:
            description = f"step 0, a prompt of {width} tokens for '{key}'"
            found.witness = other.witness and replace(other.witness, description=description)
            found.unlocated = other.unlocated
            found.other_prefill = key if found.witness or found.unlocated else None
            return
    found.warnings.append(f"the signature '{key}' is unchecked: name it with --signature")


def _figures(turn: Turn, script: Script) -> StepResult | None:
    golden, actual = turn.reference.logits, turn.subject.logits
    if golden is None or actual is None or golden.shape != actual.shape:
        return None
    ours, theirs = golden.argmax(axis=1), actual.argmax(axis=1)
    tokens = int(ours[0]), int(theirs[0])
    texts = (None, None) if script.tokenizer is None else map(script.tokenizer.text, tokens)
    error = difference(actual, golden)
    worst = largest(error) if np.isfinite(error).all() else np.inf
    is_same = bool((ours == theirs).all())
    return StepResult(turn.step, kl_divergence(golden, actual), is_same, worst, *tokens, *texts)


def kl_divergence(golden: Array, actual: Array) -> float:
    """Of the next token's distribution, from the golden's: in nats, and the mean over the rows."""
    are_probabilities = golden.min() >= 0 and np.allclose(golden.sum(axis=1), 1, atol=1e-3)
    p, q = (_log_probabilities(as_float64(each), are_probabilities) for each in (golden, actual))
    terms = np.where(p == -np.inf, 0, np.exp(p) * (p - q))
    mean = float(terms.sum(axis=1).mean())
    return max(mean, 0.0) if np.isfinite(mean) else np.inf


def _log_probabilities(scores: Array, are_probabilities: bool) -> Array:
    logits = np.log(np.maximum(scores, 1e-38)) if are_probabilities else scores
    shifted = logits - logits.max(axis=1, keepdims=True)
    return np.asarray(shifted - np.log(np.exp(shifted).sum(axis=1, keepdims=True)))
