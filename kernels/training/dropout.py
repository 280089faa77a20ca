"""Dropout, which does something only in training."""

from dataclasses import dataclass

import numpy as np

from luci_interp.core import Arity, Array, DataType, Kernel, Trait, check
from luci_interp.core.data_type import BOOL
from luci_interp.core.domains import Within
from luci_interp.kernels.common.operands import read_scalar, widen


@dataclass(frozen=True)
class DropoutParams:
    # None draws from the interpreter's own seed.
    seed: int | None = None
    # Before opset 10, the mask has the input's type.
    boolean_mask: bool = True


class Dropout(Kernel[DropoutParams]):
    """Dropout in a model that never trains: the input itself, and a mask that keeps everything."""

    takes = Arity(1, optional=2)
    gives = Arity(1, optional=1)
    types = frozenset(kind for kind in DataType if kind.is_float)
    traits = Trait.COPIES
    domains = {1: Within(0, 0.95)}

    def configure(self) -> None:
        x = self.inputs[0]
        self.check_type(x)
        self.output.resize(x.shape, like=x)
        mask_type = DataType.BOOL if self.params.boolean_mask else x.element_type
        self.outputs[1].resize(x.shape, mask_type)

    def execute(self) -> None:
        y, mask = self.outputs
        y.write(self.inputs[0].data)
        mask.write(np.broadcast_to(np.ones((), mask.dtype), mask.shape))


class TrainingDropout(Dropout):
    """While the third operand is true, clear a ratio of the elements and scale up the others."""

    takes = Arity(3)
    is_random = True

    def configure(self) -> None:
        super().configure()
        _, ratio, training = self.inputs
        self.check_type(training, BOOL, "a training mode")
        self._ratio = 0.0
        if read_scalar(training, "the training mode"):
            self._ratio = 0.5 if ratio.is_omitted else float(read_scalar(ratio, "the ratio"))
            check(0 <= self._ratio < 1, f"the ratio {self._ratio} is not from 0 up to 1")

    def execute(self) -> None:
        if self._ratio == 0:
            super().execute()
            return
        kept = self._draw() >= self._ratio
        self.output.write_rounded(widen(self.inputs[0].data) * kept * (1 / (1 - self._ratio)))
        self.outputs[1].write_rounded(kept)

    def _draw(self) -> Array:
        seed, context = self.params.seed, self.context
        if seed is None:
            return context.random.random(self.output.shape)
        # NumPy promises never to change this generator, so a model's seed keeps its meaning.
        stream = context.state.setdefault((context.node, seed), np.random.RandomState(seed % 2**32))
        return np.asarray(stream.random_sample(self.output.shape))
