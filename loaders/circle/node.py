"""A circle or TFLite operator as a mapping sees it."""

from collections.abc import Sequence
from typing import Any

from luci_interp.core import DataType, ModelError, TensorInfo, UnsupportedError
from luci_interp.kernels.common.block_quantization import BlockQuantization
from luci_interp.kernels.common.fused import Activation
from luci_interp.loaders.circle.records import Operator
from luci_interp.loaders.circle.schema import ELEMENT_TYPES, binding, enum_names

_ACTIVATION_NAMES = enum_names("ActivationFunctionType")


class CircleNode:
    def __init__(
        self, operator: str, raw: Operator, tensors: Sequence[TensorInfo], format: str
    ) -> None:
        self.operator = operator
        self.raw = raw
        self.format = format
        self.inputs = _positions(raw.inputs)
        self.outputs = _positions(raw.outputs)
        self.intermediates = _positions(raw.intermediates)
        self._tensors = tensors
        for index in (*self.inputs, *self.outputs, *self.intermediates):
            if index is not None and not 0 <= index < len(tensors):
                raise ModelError(f"{operator} refers to tensor {index} of {len(tensors)}")

    def input(self, position: int) -> int | None:
        return self.inputs[position] if position < len(self.inputs) else None

    def info(self, tensor: int | None) -> TensorInfo:
        """What the file says of one of `inputs`, `outputs` or `intermediates`."""
        if tensor is None:
            raise ModelError("a required operand is omitted")
        return self._tensors[tensor]

    def is_in_blocks(self, position: int) -> bool:
        """Whether that input is quantized by block."""
        declared = None if self.input(position) is None else self.info(self.input(position)).type
        return declared is not None and isinstance(declared.quantization, BlockQuantization)

    def options(self, table: str) -> Any:
        """The options, such as "Conv2DOptions", with camelCase fields; defaults if left out."""
        expected = binding(f"{table}T")
        stored = self.raw.builtinOptions or self.raw.builtinOptions2
        if stored is None:
            return expected()
        if not isinstance(stored, expected):
            raise ModelError(f"has {type(stored).__name__[:-1]} in place of {table}")
        return stored

    def activation(self, table: str) -> Activation:
        code = self.options(table).fusedActivationFunction
        name = _ACTIVATION_NAMES.get(code, str(code))
        if name not in Activation.__members__:
            raise UnsupportedError(f"fused activation {name} is not supported")
        return Activation[name]

    def element_type(self, code: int) -> DataType:
        """An option that names a type."""
        if code not in ELEMENT_TYPES:
            raise UnsupportedError(f"element type {code} is not supported")
        return ELEMENT_TYPES[code]


def _positions(indices: Any) -> tuple[int | None, ...]:
    return () if indices is None else tuple([None if i == -1 else i for i in indices.tolist()])
