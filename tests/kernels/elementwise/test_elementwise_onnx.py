"""ONNX's elementwise operators against onnxruntime, in each version."""

import platform

import numpy as np
import onnx
import pytest
from onnx import TensorProto

from tests.support.kernels import random_array
from tests.support.onnx_models import assert_matches_onnxruntime, onnx_operator

MICROSOFT = {"domain": "com.microsoft", "opset": 1}
SCHEMAS = [schema for schema in onnx.defs.get_all_schemas_with_history() if not schema.domain]
# The last that onnxruntime loads.
NEWEST = 26

UNARY = """Abs Neg Sign Ceil Floor Round Sqrt Reciprocal Exp Log Sin Cos Tan Sinh Cosh Tanh Asin
Acos Atan Asinh Acosh Atanh Erf IsNaN IsInf Relu Sigmoid HardSwish HardSigmoid LeakyRelu
ThresholdedRelu Elu Celu Selu Softplus Softsign Mish Swish Shrink Gelu"""
BINARY = "Add Sub Mul Div Pow PRelu Equal Less LessOrEqual Greater GreaterOrEqual"


def versions(operators):
    """Each operator in each opset from 7 on that changed it."""
    names = operators.split()
    found = {(s.name, max(s.since_version, 7)) for s in SCHEMAS if s.name in names}
    return sorted(entry for entry in found if entry[1] <= NEWEST)


def compare(operator, *inputs, **options):
    assert_matches_onnxruntime(*onnx_operator(operator, *inputs, **options))


@pytest.mark.parametrize(("operator", "opset"), versions(UNARY))
def test_functions(rng, operator, opset):
    declared = onnx.defs.get_schema(operator, opset).attributes.values()
    attributes = {a.name: rng.uniform(0.2, 2) for a in declared if a.type == a.type.FLOAT}
    x = np.append(2 * random_array(rng, 200), np.float32([0, 0.5, -1.5, 2.5]))
    compare(operator, x.reshape(4, -1), opset=opset, **attributes)


@pytest.mark.parametrize(("operator", "opset"), versions(BINARY))
def test_pairs(rng, operator, opset):
    dtype = np.int32 if (operator, opset) == ("Equal", 7) else np.float32
    a, b = (
        np.round(2 * random_array(rng, shape), 1).astype(dtype) for shape in ((4, 5, 6), (5, 1))
    )
    compare(operator, a, b, opset=opset)


@pytest.mark.parametrize(("operator", "opset"), versions("Max Min Sum Mean"))
def test_any_number_of_operands(rng, operator, opset):
    shapes = [(2, 3)] * 3 if opset < 8 else [(2, 1), (3,), (4, 1, 1)]
    for count in (1, 3):
        compare(operator, *(random_array(rng, shape) for shape in shapes[:count]), opset=opset)


@pytest.mark.parametrize(
    ("operator", "dtype", "options"),
    [
        *[(name, "int32", {}) for name in ("Add", "Mul", "Div", "Mod", "Max", "Less")],
        *[(name, "int16", {}) for name in ("BitwiseAnd", "BitwiseOr", "BitwiseXor", "Mul")],
        *[(name, "bool", {"opset": 7}) for name in ("And", "Or", "Xor", "Equal")],
        ("Div", "uint8", {}),
        ("Mod", "int64", {"fmod": 1, "opset": 10}),
        ("Mod", "float32", {"fmod": 1}),
        ("Div", "float64", {}),
        ("Add", "float16", {}),
    ],
)
def test_other_types(rng, operator, dtype, options):
    a, b = random_array(rng, (8, 9), dtype), random_array(rng, 9, dtype)
    compare(operator, a, b // 100 | 1 if b.dtype.kind in "iu" else b, **options)


@pytest.mark.parametrize("direction", ["LEFT", "RIGHT"])
def test_bit_shift(rng, direction):
    x, counts = random_array(rng, 32, np.uint32), np.arange(32, dtype=np.uint32)
    compare("BitShift", x, counts, direction=direction, opset=11)


@pytest.mark.parametrize("exponent", ["int32", "int64", "float32", "float64"])
@pytest.mark.parametrize("base", ["int32", "int64", "float32"])
def test_powers_of_mixed_types(base, exponent):
    x = np.array([[-3], [-1], [1], [2], [7]], base)
    for powers in ([-3, -2, 0, 1, 5], 2, [3]):
        compare("Pow", x, np.array(powers, exponent))


def test_hard_swish_does_not_overflow():
    compare("HardSwish", np.array([3e38, -3e38], np.float32))


def test_clip(rng):
    x = np.append(random_array(rng, 20), np.float32([np.inf, -np.inf, np.nan]))
    low, high = np.float32(-0.5), np.float32(0.7)
    compare("Clip", x, opset=7, min=-0.5)
    compare("Clip", x, opset=7, min=-0.5, max=0.7)
    for bounds in ([], [low], [None, high], [high, low]):
        compare("Clip", x, *bounds, opset=11)
    compare("Clip", np.int64([2**62 + 1, -7]), np.int64(0), opset=12)


@pytest.mark.parametrize("attribute", ["detect_negative", "detect_positive"])
def test_one_sided_infinity(attribute):
    compare("IsInf", np.float32([np.inf, -np.inf, np.nan, -1]), opset=10, **{attribute: 0})


@pytest.mark.parametrize("opset", [9, 16])
def test_where_and_equal_take_strings(opset):
    words = np.array(["a", "", "b"], object)
    compare("Where", np.array([[True], [False]]), words, words[:1], opset=opset)
    compare("Equal", words, words[:1])


@pytest.mark.parametrize("axis", [None, 0, 2, -1])
@pytest.mark.parametrize(("operator", "opset"), versions("Softmax LogSoftmax Hardmax"))
def test_softmax_flattens_before_opset_13(rng, operator, opset, axis):
    compare(operator, np.round(3 * random_array(rng, (2, 3, 4, 5))), opset=opset, axis=axis)


@pytest.mark.parametrize(("operator", "opset"), versions("Cast"))
def test_casts_between_plain_types(operator, opset):
    kinds = ["bool", "uint8", "int64", "float16", "float32"]
    for source, to in zip(kinds, kinds[2:] + kinds[:2]):
        x = np.array([0, 0.4, 1, 2.7, 100]).astype(source)
        compare(operator, x, to=onnx.helper.np_dtype_to_tensor_dtype(np.dtype(to)), opset=opset)


@pytest.mark.parametrize(
    ("x", "to"),
    [
        (np.float32([314.15926, 1e-7, 1e20, 3, -0.0, np.nan, np.inf, -np.inf]), "STRING"),
        (np.float64([1 / 3]), "STRING"),
        (np.int64([2**62 + 1, -5]), "STRING"),
        (np.array([True, False]), "STRING"),
        (np.array(["1e-5", "+INF", "-inf", "NaN", "3.14"], object), "FLOAT"),
        (np.array(["4611686018427387905", "-7", "100.5"], object), "INT64"),
        (np.array(["0", "2"], object), "BOOL"),
        (np.int16([200, -200]), "INT8"),
        (np.float32([1e6, -1e6]), "FLOAT16"),
    ],
)
def test_casts_of_text_and_of_values_out_of_range(x, to):
    compare("Cast", x, to=getattr(TensorProto, to))


@pytest.mark.parametrize(
    ("operator", "with_bias", "attributes"),
    [
        ("Gelu", False, {}),
        ("BiasGelu", True, {}),
        ("FastGelu", False, {}),
        ("FastGelu", True, {}),
        ("QuickGelu", False, {}),
        ("QuickGelu", False, {"alpha": 0.7}),
    ],
)
def test_fused_gelu(rng, operator, with_bias, attributes):
    bias = [random_array(rng, 7)] * with_bias
    compare(operator, 3 * random_array(rng, (2, 5, 7)), *bias, **MICROSOFT, **attributes)


def scaling(rng, dtype, shape=()):
    scale = np.asarray(rng.uniform(0.01, 0.05, shape), np.float32)
    return scale, np.asarray(random_array(rng, shape, dtype) // 2)


@pytest.mark.parametrize(
    ("shape", "dtype", "options"),
    [
        ((), "uint8", {"opset": 10}),
        ((7,), "int8", {"opset": 13}),
        ((4,), "uint8", {"opset": 19, "axis": -1}),
        ((2, 3, 4), "int16", {"opset": 21, "block_size": 3}),
        ((2, 7, 2), "uint8", {"opset": 23, "block_size": 2, "axis": 2}),
        ((1,), "int8", {"opset": 25}),
        ((), "uint16", MICROSOFT),
        ((2,), "int8", {**MICROSOFT, "axis": 0}),
    ],
)
def test_quantize_and_dequantize_linear(rng, shape, dtype, options):
    operands = scaling(rng, dtype, shape)
    compare("QuantizeLinear", 3 * random_array(rng, (2, 7, 4)), *operands, **options)
    model = onnx_operator(
        "DequantizeLinear", random_array(rng, (2, 7, 4), dtype), *operands, **options
    )
    assert_matches_onnxruntime(*model, rtol=0, floor=0)


def test_quantize_linear_rounds_halves_to_even():
    compare("QuantizeLinear", np.float32([0.5, 1.5, 2.5, -9, 1e9, np.inf]), np.float32(1))


@pytest.mark.parametrize(("gain", "offset"), [(1, 0), (1, 9), (1, -9), (0, 0)])
def test_dynamic_quantize_linear(rng, gain, offset):
    compare("DynamicQuantizeLinear", gain * random_array(rng, (9, 50)) + offset, outputs=3)


@pytest.mark.parametrize("dtype", ["uint8", "int8"])
@pytest.mark.parametrize("shape", [(40, 50), (50,), ()])
@pytest.mark.parametrize("operator", ["QLinearAdd", "QLinearMul", "QLinearWhere"])
def test_qlinear_pairs(rng, operator, shape, dtype):
    a, b = ((random_array(rng, s, dtype), *scaling(rng, dtype)) for s in ((40, 50), shape))
    condition = [random_array(rng, 50, bool)] * (operator == "QLinearWhere")
    compare(operator, *condition, *a, *b, *scaling(rng, dtype), **MICROSOFT)


@pytest.mark.skipif(
    platform.machine() != "x86_64", reason="onnxruntime's ties follow the processor"
)
@pytest.mark.parametrize("shapes", [((256, 1), (256,)), ((256,), (256, 1))])
def test_qlinear_add_decides_ties_as_onnxruntime_does(rng, shapes):
    a, b = (np.arange(256, dtype=np.uint8).reshape(shape) for shape in shapes)
    scale, zero = scaling(rng, np.uint8)
    compare(
        "QLinearAdd", a, scale, zero, b, scale * np.float32(0.3), zero, scale * 2, zero, **MICROSOFT
    )


@pytest.mark.parametrize("dtype", ["uint8", "int8"])
@pytest.mark.parametrize(
    ("operator", "attributes"),
    [
        ("QLinearSigmoid", {}),
        ("QLinearLeakyRelu", {"alpha": 0.3}),
        ("QLinearSoftmax", {"axis": 1, "version": 11}),
        ("QLinearSoftmax", {"axis": 1, "version": 13}),
    ],
)
def test_qlinear_functions(rng, operator, attributes, dtype):
    x = random_array(rng, (20, 6, 5), dtype)
    output = np.float32(0.0041), np.array(np.iinfo(dtype).min + 9, dtype)
    proto, feed = onnx_operator(
        operator, x, *scaling(rng, dtype), *output, constant=(1, 2, 3, 4), **MICROSOFT, **attributes
    )
    # The attribute `opset` has the name of the builder's own keyword.
    for attribute in proto.graph.node[0].attribute:
        attribute.name = attribute.name.replace("version", "opset")
    assert_matches_onnxruntime(proto, feed)
