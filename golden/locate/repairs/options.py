"""Repairs to what an operator is told: its options, axes, pads and sizes."""

import itertools
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from luci_interp.core import Trait
from luci_interp.golden.align.operation import Constant
from luci_interp.golden.locate.repairs import variants
from luci_interp.golden.locate.repairs.base import RESTORES, Repair, Repairs, instead, saying
from luci_interp.golden.locate.repairs.constants import (
    axes_name,
)
from luci_interp.golden.numerics.values import is_float
from luci_interp.kernels.common.fused import Activation
from luci_interp.kernels.movement.pad import Pad, PadMode
from luci_interp.kernels.movement.transpose import Transpose

_SMALL_OPERAND, _MOST_EARLIER = 12, 8


class OptionRepairs(Repairs):
    def activations(self, at: int) -> Iterator[Repair]:
        """One mends a later operator too, but only on one of the branches that lost it."""
        old = getattr(self.walk.operations[at].params, "activation", None)
        is_wanted = old is Activation.NONE and at in self.breach.before
        for repair in self.other_options(at) if is_wanted else ():
            if repair.operation.params.activation is not old:
                yield repair

    def sources_options(self, at: int) -> Iterator[Repair]:
        return self._options(at, True)

    def other_options(self, at: int) -> Iterator[Repair]:
        return self._options(at, False)

    def _options(self, at: int, as_in_source: bool) -> Iterator[Repair]:
        operation = self.walk.operations[at]
        if operation.kernel is None or operation.has(Trait.CALLS):
            return
        hints = [each.params for each in self.nearby]
        for change in variants.changed_params(operation.params, hints):
            if change.is_sources != as_in_source:
                continue
            cause = instead(change.option, change.old, change.new)
            if change.option.startswith("transpose_"):
                cause = f"an operand is transposed: {cause}"
            yield saying(cause, replace(operation, params=change.params))

    def axis_orders(self, at: int) -> Iterator[Repair]:
        operation = self.walk.operations[at]
        if operation.kernel is Transpose and (order := operation.constants.get(1)):
            for new in variants.other_orders(order.array):
                cause = instead("the axis order", order.array.tolist(), new)
                if is_removal := new == tuple(range(len(new))):
                    cause = f"the source has no such transposition: leaving it out {RESTORES}"
                repair = saying(cause, operation.with_array(1, np.array(new)))
                yield repair._replace(is_removal=is_removal)

    def paddings(self, at: int) -> Iterator[Repair]:
        operation = self.walk.operations[at]
        if operation.kernel is not Pad or 1 not in operation.constants:
            return
        stored = operation.constants[1].array
        is_matrix = stored.ndim == 2
        old = tuple((a, b) for a, b in (stored if is_matrix else stored.reshape(2, -1).T).tolist())
        for new in variants.other_pads(old):
            array = np.array(new) if is_matrix else np.array(new).T.ravel()
            axes = [axis for axis, pair in enumerate(new) if pair != old[axis]]
            before, after = (" and ".join(str(pads[axis]) for axis in axes) for pads in (old, new))
            cause = instead(f"the padding of {axes_name(axes)}", before, after)
            yield saying(cause, operation.with_array(1, array))
        x = self.operand(operation, 0)
        if operation.params.mode is PadMode.CONSTANT and is_float(x):
            given = operation.constants.get(2)
            fill = given.array.item() if given else operation.params.value
            for value in (0, -np.inf, np.inf, *self._source_scalars()):
                cause = instead("the pad value", fill, value)
                yield saying(cause, operation.with_operand(2, Constant(np.array(value, x.dtype))))

    def small_operands(self, at: int) -> Iterator[Repair]:
        """Axes, bounds and sizes."""
        operation = self.walk.operations[at]
        if operation.kernel in (Transpose, Pad) or operation.has(Trait.WEIGHS):
            return
        for position, constant in operation.constants.items():
            old = constant.array
            if old.dtype not in (np.int32, np.int64) or not 0 < old.size <= _SMALL_OPERAND:
                continue
            theirs = [
                each.array for each in self.source_constants() if each.array.dtype.kind == "i"
            ]
            options = [tuple(each.ravel().tolist()) for each in theirs if each.size == old.size]
            if operation.has(Trait.RESHAPES):
                options += itertools.islice(itertools.permutations(old.ravel().tolist()), 24)
            else:
                options += variants.other_axes(old)
                options += variants.one_changed(old, [each for each in theirs if each.size == 1])
            for new in dict.fromkeys(options):
                if list(new) != old.ravel().tolist():
                    subject = "the axis" if operation.has(Trait.REDUCES) else f"operand {position}"
                    cause = instead(subject, old.ravel().tolist(), new)
                    yield saying(cause, operation.with_array(position, np.reshape(new, old.shape)))

    def omitted_operands(self, at: int) -> Iterator[Repair]:
        """Optional ones, such as a Squeeze's axes or a Clip's bound."""
        operation = self.walk.operations[at]
        if operation.has(Trait.WEIGHS):
            return
        # A lost axis passes through elementwise operators unnoticed.
        source = self.walk.reference.program
        passing = {
            t for each in source.operations if each.has(Trait.ELEMENTWISE) for t in each.reads
        }
        reads = (tensor for each in self.lost for tensor in each.reads)
        earlier = source.upstream(reads, passing.__contains__)[-_MOST_EARLIER:]
        near = dict.fromkeys([*self.nearby, *(source.operations[at] for at in earlier)])
        for theirs in (each for each in near if each.kernel is operation.kernel):
            for position, constant in theirs.constants.items():
                is_omitted = operation.operands[position : position + 1] in ((), (None,))
                if is_omitted and constant.array.size <= _SMALL_OPERAND:
                    cause = instead(f"operand {position}", "left out", constant.array.tolist())
                    yield saying(cause, operation.with_operand(position, constant))

    def _source_scalars(self) -> list[float]:
        arrays = (constant.array for constant in self.source_constants())
        return [float(array.item()) for array in arrays if array.size == 1 and is_float(array)]
