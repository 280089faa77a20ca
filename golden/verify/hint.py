"""The command that opens the debugger on the run that failed."""

from __future__ import annotations

import shlex
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from luci_interp.core.interpreter import default_arithmetic
from luci_interp.golden.compare.comparison import Comparison


def debug_command(
    comparison: Comparison, settings: Mapping[str, Any], sample: int, operator: int
) -> str | None:
    """`settings` are the report's. None if a model is not a file."""
    source, converted = comparison.source, comparison.converted
    if not all(isinstance(model.origin, Path) for model in (source, converted)):
        return None
    words = ["luci-interp", "debug", converted.name]
    if comparison.golden.dump is None or comparison.mode != "runtime":
        words += ["--against", source.name]
    given = {
        **{name: settings.get(name) for name in ("golden", "signature", "casts")},
        "seed": comparison.settings.seed,
        "sample": sample,
        "samples": settings.get("samples") if sample else None,
    }
    if comparison.settings.arithmetic != default_arithmetic(converted):
        given["arithmetic"] = comparison.settings.arithmetic
    for flag, value in (*_data_flags(settings), *given.items()):
        words += [f"--{flag}", str(value)] if value else []
    return f'{shlex.join(words)} -c "break {operator}" -c continue'


def _data_flags(settings: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    for path in settings.get("inputs", ()):
        yield "inputs", path
    for name in settings.get("channels_last", ()):
        yield "channels-last", name
    for name, shape in settings.get("shape", {}).items():
        yield "shape", f"{name}={'x'.join(map(str, shape))}"
    for name, (low, high) in settings.get("range", {}).items():
        yield "range", f"{name}={low}:{high}"
    for flag in sorted(settings.keys() & ("mean", "std")):
        yield flag, ",".join(map(str, np.ravel(settings[flag])))
