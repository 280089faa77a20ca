"""The generated suite catches faults of vector tails and of fusion, and its old cases stay."""

import hashlib

import pytest

from luci_interp.golden.conformance.generated import generated_cases
from luci_interp.golden.conformance.suites import find_cases
from tests.golden.conformance import engines
from tests.golden.conformance.engines import Engine, failing
from tests.golden.conformance.support import conformance
from tests.support.cli import cli


def named(pattern):
    return find_cases(["generated"], [f"^{pattern}_[0-9]+$"])


def stems(names):
    return {name.rpartition("_lanes")[0] for name in names}


def test_released_cases_keep_their_names():
    names = sorted(case.name for case in generated_cases() if "_lanes_" not in case.name)
    assert len(names) == 2705
    assert hashlib.sha256(" ".join(names).encode()).hexdigest()[:16] == "f1fbc4f29f16a97a"


def test_five_cases_give_each_axis_every_width():
    models = [case.model() for case in named("circle_FULLY_CONNECTED_qint16_lanes")]
    shapes = [(*model.inputs[0].type.shape, model.outputs[0].type.shape[1]) for model in models]
    assert [sorted(sizes) for sizes in zip(*shapes)] == [[15, 16, 17, 33, 65]] * 3


def test_only_wide_cases_catch_a_bias_dropped_after_the_last_block():
    engine = Engine(before=engines.drop_bias_tail)
    layers = "(onnx_(Conv|Gemm)|circle_((DEPTHWISE_)?CONV_2D|FULLY_CONNECTED))"
    assert not failing(engine, named(f"{layers}_(float32|qint8)_plain"))
    cases = named(f"{layers}_[a-z0-9]+_lanes")
    assert stems(failing(engine, cases)) == stems(case.name for case in cases)


@pytest.mark.parametrize(
    ("engine", "operators"),
    [
        (Engine(before=engines.skip_inner_tail), "MatMul|Gemm|BATCH_MATMUL|FULLY_CONNECTED"),
        (Engine(after=engines.skip_last_columns), "Conv|DEPTHWISE_CONV_2D"),
        (Engine(after=engines.skip_last_elements), "Sigmoid|SUB|TANH"),
    ],
    ids=["inner", "columns", "elements"],
)
def test_other_tails_are_caught_in_each_type(engine, operators):
    cases = named(f"(onnx|circle)_({operators})_(float32|qint8)_lanes")
    assert stems(failing(engine, cases)) == stems(case.name for case in cases)


@pytest.mark.parametrize(
    ("fault", "alone", "fused"),
    [
        (engines.pad_wrong_side, "Pad", "Pad-[a-z0-9_]+"),
        (engines.fold_norm_without_bias, "BatchNormalization", "Conv-BatchNormalization_float32"),
    ],
    ids=["pad", "norm"],
)
def test_only_chains_catch_a_fault_of_a_fused_pair(fault, alone, fused):
    engine = Engine(before=fault)
    assert not failing(engine, named(f"(onnx|circle)_{alone}_float32_(plain|lanes)"))
    chains = named(f"(onnx|circle)_{fused}_lanes")
    assert failing(engine, chains) == {case.name for case in chains}


@pytest.mark.parametrize(
    ("steps", "is_optimized", "passes"), [(1, False, False), (1, True, True), (2, True, False)]
)
def test_only_an_optimized_runtime_may_be_a_step_off(steps, is_optimized, passes):
    engine = Engine(after=engines.move_codes(steps), is_optimized=is_optimized)
    layers, moves = (named(f"circle_{name}_qint8_lanes") for name in ("MUL", "TRANSPOSE"))
    assert len(failing(engine, layers)) == (0 if passes else len(layers))
    assert len(failing(engine, moves)) == len(moves)


def test_an_exported_chain_still_allows_what_later_layers_make_of_a_step(tmp_path):
    chosen = "^circle_DEPTHWISE_CONV_2D-MUL-ADD-RELU6_qint8"
    assert (
        cli("conformance", "generated", "--filter", chosen, "--export", tmp_path / "x").status == 0
    )
    exported = find_cases([str(tmp_path / "x")])
    assert not failing(Engine(after=engines.move_codes(1), is_optimized=True), exported)
    assert len(failing(Engine(after=engines.move_codes(4), is_optimized=True), exported)) == 2
    assert conformance(tmp_path, tmp_path / "x")[0].status == 0
