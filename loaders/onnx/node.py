"""An ONNX node as a mapping sees it."""

from __future__ import annotations

import builtins
from collections.abc import Mapping, Sequence
from enum import Enum
from typing import Any, NamedTuple, Protocol, TypeVar

import numpy as np
import onnx
from onnx import AttributeProto

from luci_interp.core import Array, DataType, ModelError, TensorType, UnsupportedError
from luci_interp.kernels.control.control_flow import Body
from luci_interp.loaders.onnx.tensors import TensorReader, element_type
from luci_interp.loaders.translation import GraphDraft

# Domain, name and overload.
FunctionKey = tuple[str, str, str]
Choice = TypeVar("Choice", bound=Enum)


class Surroundings(Protocol):
    """The graph that is being read, as far as a mapping may ask about it."""

    proto: onnx.GraphProto
    opsets: Mapping[str, int]
    tensors: TensorReader
    draft: GraphDraft

    def resolve(self, name: str) -> int: ...
    def type_of(self, name: str) -> onnx.TypeProto | None: ...
    def tensor_type_of(self, name: str) -> TensorType | None: ...
    def read_subgraph(self, proto: onnx.GraphProto, attribute: str) -> Subgraph: ...
    def call(self, key: FunctionKey, function: onnx.FunctionProto, call: onnx.NodeProto) -> int: ...


class Subgraph(NamedTuple):
    # Its position in `Model.graphs`.
    position: int
    # The tensors of the enclosing graph that it reads. It takes them after its own inputs.
    captures: tuple[int, ...]
    reader: Surroundings

    @property
    def body(self) -> Body:
        return Body(self.position, len(self.captures))

    def output_types(self, start: int) -> tuple[TensorType | None, ...]:
        """The types of its outputs from this one on, as far as they are known before it runs."""
        outputs = self.reader.proto.output[start:]
        return tuple(self.reader.tensor_type_of(output.name) for output in outputs)


class OnnxNode:
    """Reads attributes by kind. An absent one takes the given default, else the schema's.

    An attribute that the mapping never asks about makes the node unsupported, so that no option
    is dropped in silence.
    """

    def __init__(
        self,
        proto: onnx.NodeProto,
        inputs: Sequence[builtins.int | None],
        opset: builtins.int,
        schema: onnx.defs.OpSchema | None,
        reader: Surroundings,
    ) -> None:
        self.proto = proto
        self.operator = proto.op_type
        self.inputs = tuple(inputs)
        self.output_count = len(proto.output)
        self.opset = opset
        self.schema = schema
        self.reader = reader
        self._attributes = {attribute.name: attribute for attribute in proto.attribute}
        self.unread = set(self._attributes)

    def input(self, position: builtins.int) -> builtins.int | None:
        return self.inputs[position] if position < len(self.inputs) else None

    def has(self, name: str) -> bool:
        return name in self._attributes

    def ignore(self, *names: str) -> None:
        """Accept attributes that cannot change the result."""
        self.unread.difference_update(names)

    def int(self, name: str, default: builtins.int | None = None) -> builtins.int:
        return builtins.int(self._read(name, AttributeProto.INT, default))

    def flag(self, name: str, default: bool | None = None) -> bool:
        return bool(self._read(name, AttributeProto.INT, default))

    def float(self, name: str, default: builtins.float | None = None) -> builtins.float:
        return builtins.float(self._read(name, AttributeProto.FLOAT, default))

    def text(self, name: str, default: str | None = None) -> str:
        return _text(self._read(name, AttributeProto.STRING, default))

    def ints(
        self, name: str, default: Sequence[builtins.int] | None = None
    ) -> tuple[builtins.int, ...]:
        return tuple(self._read(name, AttributeProto.INTS, default))

    def floats(
        self, name: str, default: Sequence[builtins.float] | None = None
    ) -> tuple[builtins.float, ...]:
        return tuple(self._read(name, AttributeProto.FLOATS, default))

    def texts(self, name: str, default: Sequence[str] | None = None) -> tuple[str, ...]:
        return tuple(map(_text, self._read(name, AttributeProto.STRINGS, default)))

    def choice(self, name: str, options: type[Choice], default: str | None = None) -> Choice:
        """A text attribute, as the member of `options` with that value."""
        text = self.text(name, default)
        for option in options:
            if option.value == text:
                return option
        raise UnsupportedError(f"{name} '{text}' is not supported")

    def element_type(self, name: str, default: builtins.int | None = None) -> DataType:
        return element_type(self.int(name, default))

    def tensor(self, name: str) -> Array:
        return self.reader.tensors.read(self._read(name, AttributeProto.TENSOR, None))

    def optional_array(self, *names: str) -> Array | None:
        """Whichever of these attributes the node has, be it a list or a tensor."""
        given = [name for name in names if self.has(name)]
        if len(given) > 1:
            raise ModelError(f"has both the attributes '{given[0]}' and '{given[1]}'")
        for name in given:
            match self._attributes[name].type:
                case AttributeProto.INTS:
                    return np.array(self.ints(name), np.int64)
                case AttributeProto.FLOATS:
                    return np.array(self.floats(name), np.float32)
                case AttributeProto.STRINGS:
                    return np.array(self.texts(name), object)
            return self.tensor(name)
        return None

    def array(self, *names: str) -> Array:
        array = self.optional_array(*names)
        if array is None:
            raise ModelError(f"lacks the attribute {' or '.join(map(repr, names))}")
        return array

    def sparse_tensor(self, name: str) -> Array:
        return self.reader.tensors.read_sparse(self._read(name, AttributeProto.SPARSE_TENSOR, None))

    def graph(self, name: str) -> Subgraph:
        return self.reader.read_subgraph(self._read(name, AttributeProto.GRAPH, None), name)

    def _read(self, name: str, kind: builtins.int, default: Any) -> Any:
        self.unread.discard(name)
        attribute = self._attributes.get(name)
        if attribute is None:
            if default is not None:
                return default
            declared = self.schema.attributes.get(name) if self.schema else None
            if declared is None or not declared.default_value.type:
                raise ModelError(f"lacks the attribute '{name}'")
            attribute = declared.default_value
        if attribute.type != kind:
            wanted = AttributeProto.AttributeType.Name(kind).lower()
            raise ModelError(f"attribute '{name}' must be of kind {wanted}")
        return onnx.helper.get_attribute_value(attribute)


def _text(value: bytes | str) -> str:
    return value if isinstance(value, str) else value.decode(errors="surrogateescape")
