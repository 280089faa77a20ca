from luci_interp.kernels.text.strings import SkipGram, SkipGramParams
from luci_interp.loaders.circle.node import CircleNode
from luci_interp.loaders.circle.registry import maps
from luci_interp.loaders.translation import KernelSpec


@maps("SKIP_GRAM")
def skip_gram(node: CircleNode) -> KernelSpec:
    options = node.options("SkipGramOptions")
    params = SkipGramParams(options.ngramSize, options.maxSkipSize, bool(options.includeAllNgrams))
    return KernelSpec(SkipGram, params)
