from luci_interp.core import UnsupportedError
from luci_interp.kernels.movement.pad import Dilate, Pad, PadMode, PadParams
from luci_interp.loaders.circle.node import CircleNode
from luci_interp.loaders.circle.registry import maps, maps_plainly
from luci_interp.loaders.translation import KernelSpec

_MIRROR_MODES = {0: PadMode.REFLECT, 1: PadMode.SYMMETRIC}

maps_plainly({"DILATE": Dilate})


@maps("PAD", "PADV2")
def pad(node: CircleNode) -> KernelSpec:
    return KernelSpec(Pad, PadParams())


@maps("MIRROR_PAD")
def mirror_pad(node: CircleNode) -> KernelSpec:
    code = node.options("MirrorPadOptions").mode
    if code not in _MIRROR_MODES:
        raise UnsupportedError(f"mode {code} is not supported")
    return KernelSpec(Pad, PadParams(_MIRROR_MODES[code]))
