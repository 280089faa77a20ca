import numpy as np
import pytest

from luci_interp import AffineQuantization, CheckError, UnsupportedError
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

ONNX_KINDS = ["L1", "L2", "LogSum", "LogSumExp", "Max", "Mean", "Min", "Prod", "Sum", "SumSquare"]


def onnx_reduction(kind, x, axes, opset=18, **attributes):
    if opset >= (13 if kind == "Sum" else 18):
        return onnx_operator(f"Reduce{kind}", x, np.int64(axes), opset=opset, **attributes)
    return onnx_operator(f"Reduce{kind}", x, opset=opset, axes=axes or None, **attributes)


def circle_reduction(operator, x, axes, quantization=None, keep_dims=False):
    y = result(x.array.dtype, (), quantization)
    options = ("ReducerOptions", {"keepDims": keep_dims})
    return circle_operator(operator, [x, constant(np.int32(axes))], [y], options)


@pytest.mark.parametrize("opset", [7, 11, 12, 13, 18, 20])
@pytest.mark.parametrize("kind", ONNX_KINDS)
def test_every_version_matches_onnxruntime(rng, kind, opset):
    x = random_array(rng, (2, 3, 4)) + (5 if kind == "LogSum" else 0)
    for axes, keepdims in (([], 0), ([2, 0], 0), ([-2], 1)):
        assert_matches_onnxruntime(*onnx_reduction(kind, x, axes, opset, keepdims=keepdims))


@pytest.mark.parametrize("dtype", [np.int32, np.int64])
@pytest.mark.parametrize("kind", ["L1", "L2", "Max", "Mean", "Min", "Prod", "Sum", "SumSquare"])
def test_integers_match_onnxruntime(rng, kind, dtype):
    assert_matches_onnxruntime(*onnx_reduction(kind, rng.integers(-9, 9, (8, 3), dtype), [1]))


def test_an_empty_list_of_axes_can_leave_only_the_elementwise_step():
    model = onnx_reduction("SumSquare", np.float32([2, -3]), [], noop_with_empty_axes=1)
    assert_agrees(run_model(*model), [np.float32([4, 9])])


def test_log_sum_exp_survives_extremes():
    x = np.float32([[1000, 1000], [-np.inf, -np.inf], [np.inf, 1]])
    expected = np.float32([[1000 + np.log(2)], [-np.inf], [np.inf]])
    assert_agrees(run_model(*onnx_reduction("LogSumExp", x, [1])), [expected])


def test_float16_is_summed_in_float32():
    x = np.full((4096, 2), 100, np.float16)
    assert_agrees(run_model(*onnx_reduction("Mean", x, [0])), [x[:1]])


@pytest.mark.parametrize(
    ("operator", "dtype"),
    [
        *[
            (operator, dtype)
            for operator in ("MEAN", "SUM", "REDUCE_MAX", "REDUCE_MIN")
            for dtype in (np.float32, np.int32, np.int64, np.uint8, np.int8, np.int16)
        ],
        *[("REDUCE_PROD", dtype) for dtype in (np.float32, np.int8, np.int16)],
        ("REDUCE_ANY", np.bool_),
        ("REDUCE_ALL", np.bool_),
    ],
)
def test_circle_matches_litert(rng, operator, dtype):
    for axes in ([1, 2], [-1], [0, 3, 0], [2], []):
        before = random_quantization(rng, dtype)
        keeps_scale = operator[-3:] in ("MAX", "MIN") or rng.random() < 0.3
        after = before if keeps_scale else random_quantization(rng, dtype)
        data = random_array(rng, rng.integers(2, 6, 4), dtype)
        if operator == "REDUCE_PROD" and before:
            data = np.clip(data.astype(int) % 31 - 15 + before.zero_point, -128, 127).astype(dtype)
        x, keep_dims = Operand(data, before), bool(rng.integers(2))
        assert_matches_litert(*circle_reduction(operator, x, axes, after, keep_dims))


@pytest.mark.parametrize(
    ("codes", "scales", "expected"),
    [
        # The mean, 1.5, times 1/3 is a tie in float32.
        (np.uint8([1, 2, 1, 2]), (1, 3), 1),
        (np.int16([-32768] * 4), (1, 1), -32767),
        # The sum 3 is halved to 2 before it is divided by 4.
        (np.int16([3, 0, 0, 0]), (1, 2), 1),
    ],
)
def test_luci_has_its_own_means(codes, scales, expected):
    before, after = (AffineQuantization(scale, 0) for scale in scales)
    model = circle_reduction(
        "MEAN", Operand(codes.reshape(1, 2, 2, 1), before), [1, 2], after, True
    )
    assert run_model(*model, arithmetic="luci")[0].item() == expected


@pytest.mark.parametrize("reverse", [False, True])
@pytest.mark.parametrize("exclusive", [False, True])
@pytest.mark.parametrize("dtype", [np.float32, np.int32, np.int64])
def test_cumulative_sums_match_both_oracles(rng, dtype, exclusive, reverse):
    x, axis = random_array(rng, (2, 5, 3), dtype), np.int32(-2)
    flags = {"exclusive": exclusive, "reverse": reverse}
    for opset in (11, 14):
        assert_matches_onnxruntime(*onnx_operator("CumSum", x, axis, opset=opset, **flags))
    options = ("CumsumOptions", flags)
    assert_matches_litert(*circle_operator("CUMSUM", [x, constant(axis)], [result(dtype)], options))


def test_an_exclusive_product_starts_at_one():
    model = onnx_operator("CumProd", np.int32([1, 2, 3]), 0, opset=26, exclusive=1, reverse=1)
    assert_agrees(run_model(*model), [np.int32([6, 3, 1])])


def test_log_cum_sum_exp_treats_each_prefix_alone():
    x = np.float32([-np.inf, 0, 0, 1000, np.inf, np.nan])
    expected = np.float32([-np.inf, 0, np.log(2), 1000, np.inf, np.nan])
    assert_agrees(run_model(*onnx_operator("LogCumSumExp", x, opset=29)), [expected], floor=0)


def reduce_window(function, x, initial):
    geometry = [constant(np.int64(values)) for values in ([2, 3], [2, 1], [1, 2])]
    options = ("ReduceWindowOptions", {"reduceFunction": function})
    return circle_operator("REDUCE_WINDOW", [x, initial, *geometry], [result(x.dtype)], options)


@pytest.mark.parametrize("dtype", [np.float32, np.int32])
@pytest.mark.parametrize("function", range(1, 7))
def test_reduce_window_matches_litert(rng, function, dtype):
    x = rng.integers(-3, 4, (7, 9)).astype(dtype)
    assert_matches_litert(*reduce_window(function, x, dtype(0 if function == 6 else 2)))


def test_reduce_window_needs_a_known_function():
    with pytest.raises(UnsupportedError, match="function UNSUPPORTED"):
        run_model(*reduce_window(0, zeros(7, 9), zeros()))


STEPS = AffineQuantization(1, 0)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (onnx_reduction("Sum", zeros(2), [1]), "axis 1 is out of range"),
        (onnx_reduction("Sum", zeros(2, dtype=bool), [0]), "of type bool"),
        (onnx_reduction("Mean", zeros(0, dtype=np.int32), [0]), "mean of no integers"),
        (onnx_operator("CumSum", zeros(2), [0, 0]), "the axis must be one value"),
        (onnx_operator("CumSum", zeros(2), 0.0), "an axis of type float64"),
        (circle_reduction("REDUCE_ANY", Operand(zeros(2)), [0]), "of type float32"),
        (circle_reduction("REDUCE_PROD", Operand(np.uint8([1]), STEPS), [0]), "quantized uint8"),
        (circle_reduction("REDUCE_PROD", Operand(np.int8([]), STEPS), [0]), "product of no"),
        (reduce_window(1, zeros(7, 9), zeros(2)), "initial value must be one value"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_operands_are_refused(model, message):
    with pytest.raises(CheckError, match=message):
        run_model(*model)
