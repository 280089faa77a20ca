"""Write circle and TFLite files from scratch."""

import copy
import io
from collections.abc import Mapping, Sequence
from typing import Any, BinaryIO

import flatbuffers
import numpy as np

from luci_interp.core import Array, DataType, TensorType
from luci_interp.core.packing import pack
from luci_interp.loaders.circle.schema import (
    OPERATOR_CODES,
    TFLITE_TYPE_CODES,
    TYPE_CODES,
    WIDE_OPERATOR_CODE,
    binding,
)
from luci_interp.loaders.circle.strings import pack_strings

_IDENTIFIERS = {"circle": b"CIR0", "tflite": b"TFL3"}
# A flatbuffer ends at 2 GiB. This leaves room for the graphs.
_MOST_INLINE_BYTES = 7 << 28
_ALIGNMENT = 16


def serialize(model: Any, format: str) -> bytes:
    """Pack a `ModelT`."""
    if sum(map(_data_size, model.buffers or [])) <= _MOST_INLINE_BYTES:
        return _pack(model, format)
    stream = io.BytesIO()
    write_streaming(model, format, stream)
    return stream.getvalue()


def write_streaming(model: Any, format: str, file: BinaryIO) -> None:
    """Write a `ModelT` of any size, with its buffers' data after the flatbuffer and not copied."""
    head = copy.copy(model)
    # An offset of 1 takes as much room as the true one, which depends on that room.
    head.buffers = [
        make("Buffer", offset=min(size, 1), size=size) for size in map(_data_size, model.buffers)
    ]
    filled = [
        (placed, buffer.data) for placed, buffer in zip(head.buffers, model.buffers) if placed.size
    ]
    end = len(_pack(head, format))
    for placed, _ in filled:
        placed.offset = end + -end % _ALIGNMENT
        end = placed.offset + placed.size
    written = file.write(_pack(head, format))
    for placed, data in filled:
        written += file.write(bytes(placed.offset - written))
        written += file.write(np.asarray(data, np.uint8).data)


def _data_size(buffer: Any) -> int:
    return 0 if buffer.data is None else len(buffer.data)


def _raw_bytes(constant: Array) -> Array:
    element_type = DataType.from_numpy(constant.dtype)
    if element_type.bits >= 8:
        return constant.ravel().view(np.uint8)
    packer = pack_strings if element_type is DataType.STRING else pack
    return np.frombuffer(packer(constant), np.uint8)


def _pack(model: Any, format: str) -> bytes:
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
    """Add tensors and operators, then close the graph with `finish_graph`.

    Constants are not copied, so they must stay unchanged until the model is written.
    """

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
            hasRank=declared.shape is not None,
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
            self.model.buffers.append(make("Buffer", data=_raw_bytes(constant)))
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
        return serialize(self._model_in(format), format)

    def write(self, file: BinaryIO, format: str = "circle") -> None:
        """Stream the model out, with its weights after the flatbuffer: it may exceed 2 GB."""
        write_streaming(self._model_in(format), format, file)

    def _model_in(self, format: str) -> Any:
        codes = {"circle": TYPE_CODES[DataType.UINT4], "tflite": TFLITE_TYPE_CODES["UINT4"]}
        for graph in self.model.subgraphs:
            for tensor in graph.tensors:
                if tensor.type in codes.values():
                    tensor.type = codes[format]
        return self.model
