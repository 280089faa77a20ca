"""Say how a constant differs from the one that restores agreement."""

import itertools
from collections.abc import Iterator, Sequence

import numpy as np

from luci_interp.core import Array, Trait
from luci_interp.golden.align.operation import Constant, Operation
from luci_interp.golden.numerics.describe import Unit, name_places, runs_of
from luci_interp.golden.numerics.values import as_float64, largest, rms

_LISTED = 4


def constant_name(operation: Operation, position: int) -> str:
    if operation.has(Trait.WEIGHS):
        return "bias" if position == 2 else "weights"
    is_vector = operation.constants[position].array.size > 1
    return "bias" if is_vector and operation.has(Trait.ADDS) else "constant"


def disarrangements(array: Array) -> Iterator[tuple[str, Array]]:
    """The array mirrored or transposed into the same shape, each with how to say so."""
    axes = [axis for axis, size in enumerate(array.shape) if size > 1]
    pairs = list(itertools.combinations(axes, 2))
    for flipped in (*((axis,) for axis in axes), *pairs):
        yield f"mirrored along {axes_name(flipped)}", np.flip(array, flipped)
    for a, b in pairs:
        swapped = array.swapaxes(a, b)
        yield f"transposed in {axes_name((a, b))}", swapped.reshape(array.shape)
        if swapped.shape != array.shape:
            yield f"transposed in {axes_name((a, b))}", array.reshape(swapped.shape).swapaxes(a, b)


def axes_name(axes: Sequence[int]) -> str:
    return f"axis {axes[0]}" if len(axes) == 1 else f"axes {' and '.join(map(str, axes))}"


def subject_is(name: str) -> str:
    return f"the {name} {'are' if name == 'weights' else 'is'}"


def describe_difference(name: str, constant: Constant, right: Array) -> str:
    subject, step = subject_is(name), constant.step
    unit = Unit.CODES if constant.quantization else Unit.PLAIN if step is None else Unit.REAL
    wrong, right = as_float64(constant.array), as_float64(right)
    slack = 1e-4 * (np.abs(right) + rms(right)) + (0 if step is None else step)
    if unusable := int((np.isfinite(right) & ~np.isfinite(wrong)).sum()):
        return (
            f"{subject} NaN or infinite in {unusable} of {wrong.size} values, unlike the source's"
        )
    if wrong.size == 1:
        return f"{subject} {wrong.item():.6g}{unit}, where {right.item():.6g} restores agreement"
    if not wrong.any():
        return f"{subject} missing (all zeros); putting it back restores agreement"
    differs = np.abs(wrong - right) > slack
    if step is not None and (clipped := _saturated(wrong, right, step)):
        where = _in_channels(clipped)
        return (
            f"{subject} clipped at int32's limit in {where}: it needs codes up to "
            f"{largest(right / step):.3g}, so its scale is too small; the unclipped value "
            "restores agreement"
        )
    pattern = _zeroed(wrong, differs) or _pattern(wrong, right, slack, differs, unit)
    return f"{subject} {pattern}; correcting that restores agreement"


def _saturated(wrong: Array, right: Array, step: Array) -> list[int]:
    """The places whose codes sit at int32's limit, if they are what is wrong."""
    with np.errstate(all="ignore"):
        clipped = (np.abs(np.abs(wrong / step) / 2**31 - 1) < 1e-5) & (right / wrong > 1)
    error = wrong - right
    # A fitted constant differs slightly everywhere.
    is_all = largest(error[~clipped]) < 0.1 * largest(error[clipped])
    return np.flatnonzero(clipped).tolist() if is_all else []


def _in_channels(places: Sequence[int], noun: str = "channel") -> str:
    return f"{noun}{'s' * (len(places) > 1)} {name_places(places)}"


def _zeroed(wrong: Array, differs: Array) -> str | None:
    for axis, size in enumerate(wrong.shape):
        others = tuple(other for other in range(wrong.ndim) if other != axis)
        places = np.flatnonzero(differs.any(others)).tolist()
        is_few = 0 < len(places) < size and len(runs_of(places)) <= _LISTED
        if is_few and not wrong.take(places, axis).any():
            noun = "row" if wrong.ndim == 2 and axis == 0 else "channel"
            return f"missing (all zeros) in {_in_channels(places, noun)}"
    return None


def _pattern(wrong: Array, right: Array, slack: Array, differs: Array, unit: Unit) -> str:
    axes = [axis for axis, size in enumerate(wrong.shape) if size > 1]
    # A vector fits one factor for each channel whatever its fault, so only few channels count.
    for axis in (None, *axes):
        others = tuple(other for other in range(wrong.ndim) if other != axis)
        channels = np.flatnonzero(differs.any(others))
        if len(axes) == 1 and axis is not None and not 0 < len(channels) <= _LISTED:
            continue
        with np.errstate(all="ignore"):
            factors = np.nan_to_num(
                (wrong * right).sum(others, keepdims=True) / (right**2).sum(others, keepdims=True),
                nan=1,
            )
        shifts = (wrong - right).mean(others, keepdims=True)
        if (np.abs(wrong - factors * right) <= slack * np.maximum(1, np.abs(factors))).all():
            return f"off by a scale of {_by_channel(factors, channels, axis)}"
        if (np.abs(wrong - shifts - right) <= slack).all():
            return (
                f"shifted, as by a wrong zero point, by {_by_channel(shifts, channels, axis)}{unit}"
            )
    most = f"{largest(wrong - right):.3g}{unit}"
    return f"wrong in {differs.sum()} of {differs.size} values, by up to {most}"


def _by_channel(figures: Array, channels: Array, axis: int | None) -> str:
    flat = figures.ravel()
    if axis is None:
        return f"{flat[0]:.4g}"
    if 0 < len(channels) <= _LISTED:
        return ", ".join(f"{flat[channel]:.4g} in channel {channel}" for channel in channels)
    if 0 < len(channels) < flat.size and len(runs_of(channels.tolist())) <= _LISTED:
        ends = dict.fromkeys(f"{end:.3g}" for end in (flat[channels].min(), flat[channels].max()))
        return f"{' to '.join(ends)} in {_in_channels(channels.tolist())}"
    return f"{flat.min():.3g} to {flat.max():.3g} per channel"
