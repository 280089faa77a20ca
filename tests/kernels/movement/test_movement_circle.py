import ml_dtypes
import numpy as np
import pytest

from luci_interp import AffineQuantization, LuciError
from tests.support.circle_models import (
    Operand,
    assert_matches_litert,
    circle_operator,
    constant,
    result,
)
from tests.support.kernels import random_array
from tests.support.movement import (
    agrees_with_litert,
    each_circle_type,
    like,
    operand,
    run_model,
)


def ints(*values):
    return constant(np.int32(values))


AXIS = constant(np.int32(-1))
PADS = ints([0, 1], [2, 1], [1, 0])
BORDERS = [ints(2, 3), ints([1, 1], [0, 3])]


@each_circle_type
@pytest.mark.parametrize(
    ("operator", "shape", "operands", "table", "fields"),
    [
        ("RESHAPE", (2, 3, 4), [ints(4, -1)], None, {}),
        ("RESHAPE", (2, 3, 4), [], "Reshape", {"newShape": [-1, 3]}),
        ("RESHAPE", (1,), [], "Reshape", {"newShape": [0]}),
        ("SQUEEZE", (1, 3, 1), [], "Squeeze", {}),
        ("SQUEEZE", (1, 3, 1), [], "Squeeze", {"squeezeDims": [-1]}),
        ("EXPAND_DIMS", (2, 3), [AXIS], None, {}),
        ("TRANSPOSE", (2, 3, 4), [ints(2, 0, 1)], None, {}),
        ("SLICE", (2, 3, 4), [ints(0, 1, 2), ints(1, -1, 2)], None, {}),
        ("PAD", (2, 3, 4), [PADS], None, {}),
        ("MIRROR_PAD", (2, 3, 4), [PADS], "MirrorPad", {"mode": 0}),
        ("MIRROR_PAD", (2, 3, 4), [PADS], "MirrorPad", {"mode": 1}),
        ("REVERSE_V2", (2, 3, 4), [ints(1, 2)], None, {}),
        ("GATHER", (2, 3, 4), [ints([2, 0], [1, 1])], "Gather", {"axis": -1}),
        ("GATHER", (2, 3, 4), [ints([3, 0], [1, 1])], "Gather", {"axis": 2, "batchDims": 1}),
        ("GATHER_ND", (2, 3, 4), [ints([1, 2], [0, 1])], None, {}),
        ("SPACE_TO_BATCH_ND", (2, 4, 6, 2), BORDERS, None, {}),
        ("BATCH_TO_SPACE_ND", (12, 2, 3, 2), BORDERS, None, {}),
        ("BATCH_TO_SPACE_ND", (4, 3, 2), [ints(2), ints([1, 0])], None, {}),
        ("TILE", (2, 3), [ints(2, 3)], None, {}),
        ("MATRIX_DIAG", (2, 3), [], None, {}),
    ],
)
def test_moving_one_tensor(rng, dtype, operator, shape, operands, table, fields):
    x = operand(rng, shape, dtype)
    agrees_with_litert(operator, [x, *operands], [like(x)], table, **fields)


@each_circle_type
def test_joining_and_splitting(rng, dtype):
    x, y = operand(rng, (2, 6), dtype), operand(rng, (2, 6), dtype)
    agrees_with_litert("CONCATENATION", [x, y], [like(x)], "Concatenation", axis=-1)
    agrees_with_litert("PACK", [x, y], [like(x)], "Pack", axis=-2, valuesCount=2)
    agrees_with_litert("UNPACK", [x], [like(x)] * 6, "Unpack", axis=1, num=6)
    agrees_with_litert("SPLIT", [AXIS, x], [like(x)] * 3, "Split", numSplits=3)
    agrees_with_litert("SPLIT_V", [x, ints(1, -1, 2), AXIS], [like(x)] * 3, "SplitV", numSplits=3)


@each_circle_type
def test_writing_values_in(rng, dtype):
    x, value = operand(rng, (2, 3, 4), dtype), operand(rng, (), dtype)
    agrees_with_litert("PADV2", [x, PADS, value], [like(x)])
    agrees_with_litert("DILATE", [x, ints(1, 3, 2), value], [like(x)])
    agrees_with_litert("MATRIX_SET_DIAG", [x, operand(rng, (2, 3), dtype)], [like(x)])
    if dtype is not np.uint8:
        agrees_with_litert("FILL", [ints(2, 3), value], [like(x)])
        update = operand(rng, (1, 2, 2), dtype)
        agrees_with_litert("DYNAMIC_UPDATE_SLICE", [x, update, ints(-1, 1, 9)], [like(x)])


@pytest.mark.parametrize("dtype", [np.float32, np.int32, np.uint8, np.int8])
def test_scattering_and_ranking(rng, dtype):
    x, on, off = (operand(rng, shape, dtype) for shape in [(3, 9), (), ()])
    agrees_with_litert("SCATTER_ND", [ints([2], [0], [2]), x, ints(4, 9)], [like(x)])
    sparse = [ints([0, 1], [2, 0]), ints(3, 2), on, off]
    agrees_with_litert("SPARSE_TO_DENSE", sparse, [like(x)], "SparseToDense")
    hot = [ints([0, -1], [5, 2]), constant(np.int32(3)), on, off]
    agrees_with_litert("ONE_HOT", hot, [like(x)], "OneHot", axis=1)
    tied = x._replace(array=x.array[:, rng.integers(0, 4, 9)])
    agrees_with_litert("TOPK_V2", [tied, np.int32(5)], [like(x), result(np.int32)])
    agrees_with_litert("ARG_MAX", [tied, AXIS], [result(np.int32)], "ArgMax", outputType=2)
    agrees_with_litert("ARG_MIN", [tied, np.int32(0)], [result(np.int64)], "ArgMin", outputType=4)
    vector = x._replace(array=tied.array.ravel())
    agrees_with_litert("UNIQUE", [vector], [like(x), result(np.int32)], "Unique")


def test_uint8_concatenation_rescales(rng):
    x, y, z = (AffineQuantization(rng.uniform(0.1, 1), rng.integers(256)) for _ in range(3))
    parts = [Operand(np.arange(256, dtype=np.uint8), quantization) for quantization in (x, y, z)]
    agrees_with_litert("CONCATENATION", parts, [like(parts[2])], "Concatenation")


def test_concatenation_applies_its_activation():
    options = ("ConcatenationOptions", {"fusedActivationFunction": 1})
    model = circle_operator("CONCATENATION", [np.float32([-1, 2])], [result(np.float32)], options)
    (y,), warnings = run_model(*model, arithmetic="luci")
    assert y.tolist() == [0, 2]
    assert "luci-interpreter would differ" in warnings


def test_strided_slice_by_offsets(rng):
    x = operand(rng, (3, 4, 5))
    inputs = [x, ints(1, -1, -4), ints(2, -2, 3), ints(1, -1, 2)]
    agrees_with_litert("STRIDED_SLICE", inputs, [like(x)], "StridedSlice", offset=True)


def test_an_offset_that_leaves_the_axis_is_reported():
    # LiteRT gives nine elements here, five of them never written.
    inputs = [np.arange(5, dtype=np.int32), ints(1), ints(9), ints(1)]
    options = ("StridedSliceOptions", {"offset": True})
    (y,), warnings = run_model(
        *circle_operator("STRIDED_SLICE", inputs, [result(np.int32)], options)
    )
    assert y.tolist() == [1, 2, 3, 4]
    assert "offset 9" in warnings


def test_strided_slice_with_random_masks(rng):
    x = operand(rng, (3, 4, 5))
    for _ in range(30):
        bounds = [ints(*rng.integers(-6, 7, 3)) for _ in range(2)]
        strides = ints(*rng.choice([-2, -1, 1, 2], 3))
        masks = {name: int(rng.integers(8)) for name in ("beginMask", "endMask")}
        inputs = [x, *bounds, strides]
        agrees_with_litert("STRIDED_SLICE", inputs, [like(x)], "StridedSlice", **masks)


@pytest.mark.parametrize(
    "masks",
    [
        {"shrinkAxisMask": 5},
        {"ellipsisMask": 2},
        {"newAxisMask": 2},
        {"ellipsisMask": 1, "newAxisMask": 2, "shrinkAxisMask": 4},
    ],
)
def test_strided_slice_changing_the_rank(rng, masks):
    x = operand(rng, (3, 4, 5, 2))
    inputs = [x, ints(1, 0, -1), ints(3, 2, 9), ints(1, 1, 1)]
    agrees_with_litert("STRIDED_SLICE", inputs, [like(x)], "StridedSlice", **masks)


@pytest.mark.parametrize("dtype", [np.float32, np.int32])
@pytest.mark.parametrize("reduction", ["SUM", "PROD", "MAX", "MIN"])
def test_unsorted_segments(rng, reduction, dtype):
    x = operand(rng, (2, 2, 3), dtype)
    inputs = [x, ints([2, -1], [0, 2]), constant(np.int32(4))]
    agrees_with_litert(f"UNSORTED_SEGMENT_{reduction}", inputs, [like(x)])


def test_operators_of_few_types(rng):
    x, indices = operand(rng, (3, 4)), [result(np.int32)]
    agrees_with_litert("SHAPE", [x], indices, "Shape", outType=2)
    agrees_with_litert("RANK", [x], indices)
    agrees_with_litert("BROADCAST_ARGS", [np.int32([3, 1]), np.int32([4])], indices)
    agrees_with_litert(
        "BUCKETIZE", [np.float32([-1, 0, 2])], indices, "Bucketize", boundaries=[0, 1]
    )
    agrees_with_litert("ZEROS_LIKE", [x], [like(x)])
    agrees_with_litert("WHERE", [x.array > 0], [result(np.int64)])
    agrees_with_litert("SEGMENT_SUM", [x, np.int32([0, 0, 1])], [like(x)])
    agrees_with_litert("RANGE", list(np.float32([0.1, 300, 0.1])), [like(x)])
    agrees_with_litert(
        "REVERSE_SEQUENCE", [x, ints(4, 0, 2)], [like(x)], "ReverseSequence", seqDim=1
    )


@pytest.mark.parametrize("scale", [0.3, [0.1, 0.2, 0.7]])
@pytest.mark.parametrize("dtype", [np.int8, np.uint8, ml_dtypes.int4])
def test_hybrid_embedding_lookup(rng, dtype, scale):
    table = constant(random_array(rng, (3, 4), dtype), AffineQuantization(scale, 0, 0))
    agrees_with_litert("EMBEDDING_LOOKUP", [np.int32([2, 0, 2]), table], [result(np.float32)])


@pytest.mark.parametrize("combiner", range(3))
def test_sparse_embedding_lookup(rng, combiner):
    table, weights = operand(rng, (4, 2, 3)), np.float32([1, 2, 4])
    inputs = [ints(1, 3, 0), ints([0, 0], [2, 0], [2, 1]), ints(3, 2), weights, table]
    options = ("EmbeddingLookupSparseOptions", {"combiner": combiner})
    assert_matches_litert(
        *circle_operator("EMBEDDING_LOOKUP_SPARSE", inputs, [like(table)], options)
    )


@pytest.mark.parametrize("sigma", [None, 0, 0.5])
def test_non_max_suppression(rng, sigma):
    boxes, scores = rng.random((40, 4), np.float32), rng.random(40, np.float32)
    inputs = [boxes, scores, constant(np.int32(30)), np.float32(0.4), np.float32(0.2)]
    operator, outputs = "NON_MAX_SUPPRESSION_V4", [result(np.int32)] * 2
    if sigma is not None:
        operator = "NON_MAX_SUPPRESSION_V5"
        inputs.append(np.float32(sigma))
        outputs.insert(1, result(np.float32))
    assert_matches_litert(*circle_operator(operator, inputs, outputs))


@pytest.mark.parametrize("axis", [0, 1])
@pytest.mark.parametrize(
    ("operator", "argument", "right"), [("TRANSPOSE", ints(1, 0), 1), ("RESHAPE", ints(2, 2), 0)]
)
def test_scales_on_the_wrong_axis_are_reported(operator, argument, right, axis):
    x = Operand(np.zeros((2, 2), np.int8), AffineQuantization([1, 2], 0, 0))
    y = result(np.int8, (2, 2), AffineQuantization([1, 2], 0, axis))
    _, warnings = run_model(*circle_operator(operator, [x, argument], [y]))
    assert ("quantized channels" in warnings) == (axis != right)


X = np.zeros((2, 3), np.float32)
ONE = np.float32(1)


@pytest.mark.parametrize(
    ("operator", "inputs", "message"),
    [
        ("GATHER", [X, ints(-1)], "index -1 is out of range"),
        ("GATHER_ND", [X, ints([0, -1])], "index -1 is out of range"),
        ("EMBEDDING_LOOKUP", [ints(-1), X], "index -1 is out of range"),
        ("EMBEDDING_LOOKUP", [ints(0), X[0]], "rank 2 or more"),
        (
            "EMBEDDING_LOOKUP",
            [ints(0), Operand(np.int8(X), AffineQuantization(1, 1))],
            "zero point 0",
        ),
        ("SCATTER_ND", [ints([-1]), X[:1], ints(2, 3)], "index -1 is out of range"),
        ("SPARSE_TO_DENSE", [ints(0), ints(2, 3), ONE, ONE], "address 1 axes"),
        ("SLICE", [X, ints(0, 2), ints(1, 2)], "leave an axis of size 3"),
        ("SLICE", [X, ints(0), ints(1)], "do not suit rank 2"),
        ("STRIDED_SLICE", [X, ints(0), ints(1), ints(0)], "stride is 0"),
        ("STRIDED_SLICE", [X, ints(0), ints(1, 1), ints(1)], "do not pair"),
        ("STRIDED_SLICE", [X, *[ints(1, 1, 1)] * 3], "3 axes are sliced"),
        ("PAD", [X, ints([0, 0], [-1, 0])], "must not be negative"),
        ("PADV2", [X, ints([0, 0], [1, 0]), X], "must be one value"),
        ("MIRROR_PAD", [X, ints([0, 0], [3, 0])], "exceed 2"),
        ("DILATE", [X, ints(1, 0), ONE], "must be positive"),
        ("DILATE", [X, ints(1), ONE], "do not suit rank"),
        ("SPACE_TO_BATCH_ND", [X, ints(2), ints([0, 0])], "no multiple of 2"),
        ("SPACE_TO_BATCH_ND", [X, ints(0), ints([0, 0])], "must be positive"),
        ("BATCH_TO_SPACE_ND", [X, ints(3), ints([0, 0])], "does not fill blocks"),
        ("BATCH_TO_SPACE_ND", [X, ints(2), ints([4, 4])], "more than there is"),
        ("DYNAMIC_UPDATE_SLICE", [X, X.T, ints(0, 0)], "does not fit"),
        ("SEGMENT_SUM", [X, ints(1, 0)], "must ascend"),
        ("UNSORTED_SEGMENT_SUM", [X, ints(1, 0), ints(1)], "index 1 is out of range"),
        ("RANGE", [ONE, -ONE, ONE], "away from"),
        ("MATRIX_SET_DIAG", [X, X[0]], "the diagonal must have shape"),
        ("PACK", [X], "packs 0 values"),
        ("UNPACK", [X], "makes 0 parts"),
    ],
)
def test_bad_operands_are_refused(operator, inputs, message):
    with pytest.raises(LuciError, match=message):
        run_model(*circle_operator(operator, inputs, [result(np.float32)]))
