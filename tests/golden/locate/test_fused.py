"""A fault in one operator that stands for many of the source's."""

import numpy as np
import pytest

import luci_interp as luci
from tests.support.pairs import first_suspect, graph, weights

SIGNATURE = "(float[1,5,16] x) => (float[1,5,16] y)"
QKV, BIAS = weights("qkv", (16, 48)) * 3, weights("bias", (48,))
TAIL = "b = MatMul(a, wo)  c = Tanh(b)  d = MatMul(c, w2)  y = Add(d, c)"
LATER = {"wo": (16, 16), "w2": (16, 16)}


def spelled_out():
    heads = " ".join(
        f"{n}0 = MatMul(x, w{n})  {n}1 = Add({n}0, b{n})  {n}2 = Reshape({n}1, split)"
        f"  {n} = Transpose<perm={order}>({n}2)"
        for n, order in zip("qkv", ([0, 2, 1, 3], [0, 2, 3, 1], [0, 2, 1, 3]))
    )
    body = f"""{heads}  s = MatMul(q, k)  t = Mul(s, half)  p = Softmax(t)  m = MatMul(p, v)
        n = Transpose<perm=[0,2,1,3]>(m)  a = Reshape(n, merged)  {TAIL}"""
    parts = {f"w{n}": each for n, each in zip("qkv", np.split(QKV, 3, 1))}
    parts |= {f"b{n}": each for n, each in zip("qkv", np.split(BIAS, 3))}
    shapes = {"split": [1, 5, 4, 4], "merged": [1, 5, 16], "half": np.float32(0.5)}
    return graph(SIGNATURE, body, **parts, **shapes, **LATER)


def fused(heads=4, qkv=QKV):
    body = f"a = com.microsoft.Attention<num_heads={heads}>(x, qkv, bias)  {TAIL}"
    return graph(SIGNATURE, body, qkv=qkv, bias=BIAS, **LATER)


@pytest.mark.parametrize("fault", [{"heads": 2}, {"qkv": np.roll(QKV, 16, 1)}])
def test_a_fused_attention_is_blamed_and_not_the_layers_after_it(fault):
    assert luci.verify(spelled_out(), fused(), quick=True).verdict == "pass"
    report = luci.verify(spelled_out(), fused(**fault))
    assert first_suspect(report) == 0
    assert report.findings[0].description.startswith("'a' is off")
