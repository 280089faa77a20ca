import numpy as np
import pytest
from onnx.reference import ReferenceEvaluator

import luci_interp as luci
from luci_interp import CheckError, UnsupportedError
from tests.support.circle_models import Operand, circle_operator, result
from tests.support.kernels import assert_agrees, random_array
from tests.support.onnx_models import assert_matches_onnxruntime, onnx_operator
from tests.support.oracles import in_onnxruntime

MICROSOFT = {"domain": "com.microsoft", "opset": 1}
FLOAT = result(np.float32)


def arrays(rng, *shapes):
    return [shape and random_array(rng, shape) for shape in shapes]


def run(model, feed):
    return luci.Interpreter(luci.load(model)).run(feed)


def onnxruntime(proto, feed):
    return in_onnxruntime(luci.load(proto)).run(feed)


def assert_matches_reference(proto, feed):
    """For the versions that onnxruntime lacks."""
    named = {port.name: x for port, x in zip(proto.graph.input, feed)}
    assert_agrees(run(proto, feed), ReferenceEvaluator(proto).run(None, named))


@pytest.mark.parametrize("opset", [23, 24])
@pytest.mark.parametrize("attributes", [{}, {"is_causal": 1}, {"scale": 0.3, "softcap": 1.5}])
@pytest.mark.parametrize("mask", [None, "float", "bool"])
def test_grouped_heads_with_a_cache_match_onnxruntime(rng, opset, attributes, mask):
    q, k, v, bias, *past = arrays(
        rng, (2, 3, 16), (2, 3, 8), (2, 3, 10), (3, 5), (2, 2, 2, 4), (2, 2, 2, 5)
    )
    bias[:, 0] = 1
    masks = {None: None, "float": bias, "bool": bias > 0}
    heads = {"q_num_heads": 4, "kv_num_heads": 2}
    assert_matches_onnxruntime(
        *onnx_operator(
            "Attention", q, k, v, masks[mask], *past, opset=opset, outputs=3, **heads, **attributes
        )
    )


@pytest.mark.parametrize("mode", range(4))
def test_windows_and_key_counts_match_the_reference(rng, mode):
    inputs = [*arrays(rng, (2, 2, 4, 3), (2, 1, 7, 3), (2, 1, 7, 3), (4, 6)), None, None]
    attributes = {"left_window_size": 2, "right_window_size": 1, "qk_matmul_output_mode": mode}
    assert_matches_reference(
        *onnx_operator("Attention", *inputs, np.array([6, 2]), opset=25, outputs=4, **attributes)
    )


def test_a_query_that_sees_no_key_gives_zeros(rng):
    inputs = arrays(rng, *[(1, 1, 2, 3)] * 3)
    (y,) = run(
        *onnx_operator("Attention", *inputs, np.array([[False, False], [True, False]]), opset=23)
    )
    np.testing.assert_array_equal(y[0, 0], [np.zeros(3), inputs[2][0, 0, 0]])


@pytest.mark.parametrize(
    ("opset", "heads", "shapes"),
    [
        (
            27,
            {"q_num_heads": 4},
            [(2, 5, 12), (2, 5, 6), (2, 5, 8), (2, 2, 3, 4), (2, 5, 6), (2, 5, 1)],
        ),
        (
            29,
            {"q_num_heads": 2, "v_num_heads": 4},
            [(2, 5, 6), (2, 5, 6), (2, 5, 8), None, (2, 5, 4), (2, 5, 4)],
        ),
    ],
)
def test_linear_attention_matches_the_reference(rng, opset, heads, shapes):
    outputs = 3 if opset >= 29 else 2
    assert_matches_reference(
        *onnx_operator(
            "LinearAttention",
            *arrays(rng, *shapes),
            opset=opset,
            outputs=outputs,
            kv_num_heads=2,
            **heads,
        )
    )


@pytest.mark.parametrize("interleaved", [0, 1])
@pytest.mark.parametrize(("shape", "rotated"), [((2, 3, 5, 8), 8), ((2, 5, 24), 4)])
@pytest.mark.parametrize("form", ["positions", "tokens", "microsoft"])
def test_rotary_embedding_matches_onnxruntime(rng, form, shape, rotated, interleaved):
    table = (2, 5, rotated // 2) if form == "tokens" else (9, rotated // 2)
    x, cos, sin = arrays(rng, shape, table, table)
    positions = None if form == "tokens" else rng.integers(0, 9, (2, 5))
    inputs = (x, positions, cos, sin) if form == "microsoft" else (x, cos, sin, positions)
    attributes = {"interleaved": interleaved, "rotary_embedding_dim": rotated, "num_heads": 3}
    version = MICROSOFT if form == "microsoft" else {"opset": 23}
    assert_matches_onnxruntime(*onnx_operator("RotaryEmbedding", *inputs, **version, **attributes))


def test_a_first_position_and_an_implied_head_count_match_onnxruntime(rng):
    x, cos, sin = arrays(rng, (2, 5, 24), (9, 4), (9, 4))
    assert_matches_onnxruntime(
        *onnx_operator("RotaryEmbedding", x, np.array([3]), cos, sin, **MICROSOFT)
    )


@pytest.mark.parametrize("mode", [0, 1])
def test_circles_rope_matches_onnxruntime(rng, mode):
    x, cos, sin = arrays(rng, (1, 3, 5, 8), (1, 5, 4), (1, 5, 4))
    expected = onnxruntime(
        *onnx_operator("RotaryEmbedding", x, cos, sin, opset=23, interleaved=mode)
    )
    tables = [(t.repeat(2, axis=-1) if mode else np.tile(t, 2))[None] for t in (sin, cos)]
    content, feed = circle_operator(
        "ROPE", [x, *tables], [FLOAT], ("RoPEOptions", {"mode": mode}), format="circle"
    )
    interpreter = luci.Interpreter(luci.load(content))
    assert_agrees(interpreter.run(feed), expected)
    assert any("first row" in warning for warning in interpreter.warnings)


def decoder(rng, position=0):
    x, *weights = arrays(rng, (1, 1, 8), *[(8, 8)] * 4)
    cache = Operand(np.zeros((1, 3, 2, 4), np.float32), is_variable=True)
    inputs = [
        x,
        *weights,
        *arrays(rng, (1, 1, 4), (1, 1, 4), (1, 3)),
        cache,
        cache,
        np.array([position]),
    ]
    return circle_operator("ATTENTION", inputs, [FLOAT], format="circle")


def test_decoding_token_by_token_matches_onnxruntimes_causal_attention(rng):
    content, (_, *weights, _, _, _, _) = decoder(rng)
    x, cos, sin = arrays(rng, (1, 3, 8), (1, 3, 2), (1, 3, 2))
    q, k, v = (x @ matrix.T for matrix in weights[:3])
    q, k = (
        onnxruntime(*onnx_operator("RotaryEmbedding", a, cos, sin, opset=23, num_heads=2))[0]
        for a in (q, k)
    )
    attributes = {"q_num_heads": 2, "kv_num_heads": 2, "is_causal": 1}
    expected = (
        onnxruntime(*onnx_operator("Attention", q, k, v, opset=23, **attributes))[0] @ weights[3].T
    )
    interpreter = luci.Interpreter(luci.load(content), arithmetic="tflite")
    for at in range(3):
        tables = [np.tile(table[:, [at]], 2) for table in (cos, sin)]
        mask = np.where(np.arange(3) > at, -np.inf, 0).astype(np.float32)[None]
        (y,) = interpreter.run([x[:, [at]], *weights, *tables, mask, np.array([at])])
        assert_agrees(y, expected[:, [at]])


def test_decoding_past_the_cache_is_refused(rng):
    with pytest.raises(CheckError, match="position 3 is outside the cache of 3 rows"):
        run(*decoder(rng, position=3))


def padding_mask(rng, form, total):
    if form in ("keys", "pairs"):
        mask = rng.integers(0, 2, (2, total) if form == "keys" else (2, 3, total), np.int32)
        mask[..., 0] = 1
        return mask
    return form and np.array(
        [total, 2] if form == "ends" else [total, 3, 0, 0 if total == 3 else 1], np.int32
    )


@pytest.mark.parametrize("form", [None, "ends", "bounds", "keys", "pairs"])
@pytest.mark.parametrize("past", [0, 2])
@pytest.mark.parametrize("operator", ["Attention", "QAttention"])
def test_self_attention_matches_onnxruntime(rng, operator, past, form):
    x, weights, bias, cache = arrays(
        rng, (2, 3, 5), (5, 24), (24,), (2, 2, 2, past, 4) if past else None
    )
    mask = padding_mask(rng, form, 3 + past)
    inputs = [x, weights, bias, mask, cache]
    if operator == "QAttention":
        codes = [random_array(rng, x.shape, np.uint8), random_array(rng, (5, 24), np.int8) // 2]
        scales = [np.float32(0.01), rng.uniform(0.01, 0.02, 24 if past else ()).astype(np.float32)]
        inputs = [
            *codes,
            bias,
            *scales,
            mask,
            np.uint8(120),
            np.zeros_like(scales[1], np.int8),
            cache,
        ]
    attributes = {"num_heads": 2, "unidirectional": int(past > 0), "outputs": 2 if past else 1}
    assert_matches_onnxruntime(*onnx_operator(operator, *inputs, **MICROSOFT, **attributes))


def test_unequal_widths_and_a_score_bias_match_onnxruntime(rng):
    x, weights, bias, score_bias = arrays(rng, (2, 3, 5), (5, 22), (22,), (1, 2, 3, 3))
    inputs = [x, weights, bias, padding_mask(rng, "keys", 3), None, score_bias]
    attributes = {"qkv_hidden_sizes": [8, 8, 6], "scale": 0.2, "mask_filter_value": -2.0}
    assert_matches_onnxruntime(
        *onnx_operator("Attention", *inputs, **MICROSOFT, num_heads=2, **attributes)
    )


@pytest.mark.parametrize("form", [None, "ends", "keys", "pairs"])
@pytest.mark.parametrize("is_causal", [0, 1])
def test_multi_head_attention_matches_onnxruntime(rng, form, is_causal):
    inputs = [*arrays(rng, *[(2, 3, 8)] * 3, (24,)), padding_mask(rng, form, 5)]
    inputs += arrays(rng, (2, 1, 3, 5), (2, 2, 2, 4), (2, 2, 2, 4))
    attributes = {"num_heads": 2, "unidirectional": is_causal, "outputs": 3}
    assert_matches_onnxruntime(
        *onnx_operator("MultiHeadAttention", *inputs, **MICROSOFT, **attributes)
    )


@pytest.mark.parametrize(
    "shapes", [[(2, 5, 8), (2, 5, 6), (22,)], [(2, 2, 5, 4), (2, 2, 5, 4), (24,)]]
)
def test_cross_attention_matches_onnxruntime(rng, shapes):
    inputs = arrays(rng, (2, 3, 8), *shapes)
    assert_matches_onnxruntime(
        *onnx_operator("MultiHeadAttention", *inputs, **MICROSOFT, num_heads=2)
    )


HEADS, TOKENS = (1, 2, 3, 4), (1, 3, 8)
ATTENTION, ROTARY = {"opset": 25}, {"opset": 23}
LINEAR = {"opset": 29, "q_num_heads": 2, "kv_num_heads": 2}
PACKED = {**MICROSOFT, "num_heads": 2}


@pytest.mark.parametrize(
    ("operator", "inputs", "attributes", "message"),
    [
        ("Attention", [TOKENS] * 3, ATTENTION, "8 features of the query do not split into 0 heads"),
        ("Attention", [HEADS, TOKENS, TOKENS], ATTENTION, "must have one rank"),
        ("Attention", [HEADS] * 3, {**ATTENTION, "q_num_heads": 3}, "has 2 heads, not 3"),
        ("Attention", [HEADS, HEADS, (1, 2, 5, 4)], ATTENTION, "do not fit together"),
        ("Attention", [(1, 3, 3, 4), HEADS, HEADS], ATTENTION, "3 query heads cannot share 2"),
        ("Attention", [*[HEADS] * 3, (2, 3)], ATTENTION, "does not broadcast to the scores"),
        ("Attention", [*[HEADS] * 3, None, HEADS], ATTENTION, "must come together"),
        ("Attention", [*[HEADS] * 3, None, None, None, np.array([4])], ATTENTION, "outside 0 to 3"),
        ("Attention", [*[HEADS] * 3, None, HEADS, HEADS, np.array([1])], ATTENTION, "combined"),
        ("Attention", [HEADS] * 3, {**ATTENTION, "left_window_size": -2}, "below -1"),
        ("Attention", [HEADS] * 3, {**ATTENTION, "softmax_precision": 6}, "cannot be in int32"),
        ("LinearAttention", [TOKENS] * 3, LINEAR, "'gated_delta' needs decay"),
        ("LinearAttention", [*[TOKENS] * 3, None, (1, 3, 5)], LINEAR, "2 or 8 values a token"),
        ("LinearAttention", [TOKENS] * 3, {**LINEAR, "v_num_heads": 3}, "3 value heads cannot"),
        ("RotaryEmbedding", [(1, 2, 3, 5), (1, 3, 2), (1, 3, 2)], ROTARY, "5 features in pairs"),
        ("RotaryEmbedding", [HEADS, (4, 2), (4, 2), np.array([[0, -1, 2]])], ROTARY, "outside"),
        ("Attention", [TOKENS, (8, 24), (24,), np.zeros((1, 4), np.int32)], PACKED, "not suit"),
        ("Attention", [TOKENS, (8, 24)], {**PACKED, "qkv_hidden_sizes": [4, 8, 12]}, "project"),
        ("MultiHeadAttention", [*[TOKENS] * 3, (8,)], PACKED, r"bias must have shape \[24\]"),
    ],
)
def test_bad_operands_are_refused(operator, inputs, attributes, message):
    operands = [np.zeros(x, np.float32) if isinstance(x, tuple) else x for x in inputs]
    with pytest.raises(CheckError, match=message):
        run(*onnx_operator(operator, *operands, **attributes))


@pytest.mark.parametrize(
    ("operator", "attributes", "message"),
    [
        ("Attention", {**PACKED, "do_rotary": 1}, "do_rotary"),
        ("MultiHeadAttention", PACKED, "packed with the keys"),
        ("RotaryEmbedding", {**MICROSOFT, "is_packed_batching": 1}, "packed batching"),
        ("Attention", {**ATTENTION, "qk_matmul_output_mode": 4}, "mode 4"),
    ],
)
def test_options_without_a_kernel_are_refused_by_name(rng, operator, attributes, message):
    with pytest.raises(UnsupportedError, match=message):
        run(*onnx_operator(operator, *arrays(rng, TOKENS, TOKENS), **attributes))
