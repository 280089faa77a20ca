"""`conformance MODEL`."""

import shlex

import numpy as np
import onnx
import pytest
from onnx.helper import make_node

from luci_interp.golden.conformance.suites import find_cases
from luci_interp.golden.runtimes.registry import runtime_named
from tests.golden.conformance import engines
from tests.golden.conformance.engines import Engine, failing
from tests.golden.conformance.support import conformance, verdicts
from tests.support.cli import assert_refused, cli
from tests.support.onnx_models import onnx_model
from tests.support.shared_data import DATA, needs_shared_data

RANDOM = np.random.default_rng(0)


def normal(*shape):
    return RANDOM.normal(size=shape).astype(np.float32)


X = normal(1, 3, 6, 6)


def saved(path, nodes, inputs, constants=None):
    onnx.save(onnx_model(nodes, inputs, ["y"], constants), path)
    return path


@pytest.fixture
def network(tmp_path):
    nodes = [
        make_node("Pad", ["x", "pads"], ["padded"]),
        make_node("Conv", ["padded", "w1", "b1"], ["wide"]),
        make_node("Relu", ["wide"], ["shared"]),
        make_node("Identity", ["stored"], ["w2"]),
        make_node("Conv", ["shared", "w2"], ["inner"]),
        make_node("Add", ["inner", "shared"], ["y"]),
    ]
    constants = {"w1": normal(24, 3, 3, 3), "b1": normal(24), "stored": normal(24, 24, 1, 1)}
    constants["pads"] = np.array([0, 0, 0, 2, 0, 0, 1, 0])
    return saved(tmp_path / "my net.onnx", nodes, {"x": X}, constants)


def test_each_layer_and_each_chain_that_could_be_fused_is_a_case(network, tmp_path):
    outcome, report = conformance(tmp_path, network, "--backend", "onnxruntime-optimized")
    assert outcome.status == 0
    # Add also needs Relu's result, so no runtime can fuse Relu into the second Conv.
    names = "0_Pad 1_Conv 0-1_Pad-Conv 2_Relu 1-2_Conv-Relu 0-2_Pad-Conv-Relu 4_Conv 5_Add"
    assert verdicts(report) == dict.fromkeys([*names.split(), "4-5_Conv-Add"], "pass")


@pytest.mark.parametrize(
    ("fault", "names"),
    [
        (engines.drop_bias_tail, {"1_Conv", "0-1_Pad-Conv", "1-2_Conv-Relu", "0-2_Pad-Conv-Relu"}),
        (engines.pad_wrong_side, {"0-1_Pad-Conv", "0-2_Pad-Conv-Relu"}),
    ],
)
def test_a_fault_fails_just_the_cases_that_hold_it(network, fault, names):
    assert failing(Engine(before=fault), find_cases([str(network)])) == names


def test_cases_have_the_given_values_and_rerun_with_them(network, tmp_path):
    np.save(tmp_path / "x.npy", np.concatenate([X, 2 * X]))
    words = [network, "--inputs", tmp_path / "x.npy", "--samples", "2", "--filter", "^0_"]
    _, report = conformance(tmp_path, *words, "--backend=onnxruntime", "--export", tmp_path / "out")
    for name, x in (("0_Pad", X), ("0_Pad_sample_1", 2 * X)):
        (case,) = find_cases([str(tmp_path / "out" / name)])
        (expected,) = case.data(case.model(), None).data_sets[0].expected
        np.testing.assert_array_equal(expected, np.pad(x, [(0, 0), (0, 0), (0, 1), (2, 0)]))
    last = report["cases"][-1]
    _, again = conformance(tmp_path, *shlex.split(last["rerun"])[2:])
    assert again["cases"] == [last]


def test_workers_give_the_same_report(network, tmp_path):
    words = [network, "--backend", "onnxruntime", "--seed", "3"]
    assert conformance(tmp_path, *words)[1] == conformance(tmp_path, *words, "--jobs", "2")[1]


def test_the_layers_of_a_branch_that_ran_are_cases_too(tmp_path):
    def branch(*nodes):
        return onnx_model(nodes, {}, [nodes[-1].output[0]]).graph

    taken = branch(make_node("Conv", ["x", "w", "b"], ["c"]), make_node("Tanh", ["c"], ["t"]))
    other = branch(make_node("Neg", ["x"], ["n"]))
    choice = make_node("If", ["on"], ["y"], then_branch=taken, else_branch=other)
    constants = {"w": normal(17, 3, 1, 1), "b": normal(17), "on": True}
    cases = find_cases([str(saved(tmp_path / "m.onnx", [choice], {"x": X}, constants))])
    names = ["0_If", "0_If_0_0_Conv", "0_If_0_1_Tanh", "0_If_0_0-1_Conv-Tanh"]
    assert [case.name for case in cases] == names
    assert len(cases[1].model().inputs) == 1
    assert not failing(runtime_named("onnxruntime-optimized"), cases)
    assert failing(Engine(before=engines.drop_bias_tail), cases[1:]) == {names[1], names[3]}


def nudge(frame, node):
    frame.overwrite(node.writes[0], frame.tensor(node.writes[0]).data + np.float32(0.002))


def test_a_mask_excuses_no_error_beside_it(tmp_path):
    mask = np.where(np.arange(6) < 2, 0, -3e38).astype(np.float32)
    path = saved(tmp_path / "m.onnx", [make_node("Add", ["x", "m"], ["y"])], {"x": X}, {"m": mask})
    assert failing(Engine(after=nudge), find_cases([str(path)])) == {"0_Add"}


def test_a_long_sum_that_cancels_passes_in_another_order(tmp_path):
    x = normal(1, 20_000) * 100
    np.save(tmp_path / "x.npy", x - x.mean())
    path = saved(tmp_path / "m.onnx", [make_node("ReduceSum", ["x"], ["y"])], {"x": x})
    outcome, report = conformance(
        tmp_path, path, "--inputs", tmp_path / "x.npy", "--backend", "onnxruntime"
    )
    assert outcome.status == 0
    assert report["cases"][0]["max_ulp"] > 10_000


def test_a_random_operator_is_left_out_with_a_warning(tmp_path):
    nodes = [make_node("RandomNormalLike", ["x"], ["r"]), make_node("Add", ["x", "r"], ["y"])]
    path = saved(tmp_path / "m.onnx", nodes, {"x": X})
    with pytest.warns(UserWarning, match="operator 0 RandomNormalLike"):
        assert [case.name for case in find_cases([str(path)])] == ["1_Add"]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["my net.onnx"], "gets no score"),
        (["my net.onnx", "--backend", "nonesuch"], "invalid choice"),
        (["my net.onnx", "--backend", "onnxruntime-optimized:Nonesuch"], "has no provider"),
        (["my net.onnx", "--backend=onnxruntime", "--inputs", "absent.npy"], "absent.npy"),
        (["my net.onnx", "--backend=onnxruntime", "--json", "my net.onnx"], "is also an input"),
        (["notes.txt", "--backend=onnxruntime"], "is not an ONNX, circle or TFLite model"),
        (["custom.onnx", "--backend=onnxruntime"], "Nonesuch"),
        (["generated", "--inputs", "x.npy"], "--inputs is for a model"),
    ],
)
def test_refusals(words, message, network, monkeypatch):
    monkeypatch.chdir(network.parent)
    (network.parent / "notes.txt").write_text("hello")
    saved("custom.onnx", [make_node("Nonesuch", ["x"], ["y"])], {"x": X})
    assert_refused(cli("conformance", *words), message)


@needs_shared_data
@pytest.mark.parametrize(
    ("path", "backends"),
    [
        ("digits/good.onnx", ["onnxruntime"]),
        ("pairs/tf_transformer/model.onnx", ["onnxruntime-optimized"]),
        ("nets/resnet_int8/model.tflite", ["litert", "litert-xnnpack"]),
        ("nets/keywords_hybrid/model.tflite", ["litert-xnnpack"]),
        ("pairs/resnet/model.circle", ["litert-xnnpack"]),
    ],
)
def test_right_runtimes_pass_on_real_networks(path, backends):
    cases = find_cases([str(DATA / path)])
    assert len(cases) > 20
    for name in backends:
        assert not failing(runtime_named(name), cases)
