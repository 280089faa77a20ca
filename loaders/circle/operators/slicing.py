from luci_interp.kernels.movement.slicing import (
    Slice,
    SliceParams,
    StridedSlice,
    StridedSliceParams,
)
from luci_interp.loaders.circle.node import CircleNode
from luci_interp.loaders.circle.registry import maps
from luci_interp.loaders.translation import KernelSpec


@maps("SLICE")
def slice_by_size(node: CircleNode) -> KernelSpec:
    return KernelSpec(Slice, SliceParams(by_size=True))


@maps("STRIDED_SLICE")
def strided_slice(node: CircleNode) -> KernelSpec:
    options = node.options("StridedSliceOptions")
    params = StridedSliceParams(
        options.beginMask,
        options.endMask,
        options.ellipsisMask,
        options.newAxisMask,
        options.shrinkAxisMask,
        bool(options.offset),
    )
    return KernelSpec(StridedSlice, params)
