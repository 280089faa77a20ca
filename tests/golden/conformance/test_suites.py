"""Whole suites. docs/conformance.md gives the reason for each exception listed here."""

import re

import onnx
import pytest

from luci_interp.golden.conformance.generated import generated_cases
from tests.golden.conformance.support import conformance, verdicts
from tests.support.cli import cli
from tests.support.oracles import onnxruntime_saturates
from tests.support.shared_data import DATA, needs_shared_data

NODE_CASES_NOT_PASSED = {
    "test_attention_4d_causal_fp16_expanded",
    "test_averagepool_3d_dilations_large_count_include_pad_is_1_ceil_mode_is_True",
    *(f"test_bernoulli{a}{b}" for a in ("", "_double", "_seed") for b in ("", "_expanded")),
    *(
        f"test_logsoftmax_small_log_probability_float{bits}_axis_{axis}_expanded{version}"
        for bits in (16, 32, 64)
        for axis in (-1, 0, 1)
        for version in ("", "_ver18")
    ),
}
ONNXRUNTIME_FAULTS = {
    "onnx_AveragePool_float32_plain_7",
    "onnx_Gather_string_ends_0",
    "onnx_Gather_string_plain_0",
    "onnx_MaxPool_float32_ties_0",
    "onnx_MaxPool_float64_plain_1",
    "onnx_MaxPool_float64_ties_0",
}
LITERT_FAULTS = {
    "circle_HARD_SWISH_float32_extreme_0",
    "circle_MAXIMUM_float32_nonfinite_0",
    "circle_MINIMUM_float32_nonfinite_0",
    "circle_REDUCE_MAX_float32_empty_1",
    "circle_REDUCE_MIN_float32_empty_0",
    "circle_REDUCE_MIN_float32_empty_1",
}


def not_passed(report):
    return {name for name, verdict in verdicts(report).items() if verdict != "pass"}


def saturates(name):
    is_product = re.match("onnx_(QLinearConv|QLinearMatMul|MatMulInteger)_uint8_lanes_", name)
    return is_product and onnxruntime_saturates()


def test_onnxs_node_cases(tmp_path):
    _, report = conformance(tmp_path)
    assert not_passed(report) == NODE_CASES_NOT_PASSED
    assert report["totals"]["luci-interp"]["pass"] >= 2200


def test_exported_node_cases_keep_their_values_and_tolerances(tmp_path):
    chosen = "^test_(optional_|identity_|cast_FLOAT_to_(INT4|FLOAT8E5M2)$|string_concat|bernoulli$)"
    _, direct = conformance(tmp_path, "--filter", chosen)
    assert cli("conformance", "--filter", chosen, "--export", tmp_path / "out").status == 0
    _, exported = conformance(tmp_path, tmp_path / "out")
    for case in (*direct["cases"], *exported["cases"]):
        del case["rerun"]
    assert exported["cases"] == direct["cases"]


@needs_shared_data
@pytest.mark.parametrize("suite", ["operators", "int16", "nets"])
def test_stored_circle_and_tflite_cases(suite, tmp_path):
    _, report = conformance(tmp_path, DATA / suite)
    names = [path.parent.name for path in (DATA / suite).glob("*/expected.npz")]
    assert verdicts(report) == dict.fromkeys(names, "pass")


@pytest.mark.parametrize(
    ("format", "backend", "their_faults", "they_lack"),
    [
        ("onnx", "onnxruntime", ONNXRUNTIME_FAULTS, "NOT_IMPLEMENTED|Dilation not supported"),
        ("circle", "litert", LITERT_FAULTS, "exists only in circle"),
    ],
    ids=["onnxruntime", "litert"],
)
def test_generated_cases_against_each_formats_runtime(
    format, backend, their_faults, they_lack, tmp_path
):
    _, report = conformance(tmp_path, "generated", "--filter", f"^{format}_", "--backend", backend)
    assert report["totals"][backend]["pass"] >= 1000
    for case in report["cases"]:
        if case["verdict"] == "unsupported":
            assert re.search(they_lack, case["message"]), case
        elif case["verdict"] != "pass" and not saturates(case["name"]):
            assert case["name"] in their_faults, case


@pytest.mark.parametrize(
    ("format", "backend"), [("onnx", "onnxruntime-optimized"), ("circle", "litert-xnnpack")]
)
def test_optimized_runtimes_pass_wide_cases_and_chains(format, backend, tmp_path):
    # Without VNNI, onnxruntime's products of uint8 by int8 saturate.
    chosen = f"^{format}_.*_(float32|qint8)_lanes_0$"
    _, report = conformance(tmp_path, "generated", "--filter", chosen, "--backend", backend)
    assert len(report["cases"]) > 100
    assert not not_passed(report)


def test_generated_onnx_models_are_valid():
    for case in generated_cases():
        if case.name.startswith("onnx_"):
            model = case.model()
            onnx.checker.check_model(model.origin, full_check=True)
            assert set(case.operators()) == {node.operator for node in model.nodes}, case.name
