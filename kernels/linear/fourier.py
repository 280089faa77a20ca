"""Complex tensors: making them, and their Fourier transforms over several axes."""

import math
from dataclasses import dataclass

import numpy as np

from luci_interp.core import Arity, Array, DataType, Kernel, Trait, check
from luci_interp.kernels.common.operands import (
    broadcast_shapes,
    check_same_type,
    read_scalar,
    resolve_axis,
)

_REALS = frozenset({DataType.FLOAT32, DataType.FLOAT64})


@dataclass(frozen=True)
class ComplexParams:
    to: DataType = DataType.COMPLEX64


class Complex(Kernel[ComplexParams]):
    """The numbers with these real and imaginary parts."""

    takes = Arity(2)
    types = _REALS

    def configure(self) -> None:
        real, imaginary = self.inputs
        self.check_type(real)
        check_same_type(real, imaginary)
        self.output.resize(broadcast_shapes(real.shape, imaginary.shape), self.params.to)

    def execute(self) -> None:
        y = np.empty(self.output.shape, self.output.dtype)
        y.real, y.imag = (each.data for each in self.inputs)
        self.output.write(y)


@dataclass(frozen=True)
class FourierParams:
    axes: tuple[int, ...]
    to: DataType = DataType.COMPLEX64
    inverse: bool = False
    # Of a real signal's spectrum, only the half along the last of the axes.
    onesided: bool = False
    # The result is divided by this power of the number of points.
    power: float = 0


class Fourier(Kernel[FourierParams]):
    """A one-sided inverse takes the length of the real signal as its second operand."""

    takes = Arity(1, optional=1)
    types = _REALS | {DataType.COMPLEX64, DataType.COMPLEX128}
    traits = Trait.TRANSFORMS

    def configure(self) -> None:
        (x, length), params = self.inputs, self.params
        self.check_type(x)
        self._axes = [resolve_axis(axis, x.rank) for axis in params.axes]
        shape, last = list(x.shape), self._axes[-1]
        if params.onesided and params.inverse:
            shape[last] = read_scalar(length, "the length")
        self._points = [shape[axis] for axis in self._axes]
        check(min(self._points) > 0, f"{self._points} points cannot be transformed")
        if params.onesided and not params.inverse:
            shape[last] = shape[last] // 2 + 1
        self.output.resize(shape, params.to)

    def execute(self) -> None:
        x, params = self.inputs[0].data, self.params
        y: Array
        if params.inverse:
            inverse = np.fft.irfftn if params.onesided else np.fft.ifftn
            y = inverse(x, self._points, self._axes, norm="forward")
        else:
            y = (np.fft.rfftn if params.onesided else np.fft.fftn)(x, self._points, self._axes)
        self.output.write_rounded(y / math.prod(self._points) ** params.power)
