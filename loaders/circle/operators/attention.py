from luci_interp.core import UnsupportedError
from luci_interp.kernels.attention.decoder_attention import DecoderAttention
from luci_interp.kernels.attention.rotary import RoPE, RoPEParams
from luci_interp.loaders.circle.node import CircleNode
from luci_interp.loaders.circle.registry import maps, maps_plainly
from luci_interp.loaders.translation import KernelSpec

_GPT_NEOX, _GPT_J = 0, 1

maps_plainly({"ATTENTION": DecoderAttention})


@maps("ROPE")
def rope(node: CircleNode) -> KernelSpec:
    mode = node.options("RoPEOptions").mode
    if mode not in (_GPT_NEOX, _GPT_J):
        raise UnsupportedError(f"mode {mode} is not supported")
    return KernelSpec(RoPE, RoPEParams(interleaved=mode == _GPT_J))
