from luci_interp.kernels.creation.shape import BroadcastArgs, Rank, Shape, ShapeParams
from luci_interp.loaders.circle.node import CircleNode
from luci_interp.loaders.circle.registry import maps, maps_plainly
from luci_interp.loaders.translation import KernelSpec

maps_plainly({"RANK": Rank, "BROADCAST_ARGS": BroadcastArgs})


@maps("SHAPE")
def shape(node: CircleNode) -> KernelSpec:
    output_type = node.element_type(node.options("ShapeOptions").outType)
    return KernelSpec(Shape, ShapeParams(output_type=output_type))
