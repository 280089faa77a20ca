import ml_dtypes
import numpy as np
import pytest

import luci_interp as luci
from tests.support.onnx_text import parse
from tests.support.oracles import in_onnxruntime

X, WORDS = np.float32([1, -2.5, 448]), np.array(["a", "ö"], object)


@pytest.mark.parametrize(
    ("kind", "dtype"), [("bfloat16", ml_dtypes.bfloat16), ("float8e4m3fn", ml_dtypes.float8_e4m3fn)]
)
@pytest.mark.parametrize(
    ("port", "value"),
    [("float[3]", X), ("string[2]", WORDS), ("seq(float[3])", [X, X + 1])],
    ids=["numbers", "strings", "sequence"],
)
def test_a_type_that_numpy_lacks_beside_any_other_port(kind, dtype, port, value):
    code = {"bfloat16": 16, "float8e4m3fn": 17}[kind]
    text = f"""g (float[3] x, {kind}[3] n, {port} a) => ({kind}[3] y, float[3] m, {port} b) {{
        y = Cast<to={code}>(x)  m = Cast<to=1>(n)  b = Identity(a) }}"""
    y, m, b = in_onnxruntime(luci.load(parse(text))).run([X, X.astype(dtype), value])
    assert (y.dtype, y.tolist(), m.tolist()) == (dtype, X.tolist(), X.tolist())
    np.testing.assert_equal(b, value)


def test_verify_takes_a_bfloat16_output_beside_a_sequence():
    text = """g (float[3] x) => (bfloat16[3] y, seq(float[3]) s) {
        y = Cast<to=16>(x)  s = SequenceConstruct(x, x) }"""
    assert luci.verify(parse(text)).verdict == "pass"
