from luci_interp.core import UnsupportedError
from luci_interp.kernels.training.optimizers import (
    Adagrad,
    AdagradParams,
    Adam,
    AdamParams,
    Momentum,
    MomentumParams,
)
from luci_interp.loaders.onnx.node import OnnxNode
from luci_interp.loaders.onnx.registry import TRAINING, maps
from luci_interp.loaders.translation import KernelSpec


def _floats(node: OnnxNode, *names: str) -> dict[str, float]:
    return {name: node.float(name) for name in ("norm_coefficient", *names)}


@maps("Adagrad", domain=TRAINING)
def adagrad(node: OnnxNode) -> KernelSpec:
    return KernelSpec(Adagrad, AdagradParams(**_floats(node, "decay_factor", "epsilon")))


@maps("Adam", domain=TRAINING)
def adam(node: OnnxNode) -> KernelSpec:
    options = _floats(node, "alpha", "beta", "epsilon", "norm_coefficient_post")
    return KernelSpec(Adam, AdamParams(**options))


@maps("Momentum", domain=TRAINING)
def momentum(node: OnnxNode) -> KernelSpec:
    mode = node.text("mode")
    if mode not in ("standard", "nesterov"):
        raise UnsupportedError(f"mode '{mode}' is not supported")
    options = _floats(node, "alpha", "beta")
    return KernelSpec(Momentum, MomentumParams(nesterov=mode == "nesterov", **options))
