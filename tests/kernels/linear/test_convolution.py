import tracemalloc

import numpy as np
import pytest

import luci_interp as luci
from luci_interp import CheckError, Tensor
from luci_interp.kernels.common.layout import Layout
from luci_interp.kernels.common.window import Padding, Window
from luci_interp.kernels.linear import patches
from luci_interp.kernels.linear.conv_transpose import Col2Im, ConvTranspose, ConvTransposeParams
from luci_interp.kernels.linear.convolution import Conv, ConvParams, DepthwiseConv2D, FilterLayout
from tests.support.kernels import assert_agrees, random_array, run_kernel
from tests.support.onnx_models import assert_matches_onnxruntime, onnx_operator


def window(rng, rank, auto_pad="NOTSET"):
    attributes = {"strides": rng.integers(1, 4, rank).tolist()}
    if auto_pad != "NOTSET":
        return {**attributes, "auto_pad": auto_pad}
    pads, dilations = rng.integers(0, 3, 2 * rank), rng.integers(1, 3, rank)
    return {**attributes, "pads": pads.tolist(), "dilations": dilations.tolist()}


@pytest.fixture(params=["whole", "in_blocks"])
def blocking(request, monkeypatch):
    if request.param == "in_blocks":
        monkeypatch.setattr(patches, "LARGEST_BLOCK_BYTES", 1000)


@pytest.mark.usefixtures("blocking")
@pytest.mark.parametrize("auto_pad", ["NOTSET", "SAME_UPPER", "SAME_LOWER", "VALID"])
@pytest.mark.parametrize(
    ("rank", "groups", "opset"), [(1, 2, 7), (2, 1, 11), (2, 6, 22), (3, 3, 22)]
)
@pytest.mark.parametrize("operator", ["Conv", "ConvTranspose"])
def test_matches_onnxruntime(rng, operator, rank, groups, opset, auto_pad):
    x = random_array(rng, (2, 6, *rng.integers(7, 10, rank)))
    channels = (12, 6 // groups) if operator == "Conv" else (6, 12 // groups)
    weights = random_array(rng, (*channels, *rng.integers(3, 5, rank)))
    inputs, attributes = (x, weights, random_array(rng, 12)), window(rng, rank, auto_pad)
    assert_matches_onnxruntime(
        *onnx_operator(operator, *inputs, opset=opset, group=groups, **attributes)
    )


@pytest.mark.parametrize(
    "attributes",
    [
        {"output_padding": [1, 2]},
        {"output_shape": [8, 12]},
        {"output_shape": [10, 16]},
        {"output_shape": [8, 12], "auto_pad": "SAME_UPPER"},
        {"output_padding": [1, 1], "auto_pad": "SAME_LOWER"},
    ],
)
def test_conv_transpose_sizes(rng, attributes):
    x, weights = random_array(rng, (1, 2, 4, 5)), random_array(rng, (2, 3, 3, 3))
    assert_matches_onnxruntime(
        *onnx_operator("ConvTranspose", x, weights, strides=[2, 3], **attributes)
    )


@pytest.mark.usefixtures("blocking")
@pytest.mark.parametrize("groups", [1, 2, 4])
@pytest.mark.parametrize("rank", [1, 2, 3])
def test_the_layouts_agree(rng, rank, groups):
    x, weights = (
        random_array(rng, (2, 4, *[6] * rank)),
        random_array(rng, (8, 4 // groups, *[3] * rank)),
    )
    proto, feed = onnx_operator("Conv", x, weights, group=groups, auto_pad="SAME_UPPER")
    params = ConvParams(Window(padding=Padding.SAME_UPPER))
    y = run_kernel(Conv, np.moveaxis(x, 1, -1), np.moveaxis(weights, 1, -1), params=params)
    assert_agrees(np.moveaxis(y, -1, 1), luci.Interpreter(luci.load(proto)).run(feed)[0])


@pytest.mark.parametrize("layout", Layout)
def test_neither_the_weights_nor_all_patches_are_copied(layout):
    filters = FilterLayout.OHWI if layout == Layout.CHANNELS_LAST else FilterLayout.OIHW
    params = ConvParams(layout=layout, filter_layout=filters)
    for size, outputs, channels in ((9, 512, 256), (200, 2, 8)):
        x = np.ones(layout.join_shape(1, channels, (size, size)), np.float32)
        weights = np.ones(layout.join_shape(outputs, channels, (7, 7)), np.float32)
        tracemalloc.start()
        run_kernel(Conv, x, weights, params=params)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert peak < max(weights.nbytes, 49 * x.nbytes) / 10


def test_explain_counts_the_taps_within_the_image():
    inputs = [
        Tensor.from_array(np.ones(shape, np.float32)) for shape in [(1, 4, 4, 2), (1, 3, 3, 2)]
    ]
    kernel = Conv(inputs, [Tensor()], ConvParams(Window(padding=Padding.SAME_UPPER)))
    kernel.configure()
    assert [dict(kernel.explain((0, i, i, 0)))["taps"] for i in (0, 1)] == ["8", "18"]


@pytest.mark.parametrize("rank", [2, 3])
def test_col2im(rng, rank):
    sizes, block, attributes = rng.integers(6, 9, rank), rng.integers(1, 4, rank), window(rng, rank)
    if rank > 2:  # onnxruntime misplaces dilated blocks of more than two axes.
        attributes["dilations"] = [1] * rank
    padded = sizes + np.reshape(attributes["pads"], (2, -1)).sum(0)
    count = (padded - (block - 1) * attributes["dilations"] - 1) // attributes["strides"] + 1
    columns = random_array(rng, (2, 3 * block.prod(), count.prod()))
    assert_matches_onnxruntime(*onnx_operator("Col2Im", columns, sizes, block, **attributes))


@pytest.mark.parametrize("opset", [19, 22])
def test_deform_conv(rng, opset):
    shapes = [(2, 6, 6, 7), (4, 3, 2, 3), (2, 36, 3, 4), (4,), (2, 18, 3, 4)]
    attributes = {"group": 2, "offset_group": 3, "strides": [2, 1], "dilations": [1, 2]}
    inputs = [2 * random_array(rng, shape) for shape in shapes]
    model = onnx_operator("DeformConv", *inputs, opset=opset, pads=[1, 0, 0, 1], **attributes)
    assert_matches_onnxruntime(*model)


@pytest.mark.parametrize(
    ("activation", "values"),
    [
        ("Relu", []),
        ("Tanh", []),
        ("Sigmoid", []),
        ("LeakyRelu", [0.2]),
        ("Clip", [-1.0, 2.0]),
        ("HardSigmoid", [0.3, 0.4]),
    ],
)
def test_fused_conv(rng, activation, values):
    inputs = [random_array(rng, shape) for shape in [(2, 3, 5, 5), (4, 3, 3, 3), 4, (2, 4, 3, 3)]]
    attributes = {"activation": activation, **({"activation_params": values} if values else {})}
    assert_matches_onnxruntime(
        *onnx_operator("FusedConv", *inputs, opset=1, domain="com.microsoft", **attributes)
    )


def test_causal_conv_continues_from_its_state(rng):
    x, weights = random_array(rng, (2, 3, 9)), random_array(rng, (3, 1, 3))

    def run(operator, *inputs, **attributes):
        proto, feed = onnx_operator(operator, *inputs, opset=29, **attributes)
        return luci.Interpreter(luci.load(proto)).run(feed)

    first, state = run("CausalConvWithState", x[..., :2], weights, outputs=2, dilation=2)
    rest, _ = run("CausalConvWithState", x[..., 2:], weights, None, state, outputs=2, dilation=2)
    (whole,) = run("Conv", x, weights, group=3, dilations=[2], pads=[4, 0])
    assert_agrees(np.concatenate([first, rest], axis=2), whole)


IMAGE, FILTER = (1, 2, 4, 4), (2, 2, 3, 3)


@pytest.mark.parametrize(
    ("operator", "shapes", "attributes", "message"),
    [
        ("Conv", [(1, 2), (2, 2)], {}, "not rank 2"),
        ("Conv", [IMAGE, (2, 2, 3)], {}, "filter must have rank 4"),
        ("Conv", [IMAGE, FILTER], {"group": 0}, "0 groups"),
        ("Conv", [IMAGE, FILTER], {"group": 2}, "takes 2 x 2"),
        ("Conv", [IMAGE, (3, 1, 3, 3)], {"group": 2}, "3 output channels do not split"),
        ("Conv", [IMAGE, FILTER], {"kernel_shape": [2, 2]}, "is not the filter's"),
        ("Conv", [IMAGE, FILTER], {"strides": [1]}, "do not suit 2 spatial axes"),
        ("Conv", [IMAGE, FILTER], {"dilations": [0, 1]}, "must be positive"),
        ("Conv", [IMAGE, FILTER], {"pads": [0, -1, 0, 0]}, "must not be negative"),
        ("Conv", [IMAGE, FILTER], {"dilations": [3, 3]}, "window of 7 does not fit in 4"),
        ("Conv", [IMAGE, (2, 2, 0, 3)], {}, "kernel sizes"),
        ("ConvTranspose", [IMAGE, (3, 2, 3, 3)], {}, "the filter takes 3"),
        ("ConvTranspose", [IMAGE, FILTER], {"group": 3}, "do not split into 3 groups"),
        ("ConvTranspose", [IMAGE, FILTER], {"output_padding": [1]}, "does not suit 2 axes"),
        ("ConvTranspose", [IMAGE, FILTER], {"output_padding": [1, 0]}, "less than the stride"),
        ("ConvTranspose", [IMAGE, FILTER], {"output_shape": [6]}, "does not suit 2 axes"),
        ("ConvTranspose", [IMAGE, FILTER], {"pads": [4] * 4}, "would have size -2"),
        ("DeformConv", [IMAGE, FILTER, (1, 9, 2, 2)], {}, "offsets must have shape"),
        ("DeformConv", [IMAGE, FILTER, (1, 18, 2, 2), 2, 9], {}, "mask must have shape"),
        ("DeformConv", [IMAGE, FILTER, 1], {"offset_group": 3}, "3 offset groups"),
        ("CausalConvWithState", [(1, 2, 4), (2, 2, 3)], {"outputs": 2}, "weights must have shape"),
        ("CausalConvWithState", [(1, 2, 4), (2, 1, 3), 2, (1, 2, 3)], {"outputs": 2}, "past state"),
    ],
)
def test_bad_operands_are_refused(operator, shapes, attributes, message):
    inputs = [np.zeros(shape, np.float32) for shape in shapes]
    proto, feed = onnx_operator(operator, *inputs, opset=29, **attributes)
    with pytest.raises(CheckError, match=message):
        luci.Interpreter(luci.load(proto)).run(feed)


@pytest.mark.parametrize(
    ("kernel", "params", "operands", "message"),
    [
        (DepthwiseConv2D, ConvParams(), [], "must take 1 input channel, not 2"),
        (ConvTranspose, ConvTransposeParams(), [None, np.array([1, 4])], "must have rank 4"),
        (ConvTranspose, ConvTransposeParams(), [None, np.array([1, 3, 3, 5])], "the result is"),
    ],
)
def test_bad_channels_last_operands_are_refused(kernel, params, operands, message):
    ones = np.ones((1, 2, 2, 2), np.float32)
    with pytest.raises(CheckError, match=message):
        run_kernel(kernel, ones, ones, *operands, params=params)


def test_col2im_refuses_a_wrong_count_of_blocks():
    columns, image, block = np.ones((1, 4, 5), np.float32), np.array([3, 3]), np.array([2, 2])
    with pytest.raises(CheckError, match=r"must have shape \[1,4,4\]"):
        run_kernel(Col2Im, columns, image, block, params=Window())
