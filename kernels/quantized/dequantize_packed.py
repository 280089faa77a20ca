"""Weights in GGUF's block formats as floats."""

import math
from dataclasses import dataclass

import numpy as np

from luci_interp.core import Array, DataType, Kernel, Shape, Trait, check
from luci_interp.core.data_type import FLOATS
from luci_interp.core.tensor_type import format_shape
from luci_interp.kernels.common.operands import check_shape
from luci_interp.kernels.quantized.gguf_formats import FORMATS


@dataclass(frozen=True)
class DequantizePackedParams:
    # Such as "gguf:q4_k".
    format: str
    shape: Shape
    output_type: DataType = DataType.FLOAT32


class DequantizePacked(Kernel[DequantizePackedParams]):
    types = frozenset({DataType.UINT8})
    traits = Trait.CODED

    def configure(self) -> None:
        x, name, shape = self.inputs[0], self.params.format, self.params.shape
        self.check_type(x)
        check(name in FORMATS, f"there is no format '{name}'")
        length, record, _ = FORMATS[name]
        check(
            shape and min(shape) >= 0 and shape[-1] % length == 0,
            f"the shape {format_shape(shape)} does not divide into blocks of {length}",
        )
        check_shape(x, (math.prod(shape) // length * record.itemsize,), "the packed bytes")
        self.output.resize(shape, self.params.output_type)
        self.check_type(self.output, FLOATS, "a result")

    def execute(self) -> None:
        self.output.write(self.prepared("floats", self.inputs[0], self._decode))

    def _decode(self, raw: Array) -> Array:
        _, record, decode = FORMATS[self.params.format]
        values = decode(np.ascontiguousarray(raw).view(record)) if raw.size else raw
        return values.reshape(self.output.shape).astype(self.output.dtype, copy=False)
