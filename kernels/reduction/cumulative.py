"""Running totals along one axis."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from luci_interp.core import Arity, Kernel, Trait
from luci_interp.core.data_type import FLOATS, INDICES, NUMBERS
from luci_interp.core.domains import FIRST_AXIS
from luci_interp.kernels.common.operands import read_scalar, resolve_axis, widen
from luci_interp.kernels.reduction.reduction import refuse_quantized


@dataclass(frozen=True)
class CumulativeParams:
    # Leave each element out of its own total.
    exclusive: bool = False
    reverse: bool = False


class _Cumulative(Kernel[CumulativeParams]):
    takes = Arity(2)
    types = NUMBERS
    combine: ClassVar[np.ufunc]
    domains = {1: FIRST_AXIS}

    def configure(self) -> None:
        x, axis = self.inputs
        self.check_type(x)
        refuse_quantized(self, x)
        self.check_type(axis, INDICES, "an axis")
        self.axis = resolve_axis(read_scalar(axis, "the axis"), x.rank)
        self.output.resize(x.shape, like=x)

    def execute(self) -> None:
        x = widen(self.inputs[0].data)
        y = np.empty(x.shape, x.dtype)
        step = -1 if self.params.reverse else 1
        terms, totals = (np.moveaxis(array, self.axis, 0)[::step] for array in (x, y))
        if self.params.exclusive:
            totals[:1] = self.combine.identity
            terms, totals = terms[:-1], totals[1:]
        self.combine.accumulate(terms, dtype=x.dtype, out=totals)
        self.output.write_rounded(y)


class CumSum(_Cumulative):
    """[1,2,3] gives [1,3,6]; exclusive, [0,1,3]; in reverse, [6,5,3]."""

    combine = np.add
    traits = Trait.COUNTS | Trait.BLENDS | Trait.MONOTONE


class CumProd(_Cumulative):
    combine = np.multiply


class LogCumSumExp(_Cumulative):
    """log(cumsum(exp(x))), without overflow."""

    types = FLOATS
    combine = np.logaddexp
