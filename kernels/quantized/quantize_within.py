"""Quantize as PyTorch does."""

from dataclasses import dataclass

import numpy as np

from luci_interp.core import Array
from luci_interp.kernels.quantized.quantize_linear import (
    QuantizeLinear,
    QuantizeLinearParams,
    round_to_codes,
)


@dataclass(frozen=True)
class QuantizeWithinParams(QuantizeLinearParams):
    least: int = -128
    most: int = 127


class QuantizeWithin(QuantizeLinear):
    """x times the inverse of the scale, in codes that may not fill their type."""

    params: QuantizeWithinParams

    def execute(self) -> None:
        (x, scale, zero_point), params = self.inputs, self.params
        dtype = np.promote_types(x.dtype, (params.precision or x.element_type).numpy)
        inverse: Array = (1 / self.spread(scale, scale.dtype)).astype(dtype)
        offset, to = self.spread(zero_point, dtype), self.output.element_type
        steps = np.asarray(x.data * inverse)
        # Only in blocks does torch add the zero point before it rounds, which moves the ties.
        codes = (
            round_to_codes(steps + offset, 0, to)
            if params.block_size
            else round_to_codes(steps, offset, to)
        )
        self.output.write(np.clip(codes, params.least, params.most))
