"""Special functions of float32 and float64 arrays, for any kernel to use."""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np

from luci_interp.core import Array

# erf(x) = tanh(x P(x**2)) within 1.5e-7 in float32, and much faster than SciPy. P is a minimax
# fit for |x| <= 4, beyond which erf rounds to 1; the highest power comes first.
_ERF = (
    -6.781855e-10,
    2.4088502e-08,
    -1.7022418e-07,
    -3.7675702e-06,
    8.183809e-05,
    -6.111135e-04,
    -1.9755299e-04,
    0.10277034,
    1.1283792,
)
# The same P in (1 + erf(x / sqrt(2))) / 2 = 1 / (1 + exp(x Q(x**2))), which cannot cancel.
_GELU = tuple(-math.sqrt(2) * c / 2 ** (len(_ERF) - 1 - at) for at, c in enumerate(_ERF))
_PIECE = 1 << 15


def sigmoid(x: Array) -> Array:
    return np.asarray(1 / (1 + np.exp(-x)))


def softplus(x: Array) -> Array:
    return np.asarray(np.maximum(x, 0) + np.log1p(np.exp(-np.abs(x))))


def erf(x: Array) -> Array:
    if x.dtype == np.float32:
        return _in_pieces(lambda piece: np.tanh(_odd_polynomial(piece, _ERF, 16)), x)
    import scipy.special

    return np.asarray(scipy.special.erf(x))


def gelu(x: Array) -> Array:
    if x.dtype == np.float32:
        return _in_pieces(lambda piece: piece / (1 + np.exp(_odd_polynomial(piece, _GELU, 32))), x)
    import scipy.special

    return np.asarray(x * scipy.special.ndtr(x))


def _odd_polynomial(x: Array, coefficients: tuple[float, ...], most: float) -> Array:
    """x * P(min(x**2, most))."""
    square = np.minimum(x * x, most)
    y = square * coefficients[0]
    for coefficient in coefficients[1:-1]:
        y += coefficient
        y *= square
    y += coefficients[-1]
    y *= x
    return np.asarray(y)


def _in_pieces(function: Callable[[Array], Array], x: Array) -> Array:
    """Apply a function of many passes to pieces that stay in the processor's cache."""
    flat, y = x.ravel(), np.empty(x.size, x.dtype)
    for start in range(0, x.size, _PIECE):
        y[start : start + _PIECE] = function(flat[start : start + _PIECE])
    return y.reshape(x.shape)


def tanh_gelu(x: Array) -> Array:
    """Gelu's usual approximation. 1 + tanh(t) is written as 2 sigmoid(2t), which cannot cancel."""
    return np.asarray(x * sigmoid(math.sqrt(8 / math.pi) * x * (1 + 0.044715 * x * x)))


def softmax(x: Array, axis: int | tuple[int, ...] = -1) -> Array:
    powers = np.asarray(x - x.max(axis, keepdims=True, initial=-np.inf))
    np.exp(powers, out=powers)
    powers /= powers.sum(axis, keepdims=True)
    return powers
