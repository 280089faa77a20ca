import numpy as np

from luci_interp.kernels.movement.reshape import (
    Flatten,
    FlattenParams,
    Reshape,
    ReshapeParams,
    Squeeze,
    Unsqueeze,
)
from luci_interp.loaders.onnx.node import OnnxNode
from luci_interp.loaders.onnx.registry import maps, maps_plainly
from luci_interp.loaders.translation import KernelSpec

maps_plainly({"Squeeze": Squeeze, "Unsqueeze": Unsqueeze}, since=13)


@maps("Reshape", since=5)
def reshape(node: OnnxNode) -> KernelSpec:
    return KernelSpec(Reshape, ReshapeParams(node.flag("allowzero", False)))


@maps("Flatten")
def flatten(node: OnnxNode) -> KernelSpec:
    return KernelSpec(Flatten, FlattenParams(node.int("axis")))


@maps("Squeeze")
def squeeze_by_attribute(node: OnnxNode) -> KernelSpec:
    axes = node.ints("axes", ())
    return KernelSpec(Squeeze, operands=[*node.inputs, np.array(axes, np.int64) if axes else None])


@maps("Unsqueeze")
def unsqueeze_by_attribute(node: OnnxNode) -> KernelSpec:
    return KernelSpec(Unsqueeze, operands=[*node.inputs, np.array(node.ints("axes"), np.int64)])
