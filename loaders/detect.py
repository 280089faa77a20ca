"""Tell a model's format by its content, and hand it to that format's reader."""

from __future__ import annotations

import os
import shutil
from dataclasses import replace
from pathlib import Path
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any, TypeAlias

from luci_interp.core import CheckError, InputError, LuciError, Model, ModelError, UnsupportedError
from luci_interp.core.collector import collecting_seldom
from luci_interp.core.context import Limits
from luci_interp.core.errors import LimitError
from luci_interp.core.model import Signature
from luci_interp.loaders.circle import CIRCLE, TFLITE
from luci_interp.loaders.external import real_file
from luci_interp.loaders.files import LFS_POINTER_START, content_of
from luci_interp.loaders.format import Format
from luci_interp.loaders.onnx import ONNX
from luci_interp.loaders.torch import PT2, is_module, is_program
from luci_interp.loaders.torch.archive import is_exported, refuse_checkpoint

if TYPE_CHECKING:
    import onnx
    from torch.export import ExportedProgram
    from torch.nn import Module

ModelSource: TypeAlias = (
    "str | os.PathLike[str] | bytes | onnx.ModelProto | ExportedProgram | Module | Model"
)

FORMATS = {each.name: each for each in (ONNX, CIRCLE, TFLITE, PT2)}

_LOOKALIKES = {
    LFS_POINTER_START: "is a Git LFS pointer, not the model; fetch it with `git lfs pull`",
    b"PK\x03\x04": "is a zip archive (from Keras?), not ONNX, circle, TFLite or a .pt2 file",
    b"\x89HDF": "is an HDF5 file (from Keras?), not ONNX, circle or TFLite",
    b"GGUF": "is a GGUF file, not ONNX, circle or TFLite",
}


def load(
    source: ModelSource,
    *,
    signature: str | None = None,
    limits: Limits | None = None,
    trust: bool = False,
    inputs: Any = None,
) -> Model:
    """Read a model from a path, bytes, an `onnx.ModelProto`, an `ExportedProgram` or a module.

    A node that we cannot run does not stop loading: see `Model.unsupported`. `signature` is the
    key of the entry point to run, whose inputs and outputs then come in the signature's order.
    `limits` bounds the memory that a circle or TFLite file's packed constants may expand to.
    Reading a .pt2 file may run code in it, so it needs `trust`. A torch module needs `inputs`, a
    list of samples as `verify` takes them.
    """
    if is_module(source):
        source = resolve_name(f"{__package__}.torch.modules:read_module")(source, inputs)
    elif is_program(source):
        source = resolve_name(f"{__package__}.torch.reader:read_program")(source)
    origin = source.origin if isinstance(source, Model) else _origin(source)
    try:
        model = source if isinstance(source, Model) else _read(origin, limits, trust)
        if isinstance(origin, Path) and not isinstance(source, Model | str | os.PathLike):
            model = replace(model, label=f"{model.format} model")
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


def copy_files(model: Model, folder: Path) -> Path:
    """Put plain copies of `files_of` in the folder, and give that of the model's own."""
    own, *others = files_of(model)
    for path in others:
        location = os.path.relpath(path, own.parent)
        source = real_file(own, location)
        (folder / location).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(source, folder / location)
    return Path(shutil.copyfile(own, folder / own.name))


def format_of(model: Model) -> Format:
    return FORMATS[model.format]


def cutter_of(model: Model) -> Any:
    traits = format_of(model)
    if traits.cutter is None:
        raise UnsupportedError(f"a {traits.title} model cannot be cut")
    return resolve_name(traits.cutter)(model)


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
        origin: Path | bytes = resolve_name(f"{__package__}.onnx.in_memory:origin_of")(source)
        return origin
    raise ModelError(
        f"a model is a path, bytes, an onnx.ModelProto, "
        f"a torch module or an ExportedProgram, not {type(source).__name__}"
    )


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


@collecting_seldom()
def _read(origin: Path | bytes, limits: Limits | None, trust: bool) -> Model:
    content = content_of(origin)
    found = _detect(content, origin)
    if found.needs_trust and not trust:
        raise InputError(
            f"reading a .{found.name} file may run code in it: "
            "if you trust this one, add --trust (in Python, trust=True)"
        )
    try:
        model: Model = _reader(found)(content, origin, limits)
        return model
    except MemoryError as error:
        raise LimitError(
            f"ran out of memory while holding the weights of its {len(content) / 1e6:,.0f} MB: "
            "free some memory, or cut a part out with `extract` on a larger machine"
        ) from error


def _detect(content: memoryview, origin: Path | bytes) -> Format:
    if not content:
        raise ModelError("is empty")
    for each in FORMATS.values():
        if bytes(content[4:8]) == each.mark:
            return each
    if is_exported(content, origin):
        return PT2
    refuse_checkpoint(content, origin)
    for start, explanation in _LOOKALIKES.items():
        if content[: len(start)] == start:
            raise ModelError(explanation)
    return ONNX


def _reader(found: Format) -> Any:
    try:
        return resolve_name(found.reader)
    except ModuleNotFoundError as error:
        if error.name not in found.packages:
            raise
        raise UnsupportedError(
            f"reading it needs {error.name}: install luci-interp's `{error.name}` extra"
        ) from None
