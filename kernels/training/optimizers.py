"""One step of gradient descent, for any number of tensors at once."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import ClassVar, TypeVar

import numpy as np

from luci_interp.core import Arity, Array, DataType, Kernel, Tensor, check
from luci_interp.core.data_type import INDICES
from luci_interp.kernels.common.operands import broadcast_shapes, check_same_type, read_scalar


@dataclass(frozen=True)
class _Regularized:
    norm_coefficient: float = 0.0


Params = TypeVar("Params", bound=_Regularized)


class _Optimizer(Kernel[Params]):
    """Takes the rate, the step count, all tensors, all gradients, then each kind of history."""

    takes = Arity(3, variadic=True)
    gives = Arity(1, variadic=True)
    types = frozenset({DataType.FLOAT32, DataType.FLOAT64})
    typed_input = 2
    histories: ClassVar[int] = 1

    @abstractmethod
    def update(self, rate: float, step: int, *operands: Array) -> tuple[Array, ...]:
        """The new tensor and histories, from the tensor, its gradient and the old histories."""

    def _groups(self) -> list[tuple[tuple[Tensor, ...], tuple[Tensor, ...]]]:
        """The operands and results that belong to each tensor."""
        operands, each = self.inputs[2:], self.histories + 2
        count = len(operands) // each
        check(
            len(operands) == count * each and len(self.outputs) == count * (each - 1),
            f"each tensor needs {each} inputs and {each - 1} outputs, "
            f"but there are {len(operands)} and {len(self.outputs)}",
        )
        return [(operands[at::count], self.outputs[at::count]) for at in range(count)]

    def configure(self) -> None:
        self.check_type(self.inputs[0], role="a rate")
        self.check_type(self.inputs[1], INDICES, "a step count")
        for operands, results in self._groups():
            self.check_type(operands[0])
            check_same_type(*operands)
            shape = broadcast_shapes(*(operand.shape for operand in operands))
            for result in results:
                result.resize(shape, like=operands[0])

    def execute(self) -> None:
        rate = read_scalar(self.inputs[0], "the rate")
        step = read_scalar(self.inputs[1], "the step count")
        for operands, results in self._groups():
            x, gradient, *histories = np.broadcast_arrays(*(operand.data for operand in operands))
            gradient = self.params.norm_coefficient * x + gradient
            for result, new in zip(results, self.update(rate, step, x, gradient, *histories)):
                result.write_rounded(new)


@dataclass(frozen=True)
class AdagradParams(_Regularized):
    decay_factor: float = 0.0
    epsilon: float = 1e-6


class Adagrad(_Optimizer[AdagradParams]):
    """Divide the gradient by the root of its summed squares."""

    def update(self, rate: float, step: int, *operands: Array) -> tuple[Array, ...]:
        x, gradient, squares = operands
        squares = squares + gradient * gradient
        decayed = np.divide(rate, 1 + step * self.params.decay_factor)
        return x - decayed * gradient / (np.sqrt(squares) + self.params.epsilon), squares


@dataclass(frozen=True)
class AdamParams(_Regularized):
    alpha: float = 0.9
    beta: float = 0.999
    epsilon: float = 1e-6
    norm_coefficient_post: float = 0.0


class Adam(_Optimizer[AdamParams]):
    """Divide the gradient's running mean by the root of its running mean square."""

    histories = 2

    def update(self, rate: float, step: int, *operands: Array) -> tuple[Array, ...]:
        x, gradient, mean, square = operands
        alpha, beta = self.params.alpha, self.params.beta
        mean = alpha * mean + (1 - alpha) * gradient
        square = beta * square + (1 - beta) * gradient * gradient
        if step > 0:
            rate *= np.sqrt(1 - np.power(beta, step)) / (1 - np.power(alpha, step))
        x = x - rate * mean / (np.sqrt(square) + self.params.epsilon)
        return (1 - self.params.norm_coefficient_post) * x, mean, square


@dataclass(frozen=True)
class MomentumParams(_Regularized):
    alpha: float = 0.9
    beta: float = 1.0
    nesterov: bool = False


class Momentum(_Optimizer[MomentumParams]):
    """Move along a decaying sum of gradients."""

    def update(self, rate: float, step: int, *operands: Array) -> tuple[Array, ...]:
        x, gradient, velocity = operands
        alpha = self.params.alpha
        velocity = alpha * velocity + (self.params.beta if step > 0 else 1) * gradient
        direction = gradient + alpha * velocity if self.params.nesterov else velocity
        return x - rate * direction, velocity
