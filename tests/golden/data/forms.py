"""One sample, saved in every form that we read; and damaged copies of those files."""

import json

import h5py
import numpy as np
from onnx import numpy_helper
from PIL import Image

from luci_interp import LuciError
from luci_interp.core.context import Limits
from luci_interp.golden.data import DataOptions, open_samples
from tests.golden.data.models import taking

SHAPE = (1, 3, 4, 5)


def write_forms(folder, rng):
    """The sample, and the paths that hold it."""
    pixels = rng.integers(0, 256, (4, 5, 3), np.uint8)
    x = (pixels.transpose(2, 0, 1)[None] / 255).astype(np.float32)
    np.save(folder / "plain.npy", x)
    np.save(folder / "double.npy", np.asfortranarray(x[0].astype(">f8")))
    np.save(folder / "stack.npy", np.asfortranarray([x[0], x[0] + 1]))
    np.savez(folder / "named.npz", x=x)
    np.savez_compressed(folder / "unnamed.npz", np.stack([x, x + 1]))
    (folder / "a tensor.pb").write_bytes(numpy_helper.from_array(x).SerializeToString())
    x.tofile(folder / "raw.bin")
    header = json.dumps({"x": {"dtype": "F32", "shape": SHAPE, "data_offsets": [0, x.nbytes]}})
    content = len(header).to_bytes(8, "little") + header.encode() + x.tobytes()
    (folder / "named.safetensors").write_bytes(content)
    for suffix in ("png", "bmp", "TIFF", "tga", "pcx", "pnm", "rgb", "jp2", "dib"):
        Image.fromarray(pixels).save(folder / f"picture.{suffix}")
    with h5py.File(folder / "one.h5", "w") as file:
        file["value/0/0"] = x
    with h5py.File(folder / "raw.h5", "w") as file:
        file["value/0/0"] = np.frombuffer(x.tobytes(), np.uint8)
        file["value"].attrs["rawData"] = "1"
    with h5py.File(folder / "named.h5", "w") as file:
        file["x"] = np.concatenate([x, x + 1])
    (folder / "list.txt").write_bytes(b"\xef\xbb\xbf\r\nraw.bin \r\n\r\na tensor.pb\r\n")
    for name in ("case", "onnx/test_data_set_0", "records"):
        (folder / name).mkdir(parents=True)
    np.savez(folder / "case/inputs.npz", **{"0": x})
    np.savez(folder / "case/expected.npz", **{"0": x + 1})
    for name, array in (("input_0", x), ("output_0", x + 1)):
        content = numpy_helper.from_array(array).SerializeToString()
        (folder / f"onnx/test_data_set_0/{name}.pb").write_bytes(content)
    x.tofile(folder / "records/2")
    (x + 1).tofile(folder / "records/10")
    (folder / "records/.DS_Store").write_text("junk")
    return x, sorted(folder.iterdir())


def fuzz(folder, rng, trials):
    """Count the damaged files that are read and refused. Any other outcome is raised."""
    model, options = taking("f4", SHAPE), DataOptions(samples=3, limits=Limits(1 << 24))
    files = [path for path in write_forms(folder, rng)[1] if path.is_file()]
    outcomes = {"read": 0, "refused": 0}
    for trial in range(trials):
        source = files[trial % len(files)]
        content = np.frombuffer(source.read_bytes(), np.uint8).copy()
        if rng.random() < 0.2:
            content = content[: rng.integers(content.size)]
        else:
            # Headers are at the start, and a zip file's directory at the end.
            places = (
                rng.integers(-150, 150, 3) if rng.random() < 0.5 else rng.integers(9999, size=3)
            )
            content[places % content.size] = rng.choice([0, 57, 127, 255, rng.integers(256)], 3)
        damaged = folder / f"damaged{source.suffix}"
        damaged.write_bytes(content.tobytes())
        try:
            for sample in open_samples(model, damaged, options):
                assert [(x.dtype, x.shape) for x in sample.values] == [(np.float32, SHAPE)]
            outcomes["read"] += 1
        except LuciError:
            outcomes["refused"] += 1
    return outcomes
