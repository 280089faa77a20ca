"""Mathematical functions of one value."""

import numpy as np

from luci_interp.core import Array
from luci_interp.core.data_type import FLOATS, NUMBERS, SIGNED
from luci_interp.kernels.elementwise import Computed, Unary
from luci_interp.kernels.special import erf


class Abs(Unary[None]):
    plain_types = NUMBERS

    def compute(self, x: Array) -> Computed:
        return np.abs(x)


class Neg(Unary[None]):
    plain_types = FLOATS | SIGNED

    def compute(self, x: Array) -> Computed:
        return np.negative(x)


class Sign(Unary[None]):
    plain_types = NUMBERS

    def compute(self, x: Array) -> Computed:
        return np.sign(x)


class Ceil(Unary[None]):
    def compute(self, x: Array) -> Computed:
        return np.ceil(x)


class Floor(Unary[None]):
    def compute(self, x: Array) -> Computed:
        return np.floor(x)


class Round(Unary[None]):
    def compute(self, x: Array) -> Computed:
        return np.rint(x)


class Square(Unary[None]):
    def compute(self, x: Array) -> Computed:
        return x * x


class Sqrt(Unary[None]):
    def compute(self, x: Array) -> Computed:
        return np.sqrt(x)


class Rsqrt(Unary[None]):
    def compute(self, x: Array) -> Computed:
        return 1 / np.sqrt(x)


class Reciprocal(Unary[None]):
    def compute(self, x: Array) -> Computed:
        return 1 / x


class Exp(Unary[None]):
    def compute(self, x: Array) -> Computed:
        return np.exp(x)


class Expm1(Unary[None]):
    def compute(self, x: Array) -> Computed:
        return np.expm1(x)


class Log(Unary[None]):
    def compute(self, x: Array) -> Computed:
        return np.log(x)


class Log1p(Unary[None]):
    def compute(self, x: Array) -> Computed:
        return np.log1p(x)


class Sin(Unary[None]):
    def compute(self, x: Array) -> Computed:
        return np.sin(x)


class Cos(Unary[None]):
    def compute(self, x: Array) -> Computed:
        return np.cos(x)


class Tan(Unary[None]):
    def compute(self, x: Array) -> Computed:
        return np.tan(x)


class Sinh(Unary[None]):
    def compute(self, x: Array) -> Computed:
        return np.sinh(x)


class Cosh(Unary[None]):
    def compute(self, x: Array) -> Computed:
        return np.cosh(x)


class Asin(Unary[None]):
    def compute(self, x: Array) -> Computed:
        return np.arcsin(x)


class Acos(Unary[None]):
    def compute(self, x: Array) -> Computed:
        return np.arccos(x)


class Atan(Unary[None]):
    def compute(self, x: Array) -> Computed:
        return np.arctan(x)


class Asinh(Unary[None]):
    def compute(self, x: Array) -> Computed:
        return np.arcsinh(x)


class Acosh(Unary[None]):
    def compute(self, x: Array) -> Computed:
        return np.arccosh(x)


class Atanh(Unary[None]):
    def compute(self, x: Array) -> Computed:
        return np.arctanh(x)


class Erf(Unary[None]):
    def compute(self, x: Array) -> Computed:
        return erf(x)
