from luci_interp.core import UnsupportedError
from luci_interp.kernels.concat import Concat, ConcatParams
from luci_interp.loaders.circle.node import CircleNode
from luci_interp.loaders.circle.registry import maps
from luci_interp.loaders.translation import KernelSpec


@maps("CONCATENATION")
def concatenation(node: CircleNode) -> KernelSpec:
    options = node.options("ConcatenationOptions")
    if options.fusedActivationFunction:
        raise UnsupportedError("a fused activation is not supported")
    return KernelSpec(Concat, ConcatParams(options.axis))
