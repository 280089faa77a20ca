"""Einstein sums, determinants and products with selected matrices."""

from __future__ import annotations

import re
from collections import Counter
from dataclasses import dataclass

import numpy as np

from luci_interp.core import Arity, Kernel, Shape, Trait, check
from luci_interp.core.data_type import FLOATS, INDICES, NUMBERS
from luci_interp.kernels.common.operands import (
    broadcast_shapes,
    check_rank,
    check_same_type,
    check_shape,
    resolve_indices,
    widen,
)

_TERM = re.compile(r"[a-zA-Z]*(\.\.\.)?[a-zA-Z]*")


@dataclass(frozen=True)
class EinsumParams:
    equation: str


class Einsum(Kernel[EinsumParams]):
    """Multiply the operands, and sum over the labels that the result lacks: "ij,jk->ik"."""

    takes = Arity(1, variadic=True)
    types = NUMBERS
    traits = Trait.CONTRACTS

    def configure(self) -> None:
        self.check_type(self.inputs[0])
        check_same_type(*self.inputs)
        left, arrow, result = self.params.equation.replace(" ", "").partition("->")
        terms = left.split(",")
        for term in (*terms, result):
            check(_TERM.fullmatch(term), f"'{term}' is not letters with at most one ellipsis")
        check(len(terms) == len(self.inputs), f"{len(terms)} terms name {len(self.inputs)} inputs")
        sizes, unnamed = self._measure(terms)
        if not arrow:
            counts = Counter(left)
            result = "..." + "".join(sorted(label for label in sizes if counts[label] == 1))
        labels = result.replace("...", "")
        check(len(set(labels)) == len(labels), f"the result '{result}' repeats a label")
        check(set(labels) <= set(sizes), f"the result '{result}' has a label that no input has")
        # NumPy does not sum over an ellipsis that the result lacks, so `execute` does.
        self._summed_axes = () if "..." in result else tuple(range(len(unnamed)))
        self._formula = f"{left}->{result if '...' in result else '...' + result}"
        axes = {".": unnamed, **{label: (size,) for label, size in sizes.items()}}
        shape = [size for label in result.replace("...", ".") for size in axes[label]]
        self.output.resize(shape, like=self.inputs[0])

    def _measure(self, terms: list[str]) -> tuple[dict[str, int], Shape]:
        """The size of each label, and the shape that the ellipsis stands for."""
        sizes: dict[str, int] = {}
        unnamed: Shape = ()
        for term, tensor in zip(terms, self.inputs):
            head, ellipsis, tail = term.partition("...")
            spare = tensor.rank - len(head + tail)
            check(spare >= 0 if ellipsis else spare == 0, f"'{term}' does not suit {tensor.type}")
            shape, end = tensor.shape, len(head) + spare
            unnamed = broadcast_shapes(unnamed, shape[len(head) : end])
            own: dict[str, int] = {}
            for label, size in zip(head + tail, shape[: len(head)] + shape[end:]):
                known = sizes.get(label, 1)
                check(
                    own.setdefault(label, size) == size and (size in (1, known) or known == 1),
                    f"label '{label}' has the sizes {known} and {size}",
                )
                sizes[label] = known if size == 1 else size
        return sizes, unnamed

    def execute(self) -> None:
        operands = [widen(tensor.data) for tensor in self.inputs]
        y = np.einsum(self._formula, *operands, optimize="greedy" if len(operands) > 1 else False)
        self.output.write_rounded(y.sum(self._summed_axes) if self._summed_axes else y)


class Det(Kernel[None]):
    """The determinant of each square matrix in the last two axes."""

    types = FLOATS
    traits = Trait.BLENDS

    def configure(self) -> None:
        x = self.inputs[0]
        self.check_type(x)
        check(x.rank > 1 and x.shape[-1] == x.shape[-2], f"{x.type} does not hold square matrices")
        self.output.resize(x.shape[:-2], like=x)

    def execute(self) -> None:
        self.output.write_rounded(np.linalg.det(widen(self.inputs[0].data)))


@dataclass(frozen=True)
class GroupedMatMulParams:
    transpose_b: bool = False


class GroupedMatMul(Kernel[GroupedMatMulParams]):
    """y[m, i] = x[m] @ weights[g] + bias[g], where g = groups[m, i]."""

    takes = Arity(3, 1)
    types = FLOATS

    def configure(self) -> None:
        x, weights, groups, bias = self.inputs
        self.check_type(x)
        self.check_type(groups, INDICES, "group indices")
        check_same_type(x, weights, bias)
        check_rank(x, 2)
        check_rank(weights, 3, "the weights")
        check_rank(groups, 2, "the group indices")
        count, depth, units = weights.shape
        if self.params.transpose_b:
            depth, units = units, depth
        check_shape(x, (groups.shape[0], depth), "the input")
        if not bias.is_omitted:
            check_shape(bias, (count, units), "the bias")
        self.output.resize((*groups.shape, units), like=x)

    def execute(self) -> None:
        x, weights, indices, bias = self.inputs
        matrices = weights.data.mT if self.params.transpose_b else weights.data
        rows, groups = widen(x.data), resolve_indices(indices.data, len(matrices))
        y = np.empty(self.output.shape, rows.dtype)
        for group in np.unique(groups):
            tokens, slots = np.nonzero(groups == group)
            y[tokens, slots] = rows[tokens] @ widen(matrices[group])
        if not bias.is_omitted:
            y += widen(bias.data)[groups]
        self.output.write_rounded(y)
