"""`verify`, the function behind the command."""

from __future__ import annotations

import os
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

from luci_interp.core import Array, CheckError, InputError, Shape, UnsupportedError
from luci_interp.core.collector import collecting_seldom
from luci_interp.core.context import Limits
from luci_interp.golden.data import Inputs, Sample, input_files, save_samples
from luci_interp.golden.data.fallback import naming_guesses
from luci_interp.golden.data.labels import read_labels
from luci_interp.golden.data.writing import check_writable
from luci_interp.golden.locate.patience import DEFAULT_SEARCH_TIME
from luci_interp.golden.output.saving import (
    PathLike,
    check_destinations,
    check_folder_is_free,
    save_text,
)
from luci_interp.golden.report.report import Report
from luci_interp.golden.runtimes.base import RunError
from luci_interp.golden.verify.options import DEFAULT_TIMEOUT, ByOutput, Options, carried_names
from luci_interp.golden.verify.preparation import prepare
from luci_interp.golden.verify.reproducer import save_reproducer
from luci_interp.golden.verify.shipping import verify_as_shipped
from luci_interp.loaders import ModelSource
from luci_interp.loaders.detect import files_of


class Interrupted(KeyboardInterrupt):
    """Ctrl-C came when the verdict was known. The files have been written."""

    def __init__(self, report: Report) -> None:
        super().__init__()
        self.report = report


def verify(
    source: ModelSource,
    converted: ModelSource | None = None,
    inputs: Inputs = None,
    *,
    samples: int | None = None,
    seed: int = 0,
    shape: Mapping[str | int, Shape] | None = None,
    range: Mapping[str | int, tuple[float, float]] | None = None,
    mean: float | Sequence[float] | None = None,
    std: float | Sequence[float] | None = None,
    channels_last: str | Collection[str] = (),
    rtol: ByOutput = None,
    atol: ByOutput = None,
    min_sqnr: float | None = None,
    min_cosine: float | None = None,
    labels: PathLike | Sequence[int] | Array | None = None,
    min_top1: float | None = None,
    max_accuracy_drop: float | None = None,
    advise: bool = False,
    golden: str | None = None,
    expected: PathLike | None = None,
    layers: bool = False,
    arithmetic: str | None = None,
    signature: str | None = None,
    casts: str | None = None,
    limits: Limits | None = None,
    timeout: float = DEFAULT_TIMEOUT,
    search_time: float = DEFAULT_SEARCH_TIME,
    quick: bool = False,
    strict: bool = False,
    steps: int | None = None,
    carry: Mapping[str, str] | Collection[str] | None = None,
    prompt: str | None = None,
    tokenizer: PathLike | None = None,
    outputs: str | Collection[str] = (),
    backend: object = None,
    command: str | None = None,
    trust: bool = False,
    jobs: int = 1,
    scheduler: str | None = None,
    json: PathLike | None = None,
    html: PathLike | None = None,
    reproducer: PathLike | None = None,
    save_inputs: PathLike | None = None,
    witness: PathLike | None = None,
) -> Report:
    """Check that `converted` computes what `source` does, and if not, find the faulty layer.

    With one model, check luci-interp against that format's own runtime. A `backend` is checked on
    the last model given. `inputs` is a path or a list of samples, each as `Interpreter.run` takes
    it; by default they are generated. The other keywords mirror the flags of `luci-interp verify`.
    What cannot be run raises a `LuciError`.
    """
    given = {name: value for name, value in locals().items() if value is not None}
    given["channels_last"] = [channels_last] if isinstance(channels_last, str) else [*channels_last]
    given["outputs"] = [outputs] if isinstance(outputs, str) else [*outputs]
    given["carry"] = carried_names(carry or {})
    return verify_with(given.pop("source", source), given.pop("converted", None), Options(**given))


@collecting_seldom()
def verify_with(source: ModelSource, converted: ModelSource | None, options: Options) -> Report:
    labelled = [options.labels] if isinstance(options.labels, str | os.PathLike) else []
    if options.inputs is None and any(map(os.path.isdir, labelled)):
        options = replace(options, inputs=labelled)
    prepared = prepare(source, converted, options)
    comparison = prepared.comparison
    options = replace(options, labels=read_labels(comparison.source, options.inputs, options))
    if options.max_accuracy_drop is not None and options.labels is None:
        raise InputError("--max-accuracy-drop needs --labels")
    # Listing an ONNX model's files parses it again.
    if options.destinations:
        read = [*files_of(comparison.source), *files_of(comparison.converted)]
        given = [*input_files(options.inputs), *filter(None, [options.expected]), *labelled]
        given += filter(None, [options.tokenizer])
        check_destinations(options.destinations, [*read, *given])
    if options.reproducer is not None:
        check_folder_is_free(options.reproducer)
    check_writable(options.witness)

    try:
        outcome = verify_as_shipped(prepared, options)
    except (CheckError, RunError) as error:
        if prepared.may_have_wrong_sizes and not isinstance(error, UnsupportedError):
            raise naming_guesses(error, comparison.source, prepared.question) from None
        raise
    report, reproducer, witness = outcome.report, outcome.reproducer, outcome.witness

    if options.witness is not None and witness:
        save_samples(
            options.witness, outcome.comparison.source, [Sample("", each) for each in witness]
        )
        report.notes.append(f"The input that shows it is in {options.witness}.")
    elif options.witness is not None:
        report.notes.append(f"No input shows a difference, so {options.witness} was not written.")
    elif witness and report.witness and not report.next_command:
        report.notes.append("To keep that input and step through it, add --witness FILE.npz.")
    if options.save_inputs is not None:
        save_samples(options.save_inputs, comparison.source, prepared.samples)
    if options.reproducer is not None and reproducer is not None:
        save_reproducer(options.reproducer, reproducer, outcome.comparison.settings.arithmetic)
        report.notes.append(f"The reproducer is in {options.reproducer}.")
    elif options.reproducer is not None and not outcome.is_interrupted:
        reason = "no piece shows the fault alone" if report.findings else "no operator is at fault"
        report.warnings.append(f"no reproducer was written: {reason}")
    if options.json is not None:
        save_text(options.json, report.to_json())
    if options.html is not None:
        from luci_interp.golden.report.page import render_page

        save_text(options.html, render_page(report))
    if outcome.is_interrupted:
        raise Interrupted(report)
    return report
