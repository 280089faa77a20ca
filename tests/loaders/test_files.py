import importlib.util
import os

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

import luci_interp as luci
from luci_interp import ModelError
from luci_interp.core.errors import LimitError
from luci_interp.golden.runtimes.base import Settings
from luci_interp.golden.runtimes.registry import RUNTIMES
from luci_interp.loaders.detect import copy_files
from tests.loaders.models import WEIGHTS, adding
from tests.support.kernels import assert_agrees
from tests.support.onnx_models import onnx_operator
from tests.support.oracles import in_onnxruntime

LFS_POINTER = b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 12\n"


def adding_onnx():
    return onnx_operator("Add", WEIGHTS, WEIGHTS, constant=[1])[0]


def refusal(path):
    with pytest.raises(ModelError) as caught:
        luci.load(path)
    message = str(caught.value)
    assert message.startswith(f"{path}: ")
    assert "\n" not in message
    return message


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "is empty"),
        (b"<!DOCTYPE html><html>", "is not an ONNX, circle or TFLite model"),
        (b"PK\x03\x04....", "zip archive"),
        (b"\x89HDF\r\n", "HDF5"),
        (LFS_POINTER, "git lfs pull"),
        (adding_onnx().SerializeToString()[:-20], "cut-off or damaged ONNX"),
        (adding(WEIGHTS).to_bytes()[:-20], "cut-off or damaged circle"),
        (adding(WEIGHTS).to_bytes("tflite")[:-20], "cut-off or damaged tflite"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_file_that_is_no_model(tmp_path, content, message):
    (tmp_path / "model").write_bytes(content)
    assert message in refusal(tmp_path / "model")


@pytest.mark.parametrize(
    ("make", "message"),
    [(str, "No such file"), (os.mkdir, "is a folder"), (os.mkfifo, "not a regular file")],
)
def test_a_path_that_is_no_file(tmp_path, make, message):
    make(tmp_path / "model")
    assert message in refusal(tmp_path / "model")


def test_no_cut_off_onnx_file_loads():
    content = adding_onnx().SerializeToString()
    for length in range(len(content)):
        with pytest.raises(ModelError):
            luci.load(content[:length])


@pytest.mark.parametrize("name", [b"x0", b"Add", b"batch"])
def test_an_onnx_name_that_is_not_text(name):
    proto = adding_onnx()
    proto.graph.input[0].type.tensor_type.shape.dim[0].dim_param = "batch"
    with pytest.raises(ModelError, match="not UTF-8"):
        luci.load(proto.SerializeToString().replace(name, b"\xff" + name[1:]))


def test_the_format_is_told_by_content(tmp_path):
    (tmp_path / "model.onnx").write_bytes(adding(WEIGHTS).to_bytes("tflite"))
    assert luci.load(tmp_path / "model.onnx").format == "tflite"


def with_external_data(folder, location="weights", **entries):
    proto = adding_onnx()
    (weights,) = proto.graph.initializer
    weights.ClearField("raw_data")
    weights.data_location = TensorProto.EXTERNAL
    for key, value in {"location": location, **entries}.items():
        weights.external_data.add(key=key, value=str(value))
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "model.onnx").write_bytes(proto.SerializeToString())
    return folder / "model.onnx"


def assert_adds(path):
    assert_agrees(luci.Interpreter(luci.load(path)).run([WEIGHTS]), [WEIGHTS * 2])


def assert_adds_in(runtime, path):
    model = luci.load(path)
    session = RUNTIMES[runtime].open(model, model.graph.outputs, Settings(model.arithmetic))
    assert_agrees(session.run([WEIGHTS]), [WEIGHTS * 2])


def test_external_data_is_mapped(tmp_path):
    (tmp_path / "weights").write_bytes(bytes(8) + WEIGHTS.tobytes())
    path = with_external_data(tmp_path, offset=8)
    assert_adds(path)
    constant = luci.load(path).graph.tensors[0].constant
    with (tmp_path / "weights").open("r+b") as file:
        file.write(bytes(20))
    assert not constant.any()


@pytest.mark.parametrize(
    ("content", "entries", "message"),
    [
        (None, {}, "external data 'weights' cannot be read: No such file"),
        (bytes(11), {}, "is cut off"),
        (LFS_POINTER, {}, "Git LFS pointer"),
        (bytes(12), {"offset": -4}, "is cut off"),
        (bytes(12), {"offset": "x"}, "is damaged"),
        (bytes(12), {"length": 8}, "takes 12 bytes, not 8"),
    ],
)
def test_bad_external_data(tmp_path, content, entries, message):
    if content is not None:
        (tmp_path / "weights").write_bytes(content)
    assert message in refusal(with_external_data(tmp_path, **entries))


@pytest.mark.parametrize("location", ["../outside", "{root}/outside", "link", "up/outside"])
def test_external_data_stays_in_the_folder(tmp_path, location):
    (tmp_path / "outside").write_bytes(WEIGHTS.tobytes())
    path = with_external_data(tmp_path / "model", location.format(root=tmp_path))
    path.with_name("link").symlink_to("../outside")
    path.with_name("up").symlink_to("..")
    assert "outside the model's folder" in refusal(path)


def linked(root, model, weights):
    """A model and its data at these places, and links to both in a Hugging Face snapshot."""
    folder = root / "models--a--b/snapshots/c3/onnx"
    with_external_data(folder)
    for name, place in (("model.onnx", root / model), ("weights", root / weights)):
        place.parent.mkdir(parents=True, exist_ok=True)
        place.write_bytes(WEIGHTS.tobytes() if name == "weights" else (folder / name).read_bytes())
        (folder / name).unlink(missing_ok=True)
        (folder / name).symlink_to(os.path.relpath(place, folder))
    return folder / "model.onnx"


@pytest.mark.parametrize(
    ("model", "weights"),
    [
        ("models--a--b/blobs/a1", "models--a--b/blobs/b2"),
        ("models--a--b/blobs/a1", "blobs/b2/b2f0"),
        ("blobs/a1/a1f0", "blobs/b2/b2f0"),
        ("store/a1", "store/b2"),
    ],
)
def test_a_model_and_its_external_data_are_links(tmp_path, model, weights):
    path = linked(tmp_path, model, weights)
    assert_adds(path)
    for name in ("onnxruntime", "onnxruntime-optimized", "onnx-reference"):
        assert_adds_in(name, path)


def test_openvino_is_given_copies_of_linked_files(tmp_path):
    if not importlib.util.find_spec("openvino"):
        pytest.skip("OpenVINO is not installed")
    assert_adds_in("openvino", linked(tmp_path, "blobs/a1/a1f0", "blobs/b2/b2f0"))


def test_verify_takes_a_model_in_a_hugging_face_cache(tmp_path):
    assert luci.verify(linked(tmp_path, "blobs/a1/a1f0", "blobs/b2/b2f0")).verdict == "pass"


@pytest.mark.parametrize("weights", ["elsewhere/b2", "b2", "models--a--b/refs/main"])
def test_a_link_to_a_model_opens_no_third_folder(tmp_path, weights):
    assert "outside the model's folder" in refusal(linked(tmp_path, "store/a1", weights))


def test_no_runtime_is_handed_a_location_that_loading_passed_over(tmp_path):
    (tmp_path / "outside").write_bytes(WEIGHTS.tobytes())
    path = with_external_data(tmp_path / "model", "link")
    path.with_name("link").symlink_to("../outside")
    proto = onnx.load(path, load_external_data=False)
    unknown = helper.make_node("Unknown", [], ["x1"], value=proto.graph.initializer.pop())
    proto.graph.node.insert(0, unknown)
    path.write_bytes(proto.SerializeToString())
    with pytest.raises(ModelError, match="outside the model's folder"):
        in_onnxruntime(luci.load(path))
    with pytest.raises(ModelError, match="outside the model's folder"):
        copy_files(luci.load(path), tmp_path)


def test_an_external_length_of_0_is_the_tensors_own(tmp_path):
    (tmp_path / "weights").write_bytes(bytes(8) + WEIGHTS.tobytes() + bytes(4))
    path = with_external_data(tmp_path, offset=8, length=0)
    assert_adds(path)
    assert_adds_in("onnxruntime", path)


def test_external_data_needs_a_path(tmp_path):
    with pytest.raises(ModelError, match="load the model by its path"):
        luci.load(with_external_data(tmp_path).read_bytes())


def test_an_onnx_constant_cannot_have_an_open_axis():
    proto = adding_onnx()
    proto.graph.initializer[0].CopyFrom(
        TensorProto(name="x1", data_type=TensorProto.FLOAT, dims=[-1], float_data=WEIGHTS)
    )
    with pytest.raises(ModelError, match="cannot have the shape"):
        luci.load(proto)


def with_sparse_weights(indices, shape):
    proto = adding_onnx()
    proto.graph.ClearField("initializer")
    values = numpy_helper.from_array(WEIGHTS[:1], "x1")
    positions = numpy_helper.from_array(np.array(indices))
    proto.graph.sparse_initializer.append(helper.make_sparse_tensor(values, positions, shape))
    return luci.load(proto)


def test_sparse_onnx_constants():
    assert with_sparse_weights([2], [3]).graph.tensors[0].constant.tolist() == [0, 0, 1.5]
    with pytest.raises(ModelError, match="damaged"):
        with_sparse_weights([-1], [3])
    with pytest.raises(LimitError):
        with_sparse_weights([0], [2**40])
