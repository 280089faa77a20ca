"""Operators that draw random numbers. No format fixes the draws, only their distribution."""

import zlib
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from luci_interp.core import Arity, DataType, Kernel, Shape, check
from luci_interp.core.data_type import BOOL, FLOATS, INDICES, NUMBERS
from luci_interp.core.domains import Within
from luci_interp.kernels.common.operands import check_rank, read_scalar, read_shape


@dataclass(frozen=True, kw_only=True)
class RandomParams:
    # None takes the input's.
    element_type: DataType | None = None
    # With none, the node draws from the interpreter's stream.
    seed: float | tuple[int, int] | None = None


@dataclass(frozen=True)
class RandomNormalParams(RandomParams):
    mean: float = 0.0
    scale: float = 1.0


@dataclass(frozen=True)
class RandomUniformParams(RandomParams):
    low: float = 0.0
    high: float = 1.0


Params = TypeVar("Params", bound=RandomParams)


class _Random(Kernel[Params]):
    is_random = True

    @property
    def generator(self) -> np.random.Generator:
        """A stream that goes on from run to run, until the state is reset."""
        if self.params.seed is None:
            return self.context.random
        if self not in self.context.state:
            entropy = zlib.crc32(repr(self.params.seed).encode())
            self.context.state[self] = np.random.default_rng(entropy)
        generator: np.random.Generator = self.context.state[self]
        return generator

    def resize_output(self, shape: Shape, types: frozenset[DataType]) -> None:
        self.output.resize(shape, self.params.element_type or self.inputs[0].element_type)
        self.check_type(self.output, types, "a result")


class RandomNormal(_Random[RandomNormalParams]):
    """A tensor of the given shape, from a normal distribution."""

    types = INDICES

    def configure(self) -> None:
        self.resize_output(read_shape(self.inputs[0]), FLOATS)

    def execute(self) -> None:
        draws = self.generator.standard_normal(self.output.shape)
        self.output.write_rounded(self.params.mean + self.params.scale * draws)


class RandomNormalLike(RandomNormal):
    """A tensor of the input's shape, from a normal distribution."""

    types = Kernel.types

    def configure(self) -> None:
        self.resize_output(self.inputs[0].shape, FLOATS)


class RandomUniform(_Random[RandomUniformParams]):
    """A tensor of the given shape, drawn evenly from `low` up to but without `high`."""

    types = INDICES

    def configure(self) -> None:
        self.resize_output(read_shape(self.inputs[0]), FLOATS)

    def execute(self) -> None:
        low, high, dtype = self.params.low, self.params.high, self.output.dtype
        draws = np.asarray(low + (high - low) * self.generator.random(self.output.shape))
        rounded = draws.astype(dtype)
        # Rounding may reach the end that is excluded.
        self.output.write(np.where(rounded == dtype.type(high), dtype.type(low), rounded))


class RandomUniformLike(RandomUniform):
    """A tensor of the input's shape, drawn evenly from `low` up to but without `high`."""

    types = Kernel.types

    def configure(self) -> None:
        self.resize_output(self.inputs[0].shape, FLOATS)


class Bernoulli(_Random[RandomParams]):
    """1 with the probability that each element gives, else 0."""

    types = FLOATS
    domains = {0: Within(0, 0.95)}

    def configure(self) -> None:
        self.check_type(self.inputs[0])
        self.resize_output(self.inputs[0].shape, NUMBERS | BOOL)

    def execute(self) -> None:
        chance = self.inputs[0].data.astype(np.float64)
        self.output.write_rounded(self.generator.random(chance.shape) < chance)


class Multinomial(_Random[RandomParams]):
    """A given number of classes for each row of unnormalized log-probabilities."""

    takes = Arity(2)
    types = FLOATS

    def configure(self) -> None:
        logits, samples = self.inputs
        self.check_type(logits)
        self.check_type(samples, INDICES, "a sample count")
        check_rank(logits, 2)
        check(logits.shape[1] > 0, "there are no classes to draw from")
        count = read_scalar(samples, "the sample count")
        check(count >= 0, f"cannot draw {count} samples")
        self.resize_output((logits.shape[0], count), INDICES)

    def execute(self) -> None:
        logits = self.inputs[0].data.astype(np.float64)
        is_finite = np.isfinite(logits)
        check(is_finite.any(axis=1).all(), "a row has no finite log-probability")
        logits = np.where(is_finite, logits, -np.inf)
        totals = np.exp(logits - logits.max(axis=1, keepdims=True)).cumsum(axis=1)
        draws = self.generator.random(self.output.shape) * totals[:, -1:]
        classes = [np.searchsorted(row, drawn, "right") for row, drawn in zip(totals, draws)]
        self.output.write_rounded(np.reshape(classes, self.output.shape))
