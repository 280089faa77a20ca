"""A depthwise convolution over time that carries its history from chunk to chunk."""

from dataclasses import dataclass

import numpy as np

from luci_interp.core import Arity, Kernel, Trait, check
from luci_interp.core.data_type import FLOATS
from luci_interp.kernels.common.operands import check_rank, check_same_type, check_shape, widen
from luci_interp.kernels.common.special import sigmoid
from luci_interp.kernels.common.window import Window, window_view


@dataclass(frozen=True)
class CausalConvParams:
    dilation: int = 1
    silu: bool = False


class CausalConvWithState(Kernel[CausalConvParams]):
    """Convolve the past state followed by the input; the last samples are the next state."""

    takes = Arity(2, 2)
    gives = Arity(2)
    types = FLOATS
    traits = Trait.CONVOLVES

    def configure(self) -> None:
        x, weights, bias, past = self.inputs
        self.check_type(x)
        check_same_type(*self.inputs)
        check_rank(x, 3)
        check_rank(weights, 3, "the weights")
        (batch, channels, length), taps = x.shape, weights.shape[2]
        check(self.params.dilation > 0, f"dilation {self.params.dilation} is not positive")
        check_shape(weights, (channels, 1, max(taps, 1)), "the weights")
        history = (taps - 1) * self.params.dilation
        self.slides = Window(dilations=(self.params.dilation,)).slide((history + length,), (taps,))
        if not bias.is_omitted:
            check_shape(bias, (channels,), "the bias")
        if not past.is_omitted:
            check_shape(past, (batch, channels, history), "the past state")
        self.output.resize(x.shape, like=x)
        self.outputs[1].resize((batch, channels, history), like=x)

    def execute(self) -> None:
        x, weights, bias, past = self.inputs
        present = self.outputs[1]
        history = np.zeros(present.shape, x.dtype) if past.is_omitted else past.data
        samples = np.concatenate([history, x.data], axis=2)
        windows = window_view(widen(samples), self.slides, 2)
        y = np.einsum("bctk,ck->bct", windows, widen(weights.data)[:, 0])
        if not bias.is_omitted:
            y += widen(bias.data)[:, None]
        self.output.write_rounded(y * sigmoid(y) if self.params.silu else y)
        present.write(samples[:, :, x.shape[2] :].copy())
