from luci_interp.kernels.common.layout import Layout
from luci_interp.kernels.movement.depth_space import (
    BlockOrder,
    DepthToSpace,
    DepthToSpaceParams,
    SpaceToDepth,
)
from luci_interp.loaders.onnx.node import OnnxNode
from luci_interp.loaders.onnx.registry import maps
from luci_interp.loaders.translation import KernelSpec


def _params(node: OnnxNode) -> DepthToSpaceParams:
    mode = node.choice("mode", BlockOrder, "DCR")
    return DepthToSpaceParams(node.int("blocksize"), Layout.CHANNELS_FIRST, mode)


@maps("DepthToSpace")
def depth_to_space(node: OnnxNode) -> KernelSpec:
    return KernelSpec(DepthToSpace, _params(node))


@maps("SpaceToDepth")
def space_to_depth(node: OnnxNode) -> KernelSpec:
    return KernelSpec(SpaceToDepth, _params(node))
