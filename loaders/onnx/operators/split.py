from collections.abc import Sequence

import numpy as np

from luci_interp.core import ModelError
from luci_interp.kernels.movement.split import Split, SplitParams
from luci_interp.loaders.onnx.node import OnnxNode
from luci_interp.loaders.onnx.registry import maps
from luci_interp.loaders.translation import KernelSpec, Operand


def _split(node: OnnxNode, sizes: Sequence[Operand], params: SplitParams) -> KernelSpec:
    return KernelSpec(Split, params, [node.input(0), np.array(node.int("axis"), np.int64), *sizes])


@maps("Split", since=2)
def split_by_attribute(node: OnnxNode) -> KernelSpec:
    sizes = node.ints("split", ())
    return _split(node, [np.array(sizes, np.int64)] if sizes else [], SplitParams())


@maps("Split", since=13)
def split(node: OnnxNode) -> KernelSpec:
    uneven = node.has("num_outputs")
    if uneven and node.input(1) is not None:
        raise ModelError("has both sizes and num_outputs")
    if uneven and node.int("num_outputs") != node.output_count:
        raise ModelError(f"num_outputs is {node.int('num_outputs')}, not {node.output_count}")
    return _split(node, node.inputs[1:], SplitParams(uneven))
