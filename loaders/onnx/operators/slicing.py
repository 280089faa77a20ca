import numpy as np

from luci_interp.kernels.movement.slicing import Slice, SliceParams
from luci_interp.loaders.onnx.node import OnnxNode
from luci_interp.loaders.onnx.registry import maps
from luci_interp.loaders.translation import KernelSpec


@maps("Slice")
def slice_by_attributes(node: OnnxNode) -> KernelSpec:
    names = ("starts", "ends", "axes") if node.has("axes") else ("starts", "ends")
    bounds = [np.array(node.ints(name), np.int64) for name in names]
    return KernelSpec(Slice, SliceParams(), [*node.inputs, *bounds])


@maps("Slice", since=10)
def slice_by_inputs(node: OnnxNode) -> KernelSpec:
    return KernelSpec(Slice, SliceParams())
