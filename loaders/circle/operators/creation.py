from typing import Any

from luci_interp.core import ModelError
from luci_interp.kernels.creation import fill, sampling
from luci_interp.kernels.creation.shape import BroadcastArgs, Rank, Shape, ShapeParams
from luci_interp.loaders.circle.node import CircleNode
from luci_interp.loaders.circle.registry import maps, maps_plainly
from luci_interp.loaders.translation import KernelSpec

maps_plainly({"FILL": fill.Fill, "ZEROS_LIKE": fill.ZerosLike})
maps_plainly({"RANK": Rank, "BROADCAST_ARGS": BroadcastArgs})


@maps("RANGE")
def arange(node: CircleNode) -> KernelSpec:
    return KernelSpec(fill.Range, fill.RangeParams(stepwise=True))


@maps("ONE_HOT")
def one_hot(node: CircleNode) -> KernelSpec:
    params = fill.OneHotParams(node.options("OneHotOptions").axis, negative_indices=False)
    return KernelSpec(fill.OneHot, params)


def _common(node: CircleNode) -> dict[str, Any]:
    options = node.options("RandomOptions")
    seed = (options.seed, options.seed2)
    declared = node.info(next(iter(node.outputs), None)).type
    if declared is None:
        raise ModelError("the result must be a tensor")
    return {"element_type": declared.element_type, "seed": seed if any(seed) else None}


@maps("RANDOM_STANDARD_NORMAL")
def random_standard_normal(node: CircleNode) -> KernelSpec:
    return KernelSpec(sampling.RandomNormal, sampling.RandomNormalParams(**_common(node)))


@maps("RANDOM_UNIFORM")
def random_uniform(node: CircleNode) -> KernelSpec:
    return KernelSpec(sampling.RandomUniform, sampling.RandomUniformParams(**_common(node)))


@maps("MULTINOMIAL")
def multinomial(node: CircleNode) -> KernelSpec:
    return KernelSpec(sampling.Multinomial, sampling.RandomParams(**_common(node)))


@maps("SHAPE")
def shape(node: CircleNode) -> KernelSpec:
    output_type = node.element_type(node.options("ShapeOptions").outType)
    return KernelSpec(Shape, ShapeParams(output_type=output_type))
