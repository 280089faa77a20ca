import numpy as np
import pytest

from luci_interp import CheckError
from tests.support.kernels import assert_agrees, random_array
from tests.support.onnx_models import assert_matches_onnxruntime, onnx_operator
from tests.support.spatial import run_model, zeros


@pytest.mark.parametrize("align_corners", [0, 1])
@pytest.mark.parametrize("padding", ["zeros", "border", "reflection"])
@pytest.mark.parametrize(
    ("opset", "mode", "rank"),
    [
        *[(16, mode, 2) for mode in ("nearest", "bilinear", "bicubic")],
        (20, "linear", 3),
        (22, "nearest", 3),
        (22, "cubic", 2),
    ],
)
def test_grid_sample_matches_onnxruntime(rng, opset, mode, rank, padding, align_corners):
    x = random_array(rng, (2, 3, *rng.integers(2, 6, rank)))
    grid = 2 * random_array(rng, (2, *rng.integers(3, 7, rank), rank))
    attributes = {"mode": mode, "padding_mode": padding, "align_corners": align_corners}
    assert_matches_onnxruntime(*onnx_operator("GridSample", x, grid, opset=opset, **attributes))


@pytest.mark.parametrize(("padding", "expected"), [("zeros", [0, 0]), ("border", [3, 5])])
def test_infinity_is_outside_the_image(padding, expected):
    x, grid = np.float32([[[3, 5]]]), np.float32([[[-np.inf], [np.inf]]])
    model = onnx_operator("GridSample", x, grid, padding_mode=padding)
    assert_agrees(run_model(*model), [np.float32([[expected]])])


@pytest.mark.parametrize("align_corners", [0, 1])
@pytest.mark.parametrize("sizes", [(3, 5), (2, 3, 4)])
def test_affine_grid_matches_onnxruntime(rng, sizes, align_corners):
    theta = random_array(rng, (2, len(sizes), len(sizes) + 1))
    assert_matches_onnxruntime(
        *onnx_operator("AffineGrid", theta, [2, 1, *sizes], align_corners=align_corners)
    )


def random_regions(rng):
    """Some are tiny, and some lie partly or wholly outside the image."""
    starts = rng.uniform(-6, 22, (12, 2))
    corners = np.float32(np.hstack([starts, starts + rng.uniform(0, 4, (12, 2)) ** 2]))
    return random_array(rng, (2, 3, 8, 10)), corners, rng.integers(0, 2, 12)


@pytest.mark.parametrize("sampling_ratio", [0, 1, 2])
@pytest.mark.parametrize("mode", ["avg", "max"])
@pytest.mark.parametrize(
    "version",
    [
        {"opset": 10},
        {"opset": 16},
        {"opset": 16, "coordinate_transformation_mode": "output_half_pixel"},
    ],
)
def test_roi_align_matches_onnxruntime(rng, version, mode, sampling_ratio):
    attributes = {"output_height": 2, "output_width": 3, "spatial_scale": 0.5, "mode": mode}
    attributes |= version | {"sampling_ratio": sampling_ratio}
    assert_matches_onnxruntime(*onnx_operator("RoiAlign", *random_regions(rng), **attributes))


@pytest.mark.parametrize("bins", [(1, 1), (2, 3), (7, 7)])
def test_max_roi_pool_matches_onnxruntime(rng, bins):
    x, corners, images = random_regions(rng)
    regions = np.float32(np.column_stack([images, corners]))
    assert_matches_onnxruntime(
        *onnx_operator("MaxRoiPool", x, regions, pooled_shape=bins, spatial_scale=0.5)
    )


IMAGE, REGION = zeros(1, 1, 2, 2), zeros(1, 4)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (onnx_operator("GridSample", zeros(1, 1), zeros(1, 1)), "at least rank 3"),
        (onnx_operator("GridSample", IMAGE, zeros(1, 2)), "the grid must have rank 4"),
        (onnx_operator("GridSample", IMAGE, zeros(1, 2, 2, 3)), "the grid must have shape"),
        (onnx_operator("GridSample", zeros(1, 1, 0), zeros(1, 1, 1)), "no cells to sample"),
        (onnx_operator("AffineGrid", zeros(1, 2, 3), [1, 1, 2]), "rank 4 or 5"),
        (onnx_operator("AffineGrid", zeros(1, 2, 3), [2, 1, 2, 2]), "theta must have shape"),
        (onnx_operator("RoiAlign", zeros(1, 1, 0, 2), REGION, [0]), "no cells to pool"),
        (onnx_operator("RoiAlign", IMAGE, REGION, [-1]), "index -1 is out of range"),
        (onnx_operator("RoiAlign", IMAGE, REGION, [0, 0]), "the batch indices must"),
        (onnx_operator("RoiAlign", IMAGE, REGION + np.nan, [0]), "must be finite"),
        (onnx_operator("RoiAlign", IMAGE, REGION, [0], sampling_ratio=-1), "-1 is negative"),
        (onnx_operator("RoiAlign", IMAGE, REGION, [0], output_width=0), "positive height"),
        (onnx_operator("MaxRoiPool", IMAGE, REGION, pooled_shape=[1, 1]), "regions must have"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_operands_are_refused(model, message):
    with pytest.raises(CheckError, match=message):
        run_model(*model)
