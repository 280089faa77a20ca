from luci_interp.kernels.reduction.pooling import (
    AveragePool,
    AveragePoolParams,
    L2Pool2D,
    MaxPool,
    MaxPoolParams,
    PoolParams,
)
from luci_interp.loaders.circle.node import CircleNode
from luci_interp.loaders.circle.registry import maps
from luci_interp.loaders.circle.window import read_window
from luci_interp.loaders.translation import KernelSpec


def _params(node: CircleNode, kind: type[PoolParams]) -> PoolParams:
    options = node.options("Pool2DOptions")
    kernel_shape = (options.filterHeight, options.filterWidth)
    return kind(kernel_shape, read_window(options), activation=node.activation("Pool2DOptions"))


@maps("MAX_POOL_2D")
def max_pool(node: CircleNode) -> KernelSpec:
    return KernelSpec(MaxPool, _params(node, MaxPoolParams))


@maps("AVERAGE_POOL_2D")
def average_pool(node: CircleNode) -> KernelSpec:
    return KernelSpec(AveragePool, _params(node, AveragePoolParams))


@maps("L2_POOL_2D")
def l2_pool(node: CircleNode) -> KernelSpec:
    return KernelSpec(L2Pool2D, _params(node, PoolParams))
