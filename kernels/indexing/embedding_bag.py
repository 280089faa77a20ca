"""Rows of a table, combined in groups."""

from dataclasses import dataclass
from enum import StrEnum

import numpy as np

from luci_interp.core import Arity, Kernel, check
from luci_interp.core.data_type import FLOATS, INDICES
from luci_interp.core.domains import Index
from luci_interp.kernels.common.operands import check_rank, check_shape, resolve_indices, widen


class BagMode(StrEnum):
    SUM = "sum"
    MEAN = "mean"
    MAX = "max"


@dataclass(frozen=True)
class EmbeddingBagParams:
    mode: BagMode = BagMode.SUM
    # The last offset ends the last bag, and starts none.
    includes_end: bool = False
    # A row that belongs to no bag, or -1.
    padding_index: int = -1


class EmbeddingBag(Kernel[EmbeddingBagParams]):
    """Takes the table, the indices, where each bag starts among them, and a weight for each.

    An empty bag gives zeros.
    """

    takes = Arity(3, optional=1)
    types = FLOATS
    domains = {1: Index(table=0, axis=0)}

    def configure(self) -> None:
        table, indices, offsets, weights = self.inputs
        self.check_type(table)
        check_rank(table, 2, "the table")
        for tensor, role in ((indices, "indices"), (offsets, "offsets")):
            self.check_type(tensor, INDICES, role)
            check_rank(tensor, 1, f"the {role}")
        if not weights.is_omitted:
            check_shape(weights, indices.shape, "the weights")
        self.output.resize((offsets.size - self.params.includes_end, table.shape[1]), like=table)

    def execute(self) -> None:
        (table, indices, offsets, weights), params = self.inputs, self.params
        starts, count = offsets.data, self.output.shape[0]
        check(
            not starts[:1].any() and (np.diff(starts, append=indices.size) >= 0).all(),
            "the offsets must rise from 0, and stay within the indices",
        )
        rows = widen(table.data[resolve_indices(indices.data, table.shape[0])])
        if not weights.is_omitted:
            rows = rows * widen(weights.data)[:, None]
        bags = np.searchsorted(starts, np.arange(indices.size), "right") - 1
        kept = (indices.data != params.padding_index) & (bags >= 0) & (bags < count)
        sizes = np.bincount(bags[kept], minlength=count)[:, None]
        is_max = params.mode is BagMode.MAX
        y = np.full(self.output.shape, -np.inf if is_max else 0, rows.dtype)
        (np.maximum if is_max else np.add).at(y, bags[kept], rows[kept])
        self.output.write_rounded(
            np.where(sizes, y / sizes if params.mode is BagMode.MEAN else y, 0)
        )
