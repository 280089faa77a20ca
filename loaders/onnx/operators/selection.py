from luci_interp.kernels.indexing.selection import (
    Compress,
    CompressParams,
    NonZero,
    NonZeroParams,
    Unique,
    UniqueParams,
)
from luci_interp.loaders.onnx.node import OnnxNode
from luci_interp.loaders.onnx.registry import maps
from luci_interp.loaders.translation import KernelSpec


def _axis(node: OnnxNode) -> int | None:
    return node.int("axis") if node.has("axis") else None


@maps("Compress", since=9)
def compress(node: OnnxNode) -> KernelSpec:
    return KernelSpec(Compress, CompressParams(_axis(node)))


@maps("NonZero", since=9)
def non_zero(node: OnnxNode) -> KernelSpec:
    return KernelSpec(NonZero, NonZeroParams())


@maps("Unique", since=11)
def unique(node: OnnxNode) -> KernelSpec:
    return KernelSpec(Unique, UniqueParams(_axis(node), node.flag("sorted")))
