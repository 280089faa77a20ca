"""Check that CONVERTED computes what SOURCE does, and if not, name the faulty operator.
With one model, check luci-interp against that format's own runtime, or a --backend against it."""

import argparse
from collections.abc import Sequence
from dataclasses import replace

from luci_interp.cli.data_options import add_data_options, options_of
from luci_interp.cli.golden_options import add_golden_options, add_step_options
from luci_interp.cli.model_options import add_model_options, load_plugins, positive, print_warnings
from luci_interp.golden.output.saving import check_destinations
from luci_interp.golden.report.report import Report
from luci_interp.golden.report.text import format_report, headline
from luci_interp.golden.verify.entry import Interrupted, verify_with
from luci_interp.golden.verify.options import Options

STATUS = {"pass": 0, "fail": 1, "inconclusive": 3}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("source", metavar="SOURCE", help="the model that is trusted")
    parser.add_argument("converted", metavar="CONVERTED", nargs="?", help="the model to check")
    add_data_options(parser)

    verdict = parser.add_argument_group("the verdict")
    add_golden_options(verdict, "CONVERTED")
    verdict.add_argument(
        "--command", metavar="'PROGRAM ARGS'", help="check this program, as a --backend"
    )
    for flag, meaning in (("--rtol", "relative"), ("--atol", "absolute")):
        verdict.add_argument(
            flag,
            metavar="[OUTPUT=]X",
            type=_named_figure,
            action="append",
            help=f"{meaning} tolerance, as in numpy.isclose (default: from the model)",
        )
    verdict.add_argument(
        "--min-sqnr", metavar="DB", type=float, help="fail an output under this SQNR"
    )
    verdict.add_argument(
        "--min-cosine", metavar="C", type=float, help="fail an output under this cosine"
    )

    lossy = parser.add_argument_group("quantized and float16 models")
    lossy.add_argument(
        "--labels",
        metavar="PATH",
        help="the right classes: .npy, .txt, an entry of an .npz, or a folder for each class",
    )
    lossy.add_argument(
        "--min-top1",
        metavar="SHARE",
        type=_share,
        help="fail if the top choice is the source's in a smaller share of the samples",
    )
    lossy.add_argument(
        "--max-accuracy-drop",
        metavar="POINTS",
        type=float,
        help="fail if the accuracy on the labels falls by more percentage points",
    )
    lossy.add_argument(
        "--advise", action="store_true", help="find by trial what would mend the quantization"
    )

    beyond = parser.add_argument_group("beyond the samples")
    beyond.add_argument("--quick", action="store_true", help="judge the samples alone")
    beyond.add_argument("--strict", action="store_true", help="fail on a latent finding too")
    beyond.add_argument(
        "--witness", metavar="FILE.npz", help="keep the input that shows a difference"
    )

    add_step_options(parser)

    results = parser.add_argument_group("the results")
    results.add_argument("--layers", action="store_true", help="compare and list every layer")
    results.add_argument("--json", metavar="FILE", help="write the report as JSON")
    results.add_argument("--html", metavar="FILE", help="write the report as one page")
    results.add_argument(
        "--reproducer", metavar="DIR", help="write the first fault as a small case"
    )

    workers = parser.add_argument_group("workers")
    workers.add_argument(
        "--jobs", metavar="N", type=positive, default=1, help="local processes (1)"
    )
    workers.add_argument("--scheduler", metavar="ADDRESS", help="a Dask cluster")
    add_model_options(parser)
    parser.usage = "%(prog)s SOURCE [CONVERTED] [options]"
    _lead_with(
        parser, ["--inputs", "--shape", "--html", "--json", "--quick", "--advise", "--backend"]
    )


def run(arguments: argparse.Namespace) -> int:
    arguments.rtol, arguments.atol = _figures(arguments.rtol), _figures(arguments.atol)
    options = options_of(arguments, Options)
    check_destinations(options.destinations, arguments.plugin)
    load_plugins(arguments)
    told: list[str] = []

    def tell(summary: str) -> None:
        told.append(headline("fail", summary, on_terminal=True))
        print(told[-1], flush=True)

    try:
        report = verify_with(
            arguments.source, arguments.converted, replace(options, on_failure=tell)
        )
    except Interrupted as interruption:
        show(interruption.report, arguments.layers, *told)
        raise
    show(report, arguments.layers, *told[-1:])
    return STATUS[report.verdict]


def show(report: Report, all_layers: bool = False, told: str = "") -> None:
    """`told` is a headline that has been printed already."""
    text = format_report(report, all_layers, on_terminal=True)
    print(text.removeprefix(f"{told}\n"), flush=True)
    print_warnings(report.warnings)


def _lead_with(parser: argparse.ArgumentParser, flags: Sequence[str]) -> None:
    """Move these out of their groups, to the top of the help."""
    groups = parser._action_groups
    first = parser.add_argument_group("what most people need")
    groups.insert(1, groups.pop())
    for flag in flags:
        action = parser._option_string_actions[flag]
        next(each for each in groups if action in each._group_actions)._group_actions.remove(action)
        first._group_actions.append(action)
    groups.append(groups.pop(2))


def _share(text: str) -> float:
    try:
        return float(text.removesuffix("%")) / (100 if text.endswith("%") else 1)
    except ValueError:
        raise argparse.ArgumentTypeError(f"'{text}' is not like 0.95 or 95%") from None


def _named_figure(text: str) -> tuple[str | None, float]:
    name, equals, figure = text.rpartition("=")
    try:
        return name if equals else None, float(figure)
    except ValueError:
        raise argparse.ArgumentTypeError(f"'{text}' is not like 1e-4 or NAME=1e-4") from None


def _figures(
    given: list[tuple[str | None, float]] | None,
) -> float | dict[str | None, float] | None:
    figures = dict(given or ())
    return figures.get(None) if figures.keys() <= {None} else figures
