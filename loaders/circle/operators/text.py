from luci_interp.core import UnsupportedError
from luci_interp.kernels.text.lsh_projection import LshProjection, LshProjectionParams
from luci_interp.kernels.text.strings import SkipGram, SkipGramParams
from luci_interp.loaders.circle.node import CircleNode
from luci_interp.loaders.circle.registry import maps
from luci_interp.loaders.circle.schema import enum_names
from luci_interp.loaders.translation import KernelSpec


@maps("LSH_PROJECTION")
def lsh_projection(node: CircleNode) -> KernelSpec:
    code = node.options("LSHProjectionOptions").type
    kind = enum_names("LSHProjectionType").get(code, code)
    if kind not in ("SPARSE", "DENSE"):
        raise UnsupportedError(f"projection type {kind} is not supported")
    return KernelSpec(LshProjection, LshProjectionParams(kind == "SPARSE"))


@maps("SKIP_GRAM")
def skip_gram(node: CircleNode) -> KernelSpec:
    options = node.options("SkipGramOptions")
    params = SkipGramParams(options.ngramSize, options.maxSkipSize, bool(options.includeAllNgrams))
    return KernelSpec(SkipGram, params)
