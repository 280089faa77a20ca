"""Repairs to an operator's weights and other constants."""

from collections.abc import Iterator
from functools import partial

from luci_interp.core import Trait
from luci_interp.golden.locate.repairs.base import RESTORES, Repair, Repairs, saying
from luci_interp.golden.locate.repairs.constants import (
    constant_name,
    describe_difference,
    disarrangements,
    subject_is,
)
from luci_interp.golden.numerics.arrangement import arrangements
from luci_interp.golden.numerics.values import is_float


class ValueRepairs(Repairs):
    def disarranged_constants(self, at: int) -> Iterator[Repair]:
        operation = self.walk.operations[at]
        for position, constant in operation.constants.items():
            if is_float(constant.array) or constant.quantization:
                name = constant_name(operation, position)
                for how, array in disarrangements(constant.array):
                    cause = f"{subject_is(name)} {how}; undoing that {RESTORES}"
                    yield saying(cause, operation.with_array(position, array))

    def sources_values(self, at: int) -> Iterator[Repair]:
        operation = self.walk.operations[at]
        theirs = [each.array for each in self.source_constants() if each.array.size]
        for position, constant in operation.constants.items():
            old, name = constant.array, constant_name(operation, position)
            if not is_float(old) and not constant.quantization:
                continue
            for array in (a for a in theirs if a.size == old.size and is_float(a) == is_float(old)):
                for option in [o for o in arrangements(array.shape, old.shape) if o.keeps_axes][:8]:
                    new = option.apply(array)
                    cause = partial(describe_difference, name, constant, new)
                    yield Repair(operation.with_array(position, new), cause)
        if operation.has(Trait.WEIGHS) and not any(operation.operands[2:3]):
            for array in (each for each in theirs if is_float(each) and each.size in each.shape):
                cause_text = f"the bias is missing; adding the source's {RESTORES}"
                yield saying(cause_text, operation.with_array(2, array.ravel()))
