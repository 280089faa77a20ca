import json

import ml_dtypes
import numpy as np
import onnx
import pytest
from onnx import helper

import luci_interp as luci
from luci_interp import AffineQuantization, InputError
from luci_interp.golden.conformance.cases import (
    ONNX_TOLERANCE,
    CaseTolerance,
    FolderCase,
    write_case,
)
from luci_interp.golden.conformance.differences import Differences
from luci_interp.golden.conformance.export import export
from luci_interp.golden.conformance.runner import checked_data
from luci_interp.golden.conformance.suites import find_cases
from tests.golden.conformance.support import X, negation
from tests.support.circle_models import Operand, circle_operator, result
from tests.support.onnx_models import onnx_model, onnx_operator


def read(folder):
    case = FolderCase("case", folder)
    return checked_data(case, case.model(), None)


def names(*suites, filters=()):
    return [case.name for case in find_cases([str(suite) for suite in suites], filters)]


@pytest.mark.parametrize(
    ("format", "files"),
    [
        ("onnx", {"model.onnx", "input_0.pb", "output_0.pb", "test_data_set_0", "data.json"}),
        ("circle", {"model.circle", "inputs.npz", "expected.npz", "data.json"}),
        ("tflite", {"model.tflite", "inputs.npz", "expected.npz", "data.json"}),
    ],
)
def test_a_written_case_reads_back(format, files, tmp_path):
    negation(tmp_path, format=format, atol=np.float32(0.5), arithmetic="tflite")
    assert {path.name for path in tmp_path.rglob("*")} == files
    settings = {"format_version": 1, "rtol": 0, "atol": 0.5, "arithmetic": "tflite"}
    assert json.loads((tmp_path / "data.json").read_text()) == settings
    [(inputs, expected)], tolerance, arithmetic = read(tmp_path)
    np.testing.assert_equal((inputs, expected), ([X], [-X]))
    assert (tolerance, arithmetic) == (CaseTolerance(0, 0.5), "tflite")


@pytest.mark.parametrize(
    "x",
    [X.astype(ml_dtypes.bfloat16), X.astype(ml_dtypes.int4), np.array(["a", "ö"], object)],
    ids=lambda x: str(x.dtype),
)
def test_an_archive_holds_types_that_numpy_lacks(x, tmp_path):
    content, _ = circle_operator("SQUEEZE", [x], [result(x.dtype, x.shape)])
    write_case(tmp_path, content, "tflite", [x], [x])
    [expected] = read(tmp_path).data_sets[0].expected
    assert (expected.dtype, expected.tolist()) == (x.dtype, x.tolist())


def test_onnxs_own_settings_keep_its_defaults(tmp_path):
    (negation(tmp_path) / "data.json").write_text('{"atol": 0.25}')
    assert read(tmp_path).tolerance == CaseTolerance(ONNX_TOLERANCE.rtol, 0.25, exact_integers=True)


@pytest.mark.parametrize(
    ("format", "file", "content", "message"),
    [
        ("onnx", "test_data_set_0/output_0.pb", None, "has 0 output file"),
        ("onnx", "test_data_set_0/output_1.pb", b"", "has 2 output file"),
        ("onnx", "test_data_set_0/input_0.pb", b"\xff\xff", "not a readable ONNX tensor"),
        ("onnx", "model.onnx", None, "has none of model.onnx"),
        ("circle", "expected.npz", None, "expected.npz: cannot be read"),
        ("circle", "inputs.npz", b"PK", "not a readable .npz"),
        ("circle", "inputs.npz", {"x": X}, "but the model needs"),
        ("circle", "inputs.npz", {"0": X.T}, r"must be float32\[2,3\]"),
        ("circle", "data.json", b"[]", "not a JSON object"),
        ("circle", "data.json", b'{"rtol": Infinity}', "must be finite"),
        ("circle", "data.json", b'{"atol": "1"}', "must be finite"),
        ("circle", "data.json", b'{"arithmetic": "new"}', "must be luci or tflite"),
        ("circle", "data.json", b'{"format_version": 2}', "format_version is not 1"),
    ],
)
def test_a_damaged_case_is_found_and_refused(format, file, content, message, tmp_path):
    path = negation(tmp_path / "case", format=format) / file
    if content is None:
        path.unlink()
    elif isinstance(content, dict):
        np.savez(path, **content)
    else:
        path.write_bytes(content)
    assert names(tmp_path) == ["case"]
    with pytest.raises(InputError, match=message):
        read(tmp_path / "case")


def test_a_suite_is_searched_down_to_its_cases_only(tmp_path):
    for name in ("b", "a/deep", "b/source", ".hidden"):
        negation(tmp_path / name)
    (tmp_path / "a" / "loop").symlink_to(tmp_path)
    assert names(tmp_path) == ["a/deep", "b"]
    assert names(tmp_path / "b") == ["b"]


def test_a_model_without_data_is_reported(tmp_path):
    (negation(tmp_path / "a").parent / "model.onnx").touch()
    with pytest.warns(UserWarning, match="a model but no data"):
        assert names(tmp_path) == ["a"]


def test_names_stay_unique_across_suites(tmp_path):
    suites = [negation(tmp_path / suite / "case").parent for suite in ("old", "new")]
    assert names(*suites) == ["case", "new/case"]


def test_a_filter_takes_part_of_a_name_or_a_whole_operator(tmp_path):
    negation(tmp_path / "first")
    negation(tmp_path / "second")
    assert names(tmp_path, filters=["CON"]) == ["second"]
    assert names(tmp_path, filters=["neg"]) == ["first", "second"]
    with pytest.raises(InputError, match="no case has a name or an operator that matches ne"):
        names(tmp_path, filters=["ne"])


def test_the_index_gives_the_arithmetic_also_of_a_case_named_alone(tmp_path):
    negation(tmp_path / "a", format="circle")
    (tmp_path / "index.json").write_text('{"a": {"arithmetic": "tflite"}}')
    for suite in (tmp_path, tmp_path / "a"):
        [case] = find_cases([str(suite)])
        assert case.data(case.model(), None).arithmetic == "tflite"


def test_an_export_carries_external_data(tmp_path):
    model = onnx_model([helper.make_node("Mul", ["x", "w"], ["y"])], {"x": X}, ["y"], {"w": X})
    write_case(tmp_path, model.SerializeToString(), "onnx", [X], [X * X])
    onnx.save(model, tmp_path / "model.onnx", save_as_external_data=True, size_threshold=0)
    export([FolderCase("case", tmp_path)], tmp_path / "out")
    exported = luci.load(tmp_path / "out" / "case" / "model.onnx")
    np.testing.assert_equal(luci.Interpreter(exported).run([X]), [X * X])


def compared(actual, expected, tolerance=None, model=None):
    comparison = Differences(tolerance)
    comparison.add(luci.load(model or onnx_operator("Identity", X)[0]), [actual], [expected])
    return comparison


def f32(*values):
    return np.array(values, np.float32)


@pytest.mark.parametrize(
    ("actual", "expected", "tolerance", "agrees"),
    [
        (f32(100.009, 0.0009), f32(100, 0), None, True),
        (f32(100.02, 0), f32(100, 0), None, False),
        (f32(100, 0.002), f32(100, 0), None, False),
        (f32(np.inf, 2), f32(np.inf, 1), None, False),
        (f32(np.nan, -np.inf), f32(np.nan, -np.inf), None, True),
        (f32(np.nan), f32(1), CaseTolerance(9, 9), False),
        (f32(np.inf), f32(-np.inf), CaseTolerance(9, 9), False),
        (f32(3e38), f32(np.inf), CaseTolerance(9, 9), False),
        (f32(2.9), f32(2), CaseTolerance(0.25, 0.5), True),
        (f32(3.1), f32(2), CaseTolerance(0.25, 0.5), False),
        (np.array([1 + 2j]), np.array([1 - 2j]), None, False),
        (np.array([2**62]), np.array([2**62 + 1]), CaseTolerance(1, 1), False),
        (np.array(True), np.array(False), CaseTolerance(1, 1), False),
        (np.array(["a"]), np.array(["a"], object), None, True),
        (np.array(["a"]), np.array(["b"], object), None, False),
        (X.astype(np.float64), X, None, False),
        (X[None], X, None, False),
        ([X, X], [X], None, False),
        ([-X], [X], None, False),
        (None, None, None, True),
        (None, X, None, False),
        ({1: 0.5}, {1: f32(0.5)[0, ...]}, None, True),
        ({1: 0.6}, {1: f32(0.5)[0, ...]}, None, False),
    ],
)
def test_comparison(actual, expected, tolerance, agrees):
    assert (not compared(actual, expected, tolerance).problems) == agrees


@pytest.mark.parametrize("format", ["onnx", "circle"])
def test_a_given_tolerance_covers_quantized_codes(format):
    codes, scale = np.array([-128, 100], np.int8), AffineQuantization(0.5, 0)
    model, _ = onnx_operator("QuantizeLinear", X, np.float32(1), np.int8(0))
    if format == "circle":
        model, _ = circle_operator("RELU", [Operand(codes, scale)], [result(np.int8, (2,), scale)])
    limits = [
        None,
        CaseTolerance(0, 2),
        CaseTolerance(0, 1),
        CaseTolerance(0.02, 0),
        CaseTolerance(0, 2, True),
    ]
    agreement = [not compared(codes + 2, codes, limit, model).problems for limit in limits]
    assert agreement == [False, True, False, True, False]


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
@pytest.mark.parametrize("value", [0, 1.5, -1000])
def test_the_worst_error_is_in_units_of_the_last_place(dtype, value):
    expected = np.array([value], dtype)
    assert compared(expected + 3 * np.spacing(expected), expected).max_ulp == 3


def test_the_worst_error_of_integers_does_not_wrap():
    ends = np.array([-(2**63), 2**63 - 1])
    assert compared(ends[::-1], ends).max_steps == 2**64 - 1
