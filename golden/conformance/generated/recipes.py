"""A table row says which operators, types and flavours a recipe makes cases for."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from luci_interp.core import Array, DataType, TensorType
from luci_interp.golden.conformance.generated.draws import Draw, Operand
from luci_interp.loaders.circle.builder import CircleBuilder

# The flavours that a row may ask for. Naming one twice makes two cases.
FINITE = "plain ties"
WIDE = "plain ties ends"
ALL = "plain ties ends nonfinite empty"
MOVED = "ends nonfinite empty"
SHAPED = "plain plain plain ties"

_OPSET = 21
_FIRST_VERSIONS = {"BROADCAST_TO": 2}


@dataclass
class Call(ABC):
    """One operator with its operands. None is an omitted one."""

    operands: Sequence[Operand | None]
    options: dict[str, Any]

    @property
    def inputs(self) -> list[Array]:
        return [x.array for x in self.operands if x and not x.is_constant]

    @abstractmethod
    def content(self, operator: str, results: Sequence[Array] | None) -> bytes:
        """The model. Its outputs are declared in full once their values are known."""


class Row(NamedTuple):
    # Each of these three is a list of words. A type that begins with q is quantized.
    operators: str
    types: str
    flavours: str
    recipe: Callable[[Draw], Call]
    # Whether floats, too, must match exactly.
    is_exact: bool = False


@dataclass
class OnnxCall(Call):
    outputs: int = 1
    opset: int = _OPSET

    def content(self, operator: str, results: Sequence[Array] | None) -> bytes:
        from onnx import helper, numpy_helper

        def declared(name: str, array: Array) -> Any:
            code = helper.np_dtype_to_tensor_dtype(array.dtype)
            return helper.make_tensor_value_info(name, code, array.shape)

        names = [f"x{at}" if x else "" for at, x in enumerate(self.operands)]
        given = [(name, x) for name, x in zip(names, self.operands) if x]
        outputs = [f"y{at}" for at in range(self.outputs)]
        graph = helper.make_graph(
            [helper.make_node(operator, names, outputs, **self.options)],
            operator,
            [declared(name, x.array) for name, x in given if not x.is_constant],
            list(map(declared, outputs, results))
            if results
            else list(map(helper.make_empty_tensor_value_info, outputs)),
            [numpy_helper.from_array(x.array, name) for name, x in given if x.is_constant],
        )
        opsets = [helper.make_opsetid("", self.opset)]
        oldest = max(helper.find_min_ir_version_for(opsets), 4)
        model = helper.make_model(graph, opset_imports=opsets, ir_version=oldest)
        return bytes(model.SerializeToString())


def node(
    *operands: Operand | None, outputs: int = 1, opset: int = _OPSET, **attributes: Any
) -> Call:
    return OnnxCall(operands, attributes, outputs, opset)


@dataclass
class CircleCall(Call):
    outputs: Sequence[TensorType]
    table: str | None

    def content(self, operator: str, results: Sequence[Array] | None) -> bytes:
        builder = CircleBuilder()
        operands = [
            builder.tensor(x.type, x.array if x.is_constant else None) if x else None
            for x in self.operands
        ]
        shapes = [y.shape for y in results] if results else [()] * len(self.outputs)
        outputs = [
            builder.tensor(TensorType(y.element_type, shape, y.quantization))
            for y, shape in zip(self.outputs, shapes)
        ]
        options = (f"{self.table}Options", self.options) if self.table else None
        builder.operator(operator, operands, outputs, options, _FIRST_VERSIONS.get(operator, 1))
        fed = [at for at, x in zip(operands, self.operands) if x and not x.is_constant]
        builder.finish_graph([at for at in fed if at is not None], outputs)
        return builder.to_bytes()


def operator(
    table: str | None,
    *operands: Operand | None,
    out: TensorType | DataType | Sequence[TensorType] | None = None,
    **fields: Any,
) -> Call:
    """`table` names the options. Without `out`, the result is typed like the first input."""
    if out is None:
        out = next(x.type for x in operands if x and not x.is_constant)
    elif isinstance(out, DataType):
        out = TensorType(out, ())
    return CircleCall(operands, fields, [out] if isinstance(out, TensorType) else out, table)
