import numpy as np
import onnx
import pytest
from onnx import numpy_helper

from tests.golden.data.models import node, proto_of, tensor
from tests.support.cli import assert_refused, cli


@pytest.fixture(autouse=True)
def _files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    nodes = [node("Neg", ["x"], ["../x"]), node("Relu", ["../x"], ["file"])]
    proto = proto_of({"x": tensor("f4", [1, 2])}, nodes)
    proto.graph.output.append(proto.graph.output[0])
    onnx.save(proto, "m.onnx")
    np.savez("x.npz", x=[[-1.0, 2], [-3, -4]])


def test_samples_are_summed_up_and_stacked():
    outcome = cli("run", "m.onnx", "--inputs", "x.npz", "--output", "y.npz", "--all-tensors")
    assert "file float32[1,2] 0 4 2 1.58114" in " ".join(outcome.out.split())
    with np.load("y.npz") as saved:
        assert list(saved) == ["../x", "file", "file#output_1"]
        assert saved["file"].tolist() == [[[1, 0]], [[3, 4]]]


def test_a_folder_gets_pb_files():
    cli("run", "m.onnx", "--inputs=x.npz", "--samples=1", "--output=y", "--precision=float64")
    y = numpy_helper.to_array(onnx.load_tensor("y/output_1.pb"))
    np.testing.assert_array_equal(y, np.array([[1.0, 0]]), strict=True)


def test_saved_inputs_repeat_a_run():
    first = cli("run", "m.onnx", "--range", "x=-9:-8", "--samples", 3, "--save-inputs", "s.npz")
    assert first.out.splitlines()[1:] == cli("run", "m.onnx", "--inputs=s.npz").out.splitlines()[1:]
    assert 8 <= float(first.out.splitlines()[-1].split()[2]) <= 9


def test_a_batch_axis_that_is_not_really_open():
    nodes = [node("Reshape", ["x", "to"], ["y"])]
    onnx.save(proto_of({"x": tensor("f4", ["n", 6])}, nodes, {"to": [1, 2, 3]}), "r.onnx")
    outcome = cli("run", "r.onnx")
    assert outcome.status == 0
    assert "ran with the shapes [1,6]" in outcome.err
    assert_refused(cli("run", "r.onnx", "--shape", "x=2x6"), "Reshape")


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("--inputs x=x.npz --output x.npz", "would be overwritten"),
        ("--output y.npy", "name an .npz file"),
        ("--inputs x.npz --range x=0:1", "cannot go with --inputs"),
        ("--inputs x.npz --mean 0.5", "have none"),
        ("--shape 1x2", "is not like NAME="),
        ("--range x=2:1", "lower bound first"),
    ],
)
def test_refusals(words, message):
    assert_refused(cli("run", "m.onnx", *words.split()), message)


def test_a_bad_sample_leaves_no_file(tmp_path):
    np.savez("x.npz", x=[[1, 2], [1e300, 0]])
    assert_refused(cli("run", "m.onnx", "--inputs", "x.npz", "--output", "y.npz"), "x.npz", "[1]")
    assert {path.name for path in tmp_path.iterdir()} == {"m.onnx", "x.npz"}
