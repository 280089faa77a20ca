"""Mathematical functions of one value."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from luci_interp.core import Array, DataType, Kernel, Trait, check
from luci_interp.core.context import Concern
from luci_interp.core.data_type import FLOAT8S, FLOATS, NUMBERS, SIGNED
from luci_interp.core.domains import NONZERO, POSITIVE, Within
from luci_interp.core.kernel import Bounds, Params
from luci_interp.kernels.common import fixed_point
from luci_interp.kernels.common.special import erf
from luci_interp.kernels.elementwise.elementwise import Computed, Unary, rescale, scale32

_SIGNED_CODES = frozenset({DataType.INT8, DataType.INT16})


class _Ufunc(Unary[None]):
    function: ClassVar[np.ufunc]

    def compute(self, x: Array) -> Computed:
        return self.function(x)


class Abs(_Ufunc):
    function = np.abs
    plain_types = NUMBERS
    quantized_types = _SIGNED_CODES
    turning_points = (0,)

    def compute_steps(self, steps: Array) -> Computed:
        return rescale(np.abs(steps), self.inputs[0].scale / self.output.scale)


class Neg(_Ufunc):
    function = np.negative
    plain_types = FLOATS | SIGNED
    quantized_types = _SIGNED_CODES
    ignores_scales = True
    turning_points = ()

    def configure(self) -> None:
        super().configure()
        if self.output.is_quantized and self.output.zero_point:
            self.context.warn("negates quantized codes as they are, without their zero point")


class Sign(_Ufunc):
    function = np.sign
    plain_types = NUMBERS
    traits = Trait.DECIDES
    turning_points = ()


class Ceil(_Ufunc):
    function = np.ceil
    traits = Trait.DECIDES
    turning_points = ()


class Floor(_Ufunc):
    function = np.floor
    traits = Trait.DECIDES
    turning_points = ()


class Round(_Ufunc):
    """Halves go to the even neighbour."""

    function = np.rint
    traits = Trait.DECIDES
    turning_points = ()


class Square(_Ufunc):
    function = np.square
    turning_points = (0,)


class Reciprocal(_Ufunc):
    function = np.reciprocal
    domains = {0: NONZERO}
    turning_points = (0,)


class _Root(Unary[None]):
    quantized_types = _SIGNED_CODES
    domains = {0: POSITIVE}
    turning_points = (0,)

    def execute(self) -> None:
        x = self.inputs[0]
        if self.uses_scales:
            check((x.data >= x.zero_point).all(), "no code stands for the root of a negative value")
        super().execute()


class Sqrt(_Root):
    def compute(self, x: Array) -> Computed:
        return np.sqrt(x)

    def compute_steps(self, steps: Array) -> Computed:
        real = scale32(self.inputs[0]) * np.maximum(steps, 0).astype(np.float32)
        return np.trunc(np.sqrt(real) / scale32(self.output))


class Rsqrt(_Root):
    def compute(self, x: Array) -> Computed:
        return 1 / np.sqrt(x)

    def sample(self, x: Array) -> Computed:
        return np.where(x > 0, self.compute(x), 32767 * scale32(self.output))

    def compute_steps(self, steps: Array) -> Computed:
        x, y = self.inputs[0], self.output
        if x.element_type is DataType.INT16:
            return super().compute_steps(steps)
        mantissa, exponent = fixed_point.inverse_sqrt_multiplier(np.maximum(steps, 0))
        roots = fixed_point.multiply(1, fixed_point.Multiplier(mantissa, exponent + 20))
        factor = 2.0**-20 / float(np.sqrt(scale32(x)) * scale32(y))
        return np.where(steps > 0, rescale(roots, factor), fixed_point.INT32_MAX)


class Exp(_Ufunc):
    function = np.exp
    quantized_types = _SIGNED_CODES
    turning_points = ()

    def execute(self) -> None:
        super().execute()
        x = self.inputs[0]
        if x.element_type is DataType.INT16 and x.size:
            # A code's result draws on samples up to two segments of the table further on.
            furthest = min(int(x.data.max()) + 256, DataType.INT16.integer_range[1])
            power = np.exp(scale32(x) * (furthest - x.zero_point))
            if np.isinf(2 * power / scale32(self.output)):
                self.context.warn(
                    "has powers beyond float32, which LiteRT leaves undefined", Concern.UNDEFINED
                )


class Log(_Ufunc):
    function = np.log
    quantized_types = _SIGNED_CODES
    traits = Trait.APPROXIMATED
    domains = {0: POSITIVE}
    turning_points = (0,)

    def sample(self, x: Array) -> Computed:
        y = self.output
        least = (y.element_type.integer_range[0] - y.zero_point) * scale32(y)
        return np.where(x > 0, super().sample(x), least)


class Expm1(_Ufunc):
    function = np.expm1
    turning_points = ()


class Log1p(_Ufunc):
    function = np.log1p
    domains = {0: POSITIVE}
    turning_points = ()


class Sin(_Ufunc):
    function = np.sin
    traits = Trait.APPROXIMATED

    @classmethod
    def result_bounds(cls, params: None, operands: Sequence[Array]) -> Bounds:
        return -1, 1


class Cos(_Ufunc):
    function = np.cos
    traits = Trait.APPROXIMATED

    @classmethod
    def result_bounds(cls, params: None, operands: Sequence[Array]) -> Bounds:
        return -1, 1


class Tan(_Ufunc):
    function = np.tan


class Sinh(_Ufunc):
    function = np.sinh
    turning_points = ()


class Cosh(_Ufunc):
    function = np.cosh
    turning_points = (0,)


class Asin(_Ufunc):
    function = np.arcsin
    domains = {0: Within(-0.95, 0.95)}


class Acos(_Ufunc):
    function = np.arccos
    domains = {0: Within(-0.95, 0.95)}


class Atan(_Ufunc):
    function = np.arctan
    turning_points = ()


class Asinh(_Ufunc):
    function = np.arcsinh
    turning_points = ()


class Acosh(_Ufunc):
    function = np.arccosh
    domains = {0: Within(low=1.05)}


class Atanh(_Ufunc):
    function = np.arctanh
    domains = {0: Within(-0.95, 0.95)}


class Erf(Unary[None]):
    plain_types = NUMBERS
    traits = Trait.ACTIVATES | Trait.SATURATES | Trait.APPROXIMATED
    turning_points = ()

    def compute(self, x: Array) -> Computed:
        return erf(x)


class _Classifier(Unary[Params]):
    plain_types = FLOATS | FLOAT8S
    result_type = DataType.BOOL


class IsNaN(_Classifier[None]):
    def compute(self, x: Array) -> Computed:
        return np.isnan(x)


@dataclass(frozen=True)
class IsInfParams:
    detect_negative: bool = True
    detect_positive: bool = True


class IsInf(_Classifier[IsInfParams]):
    def compute(self, x: Array) -> Computed:
        wanted = np.where(x < 0, self.params.detect_negative, self.params.detect_positive)
        return np.isinf(x) & wanted


class _ComplexPart(Kernel[None]):
    types = frozenset({DataType.COMPLEX64, DataType.COMPLEX128})

    def configure(self) -> None:
        x = self.inputs[0]
        self.check_type(x)
        self.output.resize(x.shape, DataType.from_numpy(np.finfo(x.dtype).dtype))


class Real(_ComplexPart):
    def execute(self) -> None:
        self.output.write_rounded(self.inputs[0].data.real)


class Imag(_ComplexPart):
    def execute(self) -> None:
        self.output.write_rounded(self.inputs[0].data.imag)


class ComplexAbs(_ComplexPart):
    def execute(self) -> None:
        self.output.write_rounded(np.abs(self.inputs[0].data))
