import math
from dataclasses import replace

from luci_interp.core import UnsupportedError
from luci_interp.kernels.linear.experts import (
    ExpertActivation,
    GateLayout,
    MixtureOfExperts,
    MixtureOfExpertsParams,
    QuantizedMixtureOfExperts,
)
from luci_interp.loaders.onnx.node import OnnxNode
from luci_interp.loaders.onnx.registry import MICROSOFT, maps
from luci_interp.loaders.translation import KernelSpec


def _params(node: OnnxNode) -> MixtureOfExpertsParams:
    if node.flag("use_sparse_mixer", False):
        raise UnsupportedError(
            "use_sparse_mixer is not supported: it has no definition, and onnxruntime's CPU "
            "kernel ignores it"
        )
    layouts, fusion = dict(enumerate(GateLayout)), node.int("swiglu_fusion", 0)
    if fusion not in layouts:
        raise UnsupportedError(f"swiglu_fusion {fusion} is not supported")
    return MixtureOfExpertsParams(
        experts_per_token=node.int("k", 1),
        normalize_shares=node.flag("normalize_routing_weights", False),
        function=node.choice("activation_type", ExpertActivation, "relu"),
        gate_layout=layouts[fusion],
        alpha=node.float("activation_alpha", 1.0),
        beta=node.float("activation_beta", 0.0),
        limit=node.float("swiglu_limit", math.inf),
        limit_after_activation=node.flag("swiglu_limit_after_activation", False),
    )


@maps("MoE", domain=MICROSOFT)
def mixture_of_experts(node: OnnxNode) -> KernelSpec:
    return KernelSpec(MixtureOfExperts, _params(node))


@maps("QMoE", domain=MICROSOFT)
def quantized_mixture_of_experts(node: OnnxNode) -> KernelSpec:
    if (kind := node.text("quant_type", "int")) != "int":
        raise UnsupportedError(f"quant_type '{kind}' is not supported")
    if node.int("weights_prepacked", -1) == 1:
        raise UnsupportedError("weights that are prepacked for a GPU are not supported")
    bits = node.int("expert_weight_bits", 4)
    layer_bits = tuple(node.int(f"fc{layer}_expert_weight_bits", bits) for layer in (1, 2, 3))
    if 3 in layer_bits:
        raise UnsupportedError("codes of 3 bits are not supported")
    params = replace(
        _params(node),
        layer_bits=layer_bits,
        block_size=node.int("block_size", 0),
        accuracy_level=node.int("accuracy_level", 0),
    )
    # The later inputs belong to the other kinds of quantization.
    return KernelSpec(QuantizedMixtureOfExperts, params, node.inputs[:15])
