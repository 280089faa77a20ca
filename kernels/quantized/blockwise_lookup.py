"""Circle's and TFLite's lookup in a table that is quantized in blocks."""

import numpy as np

from luci_interp.core import check
from luci_interp.kernels.common.block_quantization import BLOCK_CODES, BlockQuantization
from luci_interp.kernels.common.operands import resolve_indices
from luci_interp.kernels.indexing.embedding import EmbeddingLookup, check_lookup


class BlockwiseLookup(EmbeddingLookup):
    """Given a table of any other kind, such as the real values of its own, it looks that up."""

    def configure(self) -> None:
        ids, table = self.inputs
        if not isinstance(table.quantization, BlockQuantization):
            super().configure()
            return
        check_lookup(self, ids, table)
        self.check_type(table, BLOCK_CODES, "a table in blocks")
        self.output.resize((ids.size, *table.shape[1:]))
        check(self.output.element_type.is_float, "a table in blocks must give floats")

    def execute(self) -> None:
        ids, table = self.inputs
        if not isinstance(table.quantization, BlockQuantization):
            super().execute()
            return
        rows = resolve_indices(ids.data, table.shape[0])
        dtype = np.promote_types(self.output.dtype, np.float32)
        self.output.write_rounded(table.quantization.dequantize_rows(table.data, rows, dtype))
