"""Rotary position embeddings: pairs of features turn by an angle that depends on the position."""

from dataclasses import dataclass

import numpy as np

from luci_interp.core import Arity, Array, Kernel, check
from luci_interp.core.data_type import FLOATS, INDICES
from luci_interp.core.domains import Index
from luci_interp.kernels.attention.heads import merge_heads, shape_by_head, split_heads
from luci_interp.kernels.common.operands import (
    broadcast_shapes,
    check_rank,
    check_same_type,
    check_shape,
    widen,
)


def rotate(x: Array, cos: Array, sin: Array, interleaved: bool = False) -> Array:
    """Turn neighbouring features, or else those half a row apart. The tables are as wide as x."""
    half = x.shape[-1] // 2
    first, second = np.s_[0::2, 1::2] if interleaved else np.s_[:half, half:]
    quarter_turn = np.empty_like(x)
    quarter_turn[..., first], quarter_turn[..., second] = -x[..., second], x[..., first]
    return np.asarray(x * cos + quarter_turn * sin)


def rotate_leading(heads: Array, cos: Array, sin: Array, interleaved: bool) -> Array:
    """Turn as many of each head's features as the tables, [batch, position, pair], have angles."""
    cosines, sines = (
        table.repeat(2, axis=-1) if interleaved else np.tile(table, 2)
        for table in (widen(cos)[:, None], widen(sin)[:, None])
    )
    rotated = cosines.shape[-1]
    y = rotate(heads[..., :rotated], cosines, sines, interleaved)
    return y if rotated == heads.shape[3] else np.concatenate([y, heads[..., rotated:]], axis=-1)


def angles_at(table: Array, positions: Array) -> Array:
    check(
        ((positions >= 0) & (positions < len(table))).all(),
        f"a position is outside the table of {len(table)} rows",
    )
    return np.asarray(table[positions])


@dataclass(frozen=True)
class RotaryEmbeddingParams:
    # An input of rank 4 carries its own head count.
    heads: int = 0
    interleaved: bool = False
    # How many leading features of each head turn; 0 stands for all.
    rotated_features: int = 0
    # onnxruntime's own form: one position stands for a run that starts there, and the tables'
    # width can give the head count.
    allows_shorthand: bool = False
    # For `MultimodalRotary`: how many pairs turn by the time, by the row and by the column.
    sections: tuple[int, ...] = ()
    # The three take turns, and do not follow one another.
    interleaved_sections: bool = False


class RotaryEmbedding(Kernel[RotaryEmbeddingParams]):
    """The tables have an entry for each pair, by position if positions are given, else by token."""

    takes = Arity(3, optional=1)
    types = FLOATS
    domains = {3: Index(table=1, axis=0)}

    def configure(self) -> None:
        x, cos, sin, positions = self.inputs
        self.check_type(x)
        check_same_type(x, cos, sin)
        check_rank(cos, 3 if positions.is_omitted else 2, "the cosine table")
        batch, _, length, size = shape_by_head(x, self._heads(), "the input")
        rotated = self.params.rotated_features or size
        check(
            0 < rotated <= size and rotated % 2 == 0,
            f"cannot rotate {rotated} of a head's {size} features in pairs",
        )
        rows = (batch, length) if positions.is_omitted else cos.shape[:1]
        check_shape(cos, (*rows, rotated // 2), "the cosine table")
        check_shape(sin, cos.shape, "the sine table")
        if not positions.is_omitted:
            self.check_type(positions, INDICES, "positions")
            self._check_positions(batch, length)
        self.output.resize(x.shape, like=x)

    def _check_positions(self, batch: int, length: int) -> None:
        if not self._has_first_position_only():
            check_shape(self.inputs[3], (batch, length), "the positions")

    def _heads(self) -> int:
        x, cos = self.inputs[:2]
        if x.rank != 3:
            return 0
        if self.params.allows_shorthand and not self.params.heads and cos.shape[-1]:
            return x.shape[2] // (2 * cos.shape[-1])
        return self.params.heads

    def _has_first_position_only(self) -> bool:
        return self.params.allows_shorthand and self.inputs[3].shape in ((), (1,))

    def execute(self) -> None:
        x, cos, sin, _ = self.inputs
        heads = split_heads(widen(x.data), self._heads())
        cosines, sines = (self._by_token(table.data, heads.shape[2]) for table in (cos, sin))
        y = rotate_leading(heads, cosines, sines, self.params.interleaved)
        self.output.write_rounded(merge_heads(y) if x.rank == 3 else y)

    def _by_token(self, table: Array, length: int) -> Array:
        positions = self.inputs[3]
        if positions.is_omitted:
            return table
        steps = np.arange(length)[None] if self._has_first_position_only() else 0
        return angles_at(table, positions.data + steps)


class MultimodalRotary(RotaryEmbedding):
    """A token has three positions, and each pair of features turns by one of them."""

    takes = Arity(4)

    def configure(self) -> None:
        check(not self.inputs[3].is_omitted, "it needs positions")
        super().configure()

    def _check_positions(self, batch: int, length: int) -> None:
        sections, pairs = self.params.sections, self.inputs[1].shape[1]
        check_shape(self.inputs[3], (3, batch, length), "the positions")
        check(
            len(sections) == 3 and min(sections) >= 0 and sum(sections) == pairs,
            f"{list(sections)} are not three sections of {pairs} pairs",
        )

    def _by_token(self, table: Array, length: int) -> Array:
        sections, pairs = np.array(self.params.sections), np.arange(table.shape[1])
        sources = np.repeat(range(3), sections)
        if self.params.interleaved_sections:
            sources = np.where(pairs // 3 < sections[pairs % 3], pairs % 3, 0)
        return np.asarray(np.choose(sources, angles_at(table, self.inputs[3].data)))


@dataclass(frozen=True)
class RoPEParams:
    interleaved: bool = False


class RoPE(Kernel[RoPEParams]):
    """Circle's form: x, then sines and cosines that broadcast to it, an entry for each feature."""

    takes = Arity(3)
    types = FLOATS

    def configure(self) -> None:
        x, sin, cos = self.inputs
        self.check_type(x)
        check_same_type(x, sin, cos)
        check_rank(x, 4)
        check(x.shape[3] % 2 == 0, f"cannot rotate {x.shape[3]} features in pairs")
        for table in (sin, cos):
            check(
                table.shape[-1:] == x.shape[3:]
                and broadcast_shapes(x.shape, table.shape) == x.shape,
                f"the table {table.type} does not suit the input {x.type}",
            )
        if self.context.arithmetic.name == "luci" and max(sin.size, cos.size) > x.shape[3]:
            self.context.warn("luci would use the tables' first row for every position")
        self.output.resize(x.shape, like=x)

    def execute(self) -> None:
        x, sin, cos = (widen(tensor.data) for tensor in self.inputs)
        self.output.write_rounded(rotate(x, cos, sin, self.params.interleaved))
