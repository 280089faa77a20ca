import numpy as np

import luci_interp as luci
from tests.support.pairs import FAULTY, SOURCE, graph
from tests.support.small_networks import Network

SIGNATURE = "(float[4,8] x) => (float[4,8] y)"


def names(steps):
    return {step.tensor: step.tensor_name for step in steps}


def roles(steps):
    return {step.operator: step.role for step in steps}


def joined(found):
    ours, theirs = names(found.subject), names(found.reference)
    return {ours[a]: theirs[b] for a, b in found.agreeing.items()}


def test_a_wrong_padding_lies_between_the_tensors_that_agree_and_the_first_that_differs():
    report = luci.verify(SOURCE, FAULTY)
    found = report.findings[0].neighbourhood
    assert roles(found.subject)["2 PAD"] == "first-suspect"
    assert roles(found.reference)["2 Conv"] == "counterpart"
    assert names(found.reference)[found.counterpart] == "conv2d_1"
    assert "relu" in joined(found).values()
    assert "neighbourhood" not in report.to_dict()["findings"][0]


def test_the_source_shows_the_operand_that_the_conversion_dropped():
    first = "a = MatMul(x, w)  b = Sin(a)  c = MatMul(b, v)"
    source = graph(SIGNATURE, f"{first}  d = Add(c, a)  y = Tanh(d)", w=(8, 8), v=(8, 8))
    converted = graph(SIGNATURE, f"{first}  e = Add(c, b)  y = Tanh(e)", w=(8, 8), v=(8, 8))
    found = luci.verify(source, converted).findings[0].neighbourhood
    for steps, result, operands in ((found.reference, "d", "ca"), (found.subject, "e", "cb")):
        (step,) = (each for each in steps if each.tensor_name == result)
        assert [names(steps)[tensor] for tensor in step.reads] == list(operands)
    assert names(found.subject)[found.differing] == "e"
    assert joined(found).items() >= {"b": "b", "c": "c"}.items()
    assert "y" not in joined(found)


def test_a_long_stretch_is_cut_short():
    def model(operator):
        steps = " ".join(f"t{at + 1} = {operator}(t{at})" for at in range(24))
        return graph(SIGNATURE, f"t0 = Neg(x)  {steps}  y = Neg(t24)")

    found = luci.verify(model("Sin"), model("Atan")).findings[0].neighbourhood
    assert max(len(found.reference), len(found.subject)) < 20


def test_a_wrong_range_is_marked_at_its_tensor():
    network = Network(["dense", "dense", "dense"])
    grids = network.calibrate(0)
    grids[2] = grids[2][0] * np.float32(500), grids[2][1]
    report = luci.verify(network.onnx(), network.flatbuffer("tflite", grids))
    found = report.findings[0].neighbourhood
    (step,) = (each for each in found.subject if each.tensor == found.differing)
    assert (step.operator, step.role) == ("2 FULLY_CONNECTED", "first-suspect")


def test_one_model_stands_beside_itself(tmp_path):
    x = np.linspace(-1, 1, 32, dtype=np.float32).reshape(4, 8)
    np.savez(tmp_path / "dump.npz", x=x, a=-x, b=np.cos(x), y=-np.cos(x))
    model = graph(SIGNATURE, "a = Neg(x)  b = Sin(a)  y = Neg(b)")
    found = luci.verify(model, expected=tmp_path / "dump.npz").findings[0].neighbourhood
    assert joined(found) == {"x": "x", "a": "a"}
    assert names(found.subject)[found.differing] == names(found.reference)[found.counterpart] == "b"
