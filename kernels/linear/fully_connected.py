"""Circle's and TFLite's dense layer."""

from __future__ import annotations

from dataclasses import dataclass
from typing import cast

import numpy as np

from luci_interp.core import Arity, Array, DataType, Shape, Trait, check
from luci_interp.core.data_type import QUANTIZED_8
from luci_interp.kernels.common.block_quantization import BLOCK_CODES, BlockQuantization
from luci_interp.kernels.common.blocks import multiply_in_bands
from luci_interp.kernels.common.fused import Activation
from luci_interp.kernels.common.hybrid import quantize_rows
from luci_interp.kernels.common.operands import check_rank, warn_if_luci, widen
from luci_interp.kernels.common.rescaling import FloatProduct, TwoRoundings
from luci_interp.kernels.linear.linear import Linear
from luci_interp.kernels.linear.recipes import Hybrid, Plain, Recipe, Scaling, WeightOnly

# Shuffled weights are stored as tiles of this many units and inputs.
_TILE_UNITS, _TILE_DEPTH = 4, 16


@dataclass(frozen=True)
class FullyConnectedParams:
    activation: Activation | None = None
    keep_num_dims: bool = False
    # How a float input is quantized to meet quantized weights.
    asymmetric_inputs: bool = False
    # uint8 weights in tiles of 4x16, with their top bits flipped.
    shuffled_weights: bool = False


class _ByBlocks(Plain):
    """Each row of the input is quantized to 8 bits, and meets weights with scales by block."""

    def check_weights(self) -> None:
        self.kernel.check_type(self.kernel.weights, BLOCK_CODES, "weights in blocks")

    def sums(self) -> Array:
        kernel, codes = self.kernel, self.kernel.weights.data
        blocks = cast(BlockQuantization, kernel.weights.quantization)
        is_asymmetric = kernel.params.asymmetric_inputs or blocks.is_by_size
        steps, scale = quantize_rows(kernel.arrange(widen(kernel.x.data)), is_asymmetric)
        units = np.arange(len(codes))
        sums = multiply_in_bands(
            steps, len(units), lambda band: blocks.dequantize_rows(codes, units[band], steps.dtype)
        )
        return np.asarray(sums * scale)


class FullyConnected(Linear[FullyConnectedParams]):
    """Cut the input into rows as long as those of the weights [units, depth], and multiply."""

    # Shuffled weights come with a second output: the input, shuffled likewise.
    gives = Arity(1, 1)
    traits = Trait.WEIGHS

    def configure(self) -> None:
        super().configure()
        if not self.outputs[1].is_omitted:
            check(self.params.shuffled_weights, "only shuffled weights come with a second output")
            self.outputs[1].resize(self.x.shape, like=self.x)

    def execute(self) -> None:
        super().execute()
        if not self.outputs[1].is_omitted:
            tiles = self.x.data.reshape(-1, self.weights.shape[1] // _TILE_DEPTH, _TILE_DEPTH)
            self.outputs[1].write(tiles.swapaxes(0, 1).reshape(self.x.shape) ^ 0x80)

    def check_shapes(self) -> Shape:
        x = self.x
        check_rank(self.weights, 2, "the weights")
        units, depth = self.weights.shape
        check(depth and x.size % depth == 0, f"{x.size} inputs do not split into rows of {depth}")
        if self.params.shuffled_weights:
            self._check_shuffled(units, depth)
        if not self.params.keep_num_dims:
            return x.size // depth, units
        check(x.shape[-1:] == (depth,), f"keep_num_dims needs a last axis of {depth}, not {x.type}")
        return (*x.shape[:-1], units)

    def _check_shuffled(self, units: int, depth: int) -> None:
        self.check_type(self.weights, frozenset({DataType.UINT8}), "shuffled weights")
        check(
            units % _TILE_UNITS == 0 and depth % _TILE_DEPTH == 0,
            f"shuffled weights of {units}x{depth} do not split into tiles of 4x16",
        )
        check(
            self.x.zero_point == self.weights.zero_point == 128,
            "with shuffled weights, the input and the weights must have zero point 128",
        )
        warn_if_luci(self, "reads shuffled weights as plain ones")

    def arrange(self, x: Array) -> Array:
        return x.reshape(-1, self.weights.shape[1])

    def weight_codes(self, stored: Array) -> Array:
        if not self.params.shuffled_weights:
            return super().weight_codes(stored)
        tiles = stored.reshape(-1, stored.shape[1] // _TILE_DEPTH, _TILE_UNITS, _TILE_DEPTH)
        return tiles.swapaxes(1, 2).reshape(stored.shape) ^ 0x80

    def sum_products(self, x: Array, weights: Array) -> Array:
        return np.asarray(x @ weights.T)

    def hybrid_recipe(self, shape: Shape) -> Recipe:
        if isinstance(self.weights.quantization, BlockQuantization):
            return _ByBlocks(self, shape)
        if self.weights.element_type.bits == 4 and self.context.arithmetic.expands_4bit_weights:
            quantization = self.weights.quantization
            is_signed = self.weights.element_type is DataType.INT4
            if is_signed and quantization and any(quantization.zero_point):
                warn_if_luci(self, "ignores the zero point of int4 weights")
            return WeightOnly(self, shape)
        return Hybrid.where_defined(self, shape, self.params.asymmetric_inputs)

    def scaling(self) -> Scaling:
        scaling = super().scaling()
        is_8_bit = self.x.element_type in QUANTIZED_8
        has_kernel = scaling.luci_has_kernel and is_8_bit and not self.has_channel_scales
        if has_kernel and self.context.arithmetic.fixed_point_fully_connected:
            return scaling._replace(float32_product=True)
        rescaler = TwoRoundings if self.params.shuffled_weights else FloatProduct
        return scaling._replace(
            rescaler=rescaler, float32_product=False, luci_has_kernel=has_kernel
        )
