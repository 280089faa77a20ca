from luci_interp.kernels.control.control_flow import Body, CallOnce, If, IfParams
from luci_interp.kernels.control.loops import While, WhileParams
from luci_interp.loaders.circle.node import CircleNode
from luci_interp.loaders.circle.registry import maps
from luci_interp.loaders.translation import KernelSpec


@maps("IF")
def if_(node: CircleNode) -> KernelSpec:
    options = node.options("IfOptions")
    branches = Body(options.thenSubgraphIndex), Body(options.elseSubgraphIndex)
    return KernelSpec(If, IfParams(*branches))


@maps("WHILE")
def while_(node: CircleNode) -> KernelSpec:
    options = node.options("WhileOptions")
    params = WhileParams(Body(options.condSubgraphIndex), Body(options.bodySubgraphIndex))
    return KernelSpec(While, params)


@maps("CALL_ONCE")
def call_once(node: CircleNode) -> KernelSpec:
    return KernelSpec(CallOnce, Body(node.options("CallOnceOptions").initSubgraphIndex))
