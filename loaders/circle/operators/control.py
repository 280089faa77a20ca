from luci_interp.kernels.control import resources
from luci_interp.kernels.control.control_flow import Body, CallOnce, FunctionCall, If, IfParams
from luci_interp.kernels.control.loops import While, WhileParams
from luci_interp.loaders.circle.node import CircleNode
from luci_interp.loaders.circle.registry import maps, maps_plainly
from luci_interp.loaders.circle.schema import text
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


@maps("STABLEHLO_COMPOSITE")
def composite(node: CircleNode) -> KernelSpec:
    """Its name and attributes are for a delegate; its decomposition defines it."""
    options = node.options("StableHLOCompositeOptions")
    return KernelSpec(FunctionCall, Body(options.decompositionSubgraphIndex))


@maps("CALL_ONCE")
def call_once(node: CircleNode) -> KernelSpec:
    return KernelSpec(CallOnce, Body(node.options("CallOnceOptions").initSubgraphIndex))


maps_plainly(
    {
        "ASSIGN_VARIABLE": resources.AssignVariable,
        "HASHTABLE_FIND": resources.HashtableFind,
        "HASHTABLE_IMPORT": resources.HashtableImport,
        "HASHTABLE_LOOKUP": resources.HashtableLookup,
        "HASHTABLE_SIZE": resources.HashtableSize,
        "READ_VARIABLE": resources.ReadVariable,
    }
)


@maps("VAR_HANDLE")
def var_handle(node: CircleNode) -> KernelSpec:
    options = node.options("VarHandleOptions")
    params = resources.VarHandleParams(text(options.sharedName), text(options.container))
    return KernelSpec(resources.VarHandle, params)


@maps("HASHTABLE")
def hashtable(node: CircleNode) -> KernelSpec:
    options = node.options("HashtableOptions")
    types = node.element_type(options.keyDtype), node.element_type(options.valueDtype)
    return KernelSpec(resources.Hashtable, resources.HashtableParams(options.tableId, *types))
