"""The options that circle's convolutions and pools share."""

from typing import Any

from luci_interp.core import ModelError
from luci_interp.kernels.common.window import Padding, Window

_PADDINGS = {0: Padding.SAME_UPPER, 1: Padding.VALID}


def read_window(options: Any, axes: str = "HW") -> Window:
    """Read an options table's padding, strides and, if it has them, dilations."""
    if options.padding not in _PADDINGS:
        raise ModelError(f"padding {options.padding} is neither SAME nor VALID")
    return Window(
        tuple(getattr(options, f"stride{axis}") for axis in axes),
        tuple(getattr(options, f"dilation{axis}Factor", 1) for axis in axes),
        _PADDINGS[options.padding],
    )
