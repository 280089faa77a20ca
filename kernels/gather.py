"""Operators that pick elements by their indices."""

import math
from dataclasses import dataclass

import numpy as np

from luci_interp.core import Arity, DataType, Kernel, Tensor, check
from luci_interp.core.data_type import INDICES
from luci_interp.kernels.operands import (
    replace_axis,
    resize_as_copy,
    resolve_axis,
    resolve_indices,
    warn_if_luci,
)

# Beside ONNX's two types of index, TFLite's gathers take int16.
_GATHER_INDICES = INDICES | {DataType.INT16}


def _check_batches(x: Tensor, indices: Tensor, count: int) -> None:
    ours, theirs = list(x.shape[:count]), list(indices.shape[:count])
    check(ours == theirs, f"the input has batch axes {ours}, but the indices have {theirs}")


@dataclass(frozen=True)
class GatherParams:
    axis: int = 0
    batch_dims: int = 0
    # Whether negative indices count from the end, as in ONNX. In circle they are errors.
    negative_indices: bool = True


class Gather(Kernel[GatherParams]):
    """Replace an axis by the entries that the indices name; each batch has its own indices."""

    takes = Arity(2)

    def configure(self) -> None:
        x, indices = self.inputs
        self.check_type(indices, _GATHER_INDICES, "indices")
        axis, batches = resolve_axis(self.params.axis, x.rank), self.params.batch_dims
        batches += indices.rank if batches < 0 else 0
        check(
            0 <= batches <= min(axis, indices.rank),
            f"{self.params.batch_dims} batch axes do not suit axis {axis} "
            f"and indices of rank {indices.rank}",
        )
        _check_batches(x, indices, batches)
        if batches:
            warn_if_luci(self, "ignores batch_dims")
        self._axis, self._batches = axis, batches
        resize_as_copy(self, x, replace_axis(x.shape, axis, *indices.shape[batches:]))

    def execute(self) -> None:
        x, axis, batches = self.inputs[0].data, self._axis, self._batches
        indices = resolve_indices(self.inputs[1].data, x.shape[axis], self.params.negative_indices)
        if batches == 0:
            # One index as a vector, since NumPy would unwrap a single string.
            y = x.take(np.atleast_1d(indices), axis)
        else:
            count = math.prod(x.shape[:batches])
            rows = indices.reshape(count, math.prod(indices.shape[batches:]))
            tables = np.moveaxis(x.reshape(count, *x.shape[batches:]), axis - batches + 1, 1)
            y = np.moveaxis(tables[np.arange(count)[:, None], rows], 1, axis - batches + 1)
        self.output.write(y.reshape(self.output.shape))
