"""Tell a model's format by its content, and hand it to that format's reader."""

from __future__ import annotations

import os
from dataclasses import replace
from pathlib import Path
from pkgutil import resolve_name
from typing import TYPE_CHECKING, TypeAlias

from luci_interp.core import CheckError, InputError, LuciError, Model, ModelError
from luci_interp.core.context import Limits
from luci_interp.core.errors import LimitError
from luci_interp.core.model import Signature
from luci_interp.loaders.circle import CIRCLE, TFLITE
from luci_interp.loaders.files import LFS_POINTER_START, content_of
from luci_interp.loaders.format import Format
from luci_interp.loaders.onnx import ONNX

if TYPE_CHECKING:
    import onnx

ModelSource: TypeAlias = "str | os.PathLike[str] | bytes | onnx.ModelProto | Model"

FORMATS = {each.name: each for each in (ONNX, CIRCLE, TFLITE)}

_LOOKALIKES = {
    LFS_POINTER_START: "is a Git LFS pointer, not the model; fetch it with `git lfs pull`",
    b"PK\x03\x04": "is a zip archive (from PyTorch or Keras?), not ONNX, circle or TFLite",
    b"\x89HDF": "is an HDF5 file (from Keras?), not ONNX, circle or TFLite",
    b"GGUF": "is a GGUF file, not ONNX, circle or TFLite",
}


def load(
    source: ModelSource, *, signature: str | None = None, limits: Limits | None = None
) -> Model:
    """Read an ONNX, circle or TFLite model from a path, from bytes or from an `onnx.ModelProto`.

    A node that we cannot run does not stop loading: see `Model.unsupported`. `signature` is the
    key of the entry point to run, whose inputs and outputs then come in the signature's order.
    `limits` bounds the memory that a circle or TFLite file's packed constants may expand to.
    """
    origin = source.origin if isinstance(source, Model) else _origin(source)
    try:
        model = source if isinstance(source, Model) else _read(origin, limits)
        return model if signature is None else _entered_by(model, signature)
    except LuciError as error:
        # While loading, a failed check means that the file contradicts itself.
        located = ModelError(error.cause) if isinstance(error, CheckError) else error
        located.node = error.node
        located.file = str(origin) if isinstance(origin, Path) else "<model>"
        raise located from error.__cause__


def files_of(model: Model) -> list[Path]:
    """The files that the model was read from: its own, and those of ONNX's external data."""
    if not isinstance(model.origin, Path):
        return []
    other_files = format_of(model).other_files
    return [model.origin, *(resolve_name(other_files)(model) if other_files else ())]


def format_of(model: Model) -> Format:
    return FORMATS[model.format]


def signature_of(model: Model) -> Signature | None:
    """The one whose graph runs, with its inputs in the same order."""
    entry = (model.entry, model.graph.inputs)
    return next((s for s in model.signatures if (s.graph, tuple(s.inputs.values())) == entry), None)


def preload(format: str) -> None:
    """Import all that reading this format needs."""
    resolve_name(FORMATS[format].reader)
    resolve_name(FORMATS[format].mappings)()


def _origin(source: object) -> Path | bytes:
    if isinstance(source, str | os.PathLike):
        return Path(source)
    if isinstance(source, bytes | bytearray | memoryview):
        return bytes(source)
    if hasattr(source, "SerializeToString"):
        return bytes(source.SerializeToString())
    raise ModelError(f"a model is a path, bytes or an onnx.ModelProto, not {type(source).__name__}")


def _entered_by(model: Model, key: str) -> Model:
    signature = next((found for found in model.signatures if found.key == key), None)
    if signature is None:
        keys = ", ".join(f"'{found.key}'" for found in model.signatures) or "none"
        raise InputError(f"there is no signature '{key}'; the model has {keys}")
    graphs = list(model.graphs)
    graphs[signature.graph] = replace(
        graphs[signature.graph],
        inputs=tuple(signature.inputs.values()),
        outputs=tuple(signature.outputs.values()),
    )
    return replace(model, graphs=tuple(graphs), entry=signature.graph)


def _read(origin: Path | bytes, limits: Limits | None) -> Model:
    content = content_of(origin)
    if not content:
        raise ModelError("is empty")
    for start, explanation in _LOOKALIKES.items():
        if content[: len(start)] == start:
            raise ModelError(explanation)
    try:
        marked = (each for each in FORMATS.values() if bytes(content[4:8]) == each.mark)
        found = next(marked, ONNX)
        model: Model = resolve_name(found.reader)(content, origin, limits)
        return model
    except MemoryError as error:
        raise LimitError("ran out of memory while loading") from error
