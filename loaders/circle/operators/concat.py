from luci_interp.core import ModelError
from luci_interp.kernels.movement.concat import Concat, ConcatParams, Pack, PackParams
from luci_interp.loaders.circle.node import CircleNode
from luci_interp.loaders.circle.registry import maps
from luci_interp.loaders.translation import KernelSpec


@maps("CONCATENATION")
def concatenation(node: CircleNode) -> KernelSpec:
    table = "ConcatenationOptions"
    return KernelSpec(Concat, ConcatParams(node.options(table).axis, node.activation(table)))


@maps("PACK")
def pack(node: CircleNode) -> KernelSpec:
    options = node.options("PackOptions")
    if options.valuesCount != len(node.inputs):
        raise ModelError(f"packs {options.valuesCount} values, but has {len(node.inputs)} inputs")
    return KernelSpec(Pack, PackParams(options.axis))
