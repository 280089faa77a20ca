"""Say how large a difference is and where in the tensor it lies."""

import numpy as np

from luci_interp.core import Array
from luci_interp.core.tensor_type import format_shape
from luci_interp.golden.numerics.values import difference, largest, relative_error
from luci_interp.golden.output.text import counted

_WIDEST_BORDER = 3
_LISTED = 4


def describe_error(name: str, actual: Array, golden: Array) -> str:
    if actual.shape != golden.shape:
        return f"'{name}' is {format_shape(golden.shape)}, but here {format_shape(actual.shape)}"
    error = difference(actual, golden)
    if unmatched := int(np.isinf(error).sum()):
        return f"'{name}' has NaN or infinity on one side only, in {counted(unmatched, 'value')}"
    share = relative_error(actual, golden)
    return f"'{name}' is off by up to {largest(error):.2e} ({share:.1e} of its norm)"


def locate_error(wrong: Array, channels_first: bool) -> str | None:
    """`wrong` marks the elements that differ."""
    count = int(wrong.sum())
    if count == 0 or wrong.size == 1:
        return None
    if count == 1:
        return f"only at {format_shape(tuple(np.argwhere(wrong)[0].tolist()))}"
    is_image = wrong.ndim >= 4
    channel_axis = 1 if is_image and channels_first else wrong.ndim - 1
    touched = [
        np.flatnonzero(np.moveaxis(wrong, axis, 0).reshape(size, -1).any(1))
        for axis, size in enumerate(wrong.shape)
    ]
    if is_image and _is_on_border(wrong, [a for a in range(1, wrong.ndim) if a != channel_axis]):
        return "on the border"
    for axis in (channel_axis, *range(wrong.ndim)):
        places = touched[axis].tolist()
        if len(places) <= min(_LISTED, wrong.shape[axis] // 4) or (
            len(places) == 1 < wrong.shape[axis]
        ):
            listed = ", ".join(map(str, places))
            if axis == channel_axis:
                return f"in {'one channel' if len(places) == 1 else 'channels'} ({listed})"
            return f"at position {listed} of axis {axis}"
    share = count / wrong.size
    return "everywhere" if share > 0.25 else f"in {share:.1%} of the elements, scattered"


def _is_on_border(wrong: Array, spatial: list[int]) -> bool:
    inner = [slice(None)] * wrong.ndim
    for axis in spatial:
        width = min(_WIDEST_BORDER, (wrong.shape[axis] + 1) // 4)
        inner[axis] = slice(width, wrong.shape[axis] - width)
    return not wrong[tuple(inner)].any()
