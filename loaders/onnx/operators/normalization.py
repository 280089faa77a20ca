from luci_interp.kernels.common.layout import Layout
from luci_interp.kernels.normalization.normalization import (
    BatchNormalization,
    BatchNormalizationParams,
    GroupNormalization,
    GroupNormalizationParams,
    InstanceNormalization,
    InstanceNormalizationParams,
    MeanVarianceNormalization,
    MeanVarianceNormalizationParams,
)
from luci_interp.kernels.normalization.vector_norm import (
    LocalResponseNormalization,
    LocalResponseNormalizationParams,
    LpNormalization,
    LpNormalizationParams,
)
from luci_interp.loaders.onnx.node import OnnxNode
from luci_interp.loaders.onnx.registry import maps
from luci_interp.loaders.translation import KernelSpec


def _batch_normalization(node: OnnxNode, training: bool) -> KernelSpec:
    params = BatchNormalizationParams(
        node.float("epsilon"), training, node.float("momentum"), node.flag("spatial", True)
    )
    return KernelSpec(BatchNormalization, params)


@maps("BatchNormalization", since=7)
def batch_normalization_by_outputs(node: OnnxNode) -> KernelSpec:
    return _batch_normalization(node, training=any(node.proto.output[1:]))


@maps("BatchNormalization", since=14)
def batch_normalization(node: OnnxNode) -> KernelSpec:
    return _batch_normalization(node, node.flag("training_mode"))


@maps("InstanceNormalization", since=6)
def instance_normalization(node: OnnxNode) -> KernelSpec:
    params = InstanceNormalizationParams(node.float("epsilon"), Layout.CHANNELS_FIRST)
    return KernelSpec(InstanceNormalization, params)


@maps("GroupNormalization", since=18)
def group_normalization(node: OnnxNode) -> KernelSpec:
    # It moves only the rounding, and the statistics are never narrower than float32.
    node.ignore("stash_type")
    params = GroupNormalizationParams(
        node.int("num_groups"), node.float("epsilon", 1e-5), scales_each_channel=node.opset >= 21
    )
    return KernelSpec(GroupNormalization, params)


@maps("MeanVarianceNormalization", since=9)
def mean_variance_normalization(node: OnnxNode) -> KernelSpec:
    params = MeanVarianceNormalizationParams(node.ints("axes"), node.float("epsilon", 1e-9))
    return KernelSpec(MeanVarianceNormalization, params)


@maps("LpNormalization")
def lp_normalization(node: OnnxNode) -> KernelSpec:
    return KernelSpec(LpNormalization, LpNormalizationParams(node.int("p"), node.int("axis")))


@maps("LRN")
def local_response_normalization(node: OnnxNode) -> KernelSpec:
    alpha, beta, bias = map(node.float, ("alpha", "beta", "bias"))
    params = LocalResponseNormalizationParams(
        node.int("size"), alpha, beta, bias, Layout.CHANNELS_FIRST, averages=True
    )
    return KernelSpec(LocalResponseNormalization, params)
