"""Scores along an axis as probabilities."""

from dataclasses import dataclass

from luci_interp.core import Kernel
from luci_interp.core.data_type import FLOATS
from luci_interp.kernels.operands import resolve_axis, widen
from luci_interp.kernels.special import softmax


@dataclass(frozen=True)
class SoftmaxParams:
    axis: int = -1
    # The axes from `axis` on count as one, as in ONNX before opset 13.
    flatten: bool = False
    beta: float = 1.0


class Softmax(Kernel[SoftmaxParams]):
    types = FLOATS

    def configure(self) -> None:
        x = self.inputs[0]
        self.check_type(x)
        axis = resolve_axis(self.params.axis, x.rank)
        self.axes = tuple(range(axis, x.rank)) if self.params.flatten else (axis,)
        self.output.resize(x.shape, like=x)

    def execute(self) -> None:
        x, beta = widen(self.inputs[0].data), self.params.beta
        self.output.write_rounded(softmax(x if beta == 1 else x * beta, self.axes))
