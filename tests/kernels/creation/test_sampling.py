import numpy as np
import pytest

import luci_interp as luci
from tests.support.circle_models import circle_operator, constant, result
from tests.support.onnx_models import onnx_operator

COUNT = 20_000
LIKE = np.full(COUNT, 0.25, np.float32)
LOGITS = np.float32([[np.log(3), -np.inf, 0]])
SHAPE = constant(np.int32([COUNT]))


def start(model, **options):
    return luci.Interpreter(luci.load(model), **options)


@pytest.mark.parametrize(
    ("case", "dtype", "mean", "variance"),
    [
        (onnx_operator("RandomNormal", shape=[COUNT], mean=1.0, scale=2.0), np.float32, 1, 4),
        (onnx_operator("RandomNormalLike", LIKE, dtype=11), np.float64, 0, 1),
        (onnx_operator("RandomUniform", shape=[COUNT], low=-1.0, high=5.0), np.float32, 2, 3),
        (onnx_operator("RandomUniformLike", LIKE.astype(np.float16)), np.float16, 0.5, 1 / 12),
        (onnx_operator("Bernoulli", LIKE, dtype=9), bool, 0.25, 3 / 16),
        (onnx_operator("Multinomial", LOGITS, sample_size=COUNT), np.int32, 0.5, 0.75),
        (circle_operator("RANDOM_STANDARD_NORMAL", [SHAPE], [result("f4")]), np.float32, 0, 1),
        (circle_operator("RANDOM_UNIFORM", [SHAPE], [result("f4")]), np.float32, 0.5, 1 / 12),
        (
            circle_operator("MULTINOMIAL", [LOGITS, np.int32(COUNT)], [result("i8")]),
            "i8",
            0.5,
            0.75,
        ),
    ],
)
def test_draws_have_their_distribution(case, dtype, mean, variance):
    interpreter = start(case[0])
    (y,) = interpreter.run(case[1])
    assert interpreter.model.nodes[0].kernel.is_random
    assert (y.dtype, y.size) == (dtype, COUNT)
    assert y.mean(dtype=float) == pytest.approx(mean, abs=4 * np.sqrt(variance / COUNT))
    assert y.var(dtype=float) == pytest.approx(variance, rel=0.05)


def test_rounding_never_reaches_the_upper_end():
    proto, feed = onnx_operator("RandomUniformLike", LIKE.astype(np.float16))
    assert start(proto).run(feed)[0].max() < 1


@pytest.mark.parametrize("own_seed", [None, 5.0])
def test_a_stream_goes_on_until_reset_and_the_nodes_seed_wins(own_seed):
    proto, _ = onnx_operator("RandomNormal", shape=[1], seed=own_seed)
    interpreter = start(proto, seed=1)
    first = interpreter.run([])
    assert interpreter.run([]) != first
    interpreter.reset_state()
    assert interpreter.run([]) == first
    assert (start(proto, seed=2).run([]) == first) == (own_seed is not None)


@pytest.mark.parametrize(
    ("case", "message"),
    [
        (onnx_operator("RandomNormalLike", np.int32([1])), "a result of type int32"),
        (onnx_operator("RandomUniform", shape=[-1]), "negative size"),
        (onnx_operator("Multinomial", LOGITS[:, 1:2]), "no finite"),
        (onnx_operator("Multinomial", LOGITS, sample_size=-1), "cannot draw -1"),
    ],
)
def test_bad_operands_are_refused(case, message):
    with pytest.raises(luci.CheckError, match=message):
        start(case[0]).run(case[1])
