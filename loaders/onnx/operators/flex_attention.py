from luci_interp.kernels.attention.flex_attention import FlexAttention, FlexAttentionParams
from luci_interp.loaders.onnx.node import OnnxNode
from luci_interp.loaders.onnx.registry import PREVIEW, maps
from luci_interp.loaders.translation import KernelSpec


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
