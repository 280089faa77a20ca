import onnx

from tests.golden.data.models import node, proto_of, quantized, tensor
from tests.support.cli import cli


def test_all_that_cannot_run_is_listed(tmp_path):
    nodes = [node("Strange", ["\x1b"], [y]) for y in "ab"] + [node("Sqrt", ["\x1b"], ["c"])]
    onnx.save(proto_of({"\x1b": tensor("?", ["n"])}, nodes), tmp_path / "m.onnx")
    outcome = cli("inspect", tmp_path / "m.onnx")
    text = " ".join(outcome.out.split())
    assert outcome.status == 0
    for part in (r"\x1b bool[n]", "Strange 2", "Cannot run 3", "0, 1", "Sqrt does not take bool 2"):
        assert part in text


def test_quantization_is_shown(tmp_path):
    (tmp_path / "m.tflite").write_bytes(quantized([4], 0.5, 10).origin)
    out = cli("inspect", tmp_path / "m.tflite").out
    assert "scale 0.5, zero point 10" in out
    assert "Every operator is supported." in out
