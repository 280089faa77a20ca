"""Derivatives in reverse mode, for the operators that small trained networks are made of."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from luci_interp.core import Arity, Array, Shape
from luci_interp.core.data_type import FLOATS
from luci_interp.core.kernel import Call, Calls, ControlFlow
from luci_interp.kernels.common.operands import widen
from luci_interp.kernels.control.control_flow import values_of


@dataclass(frozen=True)
class Operation:
    """A node between the variables and y. Tensors are positions among the subgraph's results."""

    # A key of `DERIVATIVES`.
    operator: str
    inputs: tuple[int, ...]
    output: int
    attributes: tuple[tuple[str, Any], ...] = ()


class _Point(NamedTuple):
    """Where an operation was computed."""

    inputs: Sequence[Array]
    y: Array
    attributes: dict[str, Any]

    @property
    def x(self) -> Array:
        return self.inputs[0]


def _mat_mul(grad: Array, at: _Point) -> list[Array]:
    a, b = at.inputs
    if b.ndim == 1:
        b, grad = b[:, None], grad[..., None]
    if a.ndim == 1:
        a, grad = a[None], grad[..., None, :]
    for_a, for_b = _sum_to(grad @ b.mT, a.shape), _sum_to(a.mT @ grad, b.shape)
    return [for_a.reshape(at.x.shape), for_b.reshape(at.inputs[1].shape)]


def _gemm(grad: Array, at: _Point) -> list[Array]:
    (a, b), option = at.inputs[:2], at.attributes.get
    scaled = grad * option("alpha", 1.0)
    for_a = scaled @ (b if option("transB") else b.T)
    for_b = (a if option("transA") else a.T) @ scaled
    for_c = grad * option("beta", 1.0)
    return [for_a.T if option("transA") else for_a, for_b.T if option("transB") else for_b, for_c]


def _reduce_sum(grad: Array, at: _Point) -> list[Array]:
    if grad.ndim < at.x.ndim:
        given = at.inputs[1].tolist() if len(at.inputs) > 1 else at.attributes.get("axes")
        grad = np.expand_dims(grad, tuple(given or range(at.x.ndim)))
    return [np.broadcast_to(grad, at.x.shape)]


def _transpose(grad: Array, at: _Point) -> list[Array]:
    order = at.attributes.get("perm")
    return [grad.T if order is None else grad.transpose(np.argsort(order))]


def _softmax(grad: Array, at: _Point) -> list[Array]:
    return [at.y * (grad - (grad * at.y).sum(at.attributes.get("axis", -1), keepdims=True))]


def _log_softmax(grad: Array, at: _Point) -> list[Array]:
    return [grad - np.exp(at.y) * grad.sum(at.attributes.get("axis", -1), keepdims=True)]


def _pow(grad: Array, at: _Point) -> list[Array]:
    x, power = at.inputs
    slope = np.where(power == 0, 0, power * x ** (power - 1))
    return [grad * slope, grad * np.where(at.y == 0, 0, at.y * np.log(x))]


# From the gradient of an operation's result to those of its first inputs, before broadcasting is
# undone. Its other inputs are shapes or axes.
DERIVATIVES: dict[str, Callable[[Array, _Point], list[Array]]] = {
    "Abs": lambda grad, at: [grad * np.sign(at.x)],
    "Add": lambda grad, at: [grad, grad],
    "Cos": lambda grad, at: [-grad * np.sin(at.x)],
    "Div": lambda grad, at: [grad / at.inputs[1], -grad * at.y / at.inputs[1]],
    "Exp": lambda grad, at: [grad * at.y],
    "Gemm": _gemm,
    "Log": lambda grad, at: [grad / at.x],
    "LogSoftmax": _log_softmax,
    "MatMul": _mat_mul,
    "Mul": lambda grad, at: [grad * at.inputs[1], grad * at.x],
    "Neg": lambda grad, at: [-grad],
    "Pow": _pow,
    "ReduceMean": lambda grad, at: _reduce_sum(grad * at.y.size / at.x.size, at),
    "ReduceSum": _reduce_sum,
    "Relu": lambda grad, at: [grad * (at.x > 0)],
    "Sigmoid": lambda grad, at: [grad * at.y * (1 - at.y)],
    "Sin": lambda grad, at: [grad * np.cos(at.x)],
    "Softmax": _softmax,
    "Sqrt": lambda grad, at: [grad / (2 * at.y)],
    "Sub": lambda grad, at: [grad, -grad],
    "Sum": lambda grad, at: [grad] * len(at.inputs),
    "Tanh": lambda grad, at: [grad * (1 - at.y**2)],
    "Transpose": _transpose,
    **dict.fromkeys(
        ("Flatten", "Identity", "Reshape", "Squeeze", "Unsqueeze"),
        lambda grad, at: [grad.reshape(at.x.shape)],
    ),
}


def _sum_to(grad: Array, shape: Shape) -> Array:
    """Undo broadcasting."""
    padded = (1,) * (grad.ndim - len(shape)) + shape
    axes = tuple(axis for axis, size in enumerate(padded) if size == 1)
    return np.asarray(grad.sum(axes)).reshape(shape)


@dataclass(frozen=True)
class GradientParams:
    # The subgraph that computes y from the operands. Its first results are the variables.
    graph: int
    y: int
    operations: tuple[Operation, ...]


class Gradient(ControlFlow[GradientParams]):
    """The derivative of the sum of y by each of the first operands."""

    takes = Arity(1, variadic=True)
    gives = Arity(1, variadic=True)
    types = FLOATS

    def configure(self) -> None:
        for x, output in zip(self.inputs, self.outputs):
            self.check_type(x)
            output.resize(x.shape, like=x)

    def calls(self) -> Calls:
        results = yield Call(self.params.graph, values_of(self.inputs))
        tensors = [widen(np.asarray(result)) for result in results]
        grads = {self.params.y: np.ones_like(tensors[self.params.y])}
        for operation in reversed(self.params.operations):
            if operation.output not in grads:
                continue
            inputs = [tensors[position] for position in operation.inputs]
            at = _Point(inputs, tensors[operation.output], dict(operation.attributes))
            shares = DERIVATIVES[operation.operator](grads[operation.output], at)
            for position, x, share in zip(operation.inputs, inputs, shares):
                grads[position] = np.asarray(grads.get(position, 0) + _sum_to(share, x.shape))
        for position, output in enumerate(self.outputs):
            output.write_rounded(grads.get(position, np.zeros(output.shape)))
