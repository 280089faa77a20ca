import numpy as np
import pytest

import luci_interp as luci
from luci_interp import CheckError, UnsupportedError
from tests.support.kernels import assert_agrees, random_array
from tests.support.onnx_models import assert_matches_onnxruntime, onnx_operator
from tests.support.oracles import in_onnxruntime

EXPERTS, HIDDEN, INNER = 4, 32, 64
NAMES = {
    "MoE": "x scores w1 b1 w2 b2 w3 b3",
    "QMoE": "x scores w1 s1 b1 w2 s2 b2 w3 s3 b3 z1 z2 z3 shares",
}
SWIGLU = {"activation_type": "swiglu", "swiglu_fusion": 1}
CLAMPED = SWIGLU | {"swiglu_limit": 1.0, "activation_alpha": 1.7, "activation_beta": 1.0}
ACTIVATIONS = [{"activation_type": name} for name in ("relu", "gelu", "silu", "identity")]


def operands(rng, fusion=2):
    shapes = {"x": (2, 3, HIDDEN), "scores": (6, EXPERTS)}
    shapes |= {"w1": (EXPERTS, fusion * INNER, HIDDEN), "b1": (EXPERTS, fusion * INNER)}
    shapes |= {"w2": (EXPERTS, HIDDEN, INNER), "b2": (EXPERTS, HIDDEN)}
    given = {name: random_array(rng, shape) / 2 for name, shape in shapes.items()}
    given["scores"][0] = 1
    return given


def quantized(rng, bits=(4, 4), block=0, has_zero_points=False):
    given = operands(rng)
    for layer, width in zip("12", bits):
        _, units, depth = given[f"w{layer}"].shape
        given[f"w{layer}"] = random_array(rng, (EXPERTS, units, depth * width // 8), np.uint8)
        shape = (EXPERTS, units, depth // block) if block else (EXPERTS, units)
        given[f"s{layer}"] = np.float32(rng.uniform(0.5, 1, shape) / 2**width)
        if has_zero_points:
            packed = (*shape[:-1], -(-shape[-1] * width // 8))
            given[f"z{layer}"] = random_array(rng, packed, np.uint8)
    return given


def mixture(given, operator="MoE", **attributes):
    inputs = [given.get(name) for name in NAMES[operator].split()]
    attributes = {"k": 2} | attributes
    return onnx_operator(operator, *inputs, domain="com.microsoft", opset=1, **attributes)


def run(proto, feed):
    return luci.Interpreter(luci.load(proto)).run(feed)


def onnxruntime(proto, feed):
    return in_onnxruntime(luci.load(proto)).run(feed)


@pytest.mark.parametrize("attributes", [*ACTIVATIONS, SWIGLU, CLAMPED], ids=str)
@pytest.mark.parametrize("normalize", [0, 1])
def test_float_experts_match_onnxruntime(rng, attributes, normalize):
    given = operands(rng, 1 + ("swiglu_fusion" in attributes))
    assert_matches_onnxruntime(*mixture(given, normalize_routing_weights=normalize, **attributes))


def test_flat_tokens_and_older_weights_without_a_bias_match_onnxruntime(rng):
    given = operands(rng, 1) | {"b1": None, "b2": None}
    given["x"] = given["x"].reshape(6, HIDDEN)
    given |= {name: given[name].swapaxes(1, 2) for name in ("w1", "w2")}
    assert_matches_onnxruntime(*mixture(given, k=3))


def apart(given):
    """The gates in the first layer, and what they multiply in the third."""
    halves = {
        f"{kind}{layer}": given[f"{kind}1"][:, at::2]
        for kind in "wb"
        for at, layer in enumerate("13")
    }
    return given | halves


def test_the_layouts_of_gates_that_onnxruntime_lacks_match_its_interleaved_one(rng):
    given = operands(rng)
    separate = apart(given)
    halves = {f"{k}1": np.concatenate([separate[f"{k}1"], separate[f"{k}3"]], 1) for k in "wb"}
    expected = onnxruntime(*mixture(given, **CLAMPED))
    assert_agrees(run(*mixture(separate, **CLAMPED | {"swiglu_fusion": 0})), expected)
    assert_agrees(run(*mixture(given | halves, **CLAMPED | {"swiglu_fusion": 2})), expected)
    expected = onnxruntime(*mixture(given, **SWIGLU))
    assert_agrees(run(*mixture(separate, activation_type="silu")), expected)


@pytest.mark.parametrize(
    ("attributes", "formula"),
    [
        ({"activation_type": "relu2"}, lambda g, u: np.maximum(g, 0) ** 2 * u),
        (
            {"activation_type": "geglu", "swiglu_fusion": 1, "swiglu_limit": 0.1},
            lambda g, u: g / 2 * (1 + np.tanh((2 / np.pi) ** 0.5 * (g + 0.044715 * g**3))) * u,
        ),
        (
            CLAMPED | {"swiglu_limit_after_activation": 1},
            lambda g, u: np.minimum(g / (1 + np.exp(-1.7 * g)), 1) * (u.clip(-1, 1) + 1),
        ),
    ],
)
def test_the_activations_of_gpus_follow_the_schema(rng, attributes, formula):
    given = operands(rng) | {"scores": np.tile(np.float32([0, 0, 1, 0]), (6, 1))}
    h = given["x"] @ given["w1"][2].T + given["b1"][2]
    expected = formula(h[..., 0::2], h[..., 1::2]) @ given["w2"][2].T + given["b2"][2]
    given = given if "swiglu_fusion" in attributes else apart(given)
    assert_agrees(run(*mixture(given, k=1, normalize_routing_weights=1, **attributes)), [expected])


@pytest.mark.parametrize(("bits", "block"), [(2, 0), (4, 0), (8, 0), (2, 16), (4, 16), (4, 32)])
@pytest.mark.parametrize("has_zero_points", [False, True])
def test_quantized_experts_match_onnxruntime(rng, bits, block, has_zero_points):
    given = quantized(rng, (bits, bits), block, has_zero_points)
    sizes = {"expert_weight_bits": bits} | ({"block_size": block} if block else {})
    assert_matches_onnxruntime(*mixture(given, "QMoE", **sizes, **CLAMPED))


def test_layers_of_two_widths_match_onnxruntime_on_the_wider(rng):
    given = quantized(rng, (2, 4), 32)
    codes = [(given["w1"] >> shift & 3) + 6 for shift in (0, 2, 4, 6)]
    wider = np.stack([codes[0] | codes[1] << 4, codes[2] | codes[3] << 4], axis=-1)
    attributes = {"operator": "QMoE", "block_size": 32, **SWIGLU}
    assert_agrees(
        run(*mixture(given, fc1_expert_weight_bits=2, fc3_expert_weight_bits=2, **attributes)),
        onnxruntime(
            *mixture(given | {"w1": wider.reshape(EXPERTS, -1, HIDDEN // 2)}, **attributes)
        ),
    )


def test_older_quantized_weights_match_onnxruntime(rng):
    given = quantized(rng)
    given["w1"] = given["w1"].reshape(EXPERTS, HIDDEN, -1)
    given["w2"] = given["w2"].reshape(EXPERTS, INNER, -1)
    assert_matches_onnxruntime(*mixture(given, "QMoE", **SWIGLU))


@pytest.mark.parametrize("normalize", [0, 1])
def test_given_shares_match_onnxruntime(rng, normalize):
    given = quantized(rng) | {"shares": np.float32(rng.random((6, EXPERTS)))}
    model = mixture(given, "QMoE", normalize_routing_weights=normalize, **SWIGLU)
    assert_matches_onnxruntime(*model)


def test_what_a_runtime_does_beyond_the_attributes_is_said(rng):
    proto, feed = mixture(
        quantized(rng, (8, 8), 32), "QMoE", expert_weight_bits=8, block_size=32, **SWIGLU
    )
    interpreter = luci.Interpreter(luci.load(proto))
    assert_agrees(interpreter.run(feed), onnxruntime(proto, feed), floor=0.03)
    normalizes, rounds = interpreter.warnings
    assert "CPU kernel normalizes" in normalizes
    assert "inputs to int8" in rounds


def zeros(*shape, dtype=np.float32):
    return np.zeros(shape, dtype)


@pytest.mark.parametrize(
    ("changes", "attributes", "message"),
    [
        ({"x": zeros(32)}, {}, "the input cannot be"),
        ({"scores": zeros(2, 3, 4)}, {}, "scores must have rank 2"),
        ({"scores": zeros(5, 4)}, {}, r"scores must have shape \[6,4\]"),
        ({}, {"k": 5}, "cannot choose 5 of 4 experts"),
        ({"w2": None}, {}, "the second layer needs weights"),
        ({"w1": None}, {}, "the first layer needs weights"),
        ({"w2": zeros(4, 32, 0)}, {}, "no inner features"),
        ({"w3": zeros(4, 64, 32)}, {}, "interleaved gates takes no third layer"),
        ({}, {"swiglu_fusion": 0}, "separate gates needs a third layer"),
        ({}, {"activation_type": "relu"}, r"weights must have shape \[4,64,32\]"),
        ({"b2": zeros(4, 64)}, {}, "an expert's bias must have shape"),
        ({"b2": zeros(4, 32, dtype=np.float16)}, {}, "must share a type"),
    ],
)
def test_broken_rules_are_refused(rng, changes, attributes, message):
    with pytest.raises(CheckError, match=message):
        run(*mixture(operands(rng) | changes, **SWIGLU | attributes))


@pytest.mark.parametrize(
    ("changes", "attributes", "message"),
    [
        ({}, {"expert_weight_bits": 5}, "2, 4 or 8 bits"),
        ({}, {"block_size": 64}, "rows of 32 codes do not split into blocks of 64"),
        ({}, {"block_size": 16}, "the scales must have shape"),
        ({"w1": zeros(4, 128, 16)}, {}, "packed weights of type float32"),
        ({"w1": zeros(4, 128, 32, dtype=np.uint8)}, {}, "weights must have shape"),
        ({"s2": None}, {}, "quantized weights need scales"),
        ({"z2": zeros(4, 32, dtype=np.uint8)}, {}, "the zero points must have shape"),
        ({"shares": zeros(6, 2)}, {}, "the router's weights must have shape"),
        ({}, {"quant_type": "fp4"}, "quant_type 'fp4' is not supported"),
        ({}, {"expert_weight_bits": 3}, "3 bits are not supported"),
        ({}, {"weights_prepacked": 1}, "prepacked for a GPU are not supported"),
        ({}, {"use_sparse_mixer": 1}, "use_sparse_mixer is not supported"),
        ({}, {"swiglu_fusion": 3}, "swiglu_fusion 3 is not supported"),
    ],
)
def test_broken_rules_of_quantized_experts_are_refused(rng, changes, attributes, message):
    with pytest.raises(
        UnsupportedError if "not supported" in message else CheckError, match=message
    ):
        run(*mixture(quantized(rng) | changes, "QMoE", **SWIGLU | attributes))
