"""The layer normalizations into which onnxruntime's optimizer fuses the steps before them."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from luci_interp.core import Arity, Array, DataType, Kernel, Tensor, Trait, check
from luci_interp.core.data_type import FLOATS, INDICES, QUANTIZED_8
from luci_interp.core.domains import Index
from luci_interp.kernels.common.operands import (
    check_rank,
    check_same_type,
    check_shape,
    read_scalar,
    resolve_indices,
    widen,
)
from luci_interp.kernels.normalization.layer_norm import (
    check_broadcasts_to,
    scale_and_shift,
    standardize,
    write_wanted,
)


@dataclass(frozen=True)
class FusedLayerNormalizationParams:
    epsilon: float = 1e-12
    # False divides by the root mean square, and subtracts nothing.
    centers: bool = True


class SkipLayerNormalization(Kernel[FusedLayerNormalizationParams]):
    """Normalize input + skip + bias over the last axis.

    Takes the input, skip, gamma, beta and bias. Also gives the mean, 1 / deviation and that sum.
    """

    takes = Arity(3, optional=2)
    gives = Arity(1, optional=3)
    types = FLOATS

    def configure(self) -> None:
        x, skip, *vectors = self.inputs
        self.check_type(x)
        check_same_type(*self.inputs)
        check(x.rank in (2, 3), f"the input must have rank 2 or 3, not {x.rank}")
        check_broadcasts_to(skip, x.shape, "the skip")
        for vector, role in zip(vectors, ("gamma", "beta", "the bias")):
            if not vector.is_omitted:
                check_shape(vector, x.shape[-1:], role)
        whole, statistic = (x.shape, x.element_type), ((*x.shape[:-1], 1), DataType.FLOAT32)
        for output, promise in zip(self.outputs, (whole, statistic, statistic, whole)):
            if not output.is_omitted:
                output.resize(*promise)

    def execute(self) -> None:
        x, skip, gamma, beta, bias = self.inputs
        total = widen(x.data) + widen(skip.data)
        if not bias.is_omitted:
            total += widen(bias.data)
        values, mean, inverse = standardize(total, (-1,), self.params.epsilon, self.params.centers)
        y = scale_and_shift(values, gamma, beta)
        write_wanted(self.outputs, y, np.broadcast_to(mean, inverse.shape), inverse, total)


_WORDS, _POSITIONS, _SEGMENTS, _GAMMA, _BETA = range(2, 7)


class EmbedLayerNormalization(Kernel[FusedLayerNormalizationParams]):
    """Normalize the sum of each token's word, position and segment embeddings.

    Takes word and segment ids, the three tables, gamma, beta, a mask and position ids.
    Also gives the count of ones in each row of the mask, and that sum.
    """

    takes = Arity(7, optional=2)
    gives = Arity(1, optional=2)
    types = FLOATS
    typed_input = _WORDS
    # The input whose type the result has.
    float_input: ClassVar[int] = _WORDS
    domains = {0: Index(table=2), 1: Index(table=4)}

    def configure(self) -> None:
        self._check_ids()
        ids, segment_ids, words, positions, segments, gamma, beta = self.inputs[:7]
        self.check_type(words, role="embeddings")
        check_same_type(words, positions, segments, gamma, beta)
        check(
            segment_ids.is_omitted == segments.is_omitted,
            "segment ids and segment embeddings must come together",
        )
        check_rank(gamma, 1, "gamma")
        check_shape(beta, gamma.shape, "beta")
        for table in (words, positions, segments):
            if not table.is_omitted:
                check_shape(table, table.shape[:1] + gamma.shape, "an embedding table")
        whole = (ids.shape + gamma.shape, self.inputs[self.float_input].element_type)
        for output, promise in zip(self.outputs, (whole, (ids.shape[:1], DataType.INT32), whole)):
            if not output.is_omitted:
                output.resize(*promise)

    def _check_ids(self) -> None:
        ids, segment_ids, mask = self.inputs[0], self.inputs[1], self.inputs[7]
        check_rank(ids, 2, "the ids")
        for tensor, role in ((ids, "ids"), (segment_ids, "segment ids"), (mask, "a mask")):
            if not tensor.is_omitted:
                self.check_type(tensor, INDICES, role)
                check_shape(tensor, ids.shape, role)
        if not self.position_ids.is_omitted:
            self.check_type(self.position_ids, INDICES, "position ids")
            check_broadcasts_to(self.position_ids, ids.shape, "the position ids")

    @property
    def position_ids(self) -> Tensor:
        return self.inputs[8]

    def real(self, position: int, stored: Array) -> Array:
        """What some of the elements of this input stand for."""
        return widen(stored)

    def _look_up(self, position: int, ids: Array) -> Array:
        table = self.inputs[position].data
        return self.real(position, table[resolve_indices(ids, len(table))])

    def execute(self) -> None:
        ids, segment_ids, mask = self.inputs[0].data, self.inputs[1], self.inputs[7]
        given = self.position_ids
        position_ids = np.arange(ids.shape[1]) if given.is_omitted else given.data
        total = self._look_up(_WORDS, ids) + self._look_up(_POSITIONS, position_ids)
        if not segment_ids.is_omitted:
            total += self._look_up(_SEGMENTS, segment_ids.data)
        gamma, beta = (self.real(at, self.inputs[at].data) for at in (_GAMMA, _BETA))
        y = standardize(total, (-1,), self.params.epsilon, self.params.centers).values
        lengths = np.zeros(len(ids)) if mask.is_omitted else (mask.data == 1).sum(1)
        write_wanted(self.outputs, y * gamma + beta, lengths, total)


class QEmbedLayerNormalization(EmbedLayerNormalization):
    """The tables, gamma and beta are codes. Their scales, then zero points, follow the mask."""

    takes = Arity(18)
    gives = Arity(1, optional=1)
    types = QUANTIZED_8
    float_input = 8
    traits = Trait.CODED

    def configure(self) -> None:
        for position in range(_WORDS, _BETA + 1):
            if not self.inputs[position].is_omitted:
                scale, zero_point = self._quantization(position)
                self.check_type(scale, FLOATS, "a scale")
                check_same_type(self.inputs[position], zero_point)
        super().configure()

    @property
    def position_ids(self) -> Tensor:
        return Tensor.omitted()

    def _quantization(self, position: int) -> tuple[Tensor, Tensor]:
        return self.inputs[position + 6], self.inputs[position + 11]

    def real(self, position: int, stored: Array) -> Array:
        scale, zero_point = self._quantization(position)
        steps = widen(stored.astype(scale.dtype)) - read_scalar(zero_point, "a zero point")
        return np.asarray(steps * read_scalar(scale, "a scale"))
