import numpy as np
import pytest

import luci_interp as luci
from luci_interp.golden.runtimes.base import Settings
from luci_interp.golden.runtimes.registry import RUNTIMES
from tests.kernels.attention.test_group_query_attention import attention, operands, quantized
from tests.support.kernels import assert_agrees, random_array
from tests.support.onnx_models import onnx_operator


def verdict(proto, feed):
    return luci.verify(
        proto, inputs=[feed, [x * 2 if x.dtype.kind == "f" else x for x in feed]], quick=True
    ).verdict


def test_a_product_that_may_round_its_input_passes_against_onnxruntime(rng):
    weights = random_array(rng, (8, 2, 16), np.uint8), random_array(rng, (8, 2))
    sizes = {"K": 64, "N": 8, "block_size": 32, "accuracy_level": 4, "constant": (1, 2)}
    x = random_array(rng, (3, 64))
    product = onnx_operator("MatMulNBits", x, *weights, domain="com.microsoft", opset=1, **sizes)
    assert verdict(*product) == "pass"


@pytest.mark.parametrize("step", [(2, 5, [2]), (1, 5, [5, 6, 9]), (4, 5, [13])], ids=str)
@pytest.mark.parametrize("bits", [32, 8, 4])
def test_the_unused_rows_of_a_sliding_cache_are_zeros_in_the_reference(rng, step, bits):
    given, attributes = (operands(rng, *step), {}) if bits == 32 else quantized(rng, step, bits)
    proto, feed = attention(given, local_window_size=3, sliding_window_cache=1, **attributes)
    model = luci.load(proto)
    fair = (
        RUNTIMES["onnxruntime"].as_reference().open(model, model.graph.outputs, Settings("tflite"))
    )
    assert_agrees(luci.Interpreter(model).run(feed), fair.run(feed))
