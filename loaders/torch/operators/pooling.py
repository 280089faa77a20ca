from luci_interp.core import DataType
from luci_interp.kernels.common.layout import Layout
from luci_interp.kernels.common.window import Window
from luci_interp.kernels.elementwise import binary
from luci_interp.kernels.reduction import pooling
from luci_interp.kernels.reduction.adaptive_pooling import AdaptiveAveragePool, AdaptiveMaxPool
from luci_interp.kernels.reduction.reduction import ReduceProd
from luci_interp.loaders.torch.node import AtenNode, Held, Size, fixed, ints
from luci_interp.loaders.torch.registry import maps

Steps = int | list[int]


def spatial_rank(node: AtenNode) -> int:
    """As the operator's name says it."""
    return next(int(letter) for letter in node.operator if letter.isdecimal())


def for_each_axis(given: Steps, rank: int) -> tuple[int, ...]:
    values = fixed(*given) if isinstance(given, list) else fixed(given)
    return values * rank if len(values) == 1 else values


def window_of(rank: int, strides: Steps, pads: Steps, dilations: Steps = 1) -> Window:
    return Window(
        for_each_axis(strides, rank),
        for_each_axis(dilations, rank),
        pads=tuple((pad, pad) for pad in for_each_axis(pads, rank)),
    )


@maps("max_pool2d_with_indices", "max_pool3d_with_indices")
def max_pool(
    node: AtenNode, x: Held, taps: Steps, strides: Steps, pads: Steps, dilations: Steps, ceil: bool
) -> list[Held]:
    rank = spatial_rank(node)
    window = window_of(rank, strides or taps, pads, dilations)
    params = pooling.MaxPoolParams(for_each_axis(taps, rank), window, Layout.CHANNELS_FIRST, ceil)
    image = node.with_rank(x, rank + 2)
    types = [x.type, DataType.INT64] if 1 in node.wanted else [x.type]
    results = node.emit_all(pooling.MaxPool, [image], params, types)
    if 1 in node.wanted:
        # torch counts places within each channel.
        sizes = node.vector([node.size(x, axis) for axis in range(-rank, 0)])
        area = node.emit(ReduceProd, sizes, ints(0))
        results[1] = node.emit(binary.Mod, results[1], area)
    return [node.without_rank(each, x, rank + 2) for each in results]


@maps("avg_pool1d", "avg_pool2d", "avg_pool3d")
def average_pool(
    node: AtenNode,
    x: Held,
    taps: Steps,
    strides: Steps,
    pads: Steps,
    ceil: bool,
    counts_pads: bool,
    divisor: int | None = None,
) -> Held:
    rank = spatial_rank(node)
    kernel, window = for_each_axis(taps, rank), window_of(rank, strides or taps, pads)
    image = node.with_rank(x, rank + 2)
    if divisor is None:
        params = pooling.AveragePoolParams(
            kernel, window, Layout.CHANNELS_FIRST, ceil, count_include_pad=counts_pads
        )
        y = node.emit(pooling.AveragePool, image, params=params)
    else:
        geometry = pooling.PoolParams(kernel, window, Layout.CHANNELS_FIRST, ceil)
        sums = node.emit(pooling.SumPool, node.cast(image, node.wide_type), params=geometry)
        y = node.emit(binary.Div, sums, node.typed(divisor, sums.type))
    return node.without_rank(y, x, rank + 2)


@maps("adaptive_avg_pool1d", "_adaptive_avg_pool2d", "_adaptive_avg_pool3d")
def adaptive_average_pool(node: AtenNode, x: Held, sizes: list[Size]) -> Held:
    return node.emit(AdaptiveAveragePool, x, node.vector(sizes))


@maps("adaptive_max_pool2d", "adaptive_max_pool3d")
def adaptive_max_pool(node: AtenNode, x: Held, sizes: list[Size]) -> Held:
    return node.emit(AdaptiveMaxPool, x, node.vector(sizes))
