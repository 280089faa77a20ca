"""The error that another right runtime may have, beyond what our own float32 run shows."""

import math

import numpy as np

from luci_interp.core import Array, DataType, Node, TensorType, Trait
from luci_interp.golden.numerics.values import is_float, largest, rms, slice_maxima
from luci_interp.golden.runtimes.interpreter import Written

_FEW = 8
# How far above its own values a small slice is taken to have partial sums.
_LOCAL = 30
_SINGLE = 2.0**-24
_LARGEST_SINGLE = DataType.FLOAT32.finite_range[1]
_HALF_ULP = {
    DataType.FLOAT32: _SINGLE,
    DataType.FLOAT16: 2.0**-11,
    DataType.BFLOAT16: 2.0**-8,
}
_ERRING = (
    Trait.APPROXIMATED
    | Trait.NORMALIZES
    | Trait.REDUCES
    | Trait.CONTRACTS
    | Trait.TRANSFORMS
    | Trait.RESAMPLES
    | Trait.BLENDS
)


def runtime_error(written: Written) -> Array | None:
    """How far each element of a result may be off in another runtime, if it may at all."""
    node, result = written.node, written.array
    if node is None or result is None or not is_float(result) or result.size == 0:
        return None
    unit = _HALF_ULP.get(DataType.from_numpy(result.dtype))
    if unit is None:
        return None
    if not node.has(_ERRING):
        return None
    magnitude: Array = np.abs(result.astype(np.float32, copy=False))
    if not math.isfinite(magnitude.max()):
        magnitude = np.nan_to_num(magnitude, posinf=0)
    operands = [written.frame.tensor(each) for each in node.operands[:2] if each is not None]
    arrays = [tensor.data for tensor in operands if tensor.holds_array and is_float(tensor.data)]
    if node.has(Trait.APPROXIMATED):
        # Narrower types, too, are approximated in float32.
        return unit * magnitude + _SINGLE
    if node.has(Trait.NORMALIZES):
        # The exponent's rounding grows with its size.
        return (unit - _SINGLE * np.log(np.maximum(magnitude, 1e-38))) * magnitude
    spread = _spread(node, magnitude, arrays) if arrays else None
    return None if spread is None else unit * magnitude + _SINGLE * spread


def _spread(node: Node, magnitude: Array, operands: list[Array]) -> Array | float | None:
    """The error that comes from the terms and not from the result, in half units of float32."""
    x = operands[0]
    if node.has(Trait.REDUCES) and not node.has(Trait.SELECTS):
        # NumPy sums pairwise, which is far more accurate than one term after another.
        root = math.sqrt(max(1, x.size / magnitude.size))
        cancelled = rms(x) * (1 / root if node.has(Trait.AVERAGES) else root)
        return np.asarray(
            np.maximum(magnitude, min(cancelled, _LOCAL * largest(magnitude))) * root / 4
        )
    if node.has(Trait.CONTRACTS) and len(operands) == 2:
        root = math.pow(x.size * operands[1].size / magnitude.size, 0.25)
        # A sum's error follows its partial sums, which a few results may understate by chance.
        if magnitude.size < _FEW:
            return max(rms(magnitude), root * rms(x) * rms(operands[1])) * root / 5
        return _local_scale(magnitude) * root / 5
    if node.has(Trait.TRANSFORMS):
        # Runtimes compute their angles in float32.
        return rms(magnitude) * max((1, *x.shape)) * 2
    if node.has(Trait.RESAMPLES):
        return rms(magnitude) * max((8, *x.shape[1:])) / 8
    return _local_scale(magnitude) if node.has(Trait.BLENDS) else None


def _local_scale(magnitude: Array) -> Array:
    """The tensor's typical size, but less in slices that are far smaller than the rest."""
    scale = np.asarray(rms(magnitude))
    for tops in slice_maxima(magnitude):
        scale = np.minimum(scale, _LOCAL * tops)
    return scale


class Jitter:
    """Disturbs results by `runtime_error`, which also makes all later rounding fall anew."""

    def __init__(self, seed: int) -> None:
        self._random = np.random.default_rng(seed)

    def __call__(self, written: Written) -> None:
        size, result = runtime_error(written), written.array
        if size is None or result is None:
            return
        # An approximation errs the same way on like inputs, so a part is common to all elements.
        common = self._random.integers(2) - 0.5
        shift = size * (common + self._random.uniform(-1, 1, result.shape))
        # Whole numbers may be sizes or indices to come.
        if written.node and not written.node.has(Trait.APPROXIMATED):
            shift *= result != np.rint(result)
        written.replace(np.asarray(result + shift).astype(result.dtype))


def keep_casts(written: Written) -> None:
    """In a float64 run, round where the model itself casts to a narrower float."""
    if written.node and written.array is not None:
        declared = written.frame.graph.tensors[written.tensor].type
        rounded = after_cast(written.node, declared, written.array)
        if rounded is not written.array:
            written.replace(rounded)


def keep_range(written: Written) -> None:
    """Also overflow where float32 does, so that only its rounding is taken away."""
    keep_casts(written)
    array = written.array
    if written.node and array is not None and (kept := in_single_range(array)) is not array:
        written.replace(kept)


def in_single_range(result: Array) -> Array:
    if result.dtype != np.float64 or largest(result) <= _LARGEST_SINGLE:
        return result
    return np.where(np.abs(result) > _LARGEST_SINGLE, result * np.inf, result)


def after_cast(node: Node, declared: TensorType | None, result: Array) -> Array:
    kind = getattr(node.params, "to", None) or (declared and declared.element_type)
    if not (node.has(Trait.CONVERTS) and kind and kind.is_float and result.dtype == np.float64):
        return result
    return result.astype(kind.numpy).astype(np.float64)
