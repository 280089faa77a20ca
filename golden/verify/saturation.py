"""Warn where onnxruntime, as users run it on this CPU, would not give what we have checked.

On x86 without VNNI it adds pairs of uint8-by-int8 products in 16 bits, which saturate.
"""

from contextlib import suppress

import numpy as np

from luci_interp.core import LuciError, Model
from luci_interp.golden.analysis.pairing import Pairing
from luci_interp.golden.analysis.reductions import quantizes_in_operators
from luci_interp.golden.output.text import counted
from luci_interp.golden.runtimes.base import Runtime, Settings
from luci_interp.golden.runtimes.isolated import Isolated
from luci_interp.golden.runtimes.registry import OPTIMIZED_ONNXRUNTIME, RUNTIMES
from luci_interp.golden.runtimes.shipped import Shipped
from luci_interp.golden.shipped.bench import Bench
from luci_interp.golden.shipped.survey import layers_alone
from luci_interp.golden.verify.preparation import Prepared, on_backend
from luci_interp.loaders import load

_TERMS, _LARGEST_INPUT, _LARGEST_WEIGHT = 64, 255, 127


def saturation_warning(prepared: Prepared) -> str | None:
    comparison, question = prepared.comparison, prepared.question
    model = comparison.converted
    if model.format not in OPTIMIZED_ONNXRUNTIME.formats or not quantizes_in_operators(model):
        return None
    if not comparison.reference.runtime.can_run_again:
        return None
    runtime = Isolated(OPTIMIZED_ONNXRUNTIME, question.timeout)
    with suppress(LuciError), np.errstate(all="ignore"):
        # The same kernels, in the child process that is there already.
        if not _saturates(Isolated(RUNTIMES["onnxruntime"], question.timeout), comparison.settings):
            return None
        inputs = comparison.pairing.converted_inputs(prepared.samples[0].values)
        alone = on_backend(Pairing(model, model), Shipped(runtime), question, {})
        bench = Bench(alone, inputs, question.casts)
        trials = layers_alone(bench, bench.pieces.units)
        wrong = [
            u[0] for t in trials for u in t.units if not t.wrong.keys().isdisjoint(u[-1].writes)
        ]
        if wrong:
            first = min(wrong, key=lambda node: node.index)
            return (
                f"on this CPU, onnxruntime's 8-bit products saturate, and as it ships it gets "
                f"{counted(len(wrong), 'layer')} wrong, from {first} on: see them with --backend "
                f"{runtime.name}, and quantize with reduce_range=True or uint8 weights"
            )
    return None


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
