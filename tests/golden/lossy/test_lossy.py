import numpy as np
import onnx
import pytest
from onnxruntime import quantization

import luci_interp as luci
from tests.support.cli import cli
from tests.support.pairs import SOURCE, Editable, first_suspect, graph
from tests.support.shared_data import DATA, needs_shared_data

TWINS = [
    (f"nets/{name}_float/model.tflite", f"nets/{name}_int8/model.tflite")
    for name in ("anomaly", "resnet", "resnet_large", "vww")
]
TWINS.append(("pairs/tf_transformer/model.onnx", "pairs/tf_transformer/model_int8.tflite"))


def break_weights(model, at):
    weights = model.constant(at, 1, np.int8)
    weights[...] = np.roll(weights, 1, 0)


def break_weight_scales(model, at):
    model.operand(at, 1).quantization.scale *= 1.25


def break_weight_zero_point(model, at):
    model.operand(at, 1).quantization.zeroPoint += 10


def break_result_scale(model, at):
    model.result(at).quantization.scale *= 8


def break_result_zero_point(model, at):
    model.result(at).quantization.zeroPoint += 100


def collapse_result(model, at):
    model.result(at).quantization.scale *= 500


@needs_shared_data
@pytest.mark.parametrize(("source", "converted"), TWINS)
def test_a_right_quantization_passes_with_no_flags(source, converted):
    report = luci.verify(DATA / source, DATA / converted)
    assert (report.verdict, report.mode) == ("pass", "lossy")
    assert min(layer.cost_rank for layer in report.layers if layer.cost_rank) == 1


@needs_shared_data
@pytest.mark.parametrize(
    "fault",
    [
        break_weights,
        break_weight_scales,
        break_weight_zero_point,
        break_result_scale,
        break_result_zero_point,
        collapse_result,
    ],
)
@pytest.mark.parametrize(("source", "converted"), TWINS)
def test_a_broken_layer_fails_there(source, converted, fault):
    model = Editable(DATA / converted)
    at = model.find("CONV_2D", "FULLY_CONNECTED")[1]
    fault(model, at)
    assert first_suspect(luci.verify(DATA / source, model.to_bytes(), samples=2)) == at


@needs_shared_data
def test_gates_on_the_end_to_end_figures():
    pair = [DATA / name for name in TWINS[1]]
    assert luci.verify(*pair, min_sqnr=3, min_cosine=0.5).verdict == "pass"
    assert "SQNR" in luci.verify(*pair, min_sqnr=60).outputs[0].note
    assert luci.verify(*pair, min_cosine=0.999999).verdict == "fail"


@needs_shared_data
def test_a_quantized_reproducer_fails_until_it_is_mended(tmp_path):
    source, converted = (DATA / name for name in TWINS[1])
    model = Editable(converted)
    break_weights(model, 4)
    luci.verify(source, model.to_bytes(), reproducer=tmp_path / "case")
    assert cli("conformance", tmp_path / "case").status == 1
    piece = Editable(tmp_path / "case/model.tflite")
    weights = piece.constant(piece.find("CONV_2D")[-1], 1, np.int8)
    weights[...] = np.roll(weights, -1, 0)
    (tmp_path / "case/model.tflite").write_bytes(piece.to_bytes())
    assert cli("conformance", tmp_path / "case").status == 0


class Calibration(quantization.CalibrationDataReader):
    def __init__(self):
        images = np.random.default_rng(5).standard_normal((8, 1, 3, 16, 20), np.float32)
        self.feeds = iter({"image": image} for image in images)

    def get_next(self):
        return next(self.feeds, None)


@pytest.fixture(params=["QDQ", "QOperator", "dynamic"])
def quantized(request, tmp_path):
    """The bundled model, through onnxruntime's quantizer."""
    path, unsigned = tmp_path / "quantized.onnx", quantization.QuantType.QUInt8
    source = onnx.load(SOURCE)
    if request.param == "dynamic":
        del source.graph.value_info[:]
        quantization.quantize_dynamic(source, path, weight_type=unsigned)
    else:
        form = quantization.QuantFormat[request.param]
        quantization.quantize_static(
            source, path, Calibration(), form, activation_type=unsigned, weight_type=unsigned
        )
    return onnx.load(path)


def test_quantized_onnx_passes_alone_and_against_its_source(quantized):
    assert luci.verify(quantized).verdict == "pass"
    assert luci.verify(SOURCE, quantized).verdict == "pass"


def test_quantized_onnx_with_mirrored_weights_fails_there(quantized):
    (stored,) = (each for each in quantized.graph.initializer if each.dims == [12, 8, 3, 3])
    mirrored = onnx.numpy_helper.to_array(stored)[..., ::-1]
    stored.CopyFrom(onnx.numpy_helper.from_array(mirrored, stored.name))
    finding = luci.verify(SOURCE, quantized).findings[0]
    assert "Conv" in finding.suspects[0].operator
    assert "mirrored along axis 3" in finding.cause


def test_reading_codes_on_another_scale_fails():
    def model(scale):
        body = "r = Relu(x)  q = QuantizeLinear(r, a)  d = DequantizeLinear(q, b)  y = Neg(d)"
        return graph(
            "(float[4,8] x) => (float[4,8] y)", body, a=np.float32(0.02), b=np.float32(scale)
        )

    source = graph("(float[4,8] x) => (float[4,8] y)", "r = Relu(x)  y = Neg(r)")
    assert luci.verify(source, model(0.02)).verdict == "pass"
    assert first_suspect(luci.verify(source, model(0.024))) == 2


def in_float16(gain, factor=1):
    weights = np.random.default_rng(0).standard_normal((8, 8), np.float32) * np.float32(gain)
    signature = "(float[4,8] x) => (float[4,8] y)"
    source = graph(signature, "m = MatMul(x, w)  y = Tanh(m)", w=weights)
    body = "h = Cast<to=10>(x)  m = MatMul(h, w)  t = Tanh(m)  y = Cast<to=1>(t)"
    return source, graph(signature, body, w=(weights * factor).astype(np.float16))


def test_float16_passes_unless_it_is_wrong_or_overflows():
    assert luci.verify(*in_float16(0.3)).verdict == "pass"
    assert first_suspect(luci.verify(*in_float16(0.3, 1.01))) == 1
    assert first_suspect(luci.verify(*in_float16(2e4))) == 1


SIGNATURE = "(float[4,8] x) => (float[4,8] y)"


def rounded(scale, zero_point, first="m = MatMul(x, w)", last="y = Identity(d)", **constants):
    """A source, and the same with the tensor m rounded."""
    source = graph(SIGNATURE, f"{first}  d = Identity(m)  {last}", w=(8, 8), **constants)
    body = f"{first}  q = QuantizeLinear(m, s, z)  d = DequantizeLinear(q, s, z)  {last}"
    constants |= {"s": np.float32(scale), "z": np.uint8(zero_point)}
    return source, graph(SIGNATURE, body, w=(8, 8), **constants)


def test_heavy_clipping_fails_on_the_users_data_and_is_in_doubt_on_generated_data(rng):
    samples = [[rng.standard_normal((4, 8), np.float32)] for _ in range(6)]
    assert luci.verify(*rounded(0.03, 128), samples).verdict == "pass"
    assert first_suspect(luci.verify(*rounded(0.03, 0), samples)) == 1
    assert luci.verify(*rounded(0.03, 0)).verdict == "inconclusive"


def test_scores_that_drown_beside_a_mask_fail():
    mask = np.float32([0] * 5 + [-1e4] * 3)
    pair = rounded(40, 255, "a = MatMul(x, w)  m = Add(a, mask)", "y = Softmax(d)", mask=mask)
    assert luci.verify(*pair).verdict == "fail"


def test_a_source_may_be_the_rounded_one():
    source, converted = in_float16(0.3)
    report = luci.verify(converted, source)
    assert report.verdict == "pass"
    assert "swapped" in report.warnings[0]
    assert luci.verify(in_float16(0.3, 1.1)[1], source).verdict == "fail"


@needs_shared_data
def test_inputs_that_miss_the_models_range_are_no_fault_of_the_conversion(rng):
    samples = [[rng.random((1, 32, 32, 3), np.float32)] for _ in range(2)]
    report = luci.verify(*(DATA / name for name in TWINS[1]), samples)
    assert report.verdict == "pass"
    assert "does not suit" in report.warnings[0]


@needs_shared_data
def test_one_real_sample_is_enough_to_judge_the_ranges_on():
    report = luci.verify(*(DATA / name for name in TWINS[3]), DATA / "nets/vww_float/inputs.npz")
    assert report.verdict == "pass"
    assert not any("does not suit" in warning for warning in report.warnings)


@pytest.mark.parametrize(("zero_point", "verdict"), [(0, "pass"), (3, "fail")])
def test_weights_may_be_reordered_for_a_flattened_layout(rng, zero_point, verdict):
    signature = "(float[1,4,3,5] x) => (float[1,6] y)"
    weights = rng.uniform(-1, 1, (4, 3, 5, 6)).astype(np.float32)
    source = graph(signature, "f = Flatten(x)  y = MatMul(f, w)", w=weights.reshape(60, 6))
    codes = np.rint(weights.transpose(1, 2, 0, 3).reshape(60, 6) * 120).astype(np.int8)
    body = """t = Transpose<perm=[0,2,3,1]>(x)  f = Flatten(t)
        w = DequantizeLinear(q, s, z)  y = MatMul(f, w)"""
    converted = graph(signature, body, q=codes, s=np.float32(1 / 120), z=np.int8(zero_point))
    assert luci.verify(source, converted).verdict == verdict
