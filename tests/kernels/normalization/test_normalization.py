import numpy as np
import pytest

from luci_interp import AffineQuantization, CheckError, UnsupportedError
from tests.support.circle_models import Operand, assert_matches_litert, circle_operator, result
from tests.support.kernels import assert_agrees, random_array
from tests.support.onnx_models import assert_matches_onnxruntime, onnx_operator
from tests.support.spatial import random_quantization, run_model, run_onnxruntime, zeros


def batch_operands(rng, shape, statistics):
    scale, bias, mean, deviation = random_array(rng, (4, *statistics))
    return random_array(rng, shape), scale, bias, mean, deviation**2


@pytest.mark.parametrize("shape", [(4, 3), (2, 3, 4, 5)])
@pytest.mark.parametrize(
    ("opset", "attributes"),
    [
        *[(opset, {}) for opset in (7, 9, 14, 15)],
        (9, {"outputs": 5, "momentum": 0.7}),
        (14, {"outputs": 3, "training_mode": 1}),
        (15, {"outputs": 3, "training_mode": 1, "momentum": 0.2}),
    ],
)
def test_batch_normalization_matches_onnxruntime(rng, opset, attributes, shape):
    operands = batch_operands(rng, shape, (3,))
    assert_matches_onnxruntime(
        *onnx_operator("BatchNormalization", *operands, opset=opset, epsilon=0.1, **attributes)
    )


def test_statistics_for_each_pixel_match_onnxruntime(rng):
    operands = batch_operands(rng, (2, 3, 4), (3, 4))
    assert_matches_onnxruntime(*onnx_operator("BatchNormalization", *operands, opset=7, spatial=0))


@pytest.mark.parametrize(
    ("operator", "vectors", "attributes"),
    [
        ("InstanceNormalization", 6, {"opset": 7, "epsilon": 0.1}),
        ("InstanceNormalization", 6, {"opset": 22}),
        ("GroupNormalization", 6, {"opset": 21, "num_groups": 2, "epsilon": 0.1}),
        ("MeanVarianceNormalization", 0, {"opset": 9}),
        ("MeanVarianceNormalization", 0, {"opset": 13, "axes": [1, 3]}),
        ("LpNormalization", 0, {"opset": 7, "p": 1, "axis": 1}),
        ("LpNormalization", 0, {"opset": 22}),
        ("LRN", 0, {"opset": 7, "size": 3, "alpha": 0.5}),
        ("LRN", 0, {"opset": 13, "size": 5, "alpha": 2.0, "beta": 0.6, "bias": 3.0}),
    ],
)
def test_other_normalizations_match_onnxruntime(rng, operator, vectors, attributes):
    operands = random_array(rng, (2, 6, 3, 4)), *random_array(rng, (2 if vectors else 0, vectors))
    assert_matches_onnxruntime(*onnx_operator(operator, *operands, **attributes))


def test_group_normalization_once_scaled_whole_groups():
    x, scale, bias = np.float32([[0, 2, 5, 1]]), np.float32([2, 3]), np.float32([0, 10])
    model = onnx_operator("GroupNormalization", x, scale, bias, opset=18, num_groups=2)
    assert_agrees(run_model(*model), [np.float32([[-2, 2, 13, 7]])])


def test_an_even_response_window_reaches_further_ahead():
    model = onnx_operator("LRN", np.float32([[1, 2]]), size=2, alpha=2.0, beta=1.0, bias=0.0)
    assert_agrees(run_model(*model), [np.float32([[1 / 5, 2 / 4]])])


def circle_norm(operator, table, *operands, y=None, **options):
    y = y or result(np.float32)
    return circle_operator(operator, operands, [y], (table, options), format="circle")


@pytest.mark.parametrize(("shape", "channel_axis"), [((2, 4, 5, 3), 3), ((2, 3, 5), 1)])
def test_circle_instance_norm_matches_its_onnx_twin(rng, shape, channel_axis):
    x, (scale, bias) = random_array(rng, shape), random_array(rng, (2, 3))
    twin = onnx_operator("InstanceNormalization", np.moveaxis(x, channel_axis, 1), scale, bias)
    expected = np.moveaxis(run_onnxruntime(*twin)[0], 1, channel_axis).clip(0)
    options = {"epsilon": 1e-5, "fusedActivationFunction": 1}
    model = circle_norm("INSTANCE_NORM", "InstanceNormOptions", x, scale, bias, **options)
    assert_agrees(run_model(*model), [expected])


def test_circle_rms_norm_takes_one_scale_for_all():
    x, scale = np.float32([[[1, -7]]]), np.float32([2])
    model = circle_norm("RMS_NORM", "RmsNormOptions", x, scale, epsilon=75)
    assert_agrees(run_model(*model), [np.float32([[[0.2, -1.4]]])])


def l2_normalization(x, quantization=None, **options):
    y = result(x.array.dtype, (), quantization)
    return circle_norm("L2_NORMALIZATION", "L2NormOptions", x, y=y, **options)


@pytest.mark.parametrize("depth", [1, 2, 7, 300])
@pytest.mark.parametrize(("dtype", "middle"), [(np.float32, None), (np.uint8, 128), (np.int8, 0)])
def test_l2_normalization_matches_litert(rng, dtype, middle, depth):
    before = random_quantization(rng, dtype)
    data = random_array(rng, (2, 40, depth), dtype)
    data[0, 0] = before.zero_point[0] if before else 1e-9
    after = before and AffineQuantization(1 / 128, middle)
    assert_matches_litert(*l2_normalization(Operand(data, before), after))


def test_l2_normalization_fuses_no_activation():
    with pytest.raises(UnsupportedError, match="RELU"):
        run_model(*l2_normalization(Operand(zeros(2)), fusedActivationFunction=1))


def response_normalization(x, radius):
    options = {"radius": radius, "alpha": 0.5, "beta": 0.6, "bias": 2}
    table = "LocalResponseNormalizationOptions"
    return circle_norm("LOCAL_RESPONSE_NORMALIZATION", table, x, **options)


@pytest.mark.parametrize("radius", [0, 1, 2, 20])
def test_response_normalization_matches_litert(rng, radius):
    assert_matches_litert(*response_normalization(random_array(rng, (1, 2, 3, 7)), radius))


def test_lucis_response_window_is_onnxs(rng):
    x = random_array(rng, (1, 2, 3, 7))
    twin = onnx_operator("LRN", np.moveaxis(x, 3, 1), size=5, alpha=2.5, beta=0.6, bias=2.0)
    expected = np.moveaxis(run_onnxruntime(*twin)[0], 1, 3)
    assert_agrees(run_model(*response_normalization(x, 2), arithmetic="luci"), [expected])


IMAGE, PAIR = zeros(1, 2, 3), zeros(2)
STEPS = AffineQuantization(1, 0)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (onnx_operator("BatchNormalization", zeros(), *[PAIR] * 4), "needs a batch axis"),
        (onnx_operator("BatchNormalization", IMAGE, *[PAIR] * 3, zeros(3)), "the variance must"),
        (onnx_operator("BatchNormalization", IMAGE, *[PAIR] * 4, outputs=3), "only training"),
        (onnx_operator("InstanceNormalization", zeros(1, 2), PAIR, PAIR), "at least rank 3"),
        (onnx_operator("InstanceNormalization", IMAGE, PAIR, zeros(3)), "the bias must"),
        (onnx_operator("GroupNormalization", PAIR, PAIR, PAIR, num_groups=1), "at least rank 2"),
        (onnx_operator("GroupNormalization", IMAGE, PAIR, PAIR, num_groups=3), "into 3 groups"),
        (
            onnx_operator("GroupNormalization", IMAGE, zeros(1), PAIR, num_groups=1),
            "the scale must",
        ),
        (onnx_operator("MeanVarianceNormalization", IMAGE), "axis 3 is out of range"),
        (onnx_operator("LpNormalization", IMAGE, p=3), "1 or 2, not 3"),
        (onnx_operator("LRN", PAIR, size=1), "at least rank 2"),
        (onnx_operator("LRN", IMAGE, size=0), "size 0 is not positive"),
        (l2_normalization(Operand(np.int8([1]), STEPS), STEPS), "needs scale 1/128"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_operands_are_refused(model, message):
    with pytest.raises(CheckError, match=message):
        run_model(*model)
