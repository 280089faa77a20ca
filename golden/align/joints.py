"""What a loop does between its trips, as operators of an unrolled model."""

from dataclasses import dataclass

import numpy as np

from luci_interp.core import Arity, DataType, Kernel, Trait, check
from luci_interp.kernels.common.operands import read_scalar, resolve_axis
from luci_interp.kernels.control.control_flow import read_condition
from luci_interp.kernels.control.loops import ScanAxis


@dataclass(frozen=True)
class Trip:
    number: int
    along: ScanAxis = ScanAxis()  # noqa: RUF009
    # How many there are, where a tensor's length decides that.
    total: int | None = None


class GoesOn(Kernel[Trip]):
    """Whether a loop makes this trip, given its trip count and its condition."""

    takes = Arity(0, optional=2)

    def configure(self) -> None:
        self.output.resize((), DataType.BOOL)

    def execute(self) -> None:
        limit, condition = self.inputs
        is_due = limit.is_omitted or self.params.number < read_scalar(limit, "the trip count")
        goes_on = is_due and (condition.is_omitted or read_condition(condition.value))
        self.output.write(np.array(goes_on))


class TripSlice(Kernel[Trip]):
    """The slice of a scanned tensor that this trip gets."""

    traits = Trait.SLICES

    def configure(self) -> None:
        x = self.inputs[0]
        axis = self._axis = resolve_axis(self.params.along.axis, x.rank)
        check(x.shape[axis] == self.params.total, f"was laid out for {self.params.total} trips")
        self.output.resize(x.shape[:axis] + x.shape[axis + 1 :], like=x)

    def execute(self) -> None:
        number = self.params.number
        at = -1 - number if self.params.along.reverse else number
        self.output.write(self.inputs[0].data.take(at, self._axis))


class StackTrips(Kernel[Trip]):
    """A scan output, from the results of so many trips. One more operand has those of the rest."""

    takes = Arity(1, variadic=True)
    traits = Trait.JOINS

    def configure(self) -> None:
        self.output.resize(None, like=self.inputs[0])

    def execute(self) -> None:
        number, along = self.params.number, self.params.along
        parts = [np.expand_dims(each.data, along.axis) for each in self.inputs[:number]]
        parts += [each.data for each in self.inputs[number:]]
        self.output.write(np.concatenate(parts[:: -1 if along.reverse else 1], along.axis))
