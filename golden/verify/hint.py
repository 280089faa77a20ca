"""The command that opens the debugger on the run that failed."""

import shlex
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from luci_interp.core import Model
from luci_interp.golden.analysis.addresses import address_of, stop_for
from luci_interp.golden.compare.comparison import Comparison
from luci_interp.golden.report.records import Finding


class Spot(NamedTuple):
    """The run to open: a sample, or else a step, which may run another signature."""

    sample: int = 0
    step: int | None = None
    model: Model | None = None


def debug_command(
    comparison: Comparison, settings: Mapping[str, Any], spot: Spot, findings: Sequence[Finding]
) -> str | None:
    """`settings` are the report's. None if a model is not a file, or no operator is at fault."""
    source, converted = comparison.source, comparison.converted
    are_files = source.is_file and converted.is_file
    if not (are_files and findings and findings[0].suspects):
        return None
    words = ["luci-interp", "debug", converted.name]
    if comparison.backend and not settings.keys() & {"backend", "command"}:
        return None
    if not (comparison.shares_graph and settings.keys() & {"expected", "backend", "command"}):
        words += ["--against", source.name]
    sample = spot.sample if spot.step is None else 0
    given = {
        **{
            name: settings.get(name)
            for name in ("golden", "expected", "backend", "command", "signature", "casts")
        },
        "seed": comparison.settings.seed,
        "sample": sample,
        "samples": settings.get("samples") if sample or spot.step else None,
        "steps": None if spot.step is None else settings.get("steps"),
        "step": None if spot.step is None else str(spot.step),
    }
    if comparison.settings.arithmetic != converted.arithmetic:
        given["arithmetic"] = comparison.settings.arithmetic
    for flag, value in (*_data_flags(settings), *given.items()):
        # A prompt may begin with a dash.
        is_joined = str(value).startswith("-")
        words += [f"--{flag}={value}"] if is_joined else [f"--{flag}", str(value)] if value else []
    words += ["--trust"] * bool(settings.get("trust"))
    converted = spot.model or converted
    stop = stop_for(converted, findings[0].suspects[0].node_in(converted))
    address = address_of(stop) if stop.path != converted.graph.path else stop.index
    return f'{shlex.join(words)} -c "break {address}" -c continue'


def _data_flags(settings: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    for path in settings.get("inputs", ()):
        yield "inputs", path
    for name in settings.get("channels_last", ()):
        yield "channels-last", name
    for name in settings.get("outputs", ()):
        yield "outputs", name
    for output, input in settings.get("carry", {}).items():
        yield "carry", f"{output}={input}"
    for flag in sorted(settings.keys() & ("prompt", "tokenizer")):
        yield flag, settings[flag]
    for name, shape in settings.get("shape", {}).items():
        yield "shape", f"{name}={'x'.join(map(str, shape))}"
    for name, (low, high) in settings.get("range", {}).items():
        yield "range", f"{name}={low}:{high}"
    for flag in sorted(settings.keys() & ("mean", "std")):
        yield flag, ",".join(map(str, np.ravel(settings[flag])))
