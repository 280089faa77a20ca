import numpy as np

from luci_interp.kernels.movement.reshape import Reshape, ReshapeParams, Squeeze, Unsqueeze
from luci_interp.loaders.circle.node import CircleNode
from luci_interp.loaders.circle.registry import maps, maps_plainly
from luci_interp.loaders.translation import KernelSpec

maps_plainly({"EXPAND_DIMS": Unsqueeze})


@maps("RESHAPE")
def reshape(node: CircleNode) -> KernelSpec:
    if _has_shape_operand(node):
        return KernelSpec(Reshape, ReshapeParams())
    stored = node.options("ReshapeOptions").newShape
    # Old converters wrote a scalar's shape as [0].
    sizes = [] if stored is None or list(stored) == [0] else stored
    return KernelSpec(Reshape, ReshapeParams(), [node.input(0), np.array(sizes, np.int32)])


def _has_shape_operand(node: CircleNode) -> bool:
    """The option holds the shape unless the second operand is a vector."""
    if node.input(1) is None:
        return False
    declared = node.info(node.input(1)).type
    return declared is None or declared.shape is None or len(declared.shape) == 1


@maps("SQUEEZE")
def squeeze(node: CircleNode) -> KernelSpec:
    stored = node.options("SqueezeOptions").squeezeDims
    axes = None if stored is None or len(stored) == 0 else np.array(stored, np.int32)
    return KernelSpec(Squeeze, operands=[*node.inputs, axes])
