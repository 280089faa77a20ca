"""A reduction over a window that slides along every axis."""

from dataclasses import dataclass
from enum import StrEnum

import numpy as np

from luci_interp.core import Arity, Kernel, check
from luci_interp.core.data_type import BOOL, NUMBERS
from luci_interp.kernels.common.operands import check_same_type, read_ints, widen
from luci_interp.kernels.common.window import Window, output_sizes
from luci_interp.kernels.reduction.pooling import fold_windows
from luci_interp.kernels.reduction.reduction import refuse_quantized


class WindowFunction(StrEnum):
    ADD = "add"
    MUL = "mul"
    MINIMUM = "minimum"
    MAXIMUM = "maximum"
    ALL = "all"
    ANY = "any"


_UFUNCS: dict[WindowFunction, np.ufunc] = {
    WindowFunction.ADD: np.add,
    WindowFunction.MUL: np.multiply,
    WindowFunction.MINIMUM: np.minimum,
    WindowFunction.MAXIMUM: np.maximum,
    WindowFunction.ALL: np.logical_and,
    WindowFunction.ANY: np.logical_or,
}


@dataclass(frozen=True)
class ReduceWindowParams:
    function: WindowFunction


class ReduceWindow(Kernel[ReduceWindowParams]):
    """Takes the data, the value to start from, and the window's shape, strides and dilations."""

    takes = Arity(5)
    types = NUMBERS | BOOL

    def configure(self) -> None:
        x, initial, shape, strides, dilations = self.inputs
        self.check_type(x)
        refuse_quantized(self, x)
        check_same_type(x, initial)
        check(initial.size == 1, f"the initial value must be one value, not {initial.type}")
        window = Window(read_ints(strides, "the strides"), read_ints(dilations, "the dilations"))
        self.slides = window.slide(x.shape, read_ints(shape, "the window's shape"))
        self.output.resize(output_sizes(self.slides), like=x)

    def execute(self) -> None:
        x, initial = (widen(operand.data) for operand in self.inputs[:2])
        if self.params.function in (WindowFunction.ALL, WindowFunction.ANY):
            x = x.astype(bool)
        combine = _UFUNCS[self.params.function]
        folded = fold_windows(x, self.slides, 0, combine, fill=0)
        self.output.write_rounded(combine(folded, initial.reshape(())))
