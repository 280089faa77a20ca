"""What a recipe needs of a kernel with weights."""

from __future__ import annotations

from abc import abstractmethod
from typing import ClassVar

from luci_interp.core import Arity, Array, Kernel, Shape, Tensor
from luci_interp.core.data_type import FLOATS, QUANTIZED
from luci_interp.core.kernel import Params
from luci_interp.kernels.common.fused import Activation


class Weighted(Kernel[Params]):
    takes = Arity(2, 1)
    types = FLOATS | QUANTIZED
    # The bias's position among the inputs.
    bias_input: ClassVar[int | None] = 2
    # Whether the spec lets the bias be anything that broadcasts, not only a vector of channels.
    broadcasts_bias: ClassVar[bool] = False

    # Set by `check_shapes`: where the result and the stored weights have their output channels.
    channel_axis = -1
    weight_axis = 0
    channels = 1
    # The same axis of the weights before any run, in the kernel's usual layout.
    filter_axis: ClassVar[int] = 0

    @property
    def x(self) -> Tensor:
        return self.inputs[0]

    @property
    def weights(self) -> Tensor:
        return self.inputs[1]

    @property
    def bias(self) -> Tensor:
        return Tensor.omitted() if self.bias_input is None else self.inputs[self.bias_input]

    @property
    def activation(self) -> Activation | None:
        return getattr(self.params, "activation", None)

    @property
    def has_channel_scales(self) -> bool:
        quantization = self.weights.quantization
        return quantization is not None and quantization.is_per_channel

    @abstractmethod
    def check_shapes(self) -> Shape:
        """The shape of the result."""

    @abstractmethod
    def sum_products(self, x: Array, weights: Array) -> Array:
        """A fresh array of sums, from `arrange`'s input and weights in their stored shape."""

    def arrange(self, x: Array) -> Array:
        """The input, with what a hybrid operator quantizes as one row in the last axes."""
        return x

    def weight_codes(self, stored: Array) -> Array:
        """Quantized weights, undoing any special way in which they are stored."""
        return stored
