import numpy as np
import onnx
import pytest
from onnxruntime.quantization import QuantFormat

from luci_interp.golden.output.names import distinctly_shortened
from tests.golden.lossy.support import INPUTS, classifier, outputs, quantized
from tests.support.pairs import CONVERTED, SOURCE


@pytest.fixture
def against(debug, tmp_path):
    def run(outlier, *commands, **options):
        onnx.save(source := classifier(outlier), "source.onnx")
        model = quantized(source, tmp_path / "q.onnx", **options)
        return debug(model, *commands, flags=["--against", "source.onnx"], x=INPUTS)

    return run


def test_diverge_stops_at_the_costly_layer_whose_weights_can_be_seen_and_mended(against, tmp_path):
    commands = "break diverge", "continue", "diff W", "set W golden", "continue", "save y y.npy"
    answers = against(200, *commands)
    assert "MatMul 'second'" in answers[2]
    assert "against 'w2' of source.onnx" in answers[3]
    assert "no counterpart" not in answers[3] + answers[4]
    mended = quantized(classifier(200), tmp_path / "mended.onnx", nodes_to_exclude=["second"])
    np.testing.assert_allclose(np.load("y.npy"), outputs(mended), atol=0.05)


def test_weights_that_are_codes_are_compared_by_their_real_values(against):
    answers = against(
        200, "break diverge", "continue", "diff W", quant_format=QuantFormat.QOperator
    )
    assert "against 'w2' of source.onnx" in answers[3]
    assert "0.5 steps" in answers[3]


def test_a_good_quantization_does_not_diverge(against):
    assert "no operator diverges" in against(1, "break diverge")[1]


def test_weights_in_another_layout_equal_the_sources(debug):
    answers = debug(CONVERTED, "break CONV_2D", "continue", "diff W", flags=["--against", SOURCE])
    assert "EQUAL" in answers[3]


def test_long_names_with_one_end_keep_the_words_that_tell_them_apart():
    names = [
        f"/encoder/layer.{layer}/attention/self/{part}/MatMul_output_0_{end}_Output"
        for layer in (0, 11)
        for part in ("query", "key")
        for end in ("QuantizeLinear", "DequantizeLinear")
    ]
    short = distinctly_shortened(names, 32)
    assert len(set(short.values())) == len(names)
    assert short[names[-1]] == "...layer.11...key...DequantizeLinear_Output"
