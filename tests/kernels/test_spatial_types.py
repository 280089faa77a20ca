"""Reductions, pools, resizing and normalization in other float types, and on an empty batch."""

import ml_dtypes
import numpy as np
import pytest

from tests.support.kernels import assert_agrees, random_array
from tests.support.onnx_models import onnx_operator
from tests.support.spatial import run_model, run_onnxruntime

WINDOW = {"kernel_shape": [2, 3], "pads": [1, 1, 0, 1]}
SIZES = [None, None, np.int64([7, 3])]
# After the image come arrays, or the shapes of random floats in which "N" is the batch size.
CASES = [
    *[(f"Reduce{kind}", [np.int64([1, 3])], {}) for kind in ("Mean", "Max", "L2", "LogSumExp")],
    ("CumSum", [np.int64(2)], {}),
    *[(f"{kind}Pool", [], WINDOW) for kind in ("Max", "Average", "Lp")],
    *[(f"Global{kind}Pool", [], {}) for kind in ("Max", "Average", "Lp")],
    *[("Resize", SIZES, {"mode": mode, "axes": [2, 3]}) for mode in ("nearest", "linear", "cubic")],
    *[("GridSample", [("N", 3, 2, 2)], {"mode": mode}) for mode in ("nearest", "cubic")],
    ("BatchNormalization", [(4,)] * 4, {}),
    ("InstanceNormalization", [(4,)] * 2, {}),
    ("GroupNormalization", [(4,)] * 2, {"num_groups": 2}),
    ("LayerNormalization", [(6,)] * 2, {}),
    ("LpNormalization", [], {}),
    ("MeanVarianceNormalization", [], {}),
    ("LRN", [], {"size": 3, "alpha": 1.0}),
]
each_case = pytest.mark.parametrize(("operator", "others", "attributes"), CASES)


def build(operator, others, attributes, dtype=np.float32, batch=2):
    """The same values in every type: eighths, which even bfloat16 holds."""
    rng = np.random.default_rng(0)

    def operand(given):
        if not isinstance(given, tuple):
            return given
        values = random_array(rng, [batch if size == "N" else size for size in given])
        return (np.round(8 * (np.abs(values) if len(given) == 1 else values)) / 8).astype(dtype)

    return onnx_operator(operator, *map(operand, [("N", 4, 5, 6), *others]), **attributes)


@each_case
@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16])
def test_narrow_floats_round_once(operator, others, attributes, dtype):
    (expected,) = run_onnxruntime(*build(operator, others, attributes))
    (actual,) = run_model(*build(operator, others, attributes, dtype))
    assert actual.dtype == dtype
    assert_agrees(actual.astype(np.float32), expected, rtol=float(ml_dtypes.finfo(dtype).eps) / 2)


@each_case
def test_double_precision_runs_in_float64(operator, others, attributes):
    model = build(operator, others, attributes)
    (expected,) = run_onnxruntime(*model)
    assert_agrees(run_model(*model, precision="float64"), [expected.astype(np.float64)])


@each_case
def test_an_empty_batch_stays_empty(operator, others, attributes):
    (full,) = run_onnxruntime(*build(operator, others, attributes))
    assert_agrees(run_model(*build(operator, others, attributes, batch=0)), [full[:0]])
