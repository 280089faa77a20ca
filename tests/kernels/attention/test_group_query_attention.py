import numpy as np
import pytest
from onnx import helper

import luci_interp as luci
from luci_interp import CheckError, UnsupportedError
from tests.support.kernels import assert_agrees, random_array
from tests.support.onnx_models import assert_matches_onnxruntime, onnx_model, onnx_operator
from tests.support.oracles import in_onnxruntime

NAMES = [
    "q",
    "k",
    "v",
    "past_k",
    "past_v",
    "last",
    "total",
    "cos",
    "sin",
    "positions",
    "bias",
    "sinks",
    "k_scale",
    "v_scale",
    "q_norm",
    "k_norm",
    "counts",
]
HEADS, KEY_HEADS, SIZE = 6, 2, 32
# The number of queries, the rows of the cache, and each sequence's length after the step.
STEPS = {
    "prompt": (5, 0, [5, 5]),
    "padded prompt": (6, 0, [6, 2, 4]),
    "token": (1, 6, [7, 7]),
    "ragged token": (1, 6, [3, 7, 1]),
    "second prompt": (3, 4, [7]),
    "prompt into a buffer": (4, 9, [4, 3]),
    "token into a buffer": (1, 9, [6, 4]),
}


def operands(rng, length=1, rows=6, ends=(7, 7), pairs=SIZE // 2):
    batch, angles = len(ends), random_array(rng, (20, pairs))
    return {
        "q": random_array(rng, (batch, length, HEADS * SIZE)),
        **{name: random_array(rng, (batch, length, KEY_HEADS * SIZE)) for name in "kv"},
        **{f"past_{name}": random_array(rng, (batch, KEY_HEADS, rows, SIZE)) for name in "kv"},
        "last": np.int32(ends) - 1,
        "total": np.int32(max(ends)),
        "cos": np.cos(angles),
        "sin": np.sin(angles),
    }


def attention(given, outputs=3, **attributes):
    inputs = [given.get(name) for name in NAMES]
    while inputs[-1] is None:
        inputs.pop()
    attributes = {"num_heads": HEADS, "kv_num_heads": KEY_HEADS} | attributes
    return onnx_operator(
        "GroupQueryAttention",
        *inputs,
        domain="com.microsoft",
        opset=1,
        outputs=outputs,
        **attributes,
    )


def run(proto, feed):
    return luci.Interpreter(luci.load(proto)).run(feed)


def onnxruntime(proto, feed):
    return in_onnxruntime(luci.load(proto)).run(feed)


@pytest.mark.parametrize("step", STEPS)
@pytest.mark.parametrize(
    "attributes",
    [
        {},
        {"do_rotary": 1, "scale": 0.3},
        {"do_rotary": 1, "rotary_interleaved": 1, "local_window_size": 3},
        {"softcap": 1.5, "smooth_softmax": 1},
        {"causal": 0},
    ],
    ids=str,
)
def test_options_match_onnxruntime(rng, step, attributes):
    assert_matches_onnxruntime(*attention(operands(rng, *STEPS[step]), **attributes))


@pytest.mark.parametrize("step", STEPS)
@pytest.mark.parametrize("shown", [1, 2])
def test_packed_heads_with_every_operand_match_onnxruntime(rng, step, shown):
    length, _, ends = STEPS[step]
    given = operands(rng, *STEPS[step], pairs=8)
    given["q"] = np.concatenate([given["q"], given.pop("k"), given.pop("v")], axis=2)
    given["positions"] = rng.integers(0, 12, (len(ends), length))
    given["bias"] = random_array(rng, (*[(1, HEADS), (len(ends), 1)][shown - 1], length, max(ends)))
    given["sinks"] = random_array(rng, (HEADS,))
    assert_matches_onnxruntime(*attention(given, 4, do_rotary=1, softcap=2.0, qk_output=shown))


def test_a_prompt_needs_no_cache(rng):
    given = operands(rng, *STEPS["prompt"]) | {"past_k": None, "past_v": None}
    assert_matches_onnxruntime(*attention(given, do_rotary=1))


@pytest.mark.parametrize("step", [(1, 7, [7, 5]), (4, 4, [4]), (2, 9, [6])], ids=str)
def test_a_layer_without_keys_reads_the_cache_of_another(rng, step):
    given = operands(rng, *step)
    given |= {name: given[name][:, :0] for name in "kv"}
    assert_matches_onnxruntime(*attention(given, do_rotary=1, local_window_size=3))


@pytest.mark.parametrize("step", ["prompt", "ragged token"])
def test_float16_matches_onnxruntime(rng, step):
    given = operands(rng, *STEPS[step])
    halves = {name: x.astype(np.float16) for name, x in given.items() if x.dtype == np.float32}
    assert_matches_onnxruntime(*attention(given | halves, do_rotary=1), rtol=2e-3, floor=2e-3)


def test_padded_chunks_match_onnxruntime_where_they_hold_tokens(rng):
    counts, ends = [3, 0, 2], [7, 4, 2]
    given = operands(rng, 3, 10, ends) | {"counts": np.int32(counts), "total": np.int32(10)}
    model = attention(given, do_rotary=1, local_window_size=4)
    (y, *caches), (expected, *expected_caches) = run(*model), onnxruntime(*model)
    for at, (count, end) in enumerate(zip(counts, ends)):
        assert_agrees(y[at, :count], expected[at, :count])
        assert not y[at, count:].any()
        for ours, theirs in zip(caches, expected_caches):
            assert_agrees(ours[at, :, :end], theirs[at, :, :end])


@pytest.mark.parametrize(("length", "end"), [(2, 2), (7, 7), (1, 5), (1, 6), (1, 8), (4, 13)])
def test_a_sliding_cache_matches_onnxruntime_in_the_rows_that_it_fills(rng, length, end):
    given = operands(rng, length, 5, [end]) | {"bias": random_array(rng, (1, 1, length, end))}
    model = attention(given, do_rotary=1, local_window_size=3, sliding_window_cache=1)
    filled = end if end <= 5 else end - 3 * -(-(end - 5) // 3)
    (y, *caches), (expected, *expected_caches) = run(*model), onnxruntime(*model)
    assert_agrees(y, expected)
    for ours, theirs in zip(caches, expected_caches):
        assert_agrees(ours[:, :, :filled], theirs[:, :, :filled])
        assert not ours[:, :, filled:].any()


def quantized(rng, step=STEPS["token"], bits=8, by_channel=False):
    given, dtype = operands(rng, *step), np.int8 if bits == 8 else np.uint8
    for name in "kv":
        given[f"past_{name}"] = random_array(
            rng, (*given["past_k"].shape[:3], SIZE * bits // 8), dtype
        )
        shape = (1, KEY_HEADS, 1, SIZE) if by_channel else (1,)
        given[f"{name}_scale"] = np.float32(rng.uniform(3, 6, shape) / 2**bits)
    kind = "PER_CHANNEL" if by_channel else "PER_TENSOR"
    return given, {"k_quant_type": kind, "v_quant_type": kind, "kv_cache_bit_width": bits}


@pytest.mark.parametrize("step", ["prompt", "ragged token", "token into a buffer"])
@pytest.mark.parametrize("bits", [8, 4])
@pytest.mark.parametrize("by_channel", [False, True])
def test_a_quantized_cache_matches_onnxruntime(rng, step, bits, by_channel):
    given, attributes = quantized(rng, STEPS[step], bits, by_channel)
    assert_matches_onnxruntime(*attention(given, do_rotary=1, **attributes))


def test_norms_match_onnxruntime_on_separate_nodes(rng):
    """Only its GPU kernels take the norms' weights."""
    given = operands(rng)
    norms = {f"{name}_norm": random_array(rng, (SIZE,)) for name in "qk"}
    normed = {}
    for name, epsilon in (("q", 0.5), ("k", 0.1)):
        node = helper.make_node("RMSNormalization", ["x", "w"], ["y"], epsilon=epsilon)
        inputs = {"x": given[name].reshape(-1, SIZE), "w": norms[f"{name}_norm"]}
        (y,) = onnxruntime(onnx_model([node], inputs, ["y"], opset=23), list(inputs.values()))
        normed[name] = y.reshape(given[name].shape)
    assert_agrees(
        run(*attention(given | norms, do_rotary=1, qk_norm_epsilon=0.5, k_norm_epsilon=0.1)),
        onnxruntime(*attention(given | normed, do_rotary=1)),
    )


def zeros(*shape, dtype=np.float32):
    return np.zeros(shape, dtype)


ROTARY, SLIDING = {"do_rotary": 1}, {"sliding_window_cache": 1}
NO_KEYS = dict.fromkeys("kv", zeros(2, 0, 64))
THREE = {"q": zeros(2, 3, 192), **dict.fromkeys("kv", zeros(2, 3, 64)), "total": np.int32(9)}


@pytest.mark.parametrize(
    ("changes", "attributes", "message"),
    [
        ({"q": zeros(2, 192)}, {}, "the query must have rank 3"),
        ({"k": zeros(2, 64)}, {}, "the key must have rank 3"),
        ({"v": None}, {}, "keys and values must come together"),
        ({"k": None, "v": None}, {}, "192 features of the packed .* into 10 heads"),
        ({"k": None, "v": None}, {"num_heads": 0}, "cannot be 0 query heads"),
        ({"v": zeros(2, 1, 32)}, {}, "the value must have shape"),
        ({"q": zeros(2, 1, 160)}, {"num_heads": 5}, "5 query heads cannot share 2"),
        ({"q": zeros(2, 2, 192)}, {}, "2 queries cannot come with 1 keys"),
        ({"past_k": zeros(2, 2, 6, 32, dtype=np.float16)}, {}, "must share a type"),
        ({"past_v": zeros(2, 2, 5, 32)}, {}, "the past value must have shape"),
        ({"k_scale": zeros(1)}, {}, "only a quantized cache takes scales"),
        ({}, {"local_window_size": -2}, "the window cannot be -2"),
        ({}, {"local_window_size": 2, "causal": 0}, "a window needs causal attention"),
        ({}, {"local_window_size": 7, **SLIDING}, "cache of 6 cannot slide with a window of 7"),
        ({"last": np.int32([6])}, {}, "2 sequences cannot have 1 lengths"),
        ({"last": np.int32([6, 7])}, {}, "sequence 1 has 8 tokens, which is outside 1 to 7"),
        ({"last": np.int32([-1, 6])}, {}, "sequence 0 has 0 tokens"),
        ({"total": np.int32(0)}, {}, "the total length must be positive"),
        ({"total": np.int32(9)}, {}, "total length is 9, but the cache has 6 tokens and 1 are new"),
        ({**THREE, "last": np.int32([8, 1])}, {}, "2 tokens, fewer than its 3 new ones"),
        ({**THREE, "counts": np.int32([4, 1])}, {}, "cannot have 4 of 3 queries"),
        ({**THREE, "counts": np.int32([0, 1])}, {}, "no room for 7 earlier tokens"),
        ({**NO_KEYS, "counts": np.int32([1, 1])}, {}, "query counts need causal attention and new"),
        ({"bias": zeros(1, 1, 1, 6)}, {}, "the attention bias .* does not broadcast"),
        ({"sinks": zeros(2)}, {}, "the sinks must have shape"),
        ({"q_norm": zeros(32)}, {}, "both norms' weights must be given"),
        ({"q_norm": zeros(32), "k_norm": zeros(64)}, {}, "a norm's weights must have shape"),
        ({"sin": None}, ROTARY, "rotation needs its two tables"),
        ({"sin": zeros(20, 8)}, ROTARY, "the sine table must have shape"),
        ({"cos": zeros(9, 32), "sin": zeros(9, 32)}, ROTARY, "cannot rotate 32 pairs"),
        ({"cos": zeros(6, 16), "sin": zeros(6, 16)}, ROTARY, "outside the table of 6 rows"),
        ({"positions": zeros(2, dtype=np.int64)}, ROTARY, "the positions must have shape"),
        ({}, {"outputs": 4}, "a fourth output needs qk_output"),
    ],
)
def test_broken_rules_are_refused(rng, changes, attributes, message):
    with pytest.raises(CheckError, match=message):
        run(*attention(operands(rng) | changes, **attributes))


@pytest.mark.parametrize(
    ("changes", "bits", "message"),
    [
        ({"past_k": None}, 8, "a quantized cache must be given"),
        ({}, 2, "a cache cannot have 2 bits"),
        ({}, 4, "does not take a cache of type int8"),
        ({"v_scale": None}, 8, "needs its scales"),
        ({"k_scale": zeros(2)}, 8, "takes 1 or 64 scales"),
    ],
)
def test_broken_rules_of_a_quantized_cache_are_refused(rng, changes, bits, message):
    given, attributes = quantized(rng)
    with pytest.raises(CheckError, match=message):
        run(*attention(given | changes, **attributes | {"kv_cache_bit_width": bits}))


def test_an_unknown_stage_of_the_scores_is_refused(rng):
    with pytest.raises(UnsupportedError, match="qk_output 3"):
        run(*attention(operands(rng), qk_output=3))
