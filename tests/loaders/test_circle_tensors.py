import io
import struct

import flatbuffers
import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as tflite

import luci_interp as luci
from luci_interp import AffineQuantization, DataType, ModelError, TensorType, UnsupportedError
from luci_interp.core.context import Limits
from luci_interp.core.errors import LimitError
from luci_interp.loaders.circle.builder import CircleBuilder, make
from luci_interp.loaders.extract import extract
from tests.loaders.models import WEIGHTS, adding, holding
from tests.support.kernels import assert_agrees
from tests.support.oracles import in_litert


def constant_of(builder, format="circle"):
    return luci.load(builder.to_bytes(format)).outputs[0].constant


def raw(content):
    return np.frombuffer(content, np.uint8)


def test_strings_follow_the_layout_of_the_format():
    stored = struct.pack("<5i", 3, 20, 22, 22, 23) + "é".encode() + b"\xff"
    texts = np.array(["é", "", "\udcff"], object)
    assert_agrees(constant_of(holding(raw(stored), type=5, shape=[3])), texts)
    assert holding(texts).model.buffers[1].data.tobytes() == stored


@pytest.mark.parametrize(
    ("words", "message"),
    [((2, 12, 12), "holds 2 strings"), ((1, 12, 99), "outside its buffer"), ((1,), "cannot hold")],
)
def test_damaged_strings(words, message):
    with pytest.raises(ModelError, match=message):
        constant_of(holding(np.array(words, np.int32), type=5, shape=[1]))


def dense(size):
    return make("DimensionMetadata", denseSize=size)


def compressed(segments, indices):
    return make(
        "DimensionMetadata",
        format=1,
        arraySegmentsType=1,
        arraySegments=make("Int32Vector", values=segments),
        arrayIndicesType=3,
        arrayIndices=make("Uint8Vector", values=indices),
    )


def densifying(count, order, blocks, levels):
    builder = CircleBuilder()
    kind = TensorType(DataType.FLOAT32, (4, 6))
    sparse = builder.tensor(kind, np.arange(1, count + 1, dtype=np.float32))
    builder.graph.tensors[sparse].sparsity = make(
        "SparsityParameters", traversalOrder=order, blockMap=blocks, dimMetadata=levels
    )
    result = builder.tensor(kind)
    builder.operator("DENSIFY", [sparse], [result])
    builder.finish_graph([], [result])
    return builder.to_bytes("tflite")


@pytest.mark.parametrize(
    "layout",
    [
        (3, [0, 1], [], [dense(4), compressed([0, 2, 2, 2, 3], [1, 5, 0])]),
        (3, [1, 0], [], [compressed([0, 2], [1, 4]), compressed([0, 1, 3], [2, 0, 3])]),
        (6, [0, 1, 2], [1], [dense(4), compressed([0, 1, 1, 1, 2], [1, 0]), dense(3)]),
        (12, [0, 1, 2, 3], [0, 1], [dense(2), compressed([0, 1, 2], [1, 0]), dense(2), dense(3)]),
    ],
)
def test_sparse_constants_arrive_dense(layout):
    model = luci.load(densifying(*layout))
    assert_agrees([model.graph.tensors[0].constant], in_litert(model).run([]))


@pytest.mark.parametrize(
    ("layout", "message"),
    [
        ((1, [0, 0], [], [dense(4), dense(6)]), "do not suit"),
        ((1, [0, 1], [], [dense(4), dense(6)]), "too few"),
        ((24, [0, 1], [], [dense(4), dense(5)]), "size 5, not 6"),
        ((24, [0, 1, 2], [1], [dense(4), dense(1), dense(4)]), "do not divide"),
        ((1, [0, 1], [], [dense(4), compressed([0, 1, 1, 1, 1], [6])]), "outside 0 to 5"),
        ((2, [0, 1], [], [dense(4), compressed([0, 2, 2, 2, 2], [1, 1])]), "twice"),
        ((1, [0, 1], [], [dense(4), compressed([0, 1, 0, 1, 1], [1])]), "segments"),
    ],
)
def test_damaged_sparsity(layout, message):
    with pytest.raises(ModelError, match=message):
        luci.load(densifying(*layout))


NIBBLES = bytes(low | (15 - low) << 4 for low in range(16))
NIBBLE_CODES = np.r_[0:16, 15:-1:-1]
BYTE_CODES = np.arange(-128, 128, 8)


@pytest.mark.parametrize(
    ("code", "block", "expected"),
    [
        (-2, struct.pack("<e", 0.5) + NIBBLES, 0.5 * (NIBBLE_CODES - 8)),
        (-3, struct.pack("<2e", 0.5, -3) + NIBBLES, 0.5 * NIBBLE_CODES - 3),
        (-4, struct.pack("<e32b", 0.25, *BYTE_CODES), 0.25 * BYTE_CODES),
        (-5, struct.pack("<2e32b", 0.25, 7, *BYTE_CODES), 0.25 * BYTE_CODES),
    ],
)
def test_ggml_blocks(code, block, expected):
    blocks = raw(bytes(len(block)) + block)
    values = constant_of(holding(blocks, type=code, shape=[2, 32]))
    assert_agrees(values, np.array([np.zeros(32), expected], np.float32), rtol=0, floor=0)
    for shape, message in (([4, 16], "rows of 16"), ([3, 32], "blocks take")):
        with pytest.raises(ModelError, match=message):
            constant_of(holding(blocks, type=code, shape=shape))


@pytest.mark.parametrize(
    ("code", "stored", "element_type", "expected"),
    [
        (19, b"\x1b", DataType.INT2, [-1, -2, 1, 0]),
        (20, b"\xf1\x02", DataType.UINT4, [1, 15, 2]),
        (21, b"\x38\xc0", DataType.FLOAT8E4M3FN, [1, -2]),
        (22, b"\x3c\xc0", DataType.FLOAT8E5M2, [1, -2]),
    ],
)
def test_types_that_only_tflite_has(code, stored, element_type, expected):
    values = constant_of(holding(raw(stored), type=code, shape=[len(expected)]), "tflite")
    assert_agrees(values, np.array(expected).astype(element_type.numpy))


@pytest.mark.parametrize(("format", "code"), [("circle", -1), ("tflite", 20)])
def test_uint4_is_written_with_the_code_of_the_format(format, code):
    content = holding(np.ones(3, DataType.UINT4.numpy)).to_bytes(format)
    assert tflite.Model.GetRootAs(content).Subgraphs(0).Tensors(0).Type() == code


def test_float16_weights_feed_a_float32_operator():
    model = luci.load(adding(WEIGHTS.astype(np.float16)).to_bytes())
    assert_agrees(luci.Interpreter(model).run([WEIGHTS]), [WEIGHTS * 2])


def test_resources_have_no_element_type():
    builder = adding(WEIGHTS)
    builder.model.subgraphs[0].tensors[0].type = 13
    (info,) = luci.load(builder.to_bytes()).inputs
    assert (info.type, info.container) == (None, "resource")


def test_weights_after_the_flatbuffer_are_mapped(tmp_path):
    path = tmp_path / "large.tflite"
    with path.open("wb") as file:
        adding(WEIGHTS).write(file, "tflite")
    offset = tflite.Model.GetRootAs(path.read_bytes()).Buffers(1).Offset()
    assert offset % 16 == 0
    assert path.read_bytes()[offset:] == WEIGHTS.tobytes()
    model = luci.load(path)
    assert not model.graph.tensors[1].constant.flags.owndata
    for runtime in (
        luci.Interpreter(model),
        in_litert(model),
        in_litert(luci.load(extract(model, [0]).content)),
    ):
        assert_agrees(runtime.run([WEIGHTS]), [WEIGHTS * 2])


@pytest.mark.parametrize("streams", [False, True])
def test_no_cut_off_file_loads(streams):
    builder, stream = adding(WEIGHTS), io.BytesIO()
    builder.model.description = "abc"
    builder.write(stream)
    content = stream.getvalue() if streams else builder.to_bytes()
    for length in range(8, len(content)):
        with pytest.raises(ModelError, match=r"cut.off"):
            luci.load(content[:length])


def test_expanded_constants_are_shared_and_bounded():
    builder = CircleBuilder()
    kind = TensorType(DataType.INT4, (100,))
    tensors = [builder.tensor(kind, np.ones(100, DataType.INT4.numpy)) for _ in range(3)]
    builder.finish_graph([], tensors)
    limits = Limits(tensor_bytes=250)
    with pytest.raises(LimitError, match="300 bytes"):
        luci.load(builder.to_bytes(), limits=limits)
    for tensor in builder.model.subgraphs[0].tensors:
        tensor.buffer = 1
    first, _, last = luci.load(builder.to_bytes(), limits=limits).outputs
    assert first.constant is last.constant


def tflite_edited(edit):
    """Through TFLite's own bindings, which have the fields that circle's lack."""
    model = tflite.ModelT.InitFromPackedBuf(adding(WEIGHTS, "FULLY_CONNECTED").to_bytes("tflite"))
    edit(model.subgraphs[0].tensors[1], model.subgraphs[0].operators[0])
    packer = flatbuffers.Builder()
    packer.Finish(model.Pack(packer), b"TFL3")
    return bytes(packer.Output())


def with_details(tag, details):
    def edit(tensor, operator):
        tensor.quantization = tflite.QuantizationParametersT(detailsType=tag, details=details)

    return edit


def with_quant_spec(tensor, operator):
    operator.builtinOptionsType = tflite.BuiltinOptions.FullyConnectedOptions
    operator.builtinOptions = tflite.FullyConnectedOptionsT(quantSpec=[1])


@pytest.mark.parametrize(
    ("edit", "reason"),
    [
        (with_details(3, tflite.MultiAxisQuantizationT()), "multi-axis quantization"),
        (with_quant_spec, "quant_spec"),
    ],
)
def test_tflite_fields_that_the_bindings_misread(edit, reason):
    model = luci.load(tflite_edited(edit))
    assert reason in model.unsupported[0].unsupported
    with pytest.raises(UnsupportedError, match="cannot copy"):
        extract(model, [0])


@pytest.mark.parametrize(
    ("fields", "reason"),
    [
        ({"type": -6}, "MXFP4 is not supported: the format gives no layout"),
        ({"type": 99}, "type 99"),
        ({"compressionType": 1}, "HUFFMAN"),
        ({"quantization": make("QuantizationParameters", detailsType=2)}, "MX quantization"),
    ],
)
def test_circle_tensors_that_are_refused_by_name(fields, reason):
    builder = adding(WEIGHTS)
    vars(builder.model.subgraphs[0].tensors[1]).update(fields)
    assert reason in luci.load(builder.to_bytes()).unsupported[0].unsupported


def test_a_variable_must_be_able_to_hold_its_zero_point():
    kind = TensorType(DataType.UINT8, (2,), AffineQuantization(1, -128))
    with pytest.raises(ModelError, match="cannot start at its zero point"):
        constant_of(holding(None, kind, isVariable=True))


def quantized(scale, zero_point, axis=0, shape=(2, 3), is_input=False, format="tflite", dtype="i1"):
    record = make(
        "QuantizationParameters", scale=scale, zeroPoint=zero_point, quantizedDimension=axis
    )
    data = np.zeros(shape, dtype)
    kind = TensorType(DataType.from_numpy(dtype), shape)
    builder = holding(None if is_input else data, kind, quantization=record)
    builder.model.subgraphs[0].inputs = [0] if is_input else []
    return luci.load(builder.to_bytes(format))


@pytest.mark.parametrize(
    ("record", "options", "expected", "warning"),
    [
        (([1, 2, 3], [0], 1), {}, AffineQuantization([1, 2, 3], 0, 1), None),
        (([2], [5], 9), {}, AffineQuantization(2, 5), None),
        (([1, 2], [0, 0], 3), {"shape": (2,)}, AffineQuantization([1, 2], 0, 0), "take axis 0"),
        (([1, 0], [0, 0]), {}, AffineQuantization([1, 0], 0, 0), "scale of zero"),
        (([1], [128]), {}, AffineQuantization(1, 128), "outside the range of int8"),
        (([1], []), {"format": "circle"}, None, "no zero point"),
        (([0], [0]), {"dtype": "i4"}, None, None),
        (([np.nan], [0]), {"dtype": "f4"}, None, None),
    ],
)
def test_quantization(record, options, expected, warning):
    model = quantized(*record, **options)
    assert model.outputs[0].type.quantization == expected
    assert [warning in text for text in model.warnings] == ([True] if warning else [])


@pytest.mark.parametrize(
    ("record", "is_input", "message"),
    [
        (([0], [0]), True, "positive and finite, not 0"),
        (([1, -1], [0, 0]), False, "not -1"),
        (([np.nan], [0]), False, "not nan"),
        (([np.inf], [0]), False, "not inf"),
        (([1], [2**31]), False, "zero point 2147483648"),
        (([1], []), False, "1 scales but 0 zero points"),
        (([1, 1], [0, 0, 0]), False, "2 scales but 3 zero points"),
        (([1, 1], [0, 0], 1), False, "2 scales for the 3 channels"),
        (([1, 1, 1], [0], -1), False, "along axis -1"),
    ],
)
def test_damaged_quantization(record, is_input, message):
    with pytest.raises(ModelError, match=f"tensor 'w' is damaged: .*{message}"):
        quantized(*record, is_input=is_input)
