"""A circle file as a TFLite file with the same tensors and operators, in the same positions."""

from typing import Any

from luci_interp.core import UnsupportedError
from luci_interp.loaders.circle.builder import serialize
from luci_interp.loaders.circle.constants import buffer_bytes, custom_options
from luci_interp.loaders.circle.schema import TFLITE_VERSION, TYPE_NAMES, binding, text


def as_tflite(content: memoryview) -> bytes:
    """Takes a file that has loaded. Tensors that TFLite would misread are refused."""
    model = binding("ModelT").InitFromPackedBuf(content, 0)
    model.version = TFLITE_VERSION
    # What lies beyond the flatbuffer moves with its size.
    for buffer in model.buffers or []:
        data = buffer_bytes(buffer, content)
        buffer.data, buffer.offset, buffer.size = data if data.size else None, 0, 0
    for graph in model.subgraphs:
        for operator in graph.operators or []:
            operator.customOptions = custom_options(operator, content)
            operator.largeCustomOptionsOffset = operator.largeCustomOptionsSize = 0
        for tensor in graph.tensors or []:
            if part := _circle_only_part(tensor):
                raise UnsupportedError(f"tensor '{text(tensor.name)}' has circle's own {part}")
    return serialize(model, "tflite")


def _circle_only_part(tensor: Any) -> str | None:
    if tensor.type < 0:
        return f"type {TYPE_NAMES.get(tensor.type, tensor.type)}"
    if tensor.quantization is not None and tensor.quantization.detailsType:
        return "kind of quantization"
    return "compression" if tensor.compressionType else None
