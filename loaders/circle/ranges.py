"""Write the ranges that tensors were seen to take into a circle model, for a quantizer."""

from collections.abc import Mapping

import numpy as np

from luci_interp.core import Model
from luci_interp.loaders.circle.builder import make, serialize
from luci_interp.loaders.circle.schema import binding
from luci_interp.loaders.files import map_file


def with_ranges(model: Model, ranges: Mapping[tuple[int, int], tuple[float, float]]) -> bytes:
    """The keys are a graph's position and a tensor's in it."""
    content = model.origin if isinstance(model.origin, bytes) else map_file(model.origin)
    stored = binding("ModelT").InitFromPackedBuf(content, 0)
    # What lay behind the flatbuffer will not be at the same offset in the new file.
    for buffer in stored.buffers or []:
        if buffer.offset > 1:
            buffer.data = np.frombuffer(content, np.uint8, buffer.size, buffer.offset)
            buffer.offset = buffer.size = 0
    for operator in (op for graph in stored.subgraphs for op in graph.operators or []):
        start, size = operator.largeCustomOptionsOffset, operator.largeCustomOptionsSize
        if start > 1:
            operator.customOptions = np.frombuffer(content, np.uint8, size, start)
            operator.largeCustomOptionsOffset = operator.largeCustomOptionsSize = 0
    for (graph, tensor), (least, most) in ranges.items():
        quantization = make("QuantizationParameters", min=[least], max=[most])
        stored.subgraphs[graph].tensors[tensor].quantization = quantization
    return serialize(stored, "circle")
