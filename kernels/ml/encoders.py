"""The operators of ai.onnx.ml that translate labels, and turn maps into tensors and back."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from luci_interp.core import Arity, Array, DataType, Kernel, Tensor, check
from luci_interp.core.errors import fail
from luci_interp.kernels.common.key_search import find_keys, take_or
from luci_interp.kernels.common.operands import check_rank, check_same_type, check_shape
from luci_interp.kernels.ml.features import FEATURE_TYPES, rows_and_features


class LabelEncoder(Kernel[None]):
    """Look each element up. The other operands are the keys, their values and a default."""

    takes = Arity(4)
    types = FEATURE_TYPES | {DataType.INT16, DataType.STRING}

    def table(self) -> tuple[Tensor, ...]:
        return self.inputs[1:]

    def configure(self) -> None:
        x, (keys, values, default) = self.inputs[0], self.table()
        self.check_type(x)
        check_same_type(x, keys)
        check_same_type(values, default)
        check_rank(keys, 1, "the keys")
        check_shape(values, keys.shape, "the values")
        check(default.size == 1, f"the default must be one value, not {default.type}")
        self.output.resize(x.shape, like=values)

    def execute(self) -> None:
        keys, values, default = (tensor.data for tensor in self.table())
        positions = find_keys(keys, self.inputs[0].data)
        self.output.write(take_or(values, positions, default.reshape(())))


class CategoryMapper(LabelEncoder):
    """Strings to integers or back. The other operands are both lists, then both defaults."""

    takes = Arity(5)
    types = frozenset({DataType.INT64, DataType.STRING})

    def table(self) -> tuple[Tensor, ...]:
        x, texts, numbers, default_text, default_number = self.inputs
        if x.element_type is DataType.STRING:
            return texts, numbers, default_number
        return numbers, texts, default_text


@dataclass(frozen=True)
class OneHotEncoderParams:
    # Whether an unknown category gives zeros, and not an error.
    allows_unknown: bool = True


class OneHotEncoder(Kernel[OneHotEncoderParams]):
    """A new last axis that is 1 at the element's place among the categories."""

    takes = Arity(2)
    types = FEATURE_TYPES | {DataType.STRING}

    def configure(self) -> None:
        x, categories = self.inputs
        self.check_type(x)
        check(
            x.dtype.hasobject == categories.dtype.hasobject,
            f"categories of type {categories.element_type} do not suit {x.element_type}",
        )
        self.output.resize((*x.shape, categories.size), DataType.FLOAT32)

    def execute(self) -> None:
        x, categories = (tensor.data for tensor in self.inputs)
        positions = find_keys(categories, x.astype(categories.dtype))
        if not self.params.allows_unknown:
            check((positions >= 0).all(), f"{x[positions < 0][:1].tolist()} is not a category")
        self.output.write_rounded(positions[..., None] == np.arange(categories.size))


def _read_map(tensor: Tensor) -> dict[Any, Any]:
    value = tensor.value
    if not isinstance(value, dict):
        fail(f"expected a map, not {tensor.describe()}")
    return value


def _as_vector(values: list[Any], dtype: np.dtype[Any]) -> Array:
    try:
        return np.array(values, dtype).reshape(len(values))
    except (ValueError, TypeError, OverflowError) as error:
        fail(f"the map's values cannot be read as {dtype}: {error}")


@dataclass(frozen=True)
class DictVectorizerParams:
    element_type: DataType = DataType.FLOAT32


class DictVectorizer(Kernel[DictVectorizerParams]):
    """One row with the map's value for each word of the vocabulary, or zero."""

    takes = Arity(2)

    def configure(self) -> None:
        self.output.resize((1, self.inputs[1].size), self.params.element_type)

    def execute(self) -> None:
        given, dtype = _read_map(self.inputs[0]), self.output.dtype
        absent = "" if dtype.hasobject else 0
        row = [given.get(word, absent) for word in self.inputs[1].data.tolist()]
        self.output.write(_as_vector(row, dtype)[None])


@dataclass(frozen=True)
class CastMapParams:
    element_type: DataType = DataType.FLOAT32
    # If given, keys are positions in a row of this length.
    sparse_length: int | None = None


class CastMap(Kernel[CastMapParams]):
    """One row of a map's values, in the order of their integer keys."""

    def configure(self) -> None:
        self.output.resize((1, self.params.sparse_length), self.params.element_type)

    def execute(self) -> None:
        given, length = _read_map(self.inputs[0]), self.params.sparse_length
        check(all(isinstance(key, int | np.integer) for key in given), "keys must be integers")
        keys = np.array(sorted(given), np.int64)
        values = [given[key] for key in keys.tolist()]
        absent = None
        if self.output.dtype.hasobject:
            # As C prints floats.
            values = [v if isinstance(v, str) else f"{np.float32(v):f}" for v in values]
            absent = np.array("0.f", object)
        row = _as_vector(values, self.output.dtype)
        if length is not None:
            check(((keys >= 0) & (keys < length)).all(), f"a key is outside 0 to {length - 1}")
            row = take_or(row, find_keys(keys, np.arange(length)), absent)
        self.output.write(row[None])


class ZipMap(Kernel[None]):
    """A sequence with a map for each row, from the labels to the row's values."""

    takes = Arity(2)
    types = frozenset({DataType.FLOAT32, DataType.FLOAT64})

    def configure(self) -> None:
        x, labels = self.inputs
        self.check_type(x)
        check_shape(labels, rows_and_features(x)[1:], "the labels")

    def execute(self) -> None:
        rows, labels = np.atleast_2d(self.inputs[0].data).tolist(), self.inputs[1].data.tolist()
        self.output.assign([dict(zip(labels, row)) for row in rows])
