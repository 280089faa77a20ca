"""The error that another right runtime may have, beyond what our own float32 run shows."""

from __future__ import annotations

import math

import numpy as np

from luci_interp.core import Array, DataType
from luci_interp.golden import roles
from luci_interp.golden.oracles.ours import Written
from luci_interp.golden.values import is_float, rms

_FEW = 8
_HALF_ULP = {
    DataType.FLOAT32: 2.0**-24,
    DataType.FLOAT16: 2.0**-11,
    DataType.BFLOAT16: 2.0**-8,
}


def runtime_error(written: Written) -> Array | None:
    """How far each element of a result may be off in another runtime, if it may at all."""
    node, result = written.node, written.array
    if node is None or result is None or not is_float(result) or result.size == 0:
        return None
    unit = _HALF_ULP.get(DataType.from_numpy(result.dtype))
    if unit is None:
        return None
    magnitude: Array = np.nan_to_num(np.abs(result.astype(np.float32)), posinf=0)
    operand = written.frame.tensor(node.operands[0]) if node.operands else None
    if roles.has_role(node.kernel, roles.APPROXIMATED):
        # Narrower types, too, are approximated in float32.
        return unit * magnitude + _HALF_ULP[DataType.FLOAT32]
    if roles.has_role(node.kernel, roles.SUMS) and operand is not None:
        # NumPy sums pairwise, which is far more accurate than one term after another.
        growth = math.sqrt(operand.size / result.size) / 4
        return max(unit, _HALF_ULP[DataType.FLOAT32] * growth) * magnitude
    if roles.has_role(node.kernel, roles.WEIGHS) and operand is not None:
        weights = written.frame.tensor(node.operands[1])
        terms = math.sqrt(operand.size * weights.size / result.size)
        # A sum's error follows its partial sums, which a few results may understate by chance.
        scale = rms(result)
        if result.size < _FEW and is_float(operand.data) and is_float(weights.data):
            scale = max(scale, math.sqrt(terms) * rms(operand.data) * rms(weights.data))
        return unit * magnitude + _HALF_ULP[DataType.FLOAT32] * scale * math.sqrt(terms) / 5
    return None


class Jitter:
    """Disturbs results by `runtime_error`, which also makes all later rounding fall anew."""

    def __init__(self, seed: int) -> None:
        self._random = np.random.default_rng(seed)

    def __call__(self, written: Written) -> None:
        size, result = runtime_error(written), written.array
        if size is None or result is None:
            return
        # An approximation errs the same way on like inputs, so a part is common to all elements.
        common = self._random.choice((-0.5, 0.5))
        shift = size * (common + self._random.uniform(-1, 1, result.shape))
        # Whole numbers may be sizes or indices to come.
        shift *= result != np.rint(result)
        written.replace(np.asarray(result + shift).astype(result.dtype))
