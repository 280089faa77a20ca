"""Right roundings of weights that language models have, which must not be taken for faults."""

import numpy as np
import pytest

import luci_interp as luci
from tests.support.pairs import graph


def pair(matrix, rest, **constants):
    """x times the matrix as floats, and in blocks of 4 bits. `rest` makes y of the product, p."""
    columns, rows = matrix.shape
    blocks = matrix.reshape(columns, -1, 16)
    scales = np.abs(blocks).max(axis=2) / 7
    codes = np.uint8(np.rint(blocks / scales[..., None]) + 8)
    signature = f"(float[14,{rows}] x) => (float[14,{columns}] y)"
    rounded = f"p = com.microsoft.MatMulNBits<K={rows}, N={columns}, block_size=16>(x, q, s)"
    packed = codes[..., ::2] | codes[..., 1::2] << 4
    return (
        graph(signature, f"p = MatMul(x, w) {rest}", w=matrix.T.copy(), **constants),
        graph(signature, f"{rounded} {rest}", q=packed, s=scales, **constants),
    )


@pytest.mark.parametrize("seed", [1, 2])
def test_a_soft_cap_milder_than_the_rounding_is_no_fault(seed):
    matrix = np.random.default_rng(seed).standard_normal((64, 32), np.float32) / 5
    models = pair(matrix, "a = Div(p, cap)  b = Tanh(a)  y = Mul(b, cap)", cap=np.float32(30))
    assert luci.verify(*models, seed=seed, quick=True).verdict == "pass"


def test_many_large_channels_under_alike_tokens_are_no_fault():
    random = np.random.default_rng(0)
    matrix = random.standard_normal((8192, 64), np.float32)
    matrix[::16] *= 300
    rows = random.standard_normal(64) + 0.01 * random.standard_normal((2, 14, 64))
    report = luci.verify(*pair(matrix, "y = Neg(p)"), [[x] for x in np.float32(rows)], quick=True)
    assert report.verdict == "pass"
