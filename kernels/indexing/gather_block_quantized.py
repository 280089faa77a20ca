"""onnxruntime's lookup in a table that is quantized in blocks."""

from dataclasses import dataclass

import numpy as np

from luci_interp.core import Arity, Array, DataType, Kernel, Tensor, Trait, check
from luci_interp.core.data_type import FLOATS, INDICES
from luci_interp.core.domains import Index
from luci_interp.kernels.common.blocks import unpack_codes
from luci_interp.kernels.common.expansion import Expansion, RealWeights, are_fixed
from luci_interp.kernels.common.operands import (
    check_rank,
    check_same_type,
    check_shape,
    replace_axis,
    resolve_axis,
    widen,
)
from luci_interp.kernels.indexing.gather import Gather, GatherParams


@dataclass(frozen=True)
class GatherBlockQuantizedParams:
    gather_axis: int = 0
    quantize_axis: int = 1
    # For float codes, 0 makes the whole axis one block.
    block_size: int = 128
    # The width of the codes that a uint8 table packs along its last axis, low bits first.
    bits: int = 4


class GatherBlockQuantized(Kernel[GatherBlockQuantizedParams]):
    """Gather codes, then dequantize them. An index that is out of range gives zeros."""

    takes = Arity(3, optional=1)
    types = frozenset(
        {
            DataType.UINT8,
            DataType.INT4,
            DataType.UINT4,
            DataType.FLOAT4E2M1,
            DataType.FLOAT8E4M3FN,
            DataType.FLOAT8E4M3FNUZ,
            DataType.FLOAT8E5M2,
            DataType.FLOAT8E5M2FNUZ,
        }
    )
    traits = Trait.ROUNDS_INSIDE
    domains = {1: Index(table=0)}

    def configure(self) -> None:
        table, indices, scales, _ = self.inputs
        self.check_type(table)
        self.check_type(indices, INDICES, "indices")
        self.check_type(scales, FLOATS, "scales")
        self._axis = resolve_axis(self.params.gather_axis, table.rank)
        self._block_axis = resolve_axis(self.params.quantize_axis, table.rank)
        self._per_byte = self._check_packing()
        self._shape = (*table.shape[:-1], table.shape[-1] * self._per_byte)
        self._check_blocks()
        shape = replace_axis(self._shape, self._axis, *indices.shape)
        self.output.resize(shape, scales.element_type)

    def _check_packing(self) -> int:
        """How many codes an element of the table holds."""
        table, bits = self.inputs[0], self.params.bits
        if table.element_type is not DataType.UINT8:
            return 1
        check(bits in (2, 4, 8), f"codes must have 2, 4 or 8 bits, not {bits}")
        check(
            self._axis == 0 and 0 < self._block_axis == table.rank - 1,
            "a uint8 table must be gathered on its first axis and quantized on its last",
        )
        return 8 // bits

    def _check_blocks(self) -> None:
        table, _, scales, zero_points = self.inputs
        axis, block = self._block_axis, self.params.block_size
        is_float = table.element_type.is_float
        check(
            (block >= 16 and block.bit_count() == 1) or (block == 0 and is_float),
            f"block size {block} is not a power of 2 from 16 up",
        )
        self._block = block or max(self._shape[axis], 1)
        count = -(-self._shape[axis] // self._block)
        check_rank(scales, table.rank, "the scales")
        blocks = replace_axis(self._shape, axis, count)
        # Float codes may share a scale along any other axis.
        shared = (1 if is_float and has == 1 else n for has, n in zip(scales.shape, blocks))
        check_shape(scales, replace_axis(tuple(shared), axis, count), "the scales")
        if not zero_points.is_omitted:
            check(not is_float, f"{table.element_type} codes have no zero points")
            check_same_type(table, zero_points)
            packed = replace_axis(blocks, axis, -(-count // self._per_byte))
            check_shape(zero_points, packed, "the zero points")

    def execute(self) -> None:
        table, indices, scales, zero_points = self.inputs
        axis, size = self._axis, self._shape[self._axis]
        asked = indices.data.ravel()
        is_inside = (-size <= asked) & (asked < size)
        positions = asked[is_inside] % size
        scale = self._spread(widen(self._blocks_at(scales.data, positions)))
        codes = self._unpack(table.data.take(positions, axis)).astype(scale.dtype)
        if not zero_points.is_omitted:
            offsets = self._unpack(self._blocks_at(zero_points.data, positions))
            codes -= self._spread(offsets).astype(scale.dtype)
        elif table.element_type is DataType.UINT8:
            codes -= 1 << (self.params.bits - 1)
        y = np.zeros(replace_axis(self._shape, axis, asked.size), scale.dtype)
        y[(slice(None),) * axis + (is_inside,)] = codes * scale
        self.output.write_rounded(y.reshape(self.output.shape))

    def expansion(self) -> Expansion | None:
        table, _, scales, zero_points = self.inputs
        if table.element_type.is_float or not are_fixed(table, scales, zero_points):
            return None
        axis = resolve_axis(self.params.gather_axis, table.rank)
        everything = np.arange(table.shape[axis])
        operands = [table, Tensor.from_array(everything), Tensor.from_array(widen(scales.data))]
        whole = GatherBlockQuantized([*operands, zero_points], [Tensor()], self.params)
        whole.configure()
        whole.execute()
        steps = whole._spread(whole._blocks_at(np.abs(operands[2].data), everything))
        real = RealWeights(whole.output.data, steps, table.element_type.bits // whole._per_byte)
        return Expansion(Gather, GatherParams(axis), (real, 1))

    def _blocks_at(self, by_block: Array, positions: Array) -> Array:
        """The scales or zero points that belong to these positions on the gathered axis."""
        if self._axis == self._block_axis:
            positions = positions // self._block
        # Clipping finds a scale that the whole axis shares.
        return by_block.take(positions, self._axis, mode="clip")

    def _spread(self, by_block: Array) -> Array:
        """Give each gathered code the value of its block."""
        if self._axis == self._block_axis:
            return by_block
        blocks = np.arange(self._shape[self._block_axis]) // self._block
        return by_block.take(blocks, self._block_axis)

    def _unpack(self, packed: Array) -> Array:
        return packed if self._per_byte == 1 else unpack_codes(packed, self.params.bits)
