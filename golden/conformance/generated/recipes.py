"""A table row says which operators, types and flavours a recipe makes cases for."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from luci_interp.core import Array, DataType, TensorType
from luci_interp.core.interpreter import Interpreter
from luci_interp.golden.conformance.generated.draws import Draw, Operand
from luci_interp.loaders import load
from luci_interp.loaders.circle.builder import CircleBuilder

# The flavours that a row may ask for. Naming one twice makes two cases.
FINITE = "plain ties"
WIDE = "plain ties ends"
ALL = "plain ties ends nonfinite empty"
MOVED = "ends nonfinite empty"
SHAPED = "plain plain plain ties"
EVERY_WIDTH = "lanes lanes lanes lanes lanes"
SOME_WIDTHS = "lanes lanes"

_OPSET = 21
_FIRST_VERSIONS = {"BROADCAST_TO": 2}


class Step(NamedTuple):
    operator: str
    call: Any
    # Each operand's place among the model's tensors, and the first result's.
    operands: list[int | None]
    result: int


@dataclass
class Call(ABC):
    """One operator with its operands. None is an omitted one, and earlier calls may give others."""

    operands: Sequence[Operand | None]
    options: dict[str, Any]

    @property
    def inputs(self) -> list[Array]:
        tensors, _ = self.graph("")
        return [x.array for x in tensors if x and not (x.is_constant or x.source)]

    def graph(self, operator: str) -> tuple[list[Operand | None], list[Step]]:
        """The operands of this call and of those before it, and the calls in their order."""
        tensors: list[Operand | None] = []
        steps: list[Step] = []
        places: dict[int, int] = {}

        def place(x: Operand | None) -> int | None:
            if x is None or id(x) not in places:
                if x and x.source:
                    visit(*x.source)
                places[id(x)] = len(tensors)
                tensors.append(x)
            return places[id(x)] if x else None

        def visit(name: str, call: Call) -> None:
            operands = [place(x) for x in call.operands]
            steps.append(Step(name, call, operands, len(tensors)))

        visit(operator, self)
        return tensors, steps

    def giving(self, operator: str) -> Operand:
        """Its result, as an operand of a later call."""
        alone = replace(self, operands=[x and x._replace(source=None) for x in self.operands])
        model = load(alone.content(operator, None))
        declared = model.outputs[0].type
        (result,) = Interpreter(model).run(alone.inputs)
        return Operand(result, declared.quantization if declared else None, source=(operator, self))

    @abstractmethod
    def content(self, operator: str, results: Sequence[Array] | None) -> bytes:
        """The model. Its outputs are declared in full once their values are known."""


class Row(NamedTuple):
    # Each of these three is a list of words. A type that begins with q is quantized.
    # A chain is its operators with hyphens between them.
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

        tensors, steps = self.graph(operator)
        given = [(f"x{at}", x) for at, x in enumerate(tensors) if x and not x.source]
        outputs = [f"y{at}" for at in range(self.outputs)]
        nodes = [
            helper.make_node(
                step.operator,
                ["" if at is None else f"x{at}" for at in step.operands],
                outputs if step.call is self else [f"x{step.result}"],
                **step.call.options,
            )
            for step in steps
        ]
        graph = helper.make_graph(
            nodes,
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
        tensors, steps = self.graph(operator)
        indices = {
            at: builder.tensor(x.type, x.array if x.is_constant else None)
            for at, x in enumerate(tensors)
            if x
        }
        shapes = [y.shape for y in results] if results else [()] * len(self.outputs)
        outputs = [
            builder.tensor(TensorType(y.element_type, shape, y.quantization))
            for y, shape in zip(self.outputs, shapes)
        ]
        for name, call, operands, result in steps:
            builder.operator(
                name,
                [None if at is None else indices[at] for at in operands],
                outputs if call is self else [indices[result]],
                (f"{call.table}Options", call.options) if call.table else None,
                _FIRST_VERSIONS.get(name, 1),
            )
        fed = (at for at, x in enumerate(tensors) if x and not (x.is_constant or x.source))
        builder.finish_graph([indices[at] for at in fed], outputs)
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
