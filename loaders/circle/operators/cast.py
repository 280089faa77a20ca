from luci_interp.kernels.cast import Cast, CastParams
from luci_interp.loaders.circle.node import CircleNode
from luci_interp.loaders.circle.registry import maps
from luci_interp.loaders.translation import KernelSpec


@maps("CAST")
def cast(node: CircleNode) -> KernelSpec:
    # The options repeat the tensors' types, and writers often leave them out.
    declared = node.info(node.outputs[0]).type
    assert declared
    return KernelSpec(Cast, CastParams(declared.element_type))
