"""The functions that recurrent cells apply to their gates."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import StrEnum

import numpy as np

from luci_interp.core import Array
from luci_interp.kernels.common.special import sigmoid


class GateFunction(StrEnum):
    RELU = "relu"
    TANH = "tanh"
    SIGMOID = "sigmoid"
    AFFINE = "affine"
    LEAKY_RELU = "leakyrelu"
    THRESHOLDED_RELU = "thresholdedrelu"
    SCALED_TANH = "scaledtanh"
    HARD_SIGMOID = "hardsigmoid"
    ELU = "elu"
    SOFTSIGN = "softsign"
    SOFTPLUS = "softplus"


def clipped(x: Array, limit: float) -> Array:
    """A limit of 0 is none."""
    return np.clip(x, -limit, limit) if limit > 0 else x


_FORMULAS: dict[GateFunction, Callable[[Array, float, float], Array]] = {
    GateFunction.RELU: lambda x, alpha, beta: np.maximum(x, 0),
    GateFunction.TANH: lambda x, alpha, beta: np.tanh(x),
    GateFunction.SIGMOID: lambda x, alpha, beta: sigmoid(x),
    GateFunction.AFFINE: lambda x, alpha, beta: alpha * x + beta,
    GateFunction.LEAKY_RELU: lambda x, alpha, beta: np.where(x < 0, alpha * x, x),
    GateFunction.THRESHOLDED_RELU: lambda x, alpha, beta: np.where(x < alpha, 0, x),
    GateFunction.SCALED_TANH: lambda x, alpha, beta: alpha * np.tanh(beta * x),
    GateFunction.HARD_SIGMOID: lambda x, alpha, beta: np.clip(alpha * x + beta, 0, 1),
    GateFunction.ELU: lambda x, alpha, beta: np.where(x < 0, alpha * np.expm1(x), x),
    GateFunction.SOFTSIGN: lambda x, alpha, beta: x / (1 + np.abs(x)),
    GateFunction.SOFTPLUS: lambda x, alpha, beta: np.logaddexp(x, 0),
}


@dataclass(frozen=True)
class GateActivation:
    function: GateFunction
    alpha: float = 0.0
    beta: float = 0.0

    def __call__(self, x: Array, clip: float = 0.0) -> Array:
        return _FORMULAS[self.function](clipped(x, clip), self.alpha, self.beta)
