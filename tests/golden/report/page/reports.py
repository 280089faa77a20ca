"""Reports built by hand."""

from dataclasses import replace

import numpy as np

from luci_interp.golden.report.records import (
    Evidence,
    FileRecord,
    Finding,
    Layer,
    OutputResult,
    Suspect,
    ToleranceUsed,
)
from luci_interp.golden.report.report import Report


def layer(index, own=1e-7, verdict="pass", **fields):
    plain = Layer(index, "ADD", f"sum{index}", f"add{index}", verdict, own, 1e-5, 1e-6, 2e-6)
    return replace(plain, **fields)


def report(name="logits", **fields):
    """A failure, with `name` wherever a model or a user supplies the text."""
    evidence = Evidence(name, np.zeros((2, 3)), np.eye(2, 3))
    tolerance = ToleranceUsed(1e-5, 1e-6, "model")
    plain = Report(
        verdict="fail",
        summary=f"{name} differs",
        mode="exact",
        golden="onnxruntime",
        samples=4,
        source=FileRecord(name, "onnx", "ab" * 32),
        converted=FileRecord(name, "circle", "cd" * 32),
        outputs=[OutputResult(name, "fail", 0.5, 0.9, 12.0, tolerance, name, 2, note=name)],
        scores=[],
        layers=[layer(0), layer(1, 0.5, "fail", operator=name, tensor=name, golden_tensor=name)],
        layers_checked=2,
        layers_total=2,
        findings=[Finding([Suspect(1, name, name)], [name], name, name, name, evidence)],
        notes=[name],
        warnings=[name],
        seed=7,
        settings={"inputs": [name], "signature": name},
        versions={"numpy": "2.1"},
        next_command=f"luci-interp debug {name}",
    )
    return replace(plain, **fields)
