"""A file as one TFLite flatbuffer with the same tensors and operators, in the same positions."""

from pathlib import Path
from typing import Any

from luci_interp.core import UnsupportedError
from luci_interp.loaders.circle.builder import make, serialize
from luci_interp.loaders.circle.constants import custom_options
from luci_interp.loaders.circle.records import has_quant_spec
from luci_interp.loaders.circle.schema import (
    TFLITE_VERSION,
    TYPE_NAMES,
    binding,
    format_in,
    text,
)
from luci_interp.loaders.circle.storage import BLOCKWISE_TAGS, BlockDetails, Storage


def as_tflite(content: memoryview, origin: Path | bytes = b"") -> bytes:
    """Takes a file that has loaded, and embeds the external data that lies beside its `origin`.

    Tensors that TFLite would misread are refused.
    """
    root = binding("Model").GetRootAs(content, 0)
    model, storage = binding("ModelT").InitFromObj(root), Storage(content, origin)
    model.version = TFLITE_VERSION
    for position, graph in enumerate(model.subgraphs):
        view = root.Subgraphs(position)
        # What lies beyond the flatbuffer moves with its size.
        for at, operator in enumerate(graph.operators or []):
            if has_quant_spec(view.Operators(at)):
                raise UnsupportedError("an operator has options that we cannot copy")
            operator.customOptions = custom_options(operator, content)
            operator.largeCustomOptionsOffset = operator.largeCustomOptionsSize = 0
        for at, tensor in enumerate(graph.tensors or []):
            stored = storage.correct(tensor, view.Tensors(at)).quantization
            if part := _foreign_part(tensor):
                owner = "circle's own" if format_in(content) == "circle" else "an unknown"
                raise UnsupportedError(f"tensor '{text(tensor.name)}' has {owner} {part}")
            if stored is not None and stored.detailsType:
                stored.detailsType = BLOCKWISE_TAGS["tflite"]
    model.buffers = [make("Buffer", data=data if data.size else None) for data in storage.buffers]
    return serialize(model, "tflite")


def _foreign_part(tensor: Any) -> str | None:
    if tensor.type < 0:
        return f"type {TYPE_NAMES.get(tensor.type, tensor.type)}"
    stored = tensor.quantization
    if stored is not None and stored.detailsType and not isinstance(stored.details, BlockDetails):
        return "kind of quantization"
    return "compression" if tensor.compressionType else None
