"""Operators that look rows up in a table, and dequantize or combine them."""

import math
from dataclasses import dataclass
from enum import StrEnum
from typing import Any

import numpy as np

from luci_interp.core import Arity, Array, DataType, Kernel, Tensor, check
from luci_interp.core.data_type import FLOATS, INDICES, QUANTIZED_8
from luci_interp.core.domains import Index
from luci_interp.kernels.common.operands import (
    check_rank,
    check_same_type,
    check_shape,
    read_shape,
    resize_as_copy,
    resolve_indices,
    widen,
)
from luci_interp.kernels.indexing.gather import tuple_positions

_HYBRID_TABLES = QUANTIZED_8 | {DataType.INT4, DataType.INT2}


def check_lookup(kernel: Kernel[Any], ids: Tensor, table: Tensor) -> None:
    kernel.check_type(table, role="a table")
    kernel.check_type(ids, INDICES, "ids")
    check_rank(ids, 1, "the ids")
    check(table.rank >= 2, f"the table must have rank 2 or more, not {table.rank}")


def _as_column(values: Array, rank: int) -> Array:
    return values.reshape(-1, *[1] * (rank - 1))


class EmbeddingLookup(Kernel[None]):
    """The table's rows with the given ids, dequantized if the result is declared as float."""

    takes = Arity(2)
    typed_input = 1
    domains = {0: Index(table=1)}

    def configure(self) -> None:
        ids, table = self.inputs
        check_lookup(self, ids, table)
        shape, declared = (ids.size, *table.shape[1:]), self.output.declared
        wants_floats = declared is not None and declared.element_type.is_float
        self._quantization = quantization = table.quantization if wants_floats else None
        if quantization is None:
            resize_as_copy(self, table, shape)
            return
        self.check_type(table, _HYBRID_TABLES, "a quantized table")
        check(not any(quantization.zero_point), "a table to dequantize must have zero point 0")
        check(
            (quantization.axis, len(quantization.scale)) in ((None, 1), (0, table.shape[0])),
            f"the table must have one scale, or one for each row, not {quantization}",
        )
        self._scales = np.broadcast_to(np.array(quantization.scale, np.float32), table.shape[:1])
        self.output.resize(shape)

    def execute(self) -> None:
        ids, table = self.inputs
        positions = resolve_indices(ids.data, table.shape[0])
        rows = table.data[positions]
        if self._quantization is None:
            self.output.write(rows)
            return
        # Old converters labelled signed weights as uint8, and TFLite reads them as signed.
        codes = rows.astype(np.int8).astype(np.promote_types(self.output.dtype, np.float32))
        self.output.write_rounded(codes * _as_column(self._scales[positions], rows.ndim))


class Combiner(StrEnum):
    """What a weighted sum is divided by."""

    SUM = "sum"  # nothing
    MEAN = "mean"  # the sum of the weights
    SQRTN = "sqrtn"  # the root of the sum of their squares


@dataclass(frozen=True)
class EmbeddingLookupSparseParams:
    combiner: Combiner = Combiner.SUM


class EmbeddingLookupSparse(Kernel[EmbeddingLookupSparseParams]):
    """Look up a sparse tensor of ids, and combine the weighted rows along its last axis.

    The operands are the ids, their coordinates, the sparse tensor's shape, weights and the table.
    """

    takes = Arity(5)
    types = FLOATS
    typed_input = 4

    def configure(self) -> None:
        ids, coordinates, shape, weights, table = self.inputs
        check_lookup(self, ids, table)
        self.check_type(coordinates, INDICES, "indices")
        check_same_type(weights, table)
        sizes = read_shape(shape)
        check(sizes, "the sparse tensor must have rank 1 or more")
        check_shape(coordinates, (ids.size, len(sizes)), "the indices")
        check_shape(weights, ids.shape, "the weights")
        self._bags = sizes[:-1]
        self.output.resize((*self._bags, *table.shape[1:]), table.element_type)

    def execute(self) -> None:
        ids, coordinates, _, weights, table = self.inputs
        bags = tuple_positions(coordinates.data[:, :-1], self._bags)
        rows = widen(table.data[resolve_indices(ids.data, table.shape[0])])
        factors = _as_column(widen(weights.data), rows.ndim)

        def total(terms: Array) -> Array:
            sums = np.zeros((math.prod(self._bags), *terms.shape[1:]), terms.dtype)
            np.add.at(sums, bags, terms)
            return sums

        y = total(rows * factors)
        if self.params.combiner != Combiner.SUM:
            is_mean = self.params.combiner == Combiner.MEAN
            divisors = total(factors) if is_mean else np.sqrt(total(factors**2))
            filled = np.unique(bags)
            y[filled] /= divisors[filled]
        self.output.write_rounded(y.reshape(self.output.shape))
