"""onnxruntime's fused gates around linear attention and shared experts."""

from dataclasses import dataclass

import numpy as np

from luci_interp.core import Arity, Kernel, Trait, check
from luci_interp.core.data_type import FLOATS
from luci_interp.kernels.attention.heads import rms_norm
from luci_interp.kernels.common.operands import check_rank, check_same_type, check_shape, widen
from luci_interp.kernels.common.special import sigmoid, softplus


class LinearAttentionGate(Kernel[None]):
    """decay = scale * softplus(a + bias), and beta = sigmoid(b), from a, bias, scale and b."""

    takes = Arity(3, optional=1)
    gives = Arity(1, optional=1)
    types = FLOATS
    traits = Trait.APPROXIMATED

    def configure(self) -> None:
        (a, bias, scale, b), (decay, beta) = self.inputs, self.outputs
        self.check_type(a)
        check_same_type(a, b)
        check(a.rank > 0, "the input needs an axis of heads")
        for vector, role in ((bias, "the bias"), (scale, "the scale")):
            self.check_type(vector, role=role)
            check_shape(vector, a.shape[-1:], role)
        decay.resize(a.shape, like=a)
        if not beta.is_omitted:
            check(not b.is_omitted, "the second result needs a fourth operand")
            check_shape(b, a.shape, "the fourth operand")
            beta.resize(a.shape, like=a)

    def execute(self) -> None:
        (a, bias, scale, b), (decay, beta) = self.inputs, self.outputs
        decay.write_rounded(scale.data * softplus(widen(a.data) + bias.data))
        if not beta.is_omitted:
            beta.write_rounded(sigmoid(widen(b.data)))


@dataclass(frozen=True)
class GatedRMSNormParams:
    epsilon: float = 1e-5
    # The gate goes through SiLU, or else through a sigmoid.
    silu: bool = True


class GatedRMSNorm(Kernel[GatedRMSNormParams]):
    """Normalize each run of features that is as long as the weights, and multiply by the gate."""

    takes = Arity(3)
    types = FLOATS

    def configure(self) -> None:
        x, weights, gate = self.inputs
        self.check_type(x)
        check_same_type(*self.inputs)
        check_rank(weights, 1, "the weights")
        check(
            x.rank and weights.size and x.shape[-1] % weights.size == 0,
            f"{x.type} does not split into runs of {weights.size}",
        )
        check_shape(gate, x.shape, "the gate")
        self.output.resize(x.shape, like=x)

    def execute(self) -> None:
        x, weights, gate = (widen(tensor.data) for tensor in self.inputs)
        y = rms_norm(x.reshape(-1, weights.size), weights, self.params.epsilon).reshape(x.shape)
        self.output.write_rounded(y * sigmoid(gate) * (gate if self.params.silu else 1))


class GatedAdd(Kernel[None]):
    """x + y * gate, with one gate for each row."""

    takes = Arity(3)
    types = FLOATS
    traits = Trait.ALGEBRAIC

    def configure(self) -> None:
        x, y, gate = self.inputs
        self.check_type(x)
        check_same_type(*self.inputs)
        check_shape(y, x.shape, "the second operand")
        check_shape(gate, (*x.shape[:-1], 1), "the gate")
        self.output.resize(x.shape, like=x)

    def execute(self) -> None:
        x, y, gate = (tensor.data for tensor in self.inputs)
        self.output.write(np.add(x, y * gate))
