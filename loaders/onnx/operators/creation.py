from typing import Any

import numpy as np

from luci_interp.core import DataType, UnsupportedError
from luci_interp.core.data_type import FLOATS
from luci_interp.kernels.creation import sampling
from luci_interp.kernels.creation.fill import Fill, OneHot, OneHotParams, Range, RangeParams
from luci_interp.kernels.creation.shape import Shape, ShapeParams, Size
from luci_interp.loaders.onnx.node import OnnxNode
from luci_interp.loaders.onnx.registry import maps, maps_plainly
from luci_interp.loaders.translation import KernelSpec


@maps("ConstantOfShape", since=9)
def constant_of_shape(node: OnnxNode) -> KernelSpec:
    value = node.tensor("value") if node.has("value") else np.zeros(1, np.float32)
    return KernelSpec(Fill, operands=[*node.inputs, value])


@maps("Range", since=11)
def arange(node: OnnxNode) -> KernelSpec:
    stash_type = node.element_type("stash_type") if node.has("stash_type") else DataType.FLOAT32
    if stash_type not in FLOATS:
        raise UnsupportedError(f"stash_type {stash_type} is not supported")
    return KernelSpec(Range, RangeParams(stash_type=stash_type))


@maps("OneHot", since=9)
def one_hot(node: OnnxNode) -> KernelSpec:
    return KernelSpec(OneHot, OneHotParams(node.int("axis"), negative_indices=node.opset >= 11))


def _common(node: OnnxNode) -> dict[str, Any]:
    follows_input = node.operator.endswith(("Like", "Bernoulli")) and not node.has("dtype")
    return {
        "element_type": None if follows_input else node.element_type("dtype"),
        "seed": node.float("seed") if node.has("seed") else None,
    }


@maps("RandomNormal", "RandomNormalLike")
def random_normal(node: OnnxNode) -> KernelSpec:
    params = sampling.RandomNormalParams(node.float("mean"), node.float("scale"), **_common(node))
    if node.operator.endswith("Like"):
        return KernelSpec(sampling.RandomNormalLike, params)
    return KernelSpec(sampling.RandomNormal, params, [np.array(node.ints("shape"), np.int64)])


@maps("RandomUniform", "RandomUniformLike")
def random_uniform(node: OnnxNode) -> KernelSpec:
    params = sampling.RandomUniformParams(node.float("low"), node.float("high"), **_common(node))
    if node.operator.endswith("Like"):
        return KernelSpec(sampling.RandomUniformLike, params)
    return KernelSpec(sampling.RandomUniform, params, [np.array(node.ints("shape"), np.int64)])


@maps("Bernoulli", since=15)
def bernoulli(node: OnnxNode) -> KernelSpec:
    return KernelSpec(sampling.Bernoulli, sampling.RandomParams(**_common(node)))


@maps("Multinomial", since=7)
def multinomial(node: OnnxNode) -> KernelSpec:
    operands = (node.input(0), np.array(node.int("sample_size"), np.int64))
    return KernelSpec(sampling.Multinomial, sampling.RandomParams(**_common(node)), operands)


maps_plainly({"Size": Size})


@maps("Shape")
def shape(node: OnnxNode) -> KernelSpec:
    end = node.int("end") if node.has("end") else None
    return KernelSpec(Shape, ShapeParams(node.int("start", 0), end))
