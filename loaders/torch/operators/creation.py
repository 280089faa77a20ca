import numpy as np

from luci_interp.core import Array, DataType
from luci_interp.kernels.creation import sampling
from luci_interp.kernels.creation.fill import Fill, Range
from luci_interp.kernels.elementwise import binary, logic
from luci_interp.kernels.reduction.ranking import TopK, TopKParams
from luci_interp.loaders.torch.node import AtenNode, Held, Number, Size, fixed
from luci_interp.loaders.torch.registry import maps


@maps("full")
def full(node: AtenNode, sizes: list[Size], value: Number, *_: object) -> Held:
    return node.emit(Fill, node.vector(sizes), node.typed(value, node.type))


@maps("full_like", "fill.Scalar")
def full_like(node: AtenNode, x: Held, value: Number, *_: object) -> Held:
    return node.emit(Fill, node.sizes(x), node.typed(value, node.type))


@maps("scalar_tensor")
def scalar(node: AtenNode, value: Number, *_: object) -> Held:
    return full(node, [], value)


@maps("empty.memory_format", "empty_strided")
def empty(node: AtenNode, sizes: list[Size], *_: object) -> Held:
    return full(node, sizes, 0)


@maps("arange.start_step")
def arange(node: AtenNode, start: Number, end: Number, step: Number, *_: object) -> Held:
    numbers = (start, end, step)
    is_real = any(
        isinstance(x, float) or (isinstance(x, Held) and x.type.is_float) for x in numbers
    )
    # The length must be found in float64, as torch does.
    kind = DataType.FLOAT64 if is_real else DataType.INT64
    return node.emit(Range, *(node.typed(each, kind) for each in numbers))


def _uniform(node: AtenNode, sizes: Held | Array, kind: DataType) -> Held:
    params = sampling.RandomUniformParams(element_type=kind)
    return node.emit(sampling.RandomUniform, sizes, params=params, to=kind)


@maps("rand")
def rand(node: AtenNode, sizes: list[Size], *_: object) -> Held:
    return _uniform(node, node.vector(sizes), node.type)


@maps("rand_like")
def rand_like(node: AtenNode, x: Held, *_: object) -> Held:
    return _uniform(node, node.sizes(x), node.type)


@maps("randn", "randn_like")
def randn(node: AtenNode, like: Held | list[Size], *_: object) -> Held:
    sizes = node.sizes(like) if isinstance(like, Held) else node.vector(like)
    params = sampling.RandomNormalParams(element_type=node.type)
    return node.emit(sampling.RandomNormal, sizes, params=params, to=node.type)


@maps("randperm")
def randperm(node: AtenNode, count: Size, *_: object) -> Held:
    sizes, kind = node.vector([count]), DataType.FLOAT32
    keys = _uniform(node, sizes, kind)
    return node.emit_all(TopK, [keys, sizes], TopKParams(), [kind, DataType.INT64])[1]


@maps("native_dropout")
def dropout(node: AtenNode, x: Held, share: float, train: bool | None) -> tuple[Held, Held | None]:
    if train is False or not fixed(share)[0]:
        return x, node.emit(Fill, node.sizes(x), np.array(True)) if 1 in node.wanted else None
    draws = _uniform(node, node.sizes(x), DataType.FLOAT32)
    kept = node.emit(logic.GreaterOrEqual, draws, node.typed(share, draws.type), to=DataType.BOOL)
    scaled = node.emit(binary.Mul, x, node.typed(1 / (1 - share) if share < 1 else 0, x.type))
    return node.emit(logic.Where, kept, scaled, node.typed(0, x.type)), kept
