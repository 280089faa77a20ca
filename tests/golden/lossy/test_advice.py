import json

import numpy as np
import pytest
from onnxruntime.quantization import QuantFormat

import luci_interp as luci
from luci_interp.golden.lossy.cost import ranking
from tests.golden.lossy.support import INPUTS, classifier, quantized, sqnr
from tests.support.pairs import CONVERTED, SOURCE, Editable, graph, weights
from tests.support.shared_data import DATA, needs_shared_data

FORMS = {
    "QDQ": {},
    "QOperator": {"quant_format": QuantFormat.QOperator},
    "dynamic": {"calibration": None},
}


def advised(source, converted, **options):
    return luci.verify(source, converted, [[INPUTS]], advise=True, quick=True, **options)


def costliest(report):
    return next(layer for layer in report.layers if layer.cost_rank == 1)


@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
def test_coarse_weights_are_blamed_and_the_advice_does_what_it_says(tmp_path, form):
    source, path = classifier(outlier=200), tmp_path / "q.onnx"
    report = advised(source, quantized(source, path, **form))
    assert (report.verdict, report.findings[0].source_nodes) == ("fail", ["second"])
    assert "MatMul" in report.findings[0].suspects[0].operator
    assert costliest(report).source_nodes == ("second",)
    by_action = {each.action: each for each in report.advice}
    assert by_action["keep_float"].nodes == ["second"] == by_action["per_channel"].nodes[:1]
    assert 'nodes_to_exclude=["second"]' in str(report)
    changes = {"keep_float": {"nodes_to_exclude": ["second"]}, "per_channel": {"per_channel": True}}
    for action, change in changes.items():
        real = sqnr(source, quantized(source, path, **form, **change))
        assert by_action[action].sqnr_db == pytest.approx(real, abs=3)


@pytest.mark.parametrize(("gain", "words"), [(0.25, "too narrow"), (40, "too wide")])
def test_a_calibration_on_other_inputs_is_told_by_how_much_it_is_off(tmp_path, gain, words):
    source, path = classifier(), tmp_path / "q.onnx"
    first = advised(source, quantized(source, path, INPUTS * np.float32(gain))).advice[0]
    assert first.action == "recalibrate"
    assert (
        f"{words} for these inputs, by a factor of {max(gain, 1 / gain):.1f}" in first.description
    )
    assert first.sqnr_db == pytest.approx(sqnr(source, quantized(source, path)), abs=1)


def test_a_gate_sets_how_many_layers_stay_in_float(tmp_path):
    source, path = classifier(outlier=200), tmp_path / "q.onnx"
    one = sqnr(source, quantized(source, path, nodes_to_exclude=["second"]))
    report = advised(source, quantized(source, path), min_sqnr=one + 1)
    (nodes,) = (each.nodes for each in report.advice if each.action == "keep_float")
    assert len(nodes) == 2
    assert sqnr(source, quantized(source, path, nodes_to_exclude=nodes)) > one + 1


def branches(count, loud):
    """A sum of rounded branches. The first is the coarsest, but counts for next to nothing."""
    sums = "  ".join(f"s{at + 1} = Add(s{at}, g{at})" for at in range(count))
    gains = [1e-3 if at == 0 else 30 if at == loud else 1 for at in range(count)]
    constants = {f"k{at}": np.float32(gain) for at, gain in enumerate(gains)}
    constants |= {f"w{at}": (12, 12) for at in range(count)}
    scales = {f"q{at}": np.float32(0.3 if at == 0 else 0.05) for at in range(count)}

    def model(rounding, **more):
        layers = (
            f"[layer{at}] m{at} = MatMul(x, w{at})  {rounding.format(at)}  "
            f"g{at} = Mul(r{at}, k{at})"
            for at in range(count)
        )
        body = f"{'  '.join(layers)}  s0 = Identity(x)  {sums}  y = Identity(s{count})"
        return graph("(float[N,12] x) => (float[N,12] y)", body, **constants, **more)

    pair = "c{0} = QuantizeLinear(m{0}, q{0}, z)  r{0} = DequantizeLinear(c{0}, q{0}, z)"
    return model("r{0} = Identity(m{0})"), model(pair, z=np.int8(0), **scales)


def test_layers_are_ranked_by_their_cost_at_the_output_and_not_by_their_own_error():
    report = luci.verify(*branches(4, loud=2), [[INPUTS]], quick=True)
    ranks = {layer.source_nodes: layer.cost_rank for layer in report.layers if layer.cost_rank}
    assert (ranks["layer2",], ranks["layer0",], len(ranks)) == (1, 4, 4)


def test_with_too_many_layers_to_try_the_costliest_is_still_singled_out(monkeypatch):
    monkeypatch.setattr(ranking, "_WORK", 1)
    report = luci.verify(*branches(45, loud=31), [[INPUTS]], quick=True)
    assert costliest(report).source_nodes == ("layer31",)
    assert costliest(report).cost_sqnr_db == pytest.approx(report.outputs[0].sqnr_db, abs=1)
    assert sum(bool(layer.cost_rank) for layer in report.layers) == 45
    assert "ranked in groups" in str(report)


def test_an_exact_conversion_gets_no_advice_and_is_told_why():
    report = luci.verify(SOURCE, CONVERTED, advise=True, quick=True)
    assert (report.advice, "There is no advice" in str(report)) == ([], True)


@needs_shared_data
@pytest.mark.parametrize(
    ("name", "accuracy", "action", "node"),
    [
        ("good", 0.990, None, None),
        ("dim_calibration", 0.374, "recalibrate", None),
        ("int4", 0.186, "per_channel", "dw2"),
        ("uneven", 0.828, None, "pw1"),
    ],
)
def test_the_digit_classifiers(name, accuracy, action, node):
    folder = DATA / "digits"
    source = folder / ("uneven_float.onnx" if name == "uneven" else "float.onnx")
    labelled = {"inputs": folder / "test.npz", "labels": folder / "labels.npy"}
    report = luci.verify(source, folder / f"{name}.onnx", advise=True, quick=True, **labelled)
    found = json.loads(report.to_json())
    assert found["verdict"] == ("pass" if name == "good" else "fail")
    assert found["accuracy"] == pytest.approx({"source": 0.986, "converted": accuracy}, abs=0.003)
    assert action is None or found["advice"][0]["action"] == action
    if node:
        assert costliest(report).source_nodes == (node,) == tuple(found["advice"][0]["nodes"][:1])
        assert [each.nodes for each in report.advice if each.action == "keep_float"] == [[node]]
    if name == "int4":
        assert "208 of its 216 weights" in report.findings[0].description


@needs_shared_data
@pytest.mark.parametrize("source", ["model.tflite", "model.circle"])
def test_a_tflite_layer_with_one_coarse_scale_is_named_by_its_result(source):
    model = Editable(DATA / "nets/resnet_int8/model.tflite")
    at = model.find("CONV_2D")[2]
    codes, bias = model.constant(at, 1, np.int8), model.constant(at, 2, np.int32)
    scales = model.operand(at, 1).quantization.scale
    factors = 24 * scales.max() / scales
    codes[...] = np.rint(codes / factors[:, None, None, None])
    bias[...] = np.rint(bias / factors)
    for position in (1, 2):
        model.operand(at, position).quantization.scale *= factors
    original = Editable(DATA / "nets/resnet_float" / source)
    name = original.result(original.find("CONV_2D")[2]).name.decode()
    report = luci.verify(original.to_bytes(), model.to_bytes(), advise=True, quick=True)
    assert (costliest(report).index, costliest(report).source_nodes) == (at, (name,))
    assert next(each for each in report.advice if each.action == "keep_float").nodes[0] == name


def test_a_table_of_codes_that_feeds_a_quantized_operator_is_a_layer(tmp_path):
    table = weights("table", (40, 12))
    table[39] = 20 * table.max()
    body = "[look] e = Gather(table, x)  [mix] y = MatMul(e, w)"
    source = graph("(int64[N] x) => (float[N,40] y)", body, table=table, w=(12, 40))
    # No made-up sample may bring in the last token, for which no range was calibrated.
    tokens = np.arange(39)[::-1].copy()
    converted = quantized(source, tmp_path / "q.onnx", tokens, **FORMS["QOperator"])
    assert "QLinearMatMul" in [node.op_type for node in converted.graph.node]
    report = luci.verify(source, converted, [[tokens]], quick=True)
    assert (report.verdict, costliest(report).source_nodes) == ("pass", ("look",))
    assert costliest(report).cost_sqnr_db == pytest.approx(report.outputs[0].sqnr_db, abs=1)


def test_each_operator_on_codes_has_a_cost(tmp_path):
    body = """[mix] a = MatMul(x, w)  [gate] s = Sigmoid(a)  [leak] l = LeakyRelu(a)
        [join] c = Concat<axis=1>(s, l)  r = Reshape(c, shape)
        [pool] p = AveragePool<kernel_shape=[2,2]>(r)  [mean] g = GlobalAveragePool(p)
        [scale] m = Mul(p, g)  [share] y = Softmax(m)"""
    shape = np.int64([-1, 2, 4, 4])
    source = graph("(float[N,12] x) => (float[N,2,3,3] y)", body, w=(12, 16), shape=shape)
    converted = quantized(source, tmp_path / "q.onnx", **FORMS["QOperator"])
    coded = {node.op_type for node in converted.graph.node if node.op_type.startswith("QLinear")}
    report = luci.verify(source, converted, [[INPUTS]], quick=True)
    assert (report.verdict, len(coded)) == ("pass", 8)
    assert {layer.operator for layer in report.layers if layer.cost_rank} == coded
