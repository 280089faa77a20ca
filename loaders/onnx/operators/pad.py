import numpy as np

from luci_interp.core import UnsupportedError
from luci_interp.kernels.movement.pad import (
    CenterCropPad,
    CenterCropPadParams,
    Pad,
    PadMode,
    PadParams,
)
from luci_interp.loaders.onnx.node import OnnxNode
from luci_interp.loaders.onnx.registry import maps
from luci_interp.loaders.translation import KernelSpec


def _mode(node: OnnxNode) -> PadMode:
    mode = node.choice("mode", PadMode)
    if mode is PadMode.SYMMETRIC:
        raise UnsupportedError(f"mode '{mode}' is not one of ONNX's")
    return mode


@maps("Pad", since=2)
def pad_by_attributes(node: OnnxNode) -> KernelSpec:
    pads = np.array(node.ints("pads"), np.int64)
    return KernelSpec(Pad, PadParams(_mode(node), node.float("value")), [*node.inputs, pads])


@maps("Pad", since=11)
def pad(node: OnnxNode) -> KernelSpec:
    return KernelSpec(Pad, PadParams(_mode(node)))


@maps("CenterCropPad", since=18)
def center_crop_pad(node: OnnxNode) -> KernelSpec:
    axes = node.ints("axes") if node.has("axes") else None
    return KernelSpec(CenterCropPad, CenterCropPadParams(axes))
