"""Split the blame: first the file in our interpreter, and then the runtime that ships it."""

from dataclasses import replace
from functools import partial

import numpy as np

from luci_interp.core import Shape
from luci_interp.golden.analysis.pairing import Pairing
from luci_interp.golden.data import Sample, Samples
from luci_interp.golden.report.report import Report
from luci_interp.golden.runtimes.registry import OPTIMIZED_ONNXRUNTIME
from luci_interp.golden.runtimes.shipped import Shipped
from luci_interp.golden.verify.hint import Spot, debug_command
from luci_interp.golden.verify.options import Options, Question
from luci_interp.golden.verify.preparation import Prepared, on_backend, with_cuts_that_run
from luci_interp.golden.verify.saturation import saturation_warning
from luci_interp.golden.verify.verification import Outcome, run_verification


def verify_as_shipped(prepared: Prepared, options: Options) -> Outcome:
    outcome = _file_then_runtime(prepared, options)
    report = outcome.report
    is_untried = not options.names_backend and report.verdict != "fail"
    if (is_untried or report.backend == OPTIMIZED_ONNXRUNTIME.name) and not outcome.is_interrupted:
        report.warnings.extend(filter(None, [saturation_warning(prepared)]))
    return outcome


def _file_then_runtime(prepared: Prepared, options: Options) -> Outcome:
    first, backend = run_verification(prepared, options), prepared.backend
    report = first.report
    if backend is None:
        return first
    if report.verdict == "fail":
        report.notes.append(
            f"The file is at fault in luci-interp too, so {backend.title} was not tried."
        )
        return first
    shipped = converted_on(backend, prepared)
    second = run_verification(shipped, _as_asked(options, shipped.question))
    if second.report.verdict == "pass" and not second.report.latent:
        return first._replace(report=_with_passing_runtime(report, second.report, backend))
    return second._replace(report=_with_conversion(second, report, prepared))


def converted_on(backend: Shipped, prepared: Prepared) -> Prepared:
    """The converted model alone, on the same samples."""
    pairing, question = prepared.comparison.pairing, prepared.question
    samples = Samples(len(prepared.samples), partial(_converted, pairing, prepared.samples))
    tolerances = prepared.comparison.given
    given = {
        each.converted: tolerances[each.source]
        for each in pairing.outputs
        if each.source in tolerances
    }
    comparison = on_backend(pairing.of_converted(), backend, question, given)
    # The names and layouts in the question are the source's.
    first = samples[0].values
    shapes: dict[str | int, Shape] = {
        at: value.shape for at, value in enumerate(first) if isinstance(value, np.ndarray)
    }
    question = replace(question, inputs=[first], shape=shapes, range={}, channels_last=())
    question = replace(question, roles=comparison.pairing.text.source.roles)
    script = prepared.script and prepared.script.converted(pairing, samples)
    return with_cuts_that_run(Prepared(comparison, samples, question, script=script))


def _converted(pairing: Pairing, samples: Samples, position: int) -> Sample:
    name, values = samples[position]
    return Sample(name, pairing.converted_inputs(values))


def _as_asked(options: Options, question: Question) -> Options:
    """The sizes stay fixed only if the user has fixed some."""
    shape = question.shape if options.shape else {}
    return replace(options, inputs=question.inputs, shape=shape, range={}, channels_last=())


def _with_passing_runtime(conversion: Report, runtime: Report, backend: Shipped) -> Report:
    figures = ", ".join(
        f"{each.max_abs_error:.1e} in '{each.name}'"
        for each in runtime.outputs[:3]
        if each.max_abs_error is not None
    )
    note = f"In {backend.title}, the file differs from luci-interp's run by at most {figures or 0}."
    summary = f"{conversion.summary}, and runs rightly in {backend.title}"
    return replace(
        conversion,
        summary=summary if conversion.verdict == "pass" else conversion.summary,
        notes=[*conversion.notes, note],
        warnings=list(dict.fromkeys([*conversion.warnings, *runtime.warnings])),
        versions=conversion.versions | runtime.versions,
        backend=runtime.backend,
    )


def _with_conversion(second: Outcome, conversion: Report, prepared: Prepared) -> Report:
    runtime, command = second.report, second.report.next_command
    if not runtime.witness or second.step is not None:
        findings, settings = runtime.findings or runtime.latent, conversion.settings
        place = Spot(second.position, second.step, second.comparison.converted)
        command = debug_command(prepared.comparison, settings, place, findings)
    # A latent finding of the runtime settles no doubt about the conversion.
    leading = conversion if runtime.verdict == "pass" != conversion.verdict else runtime
    found = "passes" if conversion.verdict == "pass" else "is inconclusive"
    return replace(
        runtime,
        verdict=leading.verdict,
        summary=leading.summary,
        source=conversion.source,
        converted=conversion.converted,
        notes=[f"The file itself {found}: {conversion.summary}.", *runtime.notes],
        warnings=list(dict.fromkeys([*conversion.warnings, *runtime.warnings])),
        settings=conversion.settings,
        versions=conversion.versions | runtime.versions,
        next_command=command,
        latent=[*conversion.latent, *runtime.latent],
        coverage=conversion.coverage if runtime.verdict == "pass" else None,
    )
