"""Operators on text, which tensors hold as Python strings."""

import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from enum import StrEnum

import numpy as np

from luci_interp.core import Arity, DataType, Kernel, check
from luci_interp.kernels.common.operands import broadcast_shapes
from luci_interp.kernels.text.re2_syntax import compile_re2

STRINGS = frozenset({DataType.STRING})


class StringConcat(Kernel[None]):
    """Join the strings of two tensors that broadcast."""

    takes = Arity(2)
    types = STRINGS

    def configure(self) -> None:
        x, y = self.inputs
        self.check_type(x)
        self.check_type(y)
        self.output.resize(broadcast_shapes(x.shape, y.shape), like=x)

    def execute(self) -> None:
        x, y = self.inputs
        self.output.write(np.asarray(x.data + y.data, object))


@dataclass(frozen=True)
class StringSplitParams:
    # Empty for runs of white space.
    delimiter: str = ""
    # Negative for no limit.
    max_splits: int = -1


class StringSplit(Kernel[StringSplitParams]):
    """The parts of each string along a new last axis, padded with empty ones, and their count."""

    gives = Arity(2)
    types = STRINGS

    def configure(self) -> None:
        x = self.inputs[0]
        self.check_type(x)
        self.outputs[0].resize((*x.shape, None), like=x)
        self.outputs[1].resize(x.shape, DataType.INT64)

    def execute(self) -> None:
        x = self.inputs[0]
        rows = [self._split(text) for text in x.data.flat]
        counts = np.array([len(row) for row in rows], np.int64)
        width = int(counts.max(initial=0))
        self.context.limits.check_bytes(x.size * width * x.dtype.itemsize, "the result")
        parts = np.full((x.size, width), "", object)
        parts[np.arange(width) < counts[:, None]] = [part for row in rows for part in row]
        self.outputs[0].write(parts.reshape((*x.shape, width)))
        self.outputs[1].write(counts.reshape(x.shape))

    def _split(self, text: str) -> list[str]:
        if not self.params.delimiter:
            return text.strip().split(None, self.params.max_splits)
        return text.split(self.params.delimiter, self.params.max_splits)


class CaseChange(StrEnum):
    NONE = "NONE"
    LOWER = "LOWER"
    UPPER = "UPPER"

    def apply(self, text: str) -> str:
        """Change each character alone and into one, as C's locales do: ß stays ß."""
        if self is CaseChange.NONE:
            return text
        change = str.lower if self is CaseChange.LOWER else str.upper
        return "".join(new if len(new := change(old)) == 1 else old for old in text)


@dataclass(frozen=True)
class StringNormalizerParams:
    case_change: CaseChange = CaseChange.NONE
    stopwords: tuple[str, ...] = ()
    is_case_sensitive: bool = False


class StringNormalizer(Kernel[StringNormalizerParams]):
    """Drop stop words, then change the case. If nothing is left, one empty string is."""

    types = STRINGS

    def configure(self) -> None:
        x = self.inputs[0]
        self.check_type(x)
        check(x.rank > 0 and x.shape[:-1] in ((), (1,)), f"the input is {x.type}, not [C] or [1,C]")
        self.output.resize((*x.shape[:-1], None), like=x)

    def execute(self) -> None:
        x, params = self.inputs[0], self.params
        fold = CaseChange.NONE if params.is_case_sensitive else CaseChange.LOWER
        dropped = set(map(fold.apply, params.stopwords))
        kept = [params.case_change.apply(w) for w in x.data.flat if fold.apply(w) not in dropped]
        self.output.write(np.array(kept or [""], object).reshape(*x.shape[:-1], -1))


@dataclass(frozen=True)
class RegexFullMatchParams:
    # In RE2's syntax.
    pattern: str


class RegexFullMatch(Kernel[RegexFullMatchParams]):
    """Whether the pattern matches the whole of each string."""

    types = STRINGS

    def configure(self) -> None:
        self.check_type(self.inputs[0])
        self._pattern = compile_re2(self.params.pattern)
        self.output.resize(self.inputs[0].shape, DataType.BOOL)

    def execute(self) -> None:
        matches = [self._pattern.fullmatch(text) is not None for text in self.inputs[0].data.flat]
        self.output.write(np.array(matches, bool).reshape(self.output.shape))


@dataclass(frozen=True)
class SkipGramParams:
    ngram_size: int
    max_skip_size: int = 0
    # Also the shorter ones.
    include_all_ngrams: bool = False


class SkipGram(Kernel[SkipGramParams]):
    """The n-grams of a sentence's words, each word at most `max_skip_size` past the next."""

    types = STRINGS

    def configure(self) -> None:
        x = self.inputs[0]
        self.check_type(x)
        check(x.size > 0, "there is no sentence")
        check(self.params.ngram_size > 0, f"n-gram size {self.params.ngram_size} is not positive")
        self.output.resize((None,), like=x)

    def execute(self) -> None:
        words = re.findall(r"\S+", self.inputs[0].data.flat[0], re.ASCII)
        grams = []
        if len(words) >= self.params.ngram_size:
            size = 0
            for start in range(len(words)):
                for positions in self._extend((start,), len(words)):
                    grams.append(" ".join(words[at] for at in positions))
                    size += sys.getsizeof(grams[-1])
                    self.context.limits.check_bytes(size, "the result")
        self.output.write(np.array(grams, object))

    def _extend(self, gram: tuple[int, ...], count: int) -> Iterator[tuple[int, ...]]:
        """The n-grams that begin with these words, longer ones first."""
        if len(gram) < self.params.ngram_size:
            for at in range(gram[-1] + 1, min(gram[-1] + 2 + self.params.max_skip_size, count)):
                yield from self._extend((*gram, at), count)
        if len(gram) == self.params.ngram_size or self.params.include_all_ngrams:
            yield gram
