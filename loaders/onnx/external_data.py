"""External data for other readers, which follow fewer links than we do."""

import os
from pathlib import Path

from onnx import ModelProto

from luci_interp.core.packing import pack
from luci_interp.loaders.external import real_file
from luci_interp.loaders.onnx.tensors import TensorReader
from luci_interp.loaders.onnx.walk import external_tensors


def embed_external_data(proto: ModelProto, origin: Path | bytes) -> None:
    reader = TensorReader(origin)
    for tensor in external_tensors(proto):
        tensor.raw_data = pack(reader.read(tensor))
        tensor.ClearField("data_location")
        tensor.ClearField("external_data")


def resolve_external_data(proto: ModelProto, origin: Path | bytes) -> Path | None:
    """Restate each location without links. Gives the folder that they are then relative to."""
    entries = [
        entry
        for tensor in external_tensors(proto)
        for entry in tensor.external_data
        if entry.key == "location"
    ]
    files = {place: real_file(origin, place) for place in {entry.value for entry in entries}}
    if not files:
        return None
    folder = Path(os.path.commonpath([file.parent for file in files.values()]))
    for entry in entries:
        entry.value = files[entry.value].relative_to(folder).as_posix()
    return folder
