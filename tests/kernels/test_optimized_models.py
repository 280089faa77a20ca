"""Models as onnxruntime's optimizers save them, with its fused operators."""

import onnx
import onnxruntime
import pytest

import luci_interp as luci
from tests.support.kernels import random_array
from tests.support.onnx_models import assert_matches_onnxruntime
from tests.support.shared_data import shared


def optimized(source, target):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
    options.optimized_model_filepath = str(target)
    onnxruntime.InferenceSession(source, options, ["CPUExecutionProvider"])
    return onnx.load(target)


def assert_fused_and_matching(rng, proto):
    assert not all(onnx.defs.has(node.op_type, node.domain) for node in proto.graph.node)
    feed = [random_array(rng, x.type.shape) for x in luci.load(proto).inputs]
    assert_matches_onnxruntime(proto, feed)


@pytest.mark.parametrize("path", shared("pairs/*/model.onnx"))
def test_a_model_saved_at_the_extended_level_matches_onnxruntime(rng, tmp_path, path):
    assert_fused_and_matching(rng, optimized(path, tmp_path / "model.onnx"))


@pytest.mark.parametrize("path", shared("pairs/*er/model.onnx"))
def test_a_model_with_transformer_fusions_matches_onnxruntime(rng, path):
    from onnxruntime.transformers.onnx_model_bert import BertOnnxModel

    fuser = BertOnnxModel(onnx.load(path))
    # Its own inference needs SymPy, and these models declare their shapes.
    fuser.disable_shape_inference()
    fuser.fuse_gelu()
    fuser.fuse_simplified_layer_norm()
    fuser.fuse_skip_layer_norm(shape_infer=False)
    fuser.fuse_skip_simplified_layer_norm()
    fuser.fuse_bias_gelu(is_fastgelu=False)
    fuser.fuse_add_bias_skip_layer_norm()
    fuser.topological_sort()
    fuser.model.opset_import.append(onnx.helper.make_opsetid("com.microsoft", 1))
    assert_fused_and_matching(rng, fuser.model)
