"""Read an ONNX file."""

from __future__ import annotations

from pathlib import Path

import onnx
from google.protobuf.message import DecodeError

from luci_interp.core import Model, ModelError
from luci_interp.core.context import Limits
from luci_interp.loaders.files import content_of, release
from luci_interp.loaders.onnx.graph import GraphReader, Scope, domain_of, opsets_of
from luci_interp.loaders.onnx.outline import OWN_FILE, outline
from luci_interp.loaders.onnx.tensors import TensorReader
from luci_interp.loaders.onnx.walk import external_tensors


def read_onnx(content: memoryview, origin: Path | bytes, limits: Limits | None) -> Model:
    proto = _outline(content)
    tensors = TensorReader(origin)
    functions = {(domain_of(entry), entry.name, entry.overload): entry for entry in proto.functions}
    scope = Scope(opsets_of(proto.opset_import), tensors, functions)
    try:
        GraphReader(proto.graph, scope).read()
    except RecursionError as error:
        raise ModelError("nests its functions and subgraphs too deeply") from error
    return Model("onnx", tuple(graph for graph in scope.graphs if graph is not None), origin)


def proto_of(model: Model) -> onnx.ModelProto:
    """A fresh proto of the model's file, with external data left where it is."""
    return _parse(content_of(model.origin))


def external_files(model: Model) -> list[Path]:
    assert isinstance(model.origin, Path)
    tensors = external_tensors(_outline(content_of(model.origin)))
    entries = (entry for tensor in tensors for entry in tensor.external_data)
    locations = {str(entry.value) for entry in entries if entry.key == "location"} - {OWN_FILE}
    return [model.origin.parent / location for location in sorted(locations)]


def _outline(content: memoryview) -> onnx.ModelProto:
    proto = _parse(outline(content))
    release(content)
    return proto


def _parse(content: bytes | memoryview) -> onnx.ModelProto:
    proto = onnx.ModelProto()
    foreign = "is not an ONNX, circle or TFLite model"
    try:
        proto.ParseFromString(content)  # type: ignore[arg-type]  # a view spares a copy
    except DecodeError as error:
        # Every exporter begins with the IR version, which is field 1.
        damaged = content[0] == 0x08
        raise ModelError("is a cut-off or damaged ONNX model" if damaged else foreign) from error
    if not proto.HasField("graph"):
        raise ModelError(f"{foreign}, or is cut off before its graph")
    if not proto.opset_import:
        raise ModelError("names no opset, so it is cut off or damaged")
    return proto
