"""Dumps as devices write them: rounded otherwise, renamed, reordered, of several runs."""

from itertools import pairwise

import numpy as np
import onnx
import onnxruntime
import pytest

import luci_interp as luci
from scripts.faulty_engine import planted
from tests.golden.shipped.engines import network
from tests.golden.shipped.test_narrowing import PROGRAM
from tests.support.cli import assert_refused, cli
from tests.support.pairs import graph
from tests.support.shared_data import DATA, needs_shared_data

XNNPACK, ENGINE = DATA / "faults/xnnpack_dump", DATA / "faults/engine_dump"
RESNET = DATA / "nets/resnet_int8/model.tflite"
RUNS = np.random.default_rng(5).standard_normal((3, 1, 3, 6, 6), np.float32)


def firsts(report):
    assert report.verdict == "fail"
    return [finding.suspects[0].index for finding in report.findings]


def dumped(model, x, fault=None):
    names = [node.output[0] for node in model.graph.node]
    model.graph.output.extend(onnx.ValueInfoProto(name=name) for name in names[:-1])
    session = onnxruntime.InferenceSession(planted(model, fault).SerializeToString())
    return {"x": x, **dict(zip(names, session.run(names, {"x": x})))}


@needs_shared_data
def test_xnnpacks_rounding_is_no_fault_and_hides_none():
    def verify(name, **options):
        return luci.verify(
            RESNET, inputs=XNNPACK / "inputs.npz", expected=XNNPACK / name, **options
        )

    assert verify("healthy.npz").verdict == "pass"
    assert firsts(verify("faulty.npz")) == [10]
    assert verify("healthy.npz", atol=0).verdict == "fail"
    assert firsts(verify("faulty.npz", atol=0))[0] == 10


@needs_shared_data
@pytest.mark.parametrize("name", ["all", "channels_last", "renamed"])
def test_an_engines_dump_names_both_faults(name):
    model, inputs = DATA / "digits/float.onnx", ENGINE / "inputs.npz"
    report = luci.verify(model, inputs=inputs, expected=ENGINE / f"{name}.npz")
    assert sorted(firsts(report)) == [6, 11]


@pytest.mark.parametrize(("fault", "expected"), [(None, []), ("bias_tail", [2])])
def test_arrays_are_matched_by_value(tmp_path, rng, fault, expected):
    x, *inner = dumped(network(), RUNS[0], fault).values()
    turned = [np.moveaxis(each, 1, -1) for each in inner]
    arrays = {f"buffer{key}": each for key, each in zip(rng.permutation(len(turned)), turned)}
    np.savez(tmp_path / "dump.npz", **arrays)
    report = luci.verify(network(), inputs=[[x]], expected=tmp_path / "dump.npz")
    assert report.verdict == ("fail" if fault else "pass")
    assert [finding.suspects[0].index for finding in report.findings] == expected


def test_the_largest_faults_come_first_and_the_rest_are_counted(tmp_path):
    names = ["x", *"abcdefghij", "y"]
    body = " ".join(f"{b} = Neg({a})" for a, b in pairwise(names))
    arrays = {"x": np.float32([1, 2, 3])}
    for at, (a, b) in enumerate(pairwise(names)):
        arrays[b] = -arrays[a] * np.float32(1 + 0.01 * (at + 1))
    np.savez(tmp_path / "dump.npz", **arrays)
    report = luci.verify(
        graph("(float[3] x) => (float[3] y)", body), expected=tmp_path / "dump.npz"
    )
    assert (firsts(report), report.more_findings) == ([10, 9, 8, 7, 6, 5, 4, 3], 3)
    assert "Not shown: 3 more faults." in str(report)


@pytest.mark.parametrize("form", ["stacked", "joined", "folder"])
@pytest.mark.parametrize("fault", [None, "hard_sigmoid"])
def test_a_fault_in_the_last_of_several_runs_is_found(tmp_path, form, fault):
    runs = [dumped(network(), x, fault if at == 2 else None) for at, x in enumerate(RUNS)]
    path = tmp_path if form == "folder" else tmp_path / "dump.npz"
    if form == "folder":
        for at, run in enumerate(runs):
            np.savez(path / f"run{at}.npz", **run)
    else:
        join = np.stack if form == "stacked" else np.concatenate
        np.savez(path, **{key: join([run[key] for run in runs]) for key in runs[0]})
    report = luci.verify(network(), expected=path)
    assert (report.samples, report.verdict) == (3, "fail" if fault else "pass")
    assert [finding.suspects[0].index for finding in report.findings] == [3] * bool(fault)


@pytest.fixture
def faulty(tmp_path):
    onnx.save(network(), tmp_path / "m.onnx")
    np.savez(tmp_path / "dump.npz", **dumped(network(), RUNS[0], "bias_tail"))
    return tmp_path / "m.onnx", "--expected", tmp_path / "dump.npz"


def test_more_samples_than_runs_are_refused(tmp_path, faulty):
    np.save(tmp_path / "x.npy", RUNS)
    outcome = cli("verify", *faulty, "--inputs", tmp_path / "x.npy")
    assert_refused(outcome, "dump.npz: holds one run, but the inputs are 3 samples")


def test_the_reproducer_fails_in_the_faulty_engine(tmp_path, faulty):
    case = tmp_path / "case"
    assert cli("verify", *faulty, "--reproducer", case).status == 1
    assert cli("conformance", case).status == 0
    assert cli("conformance", case, "--command", f"{PROGRAM} --fault bias_tail").status == 1


def test_the_debugger_stops_at_the_dumps_fault(faulty):
    outcome = cli("debug", *faulty, "-c", "break diverge", "-c", "continue", "-c", "quit")
    assert outcome.status == 0
    assert "2 Conv" in outcome.out.partition("(luci) continue")[2]
