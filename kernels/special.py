"""Special functions of float32 and float64 arrays, for any kernel to use."""

from __future__ import annotations

import math

import numpy as np

from luci_interp.core import Array


def sigmoid(x: Array) -> Array:
    return np.asarray(1 / (1 + np.exp(-x)))


def softplus(x: Array) -> Array:
    return np.asarray(np.maximum(x, 0) + np.log1p(np.exp(-np.abs(x))))


def erf(x: Array) -> Array:
    import scipy.special

    return np.asarray(scipy.special.erf(x))


def gelu(x: Array) -> Array:
    return np.asarray(0.5 * x * (1 + erf(x * math.sqrt(0.5))))


def tanh_gelu(x: Array) -> Array:
    """Gelu's usual approximation. 1 + tanh(t) is written as 2 sigmoid(2t), which cannot cancel."""
    return np.asarray(x * sigmoid(math.sqrt(8 / math.pi) * x * (1 + 0.044715 * x * x)))


def softmax(x: Array, axis: int | tuple[int, ...] = -1) -> Array:
    powers = np.asarray(x - x.max(axis, keepdims=True, initial=-np.inf))
    np.exp(powers, out=powers)
    powers /= powers.sum(axis, keepdims=True)
    return powers
