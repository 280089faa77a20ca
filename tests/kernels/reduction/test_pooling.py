import numpy as np
import pytest

from luci_interp import AffineQuantization, CheckError
from luci_interp.kernels.reduction.pooling import MaxPool, MaxPoolParams
from tests.support.circle_models import Operand, assert_matches_litert, circle_operator, result
from tests.support.kernels import assert_agrees, random_array, run_kernel
from tests.support.onnx_models import assert_matches_onnxruntime, onnx_operator
from tests.support.spatial import MICROSOFT, random_quantization, run_model, zeros


def random_window(rng, rank, ceils=True, dilates=True):
    """Attributes for an image of at least 7 cells along each axis."""
    kernel = rng.integers(1, 4, rank)
    attributes = {"kernel_shape": kernel.tolist()}
    if rng.random() < 0.25:
        attributes["auto_pad"] = str(rng.choice(["SAME_UPPER", "SAME_LOWER", "VALID"]))
        return attributes | {"strides": rng.integers(1, kernel + 1).tolist()}
    attributes["strides"] = rng.integers(1, 4, rank).tolist()
    attributes["pads"] = rng.integers(0, np.tile(kernel, 2)).tolist()
    if ceils:
        attributes["ceil_mode"] = int(rng.integers(2))
    if dilates:
        attributes["dilations"] = rng.integers(1, 3, rank).tolist()
    return attributes


def random_image(rng, rank, dtype=np.float32):
    return random_array(rng, (2, *rng.integers(7, 10, rank + 1)), dtype)


@pytest.mark.parametrize("rank", [1, 2, 3])
@pytest.mark.parametrize("opset", [7, 8, 10, 11, 12, 22])
def test_max_pool_matches_onnxruntime(rng, opset, rank):
    for order in (0, 1, 0, 1):
        attributes = random_window(rng, rank, opset >= 10, opset >= 10)
        if opset >= 8:
            attributes |= {"outputs": 2, "storage_order": order}
        # Rounding makes ties, where the first must win.
        x = np.round(random_image(rng, rank))
        assert_matches_onnxruntime(*onnx_operator("MaxPool", x, opset=opset, **attributes))


@pytest.mark.parametrize("rank", [1, 2, 3])
@pytest.mark.parametrize("opset", [7, 10, 11, 19, 22])
def test_average_pool_matches_onnxruntime(rng, opset, rank):
    for with_pads in (0, 1, 1, 1):
        attributes = random_window(rng, rank, opset >= 10, opset >= 19)
        attributes |= {"opset": opset, "count_include_pad": with_pads}
        x = random_image(rng, rank)
        assert_matches_onnxruntime(*onnx_operator("AveragePool", x, **attributes))


def test_cells_past_the_pads_count_only_in_the_quantized_pool():
    attributes = {"kernel_shape": [3], "strides": [2], "pads": [1, 1], "count_include_pad": 1}
    x, attributes["ceil_mode"] = np.full((1, 1, 6), 60, np.uint8), 1
    assert_matches_onnxruntime(*onnx_operator("AveragePool", np.float32(x), opset=22, **attributes))
    assert_matches_onnxruntime(*qlinear_mean("QLinearAveragePool", x, **attributes))


@pytest.mark.parametrize("opset", [7, 11, 18, 22])
def test_lp_pool_matches_onnxruntime(rng, opset):
    for p in (1, 2, 3):
        attributes = random_window(rng, p, opset >= 18, opset >= 18)
        x = random_image(rng, p)
        assert_matches_onnxruntime(*onnx_operator("LpPool", x, opset=opset, p=p, **attributes))


@pytest.mark.parametrize("rank", [1, 2, 3])
@pytest.mark.parametrize(
    ("operator", "attributes"),
    [("GlobalAveragePool", {}), ("GlobalMaxPool", {}), ("GlobalLpPool", {"p": 3})],
)
def test_global_pools_match_onnxruntime(rng, operator, attributes, rank):
    assert_matches_onnxruntime(*onnx_operator(operator, random_image(rng, rank), **attributes))


@pytest.mark.parametrize("opset", [9, 11, 22])
@pytest.mark.parametrize("shape", [None, [2, 3, 7, 9]])
def test_max_unpool_matches_onnxruntime(rng, shape, opset):
    x = random_array(rng, (2, 3, 3, 4))
    indices = rng.permutation(2 * 3 * 5 * 8)[: x.size].reshape(x.shape)
    attributes = {"kernel_shape": [3, 2], "strides": [2, 2], "pads": [1, 0, 1, 0]}
    operands = (x, indices, shape) if shape else (x, indices)
    assert_matches_onnxruntime(*onnx_operator("MaxUnpool", *operands, opset=opset, **attributes))


def circle_pool(operator, x, **options):
    y = result(x.array.dtype, (), x.quantization)
    sizes = dict.fromkeys(["filterHeight", "filterWidth", "strideH", "strideW"], 1)
    return circle_operator(operator, [x], [y], ("Pool2DOptions", sizes | options))


@pytest.mark.parametrize(
    ("operator", "dtype"),
    [
        ("L2_POOL_2D", np.float32),
        *[
            (operator, dtype)
            for operator in ("MAX_POOL_2D", "AVERAGE_POOL_2D")
            for dtype in (np.float32, np.uint8, np.int8, np.int16)
        ],
    ],
)
def test_circle_matches_litert(rng, operator, dtype):
    for activation in (0, 0, 0, 1, 2, 3):
        x = Operand(random_image(rng, 2, dtype), random_quantization(rng, dtype))
        names = ["filterHeight", "filterWidth", "strideH", "strideW"]
        options = dict(zip(names, rng.integers(1, 6, 4).tolist()), padding=int(rng.integers(2)))
        assert_matches_litert(
            *circle_pool(operator, x, fusedActivationFunction=activation, **options)
        )


@pytest.mark.parametrize(("operator", "least"), [("AVERAGE_POOL_2D", -127), ("MAX_POOL_2D", -128)])
def test_luci_clamps_int8_only_where_it_has_a_kernel(operator, least):
    x = Operand(np.full((1, 1, 1, 1), -128, np.int8), AffineQuantization(1, 0))
    assert run_model(*circle_pool(operator, x), arithmetic="luci")[0].item() == least


@pytest.mark.parametrize("dtype", [np.uint8, np.int8])
def test_8_bit_max_pools_match_onnxruntime(rng, dtype):
    x, attributes = random_image(rng, 2, dtype), random_window(rng, 2)
    assert_matches_onnxruntime(*onnx_operator("MaxPool", x, **attributes))
    assert_matches_onnxruntime(*onnx_operator("NhwcMaxPool", x, **MICROSOFT, **attributes))


@pytest.mark.parametrize("channels_last", [0, 1])
@pytest.mark.parametrize("dtype", [np.uint8, np.int8])
@pytest.mark.parametrize("rank", [1, 2, 3])
def test_qlinear_pools_match_onnxruntime(rng, rank, dtype, channels_last):
    # Equal scales make many ties.
    for ratio in (1, 1, 0.5, 0.73):
        x, scale = random_image(rng, rank, dtype), np.float32(rng.uniform(0.01, 1))
        x_zero, y_zero = random_array(rng, 2, dtype)
        operands = x, scale, x_zero, scale * np.float32(ratio), y_zero
        common = MICROSOFT | {"channels_last": channels_last}
        assert_matches_onnxruntime(*onnx_operator("QLinearGlobalAveragePool", *operands, **common))
        whole = {"kernel_shape": x.shape[1:-1] if channels_last else x.shape[2:]}
        for window in (whole, random_window(rng, rank, dilates=False)):
            attributes = common | window | {"count_include_pad": int(rng.integers(2))}
            assert_matches_onnxruntime(
                *onnx_operator("QLinearAveragePool", *operands, **attributes)
            )


def qlinear_mean(operator, x, **attributes):
    quantization = np.float32(0.5), np.uint8(10), np.float32(0.25), np.uint8(3)
    return onnx_operator(operator, x, *quantization, **MICROSOFT, **attributes)


def test_qlinear_reduce_mean_rescales_the_mean():
    model = qlinear_mean(
        "QLinearReduceMean", np.uint8([[10, 13], [250, 255]]), axes=[-1], keepdims=0
    )
    assert_agrees(run_model(*model), [np.uint8([6, 255])])


def unpool(indices, *shape):
    return onnx_operator("MaxUnpool", zeros(1, 1, 2), indices, *shape, kernel_shape=[2])


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (onnx_operator("MaxPool", zeros(2, 2), kernel_shape=[1]), "needs a batch, a channel and"),
        (onnx_operator("MaxPool", zeros(1, 1, 2), kernel_shape=[1, 1]), "suit 1 spatial axes"),
        (onnx_operator("LpPool", zeros(1, 1, 2), kernel_shape=[1], p=0), "order 0 is not"),
        (onnx_operator("GlobalLpPool", zeros(1, 1, 2), p=-1), "order -1 is not"),
        (onnx_operator("GlobalMaxPool", zeros(2)), "has rank 1"),
        (unpool([[[0, -1]]]), "index -1 is out of range"),
        (unpool([0, 1]), "the indices must have shape"),
        (unpool([[[0, 1]]], [1, 2, 4]), "cannot be unpooled"),
        (qlinear_mean("QLinearGlobalAveragePool", np.uint8([[1]])), "at least rank 3"),
        (qlinear_mean("QLinearGlobalAveragePool", np.uint8([[[]]])), "mean of no codes"),
        (qlinear_mean("QLinearGlobalAveragePool", np.int8([[[1]]])), "share a type"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_operands_are_refused(model, message):
    with pytest.raises(CheckError, match=message):
        run_model(*model)


def test_indices_need_channels_first():
    with pytest.raises(CheckError, match="indices need channels first"):
        run_kernel(MaxPool, zeros(1, 2, 1), params=MaxPoolParams((1,)), outputs=[None, None])
