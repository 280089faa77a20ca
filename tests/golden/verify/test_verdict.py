import json

import numpy as np
import pytest

import luci_interp as luci
from luci_interp.testing import assert_equivalent
from tests.support.pairs import CONVERTED, FAULTY, SOURCE, Editable, graph, weights
from tests.support.shared_data import DATA, needs_shared_data, shared

VECTOR = "(float[2,16] x) => (float[2,16] y)"


def scaled(factor):
    return graph(VECTOR, "m = MatMul(x, w)  y = Mul(m, k)", w=(16, 16), k=np.float32(factor))


@pytest.mark.parametrize("path", shared("pairs/*/model*.circle") + shared("pairs/*/model*.tflite"))
def test_real_conversions_pass(path):
    report = luci.verify(path.with_name("model.onnx"), path, layers=True)
    assert report.verdict == "pass"
    assert not report.findings
    assert {layer.verdict for layer in report.layers} == {"pass"}


@pytest.mark.parametrize("path", shared("pairs/*/model.onnx"))
def test_one_model_passes_against_onnxruntime(path):
    report = luci.verify(path, layers=True)
    assert (report.verdict, report.golden, report.warnings) == ("pass", "onnxruntime", [])


@pytest.mark.parametrize("fault", ["mirror", "bias"])
@pytest.mark.parametrize("path", shared("pairs/*/model.circle"))
def test_a_mirrored_kernel_or_a_dropped_bias_fails(path, fault):
    model = Editable(path)
    if fault == "mirror":
        operator = model.find("CONV_2D", "FULLY_CONNECTED")[0]
        kernel = model.constant(operator, 1)
        kernel[...] = kernel[:, ::-1].copy()
    else:
        operator = model.find("CONV_2D", "FULLY_CONNECTED")[-1]
        model.constant(operator, 2)[...] = 0
    report = luci.verify(path.with_name("model.onnx"), model.to_bytes())
    assert report.verdict == "fail"
    assert report.findings[0].suspects[0].index == operator
    assert {"mirror": "mirrored", "bias": "bias"}[fault] in report.findings[0].cause


def test_the_tolerance_lies_between_rounding_and_a_small_fault():
    assert luci.verify(scaled(1), scaled(1 + 2**-23)).verdict == "pass"
    assert luci.verify(scaled(1), scaled(1 + 2e-5)).verdict == "fail"


def test_given_tolerances_mean_what_they_do_in_numpy():
    source, converted = scaled(1), scaled(1.001)
    assert luci.verify(source, converted, rtol=1.1e-3, atol=1e-6).verdict == "pass"
    assert luci.verify(source, converted, rtol=0.9e-3, atol=1e-6).verdict == "fail"
    report = luci.verify(source, converted, atol={"y": 1.0})
    assert (report.verdict, report.outputs[0].tolerance.basis) == ("pass", "given")


def test_a_converted_models_own_noise_is_excused_only_up_to_a_thousandth():
    def noisy(offset):
        return graph(VECTOR, "a = Add(x, k)  b = Sub(a, k)  y = Relu(b)", k=np.float32(offset))

    source = graph(VECTOR, "y = Relu(x)")
    assert "agrees in float64" in luci.verify(source, noisy(1e3)).warnings[0]
    assert luci.verify(source, noisy(1e5)).verdict == "fail"


def test_a_source_that_is_mostly_rounding_noise_proves_nothing():
    source = graph(VECTOR, "a = Add(x, k)  y = Sub(a, k)", k=np.float32(1e6))
    report = luci.verify(source, graph(VECTOR, "y = Mul(x, k)", k=np.float32(1.01)))
    assert report.verdict == "inconclusive"


def test_huge_values_do_not_hide_a_fault_in_small_ones():
    mask = np.float32([-1e4] * 12 + [0] * 4)

    def masked(factor):
        return graph(VECTOR, "m = Mul(x, k)  y = Add(m, mask)", k=np.float32(factor), mask=mask)

    assert luci.verify(masked(1), masked(1.001)).verdict == "fail"


@pytest.mark.parametrize("function", ["Sigmoid", "Softplus", "Gelu", "Tanh", "Erf", "Elu"])
@pytest.mark.parametrize("shift", [-10, -4, 0])
def test_functions_that_runtimes_approximate_do_not_fail(function, shift):
    body = f"a = Add(x, k)  s = {function}(a)  m = MatMul(s, w)  y = Add(m, x)"
    model = graph(VECTOR, body, k=np.float32(shift), w=np.full((16, 16), 100, np.float32))
    assert luci.verify(model).verdict == "pass"
    assert (
        luci.verify(graph(VECTOR, f"a = Add(x, k)  y = {function}(a)", k=np.float32(shift))).verdict
        != "fail"
    )


def test_a_scalar_output_does_not_fail_by_bad_luck():
    model = graph("(float[1,4096] x) => (float[1,1] y)", "y = MatMul(x, w)", w=(4096, 1))
    assert luci.verify(model, samples=200).verdict == "pass"


def test_a_long_sum_does_not_fail():
    body = "a = Abs(x)  y = ReduceSum<keepdims=0>(a, axes)"
    assert (
        luci.verify(graph("(float[50000,3] x) => (float[3] y)", body, axes=[0])).verdict == "pass"
    )


def saturated(factor):
    bias = np.float32([200] + [0] * 15)
    body = "m = MatMul(x, w)  k2 = Mul(m, k)  a = Add(k2, b)  y = Softmax(a)"
    return graph(VECTOR, body, w=(16, 16), k=np.float32(factor), b=bias)


def test_a_fault_under_a_saturated_softmax_fails():
    report = luci.verify(saturated(1), saturated(1.05))
    assert (report.verdict, report.outputs[0].verdict) == ("fail", "pass")
    assert report.findings[0].suspects[0].index == 1


def test_a_saturated_output_over_agreeing_scores_passes_with_a_warning():
    report = luci.verify(saturated(1), saturated(1))
    assert report.verdict == "pass"
    assert "saturated" in report.warnings[0]


def test_an_output_saturated_by_a_clip_rests_on_the_layers():
    def model(factor):
        body = "m = Mul(x, k)  a = Sub(m, big)  y = Relu(a)"
        return graph(VECTOR, body, k=np.float32(factor), big=np.float32(50))

    assert luci.verify(model(2), model(2)).verdict == "pass"
    assert luci.verify(model(2), model(3)).verdict != "pass"


@needs_shared_data
def test_one_channel_off_under_a_real_softmax_fails():
    path = DATA / "nets/resnet_large_float/model.tflite"
    model = Editable(path)
    model.constant(14, 1)[3] *= 1.05
    report = luci.verify(path, model.to_bytes())
    assert report.findings[0].suspects[0].index == 14
    assert "1.05 in channel 3" in report.findings[0].cause


def test_a_shift_that_softmax_ignores_is_no_fault():
    shifted = graph(VECTOR, "a = Add(x, k)  y = Softmax(a)", k=np.float32(0.5))
    assert luci.verify(graph(VECTOR, "y = Softmax(x)"), shifted).verdict == "pass"


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        ("a = Abs(x)  n = Sub(k, a)  y = Sqrt(n)", "all NaN"),
        ("a = Sub(x, x)  y = Mul(a, k)", "varies"),
        ("r = RandomNormalLike(x)  y = Add(x, r)", "random"),
        ("r = RandomUniformLike<seed=1.0>(x)  y = Add(x, r)", "random"),
    ],
)
@pytest.mark.parametrize("is_alone", [True, False])
@pytest.mark.parametrize("samples", [1, 3])
def test_a_comparison_that_shows_nothing_is_inconclusive(body, reason, is_alone, samples):
    model = graph(VECTOR, body, k=np.float32(-1))
    report = luci.verify(model, None if is_alone else model, samples=samples)
    assert report.verdict == "inconclusive"
    assert reason in report.summary


def test_random_operators_with_no_effect_do_not_matter():
    body = "r = RandomNormalLike(x)  z = Mul(r, k)  y = Add(x, z)"
    assert luci.verify(graph(VECTOR, body, k=np.float32(0))).verdict == "pass"


def test_nan_matches_only_in_the_same_places():
    source = graph(VECTOR, "y = Sqrt(x)")
    inputs = [[np.linspace(-1, at, 32, dtype=np.float32).reshape(2, 16)] for at in (1, 2)]
    assert luci.verify(source, source, inputs).verdict == "pass"
    report = luci.verify(source, graph(VECTOR, "a = Abs(x)  y = Sqrt(a)"), inputs)
    assert report.verdict == "fail"
    assert json.loads(report.to_json())["outputs"][0]["max_abs_error"] is None


def test_large_integers_must_match_exactly():
    def model(offset):
        return graph("(int64[4] x) => (int64[4] y)", "y = Add(x, k)", k=np.int64(2**60 + offset))

    assert luci.verify(model(0), model(0)).verdict == "pass"
    assert luci.verify(model(0), model(1), atol=10).verdict == "fail"


def choosing(tail, factors):
    signature = "(float[3,2] x) => (int64[3] y)"
    return graph(signature, f"s = Mul(x, k)  {tail}", k=np.float32(factors), half=np.float32([0.5]))


TIED = [[np.float32([[1, 1], [2, 3], [5, 4]]) * scale] for scale in (1, -1)]


@pytest.mark.parametrize("is_near", [True, False])
def test_an_argmax_may_flip_only_between_scores_within_the_tolerance(is_near):
    tail = "y = ArgMax<axis=1, keepdims=0>(s)"
    converted = choosing(tail, [1, 1 + 2**-23 if is_near else 1.01])
    report = luci.verify(choosing(tail, [1, 1]), converted, TIED)
    assert report.verdict == ("pass" if is_near else "fail")
    assert any("flips" in warning for warning in report.warnings) == is_near


def test_another_tie_rule_is_no_flip():
    source = choosing("y = ArgMax<axis=1, keepdims=0>(s)", [1, 1])
    converted = choosing("y = ArgMax<axis=1, keepdims=0, select_last_index=1>(s)", [1, 1])
    report = luci.verify(source, converted, TIED)
    assert "select_last_index" in report.findings[0].cause


@pytest.mark.parametrize(("factor", "verdict"), [(1 + 2**-23, "pass"), (1.01, "fail")])
def test_a_threshold_may_flip_too(factor, verdict):
    def model(k):
        body = "s = Mul(x, k)  y = Greater(s, one)"
        return graph("(float[3,2] x) => (bool[3,2] y)", body, k=np.float32(k), one=np.float32(1))

    assert luci.verify(model(1), model(factor), TIED).verdict == verdict


def test_a_source_that_we_cannot_run_gets_a_fixed_tolerance():
    source = graph(
        "(float[4,4] x) => (float[4,4] y)",
        "i = com.microsoft.Inverse(w)  y = MatMul(x, i)",
        w=np.eye(4, dtype=np.float32) / 2,
    )
    assert luci.load(source).unsupported

    def converted(factor):
        return graph("(float[4,4] x) => (float[4,4] y)", "y = Mul(x, k)", k=np.float32(factor))

    report = luci.verify(source, converted(2))
    assert (report.verdict, report.outputs[0].tolerance.basis) == ("pass", "fixed")
    assert luci.verify(source, converted(2.01)).findings[0].suspects[0].index == 0


def test_sequences_are_compared():
    def model(operator):
        body = f"a = {operator}(x)  y = SplitToSequence(a)"
        return graph("(float[2,3] x) => (seq(float[1,3]) y)", body)

    assert luci.verify(model("Relu")).verdict == "pass"
    assert luci.verify(model("Relu"), model("Abs")).verdict == "fail"


def test_float16_models_get_a_float16_tolerance():
    def model(factor):
        body = "m = MatMul(x, w)  y = Mul(m, k)"
        w = np.linspace(-1, 1, 256).reshape(16, 16).astype(np.float16)
        return graph("(float16[2,16] x) => (float16[2,16] y)", body, w=w, k=np.float16(factor))

    assert luci.verify(model(0.7)).verdict == "pass"
    assert luci.verify(model(0.7), model(0.75)).verdict == "fail"


def test_the_report_does_not_depend_on_how_the_work_is_split():
    reports = [luci.verify(SOURCE, FAULTY, samples=5, jobs=jobs).to_dict() for jobs in (1, 2)]
    assert reports[0] == reports[1]


def test_assert_equivalent_fails_with_the_report():
    assert assert_equivalent(SOURCE, CONVERTED, samples=2).verdict == "pass"
    with pytest.raises(AssertionError, match="First fault: operator 2 PAD"):
        assert_equivalent(SOURCE, FAULTY)
    with pytest.raises(AssertionError, match="INCONCLUSIVE"):
        assert_equivalent(graph(VECTOR, "y = Sub(x, x)"))


def test_small_columns_beside_large_ones_have_their_own_tolerance():
    def model(factor):
        w = weights("w", (16, 16)) * np.float32([2000] * 8 + [0.01] * 7 + [0.01 * factor])
        return graph("(float[8,16] x) => (float[8,16] y)", "y = MatMul(x, w)", w=w)

    assert luci.verify(model(1), model(1)).verdict == "pass"
    assert luci.verify(model(1), model(1.02)).verdict == "fail"


@pytest.mark.parametrize(
    ("shape", "body"),
    [
        ("[1,64,1]", "y = DFT(x)"),
        ("[1,2,32,32]", "y = GlobalAveragePool(x)"),
        ("[512]", 'y = Einsum<equation="i,i->">(x, x)'),
        ("[1,16]", "m = Mul(x, k)  s = LogSoftmax(m)  y = ReduceMax(s)"),
        ("[4,16]", "m = Mul(x, k)  s = Softmax(m)  y = Gather<axis=1>(s, one)"),
    ],
)
def test_a_model_never_fails_against_its_runtime_by_rounding(shape, body):
    model = graph(f"(float{shape} x) => (y)", body, k=np.float32(30), one=np.int64(1))
    assert luci.verify(model, samples=24).verdict == "pass"


@pytest.mark.parametrize(
    ("scores", "verdict"),
    [
        ("a = Transpose(x)  p = Softmax<axis=0>(a)  s = Transpose(p)", "pass"),
        ("s = Mul(x, k)", "pass"),
        ("s = Add(x, bias)", "fail"),
    ],
)
def test_scores_before_an_argmax_may_differ_only_in_ways_that_keep_their_order(scores, verdict):
    def model(body):
        body += "  y = ArgMax<axis=1, keepdims=0>(s)"
        bias = np.float32([1e-3, 0, 0, 0])
        return graph("(float[3,4] x) => (int64[3] y)", body, k=np.float32(3), bias=bias)

    assert luci.verify(model("s = Softmax<axis=1>(x)"), model(scores)).verdict == verdict


def test_a_given_tolerance_is_for_the_output_alone():
    report = luci.verify(saturated(1), saturated(1.05), atol=np.float64(1e-3), quick=True)
    assert report.verdict == "pass"
    assert any("before Softmax' differs" in warning for warning in report.warnings)


def test_one_uniform_sample_does_not_vouch_for_other_weights():
    zeros = [[np.zeros((2, 16), np.float32)]]
    assert luci.verify(scaled(1), scaled(1), zeros).verdict == "pass"
    assert luci.verify(scaled(1), scaled(2), zeros).verdict == "inconclusive"


def test_a_branch_that_no_sample_takes_is_reported():
    branches = """then_branch = t () => (float[2,16] a) { a = Neg(x) },
        else_branch = e () => (float[2,16] b) { b = Abs(x) }"""
    model = graph(VECTOR, f"y = If<{branches}>(flag)", flag=np.bool_(False))
    assert "then_branch" in luci.verify(model).warnings[0]
