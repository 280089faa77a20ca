from luci_interp.kernels.creation.fill import (
    Fill,
    OneHot,
    OneHotParams,
    Range,
    RangeParams,
    ZerosLike,
)
from luci_interp.loaders.circle.node import CircleNode
from luci_interp.loaders.circle.registry import maps, maps_plainly
from luci_interp.loaders.translation import KernelSpec

maps_plainly({"FILL": Fill, "ZEROS_LIKE": ZerosLike})


@maps("RANGE")
def arange(node: CircleNode) -> KernelSpec:
    return KernelSpec(Range, RangeParams(stepwise=True))


@maps("ONE_HOT")
def one_hot(node: CircleNode) -> KernelSpec:
    params = OneHotParams(node.options("OneHotOptions").axis, negative_indices=False)
    return KernelSpec(OneHot, params)
