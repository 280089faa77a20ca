"""Integer arithmetic that a graph spells out, between a QuantizeLinear and floats."""

import numpy as np
import pytest

import luci_interp as luci
from luci_interp.golden.align import coded_twin
from tests.support.pairs import graph, weights

SIGNATURE = "(float[8,32] x) => (float[8,32] y)"
W, B = weights("w", (32, 32)), weights("b", (1, 32))[0]
X_SCALE, W_SCALE = np.float32(8 / 255), np.abs(W).max() / 127
SOURCE = graph(SIGNATURE, "m = MatMul(x, w)  a = Add(m, b)  y = Tanh(a)", w=W, b=B)
STATIC, DYNAMIC = "q = QuantizeLinear(x, s, z)", "q, ds, dz = DynamicQuantizeLinear(x)"
SCALED = "f = Cast<to=1>(p)  m = Mul(f, both)  a = Add(m, b)"
FORMS = {
    "cast": f"{STATIC}  p = MatMulInteger(q, w, read_z, wz)  {SCALED}",
    "reshaped": f"{STATIC}  r = Flatten(q)  p = MatMulInteger(r, w, read_z, wz)  {SCALED}",
    "integer bias": f"""{STATIC}  p = MatMulInteger(q, w, read_z, wz)  i = Add(p, ib)
        a = DequantizeLinear(i, both)""",
    "fused": f"{STATIC}  a = com.microsoft.MatMulIntegerToFloat(q, w, s, ws, read_z, wz, b)",
    "codes cast": f"""{STATIC}  c = Cast<to=1>(q)  k = Cast<to=1>(read_z)  d = Sub(c, k)
        fw = DequantizeLinear(w, ws, wz)  p = MatMul(d, fw)  m = Mul(p, s)  a = Add(m, b)""",
    "dynamic fused": f"{DYNAMIC}  a = com.microsoft.MatMulIntegerToFloat(q, w, ds, ws, dz, wz, b)",
    "dynamic reshaped": f"""{DYNAMIC}  r = Flatten(q)  p = MatMulInteger(r, w, dz, wz)
        f = Cast<to=1>(p)  k = Mul(ds, ws)  m = Mul(f, k)  a = Add(m, b)""",
}


def quantized(form, w=W, s=X_SCALE, read_z=128):
    return graph(
        SIGNATURE,
        f"{FORMS[form]}  y = Tanh(a)",
        w=np.rint(w / W_SCALE + 128).astype(np.uint8),
        wz=np.uint8(128),
        ws=W_SCALE,
        s=np.float32(s),
        z=np.uint8(128),
        read_z=np.uint8(read_z),
        both=np.float32(s * W_SCALE),
        b=B,
        ib=np.rint(B / (s * W_SCALE)).astype(np.int32),
    )


@pytest.mark.parametrize("form", FORMS)
def test_a_right_one_passes_and_wrong_weights_fail(form):
    assert luci.verify(SOURCE, quantized(form)).verdict == "pass"
    assert luci.verify(SOURCE, quantized(form, w=W.T)).verdict == "fail"


@pytest.mark.parametrize("form", [form for form in FORMS if "dynamic" not in form])
@pytest.mark.parametrize("fault", [{"read_z": 120}, {"s": X_SCALE / 100}])
def test_a_wrong_zero_point_or_range_fails(form, fault):
    inputs = [[np.random.default_rng(seed).standard_normal((8, 32), np.float32)] for seed in (7, 8)]
    inner = quantized(form, **fault)
    source = graph(SIGNATURE, "n = Neg(x)  m = MatMul(n, w)  a = Add(m, b)  y = Tanh(a)", w=W, b=B)
    inner.graph.node[0].input[0] = "negated"
    inner.graph.node.insert(0, graph(SIGNATURE, "negated = Neg(x)").graph.node[0])
    assert luci.verify(source, inner, inputs).verdict == "fail"


def test_a_convolution_of_static_codes_passes():
    signature, w = "(float[1,4,8,8] x) => (float[1,6,6,6] y)", weights("k", (6, 4, 3, 3))
    scale = np.abs(w).max() / 127
    converted = graph(
        signature,
        f"{STATIC}  p = ConvInteger(q, w, z, wz)  f = Cast<to=1>(p)  y = Mul(f, both)",
        w=np.rint(w / scale + 128).astype(np.uint8),
        wz=np.uint8(128),
        s=X_SCALE,
        z=np.uint8(128),
        both=X_SCALE * scale,
    )
    assert luci.verify(graph(signature, "y = Conv(x, w)", w=w), converted).verdict == "pass"


def test_an_error_of_the_twin_is_called_ours(monkeypatch):
    monkeypatch.setattr(coded_twin.CodedTranslator, "_on_steps", lambda self, operation: operation)
    report = luci.verify(SOURCE, quantized("integer bias"))
    assert report.verdict == "inconclusive"
    assert "luci-interp cannot take the rounding out of operator 2 Add" in report.summary
    assert "int32" not in report.summary
