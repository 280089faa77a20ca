"""Operators that choose or call a subgraph. Loops are in `loops.py`."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from luci_interp.core import Arity, Node, Tensor, Value, check
from luci_interp.core.errors import fail
from luci_interp.core.kernel import Call, Calls, ControlFlow


@dataclass(frozen=True)
class Body:
    """A subgraph. Tensors that it reads from enclosing graphs are its caller's last operands."""

    # Its position in `Model.graphs`.
    graph: int
    captures: int = 0
    # The standard's definition of an operator, and no part of the file.
    is_definition: bool = False

    def split(self, operands: Sequence[Tensor]) -> tuple[Sequence[Tensor], Sequence[Tensor]]:
        """The operands before those that it captures, and those."""
        own = len(operands) - self.captures
        return operands[:own], operands[own:]


def bodies_of(node: Node) -> list[Body]:
    options = (node.params, *getattr(node.params, "__dict__", {}).values())
    return [option for option in options if isinstance(option, Body)]


def values_of(tensors: Sequence[Tensor]) -> list[Value]:
    return [tensor.value for tensor in tensors]


def read_condition(value: Value) -> bool:
    if not isinstance(value, np.ndarray):
        fail("the condition must be a tensor")
    check(
        value.dtype == np.bool_ and value.size == 1,
        f"the condition must be one bool, not {value.dtype}{list(value.shape)}",
    )
    return bool(value.item())


def check_result_count(results: Sequence[Value], count: int) -> None:
    check(len(results) == count, f"the subgraph must give {count} results, not {len(results)}")


def assign_all(outputs: Sequence[Tensor], results: Sequence[Value]) -> None:
    check_result_count(results, len(outputs))
    for output, result in zip(outputs, results):
        output.assign(result)


@dataclass(frozen=True)
class IfParams:
    then_branch: Body
    else_branch: Body


class If(ControlFlow[IfParams]):
    """Run one of two subgraphs.

    The operands are the condition, the arguments of both branches (ONNX has none), then what the
    first branch captures and what the second does.
    """

    takes = Arity(1, variadic=True)

    def configure(self) -> None:
        """The branch that runs decides the types."""

    def calls(self) -> Calls:
        rest, else_captures = self.params.else_branch.split(self.inputs)
        (condition, *arguments), then_captures = self.params.then_branch.split(rest)
        if read_condition(condition.value):
            branch, captures = self.params.then_branch, then_captures
        else:
            branch, captures = self.params.else_branch, else_captures
        assign_all(self.outputs, (yield Call(branch.graph, values_of([*arguments, *captures]))))


class FunctionCall(ControlFlow[Body]):
    """Run a function's body on the operands."""

    def configure(self) -> None:
        """The body's own nodes check the operands."""

    def calls(self) -> Calls:
        wanted = [output for output in self.outputs if not output.is_omitted]
        assign_all(wanted, (yield Call(self.params.graph, values_of(self.inputs))))


class RandomFunctionCall(FunctionCall):
    """Run a function whose body draws random numbers."""

    is_random = True


class CallOnce(ControlFlow[Body]):
    """Run a subgraph that sets up variables and tables, unless it has run since the last reset."""

    takes = Arity(0)
    gives = Arity(0)

    def configure(self) -> None:
        """It has no operands."""

    def calls(self) -> Calls:
        key = ("has run", self.params.graph)
        if key not in self.context.state:
            check_result_count((yield Call(self.params.graph, [])), 0)
            self.context.state[key] = True
