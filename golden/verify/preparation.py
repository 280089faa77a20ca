"""From what a user gives to a `Comparison` and its samples."""

from __future__ import annotations

import math
from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple, TypeAlias, TypeVar

import numpy as np

from luci_interp.core import CheckError, InputError, LuciError, Model, Value
from luci_interp.core.feeds import find_port
from luci_interp.core.interpreter import check_supported
from luci_interp.golden.analysis.pairing import Pairing
from luci_interp.golden.analysis.reductions import is_reduced
from luci_interp.golden.compare.comparison import Comparison
from luci_interp.golden.compare.dump_matching import match_by_value
from luci_interp.golden.data import (
    Samples,
    has_open_axes,
    open_samples,
)
from luci_interp.golden.data.fallback import retry_at_other_sizes
from luci_interp.golden.data.ports import position_of
from luci_interp.golden.data.second_sample import second_sample
from luci_interp.golden.decoding.script import Script, decoding_signature
from luci_interp.golden.output.text import counted
from luci_interp.golden.probe.state import keeps_state
from luci_interp.golden.runtimes.base import RunError, Settings, check_format
from luci_interp.golden.runtimes.dump import Dump
from luci_interp.golden.runtimes.registry import choose_reference, choose_subject
from luci_interp.golden.runtimes.shipped import CutError, Shipped
from luci_interp.golden.runtimes.side import Side
from luci_interp.golden.verify.options import ByOutput, Question
from luci_interp.golden.verify.origins import Departure
from luci_interp.golden.verify.scripting import scripted
from luci_interp.loaders import ModelSource, load
from luci_interp.loaders.casts import with_casts
from luci_interp.loaders.detect import format_of
from luci_interp.loaders.torch import is_module

Item = TypeVar("Item")
Tolerances: TypeAlias = Mapping[int, tuple[float | None, float | None]]


class Prepared(NamedTuple):
    comparison: Comparison
    # For the source.
    samples: Samples
    # As asked, with the sizes and ranges that the converted model implies.
    question: Question
    # The runtime to check next, once the conversion has passed.
    backend: Shipped | None = None
    # If the one sample is an input on which a module leaves the path of its example.
    departure: Departure | None = None
    # The samples are generated, and did not run at any size that was tried.
    may_have_wrong_sizes: bool = False
    # Of the decode loop, if there is one.
    script: Script | None = None

    def beside_another(self, first: list[Value]) -> list[list[Value]]:
        """The sample, and a second of its shapes."""
        source, is_lossy = self.comparison.source, self.comparison.is_lossy
        return [first, second_sample(source, first, self.samples, self.question, is_lossy)]


def prepare(source: ModelSource, converted: ModelSource | None, question: Question) -> Prepared:
    if is_module(source):
        return _prepare_module(source, converted, question)
    reference = _load(source, question, is_lenient=converted is not None)
    is_lenient = bool(reference.signatures)
    subject = reference if converted is None else _load(converted, question, is_lenient)
    if reference.native:
        question = replace(question, inputs=reference.native.call.flat_samples(question.inputs))
    if reference.native and converted is not None:
        from luci_interp.golden.runtimes.torch_values import with_torch_values

        reference = with_torch_values(reference)
    if question.casts:
        subject = with_casts(subject, question.casts)
    check_supported(subject)
    if not question.names_backend:
        return _prepare(reference, subject, question, converted is None)
    backend = shipped_runtime(subject, question)
    question = replace(question, stored_sizes=not backend.resizes)
    if converted is not None:
        return _prepare(reference, subject, question, False)._replace(backend=backend)
    if question.golden or question.expected:
        raise InputError("with one model and a backend, luci-interp is the golden; name no other")
    pairing = _pairing(subject, subject, replace(question, channels_last=()))
    comparison = on_backend(pairing, backend, question, _tolerances(pairing, question))
    return with_cuts_that_run(sampled(comparison, question))


def _prepare_module(
    module: ModelSource, converted: ModelSource | None, question: Question
) -> Prepared:
    """On its samples, unless they or other inputs take a path that the conversion has missed."""
    from luci_interp.golden.verify.torch_decoders import takes_tokens, with_examples
    from luci_interp.golden.verify.torch_sources import ModuleSource

    subject = None if converted is None else _load(converted, question, is_lenient=False)
    shown = with_examples(module, question) if takes_tokens(subject) else question
    source = ModuleSource(module, subject, shown)
    question = question if question.inputs is None else shown
    prepared = prepare(source.model, subject, question)
    if subject is None or not prepared.comparison.reference.runtime.can_run_again:
        return prepared

    def compare(model: Model) -> Comparison:
        return prepare(model, subject, question).comparison

    missed = source.missed_path(prepared.comparison, prepared.samples, compare)
    if missed is None:
        return prepared
    comparison, sample, departure = missed
    samples = Samples(1, [sample].__getitem__)
    return prepared._replace(
        comparison=comparison, samples=samples, departure=departure, script=None
    )


def _prepare(reference: Model, subject: Model, question: Question, is_alone: bool) -> Prepared:
    dump = None if question.expected is None else Dump(reference, Path(question.expected))
    if dump and question.golden:
        raise InputError("--golden and --expected both name the golden; give one")
    comparison = comparison_of(reference, subject, question, is_alone, dump)
    warnings = comparison.pairing.warnings
    if reference.native and not is_alone:
        warnings += [f"in the source, {each}" for each in reference.warnings]
    if comparison.is_lossy and comparison.given:
        warnings.append(
            "rtol and atol do not apply to a lossy conversion: use --min-sqnr or --min-cosine"
        )
    if comparison.is_lossy and not (is_reduced(subject) or reference.native):
        warnings.append("the source is the lossy one of the two: are the models swapped?")
    if dump and question.prompt is not None:
        raise InputError("a dump has its own inputs, so --prompt cannot go with --expected")
    if dump:
        return Prepared(comparison, _dumped_sample(comparison, dump, question), question)
    return sampled(comparison, question)


def sampled(comparison: Comparison, question: Question) -> Prepared:
    reference = comparison.source
    if not reference.outputs:
        raise InputError(f"{reference.name}: has no output to compare")
    question = replace(question, roles=comparison.pairing.text.source.roles)
    if question.inputs is None:
        found = _generating(comparison, question)
    else:
        found = Prepared(comparison, open_samples(reference, question.inputs, question), question)
    samples, script = scripted(comparison, found.samples, found.question)
    return found._replace(samples=samples, script=script)


def comparison_of(
    source: Model, converted: Model, question: Question, is_alone: bool, dump: Dump | None = None
) -> Comparison:
    """The converted model need not be able to run to its end."""
    runtime = dump or choose_reference(source, is_alone, question.golden, question.timeout)
    arithmetic = question.arithmetic or runtime.arithmetic or converted.arithmetic
    pairing = _pairing(source, converted, question)
    reference = Side(source, Settings(arithmetic, question.seed, question.limits), runtime)
    return Comparison(pairing, reference, is_alone, _tolerances(pairing, question))


def _pairing(source: Model, converted: Model, question: Question) -> Pairing:
    pairing = Pairing(source, converted, question.channels_last, question.carry)
    return pairing.counting(question.outputs)


def shipped_runtime(model: Model, question: Question) -> Shipped:
    runtime = choose_subject(question.backend, question.command, question.timeout)
    runtime.version()
    check_format(runtime, model)
    # A copy that is cut short would lose what later nodes store.
    return Shipped(runtime, shows_inner=not keeps_state(model))


def on_backend(
    pairing: Pairing, backend: Shipped, question: Question, given: Tolerances
) -> Comparison:
    """One file, paired with itself: in the backend, against our run of it."""
    model = pairing.source
    arithmetic = question.arithmetic or backend.arithmetic or model.arithmetic
    reference = Side(model, Settings(arithmetic, question.seed, question.limits))
    return Comparison(pairing, reference, True, given, backend=backend)


def with_cuts_that_run(prepared: Prepared) -> Prepared:
    """Without the scores behind the outputs, if the backend cannot run a copy that ends there."""
    comparison, backend = prepared.comparison, prepared.comparison.backend
    outputs = comparison.source.graph.outputs
    inner = [t for each in comparison.score_targets for t in each.source.needs if t not in outputs]
    try:
        if inner:
            comparison.subject.open(inner).run(prepared.samples[0].values)
    except CutError:
        assert isinstance(backend, Shipped)
        return prepared._replace(
            comparison=replace(comparison, backend=replace(backend, shows_inner=False))
        )
    return prepared


def _tolerances(pairing: Pairing, question: Question) -> Tolerances:
    rtol, atol = (_by_position(pairing, given) for given in (question.rtol, question.atol))
    return {at: (rtol.get(at), atol.get(at)) for at in (*rtol, *atol)}


def _load(source: ModelSource, question: Question, is_lenient: bool) -> Model:
    """Of two models, only one may have signatures."""
    model = load(source, limits=question.limits, trust=question.trust, inputs=question.inputs)
    return model if is_lenient and not model.signatures else entered(model, question)


def entered(model: Model, question: Question) -> Model:
    """By the signature that was asked for, or else by the one that decodes."""
    return load(model, signature=question.signature or decoding_signature(model))


def _by_position(pairing: Pairing, given: ByOutput) -> dict[int, float]:
    """An output may go by its name in either model."""
    model, converted = pairing.source, pairing.converted
    aliases = {converted.outputs[link.converted].name: link.source for link in pairing.outputs}
    aliases = {
        name: at for name, at in aliases.items() if all(name != each.name for each in model.outputs)
    }
    named = dict(given) if isinstance(given, Mapping) else {} if given is None else {None: given}
    for figure in named.values():
        if not 0 <= figure < math.inf:
            raise InputError(f"a tolerance must be a finite number, 0 or more, not {figure}")
    figures = dict.fromkeys(range(len(model.outputs)), named.pop(None)) if None in named else {}
    return figures | {
        find_port(model, aliases.get(name or "", name or ""), "output"): each
        for name, each in named.items()
    }


def _dumped_sample(comparison: Comparison, dump: Dump, question: Question) -> Samples:
    model, warnings = comparison.source, comparison.pairing.warnings
    inputs = dump.own_inputs() if question.inputs is None else question.inputs
    samples = open_samples(model, inputs, replace(question, samples=None))
    dump.bind(each.values for each in samples)
    # The source of a pair need not be one that we can run.
    with suppress(LuciError), np.errstate(all="ignore"):
        if count := match_by_value(dump, comparison.reference.interpret(), samples[0].values):
            comparison.pairing.notes.append(
                f"{counted(count, 'array')} of the dump matched a tensor by value, not by name."
            )
    if not dump.keys.keys() - set(model.graph.inputs):
        shown = ", ".join(f"'{key}'" for key in dump.names[:4])
        raise InputError(
            f"{dump.path}: has no array named after a result of {model.name}, "
            f"or like one in value: {shown}"
        )
    if dump.unmatched:
        warnings.append(f"the dump has arrays that name no tensor, such as '{dump.unmatched[0]}'")
    for tensor in set(model.graph.outputs) - dump.keys.keys():
        warnings.append(
            f"the dump lacks the output '{model.graph.tensors[tensor].name}', which is unchecked"
        )
    return samples[: question.samples]


def _generating(comparison: Comparison, data: Question) -> Prepared:
    """Inputs must suit the converted model too, which may have fixed sizes or quantized them."""
    source, pairing = comparison.source, comparison.pairing
    fixed = (
        pairing.fixed_shapes(open_samples(source, None, data)[0].values)
        if has_open_axes(source)
        else {}
    )
    data = replace(
        data,
        shape={**_others(source, fixed, data.shape), **data.shape},
        range={**_others(source, pairing.implied_ranges(), data.range), **data.range},
    )
    samples = open_samples(source, None, data)
    if has_open_axes(source):
        attempt = partial(_try_sizes, comparison)
        try:
            attempt(samples)
        except (CheckError, RunError) as error:
            if fallback := retry_at_other_sizes(source, None, data, attempt, error):
                pairing.warnings.append(fallback.warning)
                return Prepared(comparison, fallback.samples, fallback.options)
            return Prepared(comparison, samples, data, may_have_wrong_sizes=True)
    return Prepared(comparison, samples, data)


def _others(
    model: Model, implied: Mapping[int, Item], given: Collection[str | int]
) -> dict[str | int, Item]:
    taken = {position_of(model, key) for key in given}
    return {position: item for position, item in implied.items() if position not in taken}


def _try_sizes(comparison: Comparison, samples: Samples) -> None:
    """Raise if inputs of these sizes fail, unless that would be the conversion's fault."""
    sessions, inputs = comparison.sessions, samples[0].values
    sessions.run_ahead(inputs)
    if format_of(comparison.converted).has_nominal_open_axes:
        sessions.subject.sample(comparison.pairing.converted_inputs(inputs))
