import numpy as np
import pytest

import luci_interp as luci
from luci_interp import Tensor
from tests.kernels.linear.test_experts import CLAMPED, mixture, quantized
from tests.support.kernels import assert_agrees, random_array, run_kernel
from tests.support.onnx_models import onnx_operator
from tests.support.oracles import in_onnxruntime


def product(rng):
    operands = [random_array(rng, (2, 3, 40)), random_array(rng, (8, 2, 16), np.uint8)]
    operands += [random_array(rng, (8, 2)), random_array(rng, (8, 1), np.uint8), None]
    operands.append(random_array(rng, (8,)))
    sizes = {"K": 40, "N": 8, "block_size": 32}
    return onnx_operator("MatMulNBits", *operands, domain="com.microsoft", opset=1, **sizes)


def experts_by_row(rng):
    return mixture(quantized(rng, has_zero_points=True), "QMoE", **CLAMPED)


def experts_by_block(rng):
    return mixture(quantized(rng, block=16, has_zero_points=True), "QMoE", block_size=16, **CLAMPED)


@pytest.mark.parametrize("build", [product, experts_by_row, experts_by_block])
def test_an_expansion_matches_onnxruntime_on_the_packed_operator(rng, build):
    proto, feed = build(rng)
    model = luci.load(proto)
    (node,), given = model.nodes, dict(zip(model.graph.inputs, feed))
    tensors = [None if at is None else Tensor.from_array(given[at]) for at in node.operands]
    kernel = node.kernel(tensors, [Tensor()], node.params)
    assert kernel.expansion() is None
    for tensor in filter(None, tensors):
        tensor.is_constant = True
    plain, params, operands = kernel.expansion()
    arrays = [tensors[each] if isinstance(each, int) else each and each.values for each in operands]
    assert_agrees([run_kernel(plain, *arrays, params=params)], in_onnxruntime(model).run(feed))
    codes = operands[2 - (build is product)]
    assert_agrees(codes.values / codes.steps, np.rint(codes.values / codes.steps))
