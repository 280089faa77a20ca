"""No value that the source computes lies outside its bounds."""

import numpy as np
import pytest

import luci_interp as luci
from luci_interp.golden.align.program import Program
from luci_interp.golden.align.source_run import SourceRun
from luci_interp.golden.probe.bounds import Box, Reach
from luci_interp.golden.runtimes.base import Settings
from tests.support.oracles import in_onnxruntime
from tests.support.pairs import graph

UNARY = """Abs Neg Relu Sigmoid Tanh Erf Elu Celu Selu Softplus Softsign HardSigmoid HardSwish Mish
Gelu LeakyRelu Exp Sin Cos Atan Sinh Cosh Asinh Sign Floor Ceil Round Softmax LogSoftmax"""
BODIES = [
    *(f"y = {operator}(x)" for operator in UNARY.split()),
    *(
        f"t = Transpose(x) y = {operator}(x, t)"
        for operator in ("Add", "Sub", "Mul", "Max", "MatMul")
    ),
    *(
        f"y = {operator}(x, w)"
        for operator in ("Div", "PRelu", "MatMul", "Gemm <alpha = -2.0>", "Mod <fmod = 1>")
    ),
    *(f"y = {operator}(x, last)" for operator in ("ReduceMean", "ReduceSum", "ReduceMax")),
    "y = Mul(x, x)",
    "y = Pow(x, two)",
    "y = LayerNormalization(x, b, b)",
    "y = BatchNormalization(x, b, b, b, one)",
    "c = Less(x, w) y = Where(c, x, w)",
    "i = ArgMax(x) y = Gather(w, i)",
]


@pytest.mark.parametrize("body", BODIES)
def test_bounds_are_finite_and_hold_what_onnxruntime_gives(body, rng):
    constants = {
        "w": (4, 4),
        "b": (4,),
        "last": np.int64([1]),
        "two": np.float32(2),
        "one": np.ones(4, np.float32),
    }
    model = luci.load(graph("(float[4,4] x) => (y)", body, **constants))
    low = rng.uniform(-3, 1, (4, 4)).astype(np.float32)
    high = low + rng.uniform(0, 4, (4, 4)).astype(np.float32)
    run = SourceRun(Program(model, Settings("tflite")), [[low], [high]], None)
    box = Reach(run, {model.graph.inputs[0]: Box(low, high)}).of(model.graph.outputs[0])
    oracle = in_onnxruntime(model)
    shares = np.clip(rng.uniform(-0.3, 1.3, (300, 4, 4)), 0, 1).astype(np.float32)
    results = np.array([oracle.run([low + share * (high - low)])[0] for share in shares])
    assert np.isfinite(box.high).all()
    assert (box.low - 1e-4 <= results).all()
    assert (results <= box.high + 1e-4).all()
