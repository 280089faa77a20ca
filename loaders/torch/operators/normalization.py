import ml_dtypes
import numpy as np

from luci_interp.core import Array, DataType
from luci_interp.kernels.elementwise import binary, unary
from luci_interp.kernels.normalization import layer_norm, normalization
from luci_interp.kernels.normalization.softmax import LogSoftmax, Softmax, SoftmaxParams
from luci_interp.kernels.reduction.reduction import ReduceMean
from luci_interp.loaders.torch.node import AtenNode, Held, Size, fixed
from luci_interp.loaders.torch.operators.reduction import deviations, reduce, unbiased_variance
from luci_interp.loaders.torch.registry import maps


@maps("_softmax", "_log_softmax")
def softmax(node: AtenNode, x: Held, axis: int, *_: object) -> Held:
    kernel = Softmax if node.operator == "aten._softmax" else LogSoftmax
    y = node.emit(kernel, node.with_rank(node.cast(x, node.type), 1), params=SoftmaxParams(axis))
    return node.without_rank(y, x, 1)


def _affine(
    node: AtenNode, x: Held, scale: Held | None, bias: Held | None, count: int | str | None = 1
) -> list[Held | Array]:
    """In the input's type, with ones and zeros for those that are left out."""
    return [
        node.cast(given, x.type) if given else np.full(fixed(count), neutral, x.type.numpy)
        for given, neutral in ((scale, 1), (bias, 0))
    ]


def _widened(node: AtenNode, x: Held, *others: Held | None) -> Held:
    """16-bit data may come with float32 weights."""
    return node.cast(x, next((each.type for each in others if each), x.type))


@maps("layer_norm", "native_layer_norm")
def layer_normalization(
    node: AtenNode,
    x: Held,
    sizes: list[Size],
    scale: Held | None,
    bias: Held | None,
    epsilon: float,
    *_: object,
) -> list[Held]:
    x = _widened(node, x, scale, bias)
    stash = DataType.FLOAT64 if x.type is DataType.FLOAT64 else DataType.FLOAT32
    params = layer_norm.LayerNormalizationParams(-len(sizes), fixed(epsilon)[0], stash)
    operands = [x, _affine(node, x, scale, None)[0], bias]
    statistics = [stash] * 2 if set(node.wanted) - {0} else []
    return node.emit_all(layer_norm.LayerNormalization, operands, params, [x.type, *statistics])


@maps("rms_norm")
def rms_normalization(
    node: AtenNode, x: Held, sizes: list[Size], scale: Held | None, epsilon: float | None
) -> Held:
    default = float(ml_dtypes.finfo(node.wide_type.numpy).eps)
    params = layer_norm.LayerNormalizationParams(
        -len(sizes), *fixed(default if epsilon is None else epsilon)
    )
    factors = scale or np.ones(1, x.type.numpy)
    kind = scale.type if scale else x.type
    return node.emit(layer_norm.RMSNormalization, x, factors, params=params, to=kind)


@maps("_native_batch_norm_legit_no_training")
def batch_normalization(
    node: AtenNode,
    x: Held,
    scale: Held | None,
    bias: Held | None,
    center: Held,
    variance: Held,
    momentum: float,
    epsilon: float,
) -> Held:
    operands = (x, *_affine(node, center, scale, bias, x.shape[1]), center, variance)
    params = normalization.BatchNormalizationParams(*fixed(epsilon))
    return node.emit(normalization.BatchNormalization, *operands, params=params)


def _statistics(node: AtenNode, x: Held, axes: list[int], epsilon: float) -> list[Held]:
    """The values less their mean; the mean; and 1 / their deviation."""
    center, centered = deviations(node, node.cast(x, node.wide_type), axes)
    variance = reduce(ReduceMean, node, node.emit(unary.Square, centered), axes, True)
    padded = node.emit(binary.Add, variance, node.typed(epsilon, variance.type))
    return [centered, center, node.emit(unary.Rsqrt, padded)]


@maps("_native_batch_norm_legit.no_stats")
def batch_normalization_by_batch(
    node: AtenNode,
    x: Held,
    scale: Held | None,
    bias: Held | None,
    is_training: bool,
    momentum: float,
    epsilon: float,
) -> list[Held | None]:
    axes = [0, *range(2, x.rank)]
    centered, *statistics = _statistics(node, x, axes, epsilon)
    y = node.emit(binary.Mul, centered, statistics[1])
    for kernel, given in ((binary.Mul, scale), (binary.Add, bias)):
        if given:
            y = node.emit(kernel, y, node.unsqueeze(node.cast(given, y.type), *axes))
    wanted = (each if at in node.wanted else None for at, each in enumerate(statistics, 1))
    return [y, *(each and node.squeeze(each, *axes) for each in wanted)]


@maps("_native_batch_norm_legit_functional")
def batch_normalization_in_training(
    node: AtenNode,
    x: Held,
    scale: Held | None,
    bias: Held | None,
    center: Held,
    variance: Held,
    is_training: bool,
    momentum: float,
    epsilon: float,
) -> list[Held | None]:
    """Its last two results are the running mean and variance, as this batch leaves them."""
    if not is_training:
        y = batch_normalization(node, x, scale, bias, center, variance, momentum, epsilon)
        return [y, None, None, center, variance]
    axes, wide = [0, *range(2, x.rank)], node.cast(x, node.wide_type)
    seen = (
        reduce(ReduceMean, node, wide, axes, False),
        unbiased_variance(node, x, axes, True, False),
    )
    kept, taken = (node.typed(share, wide.type) for share in (1 - momentum, momentum))
    running = (
        node.emit(
            binary.Add,
            node.emit(binary.Mul, node.cast(old, wide.type), kept),
            node.emit(binary.Mul, new, taken),
        )
        for old, new in zip((center, variance), seen)
    )
    return [*batch_normalization_by_batch(node, x, scale, bias, True, momentum, epsilon), *running]


@maps("native_group_norm")
def group_normalization(
    node: AtenNode,
    x: Held,
    scale: Held | None,
    bias: Held | None,
    batch: Size,
    channels: Size,
    area: Size,
    groups: int,
    epsilon: float,
) -> list[Held]:
    x = _widened(node, x, scale, bias)
    params = normalization.GroupNormalizationParams(groups, *fixed(epsilon))
    operands = (x, *_affine(node, x, scale, bias, x.shape[1]))
    y = node.emit(normalization.GroupNormalization, *operands, params=params)
    if not set(node.wanted) - {0}:
        return [y]
    statistics = _statistics(node, node.reshape(x, [batch, groups, -1]), [2], epsilon)[1:]
    return [y, *(node.squeeze(each, 2) for each in statistics)]
