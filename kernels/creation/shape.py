"""Operators whose result describes a shape."""

from abc import abstractmethod
from dataclasses import dataclass

import numpy as np

from luci_interp.core import Arity, DataType, Kernel, Trait, check
from luci_interp.core.data_type import INDICES
from luci_interp.core.kernel import Params
from luci_interp.kernels.common.operands import broadcast_shapes, check_same_type, read_shape


class _Measure(Kernel[Params]):
    @abstractmethod
    def measure(self) -> tuple[int | tuple[int, ...], DataType]:
        """The result, and its type."""

    def configure(self) -> None:
        sizes, element_type = self.measure()
        check(element_type in INDICES, f"the result must be int32 or int64, not {element_type}")
        self._result = np.array(sizes, element_type.numpy)
        self.output.resize(self._result.shape, element_type)

    def execute(self) -> None:
        self.output.write(self._result)


@dataclass(frozen=True)
class ShapeParams:
    start: int = 0
    end: int | None = None
    output_type: DataType = DataType.INT64


class Shape(_Measure[ShapeParams]):
    """The sizes of the axes from `start` up to `end`."""

    traits = Trait.MEASURES

    def measure(self) -> tuple[tuple[int, ...], DataType]:
        return self.inputs[0].shape[self.params.start : self.params.end], self.params.output_type


class Size(_Measure[None]):
    """The number of elements."""

    traits = Trait.MEASURES

    def measure(self) -> tuple[int, DataType]:
        return self.inputs[0].size, DataType.INT64


class Rank(_Measure[None]):
    """The number of axes."""

    traits = Trait.MEASURES

    def measure(self) -> tuple[int, DataType]:
        return self.inputs[0].rank, DataType.INT32


class BroadcastArgs(_Measure[None]):
    """The shape that two shapes broadcast to: [3,1] and [4] give [3,4]."""

    takes = Arity(2)
    types = INDICES

    def measure(self) -> tuple[tuple[int, ...], DataType]:
        self.check_type(self.inputs[0])
        check_same_type(*self.inputs)
        return broadcast_shapes(*map(read_shape, self.inputs)), self.inputs[0].element_type
