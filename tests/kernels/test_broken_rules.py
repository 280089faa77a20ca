"""Common operators whose operands or options break a rule, each refused in its own words."""

import numpy as np
import pytest

import luci_interp as luci
from luci_interp import AffineQuantization
from tests.support.circle_models import Operand, circle_operator, result
from tests.support.onnx_models import onnx_operator

MICROSOFT = {"domain": "com.microsoft", "opset": 1}
ONE, ZERO = np.float32(1), np.uint8(0)
UNIT = AffineQuantization(1.0, 0)


def ones(*shape, dtype=np.float32):
    return np.ones(shape, dtype)


def ints(*values):
    return np.array(values, np.int32)


def circle(operator, *inputs, outputs=1, table=None, gives=None, **options):
    results = [gives or result(np.float32)] * outputs
    return circle_operator(
        operator, inputs, results, table and (f"{table}Options", options), 1, "circle"
    )


def strided_slice(begins, **masks):
    bounds = (ints(*begins), ints(*begins) + 1, np.ones_like(ints(*begins)))
    return circle("STRIDED_SLICE", ones(2, 3), *bounds, table="StridedSlice", **masks)


def scatter(operator, reduction, opset):
    indices = np.zeros((1, 1), np.int64)
    updates = ones(1, 1) if operator == "ScatterElements" else ones(1, 2)
    return onnx_operator(operator, ones(2, 2), indices, updates, reduction=reduction, opset=opset)


def suppression(limit=1, sigma=0, outputs=3):
    inputs = (ones(1, 4), ones(1), np.int32(limit), ONE, ONE, np.float32(sigma))
    return circle("NON_MAX_SUPPRESSION_V5", *inputs, outputs=outputs)


BYTES = ones(2, 2, dtype=np.uint8)
CODES = Operand(ones(2, dtype=np.int8), UNIT)

CASES = {
    "cannot fuse the activation TANH": circle(
        "ADD", ones(2), ones(2), table="Add", fusedActivationFunction=4
    ),
    "2 batch axes do not suit axis 1": circle(
        "GATHER", ones(2, 3), ints(0, 1), table="Gather", axis=1, batchDims=2
    ),
    "indices must have rank 1 or more": onnx_operator("GatherND", ones(2), np.int64(0)),
    "2 batch axes do not suit rank 2": onnx_operator(
        "GatherND", ones(2, 2), ones(2, 2, 1, dtype=np.int64), batch_dims=2
    ),
    "ellipsis mask has more than one bit": strided_slice([0, 0], ellipsisMask=3),
    "index 2 leaves an axis of size 2": strided_slice([2], shrinkAxisMask=1),
    "size 3 does not give 2 outputs": circle(
        "UNPACK", ones(3, 2), outputs=2, table="Unpack", num=2
    ),
    "blocks of rank 2 do not suit an input of rank 2": circle(
        "SPACE_TO_BATCH_ND", ones(2, 2), ints(1, 1), ints([0, 0], [0, 0])
    ),
    "must be integers, not float32": circle("PAD", ones(2), ones(1, 2)),
    "must be an integer, not float32": circle(
        "ARG_MAX", ones(2), ONE, table="ArgMax", outputType=2
    ),
    "float32 cannot index an axis of size 2": circle(
        "ARG_MAX", ones(2), ints(0), table="ArgMax", outputType=0
    ),
    "result must be int32 or int64, not float32": circle(
        "SHAPE", ones(2), table="Shape", outType=0
    ),
    "only shuffled weights come with a second output": circle(
        "FULLY_CONNECTED", ones(1, 2), ones(3, 2), None, outputs=2
    ),
    "quantized operands must be matrices": circle(
        "BATCH_MATMUL", CODES, CODES, gives=result(np.int8, (), UNIT)
    ),
    "codes take 2 to 16 bits, not 1": circle(
        "FAKE_QUANT", ones(2), table="FakeQuant", min=0.0, max=1.0, numBits=1
    ),
    "cannot rotate 3 features in pairs": circle("ROPE", ones(1, 1, 1, 3), ones(3), ones(3)),
    "does not suit the input": circle("ROPE", ones(1, 1, 1, 4), ones(2), ones(2)),
    "takes 3 outputs, not 2": suppression(outputs=2),
    "the number of boxes is -1": suppression(limit=-1),
    "sigma is -1": suppression(sigma=-1),
    "must have rank 3 or 4, not 2": onnx_operator("Attention", *[ones(2, 2)] * 3, opset=23),
    "must have a spatial axis": onnx_operator("Col2Im", ones(1, 1, 1), *[np.int64([])] * 2),
    "must be one value, not 2": onnx_operator(
        "QLinearConv",
        ones(1, 2, 1, 1, dtype=np.uint8),
        ones(2),
        ZERO,
        ones(2, 2, 1, 1, dtype=np.uint8),
        ONE,
        ZERO,
        ONE,
        ZERO,
    ),
    "y_scale and y_zero must come together": onnx_operator(
        "QGemm", BYTES, ONE, ZERO, BYTES, ONE, ZERO, None, ONE, **MICROSOFT
    ),
    "6 operands are not two and then three": onnx_operator(
        "QLinearConcat", ONE, ZERO, BYTES, ONE, ZERO, BYTES, axis=0, **MICROSOFT
    ),
    "a scale or zero point must be one value": onnx_operator(
        "QLinearConcat", ONE, ZERO, BYTES, ones(2), ZERO, axis=0, **MICROSOFT
    ),
    "a write index is negative": onnx_operator(
        "TensorScatter", ones(2, 4, 1), ones(2, 1, 1), np.int64([1, -1]), mode="circular", opset=24
    ),
    "time_axis must be 0 or 1, not -2": onnx_operator(
        "ReverseSequence", ones(2, 2), np.int64([1, 1]), time_axis=-2
    ),
    "'add' needs opset 16, not 13": scatter("ScatterND", "add", 13),
    "'max' needs opset 18, not 16": scatter("ScatterElements", "max", 16),
    "'mean' needs opset 29, not 18": scatter("ScatterND", "mean", 18),
    "CALL is not supported: LiteRT has no kernel": circle("CALL", ones(2)),
    "CONCAT_EMBEDDINGS is not supported: LiteRT has no kernel": circle(
        "CONCAT_EMBEDDINGS", ones(2)
    ),
    "CODES is not supported: it only marks a code": circle(
        "PLACEHOLDER_FOR_GREATER_OP_CODES", ones(2)
    ),
}


@pytest.mark.parametrize("message", CASES)
def test_a_broken_rule_is_named(message):
    source, feed = CASES[message]
    with pytest.raises(luci.LuciError, match=message):
        luci.Interpreter(luci.load(source)).run(feed)
