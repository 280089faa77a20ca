"""Operators that turn axes round."""

from dataclasses import dataclass

import numpy as np

from luci_interp.core import Arity, Kernel, Trait, check
from luci_interp.core.data_type import INDICES
from luci_interp.core.domains import Count
from luci_interp.kernels.common.operands import check_shape, read_ints, resize_as_copy, resolve_axes


class Reverse(Kernel[None]):
    """Reverse the given axes."""

    takes = Arity(2)
    traits = Trait.MONOTONE

    def configure(self) -> None:
        x, axes = self.inputs
        self._axes = resolve_axes(read_ints(axes, "the axes"), x.rank)
        resize_as_copy(self, x, x.shape)

    def execute(self) -> None:
        self.output.write(np.flip(self.inputs[0].data, self._axes))


@dataclass(frozen=True)
class ReverseSequenceParams:
    batch_axis: int = 1
    time_axis: int = 0


class ReverseSequence(Kernel[ReverseSequenceParams]):
    """Reverse the start of each sequence in a batch: 1 2 3 4, of length 3, gives 3 2 1 4."""

    takes = Arity(2)
    domains = {1: Count(of=0, axes=(0, 1))}

    def configure(self) -> None:
        x, lengths = self.inputs
        self.check_type(lengths, INDICES, "lengths")
        self._axes = resolve_axes((self.params.batch_axis, self.params.time_axis), x.rank)
        check_shape(lengths, (x.shape[self._axes[0]],), "the lengths")
        resize_as_copy(self, x, x.shape)

    def execute(self) -> None:
        x = np.moveaxis(self.inputs[0].data, self._axes, (0, 1))
        lengths, steps = self.inputs[1].data[:, None], np.arange(x.shape[1])
        check(
            ((lengths >= 0) & (lengths <= steps.size)).all(),
            f"the lengths must be from 0 to {steps.size}",
        )
        sources = np.where(steps < lengths, lengths - 1 - steps, steps)
        y = x[np.arange(len(x))[:, None], sources]
        self.output.write(np.moveaxis(y, (0, 1), self._axes))
