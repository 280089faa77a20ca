from dataclasses import replace

from luci_interp.core import UnsupportedError
from luci_interp.kernels.attention import gating, packed_attention
from luci_interp.kernels.attention.attention import Attention, AttentionParams, ScoreStage
from luci_interp.kernels.attention.flex_attention import FlexAttention, FlexAttentionParams
from luci_interp.kernels.attention.group_query_attention import (
    GroupQueryAttention,
    GroupQueryAttentionParams,
)
from luci_interp.kernels.attention.linear_attention import (
    LinearAttention,
    LinearAttentionParams,
    SharedKeyLinearAttention,
    UpdateRule,
)
from luci_interp.kernels.attention.quantized_cache import QuantizedCacheAttention
from luci_interp.kernels.attention.rotary import (
    MultimodalRotary,
    RotaryEmbedding,
    RotaryEmbeddingParams,
)
from luci_interp.loaders.onnx.node import OnnxNode
from luci_interp.loaders.onnx.registry import MICROSOFT, PREVIEW, maps, maps_plainly
from luci_interp.loaders.translation import KernelSpec


@maps("Attention", since=23)
def attention(node: OnnxNode) -> KernelSpec:
    stages, mode = dict(enumerate(ScoreStage)), node.int("qk_matmul_output_mode")
    if mode not in stages:
        raise UnsupportedError(f"qk_matmul_output_mode {mode} is not supported")
    has_precision, has_windows = node.has("softmax_precision"), node.opset >= 25
    params = AttentionParams(
        query_heads=node.int("q_num_heads", 0),
        key_heads=node.int("kv_num_heads", 0),
        scale=node.float("scale") if node.has("scale") else None,
        is_causal=node.flag("is_causal"),
        left_window=node.int("left_window_size") if has_windows else -1,
        right_window=node.int("right_window_size") if has_windows else -1,
        softcap=node.float("softcap"),
        softmax_type=node.element_type("softmax_precision") if has_precision else None,
        shown_scores=stages[mode],
    )
    return KernelSpec(Attention, params)


@maps("LinearAttention", since=27)
def linear_attention(node: OnnxNode) -> KernelSpec:
    node.ignore("chunk_size")
    params = LinearAttentionParams(
        node.int("q_num_heads"),
        node.int("kv_num_heads"),
        node.int("v_num_heads") if node.opset >= 29 else 0,
        node.choice("update_rule", UpdateRule),
        node.float("scale"),
    )
    return KernelSpec(LinearAttention, params)


@maps("LinearAttention", domain=MICROSOFT)
def microsoft_linear_attention(node: OnnxNode) -> KernelSpec:
    node.ignore("chunk_size")
    if node.int("state_window", 0):
        raise UnsupportedError("a window of states is not supported")
    params = LinearAttentionParams(
        node.int("q_num_heads"),
        node.int("kv_num_heads"),
        rule=node.choice("update_rule", UpdateRule, "gated_delta"),
        scale=node.float("scale", 0.0),
    )
    return KernelSpec(SharedKeyLinearAttention, params)


maps_plainly({"LinearAttentionGate": gating.LinearAttentionGate}, domain=MICROSOFT)


@maps("GatedRMSNorm", domain=MICROSOFT)
def gated_rms_norm(node: OnnxNode) -> KernelSpec:
    activation = node.text("activation", "silu")
    if activation not in ("silu", "swish", "sigmoid"):
        raise UnsupportedError(f"activation '{activation}' is not supported")
    params = gating.GatedRMSNormParams(node.float("epsilon", 1e-5), activation != "sigmoid")
    return KernelSpec(gating.GatedRMSNorm, params)


@maps("GatedAdd", domain=MICROSOFT)
def gated_add(node: OnnxNode) -> KernelSpec:
    if node.input(3) is not None:
        raise UnsupportedError("a projected gate is not supported")
    return KernelSpec(gating.GatedAdd, None, node.inputs[:3])


def _rotary_params(node: OnnxNode, allows_shorthand: bool) -> RotaryEmbeddingParams:
    return RotaryEmbeddingParams(
        node.int("num_heads", 0),
        node.flag("interleaved", False),
        node.int("rotary_embedding_dim", 0),
        allows_shorthand,
    )


@maps("RotaryEmbedding", since=23)
def rotary_embedding(node: OnnxNode) -> KernelSpec:
    return KernelSpec(RotaryEmbedding, _rotary_params(node, allows_shorthand=False))


def _rotary_operands(node: OnnxNode) -> list[int | None]:
    if node.flag("is_packed_batching", False) or node.float("scale", 1.0) != 1:
        raise UnsupportedError("packed batching and a scale other than 1 are not supported")
    return [node.input(position) for position in (0, 2, 3, 1)]


@maps("RotaryEmbedding", domain=MICROSOFT)
def microsoft_rotary_embedding(node: OnnxNode) -> KernelSpec:
    params = _rotary_params(node, allows_shorthand=True)
    return KernelSpec(RotaryEmbedding, params, _rotary_operands(node))


@maps("MRotaryEmbedding", domain=MICROSOFT)
def multimodal_rotary(node: OnnxNode) -> KernelSpec:
    if (layout := node.int("mrope_layout", 0)) not in (0, 1):
        raise UnsupportedError(f"mrope_layout {layout} is not supported")
    params = replace(
        _rotary_params(node, allows_shorthand=True),
        sections=node.ints("mrope_section"),
        interleaved_sections=layout == 1,
    )
    return KernelSpec(MultimodalRotary, params, _rotary_operands(node))


def _multi_head_params(node: OnnxNode) -> packed_attention.MultiHeadAttentionParams:
    for option in ("do_rotary", "past_present_share_buffer"):
        if node.flag(option, False):
            raise UnsupportedError(f"{option} is not supported")
    node.ignore("rotary_embedding_dim")
    return packed_attention.MultiHeadAttentionParams(
        node.int("num_heads"),
        node.flag("unidirectional", False),
        node.float("scale", 0.0),
        node.float("mask_filter_value", -10000.0),
        node.ints("qkv_hidden_sizes", ()),
    )


@maps("Attention", domain=MICROSOFT)
def self_attention(node: OnnxNode) -> KernelSpec:
    # The seventh input matters only to a shared buffer.
    return KernelSpec(packed_attention.SelfAttention, _multi_head_params(node), node.inputs[:6])


@maps("QAttention", domain=MICROSOFT)
def quantized_attention(node: OnnxNode) -> KernelSpec:
    return KernelSpec(packed_attention.QAttention, _multi_head_params(node))


@maps("MultiHeadAttention", domain=MICROSOFT)
def multi_head_attention(node: OnnxNode) -> KernelSpec:
    if node.input(2) is None:
        raise UnsupportedError("values packed with the keys are not supported")
    if any(index is not None for index in node.inputs[8:]) or node.output_count > 3:
        raise UnsupportedError("shared buffers, beam search and the qk output are not supported")
    return KernelSpec(
        packed_attention.MultiHeadAttention, _multi_head_params(node), node.inputs[:8]
    )


@maps("GroupQueryAttention", domain=MICROSOFT)
def group_query_attention(node: OnnxNode) -> KernelSpec:
    stages, mode = {0: None, 1: ScoreStage.MASKED, 2: ScoreStage.SOFTMAX}, node.int("qk_output", 0)
    if mode not in stages:
        raise UnsupportedError(f"qk_output {mode} is not supported")
    epsilon = node.float("qk_norm_epsilon", 1e-6)
    params = GroupQueryAttentionParams(
        query_heads=node.int("num_heads"),
        key_heads=node.int("kv_num_heads"),
        scale=node.float("scale", 0.0),
        is_causal=node.flag("causal", True),
        local_window=node.int("local_window_size", -1),
        softcap=node.float("softcap", 0.0),
        rotary=node.int("do_rotary", 0) == 1,
        interleaved=node.int("rotary_interleaved", 0) == 1,
        smooth_softmax=node.int("smooth_softmax", 0) == 1,
        sliding_cache=node.int("sliding_window_cache", 0) == 1,
        query_epsilon=node.float("q_norm_epsilon", epsilon),
        key_epsilon=node.float("k_norm_epsilon", epsilon),
        bits=node.int("kv_cache_bit_width", 8) or 8,
        shown_scores=stages[mode],
    )
    # The scales' sizes tell a scale by tensor from one by channel.
    is_quantized = {node.text(f"{cache}_quant_type", "NONE") for cache in "kv"} != {"NONE"}
    return KernelSpec(QuantizedCacheAttention if is_quantized else GroupQueryAttention, params)


@maps("FlexAttention", domain=PREVIEW)
def flex_attention(node: OnnxNode) -> KernelSpec:
    graphs = {name: node.graph(name) for name in ("score_mod", "prob_mod") if node.has(name)}
    params = FlexAttentionParams(
        node.float("scale") if node.has("scale") else None,
        node.element_type("softmax_precision") if node.has("softmax_precision") else None,
        **{name: graph.body for name, graph in graphs.items()},
    )
    captures = [tensor for graph in graphs.values() for tensor in graph.captures]
    return KernelSpec(FlexAttention, params, [*map(node.input, range(3)), *captures])
