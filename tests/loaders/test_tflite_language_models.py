"""Scales by block, composites, external buffers and several signatures."""

import ml_dtypes
import numpy as np
import pytest
from ai_edge_litert.compiled_model import CompiledModel
from flatbuffers import flexbuffers

import luci_interp as luci
from luci_interp import CheckError, ModelError, UnsupportedError
from luci_interp.golden.runtimes.litert_faults import known_fault
from luci_interp.loaders.circle.builder import CircleBuilder
from luci_interp.loaders.circle.relabel import as_tflite
from luci_interp.loaders.detect import files_of
from luci_interp.loaders.extract import extract
from tests.support.circle_models import Operand, circle_operator, constant, result
from tests.support.kernels import assert_agrees, random_array
from tests.support.oracles import in_litert
from tests.support.shared_data import DATA, needs_shared_data
from tests.support.tflite_files import (
    filled,
    opened,
    optimized_litert,
    packed,
    run_in_optimized_litert,
    with_blocks,
    with_external_weights,
)

FLOAT = result(np.float32)
SCALES = np.ones((8, 2), np.float16)


def run(source, feed, **options):
    return luci.Interpreter(luci.load(source, **options)).run(feed)


def dense(rng, dtype=ml_dtypes.int4, **options):
    operands = [random_array(rng, (3, 64)), constant(random_array(rng, (8, 64), dtype))]
    operands.append(constant(random_array(rng, (8,))))
    return circle_operator("FULLY_CONNECTED", operands, [FLOAT], ("FullyConnectedOptions", options))


def lookup(rng, dtype=ml_dtypes.int4, output=FLOAT):
    table = constant(random_array(rng, (8, 64), dtype))
    return circle_operator("EMBEDDING_LOOKUP", [np.int32([5, 0, 7]), table], [output])


OPERATORS = {
    "dense": dense,
    "relu": lambda *given: dense(*given, fusedActivationFunction=1, asymmetricQuantizeInputs=True),
    "lookup": lookup,
}


def assert_runs_and_cuts_as_litert_runs(content, feed):
    expected = run_in_optimized_litert(content, feed)
    assert_agrees(run(content, feed), expected)
    piece = extract(luci.load(content), [0]).content
    assert_agrees(run_in_optimized_litert(piece, feed), expected, rtol=0, floor=0)


@pytest.mark.parametrize("operator", OPERATORS)
def test_blocks_by_size_match_litert(rng, operator):
    content, feed = OPERATORS[operator](rng)
    scales = np.float16(rng.uniform(0.1, 1, (8, 2)))
    assert_runs_and_cuts_as_litert_runs(with_blocks(content, 1, scales), feed)


@pytest.mark.parametrize("operator", OPERATORS)
@pytest.mark.parametrize("dtype", [ml_dtypes.int2, ml_dtypes.int4, np.int8])
@pytest.mark.parametrize("block", [(1, 32), (4, 16)], ids=str)
def test_blocks_by_shape_with_zero_points_match_litert(rng, operator, dtype, block):
    content, feed = OPERATORS[operator](rng, dtype)
    counts = (8 // block[0], 64 // block[1])
    scales, zeros = np.float32(rng.uniform(0.1, 1, counts)), np.int32(rng.integers(-2, 2, counts))
    content = with_blocks(content, 1, scales, zeros, blockShape=block, blockSize=0)
    assert_runs_and_cuts_as_litert_runs(content, feed)


def test_circle_numbers_blocks_in_its_own_way(rng):
    content, feed = dense(rng)
    content = with_blocks(content, 1, np.float16(rng.uniform(0.1, 1, (8, 2))))
    model = opened(content)
    model.subgraphs[0].tensors[1].quantization.detailsType = 3
    circle = packed(model).replace(b"TFL3", b"CIR0", 1)
    expected = run_in_optimized_litert(content, feed)
    assert_agrees(run(circle, feed), expected)
    assert_agrees(run_in_optimized_litert(as_tflite(memoryview(circle)), feed), expected)


@pytest.mark.parametrize(
    ("scales", "fields", "message"),
    [
        (SCALES, {"scales": 99}, "refers to tensor 99 of 5"),
        (SCALES, {"scales": 1}, "must be finite floats"),
        (SCALES * np.inf, {}, "must be finite floats"),
        (SCALES, {"blockSize": 0}, r"does not split into blocks of \[1,0\]"),
        (SCALES, {"blockShape": [32]}, "does not split into blocks"),
        (SCALES, {"blockSize": 16}, r"\[8,4\] blocks do not match its scales"),
        (SCALES, {"zero_point": np.int32([1])}, "do not match its zero points"),
    ],
)
def test_damaged_blocks_are_refused(rng, scales, fields, message):
    with pytest.raises(ModelError, match=f"tensor 'tensor_1' is damaged: .*{message}"):
        luci.load(with_blocks(dense(rng)[0], 1, scales, **fields))


def test_blocks_that_we_cannot_read_are_refused_by_name(rng):
    codes = random_array(rng, (8, 64), ml_dtypes.int4)
    expanding, _ = circle_operator("DEQUANTIZE", [constant(codes)], [FLOAT])
    fed, _ = circle_operator("EMBEDDING_LOOKUP", [np.int32([1]), Operand(codes)], [FLOAT])
    for content, reason in [
        (with_blocks(expanding, 0, SCALES), "blockwise quantization of operand 0"),
        (with_blocks(fed, 1, SCALES), "only for constant codes"),
        (with_blocks(dense(rng)[0], 1, SCALES, scales=0), "needs constant scales"),
        (with_blocks(dense(rng)[0], 1, SCALES, SCALES), "zero points that are not integers"),
    ]:
        assert reason in luci.load(content).unsupported[0].unsupported


def test_blocks_of_other_types_are_refused(rng):
    for (content, feed), message in [
        (dense(rng, np.int16), "weights in blocks of type int16"),
        (lookup(rng, np.uint8), "a table in blocks of type uint8"),
        (lookup(rng, np.int8, result(np.int8)), "must give floats"),
    ]:
        with pytest.raises(CheckError, match=message):
            run(with_blocks(content, 1, SCALES), feed)


@needs_shared_data
def test_a_llama_in_blocks_matches_litert_and_passes_against_its_float_form(rng):
    path, tokens = DATA / "faults/blockwise/int4.tflite", np.int32(rng.integers(0, 256, (1, 8)))
    assert_agrees(run(path, [tokens]), run_in_optimized_litert(path.read_bytes(), [tokens]))
    assert luci.verify(path.with_name("float.tflite"), path, quick=True).verdict == "pass"


def test_wrong_scales_in_blocks_are_not_taken_for_rounding(rng):
    x, weights = random_array(rng, (3, 64)), random_array(rng, (8, 2, 32))
    weights[:, 1] *= 2
    scales = np.float16(np.abs(weights).max(axis=2) / 7)
    codes = np.rint(weights / scales[..., None]).astype(ml_dtypes.int4)
    source, stored = (
        circle_operator("FULLY_CONNECTED", [x, constant(w.reshape(8, 64)), None], [FLOAT])[0]
        for w in (weights, codes)
    )
    assert luci.verify(source, with_blocks(stored, 1, scales)).verdict == "pass"
    assert luci.verify(source, with_blocks(stored, 1, scales[:, ::-1])).verdict == "fail"


def decoder(rng):
    """Two signatures that share a table and fill one cache, through a composite each."""
    builder, table = CircleBuilder(), random_array(rng, (10, 16))
    for position, length in enumerate((3, 1)):
        rows, whole = result(np.float32, (length, 16)), result(np.float32, (6, 16))
        tokens, start = (builder.tensor(result(np.int32, (size,))) for size in (length, 2))
        cache, x, y, updated = map(builder.tensor, (whole, rows, rows, whole))
        weights = builder.tensor(result(np.float32, table.shape), table)
        builder.operator("EMBEDDING_LOOKUP", [tokens, weights], [x])
        options = {"name": "odml.swish", "decompositionSubgraphIndex": 2 + position}
        options["compositeAttributes"] = list(flexbuffers.Dumps({}))
        builder.operator("STABLEHLO_COMPOSITE", [x], [y], ("StableHLOCompositeOptions", options))
        builder.operator("DYNAMIC_UPDATE_SLICE", [cache, y, start], [updated])
        builder.finish_graph([tokens, start, cache], [updated])
    for length in (3, 1):
        x, gate, y = (builder.tensor(result(np.float32, (length, 16))) for _ in range(3))
        builder.operator("LOGISTIC", [x], [gate])
        builder.operator("MUL", [x, gate], [y])
        builder.finish_graph([x], [y])
    model = opened(builder.to_bytes("tflite"))
    inputs = [
        filled("TensorMap", name=name, tensorIndex=index)
        for name, index in (("cache", 2), ("start", 1), ("tokens", 0))
    ]
    ports = {"inputs": inputs, "outputs": [filled("TensorMap", name="cache", tensorIndex=5)]}
    model.signatureDefs = [
        filled("SignatureDef", signatureKey=key, subgraphIndex=at, **ports)
        for at, key in enumerate(("prefill", "decode"))
    ]
    return model


def test_prefill_and_decode_with_composites_and_external_weights_match_litert(rng, tmp_path):
    model, path = decoder(rng), tmp_path / "decoder.tflite"
    litert = optimized_litert(packed(model))
    path.write_bytes(packed(with_external_weights(model, tmp_path)))
    cache = np.zeros((6, 16), np.float32)
    for key, start, tokens in [("prefill", 0, [4, 9, 1]), ("decode", 3, [7]), ("decode", 4, [2])]:
        feed = {"cache": cache, "start": np.int32([start, 0]), "tokens": np.int32(tokens)}
        cache = litert.get_signature_runner(key)(**feed)["cache"]
        assert_agrees(run(path, feed, signature=key), [cache])
        piece = extract(luci.load(path, signature=key), [0, 1]).content
        (rows,) = run_in_optimized_litert(piece, [feed["tokens"]])
        assert_agrees(rows, cache[start : start + len(tokens)])


def test_a_fault_inside_a_composite_is_found_there(rng):
    model = decoder(rng)
    source = packed(model)
    model.subgraphs[3].operators[1].inputs = [1, 1]
    report = luci.verify(*(luci.load(each, signature="decode") for each in (source, packed(model))))
    suspect = report.findings[0].suspects[0]
    assert (report.verdict, suspect.path, suspect.index) == ("fail", "subgraph 3", 1)


@pytest.fixture
def external(rng, tmp_path):
    content, feed = dense(rng, np.float32)
    model = opened(content)
    model.subgraphs[0].tensors[-1].shape = [3, 8]
    return with_external_weights(model, tmp_path), tmp_path / "model.tflite", feed


def test_external_buffers_match_the_litert_that_reads_them(external):
    model, path, (x,) = external
    path.write_bytes(packed(model))
    compiled = CompiledModel.from_file(str(path))
    inputs, outputs = compiled.create_input_buffers(0), compiled.create_output_buffers(0)
    inputs[0].write(x)
    compiled.run_by_index(0, inputs, outputs)
    expected = [outputs[0].read(24, np.float32).reshape(3, 8)]
    assert_agrees(run(path, [x]), expected)
    embedded = as_tflite(memoryview(path.read_bytes()), path)
    assert_agrees(run_in_optimized_litert(embedded, [x]), expected)
    assert files_of(luci.load(path)) == [path, path.with_name("weights.bin")]
    with pytest.raises(ModelError, match="load the model by its path"):
        luci.load(path.read_bytes())


@pytest.mark.parametrize(
    ("name", "fields", "message"),
    [
        ("absent.bin", {}, "external data 'absent.bin' cannot be read"),
        ("../weights.bin", {}, "lies outside the model's folder"),
        ("weights.bin", {"offset": 128}, "is cut off before 'tensor_1' ends"),
        ("weights.bin", {"length": 64}, "takes 2048 bytes, not 64"),
        ("weights.bin", {"id": 5}, "has no place"),
        ("weights.bin", {"group": 2}, "has no place"),
        ("weights.bin", {"packing": "tiled"}, "packed as 'tiled' is not supported"),
    ],
)
def test_external_buffers_that_cannot_be_read_are_refused(external, name, fields, message):
    model, path, feed = external
    model.externalBufferGroups[1].name = name
    vars(model.externalBuffers[0]).update(fields)
    path.write_bytes(packed(model))
    with pytest.raises(UnsupportedError if "packing" in fields else ModelError, match=message):
        run(path, feed)


@needs_shared_data
def test_a_llama_in_blocks_passes_against_litert():
    assert luci.verify(DATA / "faults/blockwise/int4.tflite").verdict == "pass"


def test_litert_is_a_reference_for_blocks_in_external_buffers(rng, tmp_path):
    content, _ = dense(rng)
    model = opened(with_blocks(content, 1, np.float16(rng.uniform(0.1, 1, (8, 2)))))
    path = tmp_path / "model.tflite"
    path.write_bytes(packed(with_external_weights(model, tmp_path)))
    assert luci.verify(path).verdict == "pass"


@pytest.mark.parametrize(
    ("blocks", "reason"),
    [((np.float32(SCALES),), "reads as float16"), ((SCALES, np.int32(SCALES)), "which it ignores")],
)
def test_litert_is_no_reference_for_tables_that_it_misreads(rng, blocks, reason):
    assert reason in known_fault(luci.load(with_blocks(lookup(rng)[0], 1, *blocks)))


@pytest.mark.parametrize("weights", ["blocks", "int8"])
def test_rows_from_a_quantized_table_meet_their_ties_as_in_litert(rng, weights):
    x = np.float32(rng.integers(-5, 8, (50, 64))) * np.float32(rng.uniform(0.1, 1, (50, 1)))
    codes = constant(random_array(rng, (8, 64), ml_dtypes.int4))
    if weights == "int8":
        codes = constant(np.int8(codes.array), luci.AffineQuantization(0.5, 0))
    options = ("FullyConnectedOptions", {"asymmetricQuantizeInputs": True})
    content, feed = circle_operator("FULLY_CONNECTED", [x, codes, None], [FLOAT], options)
    content = with_blocks(content, 1, SCALES) if weights == "blocks" else content
    assert_agrees(run(content, feed), in_litert(luci.load(content)).run(feed))
