import numpy as np
import pytest

from luci_interp import CheckError, DataType, TensorType
from luci_interp.kernels.movement.broadcast import BroadcastTo, Expand
from tests.support.circle_models import assert_matches_litert, circle_operator, constant, result
from tests.support.kernels import random_array, run_kernel
from tests.support.onnx_models import assert_matches_onnxruntime, onnx_operator


@pytest.mark.parametrize("dtype", [np.float32, np.bool_, np.int8, np.int64])
def test_broadcast_to_matches_litert(rng, dtype):
    inputs = [random_array(rng, (3, 1), dtype), constant(np.int32([2, 3, 4]))]
    assert_matches_litert(*circle_operator("BROADCAST_TO", inputs, [result(dtype)], version=2))


@pytest.mark.parametrize("kind", list(DataType))
def test_broadcast_to_takes_every_type(kind):
    y = run_kernel(BroadcastTo, np.ones(1, np.float32).astype(kind.numpy), np.array([2, 3]))
    assert (y.dtype, y.shape) == (kind.numpy, (2, 3))


@pytest.mark.parametrize("shape", [[1, 4], [2, 1, 1], [1], [3, 0]])
def test_expand_matches_onnxruntime(rng, shape):
    assert_matches_onnxruntime(*onnx_operator("Expand", random_array(rng, (3, 1)), np.array(shape)))


@pytest.mark.parametrize(
    ("kernel", "shape", "message"),
    [
        (BroadcastTo, [3, 4], "size 2 cannot broadcast to 3"),
        (BroadcastTo, [1, 4], "size 2 cannot broadcast to 1"),
        (BroadcastTo, [4], "rank 2 cannot shrink"),
        (BroadcastTo, [-1, 2, 4], "negative size"),
        (BroadcastTo, [2.0, 4.0], "vector of integers, not float64"),
        (Expand, [3, 4], "do not broadcast"),
    ],
)
def test_bad_shapes_are_refused(kernel, shape, message):
    with pytest.raises(CheckError, match=message):
        run_kernel(kernel, np.zeros((2, 4), np.float32), np.array(shape))


def test_broadcast_to_refuses_an_output_of_another_type():
    declared = [TensorType(DataType.INT32, (2,))]
    with pytest.raises(CheckError, match=r"float32, but .* declared as int32"):
        run_kernel(BroadcastTo, np.zeros(1, np.float32), np.array([2]), outputs=declared)
