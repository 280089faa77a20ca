"""The operators of ai.onnx.ml that select and rescale numeric features."""

import math
from dataclasses import dataclass
from enum import StrEnum

import numpy as np

from luci_interp.core import Arity, DataType, Kernel, Tensor, check
from luci_interp.core.data_type import INDICES
from luci_interp.kernels.common.operands import check_same_type

FEATURE_TYPES = INDICES | {DataType.FLOAT32, DataType.FLOAT64}


def rows_and_features(x: Tensor) -> tuple[int, int]:
    """The shape of a batch. A vector is one row."""
    check(x.rank in (1, 2), f"the input must have rank 1 or 2, not {x.rank}")
    return math.prod(x.shape[:-1]), x.shape[-1]


def _check_per_feature(values: Tensor, x: Tensor, role: str) -> None:
    features = x.shape[-1] if x.rank else 1
    check(values.size in (1, features), f"{values.size} {role} do not suit {features} features")


class ArrayFeatureExtractor(Kernel[None]):
    """The given positions of the last axis. A vector gives one row."""

    takes = Arity(2)
    types = FEATURE_TYPES | {DataType.STRING}

    def configure(self) -> None:
        x, indices = self.inputs
        self.check_type(x)
        self.check_type(indices, INDICES, "indices")
        check(x.rank > 0, "the input has no axis to select from")
        self.output.resize((*(x.shape[:-1] or (1,)), indices.size), like=x)

    def execute(self) -> None:
        x, indices = self.inputs[0].data, self.inputs[1].data.ravel()
        outside = indices[(indices < 0) | (indices >= x.shape[-1])]
        check(not outside.size, f"index {outside[:1].tolist()} is outside {x.shape[-1]} features")
        self.output.write(x[..., indices].reshape(self.output.shape))


@dataclass(frozen=True)
class BinarizerParams:
    threshold: float = 0.0


class Binarizer(Kernel[BinarizerParams]):
    """1 above the threshold, else 0."""

    types = FEATURE_TYPES

    def configure(self) -> None:
        self.check_type(self.inputs[0])
        self.output.resize(self.inputs[0].shape, like=self.inputs[0])

    def execute(self) -> None:
        self.output.write_rounded(self.inputs[0].data > self.params.threshold)


@dataclass(frozen=True)
class FeatureVectorizerParams:
    widths: tuple[int, ...]


class FeatureVectorizer(Kernel[FeatureVectorizerParams]):
    """The inputs side by side, each cut or padded with zeros to its width."""

    takes = Arity(1, variadic=True)
    types = FEATURE_TYPES

    def configure(self) -> None:
        widths = self.params.widths
        self.check_type(self.inputs[0])
        check_same_type(*self.inputs)
        check(
            len(widths) == len(self.inputs) and min(widths) >= 0,
            f"widths {list(widths)} do not suit {len(self.inputs)} inputs",
        )
        rows = {rows_and_features(x)[0] for x in self.inputs}
        check(len(rows) == 1, f"the inputs differ in their number of rows: {sorted(rows)}")
        self.output.resize((rows.pop(), sum(widths)), DataType.FLOAT32)

    def execute(self) -> None:
        y, start = np.zeros(self.output.shape, self.output.dtype), 0
        for x, width in zip(self.inputs, self.params.widths):
            part = np.atleast_2d(x.data)[:, :width]
            y[:, start : start + part.shape[1]] = part
            start += width
        self.output.write(y)


@dataclass(frozen=True)
class ImputerParams:
    missing: float


class Imputer(Kernel[ImputerParams]):
    """Replace a value that stands for a missing one, by the second operand's for that feature."""

    takes = Arity(2)
    types = FEATURE_TYPES

    def configure(self) -> None:
        x, imputed = self.inputs
        self.check_type(x)
        check(
            x.element_type.is_float == imputed.element_type.is_float,
            f"{imputed.element_type} values cannot stand in for {x.element_type}",
        )
        _check_per_feature(imputed, x, "imputed values")
        self.output.resize(x.shape, like=x)

    def execute(self) -> None:
        x, imputed, missing = self.inputs[0].data, self.inputs[1].data, self.params.missing
        is_missing = np.isnan(x) if math.isnan(missing) else x == missing
        self.output.write(np.where(is_missing, imputed.astype(x.dtype), x).reshape(x.shape))


class RowNorm(StrEnum):
    MAX = "MAX"
    L1 = "L1"
    L2 = "L2"


@dataclass(frozen=True)
class NormalizerParams:
    norm: RowNorm = RowNorm.MAX


class Normalizer(Kernel[NormalizerParams]):
    """Divide each row by its norm, unless that is 0. MAX is the greatest value, with its sign."""

    types = FEATURE_TYPES

    def configure(self) -> None:
        self.check_type(self.inputs[0])
        rows_and_features(self.inputs[0])
        self.output.resize(self.inputs[0].shape, DataType.FLOAT32)

    def execute(self) -> None:
        x = self.inputs[0].data.astype(self.output.dtype)
        if self.params.norm == RowNorm.MAX:
            norm = x.max(axis=-1, keepdims=True, initial=-np.inf)
        else:
            norm = np.linalg.norm(x, 1 if self.params.norm == RowNorm.L1 else 2, -1, keepdims=True)
        self.output.write(np.where(norm == 0, x, x / norm))


class Scaler(Kernel[None]):
    """(x - offset) * scale, each of those being one value or one for each feature."""

    takes = Arity(3)
    types = FEATURE_TYPES

    def configure(self) -> None:
        x, offset, scale = self.inputs
        self.check_type(x)
        _check_per_feature(offset, x, "offsets")
        _check_per_feature(scale, x, "scales")
        self.output.resize(x.shape, DataType.FLOAT32)

    def execute(self) -> None:
        x, offset, scale = (tensor.data for tensor in self.inputs)
        self.output.write_rounded(((x - offset) * scale).reshape(x.shape))
