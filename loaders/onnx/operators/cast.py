from luci_interp.core import DataType
from luci_interp.kernels.elementwise.cast import (
    BitCast,
    BitCastParams,
    Cast,
    CastLike,
    CastParams,
    PowerRounding,
)
from luci_interp.loaders.onnx.node import OnnxNode
from luci_interp.loaders.onnx.registry import maps
from luci_interp.loaders.translation import KernelSpec


def _params(node: OnnxNode, to: DataType | None) -> CastParams:
    return CastParams(
        to, node.flag("saturate", True), node.choice("round_mode", PowerRounding, "up")
    )


@maps("Cast", since=6)
def cast(node: OnnxNode) -> KernelSpec:
    return KernelSpec(Cast, _params(node, node.element_type("to")))


@maps("CastLike")
def cast_like(node: OnnxNode) -> KernelSpec:
    return KernelSpec(CastLike, _params(node, None))


@maps("BitCast")
def bit_cast(node: OnnxNode) -> KernelSpec:
    return KernelSpec(BitCast, BitCastParams(node.element_type("to")))
