"""Run suites of cases on runtimes, and report which operators and types each gets right.

Exit status: 1 if a case fails or ends in an error (with --baseline, only if one regresses), and 3
if no case was supported.
"""

import argparse
import signal
import threading
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path

from luci_interp.cli.data_options import add_data_options, options_of
from luci_interp.cli.model_options import load_plugins, positive, print_warnings, seconds
from luci_interp.core import DataType, InputError, LuciError
from luci_interp.core.arithmetic import PROFILES
from luci_interp.core.context import Limits
from luci_interp.golden.conformance import formats
from luci_interp.golden.conformance.cases import Case, FolderCase
from luci_interp.golden.conformance.export import export
from luci_interp.golden.conformance.recording import Feed
from luci_interp.golden.conformance.results import ConformanceReport, read_baseline
from luci_interp.golden.conformance.runner import (
    DEFAULT_TIMEOUT,
    REFERENCE,
    Plan,
    environment,
    run_cases,
)
from luci_interp.golden.conformance.suites import find_cases, is_model
from luci_interp.golden.data import DataOptions, input_files, save_samples
from luci_interp.golden.output.saving import check_destinations, check_folder_is_free, save_text
from luci_interp.golden.output.text import counted, printable, progress
from luci_interp.golden.runtimes.base import Runtime
from luci_interp.golden.runtimes.command import Command
from luci_interp.golden.runtimes.isolated import Isolated
from luci_interp.golden.runtimes.registry import runtime_named, runtime_names
from luci_interp.golden.workers.parcel import Extensions
from luci_interp.loaders import load
from luci_interp.loaders.detect import files_of

_FORMATS = {
    "json": formats.to_json,
    "html": formats.to_html,
    "markdown": formats.to_markdown,
    "junit": formats.to_junit,
}
_STATUS = {"pass": 0, "fail": 1, "inconclusive": 3}


class _Backends(list[str]):
    """A name may have a device after a colon."""

    def __contains__(self, text: object) -> bool:
        return any(name in (text, str(text).partition(":")[0]) for name in self)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    def repeated(flag: str, metavar: str, help: str, choices: list[str] | None = None) -> None:
        group.add_argument(
            flag, metavar=metavar, action="append", default=[], choices=choices, help=help
        )

    group = parser.add_argument_group("cases")
    group.add_argument(
        "suites",
        metavar="SUITE",
        nargs="*",
        help="onnx (the default), generated, a folder of cases, or a model to cut into cases",
    )
    repeated("--filter", "REGEX", "only cases with this in their name, or with this operator")
    group.add_argument("--export", metavar="DIR", help="write the cases out as folders")
    group.add_argument(
        "--arithmetic",
        choices=list(PROFILES),
        help="whose integer rounding luci-interp follows, also as the reference of generated cases",
    )
    repeated("--plugin", "FILE.py", "Python file that registers custom operators")
    group.add_argument("--signature", metavar="KEY", help="entry point of a circle or TFLite model")
    add_data_options(parser, default_count=1)
    limits = Limits()
    parser.set_defaults(
        max_tensor_bytes=limits.tensor_bytes,
        max_loop_trips=limits.loop_trips,
        max_nesting=limits.nesting,
    )

    group = parser.add_argument_group("runtimes, each flag as often as you like")
    names = _Backends(runtime_names())
    repeated("--backend", "NAME[:DEVICE]", f"{', '.join(names)} (default: the first)", names)
    repeated("--command", "'PROGRAM ARGS'", "a program that is called as luci_eval_driver is")

    group = parser.add_argument_group("running")
    group.add_argument(
        "--timeout",
        metavar="SECONDS",
        type=seconds,
        default=DEFAULT_TIMEOUT,
        help=f"for one case on one runtime ({DEFAULT_TIMEOUT:g})",
    )
    group.add_argument("--jobs", metavar="N", type=positive, default=1, help="local processes (1)")
    group.add_argument("--scheduler", metavar="ADDRESS", help="run on this Dask cluster")

    group = parser.add_argument_group("reports")
    for name in _FORMATS:
        group.add_argument(f"--{name}", metavar="FILE", help="write the report in this format")
    group.add_argument(
        "--baseline",
        metavar="OLD.json",
        type=Path,
        help="fail only on regressions from this report",
    )


def run(arguments: argparse.Namespace) -> int:
    load_plugins(arguments)
    plan = _plan(arguments)
    versions = {backend.name: backend.version() for backend, _ in plan.backends}
    baseline = arguments.baseline and read_baseline(arguments.baseline)
    paths = {name: path for name in _FORMATS if (path := getattr(arguments, name))}
    suites = arguments.suites or ["onnx"]
    feed = _feed(arguments)
    cases = find_cases(suites, arguments.filter, lambda warning: print_warnings([warning]), feed)
    _check_destinations(list(paths.values()), cases, arguments)
    if arguments.save_inputs:
        save_samples(arguments.save_inputs, *feed.open(Path(next(filter(is_model, suites)))))

    if arguments.export:
        export(cases, arguments.export, plan.arithmetic or plan.backends[0][0].arithmetic)
        print(printable(f"{arguments.export}: {counted(len(cases), 'case')}"))
        if not (paths or arguments.backend or arguments.command or arguments.baseline):
            return 0

    scored = [case for case in cases if plan.backends_for(case)]
    ours = "a model's cases" if any(map(is_model, suites)) else "generated cases"
    if not scored:
        raise InputError(
            f"{REFERENCE} is the reference of {ours} and gets no score on them: "
            "name another --backend or a --command, or --export them"
        )
    report = ConformanceReport(suites, versions, environment(), len(scored), baseline=baseline)
    if any(case.is_generated for case in cases):
        report.notes.append(f"{REFERENCE} is the reference of {ours}, and has no score.")
    report.notes += _precision_notes(plan)
    stop = _fill(report, plan, scored, arguments)
    for name, path in paths.items():
        save_text(path, _FORMATS[name](report))
    print(formats.to_text(report))
    if stop is not None:
        raise stop
    return _STATUS[report.verdict]


def _plan(arguments: argparse.Namespace) -> Plan:
    names = arguments.backend or ([] if arguments.command else [REFERENCE])
    timeout, extensions = arguments.timeout, Extensions.current()
    backends: list[tuple[Runtime, Sequence[str]]] = [
        (Isolated(runtime_named(name), timeout, extensions), ["--backend", name])
        for name in dict.fromkeys(names)
    ]
    for number, command in enumerate(arguments.command, 1):
        name = "command" if number == 1 else f"command-{number}"
        backends.append((Command(name, command, timeout), ["--command", command]))
    flags = [word for plugin in arguments.plugin for word in ("--plugin", plugin)]
    if arguments.arithmetic:
        flags += ["--arithmetic", arguments.arithmetic]
    if arguments.timeout != DEFAULT_TIMEOUT:
        flags += ["--timeout", f"{arguments.timeout:g}"]
    return Plan(backends, arguments.arithmetic, flags)


def _precision_notes(plan: Plan) -> list[str]:
    """Asking also refuses a device or an option that a runtime lacks."""
    try:
        kinds = {backend.name: backend.precision() for backend, _ in plan.backends}
    except LuciError:
        for backend, _ in plan.backends:
            backend.close()
        raise
    return [
        f"{name} computes float32 models in {kind} here, but the tolerances are for float32."
        for name, kind in kinds.items()
        if kind is not DataType.FLOAT32
    ]


def _feed(arguments: argparse.Namespace) -> Feed:
    given = {
        "--signature": [arguments.signature],
        "--inputs": arguments.inputs or [],
        "--samples": [arguments.samples],
        "--seed": [arguments.seed or None],
        "--shape": [f"{name}={'x'.join(map(str, sizes))}" for name, sizes in arguments.shape or ()],
        "--range": [f"{name}={low}:{high}" for name, (low, high) in arguments.range or ()],
        "--mean": [arguments.mean and ",".join(map(str, arguments.mean))],
        "--std": [arguments.std and ",".join(map(str, arguments.std))],
    }
    # With an equals sign, a value may begin with a dash.
    flags = [f"{flag}={each}" for flag, values in given.items() for each in values if each]
    models = sum(map(is_model, set(arguments.suites)))
    if flags and not models:
        raise InputError(f"{flags[0].partition('=')[0]} is for a model, but no suite is a file")
    if arguments.save_inputs and models != 1:
        raise InputError("--save-inputs needs exactly one model among the suites")
    return Feed(arguments.inputs, options_of(arguments, DataOptions), arguments.signature, flags)


def _check_destinations(
    reports: Sequence[str], cases: Sequence[Case], arguments: argparse.Namespace
) -> None:
    inputs = [*arguments.plugin, *filter(None, [arguments.baseline])]
    written = [*reports, *filter(None, [arguments.save_inputs])]
    if any(Path(path).exists() for path in written):
        inputs += [path for case in cases if isinstance(case, FolderCase) for path in case.files()]
        inputs += [
            path for suite in filter(is_model, arguments.suites) for path in files_of(load(suite))
        ]
        inputs += input_files(arguments.inputs)
    check_destinations([*written, arguments.export], inputs)
    for path in reports:
        if Path(path).is_dir():
            raise InputError(f"{path}: cannot be written: it is a folder")
    if arguments.export:
        check_folder_is_free(arguments.export)


def _fill(
    report: ConformanceReport, plan: Plan, cases: Sequence[Case], arguments: argparse.Namespace
) -> BaseException | None:
    """Run the cases into the report. Gives what cut the run short, if anything did."""
    found = run_cases(plan, cases, arguments.jobs, arguments.scheduler)
    try:
        with _termination_as_interrupt(), closing(found):
            for results in progress(found, len(cases), "case"):
                report.results += results
                report.finished += 1
    except (KeyboardInterrupt, LuciError) as stop:
        if isinstance(stop, LuciError) and not report.finished:
            raise
        return stop
    if missed := len(
        (report.baseline or {}).keys() - {(r.name, r.backend) for r in report.results}
    ):
        report.notes.append(f"This run lacks {counted(missed, 'result')} of the baseline.")
    return None


@contextmanager
def _termination_as_interrupt() -> Iterator[None]:
    """That is how a CI server ends a job that has run out of time."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    before = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, before)
