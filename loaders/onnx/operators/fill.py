import numpy as np

from luci_interp.core import DataType, UnsupportedError
from luci_interp.core.data_type import FLOATS
from luci_interp.kernels.creation.fill import Fill, OneHot, OneHotParams, Range, RangeParams
from luci_interp.loaders.onnx.node import OnnxNode
from luci_interp.loaders.onnx.registry import maps
from luci_interp.loaders.translation import KernelSpec


@maps("ConstantOfShape", since=9)
def constant_of_shape(node: OnnxNode) -> KernelSpec:
    value = node.tensor("value") if node.has("value") else np.zeros(1, np.float32)
    return KernelSpec(Fill, operands=[*node.inputs, value])


@maps("Range", since=11)
def arange(node: OnnxNode) -> KernelSpec:
    stash_type = node.element_type("stash_type") if node.has("stash_type") else DataType.FLOAT32
    if stash_type not in FLOATS:
        raise UnsupportedError(f"stash_type {stash_type} is not supported")
    return KernelSpec(Range, RangeParams(stash_type=stash_type))


@maps("OneHot", since=9)
def one_hot(node: OnnxNode) -> KernelSpec:
    return KernelSpec(OneHot, OneHotParams(node.int("axis"), negative_indices=node.opset >= 11))
