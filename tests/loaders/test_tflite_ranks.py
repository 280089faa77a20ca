"""A tensor with no shape is a scalar, or of unknown rank: `has_rank` tells, where it is written."""

import numpy as np
import pytest

import luci_interp as luci
from luci_interp.loaders.circle.builder import CircleBuilder
from tests.loaders.models import WEIGHTS
from tests.support.circle_models import assert_matches_litert, result
from tests.support.onnx_text import parse


def negated_sum(shape, result_shape, weights=WEIGHTS, is_marked=True, format="tflite"):
    builder = CircleBuilder()
    x, total, y = (builder.tensor(result("f4", s)) for s in (shape, result_shape, result_shape))
    other = x if weights is None else builder.tensor(result("f4", weights.shape), weights)
    builder.operator("ADD", [x, other], [total])
    builder.operator("NEG", [total], [y])
    for tensor in builder.graph.tensors:
        tensor.hasRank &= is_marked
    builder.finish_graph([x], [y])
    return builder.to_bytes(format)


@pytest.mark.parametrize("weights", [WEIGHTS, None], ids=["a ranked constant", "no rank at all"])
@pytest.mark.parametrize("shape", [(), (3,), (2, 1, 3)])
def test_an_unranked_input_takes_any_shape(rng, weights, shape):
    content, x = negated_sum(None, None, weights), rng.normal(size=shape).astype("f4")
    assert_matches_litert(content, [x])
    interpreter = luci.Interpreter(luci.load(content))
    interpreter.run([x])
    assert (str(interpreter.model.inputs[0].type), interpreter.warnings) == ("float32[...]", [])


@pytest.mark.parametrize(
    "content",
    [
        negated_sum((), (), None),
        negated_sum((), (3,), is_marked=False),
        negated_sum((), (), None, is_marked=False, format="circle"),
    ],
    ids=["marked", "by an older writer", "by ONE"],
)
def test_a_scalar_stays_one(content):
    with pytest.raises(luci.InputError, match=r"must be float32\[\]"):
        luci.Interpreter(luci.load(content)).run([np.ones(3, "f4")])


@pytest.mark.parametrize(("operator", "verdict"), [("Neg", "pass"), ("Abs", "fail")])
def test_an_unranked_conversion_is_verified(operator, verdict):
    source = parse(f"g (float[4,5] x) => (float[4,5] y) {{ t = Add(x, x)  y = {operator}(t) }}")
    assert luci.verify(source, negated_sum(None, None, None)).verdict == verdict


def test_an_unranked_input_gets_the_layout_that_its_graph_shows():
    builder = CircleBuilder()
    x, y = (builder.tensor(result("f4", None)) for _ in range(2))
    sizes = dict.fromkeys(("strideW", "strideH", "filterWidth", "filterHeight"), 2)
    builder.operator("MAX_POOL_2D", [x], [y], ("Pool2DOptions", sizes))
    builder.finish_graph([x], [y])
    pooling = "y = MaxPool<kernel_shape=[2,2], strides=[2,2]>(x)"
    source = parse(f"g (float[1,3,4,10] x) => (float[1,3,2,5] y) {{ {pooling} }}")
    assert luci.verify(source, builder.to_bytes("tflite")).verdict == "pass"


def test_an_onnx_input_may_be_unranked_too():
    models = [
        parse(f"g ({kind} x) => ({kind} y) {{ y = Neg(x) }}") for kind in ("float[4,5]", "float[]")
    ]
    assert luci.verify(*models, quick=True).verdict == "pass"
