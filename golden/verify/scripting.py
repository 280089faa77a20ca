"""Decide whether a comparison has a decode loop, and what that starts from."""

from dataclasses import replace
from functools import partial

import numpy as np

from luci_interp.core import Array, InputError, Value
from luci_interp.golden.analysis.text_ports import TextPorts
from luci_interp.golden.compare.comparison import Comparison
from luci_interp.golden.data import Sample, Samples, open_samples
from luci_interp.golden.data.cursor import Cursor, Entry
from luci_interp.golden.data.prompts import Tokenizer
from luci_interp.golden.data.roles import Role
from luci_interp.golden.decoding.script import Script, drawn_tokens, prefills_of, vocabulary_of
from luci_interp.golden.probe.exploration import DEFAULT_STEPS
from luci_interp.golden.probe.state import keeps_state
from luci_interp.golden.verify.options import Question

_USUAL_PROMPT = 7


def scripted(
    comparison: Comparison, samples: Samples, question: Question
) -> tuple[Samples, Script | None]:
    """With the samples: a prompt is the only one, and given texts are cut to what both take."""
    text = comparison.pairing.text
    is_slow = text.converted.width == 1 and not (
        question.has_real_inputs or _prefills(text, question)
    )
    steps = question.steps or DEFAULT_STEPS * (2 if is_slow else 1)
    if question.prompt is None and not _has_loop(comparison, question):
        return samples, None
    start, prompt, tokenizer = samples[0].values, None, None
    if text.source.roles.tokens is not None:
        start = start if question.inputs is not None else _first_step(comparison, question)
        prompt = text.source.tokens_of(start)
    if question.prompt is not None:
        tokenizer = Tokenizer(question.tokenizer, (comparison.source, comparison.converted))
        prompt = _encoded(text, prompt, tokenizer, question.prompt)
        start = _fed(text, start, prompt)
        samples = Samples(1, [Sample("the prompt", start)].__getitem__)
    elif prompt is not None and question.inputs is None:
        count = _generated_length(text, prompt.shape[1], steps, _prefills(text, question))
        prompt = drawn_tokens(prompt, count, vocabulary_of(text.source), (question.seed, 0, 1))
    elif prompt is not None and text.width and not text.shares_cache:
        samples = Samples(len(samples), partial(_cut, text, samples))
        start = samples[0].values
    uses_prefill = question.signature is None
    script = Script(start, prompt, samples, steps, question.seed, uses_prefill, tokenizer)
    return samples, script if _has_loop(comparison, question) else None


def _has_loop(comparison: Comparison, question: Question) -> bool:
    """A model without a cache has one on request, and reads the whole text at each step."""
    entries = comparison.pairing.text.source, comparison.pairing.text.converted
    if any(each.roles.carried for each in entries):
        # Each side must know what to do with the other's step.
        has_text = all(each.roles.tokens is not None for each in entries)
        return has_text or all(each.roles.carried and each.roles.tokens is None for each in entries)
    is_asked = question.steps is not None or question.prompt is not None
    return is_asked and all(
        e.roles.logits is not None and not keeps_state(e.model) for e in entries
    )


def _first_step(comparison: Comparison, question: Question) -> list[Value]:
    """Of one sequence, if the sizes are ours to choose."""
    roles = question.roles_in(comparison.source)
    if roles.of_kind(Role.HAS_CACHE):
        roles = replace(roles, starts_empty=True)
    data = replace(question, roles=replace(roles, is_strict=True))
    data = replace(data, stored_sizes=data.stored_sizes or not data.shape)
    return open_samples(comparison.source, None, data)[0].values


def _prefills(text: TextPorts, question: Question) -> list[Entry]:
    return [] if question.signature else list(prefills_of(text.converted).values())


def _generated_length(text: TextPorts, sampled: int, steps: int, prefills: list[Entry]) -> int:
    """One token, for a model that takes no more at a time, and then twice the steps."""
    entries = text.source, text.converted
    width = max(each.least_width for each in entries)
    if width > 1 or (text.converted.width == 1 and not prefills):
        return width
    # The last token goes to the main graph, so this leaves the narrowest prefill some padding.
    wanted = next((each.width for each in prefills), None) or sampled
    rooms = [max(each.room - steps, min(each.room, 3)) for each in entries if each.room]
    return min([wanted if wanted > 1 else _USUAL_PROMPT, *rooms])


def _encoded(text: TextPorts, like: Array | None, tokenizer: Tokenizer, prompt: str) -> Array:
    model = text.source.model
    if like is None or like.ndim != 2:
        raise InputError(f"{model.name}: --prompt needs an input of token ids, and it has none")
    ids, vocabulary = tokenizer.ids(prompt), vocabulary_of(text.source)
    if vocabulary is not None and max(ids) >= vocabulary:
        raise InputError(
            f"{tokenizer.path}: gives the token {max(ids)}, but {model.name} has only "
            f"{vocabulary:,}: is it this model's tokenizer?"
        )
    for entry in (text.source, text.converted):
        if entry.room is not None and len(ids) > entry.room:
            raise InputError(
                f"{entry.model.name}: has room for {entry.room} tokens, "
                f"but the prompt has {len(ids)}"
            )
        if len(ids) % entry.least_width:
            raise InputError(
                f"{entry.model.name}: takes {entry.width} tokens at a time, "
                f"but the prompt has {len(ids)}"
            )
    return np.tile(np.array(ids, like.dtype), (len(like), 1))


def _fed(text: TextPorts, start: list[Value], tokens: Array) -> list[Value]:
    """A sample of as many of the tokens as both models take at once."""
    return Cursor(text.source, start).run(text.source, tokens[:, : text.width]).inputs


def _cut(text: TextPorts, samples: Samples, position: int) -> Sample:
    name, values = samples[position]
    return Sample(name, _fed(text, values, text.source.tokens_of(values)))
