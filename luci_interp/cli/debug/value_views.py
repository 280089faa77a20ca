"""How values are shown: as they are, in summary, and beside the golden's."""

import math
import sys
from collections import Counter
from collections.abc import Iterator
from itertools import pairwise
from typing import TypeAlias

import numpy as np

from luci_interp.core import Array, DataType, Shape, Tensor, Value
from luci_interp.core.tensor_type import format_shape
from luci_interp.golden.debugger.counterparts import Counterpart
from luci_interp.golden.numerics.values import (
    as_float64,
    difference,
    is_float,
    real_values,
    relative_error,
)
from luci_interp.golden.output.text import counted, table

Selection: TypeAlias = tuple[int | slice, ...]

_MOST_PRINTED = 200
_BINS, _BAR_WIDTH = 10, 40
_WORST = 5


def select(array: Array, selection: Selection) -> Array:
    # The ellipsis keeps a single element an array.
    return array[(*selection, ...)]


def value_lines(value: Value, is_whole: bool = False) -> Iterator[str]:
    if isinstance(value, np.ndarray):
        # NumPy does not align the types that it lacks.
        kind = DataType.from_numpy(value.dtype)
        if value.dtype.type.__module__ != "numpy":
            value = value.astype(
                np.complex64 if kind.is_complex else np.float32 if kind.is_float else np.int64
            )
        most = sys.maxsize if is_whole else _MOST_PRINTED
        edge = 3 if sum(size > 4 for size in value.shape) <= 2 else 2
        yield from np.array2string(value, 100, 7, threshold=most, edgeitems=edge).split("\n")
    elif isinstance(value, list):
        for at, item in enumerate(value if is_whole else value[:_BINS]):
            yield f"item {at}:"
            yield from (f"  {line}" for line in value_lines(item, is_whole))
        if len(value) > _BINS and not is_whole:
            yield f"and {len(value) - _BINS} more"
    elif value is not None:
        yield repr(value)


def stats_lines(tensor: Tensor, selection: Selection) -> Iterator[str]:
    stored = select(tensor.data, selection)
    count = counted(stored.size, "value")
    if stored.dtype.hasobject or not stored.size:
        common = Counter(stored.ravel().tolist())
        yield f"{count}, {len(common):,} distinct"
        yield from table((n, repr(text)) for text, n in common.most_common(_BINS)).splitlines()
        return
    real = select(real_values(tensor.data, tensor.type), selection)
    if tensor.element_type.is_complex:
        real, count = np.hypot(*np.moveaxis(as_float64(real), -1, 0)), f"magnitudes of {count}"
    real = as_float64(np.asarray(real)).ravel()
    special = {"zero": real == 0, "NaN": np.isnan(real), "infinite": np.isinf(real)}
    yield ", ".join(
        [count, *(f"{mask.sum():,} {name}" for name, mask in special.items() if mask.any())]
    )
    finite = real[np.isfinite(real)]
    if not finite.size:
        return
    figures = {"min": finite.min(), "max": finite.max(), "mean": finite.mean(), "std": finite.std()}
    yield "  ".join(f"{name} {figure:.6g}" for name, figure in figures.items())
    if tensor.is_quantized and not is_float(stored):
        codes, (low, high) = stored.astype(np.int64), tensor.element_type.integer_range
        yield (
            f"codes {codes.min()} to {codes.max()}, {np.unique(codes).size:,} distinct; "
            f"{np.mean(codes == low):.1%} at {low}, {np.mean(codes == high):.1%} at {high}"
        )
    yield from _histogram(finite)


def _histogram(values: Array) -> list[str]:
    distinct, counts = np.unique(values, return_counts=True)
    if distinct.size <= _BINS:
        labels = [[f"{value:.6g}"] for value in distinct]
    else:
        # Unlike `linspace`, this cannot overflow between the ends of float64.
        shares = np.arange(_BINS + 1) / _BINS
        edges = np.maximum.accumulate(distinct[0] * (1 - shares) + distinct[-1] * shares)
        counts = np.bincount(np.searchsorted(edges[1:-1], values, "right"), minlength=_BINS)
        labels = [[f"{low:.4g}", "to", f"{high:.4g}"] for low, high in pairwise(edges)]
    bars = ("#" * math.ceil(_BAR_WIDTH * count / counts.max()) for count in counts)
    rows = [[*label, f"{count:,}", bar] for label, count, bar in zip(labels, counts, bars)]
    return [f"  {line}".rstrip() for line in table(rows).splitlines()]


def diff_lines(stored: Array, counterpart: Counterpart, selection: Selection) -> Iterator[str]:
    if stored.shape != counterpart.values.shape:
        yield f"DIFFERS: the golden is {format_shape(counterpart.values.shape)}"
        return
    ours = select(real_values(stored, counterpart.grid), selection)
    golden = select(counterpart.values, selection)
    if ours.dtype.hasobject or golden.dtype.hasobject:
        error = np.asarray(ours != golden, float)
        wrong: Array | None = error > 0
    else:
        error, wrong = _errors(ours, golden, counterpart)
    if not error.any() and (wrong is None or not wrong.any()):
        yield f"EQUAL: all {counted(ours.size, 'value')}"
        return
    if wrong is not None:
        yield _verdict(wrong, counterpart)
        if not wrong.any():
            yield f"max error {error.max():.2e}"
            return
    steps = _steps(error, stored.shape, counterpart, selection)
    if not ours.dtype.hasobject and not golden.dtype.hasobject:
        yield _summary(error, relative_error(ours, golden), steps)
    ranking = error if wrong is None else np.where(wrong, error + np.finfo(float).tiny, 0)
    rows = []
    for flat in np.argsort(-ranking, axis=None, kind="stable")[:_WORST]:
        at = np.unravel_index(flat, ranking.shape)
        if ranking[at]:
            place = format_shape(_coordinates(at, stored.shape, selection))
            in_steps = [] if steps is None else [f"{steps[at]:.1f}"]
            rows.append(
                [place, _number(ours[at]), _number(golden[at]), f"{error[at]:.2e}", *in_steps]
            )
    headers = ["at", "here", "golden", "error", *([] if steps is None else ["steps"])]
    yield from (f"  {line}".rstrip() for line in table(rows, headers).splitlines())


def _errors(ours: Array, golden: Array, counterpart: Counterpart) -> tuple[Array, Array | None]:
    """Each element's error, and whether it is beyond the tolerance, if there is one."""

    def by_element(figures: Array) -> Array:
        # A complex number has a figure for each of its parts.
        return np.asarray(figures.max(axis=-1) if figures.ndim > ours.ndim else figures)

    error, tolerance = by_element(np.abs(difference(ours, golden))), counterpart.tolerance
    return error, None if tolerance is None else by_element(tolerance.ratios(ours, golden)) > 1


def _verdict(wrong: Array, counterpart: Counterpart) -> str:
    tolerance = counterpart.tolerance
    values = counted(wrong.size, "value")
    bounds = ""
    if tolerance and (tolerance.rtol or tolerance.atol):
        bounds = f"atol {tolerance.atol:.1e}, rtol {tolerance.rtol:.1e}"
    if not wrong.any():
        return f"AGREES: all {values} within {bounds}"
    return f"DIFFERS: {wrong.sum():,} of {values}{bounds and ' beyond ' + bounds}"


def _steps(
    error: Array, shape: Shape, counterpart: Counterpart, selection: Selection
) -> Array | None:
    if counterpart.grid is None or counterpart.grid.quantization is None:
        return None
    scale = np.broadcast_to(counterpart.grid.quantization.broadcast(len(shape))[0], shape)
    return np.asarray(error / select(scale, selection))


def _summary(error: Array, share: float, steps: Array | None) -> str:
    if unmatched := np.isinf(error).sum():
        return f"NaN or infinity on one side only, in {counted(int(unmatched), 'value')}"
    in_steps = "" if steps is None else f" ({steps.max():.1f} steps)"
    sqnr = f", SQNR {-20 * math.log10(share):.1f} dB" if share else ""
    return f"max error {error.max():.2e}{in_steps}{sqnr}"


def _coordinates(at: tuple[np.intp, ...], shape: Shape, selection: Selection) -> Shape:
    """From a position in the slice to that in the whole tensor."""
    inner = iter(at)
    return tuple(
        range(size)[item][next(inner)] if isinstance(item, slice) else item
        for item, size in zip(selection, shape)
    )


def _number(element: object) -> str:
    return f"{element:.7g}" if isinstance(element, float | np.floating) else str(element)
