"""What convolutions and matrix products share: sums of products, a bias and an activation.

A kernel says which products are summed. A recipe, chosen by the operands' types, says in what
numbers, and how the sums become the result.
"""

from __future__ import annotations

import numpy as np

from luci_interp.core import Array, DataType, Shape, check
from luci_interp.core.data_type import QUANTIZED
from luci_interp.core.kernel import Params
from luci_interp.core.tensor_type import format_shape
from luci_interp.kernels.common.rescaling import NarrowMantissa, TwoRoundings
from luci_interp.kernels.linear.recipes import FixedPoint, Hybrid, Plain, Recipe, Scaling
from luci_interp.kernels.linear.weighted import Weighted


class Linear(Weighted[Params]):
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
