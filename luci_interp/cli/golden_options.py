"""The flags that say where the golden values come from, shared by `verify` and `debug`."""

from __future__ import annotations

import argparse

from luci_interp.cli.model_options import positive, seconds
from luci_interp.golden.locate.patience import DEFAULT_SEARCH_TIME
from luci_interp.golden.probe.exploration import DEFAULT_STEPS
from luci_interp.golden.runtimes.registry import OPTIMIZED_NAMES, REFERENCE_NAMES
from luci_interp.golden.verify.options import DEFAULT_TIMEOUT


def add_golden_options(group: argparse._ArgumentGroup, subject: str) -> None:
    group.add_argument("--golden", choices=REFERENCE_NAMES, help="what runs the source")
    group.add_argument(
        "--expected", metavar="PATH", help="tensors dumped from a run, as the golden"
    )
    group.add_argument(
        "--backend",
        metavar="NAME",
        help=f"check this runtime on {subject}: {', '.join(OPTIMIZED_NAMES)} or an installed one; "
        "NAME:DEVICE picks a device or an execution provider",
    )
    group.add_argument(
        "--timeout",
        metavar="SECONDS",
        type=seconds,
        default=DEFAULT_TIMEOUT,
        help=f"for one run in another runtime ({DEFAULT_TIMEOUT:g})",
    )
    group.add_argument(
        "--search-time",
        metavar="SECONDS",
        type=float,
        default=DEFAULT_SEARCH_TIME,
        help=f"how long to look for a fault's cause ({DEFAULT_SEARCH_TIME:g})",
    )
    group.add_argument(
        "--outputs",
        metavar="NAME",
        action="append",
        default=[],
        help="only this output counts; may be repeated, and may have a * (default: all)",
    )
    group.add_argument(
        "--channels-last",
        metavar="NAME",
        action="append",
        default=[],
        help=f"this input or output is channels-last in {subject}, though the shapes are equal",
    )


def add_step_options(parser: argparse.ArgumentParser) -> argparse._ArgumentGroup:
    group = parser.add_argument_group("language models, and others with state")
    group.add_argument(
        "--steps",
        metavar="N",
        type=positive,
        help=f"tokens after the prompt, or steps in a row ({DEFAULT_STEPS})",
    )
    group.add_argument("--prompt", metavar="TEXT", help="the text to go on from (default: random)")
    group.add_argument(
        "--tokenizer",
        metavar="tokenizer.json",
        help="for the prompt (default: the one beside the model)",
    )
    group.add_argument(
        "--carry",
        metavar="OUTPUT=INPUT",
        action="append",
        default=[],
        help="give this output to that input at the next step; may be repeated "
        "(default: present.* goes to past_key_values.*)",
    )
    return group
