from luci_interp.core import ModelError
from luci_interp.kernels.movement.split import Split, SplitParams, Unpack, UnpackParams
from luci_interp.loaders.circle.node import CircleNode
from luci_interp.loaders.circle.registry import maps
from luci_interp.loaders.translation import KernelSpec


def _check_count(node: CircleNode, parts: int) -> None:
    if parts != len(node.outputs):
        raise ModelError(f"makes {parts} parts, but has {len(node.outputs)} outputs")


@maps("SPLIT")
def split(node: CircleNode) -> KernelSpec:
    _check_count(node, node.options("SplitOptions").numSplits)
    return KernelSpec(Split, SplitParams(), [node.input(1), node.input(0)])


@maps("SPLIT_V")
def split_by_sizes(node: CircleNode) -> KernelSpec:
    _check_count(node, node.options("SplitVOptions").numSplits)
    operands = [node.input(0), node.input(2), node.input(1)]
    return KernelSpec(Split, SplitParams(open_size=True), operands)


@maps("UNPACK")
def unpack(node: CircleNode) -> KernelSpec:
    options = node.options("UnpackOptions")
    _check_count(node, options.num)
    return KernelSpec(Unpack, UnpackParams(options.axis))
