"""Warn where onnxruntime, as users run it on this CPU, would not give what we have checked.

On x86 without VNNI it adds pairs of uint8-by-int8 products in 16 bits, which saturate. Which layers
multiply so depends on what it fuses. So the whole model runs, with and without its own remedy.
"""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from luci_interp.core import DataType, LuciError, Model
from luci_interp.golden.analysis.reductions import quantizes_in_operators
from luci_interp.golden.numerics.measure import Total, measure, mismatch
from luci_interp.golden.numerics.tolerance import Tolerance
from luci_interp.golden.numerics.values import flatten, is_float
from luci_interp.golden.runtimes.base import Runtime, Settings
from luci_interp.golden.runtimes.isolated import Isolated
from luci_interp.golden.runtimes.registry import OPTIMIZED_ONNXRUNTIME, UNSATURATED_ONNXRUNTIME
from luci_interp.golden.runtimes.side import Side
from luci_interp.golden.verify.preparation import Prepared
from luci_interp.loaders import load

_TERMS, _LARGEST_INPUT, _LARGEST_WEIGHT = 64, 255, 127
_MOST_SAMPLES = 4


def saturation_warning(prepared: Prepared) -> str | None:
    comparison, timeout = prepared.comparison, prepared.question.timeout
    model = comparison.converted
    if model.format not in OPTIMIZED_ONNXRUNTIME.formats or not quantizes_in_operators(model):
        return None
    if not comparison.reference.runtime.can_run_again:
        return None
    # Under this name they share the golden's child process.
    shipped, exact = (
        Isolated(replace(each, name="onnxruntime"), timeout)
        for each in (OPTIMIZED_ONNXRUNTIME, UNSATURATED_ONNXRUNTIME)
    )
    with suppress(LuciError), np.errstate(all="ignore"):
        if _saturates(shipped, comparison.settings):
            for info, total in zip(model.outputs, _differences(prepared, shipped, exact)):
                if total.failures:
                    return (
                        f"on this CPU, onnxruntime's 8-bit products saturate, so as it ships it "
                        f"gets '{info.name}' wrong{_how_far(total)}: set its session option "
                        "session.x64quantprecision to 1, or quantize with reduce_range=True"
                    )
    return None


def _differences(prepared: Prepared, shipped: Runtime, exact: Runtime) -> list[Total]:
    """For each output."""
    comparison = prepared.comparison
    model, settings = comparison.converted, comparison.settings
    outputs = model.graph.outputs
    sessions = [Side(model, settings, each).open(outputs) for each in (shipped, exact)]
    totals = [Total() for _ in outputs]
    for position, (name, values) in enumerate(prepared.samples[:_MOST_SAMPLES]):
        feed = comparison.pairing.converted_inputs(values)
        runs = [each.sample(feed) for each in sessions]
        for tensor, total in zip(outputs, totals):
            actual, golden = (flatten(run[tensor])[1] for run in runs)
            if actual.shape != golden.shape:
                total.add(position, name, mismatch("has another shape"))
                continue
            kind = DataType.from_numpy(golden.dtype)
            tolerance = Tolerance.fixed(golden, kind) if is_float(golden) else Tolerance()
            total.add(position, name, measure(actual, golden, tolerance, tolerance))
    return totals


def _how_far(total: Total) -> str:
    decibels = total.sum.sqnr_db
    figures = [f"SQNR {decibels:.1f} dB"] if decibels is not None and decibels < np.inf else []
    choices = [each.golden != each.actual for each in total.picks if each.classes > 1]
    if changed := sum(map(np.count_nonzero, choices)):
        figures.append(f"another top choice in {changed:,} of {sum(map(len, choices)):,}")
    return f" ({', '.join(figures)})" if figures else ""


def _saturates(runtime: Runtime, settings: Settings) -> bool:
    model = _largest_product()
    x = np.full((_TERMS, _TERMS), _LARGEST_INPUT, np.uint8)
    (sums,) = runtime.open(model, model.graph.outputs, settings).run([x])
    return bool((sums != _TERMS * _LARGEST_INPUT * _LARGEST_WEIGHT).any())


def _largest_product() -> Model:
    from onnx import numpy_helper, parser

    proto = parser.parse_model(
        '<ir_version: 8, opset_import: ["": 13]>'
        "product (uint8[N, K] x) => (int32[N, K] y) { y = MatMulInteger(x, w) }"
    )
    weights = np.full((_TERMS, _TERMS), _LARGEST_WEIGHT, np.int8)
    proto.graph.initializer.append(numpy_helper.from_array(weights, "w"))
    return load(proto)
