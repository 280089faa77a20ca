import math

import numpy as np

from luci_interp.core import DataType
from luci_interp.kernels.common.layout import Layout
from luci_interp.kernels.elementwise import binary, logic, unary
from luci_interp.kernels.indexing.subscript import Subscript
from luci_interp.kernels.linear.conv_transpose import Col2Im, ConvTranspose, ConvTransposeParams
from luci_interp.kernels.linear.convolution import Conv, ConvParams, FilterLayout
from luci_interp.kernels.linear.fully_connected import FullyConnected, FullyConnectedParams
from luci_interp.kernels.linear.matmul import Gemm, GemmParams, MatMul, MatMulParams
from luci_interp.kernels.reduction import reduction
from luci_interp.loaders.torch.node import AtenNode, Held, Size, fixed, ints
from luci_interp.loaders.torch.operators.pooling import Steps, for_each_axis, window_of
from luci_interp.loaders.torch.operators.reduction import reduce
from luci_interp.loaders.torch.registry import maps


def _summable(node: AtenNode, *operands: Held) -> list[Held]:
    """Narrow integers wrap round in the end just as they would on the way."""
    is_narrow = node.type.bits < 32 and not node.type.is_float
    return [node.cast(each, DataType.INT32) if is_narrow else each for each in operands]


@maps("mm", "bmm", "matmul")
def matmul(node: AtenNode, a: Held, b: Held, transposes: bool = False) -> Held:
    params = MatMulParams(transpose_b=transposes)
    return node.emit(MatMul, *_summable(node, a, b), params=params)


@maps("addmm")
def addmm(node: AtenNode, bias: Held, a: Held, b: Held, beta: float, alpha: float) -> Held:
    alpha, beta = map(float, fixed(alpha, beta))
    return node.emit(Gemm, *_summable(node, a, b, bias), params=GemmParams(alpha=alpha, beta=beta))


@maps("linear")
def linear(node: AtenNode, x: Held, weights: Held, bias: Held | None) -> Held:
    is_usual = weights.rank == 2 and weights.shape[1] != 0 and x.type.is_float
    if is_usual and (bias is None or bias.shape == weights.shape[:1]):
        params = FullyConnectedParams(keep_num_dims=True)
        return node.emit(FullyConnected, x, weights, bias, params=params)
    y = matmul(node, x, weights, transposes=True)
    return node.emit(binary.Add, y, node.cast(bias, y.type)) if bias else y


@maps("convolution")
def convolution(
    node: AtenNode,
    x: Held,
    weights: Held,
    bias: Held | None,
    strides: Steps,
    pads: Steps,
    dilations: Steps,
    is_transposed: bool,
    extra: Steps,
    groups: int,
) -> Held:
    rank, layout = weights.rank - 2, Layout.CHANNELS_FIRST
    window, image = window_of(rank, strides, pads, dilations), node.with_rank(x, weights.rank)
    if is_transposed:
        params = ConvTransposeParams(
            window, groups, layout, FilterLayout.IOHW, output_padding=for_each_axis(extra, rank)
        )
        y = node.emit(ConvTranspose, image, weights, bias, params=params)
    else:
        plain = ConvParams(window, groups, layout, FilterLayout.OIHW)
        y = node.emit(Conv, image, weights, bias, params=plain)
    return node.without_rank(y, x, weights.rank)


@maps("conv1d", "conv2d", "conv3d")
def conv(
    node: AtenNode,
    x: Held,
    weights: Held,
    bias: Held | None,
    strides: Steps,
    pads: Steps,
    dilations: Steps,
    groups: int,
) -> Held:
    return convolution(node, x, weights, bias, strides, pads, dilations, False, 0, groups)


@maps("col2im")
def col2im(
    node: AtenNode,
    x: Held,
    sizes: list[Size],
    taps: Steps,
    dilations: Steps,
    pads: Steps,
    strides: Steps,
) -> Held:
    operands = (node.with_rank(x, 3), node.vector(sizes), ints(*for_each_axis(taps, 2)))
    y = node.emit(Col2Im, *operands, params=window_of(2, strides, pads, dilations))
    return node.without_rank(y, x, 3)


@maps("_cdist_forward")
def distances(node: AtenNode, a: Held, b: Held, order: float, *_: object) -> Held:
    gaps = node.emit(binary.Sub, node.unsqueeze(a, -2), node.unsqueeze(b, -3))
    if order == 2:
        return reduce(reduction.ReduceL2, node, gaps, -1, False)
    if order == 0:
        differ = node.emit(logic.NotEqual, gaps, node.typed(0, a.type), to=DataType.BOOL)
        return reduce(reduction.ReduceSum, node, node.cast(differ, a.type), -1, False)
    sizes = node.emit(unary.Abs, gaps)
    if math.isinf(order):
        return reduce(reduction.ReduceMax, node, sizes, -1, False)
    powers = node.emit(binary.Pow, sizes, node.typed(order, a.type))
    sums = reduce(reduction.ReduceSum, node, powers, -1, False)
    return node.emit(binary.Pow, sums, node.typed(1 / order, a.type))


@maps("_pdist_forward")
def own_distances(node: AtenNode, x: Held, order: float) -> Held:
    pairs = np.triu_indices(fixed(x.shape[0])[0], k=1)
    return node.emit(Subscript, distances(node, x, x, order), *pairs)
