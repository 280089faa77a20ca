import pickle
import tracemalloc

import h5py
import ml_dtypes
import numpy as np
import pytest
from onnx import helper
from PIL import Image

from luci_interp import InputError
from luci_interp.golden.data import (
    DataOptions,
    input_files,
    open_samples,
    read_named_arrays,
    save_samples,
)
from tests.golden.data.forms import SHAPE, fuzz, write_forms
from tests.golden.data.models import model_of, quantized, taking, tensor

PAIR = {"a": tensor("f4", [1, 2]), "b": tensor("i4", [1])}


@pytest.fixture(autouse=True)
def _in_a_fresh_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def lists(model, inputs, **options):
    samples = open_samples(model, inputs, DataOptions(**options))
    return [[x.tolist() for x in sample.values] for sample in samples]


def test_every_form_gives_the_same_sample(tmp_path, rng):
    x, paths = write_forms(tmp_path, rng)
    model = taking("f4", SHAPE)
    for inputs in (*paths, "x=plain.npy", {"x": "raw.bin"}, [[x]], [{"x": x[0].tolist()}]):
        samples = open_samples(model, inputs)
        for copy in (samples, pickle.loads(pickle.dumps(samples))):
            np.testing.assert_array_equal(copy[0].values[0], x, str(inputs), strict=True)
    np.testing.assert_array_equal(open_samples(model, "stack.npy")[1].values[0], x + 1)
    assert {path.name for path in input_files("list.txt")} == {"list.txt", "raw.bin", "a tensor.pb"}


def test_damaged_files_are_read_or_refused(tmp_path, rng):
    assert min(fuzz(tmp_path, rng, 400).values()) > 20


def test_two_inputs_in_every_form(tmp_path):
    a, b = np.array([[1, 2]], "f4"), np.array([3], "i4")
    (tmp_path / "both").mkdir()
    np.save("both/a.npy", a)
    np.save("both/b.npy", b)
    np.savez("ab.npz", b=b, a=a, other=b)
    (tmp_path / "joined").write_bytes(a.tobytes() + b.tobytes())
    (tmp_path / "l.txt").write_text('"both/a.npy"\tboth/b.npy')
    named, in_order = ["b=both/b.npy", "0=both/a.npy"], ["both/a.npy", "both/b.npy"]
    for inputs in ("both", "ab.npz", "joined", "l.txt", named, in_order):
        assert lists(model_of(PAIR), inputs) == [[[[1, 2]], [3]]]
    assert "'other' is not an input" in open_samples(model_of(PAIR), "ab.npz").warnings[0]


@pytest.mark.parametrize(
    ("dtype", "array", "message"),
    [
        ("i4", [1.5, 2], "cannot hold the value 1.5"),
        ("i4", [1 << 40, 2], "cannot hold the value 1099511627776"),
        ("u8", [-1, 2], "cannot hold the value -1"),
        ("f8", [2**53 + 1, 2], "cannot hold the value"),
        ("f4", [1e300, 2], "cannot hold the value"),
        ("?", [2, 1], "cannot hold the value 2"),
        ("f4", [1j, 2], "imaginary"),
        ("f4", np.array([1, 2], "u1"), "need a scale"),
        ("f4", ["1", "2"], "no conversion"),
        ("f4", np.array([1, None]), "pickled"),
        ("f4", [1.0, 2, 3], r"shape \[3\] does not fit input 'x'"),
        ("f4", np.zeros((0, 2)), "holds no samples"),
    ],
)
def test_what_would_be_lost_is_refused(dtype, array, message):
    np.save("x.npy", array)
    with pytest.raises(InputError, match=f"^x.npy: .*{message}"):
        lists(taking(dtype, [2]), "x.npy")


@pytest.mark.parametrize(
    ("inputs", "message"),
    [
        ("a.npy", "holds one input, but the model has 2"),
        ("a=a.npy", "input 'b' is not given"),
        ("wrong.npz", "holds 'a', 'c', but the model takes 'a', 'b'"),
        ("uneven.npz", "3 for 'a', 2 for 'b'"),
        ("missing.npy", "No such file"),
        ("short", "has 3 bytes, .* needs 12"),
        ("l.txt", "line 2: there is no file 'gone'"),
        ("self.txt", "contains itself"),
        ("linked.h5", "only a link"),
        ([], "not an empty list"),
    ],
)
def test_bad_inputs_are_named(inputs, message, tmp_path):
    np.save("a.npy", np.ones((1, 2)))
    np.savez("wrong.npz", a=1, c=2)
    np.savez("uneven.npz", a=np.ones((3, 2)), b=[1, 2])
    for name, text in {"short": "abc", "l.txt": "\na.npy gone", "self.txt": "self.txt"}.items():
        (tmp_path / name).write_text(text)
    with h5py.File("linked.h5", "w") as file:
        file["a"] = h5py.ExternalLink("other.h5", "a")
    with pytest.raises(InputError, match=message):
        lists(model_of(PAIR), inputs)


def test_floats_are_quantized_and_clipping_is_reported():
    samples = open_samples(quantized([4], 0.5, 10), [[np.array([0.25, -0.25, 1, 900])]])
    assert samples[0].values[0].tolist() == [11, 9, 12, 127]
    assert "1 of 4 values are clipped" in samples.warnings[0]
    with pytest.raises(InputError, match="save codes as int8"):
        lists(quantized([1], 0.5, 10), [[np.ones(1, "u1")]])


@pytest.mark.parametrize("mode", ["L", "LA", "P", "RGBA", "I;16"])
def test_a_picture_in_any_mode_is_turned_upright(mode):
    grey = np.array([[0, 51, 255], [102, 153, 204]], "u1")
    is_deep = mode == "I;16"
    image = (
        Image.fromarray(grey.astype("u2") * 257) if is_deep else Image.fromarray(grey).convert(mode)
    )
    exif = Image.Exif()
    exif[0x0112] = 6  # To be turned clockwise.
    image.save("p.png", exif=exif)
    ((x,),) = lists(taking("f4", [1, None, None, 3]), "p.png")
    np.testing.assert_allclose(x[0], np.dstack([np.rot90(grey, -1) / 255] * 3), atol=1e-7)


def test_a_picture_is_resized_and_normalized():
    Image.new("RGB", (9, 7), (255, 0, 51)).save("p.png")
    model = taking("f4", [1, 3, 2, 2])
    for half in (0.5, 127.5):
        ((x,),) = lists(model, "p.png", mean=half, std=[half] * 3)
        np.testing.assert_allclose(np.array(x)[0, :, 1, 1], [1, -1, -0.6], atol=1e-7)
    assert lists(quantized([1, 1, 1, 3], 1, -128), "p.png") == [[[[[[127, -128, -77]]]]]]
    with pytest.raises(InputError, match="does not have the shape of one"):
        lists(taking("f4", [1, 10]), "p.png")


@pytest.mark.parametrize("name", ["x.npy", "x.npz", "x.h5"])
def test_a_stack_is_never_held_whole(name):
    stack = np.zeros((200, 10_000), "f4")
    np.save("x.npy", stack)
    np.savez_compressed("x.npz", x=stack)
    with h5py.File("x.h5", "w") as file:
        file["x"] = stack
    model = taking("f4", [1, 10_000])
    tracemalloc.start()
    try:
        assert sum(1 for _ in open_samples(model, name)) == 200
        assert tracemalloc.get_traced_memory()[1] < stack.nbytes / 8
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("count", [1, 3])
@pytest.mark.parametrize("path", ["saved.npz", "saved"])
def test_saved_samples_read_back(path, count):
    inputs = {"file": tensor("f4", None), "../x": tensor("O", [2]), "\x1b": tensor("?", [])}
    if path == "saved":
        inputs["s"] = helper.make_sequence_type_proto(tensor(ml_dtypes.int4, [3]))
        inputs["o"] = helper.make_optional_type_proto(tensor(ml_dtypes.bfloat16, [3]))
    model = model_of(inputs)
    samples = open_samples(model, None, DataOptions(samples=count))
    save_samples(path, model, samples)
    np.testing.assert_equal(*([s.values for s in x] for x in (open_samples(model, path), samples)))


def test_named_arrays():
    np.savez("d.npz", **{"a/b": [[1], [2]], "c": ["text"]})
    arrays = read_named_arrays("d.npz")
    assert {key: x.tolist() for key, x in arrays.items()} == {"a/b": [[1], [2]], "c": ["text"]}
    assert arrays["a/b"][1].tolist() == [2]
