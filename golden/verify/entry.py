"""`verify`, the function behind the command."""

from __future__ import annotations

import os
from collections.abc import Collection, Mapping, Sequence, Sized
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from luci_interp.core import Shape
from luci_interp.core.context import Limits
from luci_interp.golden.data import DataOptions, Inputs, input_files, save_samples
from luci_interp.golden.output.saving import (
    PathLike,
    check_destinations,
    check_folder_is_free,
    save_text,
)
from luci_interp.golden.report.records import Report
from luci_interp.golden.verify.preparation import ByOutput, Request, prepare
from luci_interp.golden.verify.reproducer import save_reproducer
from luci_interp.golden.verify.verdict import Gates
from luci_interp.golden.verify.verification import Verification
from luci_interp.loaders import ModelSource
from luci_interp.loaders.detect import files_of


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
    golden: str | None = None,
    expected: PathLike | None = None,
    layers: bool = False,
    arithmetic: str | None = None,
    signature: str | None = None,
    casts: str | None = None,
    limits: Limits | None = None,
    jobs: int = 1,
    scheduler: str | None = None,
    json: PathLike | None = None,
    html: PathLike | None = None,
    reproducer: PathLike | None = None,
    save_inputs: PathLike | None = None,
) -> Report:
    """Check that `converted` computes what `source` does, and if not, find the faulty layer.

    With one model, check luci-interp against that format's own runtime. `inputs` is a path or a
    list of samples, each as `Interpreter.run` takes it; by default they are generated. The other
    keywords mirror the flags of `luci-interp verify`. What cannot be run raises a `LuciError`.
    """
    data = DataOptions(
        samples, seed, shape or {}, range or {}, mean, std, limits=limits or Limits()
    )
    gates = Gates(min_sqnr, min_cosine)
    names = [channels_last] if isinstance(channels_last, str) else list(channels_last)
    request = Request(
        inputs, data, rtol, atol, golden, expected, names, arithmetic, signature, casts
    )
    comparison, opened, data = prepare(source, converted, request)
    written = [path for path in (json, html, reproducer, save_inputs) if path is not None]
    # Listing an ONNX model's files parses it again.
    if written:
        read = [*files_of(comparison.source), *files_of(comparison.converted), *input_files(inputs)]
        check_destinations(written, [*read, *filter(None, [expected])])
    if reproducer is not None:
        check_folder_is_free(reproducer)

    verification = Verification(comparison, opened, data, inputs is not None)
    verification.run_samples(jobs, scheduler)
    recorded = _recorded(request, gates) | {"arithmetic": comparison.settings.arithmetic}
    # A faulty model's NaN and overflows are findings, not accidents.
    with np.errstate(all="ignore"):
        report = verification.report(layers or html is not None, gates, recorded)

    if save_inputs is not None:
        save_samples(save_inputs, comparison.source, opened)
    if reproducer is not None and verification.reproducer is not None:
        save_reproducer(reproducer, verification.reproducer, comparison.settings.arithmetic)
        report = replace(report, notes=[*report.notes, f"The reproducer is in {reproducer}."])
    elif reproducer is not None:
        reason = "no piece shows the fault alone" if report.findings else "no operator is at fault"
        report = replace(
            report, warnings=[*report.warnings, f"no reproducer was written: {reason}"]
        )
    if json is not None:
        save_text(json, report.to_json())
    if html is not None:
        from luci_interp.golden.report.page import render_page

        save_text(html, render_page(report))
    return report


def _recorded(request: Request, gates: Gates) -> dict[str, Any]:
    data = request.data
    given = {
        "inputs": _paths(request.inputs),
        "samples": data.samples,
        "shape": {name: list(sizes) for name, sizes in data.shapes.items()},
        "range": dict(data.ranges),
        "mean": None if data.mean is None else np.ravel(data.mean).tolist(),
        "std": None if data.std is None else np.ravel(data.std).tolist(),
        "channels_last": list(request.channels_last),
        "rtol": request.rtol,
        "atol": request.atol,
        "golden": request.golden,
        "expected": request.expected and os.fspath(request.expected),
        "signature": request.signature,
        "casts": request.casts,
        **vars(gates),
    }
    return {
        name: value
        for name, value in given.items()
        if value is not None and not (isinstance(value, Sized) and not value)
    }


def _paths(inputs: Inputs) -> list[str]:
    """As `--inputs` takes them. Samples in memory have none."""
    if isinstance(inputs, Mapping):
        return [f"{name}={path}" for name, path in inputs.items() if isinstance(path, str | Path)]
    items = inputs if isinstance(inputs, list | tuple) else [inputs]
    return [os.fspath(item) for item in items if isinstance(item, str | os.PathLike)]
