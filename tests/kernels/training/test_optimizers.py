import numpy as np
import pytest
from onnx.reference import ReferenceEvaluator

import luci_interp as luci
from luci_interp import CheckError
from tests.support.kernels import assert_agrees, random_array
from tests.support.onnx_models import onnx_operator

TRAINING = {"domain": "ai.onnx.preview.training", "opset": 1}


@pytest.mark.parametrize("step", [0, 3])
@pytest.mark.parametrize(
    ("operator", "histories", "attributes"),
    [
        ("Adagrad", 1, {"decay_factor": 0.2, "epsilon": 0.01}),
        ("Adam", 2, {"alpha": 0.8, "beta": 0.7, "epsilon": 0.01, "norm_coefficient_post": 0.1}),
        ("Momentum", 1, {"alpha": 0.8, "beta": 0.7, "mode": "standard"}),
        ("Momentum", 1, {"alpha": 0.8, "beta": 0.7, "mode": "nesterov"}),
    ],
)
def test_two_tensors_match_the_reference(rng, operator, histories, attributes, step):
    tensors = [np.abs(random_array(rng, shape)) for shape in [(2, 3), (4,)] * (histories + 2)]
    options = {**TRAINING, **attributes, "norm_coefficient": 0.05, "outputs": 2 * histories + 2}
    proto, feed = onnx_operator(operator, np.float32(0.1), step, *tensors, **options)
    named = {port.name: x for port, x in zip(proto.graph.input, feed)}
    expected = [y.astype(np.float32) for y in ReferenceEvaluator(proto).run(None, named)]
    assert_agrees(luci.Interpreter(luci.load(proto)).run(feed), expected)


@pytest.mark.parametrize(
    ("sizes", "message"),
    [((2, 2), "needs 3 inputs and 2 outputs"), ((2, 3, 2), "do not broadcast")],
)
def test_bad_operands_are_refused(sizes, message):
    tensors = [np.zeros(size, np.float32) for size in sizes]
    proto, feed = onnx_operator("Adagrad", np.float32(0.1), 0, *tensors, outputs=2, **TRAINING)
    with pytest.raises(CheckError, match=message):
        luci.Interpreter(luci.load(proto)).run(feed)
