from typing import Any

import numpy as np

from luci_interp.kernels.creation import sampling
from luci_interp.loaders.onnx.node import OnnxNode
from luci_interp.loaders.onnx.registry import maps
from luci_interp.loaders.translation import KernelSpec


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
