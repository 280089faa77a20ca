"""Lossy models of sequences, whose samples and witnesses have several lengths."""

import numpy as np
import onnx
from onnxruntime import quantization
from onnxruntime.transformers.float16 import convert_float_to_float16

import luci_interp as luci
from tests.golden.lossy.support import Calibration
from tests.support.pairs import graph, weights

ATTENTION = "k = Transpose<perm=[0,2,1]>(h)  s = MatMul(h, k)  p = Softmax(s)  y = MatMul(p, h)"
SIGNATURE = "(float[4,length,6] x) => (float[4,length,6] y)"


def in_float16(model):
    return convert_float_to_float16(model, keep_io_types=True)


def test_samples_may_have_several_lengths(rng):
    source, same = (graph(SIGNATURE, f"h = MatMul(x, w)  {ATTENTION}", w=(6, 6)) for _ in "ab")
    samples = [[rng.standard_normal((4, length, 6), np.float32)] for length in (5, 9, 7)]
    assert luci.verify(source, in_float16(same), inputs=samples).verdict == "pass"


def test_a_fault_at_a_greater_length_is_not_also_put_down_to_rounding():
    body = f"""d = Shape<start=1, end=2>(x)  n = Squeeze(d)  i = Range(zero, n, one)
        e = Gather(table, i)  h = Add(x, e)  {ATTENTION}"""
    table = weights("table", (200, 6))
    source, converted = (
        graph(SIGNATURE, body, table=rows, zero=np.int64(0), one=np.int64(1))
        for rows in (table, table[np.minimum(np.arange(200), 63)])
    )
    report = luci.verify(source, in_float16(converted))
    assert report.verdict == "fail"
    assert [each.suspects[0].operator for each in report.findings] == ["Gather"]


def test_a_lost_guard_against_nothing_but_padding_fails(rng, tmp_path):
    body = """p = Equal(x, pad)  q = Not(p)  f = Cast<to=1>(q)  m = Unsqueeze(f, two)
        e = Gather(table, x)  k = Mul(e, m)  s = ReduceSum<keepdims=0>(k, one)
        c = ReduceSum<keepdims=0>(m, one)  {}  y = MatMul(a, w)"""
    constants = {"table": (500, 8), "w": (8, 4), "pad": np.int64(1), "least": np.float32(1e-9)}
    constants |= {"one": np.int64([1]), "two": np.int64([2])}
    source, unguarded = (
        graph("(int64[N,7] x) => (float[N,4] y)", body.format(mean), **constants)
        for mean in ("g = Clip(c, least)  a = Div(s, g)", "a = Div(s, c)")
    )
    quantization.quantize_static(
        unguarded,
        tmp_path / "int8.onnx",
        Calibration(rng.integers(2, 500, (200, 7))),
        op_types_to_quantize=["MatMul"],
    )
    report = luci.verify(source, onnx.load(tmp_path / "int8.onnx"))
    assert (report.verdict, report.findings[0].suspects[0].operator) == ("fail", "Div")
    assert report.witness
