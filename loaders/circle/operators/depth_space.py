from luci_interp.kernels.movement.depth_space import DepthToSpace, DepthToSpaceParams, SpaceToDepth
from luci_interp.loaders.circle.node import CircleNode
from luci_interp.loaders.circle.registry import maps
from luci_interp.loaders.translation import KernelSpec


@maps("DEPTH_TO_SPACE")
def depth_to_space(node: CircleNode) -> KernelSpec:
    return KernelSpec(
        DepthToSpace, DepthToSpaceParams(node.options("DepthToSpaceOptions").blockSize)
    )


@maps("SPACE_TO_DEPTH")
def space_to_depth(node: CircleNode) -> KernelSpec:
    return KernelSpec(
        SpaceToDepth, DepthToSpaceParams(node.options("SpaceToDepthOptions").blockSize)
    )
