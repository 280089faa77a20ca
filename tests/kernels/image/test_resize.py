import numpy as np
import pytest

import luci_interp as luci
from luci_interp import AffineQuantization, CheckError, ModelError
from tests.support.circle_models import (
    Operand,
    assert_matches_litert,
    circle_operator,
    constant,
    result,
)
from tests.support.kernels import assert_agrees, random_array
from tests.support.onnx_models import assert_matches_onnxruntime, onnx_operator
from tests.support.spatial import random_quantization, run_model, zeros

COORDINATES = [
    "half_pixel",
    "half_pixel_symmetric",
    "pytorch_half_pixel",
    "align_corners",
    "asymmetric",
]
FILTERS = [
    *[
        {"nearest_mode": mode}
        for mode in ("round_prefer_floor", "round_prefer_ceil", "floor", "ceil")
    ],
    {"mode": "linear"},
    {"mode": "linear", "antialias": 1},
    {"mode": "cubic"},
    {"mode": "cubic", "cubic_coeff_a": -0.5, "exclude_outside": 1},
    {"mode": "cubic", "antialias": 1, "exclude_outside": 1},
]
TABLES = {
    "RESIZE_BILINEAR": "ResizeBilinearOptions",
    "RESIZE_NEAREST_NEIGHBOR": "ResizeNearestNeighborOptions",
}
NOTHING = zeros(0)


def random_image(rng, dtype=np.float32):
    return random_array(rng, (2, 2, *rng.integers(5, 15, 2)), dtype)


def random_scales(rng, choices=(0.3, 0.5, 0.7, 1.5, 2, 2.6)):
    return np.float32([1, 1, *rng.choice(choices, 2)])


def resize(*operands, coordinates="half_pixel", **attributes):
    return onnx_operator(
        "Resize", *operands, coordinate_transformation_mode=coordinates, **attributes
    )


@pytest.mark.parametrize("attributes", FILTERS, ids=lambda a: "-".join(map(str, a.values())))
@pytest.mark.parametrize("coordinates", COORDINATES)
def test_every_filter_and_convention_matches_onnxruntime(rng, coordinates, attributes):
    x, sizes = random_image(rng), [2, 2, *rng.integers(1, 30, 2)]
    for target in ((random_scales(rng),), (None, sizes)):
        assert_matches_onnxruntime(*resize(x, None, *target, coordinates=coordinates, **attributes))


@pytest.mark.parametrize("mode", ["nearest", "linear"])
@pytest.mark.parametrize("dtype", [np.uint8, np.int8, np.int32])
def test_integers_match_onnxruntime(rng, dtype, mode):
    for coordinates in COORDINATES:
        x, scales = random_image(rng, dtype), random_scales(rng, (0.3, 0.7, 1, 1.5, 2.6))
        for order in ([0, 1, 2, 3], [0, 2, 3, 1]):
            operands = x.transpose(order).copy(), None, scales[order]
            assert_matches_onnxruntime(*resize(*operands, coordinates=coordinates, mode=mode))


def test_antialiased_bytes_match_onnxruntime(rng):
    x = random_image(rng, np.uint8)
    assert_matches_onnxruntime(
        *resize(x, None, np.float32([1, 1, 0.5, 0.3]), mode="linear", antialias=1)
    )


def test_a_tie_that_float32_misses_is_still_a_tie():
    # Cell 8 lies at 7.5, which float32 makes 7.4999995.
    x, attributes = np.arange(15, dtype=np.float32), {"nearest_mode": "round_prefer_ceil"}
    assert_matches_onnxruntime(*resize(x, None, None, [16], coordinates="asymmetric", **attributes))


@pytest.mark.parametrize("mode", ["nearest", "linear"])
def test_old_versions_match_onnxruntime(rng, mode):
    x, up = random_image(rng), random_scales(rng, (1.5, 2, 2.6))
    mixed = np.float32([1, 1, 0.6, 1.7])
    for model in (
        onnx_operator("Upsample", x, opset=7, mode=mode, scales=up.tolist()),
        onnx_operator("Upsample", x, up, opset=9, mode=mode),
        onnx_operator("Resize", x, mixed, opset=10, mode=mode),
        resize(x, NOTHING, mixed, opset=11, mode=mode, coordinates="tf_half_pixel_for_nn"),
        resize(x, NOTHING, NOTHING, [2, 2, 4, 17], opset=11, mode=mode),
        resize(x, None, mixed, opset=13, mode=mode),
    ):
        assert_matches_onnxruntime(*model)


@pytest.mark.parametrize("policy", ["stretch", "not_larger", "not_smaller"])
def test_axes_and_aspect_ratio_match_onnxruntime(rng, policy):
    attributes = {"axes": [3, 2], "keep_aspect_ratio_policy": policy, "mode": "linear"}
    assert_matches_onnxruntime(
        *resize(random_image(rng), None, None, [17, 4], opset=18, **attributes)
    )


@pytest.mark.parametrize("mode", ["nearest", "linear", "cubic"])
def test_cropping_matches_onnxruntime(rng, mode):
    region = np.float32([0, 0, 0.21, -0.3, 1, 1, 1.4, 0.83])
    attributes = {"coordinates": "tf_crop_and_resize", "extrapolation_value": 7.0, "mode": mode}
    for target in ((random_scales(rng),), (None, [2, 2, 1, 19])):
        assert_matches_onnxruntime(*resize(random_image(rng), region, *target, **attributes))


@pytest.mark.parametrize("shape", [(1, 2, 5), (1, 2, 3, 4, 5)])
def test_other_ranks_match_onnxruntime(rng, shape):
    scales = np.float32([1, 1, 2.5, 0.6, 3][: len(shape)])
    for mode in ("nearest", "linear"):
        assert_matches_onnxruntime(*resize(random_array(rng, shape), None, scales, mode=mode))


def test_nearest_takes_strings():
    x = np.array(["a", "b"], object)
    assert_agrees(run_model(*resize(x, None, None, [4])), [x.repeat(2)])


def circle_resize(operator, x, size, align_corners=False, half_pixel=False):
    options = TABLES[operator], {"alignCorners": align_corners, "halfPixelCenters": half_pixel}
    y = result(x.array.dtype, (), x.quantization)
    return circle_operator(operator, [x, constant(np.int32(size))], [y], options)


@pytest.mark.parametrize("dtype", [np.float32, np.uint8, np.int8, np.int16])
@pytest.mark.parametrize(
    ("operator", "flags"),
    [
        *[(operator, flags) for operator in TABLES for flags in ((0, 0), (1, 0), (0, 1))],
        ("RESIZE_NEAREST_NEIGHBOR", (1, 1)),
    ],
)
def test_circle_matches_litert(rng, operator, flags, dtype):
    for _ in range(6):
        data = random_array(rng, (2, *rng.integers(1, 15, 2), 3), dtype)
        x = Operand(data, random_quantization(rng, dtype))
        assert_matches_litert(*circle_resize(operator, x, rng.integers(1, 30, 2), *flags))


def test_luci_finds_uint8_neighbours_in_fixed_point():
    x = Operand(np.arange(26, dtype=np.uint8).reshape(1, 1, 26, 1), AffineQuantization(1, 0))
    model = circle_resize("RESIZE_NEAREST_NEIGHBOR", x, [1, 22])
    # 11 * (26 / 22) falls just short of 13 in float32.
    assert run_model(*model, arithmetic="tflite")[0][0, 0, 11] == 12
    assert run_model(*model, arithmetic="luci")[0][0, 0, 11] == 13


@pytest.mark.parametrize(("width", "warns"), [(3, True), (4, False)])
def test_a_warning_says_when_luci_would_pick_other_pixels(width, warns):
    x = Operand(zeros(1, 1, 2, 1))
    content, feed = circle_resize("RESIZE_NEAREST_NEIGHBOR", x, [1, width], half_pixel=True)
    interpreter = luci.Interpreter(luci.load(content), arithmetic="luci")
    interpreter.run(feed)
    assert any("half_pixel_centers" in warning for warning in interpreter.warnings) == warns


def test_bilinear_takes_only_one_convention():
    with pytest.raises(ModelError, match="cannot both be set"):
        run_model(*circle_resize("RESIZE_BILINEAR", Operand(zeros(1, 1, 1, 1)), [2, 2], True, True))


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (resize(zeros(2)), "either scales or sizes"),
        (resize(zeros(2), None, [2.0], [4]), "not both"),
        (resize(zeros(2), None, [2.0, 2.0]), "the scales must have shape"),
        (resize(zeros(2), None, [0.0]), "must be positive and finite"),
        (resize(zeros(2), None, None, [4, 4]), "the sizes must have shape"),
        (resize(zeros(0), None, None, [4]), "empty axis 0 cannot grow"),
        (resize(zeros(2, dtype=bool), None, [2.0], mode="linear"), "of type bool"),
        (resize(zeros(2), [0.0], [2.0], coordinates="tf_crop_and_resize"), "region must have"),
        (resize(zeros(2), [0, np.inf], [2.0], coordinates="tf_crop_and_resize"), "be finite"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_operands_are_refused(model, message):
    with pytest.raises(CheckError, match=message):
        run_model(*model)
