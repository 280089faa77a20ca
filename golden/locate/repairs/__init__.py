"""Explanations of a fault, each as a change to one operation that can be tried."""

from collections.abc import Callable, Iterator

from luci_interp.golden.align.walk import Walk
from luci_interp.golden.locate.frontier import Breach
from luci_interp.golden.locate.repairs.arithmetic import ArithmeticRepairs
from luci_interp.golden.locate.repairs.base import Kind, Repair
from luci_interp.golden.locate.repairs.grafts import GraftRepairs
from luci_interp.golden.locate.repairs.options import OptionRepairs
from luci_interp.golden.locate.repairs.sizes import SizeRepairs
from luci_interp.golden.locate.repairs.structure import StructureRepairs
from luci_interp.golden.locate.repairs.values import ValueRepairs

__all__ = ["Kind", "Repair", "far_kind", "kinds"]


def kinds(walk: Walk, breach: Breach, open_axes: Callable[[int], list[int]]) -> Iterator[Kind]:
    """The most specific first, since a general repair can mimic a specific one."""
    options, values = OptionRepairs(walk, breach), ValueRepairs(walk, breach)
    structure, grafts = StructureRepairs(walk, breach), GraftRepairs(walk, breach)
    arithmetic = ArithmeticRepairs(walk, breach)
    yield from (
        options.activations,
        arithmetic.overflows,
        arithmetic.divisions,
        options.paddings,
        options.sources_options,
        options.axis_orders,
        options.other_options,
        options.small_operands,
        options.omitted_operands,
        structure.operand_orders,
        values.disarranged_constants,
        structure.other_operators,
        values.sources_values,
        SizeRepairs(walk, breach, open_axes).baked_sizes,
        grafts.baked_values,
        grafts.masks_and_guards,
        structure.missing_steps,
        structure.extra_steps,
        structure.mere_reshapes,
        structure.missing_transpositions,
        structure.other_operands,
        grafts.other_steps,
    )


def far_kind(walk: Walk, breach: Breach) -> Kind:
    """For a wrong axis order that many layers have carried along without minding."""
    return OptionRepairs(walk, breach).axis_orders
