"""The attributes that ONNX's convolutions and pools share."""

from luci_interp.core import ModelError, UnsupportedError
from luci_interp.kernels.common.window import Padding, Window
from luci_interp.loaders.onnx.node import OnnxNode

_PADDINGS = {
    "": Padding.EXPLICIT,
    "NOTSET": Padding.EXPLICIT,
    "SAME_UPPER": Padding.SAME_UPPER,
    "SAME_LOWER": Padding.SAME_LOWER,
    "VALID": Padding.VALID,
}


def read_window(node: OnnxNode, rank: int = 0) -> Window:
    """Read strides, dilations, auto_pad and pads. Given a `rank`, defaults are spelt out."""
    auto_pad = node.text("auto_pad", "NOTSET")
    if auto_pad not in _PADDINGS:
        raise UnsupportedError(f"auto_pad '{auto_pad}' is not supported")
    pads = node.ints("pads", (0,) * 2 * rank)
    half, odd = divmod(len(pads), 2)
    if odd:
        raise ModelError(f"pads {list(pads)} must give a start and an end for each axis")
    return Window(
        node.ints("strides", (1,) * rank),
        node.ints("dilations", (1,) * rank),
        _PADDINGS[auto_pad],
        tuple(zip(pads[:half], pads[half:])),
    )
