"""Causes that only some inputs or sizes show."""

import numpy as np
import pytest

import luci_interp as luci
from tests.support.pairs import first_suspect, graph, weights

RANDOM = np.random.default_rng(5)


def normal(*shape, scale=1):
    return scale * RANDOM.standard_normal(shape, np.float32)


def only_finding(signature, source, converted, inputs, **constants):
    models = (graph(signature, body, **constants) for body in (source, converted))
    report = luci.verify(*models, inputs=[inputs])
    assert report.verdict == "fail"
    (finding,) = report.findings
    return finding.suspects[0].index, finding.cause


@pytest.mark.parametrize(
    ("step", "constant", "said"),
    [("Div", 20, "20, where the size of axis 1"), ("Mul", 0.05, "0.05, where 1 over the size")],
)
def test_a_traced_size_is_not_blamed_on_the_weights(step, constant, said):
    at, cause = only_finding(
        "(float[batch,frames,6] x) => (float[batch,4] y)",
        "a = Tanh(x)  m = ReduceMean<keepdims=0>(a, axes)  y = MatMul(m, w)",
        f"a = Tanh(x)  s = ReduceSum<keepdims=0>(a, axes)  m = {step}(s, n)  y = MatMul(m, w)",
        [normal(2, 7, 6)],
        axes=[1],
        n=np.float32(constant),
        w=(6, 4),
    )
    assert at == 2
    assert f"a size is baked in as the constant {said}" in cause


def test_a_baked_area_is_named():
    at, cause = only_finding(
        "(float[1,3,h,w] x) => (float[1,3] y)",
        "m = ReduceMean<keepdims=0>(x, axes)  y = Tanh(m)",
        "s = ReduceSum<keepdims=0>(x, axes)  m = Div(s, n)  y = Tanh(m)",
        [normal(1, 3, 5, 6)],
        axes=[2, 3],
        n=np.float32(64),
    )
    assert (at, "axes 2 and 3 of 'x' (here 30)" in cause) == (1, True)


def test_a_wrong_divisor_of_a_fixed_axis_is_no_baked_size():
    at, cause = only_finding(
        "(float[batch,6] x) => (float[batch,1] y)",
        "m = ReduceMean(x, axes)  y = Tanh(m)",
        "s = ReduceSum(x, axes)  m = Div(s, n)  y = Tanh(m)",
        [normal(6, 6)],
        axes=[1],
        n=np.float32(5),
    )
    assert (at, cause) == (1, "the constant is 5, where 6 restores agreement")


def test_a_truncating_division_is_named():
    rest = "i = Add(q, four)  y = Gather(table, i)"
    at, cause = only_finding(
        "(int64[8] x) => (float[8,3] y)",
        f"c = Clip(x, low, high)  r = Mod(c, four)  d = Sub(c, r)  q = Div(d, four)  {rest}",
        f"c = Clip(x, low, high)  q = Div(c, four)  {rest}",
        [np.arange(-7, 1)],
        low=-16,
        high=15,
        four=4,
        table=(8, 3),
    )
    assert (at, cause.startswith("the division truncates towards zero")) == (1, True)


def test_a_dropped_window_is_a_missing_mask():
    start = """e = Gather(table, ids)  t = Transpose(e)  s = MatMul(e, t)
        n = Shape(ids)  last = Squeeze(n)  r = Range(zero, last, one)  u = Unsqueeze(r, axes)
        d = Sub(u, r)  past = GreaterOrEqual(d, zero)"""
    end = "m = Where({}, s, low)  p = Softmax(m)  y = MatMul(p, e)"
    at, cause = only_finding(
        "(int64[n] ids) => (float[n,4] y)",
        f"{start}  near = Less(d, window)  both = And(past, near)  {end.format('both')}",
        f"{start}  {end.format('past')}",
        [RANDOM.integers(0, 30, 24)],
        table=(30, 4),
        zero=0,
        one=1,
        window=16,
        axes=[1],
        low=np.float32(-1e9),
    )
    assert (at, cause.startswith("a mask is missing: adding the source's And")) == (9, True)


@pytest.mark.parametrize(
    "guard", ["g = Max(n, tiny)", "g = Add(n, tiny)", "z = Equal(n, zero)  g = Where(z, tiny, n)"]
)
def test_a_dropped_guard_is_blamed_on_what_it_guarded(guard):
    start, x = "n = ReduceL2(x, axes)", normal(4, 6, scale=10)
    x[1] = 0
    at, cause = only_finding(
        "(float[4,6] x) => (float[4,3] y)",
        f"{start}  {guard}  u = Div(x, g)  y = MatMul(u, w)",
        f"{start}  u = Div(x, n)  y = MatMul(u, w)",
        [x],
        axes=[1],
        tiny=np.float32(1e-12),
        zero=np.float32(0),
        w=(6, 3),
    )
    assert (at, cause.startswith("a guard is missing")) == (1, True)


def test_a_dropped_shortcut_is_named():
    at, cause = only_finding(
        "(float[4,6] x) => (float[4,6] y)",
        "a = MatMul(x, w)  b = Add(a, x)  y = Tanh(b)",
        "a = MatMul(x, w)  y = Tanh(a)",
        [normal(4, 6)],
        w=(6, 6),
    )
    assert (at, cause.startswith("a step is missing: adding the source's Add")) == (1, True)


@pytest.mark.parametrize("peak", [200, 2000])
def test_a_float_overflow_is_named(peak):
    at, cause = only_finding(
        "(float[1,4] x) => (float[1,3] y)",
        "s = Softplus(x)  y = MatMul(s, w)",
        "e = Exp(x)  p = Add(e, one)  s = Log(p)  y = MatMul(s, w)",
        [np.float32([[1, -3, peak, 40]])],
        one=np.float32(1),
        w=(4, 3),
    )
    assert (at, cause.startswith("an overflow"), "float32" in cause) == (0, True, True)


def test_an_integer_overflow_is_named():
    at, cause = only_finding(
        "(int64[4] x) => (float[4,3] y)",
        "p = Mul(x, factor)  i = Mod(p, rows)  y = Gather(table, i)",
        "c = Cast<to=6>(x)  p = Mul(c, factor32)  i = Mod(p, rows32)  y = Gather(table, i)",
        [np.array([3, 30000, 29000, 5])],
        factor=100003,
        rows=97,
        factor32=np.int32(100003),
        rows32=np.int32(97),
        table=(97, 3),
    )
    assert (at, cause.startswith("an overflow"), "int32" in cause) == (1, True, True)


def test_a_float16_overflow_is_not_blamed_on_a_scale():
    body = "q = Mul({0}, {0})  m = ReduceMean(q, axes)  r = Sqrt(m)  {1} = Div({0}, r)"
    signature = "(float[4,8] x) => (float[4,8] y)"
    source = graph(signature, body.format("x", "y"), axes=[1])
    halved = f"h = Cast<to=10>(x)  {body.format('h', 'z')}  y = Cast<to=1>(z)"
    report = luci.verify(
        source, graph(signature, halved, axes=[1]), inputs=[[normal(4, 8, scale=300)]]
    )
    assert first_suspect(report) == 1
    assert report.findings[0].cause.startswith("an overflow")
    assert "zero point" not in str(report)


def test_a_bias_clipped_at_the_limit_of_int32_is_named():
    w, bias = weights("w", (6, 8)), weights("b", (8,)) + np.float32(3)
    w[:, 5] *= 1e-8
    scales, step = np.abs(w).max(0) / np.float32(127), np.float32(8 / 255)
    codes = np.clip(np.round(bias / (scales * step).astype(np.float64)), -(2**31), 2**31 - 1)
    signature = "(float[16,6] x) => (float[16,8] y)"
    converted = graph(
        signature,
        """q = QuantizeLinear(x, step, zero)  d = DequantizeLinear(q, step, zero)
        w = DequantizeLinear<axis=1>(wq, ws)  b = DequantizeLinear<axis=0>(bq, bs)
        y = Gemm(d, w, b)""",
        step=step,
        zero=np.uint8(128),
        wq=np.round(w / scales).astype(np.int8),
        ws=scales,
        bq=codes.astype(np.int32),
        bs=scales * step,
    )
    (finding,) = luci.verify(graph(signature, "y = Gemm(x, w, b)", w=w, b=bias), converted).findings
    assert finding.cause.startswith("the bias is clipped at int32's limit in channel 5")
    assert "in real values" in finding.description


def test_the_slice_is_blamed_and_not_the_concatenation():
    body = """a = Slice(x, origin, ends, axes, steps)  b = Slice(x, {}, ends, axes, steps)
        c = Concat<axis=1>(a, b)  y = Tanh(c)"""
    at, cause = only_finding(
        "(float[1,2,6,6] x) => (float[1,4,3,3] y)",
        body.format("below"),
        body.format("origin"),
        [normal(1, 2, 6, 6)],
        origin=[0, 0],
        below=[1, 0],
        ends=[6, 6],
        axes=[2, 3],
        steps=[2, 2],
    )
    assert (at, cause) == (1, "operand 1 is (0, 0), where (1, 0) restores agreement")


def test_a_squeeze_without_its_axes_is_blamed_and_not_what_follows():
    body = "s = Squeeze({})  p = Softmax<axis=0>(s)  m = Mul(s, p)  y = Reshape(m, shape)"
    at, cause = only_finding(
        "(float[batch,8,1] x) => (float[batch,8] y)",
        "t = Tanh(x)  " + body.format("t, axes"),
        "t = Tanh(x)  " + body.format("t"),
        [normal(1, 8, 1)],
        axes=[2],
        shape=[-1, 8],
    )
    assert (at, cause.startswith("operand 1 is left out")) == (1, True)


def test_zeroed_rows_are_named_as_a_run():
    table = weights("table", (400, 4))
    cut = np.where(np.arange(400)[:, None] < 394, table, np.float32(0))
    source, converted = (
        graph("(int64[3] x) => (float[3,4] y)", "y = Gather(table, x)", table=each)
        for each in (table, cut)
    )
    (finding,) = luci.verify(source, converted, inputs=[[np.array([1, 399, 7])]]).findings
    assert "in rows 394 to 399" in finding.cause


def test_a_lost_axis_is_traced_through_an_activation():
    at, cause = only_finding(
        "(float[batch,8,1] x) => (float[batch,8] y)",
        "s = Squeeze(x, axes)  t = Tanh(s)  y = Exp(t)",
        "s = Squeeze(x)  t = Tanh(s)  y = Exp(t)",
        [normal(1, 8, 1)],
        axes=[2],
    )
    assert (at, cause.startswith("operand 1 is left out")) == (0, True)


def test_a_mask_value_is_no_baked_size():
    """Any small value mends a row that is all padding, and spoils one that is partly so."""
    start = "e = Gather(table, ids)  pad = Equal(ids, zero)  m = Where(pad, low, e)"
    _, cause = only_finding(
        "(int64[batch,6] ids) => (float[batch,6] y)",
        f"{start}  y = Softmax(m)",
        f"{start}  p = Exp(m)  s = ReduceSum(p, axes)  y = Div(p, s)",
        [np.zeros((2, 6), np.int64)],
        table=(500,),
        zero=0,
        low=np.float32(-1e9),
        axes=[1],
    )
    assert cause is None
