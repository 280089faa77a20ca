"""The parts of a report that say what was compared with what."""

from __future__ import annotations

from importlib import metadata

from luci_interp.core import Model
from luci_interp.golden.compare.comparison import Comparison
from luci_interp.golden.compare.diagnosis import Diagnosis
from luci_interp.golden.output.text import counted
from luci_interp.golden.report.records import FileRecord, Verdict
from luci_interp.golden.verify.verdict import Judgement

_PACKAGES = {"onnxruntime": "onnxruntime", "litert": "ai-edge-litert"}


def headline(comparison: Comparison, count: int, verdict: Verdict, doubt: str) -> str:
    samples = counted(count, "sample")
    golden = comparison.golden
    relation = {"pass": "matches", "fail": "differs from", "inconclusive": "against"}[verdict]
    if comparison.mode == "runtime":
        other = golden.dump.path if golden.dump else golden.name
        text = f"{comparison.source.name} in luci-interp {relation} {other} ({samples})"
    else:
        lossy = "lossy, judged by layer; " if comparison.mode == "lossy" else ""
        how = f"{lossy}{golden.name}, {samples}"
        text = f"{comparison.converted.name} {relation} {comparison.source.name} ({how})"
    return f"{text}: {doubt}" if doubt else text


def notes(comparison: Comparison, judgement: Judgement, diagnosis: Diagnosis) -> list[str]:
    notes = list(comparison.pairing.notes)
    notes += [
        f"Output '{each.name}' is read from the converted model {each.layout}."
        for each in judgement.outputs
        if each.layout
    ]
    if diagnosis.layers:
        total = len(comparison.converted.nodes)
        compared = len({layer.index for layer in diagnosis.layers})
        notes.append(
            f"{compared} of {counted(total, 'operator')} had a counterpart to compare with."
        )
    return notes


def file_record(model: Model) -> FileRecord:
    return FileRecord(model.name, model.format, model.sha256)


def versions(comparison: Comparison) -> dict[str, str]:
    packages = ["luci-interp", "numpy"]
    if "onnx" in (comparison.source.format, comparison.converted.format):
        packages.append("onnx")
    if comparison.golden.name in _PACKAGES:
        packages.append(_PACKAGES[comparison.golden.name])
    return {package: metadata.version(package) for package in packages}
