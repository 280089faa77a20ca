"""What a kernel means for a comparison. Kernels go by class name, so subclasses share a role."""

from __future__ import annotations

from functools import cache
from typing import Any

from luci_interp.core import Kernel

Role = frozenset[str]

# Keep the elements and their flat order.
RESHAPES: Role = frozenset({"Identity", "Reshape", "Flatten", "Squeeze", "Unsqueeze"})
# Keep the elements.
MOVES: Role = RESHAPES | {"Transpose", "DepthToSpace", "SpaceToDepth"}
ELEMENTWISE: Role = frozenset({"Elementwise"})
JOINS: Role = frozenset({"Concat"})
# Keep the values, up to rounding.
CONVERTS: Role = frozenset({"Cast", "Quantize", "Dequantize"})
# Keep the values, and round none of them.
PASSES_CODES: Role = MOVES | {"DequantizeLinear", "Dequantize"}
# Hide large changes of their input.
SQUASHES: Role = frozenset({"Softmax", "LogSoftmax", "Sigmoid", "Tanh", "ArgMax", "ArgMin"})
RECTIFIES: Role = frozenset({"Relu", "Clip"})
SATURATES: Role = SQUASHES | RECTIFIES | {"HardSigmoid", "Erf"}
ACTIVATES: Role = (SATURATES - {"ArgMax", "ArgMin"}) | (
    {"LeakyRelu", "PRelu", "HardSwish", "Gelu", "Elu", "Selu", "Softplus", "Mish", "Swish"}
)
CALLS: Role = frozenset({"ControlFlow"})
# The least change of a float input can flip their result.
DECIDES: Role = frozenset(
    {"ArgMax", "ArgMin", "TopK", "Hardmax", "NonMaxSuppression", "Cast"}
    | {"Greater", "GreaterOrEqual", "Less", "LessOrEqual", "Floor", "Ceil", "Round", "Sign"}
)
# Runtimes compute these from polynomials, with an error that is absolute, not relative.
APPROXIMATED: Role = frozenset(
    {"Sigmoid", "Tanh", "Erf", "Gelu", "Softplus", "Mish", "Swish", "Elu", "Selu", "Celu"}
    | {"Sin", "Cos", "Log", "LogSoftmax", "LSTM", "GRU", "RNN"}
)
# Their rounding depends on the order of a long sum.
WEIGHS: Role = frozenset(
    {"Conv", "DepthwiseConv2D", "ConvTranspose", "MatMul", "Gemm", "FullyConnected"}
)
AVERAGES: Role = frozenset({"ReduceMean", "GlobalAveragePool"})
SUMS: Role = AVERAGES | {"Reduction"}
SELECTS: Role = frozenset({"ReduceMax", "ReduceMin"})
NORMALIZES: Role = frozenset({"Softmax", "LogSoftmax"})
# They weigh elements by angles, or by coordinates, that they work out themselves.
TRANSFORMS: Role = frozenset({"DFT", "STFT", "RFFT2D"})
RESAMPLES: Role = frozenset({"Resize", "GridSample", "RoiAlign"})
# Each result mixes a few terms, which may cancel.
BLENDS: Role = frozenset(
    {"BatchNormalization", "InstanceNormalization", "LayerNormalization", "GroupNormalization"}
    | {"AveragePool", "CumSum", "Attention", "Det", "NegativeLogLikelihoodLoss"}
)


@cache
def has_role(kernel: type[Kernel[Any]] | None, role: Role) -> bool:
    return kernel is not None and any(base.__name__ in role for base in kernel.__mro__)
