"""Looking values up by key, for tables and encoders."""

import numpy as np

from luci_interp.core import Array


def find_keys(keys: Array, wanted: Array) -> Array:
    """The position of each wanted value among the keys: its last, or -1. NaN finds NaN."""
    if keys.dtype.hasobject:
        positions = {key: position for position, key in enumerate(keys.tolist())}
        found = [positions.get(text, -1) for text in wanted.flat]
        return np.array(found, np.int64).reshape(wanted.shape)
    if not keys.size:
        return np.full(wanted.shape, -1)
    order = np.argsort(keys, kind="stable")
    nearest = order[np.searchsorted(keys[order], wanted, "right") - 1]
    is_found = (keys[nearest] == wanted) | (np.isnan(keys[nearest]) & np.isnan(wanted))
    return np.where(is_found, nearest, -1)


def take_or(values: Array, positions: Array, default: Array | None = None) -> Array:
    """The values at `find_keys`' positions. The default is else zero or an empty string."""
    if default is None:
        default = np.array("" if values.dtype.hasobject else 0, values.dtype)
    result = np.full((*positions.shape, *values.shape[1:]), default, values.dtype)
    is_found = positions >= 0
    result[is_found] = values[positions[is_found]]
    return result
