"""What convolutions and matrix products share: sums of products, a bias and an activation.

A kernel says which products are summed. A recipe, chosen by the operands' types, says in what
numbers, and how the sums become the result.
"""

from __future__ import annotations

from abc import abstractmethod
from typing import ClassVar

import numpy as np

from luci_interp.core import Arity, Array, DataType, Kernel, Shape, Tensor, check
from luci_interp.core.data_type import FLOATS, QUANTIZED
from luci_interp.core.kernel import Params
from luci_interp.core.tensor_type import format_shape
from luci_interp.kernels.common.fused import Activation
from luci_interp.kernels.common.rescaling import NarrowMantissa, TwoRoundings
from luci_interp.kernels.linear.recipes import FixedPoint, Hybrid, Plain, Recipe, Scaling


class Linear(Kernel[Params]):
    takes = Arity(2, 1)
    types = FLOATS | QUANTIZED
    # The bias's position among the inputs.
    bias_input: ClassVar[int | None] = 2
    # Whether the spec lets the bias be anything that broadcasts, not only a vector of channels.
    broadcasts_bias: ClassVar[bool] = False

    # Set by `check_shapes`: where the result and the stored weights have their output channels.
    channel_axis = -1
    weight_axis = 0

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

    def configure(self) -> None:
        self.check_type(self.x)
        shape = self.check_shapes()
        self.channels = shape[self.channel_axis] if shape else 1
        if not (self.bias.is_omitted or self.broadcasts_bias):
            check(
                self.bias.size == self.channels,
                f"the bias must have {self.channels} values, not {self.bias.type}",
            )
        self.recipe = self.choose_recipe(shape)

    def execute(self) -> None:
        self.output.write_rounded(self.compute(self.recipe.sums()))

    def compute(self, sums: Array) -> Array:
        return self.recipe.finish(sums).reshape(self.output.shape)

    def choose_recipe(self, shape: Shape) -> Recipe:
        if self.x.is_quantized or self.x.element_type in QUANTIZED:
            return FixedPoint(self, shape, self.scaling())
        if self.x.element_type.is_float and self.weights.is_quantized:
            return self.hybrid_recipe(shape)
        return Plain(self, shape)

    def hybrid_recipe(self, shape: Shape) -> Recipe:
        """For float inputs and quantized weights."""
        return Hybrid.where_defined(self, shape, asymmetric=True, row_rank=self.x.rank - 1)

    def scaling(self) -> Scaling:
        """How quantized sums are rescaled: by default, as in TFLite's convolutions."""
        x_type = self.x.element_type
        narrow = x_type is not DataType.INT16 or (
            getattr(self.params, "int32_accumulator", False)
            if self.bias.is_omitted
            else self.bias.element_type is DataType.INT32
        )
        return Scaling(
            TwoRoundings if narrow else NarrowMantissa,
            DataType.INT32 if narrow else DataType.INT64,
            float32_product=self.weights.element_type is DataType.INT16,
            luci_has_kernel=x_type is self.weights.element_type,
        )

    def explain(self, position: tuple[int, ...]) -> list[tuple[str, str]]:
        """How one element of the result comes about, as labelled rows."""
        shape = self.output.shape
        check(
            len(position) == len(shape) and all(0 <= i < n for i, n in zip(position, shape)),
            f"position {format_shape(position)} is outside the result {format_shape(shape)}",
        )
        ones = (np.ones(tensor.shape, np.float32) for tensor in (self.x, self.weights))
        taps = self.sum_products(self.arrange(next(ones)), next(ones)).reshape(shape)[position]
        sums = self.recipe.sums()
        rows = self.recipe.explain(sums.reshape(shape), position)
        result = self.compute(sums).astype(self.output.dtype)[position]
        return [("taps", str(int(taps))), *rows, ("result", str(result))]
