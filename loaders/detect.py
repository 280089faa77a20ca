"""Tell a model's format by its content, and hand it to that format's reader."""

from __future__ import annotations

import os
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

from luci_interp.core import CheckError, LuciError, Model, ModelError
from luci_interp.loaders.files import map_file

if TYPE_CHECKING:
    import onnx

ModelSource: TypeAlias = "str | os.PathLike[str] | bytes | onnx.ModelProto | Model"

_LOOKALIKES = {
    b"version https://git-lfs": "is a Git LFS pointer, not the model; fetch it with `git lfs pull`",
    b"PK\x03\x04": "is a zip archive (from PyTorch or Keras?), not ONNX, circle or TFLite",
}


def load(source: ModelSource) -> Model:
    """Read an ONNX, circle or TFLite model from a path, from bytes or from an `onnx.ModelProto`.

    A node that we cannot run does not stop loading: see `Model.unsupported`.
    """
    if isinstance(source, Model):
        return source
    origin = _origin(source)
    try:
        return _read(origin)
    except LuciError as error:
        # While loading, a failed check means that the file contradicts itself.
        located = ModelError(error.cause) if isinstance(error, CheckError) else error
        located.node = error.node
        located.file = str(origin) if isinstance(origin, Path) else "<model>"
        raise located from error.__cause__


def _origin(source: object) -> Path | bytes:
    if isinstance(source, str | os.PathLike):
        return Path(source)
    if isinstance(source, bytes | bytearray | memoryview):
        return bytes(source)
    if hasattr(source, "SerializeToString"):
        return bytes(source.SerializeToString())
    raise ModelError(f"a model is a path, bytes or an onnx.ModelProto, not {type(source).__name__}")


def _read(origin: Path | bytes) -> Model:
    content = map_file(origin) if isinstance(origin, Path) else memoryview(origin)
    if not content:
        raise ModelError("is empty")
    for start, explanation in _LOOKALIKES.items():
        if content[: len(start)] == start:
            raise ModelError(explanation)
    if bytes(content[4:8]) in (b"CIR0", b"TFL3"):
        from luci_interp.loaders.circle.reader import read_circle

        return read_circle(content, origin)
    from luci_interp.loaders.onnx.reader import read_onnx

    return read_onnx(content, origin)
