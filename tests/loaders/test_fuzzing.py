from collections import Counter

import numpy as np
import pytest
from onnx import TensorProto, helper

import luci_interp as luci
from luci_interp import AffineQuantization
from tests.loaders.fuzzing.trials import Seed, attempt, run_trials
from tests.loaders.models import WEIGHTS, adding
from tests.support.circle_models import Operand, circle_operator, constant, result
from tests.support.onnx_models import onnx_model, onnx_operator

IMAGE = np.arange(16, dtype=np.float32).reshape(1, 4, 4, 1)


def branching():
    def branch(operator):
        output = helper.make_tensor_value_info(operator, TensorProto.FLOAT, [3])
        return helper.make_graph(
            [helper.make_node(operator, ["x", "w"], [operator])], "b", [], [output]
        )

    node = helper.make_node(
        "If", ["c"], ["y"], then_branch=branch("Add"), else_branch=branch("Mul")
    )
    feed = {"c": np.array(True), "x": WEIGHTS}
    return onnx_model([node], feed, ["y"], {"w": WEIGHTS}), list(feed.values())


def seeds():
    scale = AffineQuantization(0.5, 3)
    pool = {"strideH": 2, "strideW": 2, "filterHeight": 2, "filterWidth": 2}
    models = {
        "if": branching(),
        "gather": onnx_operator("Gather", IMAGE, [1, 3], constant=[1], axis=1),
        "pool": onnx_operator(
            "MaxPool", IMAGE.reshape(1, 1, 4, 4), kernel_shape=[2, 2], pads=[1] * 4
        ),
        "add": (adding(WEIGHTS.astype(np.float16)).to_bytes(), [WEIGHTS]),
        "pad": circle_operator(
            "PAD", [IMAGE, constant(np.ones((4, 2), np.int32))], [result(np.float32)]
        ),
        "quantized pool": circle_operator(
            "AVERAGE_POOL_2D",
            [Operand(IMAGE.astype(np.int8), scale)],
            [result(np.int8, (1, 2, 2, 1), scale)],
            ("Pool2DOptions", pool),
        ),
    }
    return [
        Seed(name, luci.load(model).origin, tuple(feed)) for name, (model, feed) in models.items()
    ]


def test_damaged_models_end_in_a_result_or_a_refusal():
    trials = list(run_trials(seeds(), range(600), timeout=120))
    assert [trial for trial in trials if trial.outcome.kind == "escape"] == []
    tally = Counter(trial.outcome.kind for trial in trials)
    assert min(tally["result"], tally["refusal"]) > 60


@pytest.mark.parametrize("fault", [KeyError, MemoryError])
def test_an_escape_is_noticed(monkeypatch, rng, fault):
    def fail(*arguments):
        raise fault

    monkeypatch.setattr("luci_interp.loaders.circle.reader.read_circle", fail)
    assert attempt(adding(WEIGHTS).to_bytes(), (), rng).kind == "escape"
