"""The flags that say how a model is loaded and run, shared by the commands."""

import argparse
import math
import sys
from collections.abc import Iterable

from luci_interp.core import Model
from luci_interp.core.arithmetic import PROFILES
from luci_interp.core.context import Limits
from luci_interp.golden.output.text import printable
from luci_interp.loaders import load
from luci_interp.loaders.casts import with_casts
from luci_interp.loaders.custom import load_plugin

_LONGEST_TIMEOUT = 1e6


def positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"'{text}' is not a whole number above 0")
    return int(text)


def seconds(text: str) -> float:
    try:
        figure = float(text)
    except ValueError:
        figure = math.nan
    if not figure > 0:
        raise argparse.ArgumentTypeError(f"'{text}' is not a number of seconds above 0")
    return min(figure, _LONGEST_TIMEOUT)


def add_model_options(parser: argparse.ArgumentParser, runs: bool = True) -> None:
    group = parser.add_argument_group("the model")
    group.add_argument("--signature", metavar="KEY", help="entry point of a circle or TFLite model")
    group.add_argument(
        "--plugin",
        metavar="FILE.py",
        action="append",
        default=[],
        help="Python file that registers custom operators",
    )
    group.add_argument(
        "--casts", metavar="ascend[:SOC]", help="run Cast nodes as Huawei's Ascend chips do"
    )
    group.add_argument(
        "--trust", action="store_true", help="read a .pt2 file, though that may run code in it"
    )
    if not runs:
        return
    group.add_argument(
        "--arithmetic",
        choices=list(PROFILES),
        help="whose integer rounding to follow (default: luci for circle, else tflite)",
    )
    limits = Limits()
    for flag, default, meaning in (
        ("--max-tensor-bytes", limits.tensor_bytes, "largest tensor"),
        ("--max-loop-trips", limits.loop_trips, "most trips of one loop"),
        ("--max-nesting", limits.nesting, "deepest nesting of subgraphs"),
    ):
        group.add_argument(
            flag, metavar="N", type=positive, default=default, help=f"{meaning} ({default:,})"
        )


def load_model(path: str, arguments: argparse.Namespace) -> Model:
    load_plugins(arguments)
    limits = limits_of(arguments) if "max_nesting" in arguments else None
    model = load(path, signature=arguments.signature, limits=limits, trust=arguments.trust)
    return with_casts(model, arguments.casts) if arguments.casts else model


def load_plugins(arguments: argparse.Namespace) -> None:
    for plugin in arguments.plugin:
        load_plugin(plugin)


def limits_of(arguments: argparse.Namespace) -> Limits:
    return Limits(arguments.max_tensor_bytes, arguments.max_loop_trips, arguments.max_nesting)


def print_warnings(warnings: Iterable[str]) -> None:
    for warning in warnings:
        print(f"warning: {printable(warning)}", file=sys.stderr)
