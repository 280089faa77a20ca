"""Files whose names mislead, and safetensors."""

from pathlib import Path

import ml_dtypes
import numpy as np
import pytest
from PIL import Image
from scipy import io

from luci_interp import InputError, verify
from luci_interp.golden.data import open_samples, read_named_arrays
from tests.golden.data.models import model_of, taking, tensor
from tests.support.onnx_text import parse

VECTOR = taking("f4", [None])


@pytest.fixture(autouse=True)
def _in_a_fresh_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(
    "name", ["x", "x.bin", "X.RAW", "m.circle.input0", "x.0", "x.f32", "x.float32", "x.rgb"]
)
def test_a_raw_file_with_a_raw_name_gives_no_warning(name):
    np.float32([1, 2]).tofile(name)
    samples = open_samples(VECTOR, name)
    assert (samples[0].values[0].tolist(), samples.warnings) == ([1, 2], [])


@pytest.mark.parametrize(
    ("name", "doubt"),
    [("x.mat", ".mat is no format"), ("x.dat", "looks like text"), ("x.bin", "looks like text")],
)
def test_another_file_that_passes_for_raw_gives_one(name, doubt):
    io.savemat("x.mat", {"x": np.float32([1, 2])})
    np.savetxt("x.dat", [1.5, -2, 3, 4], "%+.4f")
    Path("x.bin").write_bytes(b"1, 2\r\n3, 4\r\n")
    (warning,) = open_samples(VECTOR, name).warnings
    assert warning.startswith(f"{name}: is read as raw bytes")
    assert doubt in warning


def test_a_photo_is_known_without_its_suffix():
    Image.new("L", (2, 2), 51).save("photo", "JPEG")
    (x,) = open_samples(taking("f4", [1, 1, 2, 2]), "photo")[0].values
    np.testing.assert_allclose(x, 0.2)


def test_postscript_is_never_run():
    Image.new("L", (2, 2)).save("drawing.png", "EPS")
    with pytest.raises(InputError, match="cannot identify image"):
        open_samples(taking("f4", [1, 1, 2, 2]), "drawing.png")[0]


@pytest.mark.parametrize("name", ["deep.tif", "deep.png"])
def test_32_bit_pixels_are_refused_under_any_name(name):
    Image.fromarray(np.full((2, 2), 1 << 20, "i4")).save(name, "TIFF")
    with pytest.raises(InputError, match="no known range"):
        open_samples(taking("f4", [1, 1, 2, 2]), name)[0]


def test_a_folder_with_nothing_to_read_says_what_it_has():
    Path("data").mkdir()
    with pytest.raises(InputError, match=r"^data: holds no samples: it is empty$"):
        open_samples(VECTOR, "data")
    for name in (*(f"{at}.csv" for at in range(12)), "x.pt", ".y.npy"):
        Path("data", name).touch()
    found = "passed over '0.csv', '.y.npy', 'x.pt', '1.csv', '2.csv' and 9 more"
    for read in (lambda path: open_samples(VECTOR, path), read_named_arrays):
        with pytest.raises(InputError, match=found):
            read("data")


def test_safetensors_as_its_own_library_writes_them():
    library = pytest.importorskip("safetensors.numpy")
    arrays = {
        "a": np.arange(6, dtype="f4").reshape(3, 2).astype(ml_dtypes.bfloat16),
        "b": np.int64([7, 8, 9]),
        "flag": np.array(True),
        "none": np.zeros((0, 2), "u2"),
    }
    library.save_file(arrays, "x.safetensors", {"format": "pt"})
    for key, array in read_named_arrays("x.safetensors").items():
        np.testing.assert_array_equal(array, arrays.pop(key), strict=True)
    assert not arrays
    model = model_of({"a": tensor("f4", [1, 2]), "b": tensor("i4", [1])})
    assert [x.tolist() for x in open_samples(model, "x.safetensors")[2].values] == [[[4, 5]], [9]]


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ('"F32", "shape": [3], "data_offsets": [0, 12]', "4 bytes are missing"),
        ('"F32", "shape": [1], "data_offsets": [0, 8]', "does not suit its shape"),
        ('"F32", "shape": [1], "data_offsets": [-4, 0]', "does not suit its shape"),
        ('"F4", "shape": [2], "data_offsets": [0, 1]', "the type F4 is not supported"),
        ('"F32", "shape', "is not a readable .safetensors file"),
    ],
)
def test_damaged_safetensors(entry, message):
    header = f'{{"x": {{"dtype": {entry}}}}}'.encode()
    Path("x.safetensors").write_bytes(len(header).to_bytes(8, "little") + header + bytes(8))
    with pytest.raises(InputError, match=message):
        open_samples(VECTOR, "x.safetensors")


def test_a_dump_may_be_a_folder_of_safetensors():
    library = pytest.importorskip("safetensors.numpy")
    Path("dump").mkdir()
    samples = [[np.float32([1, 2])], [np.float32([3, 4])]]
    model = parse("g (float[2] x) => (float[2] y) { y = Neg(x) }")
    for sign, verdict in ((-1, "pass"), (1, "fail")):
        for at, (x,) in enumerate(samples):
            library.save_file({"y": sign * x}, f"dump/{at}.safetensors")
        assert verify(model, inputs=samples, expected="dump").verdict == verdict
