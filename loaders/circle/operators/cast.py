from luci_interp.core import DataType, ModelError
from luci_interp.kernels.elementwise.cast import BitCast, BitCastParams, Cast, CastParams, Overflow
from luci_interp.loaders.circle.node import CircleNode
from luci_interp.loaders.circle.registry import maps
from luci_interp.loaders.translation import KernelSpec


def _result_type(node: CircleNode) -> DataType:
    """CAST's options repeat it, but writers often leave them out."""
    declared = node.info(node.outputs[0]).type if node.outputs else None
    if declared is None:
        raise ModelError("has no result")
    return declared.element_type


@maps("CAST")
def cast(node: CircleNode) -> KernelSpec:
    return KernelSpec(Cast, CastParams(_result_type(node), overflow=Overflow.CLAMP_FLOATS))


@maps("BITCAST")
def bit_cast(node: CircleNode) -> KernelSpec:
    return KernelSpec(BitCast, BitCastParams(_result_type(node), regroup=True))
