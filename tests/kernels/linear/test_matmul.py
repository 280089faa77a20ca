import numpy as np
import pytest

import luci_interp as luci
from luci_interp import CheckError
from tests.support.kernels import assert_agrees, random_array
from tests.support.onnx_models import assert_matches_onnxruntime, onnx_operator

CONTRIB = {"opset": 1, "domain": "com.microsoft"}


def run(operator, *inputs, **attributes):
    proto, feed = onnx_operator(operator, *inputs, **attributes)
    return luci.Interpreter(luci.load(proto)).run(feed)[0]


@pytest.mark.parametrize(
    "shapes",
    [(4, 4), (4, (2, 4, 3)), ((2, 3, 4), 4), ((2, 3, 4), (4, 5)), ((2, 1, 3, 4), (5, 4, 2))],
)
@pytest.mark.parametrize(("dtype", "opset"), [("f4", 7), ("f8", 9), ("i4", 13), ("i8", 13)])
def test_matmul(rng, shapes, dtype, opset):
    inputs = [random_array(rng, shape, dtype) for shape in shapes]
    assert_matches_onnxruntime(*onnx_operator("MatMul", *inputs, opset=opset))


@pytest.mark.parametrize(("opset", "addend"), [(7, ()), (9, (3, 1)), (11, None), (13, (5,))])
def test_gemm(rng, opset, addend):
    a, b = random_array(rng, (4, 3)), random_array(rng, (5, 4))
    c = None if addend is None else random_array(rng, addend)
    attributes = {"transA": 1, "transB": 1, "alpha": 0.5, "beta": -2.0}
    assert_matches_onnxruntime(*onnx_operator("Gemm", a, b, c, opset=opset, **attributes))


def test_integer_gemm_keeps_every_bit():
    a, one = np.array([[2**60 + 1]]), np.array([[1]])
    assert run("Gemm", a, one, one, alpha=2.0, beta=-1.0).item() == 2**61 + 1


def test_float16_is_rounded_once():
    ones = np.ones(4096, np.float16)
    assert_agrees(run("MatMul", ones, ones), np.array(4096, np.float16))


@pytest.mark.parametrize(
    ("activation", "values"),
    [
        ("Relu", {}),
        ("Softplus", {}),
        ("Elu", {"activation_alpha": 0.5}),
        ("HardSigmoid", {"activation_alpha": 0.3, "activation_beta": 0.6}),
        ("Selu", {"activation_alpha": 1.5, "activation_gamma": 1.2}),
    ],
)
def test_fused_gemm(rng, activation, values):
    inputs = [random_array(rng, shape) for shape in [(3, 4), (4, 5), 5]]
    attributes = {"activation": activation, "beta": 0.5, **values, **CONTRIB}
    assert_matches_onnxruntime(*onnx_operator("FusedGemm", *inputs, **attributes))


@pytest.mark.parametrize(
    "flags", ["transA", "transB transBatchB", "transBatchA transA transBatchB"]
)
def test_fused_matmul(rng, flags):
    a, b = random_array(rng, (2, 3, 3, 3, 3))
    attributes = {**dict.fromkeys(flags.split(), 1), "alpha": 0.25, **CONTRIB}
    assert_matches_onnxruntime(*onnx_operator("FusedMatMul", a, b, **attributes))


@pytest.mark.parametrize(
    ("bits", "zeros"),
    [(2, "packed"), (4, None), (4, "packed"), (4, "float"), (8, None), (8, "packed")],
)
def test_matmul_nbits(rng, bits, zeros):
    zero_points = {
        "packed": random_array(rng, (5, (3 * bits + 7) // 8), np.uint8),
        "float": 8 + random_array(rng, (5, 3)),
    }
    weights = random_array(rng, (5, 3, 4 * bits), np.uint8)
    inputs = [random_array(rng, (2, 3, 80)), weights, random_array(rng, (5, 3))]
    inputs += [zero_points.get(zeros), None, random_array(rng, 5)]
    attributes = {"K": 80, "N": 5, "bits": bits, "block_size": 32, **CONTRIB}
    model = onnx_operator("MatMulNBits", *inputs, constant=(1, 2, 3), **attributes)
    assert_matches_onnxruntime(*model)


@pytest.mark.parametrize(
    ("equation", "shapes"),
    [
        ("bhqd, bhkd -> bhqk", [(2, 3, 4, 5), (2, 3, 6, 5)]),
        ("...ij,...jk", [(2, 1, 3, 4), (1, 5, 4, 2)]),
        ("ba", [(2, 3)]),
        ("iij->ji", [(3, 3, 2)]),
        ("ij,jk,kl->", [(2, 3), (3, 4), (4, 5)]),
        ("ij,ij->i", [(3, 1), (3, 4)]),
    ],
)
@pytest.mark.parametrize("dtype", [np.float32, np.int64])
def test_einsum(rng, equation, shapes, dtype):
    inputs = [random_array(rng, shape, dtype) for shape in shapes]
    assert_matches_onnxruntime(*onnx_operator("Einsum", *inputs, opset=12, equation=equation))


def test_det(rng):
    assert_matches_onnxruntime(*onnx_operator("Det", random_array(rng, (2, 3, 4, 4)), opset=11))


def test_grouped_matmul_selects_each_row_s_matrices(rng):
    x, weights, bias = (random_array(rng, shape) for shape in [(5, 4), (3, 2, 4), (3, 2)])
    groups = rng.integers(3, size=(5, 2))
    y = run("GroupedMatMul", x, weights, groups, bias, opset=29, transB=1)
    assert_agrees(y, np.einsum("mk,msnk->msn", x, weights[groups]) + bias[groups])
    with pytest.raises(CheckError, match="index -1 is out of range"):
        run("GroupedMatMul", x, weights, groups * 0 - 1, opset=29, transB=1)


@pytest.mark.parametrize(
    ("operator", "shapes", "attributes", "message"),
    [
        ("MatMul", [(), 2], {}, "does not take scalars"),
        ("MatMul", [(2, 3), (2, 3)], {}, "3 columns, 2 rows"),
        ("MatMul", [(2, 1, 1), (3, 1, 1)], {}, "do not broadcast"),
        ("Gemm", [(2, 3), 3], {}, "B must have rank 2"),
        ("Gemm", [(1, 3), (3, 2), (2, 2)], {}, "does not broadcast to"),
        ("FusedMatMul", [(2, 2), (2, 2)], {"transBatchA": 1, **CONTRIB}, "one rank above 2"),
        ("Det", [(2, 3)], {}, "square matrices"),
        ("Einsum", [2], {"equation": "i1"}, "is not letters"),
        ("Einsum", [2], {"equation": "i,j"}, "2 terms name 1 inputs"),
        ("Einsum", [2], {"equation": "ij"}, "does not suit"),
        ("Einsum", [2], {"equation": "i->ii"}, "repeats a label"),
        ("Einsum", [2], {"equation": "i->j"}, "no input has"),
        ("Einsum", [2, 3], {"equation": "i,i"}, "sizes 2 and 3"),
    ],
)
def test_bad_operands_are_refused(operator, shapes, attributes, message):
    with pytest.raises(CheckError, match=message):
        run(operator, *(np.zeros(shape, np.float32) for shape in shapes), **attributes)


@pytest.mark.parametrize(
    ("change", "message"),
    [({"bits": 3}, "3 bits"), ({"block_size": 24}, "power of two"), ({"N": 2}, "have 16 values")],
)
def test_bad_packing_is_refused(change, message):
    inputs = np.zeros(16, np.float32), np.zeros((1, 1, 8), np.uint8), np.ones(1, np.float32)
    with pytest.raises(CheckError, match=message):
        run("MatMulNBits", *inputs, **{"K": 16, "N": 1, "block_size": 16, **change}, **CONTRIB)
