"""Operators that reduce the rows which share a segment id."""

from dataclasses import dataclass
from enum import StrEnum

import numpy as np

from luci_interp.core import Arity, DataType, Kernel, check
from luci_interp.core.data_type import INDICES
from luci_interp.kernels.common.operands import check_rank, check_shape, read_int, resolve_indices

_FLOAT32_MAX = float(np.finfo(np.float32).max)


class SegmentReduction(StrEnum):
    SUM = "sum"
    PROD = "prod"
    MAX = "max"
    MIN = "min"


@dataclass(frozen=True)
class SegmentReduceParams:
    reduction: SegmentReduction = SegmentReduction.SUM


class SegmentReduce(Kernel[SegmentReduceParams]):
    """Reduce the rows of each segment: y[s] combines every x[i] where ids[i] == s.

    Given the number of segments, the ids come in any order and negative ones are dropped.
    Without it, they are sorted, and the last one names the last segment.
    """

    takes = Arity(2, optional=1)
    types = INDICES | {DataType.FLOAT32, DataType.FLOAT64}

    def configure(self) -> None:
        x, ids, count = self.inputs
        self.check_type(x)
        self.check_type(ids, INDICES, "segment ids")
        check(x.rank >= ids.rank, f"ids of rank {ids.rank} do not suit an input of rank {x.rank}")
        check_shape(ids, x.shape[: ids.rank], "the segment ids")
        if count.is_omitted:
            check_rank(ids, 1, "the segment ids")
            check((np.diff(ids.data, prepend=0) >= 0).all(), "the segment ids must ascend from 0")
            segments = int(ids.data.max(initial=-1)) + 1
        else:
            segments = read_int(count, "the number of segments")
            check(segments >= 0, f"the number of segments is {segments}")
        self.output.resize((segments, *x.shape[ids.rank :]), x.element_type)

    def execute(self) -> None:
        x, ids, _ = self.inputs
        kind = x.element_type
        least, most = (-_FLOAT32_MAX, _FLOAT32_MAX) if kind.is_float else kind.integer_range
        combiners: dict[SegmentReduction, tuple[np.ufunc, float]] = {
            SegmentReduction.SUM: (np.add, 0),
            SegmentReduction.PROD: (np.multiply, 1),
            # TFLite's comparisons pass over NaN.
            SegmentReduction.MAX: (np.fmax, least),
            SegmentReduction.MIN: (np.fmin, most),
        }
        combine, empty = combiners[self.params.reduction]
        y = np.full(self.output.shape, empty, x.dtype)
        kept = ids.data >= 0
        combine.at(y, resolve_indices(ids.data[kept], len(y)), x.data[kept])
        self.output.write(y)
