"""Counting n-grams of tokens."""

from dataclasses import dataclass
from enum import StrEnum
from typing import Any

import numpy as np

from luci_interp.core import Arity, Array, DataType, Kernel, check
from luci_interp.core.data_type import INDICES
from luci_interp.kernels.common.operands import check_shape


class Weighting(StrEnum):
    TF = "TF"  # the count
    IDF = "IDF"  # the weight, if the count is not 0
    TFIDF = "TFIDF"  # their product


@dataclass(frozen=True)
class TfIdfVectorizerParams:
    mode: Weighting
    min_gram_length: int
    max_gram_length: int
    max_skip_count: int
    # Where the 1-grams, 2-grams and so on begin in the pool.
    ngram_starts: tuple[int, ...]


class TfIdfVectorizer(Kernel[TfIdfVectorizerParams]):
    """Count known n-grams in each row of tokens.

    The other operands are the pool of n-grams laid end to end, their columns and their weights.
    """

    takes = Arity(3, optional=1)
    types = INDICES | {DataType.STRING}

    def configure(self) -> None:
        x, pool, columns, weights = self.inputs
        shortest, longest = self.params.min_gram_length, self.params.max_gram_length
        self.check_type(x)
        check(x.rank in (1, 2), f"the input must have rank 1 or 2, not {x.rank}")
        check(x.dtype.hasobject == pool.dtype.hasobject, f"a pool of {pool.type} has no {x.type}")
        check(0 < shortest <= longest, f"no n-gram has a length from {shortest} to {longest}")
        check(self.params.max_skip_count >= 0, "the skip count is negative")
        grams = self._split_pool(pool.data.tolist())
        check_shape(columns, (len(grams),), "the n-grams' indexes")
        check(grams and columns.data.min() >= 0, "the n-grams' indexes are missing or negative")
        if not weights.is_omitted:
            check_shape(weights, (len(grams),), "the weights")
        self._numbers = {gram: number for number, gram in enumerate(grams)}
        self.output.resize((*x.shape[:-1], columns.data.max() + 1), DataType.FLOAT32)

    def _split_pool(self, pool: list[Any]) -> list[tuple[Any, ...]]:
        starts = self.params.ngram_starts
        grams = []
        for length, (start, end) in enumerate(zip(starts, (*starts[1:], len(pool))), 1):
            check(
                0 <= start <= end <= len(pool) and (end - start) % length == 0,
                f"items {start} to {end} of a pool of {len(pool)} are not {length}-grams",
            )
            grams += [tuple(pool[at : at + length]) for at in range(start, end, length)]
        return grams

    def execute(self) -> None:
        x, _, columns, weights = self.inputs
        rows = np.atleast_2d(x.data).tolist()
        y = np.zeros((len(rows), self.output.shape[-1]), self.output.dtype)
        is_weighted = self.params.mode != Weighting.TF and not weights.is_omitted
        for tokens, totals in zip(rows, y):
            found, counts = np.unique(self._find(tokens), return_counts=True)
            amounts = np.minimum(counts, 1) if self.params.mode == Weighting.IDF else counts
            np.add.at(
                totals, columns.data[found], amounts * (weights.data[found] if is_weighted else 1)
            )
        self.output.write(y.reshape(self.output.shape))

    def _find(self, tokens: list[Any]) -> Array:
        """The number in the pool of each n-gram that the tokens hold."""
        params = self.params
        longest = min(params.max_gram_length, len(params.ngram_starts))
        found = []
        for length in range(params.min_gram_length, longest + 1):
            skips = min(params.max_skip_count, len(tokens)) if length > 1 else 0
            for stride in range(1, skips + 2):
                grams = zip(*(tokens[at * stride :] for at in range(length)))
                found += [self._numbers[gram] for gram in grams if gram in self._numbers]
        return np.array(found, np.int64)
