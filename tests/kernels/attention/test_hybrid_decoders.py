"""onnxruntime's operators around attention in Qwen's vision models and linear decoders."""

import numpy as np
import pytest

import luci_interp as luci
from luci_interp import CheckError, UnsupportedError
from tests.support.kernels import random_array
from tests.support.onnx_models import assert_matches_onnxruntime, onnx_operator

POSITIONS = np.random.default_rng(0).integers(0, 9, (3, 2, 5))
ROTARY = [(2, 5, 48), POSITIONS, (9, 8), (9, 8)]
SECTIONS = {"mrope_section": [4, 3, 1], "num_heads": 3}
HEADS = {"q_num_heads": 2, "kv_num_heads": 4, "outputs": 2}
GATES = [(2, 3, 4), (4,), (4,), (2, 3, 4)]
NORM = [(2, 3, 8), (4,), (2, 3, 8)]
CONV = [(2, 4, 5), (4, 1, 3), (4,), (2, 4, 2)]


def linear(queries, keys, values):
    heads = [(2, 3, queries * 4), (2, 3, keys * 4), (2, 3, values * 6)]
    return [*heads, (2, values, 4, 6), (2, 3, values), (2, 3, values)]


def model(rng, operator, operands, **attributes):
    inputs = [random_array(rng, x) / 2 if isinstance(x, tuple) else x for x in operands]
    return onnx_operator(operator, *inputs, domain="com.microsoft", opset=1, **attributes)


@pytest.mark.parametrize(
    ("operator", "operands", "attributes"),
    [
        ("MRotaryEmbedding", ROTARY, SECTIONS),
        ("MRotaryEmbedding", ROTARY, SECTIONS | {"mrope_layout": 1, "interleaved": 1}),
        ("MRotaryEmbedding", ROTARY, SECTIONS | {"mrope_section": [1, 3, 4], "mrope_layout": 1}),
        ("MRotaryEmbedding", ROTARY, SECTIONS | {"num_heads": 2, "rotary_embedding_dim": 16}),
        ("MRotaryEmbedding", [(2, 3, 5, 16), *ROTARY[1:]], SECTIONS),
        ("LinearAttention", linear(2, 2, 4), HEADS | {"scale": 1.0}),
        ("LinearAttention", linear(2, 4, 4), HEADS),
        ("LinearAttention", linear(4, 2, 4), HEADS | {"q_num_heads": 4}),
        ("LinearAttention", linear(8, 4, 4), HEADS | {"q_num_heads": 8}),
        ("LinearAttention", linear(2, 2, 4)[:3], HEADS | {"update_rule": "linear"}),
        ("LinearAttentionGate", GATES, {"outputs": 2}),
        ("LinearAttentionGate", GATES[:3], {}),
        ("GatedRMSNorm", [np.full(NORM[0], 0.003, np.float32), *NORM[1:]], {}),
        ("GatedRMSNorm", NORM, {"activation": "sigmoid", "epsilon": 0.5}),
        ("GatedAdd", [(2, 3, 4), (2, 3, 4), (2, 3, 1)], {}),
        ("CausalConvWithState", CONV, {"outputs": 2, "activation": "silu", "ndim": 1}),
        ("CausalConvWithState", CONV[:2], {"outputs": 2, "dilation": 2}),
    ],
)
def test_matches_onnxruntime(rng, operator, operands, attributes):
    assert_matches_onnxruntime(*model(rng, operator, operands, **attributes))


@pytest.mark.parametrize(
    ("operator", "operands", "attributes", "message"),
    [
        (
            "MRotaryEmbedding",
            ROTARY,
            SECTIONS | {"mrope_section": [4, 3]},
            "not three sections of 8 pairs",
        ),
        ("MRotaryEmbedding", [ROTARY[0], POSITIONS[0], *ROTARY[2:]], SECTIONS, "positions must"),
        ("MRotaryEmbedding", [ROTARY[0], None, *ROTARY[2:]], SECTIONS, "it needs positions"),
        ("MRotaryEmbedding", ROTARY, SECTIONS | {"mrope_layout": 2}, "layout 2 is not supported"),
        ("LinearAttention", linear(2, 3, 4), HEADS, "4 value heads cannot share"),
        ("LinearAttention", linear(2, 2, 4), HEADS | {"state_window": 2}, "not supported"),
        ("LinearAttentionGate", [(), *GATES[1:]], {}, "needs an axis of heads"),
        ("LinearAttentionGate", [GATES[0], (3,), (4,)], {}, "the bias must have shape"),
        ("LinearAttentionGate", GATES[:3], {"outputs": 2}, "needs a fourth operand"),
        ("LinearAttentionGate", [*GATES[:3], (4,)], {"outputs": 2}, "fourth operand must have"),
        ("GatedRMSNorm", [NORM[0], (3,), NORM[2]], {}, "does not split into runs of 3"),
        ("GatedRMSNorm", [*NORM[:2], (8,)], {}, "the gate must have shape"),
        ("GatedRMSNorm", NORM, {"activation": "tanh"}, "'tanh' is not supported"),
        ("GatedAdd", [(3, 4), (4,), (3, 1)], {}, "the second operand must have shape"),
        ("GatedAdd", [(3, 4), (3, 4), (1, 1)], {}, "the gate must have shape"),
        ("GatedAdd", [(3, 4), (3, 4), (3, 2), (2, 1)], {}, "projected gate is not supported"),
        ("CausalConvWithState", CONV, {"outputs": 2, "ndim": 2}, "ndim 2 is not supported"),
    ],
)
def test_broken_rules_are_refused(rng, operator, operands, attributes, message):
    proto, feed = model(rng, operator, operands, **attributes)
    kind = UnsupportedError if "not supported" in message else CheckError
    with pytest.raises(kind, match=message):
        luci.Interpreter(luci.load(proto)).run(feed)
