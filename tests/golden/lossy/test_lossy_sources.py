"""Pairs in which the source rounds too, or in which the output is left in codes."""

import copy

import numpy as np
import pytest

import luci_interp as luci
from tests.support.pairs import Editable, first_suspect, graph
from tests.support.small_networks import Network

LAYERS = ["dense relu", "dense relu6", "dense", "residual", "dense relu", "dense"]
FORMS = ["QDQ", "QOperator", "codes", "tflite", "circle"]


def stored(network, form, grids, per_channel=False):
    if form in ("tflite", "circle"):
        return network.flatbuffer(form, grids, per_channel)
    return network.onnx(form, grids, per_channel)


def calibrations(network):
    return network.calibrate(1, count=2), network.calibrate(2, count=16, gain=1.2)


@pytest.mark.parametrize("per_channel", [(False, False), (False, True), (True, False)])
@pytest.mark.parametrize(
    "forms", [*zip(FORMS, FORMS), ("QDQ", "QOperator"), ("QOperator", "tflite"), ("circle", "QDQ")]
)
def test_two_calibrations_of_one_network_pass_unless_one_is_wrong(forms, per_channel):
    network = Network(LAYERS)
    first, second = calibrations(network)
    source = stored(network, forms[0], first, per_channel[0])

    def verdict(network, grids):
        return luci.verify(source, stored(network, forms[1], grids, per_channel[1])).verdict

    assert verdict(network, second) == "pass"
    scaled, shifted = copy.deepcopy(network), copy.deepcopy(network)
    scaled.weights[2] *= np.float32(1.05)
    shifted.biases[2] += np.float32(0.3)
    assert (verdict(scaled, second), verdict(shifted, second)) == ("fail", "fail")
    for factor, zero_point in ((300, second[3][1]), (1, np.uint8(0))):
        wrong = [*second[:3], (second[3][0] * np.float32(factor), zero_point), *second[4:]]
        assert verdict(network, wrong) == "fail"


@pytest.mark.parametrize("form", ["QDQ", "QOperator"])
def test_a_range_must_still_do_the_work_of_a_folded_rectifier(form):
    network = Network(LAYERS)
    first, second = calibrations(network)
    second[1] = (2 * second[1][0], np.uint8(128))
    assert luci.verify(*(network.onnx(form, each) for each in (first, second))).verdict == "fail"


def test_one_changed_scale_is_no_other_calibration():
    network = Network(LAYERS)
    source = network.flatbuffer("tflite", network.calibrate(1))
    model = Editable(source)
    model.result(3).quantization.scale *= 1.1
    report = luci.verify(source, model.to_bytes())
    assert (report.mode, first_suspect(report)) == ("exact", 3)


@pytest.mark.parametrize("forms", [("QDQ", "QDQ"), ("QDQ", "QOperator"), ("QDQ", "tflite")])
def test_a_range_that_the_source_has_too_is_not_blamed(forms):
    network = Network(LAYERS)
    grids = network.calibrate(1)
    grids[1] = (grids[1][0] / np.float32(50), grids[1][1])
    source = stored(network, forms[0], grids)
    assert luci.verify(network.onnx(), source).verdict == "fail"
    assert luci.verify(source, stored(network, forms[1], grids)).verdict == "pass"
    network.weights[5] = network.weights[5][::-1]
    (finding,) = luci.verify(source, stored(network, forms[1], grids)).findings
    assert finding.suspects[0].index > 4


def test_the_sources_range_is_no_excuse_in_another_place():
    network = Network(["dense", "softmax", "dense"])
    grids = network.calibrate(1)
    wrong = [grids[0], grids[2], *grids[2:]]
    assert luci.verify(network.onnx("QDQ", grids), network.onnx("QDQ", wrong)).verdict == "fail"


@pytest.mark.parametrize("form", ["QDQ", "QOperator", "tflite"])
def test_inputs_are_drawn_for_the_sources_range_and_not_for_a_wrong_one(form):
    network = Network(LAYERS)
    grids = network.calibrate(1)
    wrong = [(grids[0][0] * np.float32(300), grids[0][1]), *grids[1:]]
    assert first_suspect(luci.verify(*(stored(network, form, g) for g in (grids, wrong)))) == 0


def test_an_overflow_that_the_source_lacks_is_not_inherited():
    def model(first, last):
        body = f"""q = QuantizeLinear(x, s, z)  d = DequantizeLinear(q, s, z)  h = {first}(d)
            a = Mul(h, h)  b = Mul(a, a)  c = Mul(b, b)  t = Min(c, a)  y = {last}(t)"""
        return graph("(float[4,8] x) => (float[4,8] y)", body, s=np.float32(0.1), z=np.int8(0))

    halved = model("Cast<to=10>", "Cast<to=1>")
    assert luci.verify(halved, halved).verdict == "pass"
    assert "overflows" in str(luci.verify(model("Identity", "Identity"), halved))


FLOAT8 = np.dtype("float8_e4m3fn").type
ENDINGS = {
    "float": ("float", "y = Identity(m)"),
    "codes": ("uint8", "y = QuantizeLinear(m, s, z)"),
    "moved codes": ("uint8", "q = QuantizeLinear(m, s, z)  t = Transpose(q)  y = Transpose(t)"),
    "float8": ("float8e4m3fn", "y = Cast<to=17>(m)"),
    "through float8": ("float", "c = Cast<to=19>(m)  y = Cast<to=1>(c)"),
    "cast codes": ("float", "d = Div(m, s)  c = Cast<to=17>(d)  y = DequantizeLinear(c, r)"),
    "float8 codes": ("float8e4m3fn", "y = QuantizeLinear(m, s, f)"),
    "through float8 codes": ("float", "q = QuantizeLinear(m, s, f)  y = DequantizeLinear(q, r, f)"),
}


def ending(name, is_folded=False, gain=1.3, scale=0.04, zero_point=128, read=None):
    """Folding the factor into the weights moves some values across a tie."""
    w = np.random.default_rng(0).standard_normal((32, 32), np.float32) / 6
    kind, last = ENDINGS[name]
    first = "m = MatMul(x, w)" if is_folded else "p = MatMul(x, w)  m = Mul(p, k)"
    return graph(
        f"(float[2048,32] x) => ({kind}[2048,32] y)",
        f"{first}  {last}",
        w=w * np.float32(gain if is_folded else 1),
        k=np.float32(gain),
        s=np.float32(scale),
        r=np.float32(read or scale),
        z=np.uint8(zero_point),
        f=FLOAT8(0),
    )


@pytest.mark.parametrize("does_the_same", [False, True])
@pytest.mark.parametrize("name", list(ENDINGS)[1:])
def test_a_model_may_end_in_codes_or_float8(name, does_the_same):
    source = ending(name if does_the_same else "float")
    report = luci.verify(source, ending(name, True))
    assert report.verdict == "pass"
    assert report.outputs[0].sqnr_db > 20
    assert first_suspect(luci.verify(source, ending(name, True, gain=1.31))) == 0


@pytest.mark.parametrize("name", ["codes", "float8 codes", "through float8 codes"])
def test_a_last_range_that_clips_fails_unless_it_is_the_sources(name):
    narrow = ending(name, True, scale=1e-4)
    assert first_suspect(luci.verify(ending("float"), narrow)) == 1
    assert luci.verify(ending(name, scale=1e-4), narrow).verdict == "pass"


@pytest.mark.parametrize("change", [{"scale": 0.041}, {"zero_point": 127}])
@pytest.mark.parametrize("name", ["codes", "moved codes"])
def test_bare_codes_must_keep_the_sources_scale(name, change):
    assert first_suspect(luci.verify(ending(name), ending(name, True, **change))) == 1


def test_float8_codes_must_be_read_on_their_own_scale():
    converted = ending("through float8 codes", True, read=0.05)
    assert first_suspect(luci.verify(ending("float"), converted)) == 2


def test_values_beyond_float8_fail():
    assert luci.verify(ending("float", gain=1e4), ending("float8", True, 1e4)).verdict == "fail"
