"""Operators that onnxruntime lacks, against onnx's reference evaluator."""

import re

import numpy as np
import onnx
import pytest
from onnx import TensorProto
from onnx.reference import ReferenceEvaluator

import luci_interp as luci
from luci_interp import LuciError
from tests.support.kernels import assert_agrees
from tests.support.onnx_models import onnx_operator

# Each format's name, and how many values and bytes a block has, from the operator's definition.
FORMATS = re.findall(
    r"\| (gguf:\w+) \| \w+ \| (\d+) \| (\d+) \|", onnx.defs.get_schema("DequantizePacked").doc
)


def run(operator, *inputs, **attributes):
    proto, feed = onnx_operator(operator, *inputs, opset=29, **attributes)
    return proto, luci.Interpreter(luci.load(proto)).run(feed)[0]


def compare(operator, *inputs, **attributes):
    proto, ours = run(operator, *inputs, **attributes)
    with np.errstate(all="ignore"):
        (theirs,) = ReferenceEvaluator(proto).run(None, {f"x{n}": x for n, x in enumerate(inputs)})
    assert_agrees(ours, theirs, rtol=0, floor=0)
    return ours


def test_the_definition_lists_its_formats():
    assert len(FORMATS) >= 27


@pytest.mark.parametrize(("name", "length", "size"), FORMATS)
def test_random_blocks(rng, name, length, size):
    raw = rng.integers(0, 256, 200 * int(size), np.uint8)
    compare("DequantizePacked", raw, format=name, shape=[100, 2 * int(length)])


@pytest.mark.parametrize("word", [TensorProto.UINT8, TensorProto.UINT32])
@pytest.mark.parametrize(
    "options",
    [{"bits": 3}, {"bits": 8}, {"radix": 3, "group_size": 5}, {"radix": 7, "group_size": 22}],
)
def test_packing_and_unpacking(rng, options, word):
    for shape, axis in [((3, 47, 2), 1), ((1,), -1), ((0, 5), 1), ((2, 0), 1)]:
        codes = rng.integers(0, options.get("radix") or 2 ** options["bits"], shape, np.uint8)
        words = compare("Pack", codes, axis=axis, output_type=word, **options)
        unpacked = compare("Unpack", words, np.array(shape[axis]), axis=axis, **options)
        np.testing.assert_array_equal(unpacked, codes)


BYTE = np.uint8([255])


@pytest.mark.parametrize(
    ("operator", "inputs", "attributes", "message"),
    [
        ("DequantizePacked", [BYTE], {"format": "q9", "shape": [32]}, "no format 'q9'"),
        ("DequantizePacked", [BYTE], {"format": "gguf:q4_0", "shape": [33]}, "blocks of 32"),
        ("DequantizePacked", [BYTE], {"format": "gguf:q4_0", "shape": [32]}, r"shape \[18\]"),
        ("Pack", [BYTE], {"bits": 9}, "bits from 1 to 8"),
        ("Pack", [BYTE], {"bits": 4}, "code 255 is not below the radix 16"),
        ("Pack", [BYTE], {"radix": 1, "group_size": 1}, "radix 1 is not from 2"),
        ("Pack", [BYTE], {"radix": 256, "group_size": 8}, "do not fit an int64"),
        ("Unpack", [BYTE, np.int64(-1)], {"bits": 4}, "count -1 is negative"),
        ("Unpack", [BYTE, np.int64(3)], {"bits": 4}, "3 codes take 2 words, not 1"),
        ("Unpack", [BYTE, np.int64(5)], {"radix": 3, "group_size": 5}, "not 5 digits of radix 3"),
    ],
)
def test_bad_operands_are_refused(operator, inputs, attributes, message):
    with pytest.raises(LuciError, match=message):
        run(operator, *inputs, **attributes)
