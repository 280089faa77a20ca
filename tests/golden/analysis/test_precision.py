"""A float64 source against its float32 form."""

import numpy as np
import pytest

import luci_interp as luci
from tests.support.pairs import graph

SUMS = {
    "sum": "s = ReduceSum<keepdims=0>(a, axes)",
    "sum of squares": "q = Mul(a, a)  s = ReduceSum<keepdims=0>(q, axes)",
    "variance": "m = ReduceMean(a, axes)  c = Sub(a, m)  s = ReduceSumSquare(c, axes)",
    "running sum": "s = CumSum(a, axis)",
    "product": "t = Transpose(a)  s = MatMul(t, a)",
}


def summing(body, outside, inside, factor=1):
    names, codes = {np.float32: "float", np.float64: "double"}, {np.float32: 1, np.float64: 11}
    body = (
        f"w = Cast<to={codes[inside]}>(x)  a = Mul(w, k)  {body}  y = Cast<to={codes[outside]}>(s)"
    )
    signature = f"({names[outside]}[100000,2] x) => (y)"
    return graph(signature, body, axes=[0], axis=0, k=inside(factor), big=inside(1e6))


PORTS = [(np.float64, np.float32), (np.float64, np.float64), (np.float32, np.float32)]


@pytest.mark.parametrize(("name", "ports"), [*zip(SUMS, PORTS * 2), ("running sum", PORTS[1])])
def test_a_long_sum_may_round_as_float32_does_and_no_more(name, ports):
    def verdict(factor):
        source = summing(SUMS[name], ports[0], np.float64)
        converted = summing(SUMS[name], ports[1], np.float32, factor)
        return luci.verify(source, converted, samples=2, range={"x": (-1, 1.1)}).verdict

    assert (verdict(1), verdict(1.002)) == ("pass", "fail")


def test_narrowing_a_source_that_needs_float64_fails():
    def model(inside):
        return summing("b = Add(a, big)  s = Sub(b, big)", np.float32, inside)

    source, converted = model(np.float64), model(np.float32)
    assert luci.verify(source, converted, samples=2).verdict == "fail"
