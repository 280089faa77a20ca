"""onnxruntime's product with weights that are quantized in blocks and packed."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from luci_interp.core import Arity, Array, DataType, Kernel, Tensor, Trait, check
from luci_interp.core.data_type import FLOATS, INDICES
from luci_interp.kernels.common.blocks import expand_blocks, multiply_in_bands, unpack_codes
from luci_interp.kernels.common.expansion import Expansion, RealWeights, are_fixed
from luci_interp.kernels.common.operands import check_same_type, resolve_indices, widen
from luci_interp.kernels.linear.fully_connected import FullyConnected, FullyConnectedParams
from luci_interp.kernels.linear.matmul import product_shape


@dataclass(frozen=True)
class MatMulNBitsParams:
    depth: int
    units: int
    block_size: int
    bits: int = 4
    # The least accuracy that a runtime must keep: 4 lets it quantize the input to int8.
    accuracy_level: int = 0


class MatMulNBits(Kernel[MatMulNBitsParams]):
    """x @ ((codes - zero_point) * scale).T + bias, with a scale for each block of a row."""

    takes = Arity(3, 3)
    types = FLOATS
    traits = Trait.ROUNDS_INSIDE

    @property
    def blocks(self) -> int:
        return -(-self.params.depth // self.params.block_size)

    def configure(self) -> None:
        x, packed, scales, _, _, bias = self.inputs
        params = self.params
        self.check_type(x)
        self.check_type(packed, frozenset({DataType.UINT8}), "packed weights")
        check_same_type(x, scales, bias)
        check(params.bits in (2, 4, 8), f"{params.bits} bits is not 2, 4 or 8")
        check(
            params.block_size >= 16 and params.block_size.bit_count() == 1,
            f"block size {params.block_size} is not a power of two from 16",
        )
        self.output.resize(product_shape(x.shape, (params.depth, params.units)), like=x)
        _check_size(bias, params.units, "the bias")
        # Empty weights stand for a projection that is left out.
        if packed.size:
            self._check_quantization()
        if params.accuracy_level == 4:
            self.context.warn_of_operator(
                "accuracy_level 4 lets a runtime round the input to int8; we do not"
            )

    def _check_quantization(self) -> None:
        x, packed, scales, zero_points, groups, _ = self.inputs
        units, bits = self.params.units, self.params.bits
        _check_size(packed, units * self.blocks * self.params.block_size * bits // 8, "the weights")
        _check_size(scales, units * self.blocks, "the scales")
        if not zero_points.is_omitted:
            self.check_type(zero_points, frozenset({DataType.UINT8, x.element_type}), "zero points")
            per_row = (
                self.blocks if zero_points.element_type.is_float else (self.blocks * bits + 7) // 8
            )
            _check_size(zero_points, units * per_row, "the zero points")
        if not groups.is_omitted:
            self.check_type(groups, INDICES, "g_idx")
            check(groups.size >= self.params.depth, f"g_idx must have {self.params.depth} values")

    def _expand(self, units: slice) -> Array:
        """These units' weights, as floats."""
        _, packed, scale_tensor, zero_points, groups, _ = self.inputs
        params = self.params
        scales = widen(scale_tensor.data).reshape(params.units, -1)[units]
        zeros = np.array(1 << (params.bits - 1))
        if not zero_points.is_omitted:
            zeros = zero_points.data.reshape(params.units, -1)[units]
            if not zero_points.element_type.is_float:
                zeros = unpack_codes(zeros, params.bits)[:, : self.blocks]
        codes = unpack_codes(packed.data.reshape(params.units, -1)[units], params.bits)
        if groups.is_omitted:
            return expand_blocks(codes, scales, zeros)[:, : params.depth]
        block = resolve_indices(groups.data.ravel()[: params.depth], self.blocks)
        zeros = np.broadcast_to(zeros, scales.shape)
        return expand_blocks(codes[:, : params.depth], scales[:, block], zeros[:, block])

    def expansion(self) -> Expansion | None:
        (_, packed, scales, _, groups, _), params = self.inputs, self.params
        if not (are_fixed(*self.inputs[1:5]) and packed.size):
            return None
        steps = np.abs(widen(scales.data)).reshape(params.units, -1)
        block = np.arange(params.depth) // params.block_size
        steps = steps[:, block if groups.is_omitted else groups.data.ravel()[: params.depth]]
        weights = RealWeights(self._expand(slice(None)), steps, params.bits)
        return Expansion(FullyConnected, FullyConnectedParams(keep_num_dims=True), (0, weights, 5))

    def execute(self) -> None:
        x, packed, *_, bias = self.inputs
        rows = widen(x.data)
        if packed.size == 0:
            y = np.zeros(self.output.shape, rows.dtype)
        else:
            y = multiply_in_bands(rows, self.params.units, self._expand)
        if not bias.is_omitted:
            y += widen(bias.data).ravel()
        self.output.write_rounded(y)


def _check_size(tensor: Tensor, size: int, role: str) -> None:
    if not tensor.is_omitted:
        check(tensor.size == size, f"{role} must have {size} values, not {tensor.size}")
