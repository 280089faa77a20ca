import numpy as np
import pytest

import luci_interp as luci
from luci_interp import AffineQuantization, CheckError
from luci_interp.kernels.movement.depth_space import DepthToSpace, DepthToSpaceParams, SpaceToDepth
from tests.support.circle_models import Operand, assert_matches_litert, circle_operator, result
from tests.support.kernels import random_array, run_kernel
from tests.support.onnx_models import assert_matches_onnxruntime, onnx_operator

TABLES = {"DEPTH_TO_SPACE": "DepthToSpaceOptions", "SPACE_TO_DEPTH": "SpaceToDepthOptions"}


@pytest.mark.parametrize("dtype", [np.float32, np.int32, np.int64, np.uint8, np.int8])
@pytest.mark.parametrize("operator", TABLES)
def test_channels_last_matches_litert(rng, operator, dtype):
    quantization = AffineQuantization(0.5, 3) if np.dtype(dtype).itemsize == 1 else None
    x = Operand(random_array(rng, (2, 4, 6, 12), dtype), quantization)
    options = (TABLES[operator], {"blockSize": 2})
    assert_matches_litert(
        *circle_operator(operator, [x], [result(dtype, (), quantization)], options)
    )


@pytest.mark.parametrize(
    ("operator", "attributes"),
    [("DepthToSpace", {"mode": "DCR"}), ("DepthToSpace", {"mode": "CRD"}), ("SpaceToDepth", {})],
)
def test_channels_first_matches_onnxruntime(rng, operator, attributes):
    x = random_array(rng, (2, 18, 3, 6))
    assert_matches_onnxruntime(*onnx_operator(operator, x, blocksize=3, **attributes))


def test_a_change_of_scale_is_reported():
    x = Operand(np.zeros((1, 1, 1, 4), np.int8), AffineQuantization(0.5, 0))
    y = result(np.int8, (1, 2, 2, 1), AffineQuantization(0.25, 0))
    content, feed = circle_operator(
        "DEPTH_TO_SPACE", [x], [y], ("DepthToSpaceOptions", {"blockSize": 2})
    )
    interpreter = luci.Interpreter(luci.load(content))
    interpreter.run(feed)
    assert "without rescaling" in interpreter.warnings[0]


@pytest.mark.parametrize(
    ("kernel", "shape", "block", "message"),
    [
        (DepthToSpace, (1, 2, 4), 2, "rank 4, not 3"),
        (DepthToSpace, (1, 2, 2, 4), 0, "not positive"),
        (DepthToSpace, (1, 2, 2, 6), 2, "6 channels do not fill 2x2 blocks"),
        (SpaceToDepth, (1, 3, 2, 1), 2, "3x2 does not split"),
    ],
)
def test_bad_operands_are_refused(kernel, shape, block, message):
    with pytest.raises(CheckError, match=message):
        run_kernel(kernel, np.zeros(shape, np.float32), params=DepthToSpaceParams(block))


def test_params_may_be_left_out_only_if_all_have_defaults():
    x = np.float32([1, 2])
    assert run_kernel(luci.kernels.Add, x, x).tolist() == [2, 4]
    with pytest.raises(CheckError, match="needs its DepthToSpaceParams"):
        run_kernel(DepthToSpace, x)
