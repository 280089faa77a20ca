from collections.abc import Callable

import numpy as np

from luci_interp.core import Array, ModelError
from luci_interp.kernels.movement.identity import Identity
from luci_interp.loaders.onnx.node import OnnxNode
from luci_interp.loaders.onnx.registry import maps, maps_plainly
from luci_interp.loaders.translation import KernelSpec

maps_plainly({"Identity": Identity})

_CONSTANT_FORMS: dict[str, Callable[[OnnxNode, str], Array]] = {
    "value": OnnxNode.tensor,
    "sparse_value": OnnxNode.sparse_tensor,
    "value_float": lambda node, name: np.array(node.float(name), np.float32),
    "value_floats": lambda node, name: np.array(node.floats(name), np.float32),
    "value_int": lambda node, name: np.array(node.int(name), np.int64),
    "value_ints": lambda node, name: np.array(node.ints(name), np.int64),
    "value_string": lambda node, name: np.array(node.text(name), object),
    "value_strings": lambda node, name: np.array(node.texts(name), object),
}


@maps("Constant")
def constant(node: OnnxNode) -> KernelSpec:
    values = [read(node, name) for name, read in _CONSTANT_FORMS.items() if node.has(name)]
    if len(values) != 1:
        raise ModelError(f"must have one value attribute, not {len(values)}")
    return KernelSpec(Identity, operands=values)
