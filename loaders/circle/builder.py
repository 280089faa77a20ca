"""Write circle and TFLite files from scratch."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import flatbuffers
import numpy as np

from luci_interp.core import Array, TensorType
from luci_interp.core.packing import pack
from luci_interp.loaders.circle.schema import (
    OPERATOR_CODES,
    TYPE_CODES,
    WIDE_OPERATOR_CODE,
    binding,
)
from luci_interp.loaders.circle.strings import pack_strings

_IDENTIFIERS = {"circle": b"CIR0", "tflite": b"TFL3"}


def serialize(model: Any, format: str) -> bytes:
    """Pack a `ModelT`."""
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), file_identifier=_IDENTIFIERS[format])
    return bytes(builder.Output())


def make(table: str, **fields: Any) -> Any:
    """An object of the schema, such as "Conv2DOptions", with these camelCase fields set."""
    made = binding(f"{table}T")()
    for name, value in fields.items():
        getattr(made, name)  # A misspelt field would otherwise be dropped in silence.
        setattr(made, name, value)
    return made


class CircleBuilder:
    """Add tensors and operators, then close the graph with `finish_graph`."""

    def __init__(self) -> None:
        self.model = make(
            "Model", version=3, operatorCodes=[], subgraphs=[], buffers=[make("Buffer")]
        )
        self.graph = make("SubGraph", tensors=[], operators=[])

    def tensor(
        self,
        declared: TensorType,
        constant: Array | None = None,
        name: str | None = None,
        is_variable: bool = False,
    ) -> int:
        index = len(self.graph.tensors)
        signature = [axis if isinstance(axis, int) else -1 for axis in declared.shape or ()]
        tensor = make(
            "Tensor",
            name=f"tensor_{index}" if name is None else name,
            type=TYPE_CODES[declared.element_type],
            shape=[abs(size) for size in signature],
            shapeSignature=signature if -1 in signature else None,
            isVariable=is_variable,
        )
        if quantization := declared.quantization:
            tensor.quantization = make(
                "QuantizationParameters",
                scale=list(quantization.scale),
                zeroPoint=list(quantization.zero_point),
                quantizedDimension=quantization.axis or 0,
            )
        if constant is not None:
            tensor.buffer = len(self.model.buffers)
            raw = pack_strings(constant) if constant.dtype.hasobject else pack(constant)
            self.model.buffers.append(make("Buffer", data=np.frombuffer(raw, np.uint8)))
        self.graph.tensors.append(tensor)
        return index

    def operator(
        self,
        name: str,
        inputs: Sequence[int | None],
        outputs: Sequence[int],
        options: tuple[str, Mapping[str, Any]] | None = None,
        version: int = 1,
    ) -> Any:
        """Add a builtin, or else a custom operator. `options` is a table's name and its fields."""
        code = OPERATOR_CODES.get(name, OPERATOR_CODES["CUSTOM"])
        self.model.operatorCodes.append(
            make(
                "OperatorCode",
                builtinCode=code,
                deprecatedBuiltinCode=min(code, WIDE_OPERATOR_CODE),
                customCode=None if name in OPERATOR_CODES else name,
                version=version,
            )
        )
        operator = make(
            "Operator",
            opcodeIndex=len(self.model.operatorCodes) - 1,
            inputs=[-1 if index is None else index for index in inputs],
            outputs=list(outputs),
        )
        if options is not None:
            table, fields = options
            union = "" if hasattr(binding("BuiltinOptions"), table) else "2"
            tag = getattr(binding(f"BuiltinOptions{union}"), table)
            setattr(operator, f"builtinOptions{union}Type", tag)
            setattr(operator, f"builtinOptions{union}", make(table, **fields))
        self.graph.operators.append(operator)
        return operator

    def finish_graph(self, inputs: Sequence[int], outputs: Sequence[int]) -> None:
        self.graph.inputs, self.graph.outputs = list(inputs), list(outputs)
        self.model.subgraphs.append(self.graph)
        self.graph = make("SubGraph", tensors=[], operators=[])

    def to_bytes(self, format: str = "circle") -> bytes:
        return serialize(self.model, format)
