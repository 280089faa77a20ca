"""One layer of attention as litert-torch exports it: `prefill` and `decode` share a cache."""

import numpy as np
import pytest

import luci_interp as luci
from luci_interp.loaders.circle.builder import CircleBuilder, make
from tests.golden.decoding.support import assert_clean
from tests.support.circle_models import result
from tests.support.pairs import graph, weights

TOKENS, SIZE, ROOM = 32, 8, 20
TABLE, PLACES = 3 * weights("table", (TOKENS, SIZE)), 3 * weights("places", (ROOM, SIZE))


def whole_text():
    body = """n = Shape<start=1>(ids)  at = Slice(places, zero, n)  words = Gather(table, ids)
        x = Add(words, at)  t = Transpose<perm=[0,2,1]>(x)  scores = MatMul(x, t)
        size = Shape(scores)  all = Expand(hidden, size)  mask = Trilu(all, one)
        masked = Add(scores, mask)  shares = Softmax(masked)  seen = MatMul(shares, x)
        logits = MatMul(seen, head)"""
    constants = {"table": TABLE, "places": PLACES, "head": TABLE.T.copy(), "zero": [0], "one": 1}
    signature = f"(int32[1,length] ids) => (float[1,length,{TOKENS}] logits)"
    return graph(signature, body, hidden=np.float32(-3e4), **constants)


def with_signatures(shifted=None):
    """The `shifted` signature looks up each position one row late."""
    builder, signatures = CircleBuilder(), []

    def add(operator, operands, shape, options=None, kind=np.float32):
        made = builder.tensor(result(kind, shape))
        given = [
            x if isinstance(x, int) else builder.tensor(result(x.dtype, x.shape), x)
            for x in operands
        ]
        builder.operator(operator, given, [made], options)
        return made

    for at, (key, width) in enumerate((("prefill_6", 6), ("prefill_12", 12), ("decode", 1))):
        declared = {
            "tokens": result(np.int32, (1, width)),
            "input_pos": result(np.int32, (width,)),
            "kv_cache_0": result(np.float32, (1, ROOM, SIZE)),
            "mask": result(np.float32, (1, width, ROOM)),
        }
        inputs = {
            name: builder.tensor(each, name=f"{key}_{name}:0") for name, each in declared.items()
        }
        tokens, positions, cache, mask = inputs.values()
        rows, gather = (1, width, SIZE), ("GatherOptions", {})
        words = add("GATHER", [TABLE, tokens], rows, gather)
        table = np.roll(PLACES, -(key == shifted), axis=0)
        x = add(
            "ADD",
            [words, add("GATHER", [table, positions], rows[1:], gather)],
            rows,
            ("AddOptions", {}),
        )
        first = add("GATHER", [positions, np.int32([0])], (1,), gather, np.int32)
        joining = ("ConcatenationOptions", {})
        start = add("CONCATENATION", [np.int32([0]), first, np.int32([0])], (3,), joining, np.int32)
        cache = add("DYNAMIC_UPDATE_SLICE", [cache, x, start], (1, ROOM, SIZE))
        outputs = {"kv_cache_0": cache}
        if key == "decode":
            turned = ("BatchMatMulOptions", {"adjointRhs": True})
            scores = add("BATCH_MATMUL", [x, cache], (1, 1, ROOM), turned)
            masked = add("ADD", [scores, mask], (1, 1, ROOM), ("AddOptions", {}))
            shares = add("SOFTMAX", [masked], (1, 1, ROOM), ("SoftmaxOptions", {"beta": 1.0}))
            seen = add("BATCH_MATMUL", [shares, cache], rows, ("BatchMatMulOptions", {}))
            outputs["logits"] = add("BATCH_MATMUL", [seen, TABLE], (1, 1, TOKENS), turned)
        builder.finish_graph(list(inputs.values()), list(outputs.values()))
        ports = {
            side: [make("TensorMap", name=name, tensorIndex=t) for name, t in found.items()]
            for side, found in (("inputs", inputs), ("outputs", outputs))
        }
        signatures.append(make("SignatureDef", signatureKey=key, subgraphIndex=at, **ports))
    builder.model.signatureDefs = signatures
    return builder.to_bytes("tflite")


@pytest.mark.parametrize("backend", [None, "litert-xnnpack"])
def test_both_signatures_match_litert(backend):
    assert_clean(luci.verify(with_signatures(), backend=backend), 8)


def test_they_match_a_source_that_reads_the_whole_text():
    report = luci.verify(whole_text(), with_signatures())
    assert (report.verdict, report.latent, report.coverage.steps) == ("pass", [], 8)


@pytest.mark.parametrize(("key", "hint"), [("prefill_6", "--step 0"), ("prefill_12", "prefill_12")])
def test_a_fault_in_any_prefill_is_located_in_its_graph(key, hint, tmp_path):
    paths = tmp_path / "a.tflite", tmp_path / "b.tflite"
    for path, shifted in zip(paths, (None, key)):
        path.write_bytes(with_signatures(shifted))
    report = luci.verify(*paths)
    first = report.findings[0]
    assert (report.verdict, first.step, first.suspects[0].index) == ("fail", 0, 1)
    assert first.suspects[0].path == luci.load(paths[1], signature=key).graph.path
    assert hint in report.next_command


def test_a_source_without_signatures_shows_which_of_them_is_wrong():
    report = luci.verify(whole_text(), with_signatures("prefill_6"))
    assert report.verdict == "fail"
    assert "'prefill_6'" in report.findings[0].caveat


def test_a_named_signature_runs_alone():
    report = luci.verify(with_signatures(), with_signatures("prefill_6"), signature="decode")
    assert report.verdict == "pass"
