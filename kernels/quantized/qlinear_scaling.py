"""The scale and zero point that follow a tensor among a QLinear operator's inputs."""

from typing import Any, NamedTuple

import numpy as np

from luci_interp.core import Array, Kernel
from luci_interp.core.data_type import FLOATS
from luci_interp.kernels.common.operands import read_scalar


class Scaling(NamedTuple):
    scale: np.float32
    zero_point: int

    def steps(self, codes: Array) -> Array:
        return codes.astype(np.float32) - self.zero_point

    def real(self, codes: Array) -> Array:
        return np.asarray(self.steps(codes) * self.scale)


def read_scaling(kernel: Kernel[Any], at: int) -> Scaling:
    """From the scale at this position and the optional zero point after it."""
    scale, zero_point = kernel.inputs[at], kernel.inputs[at + 1]
    kernel.check_type(scale, FLOATS, "a scale")
    return Scaling(
        np.float32(read_scalar(scale, "a scale")),
        0 if zero_point.is_omitted else read_scalar(zero_point, "a zero point"),
    )
