"""Operators on the diagonals and triangles of matrices."""

from dataclasses import dataclass

import numpy as np

from luci_interp.core import Arity, Array, DataType, Kernel, Tensor, Trait, check
from luci_interp.core.data_type import BOOL, NUMBERS
from luci_interp.kernels.common.operands import (
    check_rank,
    check_same_type,
    check_shape,
    read_int,
    resize_as_copy,
    warn_if_rescaled,
    warn_if_zero_is_offset,
    zero_of,
)


def _matrix_size(x: Tensor) -> tuple[int, int]:
    check(x.rank >= 2, f"the input must have rank 2 or more, not {x.rank}")
    return x.shape[-2], x.shape[-1]


@dataclass(frozen=True)
class TriluParams:
    upper: bool = True


class Trilu(Kernel[TriluParams]):
    """Keep each matrix's triangle from the k-th diagonal up, or down, and clear the rest."""

    takes = Arity(1, optional=1)
    traits = Trait.MONOTONE

    def configure(self) -> None:
        x, k = self.inputs
        rows, columns = _matrix_size(x)
        diagonal = 0 if k.is_omitted else read_int(k, "k")
        self._diagonal = min(max(diagonal, -rows), columns)
        resize_as_copy(self, x, x.shape)

    def execute(self) -> None:
        x, upper = self.inputs[0], self.params.upper
        below = np.tri(*_matrix_size(x), self._diagonal - upper, bool)
        self.output.write(np.where(~below if upper else below, x.data, zero_of(x)))


@dataclass(frozen=True)
class EyeLikeParams:
    k: int = 0
    # None for the input's own type.
    output_type: DataType | None = None


class EyeLike(Kernel[EyeLikeParams]):
    """A matrix of the input's shape, with ones on the k-th diagonal and zeros elsewhere."""

    types = NUMBERS | BOOL

    def configure(self) -> None:
        (x,) = self.inputs
        self.check_type(x)
        check_rank(x, 2)
        self.output.resize(x.shape, self.params.output_type or x.element_type)
        self.check_type(self.output, role="output")

    def execute(self) -> None:
        self.output.write(np.eye(*_matrix_size(self.inputs[0]), self.params.k, self.output.dtype))


class MatrixDiag(Kernel[None]):
    """Make each vector the diagonal of a square matrix."""

    types = NUMBERS | BOOL

    def configure(self) -> None:
        (x,) = self.inputs
        self.check_type(x)
        check(x.rank >= 1, "the input must have rank 1 or more, not 0")
        resize_as_copy(self, x, (*x.shape, x.shape[-1]))
        warn_if_zero_is_offset(self)

    def execute(self) -> None:
        zeros = np.zeros(self.output.shape, self.output.dtype)
        self.output.write(_set_diagonal(zeros, self.inputs[0].data))


class MatrixSetDiag(Kernel[None]):
    """Replace each matrix's main diagonal."""

    takes = Arity(2)

    def configure(self) -> None:
        x, diagonal = self.inputs
        check_same_type(x, diagonal)
        check_shape(diagonal, (*x.shape[:-2], min(_matrix_size(x))), "the diagonal")
        resize_as_copy(self, x, x.shape)
        warn_if_rescaled(self, diagonal, self.output)

    def execute(self) -> None:
        x, diagonal = self.inputs
        self.output.write(_set_diagonal(x.data.copy(), diagonal.data))


def _set_diagonal(fresh: Array, diagonal: Array) -> Array:
    steps = np.arange(diagonal.shape[-1])
    fresh[..., steps, steps] = diagonal
    return fresh
