import numpy as np
import pytest

from luci_interp import CheckError
from tests.support.kernels import assert_agrees, random_array
from tests.support.onnx_models import assert_matches_onnxruntime, onnx_operator
from tests.support.spatial import MICROSOFT, run_model, zeros


@pytest.mark.parametrize("axis", [-1, 1, 0])
@pytest.mark.parametrize(
    ("operator", "vectors", "attributes"),
    [
        ("LayerNormalization", 2, {"opset": 11, "outputs": 3}),
        ("LayerNormalization", 2, {"opset": 17, "outputs": 3, "epsilon": 0.1}),
        ("LayerNormalization", 1, {"opset": 17}),
        ("SimplifiedLayerNormalization", 1, {"opset": 14, "epsilon": 0.1}),
        ("RMSNormalization", 1, {"opset": 23}),
    ],
)
def test_every_version_matches_onnxruntime(rng, operator, vectors, attributes, axis):
    x = random_array(rng, (2, 3, 8))
    operands = x, *random_array(rng, (vectors, *x.shape[axis:]))
    assert_matches_onnxruntime(*onnx_operator(operator, *operands, axis=axis, **attributes))


@pytest.mark.parametrize(("dtype", "offset"), [(np.float32, 1e6), (np.float16, 2000)])
def test_large_values_lose_nothing(dtype, offset):
    x, scale = np.array([offset - 512, offset + 512], dtype), np.ones(2, dtype)
    assert_agrees(run_model(*onnx_operator("LayerNormalization", x, scale)), [dtype([-1, 1])])


@pytest.mark.parametrize("skip_shape", [(2, 3, 8), (1, 3, 8), (3, 8)])
@pytest.mark.parametrize(
    ("operator", "vectors"),
    [
        *[("SkipLayerNormalization", vectors) for vectors in (1, 2, 3)],
        *[("SkipSimplifiedLayerNormalization", vectors) for vectors in (1, 2)],
    ],
)
def test_skip_forms_match_onnxruntime(rng, operator, vectors, skip_shape):
    x, skip = random_array(rng, (2, 3, 8)), random_array(rng, skip_shape)
    operands = x, skip, *random_array(rng, (vectors, 8))
    assert_matches_onnxruntime(*onnx_operator(operator, *operands, outputs=4, **MICROSOFT))


def embedding_operands(rng, dtype=np.float32, has_segments=True):
    ids, segment_ids = (rng.integers(0, count, (2, 4), np.int32) for count in (9, 2))
    words, positions, segments = (random_array(rng, (count, 8), dtype) for count in (9, 6, 2))
    if not has_segments:
        segment_ids = segments = None
    mask = np.int32([[1, 1, 0, 0], [1, 1, 1, 0]])
    return [ids, segment_ids, words, positions, segments, *random_array(rng, (2, 8), dtype), mask]


@pytest.mark.parametrize("has_segments", [False, True])
@pytest.mark.parametrize("position_rows", [0, 1, 2])
def test_embedding_matches_onnxruntime(rng, position_rows, has_segments):
    operands = embedding_operands(rng, has_segments=has_segments)
    if position_rows:
        operands.append(rng.integers(0, 6, (position_rows, 4), np.int32))
    else:
        operands.pop()
    assert_matches_onnxruntime(
        *onnx_operator("EmbedLayerNormalization", *operands, outputs=3, **MICROSOFT)
    )


@pytest.mark.parametrize("dtype", [np.uint8, np.int8])
def test_quantized_embedding_matches_onnxruntime(rng, dtype):
    scales, zero_points = np.float32(rng.uniform(0.01, 0.1, 5)), random_array(rng, 5, dtype)
    operands = *embedding_operands(rng, dtype), *scales, *zero_points
    assert_matches_onnxruntime(
        *onnx_operator("QEmbedLayerNormalization", *operands, outputs=2, **MICROSOFT)
    )


@pytest.mark.parametrize(
    ("position", "operand", "message"),
    [
        (0, np.full((2, 4), 9, np.int32), "index 9 is out of range"),
        (0, np.int32([0]), "the ids must have rank 2"),
        (1, None, "must come together"),
        (3, zeros(3, 8), "index 3 is out of range"),
        (3, zeros(6, 7), "an embedding table must have shape"),
        (6, zeros(7), "beta must have shape"),
        (7, np.int32([[1]]), "a mask must have shape"),
    ],
)
def test_bad_embeddings_are_refused(rng, position, operand, message):
    operands = embedding_operands(rng)
    operands[position] = operand
    with pytest.raises(CheckError, match=message):
        run_model(*onnx_operator("EmbedLayerNormalization", *operands, **MICROSOFT))


@pytest.mark.parametrize(
    ("operator", "shapes", "attributes", "message"),
    [
        ("LayerNormalization", [(2,), (2, 2)], {}, "the scale .* does not broadcast"),
        ("LayerNormalization", [(1,), (1,), (2,)], {}, "the bias .* does not broadcast"),
        ("LayerNormalization", [(2,), (2,)], {"axis": 1}, "axis 1 is out of range"),
        ("LayerNormalization", [(2,), (2,)], {"stash_type": 6}, "cannot have the type int32"),
        ("SkipLayerNormalization", [(2,)] * 3, MICROSOFT, "rank 2 or 3"),
        ("SkipLayerNormalization", [(1, 2), (2, 2), (2,)], MICROSOFT, "the skip"),
        ("SkipLayerNormalization", [(1, 2), (1, 2), (1,)], MICROSOFT, "gamma must"),
    ],
)
def test_bad_operands_are_refused(operator, shapes, attributes, message):
    with pytest.raises(CheckError, match=message):
        run_model(*onnx_operator(operator, *map(np.zeros, shapes), **attributes))
